"""The matrix, for people and for GitHub."""

import msgspec

from ci.plan.model import Plan
from ci.render.table import table
from ci.triage.report import count


def matrix_table(plan: Plan) -> str:
    """One row for each job, with its estimate where there is one."""
    estimates = {group.job_id(n): seconds for group in plan.groups for n, seconds in enumerate(group.seconds, 1)}
    rows = [
        (
            *(job.id, job.platform, job.suite, job.dtype, f"{job.shard}/{job.shards}"),
            f"{estimates[job.id] / 60:.1f}" if job.id in estimates else "-",
            ", ".join(job.runs_on),
        )
        for job in plan.jobs()
    ]
    header = ("job", "platform", "suite", "dtype", "shard", "minutes", "runs-on")
    return f"{table(header, rows)}\n{count(len(rows), 'job')}"


def step_outputs(plan: Plan) -> str:
    """Lines for `$GITHUB_OUTPUT`. GitHub fails on an empty matrix, so a job should be guarded by `count`."""
    jobs = plan.jobs()
    return f"matrix={msgspec.json.encode({'include': jobs}).decode()}\ncount={len(jobs)}"

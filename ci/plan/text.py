"""The matrix, for people and for GitHub."""

import math

import msgspec

from ci.config.rerun import Rerun
from ci.plan.model import Plan
from ci.text.safe import plain
from ci.text.table import table
from ci.text.words import count


def matrix_table(plan: Plan) -> str:
    """One row for each job, with its estimate where there is one."""
    estimates = plan.estimates()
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


def step_outputs(plan: Plan, rerun: Rerun, setup_minutes: float) -> str:
    """Lines for `$GITHUB_OUTPUT`. GitHub fails on an empty matrix, so a job should be guarded by `count`."""
    outputs = {
        "matrix": msgspec.json.encode({"include": plan.jobs()}).decode(),
        "count": len(plan.jobs()),
        "builds": _builds(plan),
        "timeouts": _timeouts(plan, rerun, setup_minutes),
        "upstream-root": plain(plan.upstream.root),
    }
    return "\n".join(f"{name}={value}" for name, value in outputs.items())


def _builds(plan: Plan) -> str:
    """A second matrix, with one entry for each system and upstream commit that the jobs need a build for."""
    labels: dict[tuple[str, str], tuple[str, ...]] = {}
    for job in plan.jobs():
        labels.setdefault((job.os, job.upstream), job.runs_on)
    entries = [{"os": system, "upstream": commit, "runs-on": each} for (system, commit), each in labels.items()]
    return msgspec.json.encode({"include": entries}).decode()


def _timeouts(plan: Plan, rerun: Rerun, setup_minutes: float) -> str:
    """For each suite, the minutes of a whole job, as a workflow's expressions cannot add."""
    extra = math.ceil(setup_minutes + rerun.minutes + (rerun.setup_minutes if rerun.setup else 0))
    return msgspec.json.encode({job.suite: job.timeout_minutes + extra for job in plan.jobs()}).decode()

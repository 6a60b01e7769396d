"""`ci run`."""

import sys
from pathlib import Path

import click

from ci.cli import _options as options
from ci.cli._rerun import base_option, base_python_option, base_wheels_option, require_base
from ci.config.find import optional_config
from ci.diagnose.engine import Rules
from ci.errors import Exit
from ci.execute.planned_job import JobRequest, execute, shortfall
from ci.execute.preload import Preloads
from ci.formats.changed import read_changed
from ci.formats.document import read_text
from ci.plan.model import read_plan
from ci.rerun.base import find_origin
from ci.rerun.run import RerunRequest, rerun
from ci.results.inputs import read_runs
from ci.triage.request import Request, triage


@click.command("run")
@click.option("--plan", "plan_path", type=options.PATH, metavar="FILE", required=True, help="From --plan-out.")
@click.option("--job", "job_id", metavar="ID", required=True, help="One id of the matrix.")
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="For results, logs and junit.xml.")
@options.python_option
@options.config_option
@options.state_option()
@base_option
@base_python_option
@base_wheels_option(may_wait=True)
@options.base_commit_option
@options.changed_option
@click.option("--first", type=options.PATH, metavar="FILE", help="Test ids, one a line, to run before the others.")
@click.option("--resume", is_flag=True, help="Go on from the journal in --out.")
@click.option("--attempt", type=click.IntRange(1), default=1, envvar="GITHUB_RUN_ATTEMPT", help="The newest counts.")
@click.option("--nightly", is_flag=True, help="Also try the tests that known failures skip, each on its own.")
@click.option("--progress/--no-progress", default=True, help="Show progress on standard error.")
def command(
    plan_path: Path,
    job_id: str,
    out: Path,
    python: str | None,
    config_path: Path | None,
    state: Path | None,
    base: str | None,
    base_python: str | None,
    base_wheels: Path | None,
    base_commit: str | None,
    changed_files: Path | None,
    first: Path | None,
    resume: bool,
    attempt: int,
    nightly: bool,
    progress: bool,
) -> None:
    """Run one job of a plan, from the folder of the checkout in which the plan was made.

    The exit code is 0 once each of its tests has really run, failed or not, and 3 otherwise. A change's test that
    needs a tool which main lacks too is no gap. With --state, a failure that the base has too is not retried. With
    --base, the reruns go into the results, and `ci triage` judges from them.

    \b
    Example:
      ci run --plan plan.json --job cpu.ops.half.1 --out results/half-1
    """
    require_base(base, base_python, base_wheels)
    plan = read_plan(plan_path)
    job = plan.job(job_id, plan_path)
    config = optional_config(config_path)
    changed = read_changed(changed_files) or None if changed_files else None
    ours = list(filter(None, (out, state, plan_path, changed_files, first, base_wheels)))
    origin = find_origin(base, config, changed, ours, fetch=True) if base else None
    request = JobRequest(
        config=config,
        rules=Rules(config.rules),
        python=python or sys.executable,
        state=state,
        base_commit=base_commit or (origin.commit if origin else None),
        first=read_text(first).splitlines() if first else (),
        resume=resume,
        attempt=attempt,
        nightly=nightly,
        progress=progress,
        issues=plan.issues,
        preloads=click.get_current_context().with_resource(Preloads()),
    )
    run = execute(plan, job, out, request)
    known = Request(
        config=config,
        rules=request.rules,
        plan=plan,
        issues=plan.issues,
        state=state,
        base_commit=request.base_commit,
        changed=changed or (origin.changed if origin else None),
    )
    if origin:
        against = RerunRequest(
            origin=origin,
            plan=plan,
            request=known,
            python=request.python,
            base_python=base_python,
            base_wheels=base_wheels,
            preloads=request.preloads,
        )
        rerun([out], against, options.say)
    reasons = shortfall(run, request.rules, lambda: _lacking_on_main(out, known))
    for reason in reasons:
        options.say(f"{job.id} is incomplete: {reason}")
    sys.exit(Exit.UNDECIDED if reasons else Exit.OK)


def _lacking_on_main(out: Path, known: Request) -> int:
    """How many tests of a change did not run for want of what main lacks too."""
    if known.changed is None:
        return 0
    findings = triage(read_runs([str(out)], known.rules), known).failures
    return sum(
        bool(each.test) and not each.ran and each.evidence == "base-fails" and not each.blocks for each in findings
    )

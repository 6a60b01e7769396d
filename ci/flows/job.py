"""Runs one job of a plan, knowing which failures need no retry."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ci.config.schema import Config
from ci.execute.job import run_job
from ci.execute.options import Options
from ci.flows.base import Bases, bases_from_state
from ci.model import Diagnosis, Environment, Run
from ci.plan.model import Job, Plan
from ci.triage.diagnose import Rules
from ci.triage.report import count
from ci.triage.sheet import make_sheets


@dataclass(frozen=True, kw_only=True)
class JobRequest:
    """How to run a job, besides what the plan says."""

    config: Config
    rules: Rules
    python: str
    state: Path | None = None
    base_commit: str | None = None
    first: Sequence[str] = ()
    resume: bool = False
    attempt: int = 1
    nightly: bool = False  # try the tests that known-failure entries skip, each in a process of its own
    progress: bool = True


def execute(plan: Plan, job: Job, out: Path, request: JobRequest) -> Run:
    """Runs the job into `out`."""
    key = job.platform, job.suite
    bases = bases_from_state(request.state, [key], request.base_commit) if request.state else Bases()
    base = bases.found.get(key)

    def expected(test: str, diagnosis: Diagnosis, environment: Environment) -> bool:
        return base is not None and base.failed_like(test, diagnosis.signature)

    options = Options(
        python=request.python,
        rules=request.rules,
        resume=request.resume,
        attempt=request.attempt,
        first=request.first,
        expected=expected,
        progress=request.progress,
    )
    return run_job(plan, job, out, options)


def shortfall(run: Run, rules: Rules) -> list[str]:
    """Why not every test of the job has really run; empty if all have."""
    [sheet] = make_sheets([run], rules)
    left = sum(result.outcome == "not_run" for result in run.results) + sum(map(sheet.never_ran, sheet.failures))
    reasons = [*run.gaps, *(fault.diagnosis.cause for fault in sheet.faults)]
    return reasons + [f"{count(left, 'test')} did not run"] * bool(left)

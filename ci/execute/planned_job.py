"""Runs one job of a plan, knowing which failures need no retry."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.execute.job import run_job
from ci.execute.options import Options
from ci.execute.preload import Preloads
from ci.formats.cases import Issue
from ci.known.failures import KnownFailures
from ci.known.load import add_issues, load_known
from ci.model import Diagnosis, Environment, Run
from ci.plan.model import Job, Plan
from ci.results.status import FAILED
from ci.results.suite import join_runs
from ci.state.bases import Bases, bases_from_state
from ci.text.words import count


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
    issues: Sequence[Issue] | None = None  # the open labelled issues; fetched if not given and labels are configured
    preloads: Preloads | None = None


@dataclass
class _Nightly:
    """Skips nothing, and notes what would have been skipped. A run asks `skip` about a test before `isolate`."""

    known: KnownFailures
    platform: str
    suite: str
    isolated: set[str] = field(default_factory=set)

    def skip(self, test: str, environment: Environment) -> None:
        if self.known.skip(test, self.platform, self.suite, environment):
            self.isolated.add(test)


def execute(plan: Plan, job: Job, out: Path, request: JobRequest) -> Run:
    """Runs the job into `out`."""
    key = job.platform, job.suite
    bases = bases_from_state(request.state, [key], request.base_commit) if request.state else Bases()
    base = bases.found.get(key)
    known = load_known(request.config, issues=())
    # Issues skip nothing, so a job asks GitHub for them only once it has a failure to explain.
    with_issues = functools.cache(lambda: add_issues(known, request.config, request.issues))
    nightly = _Nightly(known, *key) if request.nightly else None

    def expected(test: str, diagnosis: Diagnosis, environment: Environment) -> bool:
        before = base.results.failures.get(test, ()) if base and base.results.statuses.get(test) == FAILED else ()
        on_base = any(diagnosis.matches(each.diagnosis.signature) for each in before)
        return on_base or with_issues().excuse(test, *key, diagnosis, environment) is not None

    options = Options(
        python=request.python,
        rules=request.rules,
        resume=request.resume,
        attempt=request.attempt,
        first=request.first,
        expected=expected,
        skip=nightly.skip if nightly else lambda test, environment: known.skip(test, *key, environment),
        isolate=nightly.isolated.__contains__ if nightly else lambda test: False,
        only_files=known.only_files(*key),
        record_operators=plan.record_operators,
        progress=request.progress,
        preloads=request.preloads,
    )
    return run_job(plan, job, out, options)


def shortfall(run: Run, rules: Rules, excused: Callable[[], int]) -> list[str]:
    """Why not every test of the job has really run; empty if all have, but for the number that is `excused`."""
    [joined] = join_runs([run], rules)
    left = joined.totals().not_run
    left -= left and excused()
    reasons = [*run.gaps, *(fault.diagnosis.cause for fault in joined.faults)]
    return reasons + [f"{count(left, 'test')} did not run"] * bool(left)

"""The results that a change is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ci.results.noise import WINDOW, Timings
from ci.results.suite import DiagnosedFailure, SuiteResults

LONG = 2.0  # the seconds from which a test's longest time is kept


@dataclass
class Base:
    """One suite on one platform, before the change."""

    results: SuiteResults
    whole: bool  # nothing is missing, so a test that it lacks did not exist
    label: str = "the base"  # how a reason names it
    commit: str = ""
    stale: bool = False  # main has changed code since
    flakes: Mapping[str, Sequence[DiagnosedFailure]] = field(default_factory=dict)  # by test: what came and went
    timings: Sequence[Timings] = ()  # of this run and those before it, oldest first
    longest: Mapping[str, float] | None = None  # see `History.longest`; None where no test was timed
    missed: set[str] = field(
        default_factory=set
    )  # it is not whole, and lacks these, which passed when main last ran them


def base_of(results: SuiteResults, *, whole: bool) -> Base:
    """A base that keeps none of the runs' texts, since they are most of the memory."""

    def bare(failures: Sequence[DiagnosedFailure]) -> list[DiagnosedFailure]:
        return [DiagnosedFailure(each.diagnosis, each.places) for each in failures if not each.culprit]

    failures = {test: bare(each) for test, each in results.failures.items()}
    kept = replace(results, failures=failures, faults=bare(results.faults), runs=[], superseded=[])
    flakes = {test: [each for each in failures[test] if each.real] for test in results.unsteady}
    timings = [
        {test: each[-back] for test, each in results.timings.items() if len(each) >= back}
        for back in range(min(max(map(len, results.timings.values()), default=0), WINDOW), 0, -1)
    ]
    timed = any(each.seconds for run in results.runs for each in run.results)
    return Base(kept, whole, flakes=flakes, timings=timings, longest=results.seconds_over(LONG) if timed else None)

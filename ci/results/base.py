"""The results that a change is compared with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from ci.results.suite import DiagnosedFailure, SuiteResults


@dataclass
class Base:
    """One suite on one platform, before the change."""

    results: SuiteResults
    whole: bool  # nothing is missing, so a test that it lacks did not exist
    label: str = "the base"  # how a reason names it
    commit: str = ""
    stale: bool = False  # main has changed code since
    flakes: Mapping[str, Sequence[DiagnosedFailure]] = field(default_factory=dict)  # by test: what came and went


def base_of(results: SuiteResults, *, whole: bool) -> Base:
    """A base that keeps none of the runs' texts, since they are most of the memory."""

    def bare(failures: Sequence[DiagnosedFailure]) -> list[DiagnosedFailure]:
        return [DiagnosedFailure(each.diagnosis, each.places) for each in failures if not each.culprit]

    failures = {test: bare(each) for test, each in results.failures.items()}
    kept = replace(results, failures=failures, faults=bare(results.faults), runs=[], superseded=[])
    return Base(kept, whole, flakes={test: [each for each in failures[test] if each.real] for test in results.unsteady})

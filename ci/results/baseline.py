"""The base of a change, as the verdict table sees it."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from ci.model import Environment, Outcome, file_of
from ci.results.suite import SuiteResults, most_at_once, unnamed

NO_TEST = ""  # the key of failures that belong to no test


class BaseFailure(NamedTuple):
    """One way in which a test failed on the base."""

    signature: str
    lacks: str
    times: int = 1  # subtests that failed so


@dataclass
class Baseline:
    """One suite on one platform, before the change. A test that did not run there is `not_run`, whatever it printed."""

    label: str  # how a reason names it
    environment: Environment
    whole: bool
    outcomes: dict[str, Outcome]
    commit: str = ""
    stale: bool = False  # recorded before the base commit, not at it
    unnamed_passes: int = 0  # those that a log counts and does not name
    failures: dict[str, set[BaseFailure]] = field(default_factory=dict)
    flakes: set[tuple[str, str]] = field(default_factory=set)  # (test, signature) that came and went on main
    differences: dict[tuple[str, str], set[float]] = field(default_factory=dict)  # on record; inf if not finite

    @cached_property
    def files(self) -> set[str]:
        """The files that the base ran, or tried to."""
        return set(map(file_of, self.outcomes))

    @cached_property
    def _passing_files(self) -> set[str]:
        return {file_of(test) for test, outcome in self.outcomes.items() if outcome == "passed"}

    def passed(self, test: str) -> bool:
        """Whether the base passed the test; for a file, whether it passed any test in it."""
        if test in self.outcomes or "::" in test:
            return self.outcomes.get(test) == "passed"
        return test in self._passing_files

    def failed_like(self, test: str, signature: str) -> bool:
        """Whether the base failed the test with this signature."""
        return any(failure.signature == signature for failure in self.failures.get(test, ()))

    def note_difference(self, tests: Iterable[str], signature: str, difference: float | None) -> None:
        """Puts a mismatch's size on record."""
        if difference is not None:
            size = difference if math.isfinite(difference) else math.inf
            for test in tests:
                self.differences.setdefault((test, signature), set()).add(size)


def baseline_of_sheet(sheet: SuiteResults, *, label: str, whole: bool) -> Baseline:
    """The base, from its results."""
    base = Baseline(label, sheet.environment, whole, {test: result.outcome for test, result in sheet.results.items()})
    base.unnamed_passes = unnamed(sheet)["passed"]
    for test, seen in sheet.failures.items():
        if sheet.never_ran(test):
            base.outcomes[test] = "not_run"
        for diagnosis in (each.diagnosis for each in seen if not each.culprit and not each.diagnosis.machine):
            base.note_difference([test], diagnosis.signature, diagnosis.difference)
            if base.outcomes[test] == "passed":
                base.flakes.add((test, diagnosis.signature))
            else:
                times = most_at_once(seen, diagnosis.signature)
                base.failures.setdefault(test, set()).add(BaseFailure(diagnosis.signature, diagnosis.lacks, times))
    for diagnosis in (fault.diagnosis for fault in sheet.faults if not fault.diagnosis.machine):
        base.failures.setdefault(NO_TEST, set()).add(BaseFailure(diagnosis.signature, diagnosis.lacks))
    return base

"""Follows a test from run to run: since when it has failed, and whether it has passed since."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from ci.model import file_of
from ci.results.diff import Diff
from ci.results.status import ABSENT, FLAKY, NOT_RUN, PASSED
from ci.state.model import History, RecordedFailure, RecordedRun, id_of
from ci.state.recorded import compare_runs
from ci.state.snapshots import last_whole, snapshots


class Onset(NamedTuple):
    """Where a failure that stands in the newest run began. The numbers are indexes in `Timeline.runs`."""

    good: int | None  # the last run in which the test passed or did not exist; None if no kept run shows that
    bad: int  # the first run after it with this failure


class Timeline:
    """The snapshots of a history, oldest first."""

    def __init__(self, history: History) -> None:
        self.history = history
        self.runs: list[RecordedRun] = snapshots(history)
        self._members: dict[int, dict[str, set[int]]] = {}

    @cached_property
    def diff(self) -> Diff:
        """How the newest run differs from the last whole one before it."""
        return compare_runs(self.history, last_whole(self.runs[:-1]), self.runs[-1])

    def members(self, number: int) -> dict[str, set[int]]:
        """The tests that showed each cluster in one run, also those that passed on retry."""
        if number not in self._members:
            alike: dict[tuple[str, str], list[RecordedFailure]] = defaultdict(list)
            for failure in self.runs[number].failures:
                alike[failure.signature, failure.lacks].append(failure)
            found = self._members[number] = {}
            for failures in alike.values():
                found.setdefault(id_of(failures[0]), set()).update(*[each.tests for each in failures])
            for failure in self.runs[number].failures if self.runs[number].places is None else ():
                for cluster, tests in self._later_clusters.get(failure.signature, {}).items():
                    if shared := tests.intersection(failure.tests):
                        found.setdefault(cluster, set()).update(shared)
        return self._members[number]

    def cleared(self, number: int, at: int, cluster: str) -> bool:
        """Whether a run shows the test free of a cluster: it passed, or it is a file that loaded."""
        outcomes, test = self.runs[number].outcomes, self.history.tests[at]
        if outcomes[at] == ABSENT and "::" not in test:
            return any(outcomes[each] not in (ABSENT, NOT_RUN) for each in self._by_file[test])
        return outcomes[at] == PASSED or (outcomes[at] == FLAKY and at not in self.members(number).get(cluster, ()))

    def onset(self, at: int, cluster: str) -> Onset:
        """A run that skipped the test, or failed it in another way, may have hidden the failure, and proves nothing."""
        bad = len(self.runs) - 1
        for number in reversed(range(bad)):
            if at in self.members(number).get(cluster, ()):
                bad = number
            elif self.cleared(number, at, cluster):
                return Onset(number, bad)
            elif self.is_missing(number, at):
                renamed = any(self.runs[bad].outcomes[each] == ABSENT for each in self.members(number).get(cluster, ()))
                return Onset(None if renamed else number, bad)
        return Onset(None, bad)

    def waves(self, tests: Iterable[int], cluster: str) -> dict[Onset, list[int]]:
        """The members of a cluster by their onset, the newest first."""
        grouped: dict[Onset, list[int]] = defaultdict(list)
        for at in tests:
            grouped[self.onset(at, cluster)].append(at)
        return dict(sorted(grouped.items(), key=lambda item: (-item[0].bad, -len(item[1]))))

    def file_entry(self, at: int) -> int | None:
        """The index of the result that the test's file gets when it is skipped whole or does not load."""
        return self._entries.get(file_of(self.history.tests[at])) if "::" in self.history.tests[at] else None

    def is_missing(self, number: int, at: int) -> bool:
        """Whether a run shows that the test did not exist."""
        run = self.runs[number]
        if not run.whole or run.outcomes[at] != ABSENT:
            return False
        file = self.file_entry(at)
        return file is None or run.outcomes[file] == ABSENT

    @cached_property
    def _later_clusters(self) -> dict[str, dict[str, set[int]]]:
        """For each earlier signature, the clusters and tests that have taken its place."""
        later: dict[str, dict[str, set[int]]] = defaultdict(lambda: defaultdict(set))
        for failure in (failure for run in self.runs for failure in run.failures):
            for signature in failure.earlier_signatures:
                later[signature][id_of(failure)].update(failure.tests)
        return later

    @cached_property
    def _entries(self) -> dict[str, int]:
        return {test: at for at, test in enumerate(self.history.tests) if "::" not in test}

    @cached_property
    def _by_file(self) -> dict[str, list[int]]:
        places: dict[str, list[int]] = defaultdict(list)
        for at, test in enumerate(self.history.tests):
            places[file_of(test)].append(at)
        return places

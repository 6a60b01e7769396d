"""The rows of one suite on one platform: a row is a test, in order of its id."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from typing import Generic, TypeVar

from msgspec import Struct

from ci.config.schema import Config
from ci.known.failures import KnownFailures
from ci.results.speed import diagnosis_of
from ci.results.status import ABSENT
from ci.state.model import RecordedFailure, RecordedRun, standing
from ci.text.safe import plain
from ci.triage.recorded import RecordedCluster, clusters_of
from ci.views.coverage.columns import columns_of
from ci.views.html.comparison import Comparison

MAX_TEXT = 600
LACKING = "L"  # in `Rows.past`, beside the letters of the state

T = TypeVar("T", bound=Hashable)


class Column(Struct, Generic[T], frozen=True):
    """Values that repeat."""

    values: list[T]
    codes: list[int]  # for each row, its place in `values`


class Rows:
    """There is one for each test of a kept run. Its fate is empty if neither the newest run nor the base has it."""

    def __init__(self, comparison: Comparison, config: Config, known: KnownFailures) -> None:
        self.comparison, self.config, self.known = comparison, config, known
        self.history, self.runs = history, runs = comparison.history, comparison.timeline.runs
        self.platform = config.platforms.get(history.platform)
        base = None if comparison.base is None else runs[comparison.base]
        self.fates, self.behind = columns_of(history, runs, base, config, known)
        self.past = list(map("".join, zip(*map(self._letters, runs), strict=True)))
        shown = (at for at, past in enumerate(self.past) if self.fates[at] or past.strip(ABSENT))
        self.order = sorted(shown, key=history.tests.__getitem__)  # for each row, its place in the history
        self.row = {at: row for row, at in enumerate(self.order)}

    @cached_property
    def index(self) -> dict[str, int]:
        """Each test's place in the history."""
        return {test: at for at, test in enumerate(self.history.tests)}

    @cached_property
    def clusters(self) -> list[RecordedCluster]:
        """Those that are wholly excused come last."""
        found = clusters_of(self.history, self.runs[-1], self.known)
        return sorted(found, key=lambda each: bool(each.tests) and each.tests == each.excused)

    @cached_property
    def stopped(self) -> dict[str, list[int]]:
        """The tests that the base passed and that are now `skipped`, wholly or in part, or `gone`."""
        ways: dict[str, list[int]] = defaultdict(list)
        diff = self.comparison.diff
        for at in self.places(diff.lost):
            way = "skipped" if self.history.tests[at] in diff.lost_places else self.fates[at]
            if way in ("skipped", "gone"):
                ways[way].append(at)
        return ways

    @cached_property
    def slower(self) -> dict[str, str | None]:
        """The models and means that are slower than on the base, each with what excuses that."""
        place, environment = self.comparison.key, self.runs[-1].environment
        slower = self.comparison.speed.slower
        return {test: self.known.excuse(test, *place, diagnosis_of(test), environment) for test in slower}

    def places(self, tests: Iterable[str | None]) -> list[int]:
        """The places in the history of those that it has."""
        return [self.index[test] for test in tests if test and test in self.index]

    def of(self, places: Iterable[int]) -> list[int]:
        """The rows of places in the history. A file that did not load stands as the tests that it had."""
        members = {each for at in places for each in (at, *self.behind.get(at, ()))}
        return sorted(self.row[at] for at in members if self.fates[at])

    def column(self, values: Sequence[T]) -> Column[T]:
        """`values` has one for each place in the history."""
        numbers: dict[T, int] = {}
        codes = [numbers.setdefault(values[at], len(numbers)) for at in self.order]
        return Column(list(numbers), codes)

    def texts(self, values: Sequence[str]) -> Column[str]:
        """A column that is safe to show."""
        column = self.column(values)
        return Column([plain(text, MAX_TEXT) for text in column.values], column.codes)

    def is_lack(self, failure: RecordedFailure) -> bool:
        """Whether it is for a capability that the platform is not expected to have."""
        return bool(failure.lacks) and (self.platform is None or self.platform.declares_lack(failure.lacks))

    def _letters(self, run: RecordedRun) -> str:
        """Thousands of failures for a capability that the platform lacks would flatten the trend of the others."""
        lacking: set[int] = set()
        others: set[int] = set()
        for failure in run.failures:
            (lacking if self.is_lack(failure) else others).update(standing(run, failure))
        if not lacking:
            return run.outcomes
        letters = list(run.outcomes)
        for at in lacking - others:
            letters[at] = LACKING
        return "".join(letters)

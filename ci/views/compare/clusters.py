"""Compares two runs cluster by cluster. `ci compare --format json` prints a `Comparisons` field for field."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ci.model import Category, file_of
from ci.results.environment import differences
from ci.results.model import Totals
from ci.state.model import ABSENT, FAILED, FLAKY, NOT_RUN, PASSED, SKIPPED, History, RecordedRun
from ci.triage.recorded import RecordedCluster, clusters_of

VERSION = 1
MAX_EXAMPLES = 3

# `left` and `right` need a test that passed on the other side. Without one it is `left-untested` or `right-untested`.
Where = Literal["right", "left", "right-untested", "left-untested", "partly", "both"]
_ORDER: tuple[Where, ...] = ("right", "left", "right-untested", "left-untested", "partly", "both")


class Side(NamedTuple):
    """One run, and what to call it."""

    label: str
    history: History
    run: RecordedRun


class Share(Struct, frozen=True):
    """What the tests of a cluster, from both sides, do on one side."""

    failed: int
    passed: int
    failed_otherwise: int
    not_run: int  # skipped, absent, or kept from running


class Difference(Struct, frozen=True):
    """One cluster."""

    id: str
    category: Category
    cause: str
    where: Where
    left: Share
    right: Share
    tests: tuple[str, ...]  # the first few, those that differ first


class Summary(Struct, frozen=True):
    """One side as a whole."""

    label: str
    platform: str
    commit: str
    whole: bool
    totals: Totals
    untried: int  # tests that pass on the other side, and neither pass nor fail here


class Comparison(Struct, frozen=True):
    """One suite."""

    suite: str
    left: Summary
    right: Summary
    environment: list[str]  # what differs, from left to right
    clusters: list[Difference]


class Comparisons(Struct, frozen=True):
    """The whole answer."""

    version: int
    comparisons: list[Comparison]
    unpaired: list[str]  # suites that only one side has


def totals_of(run: RecordedRun) -> Totals:
    """Counted as triage counts."""
    passed, flaky, failed, skipped, not_run = map(run.outcomes.count, (PASSED, FLAKY, FAILED, SKIPPED, NOT_RUN))
    return Totals(len(run.outcomes) - run.outcomes.count(ABSENT), passed + flaky, failed, skipped, not_run)


def compare(left: Side, right: Side) -> Comparison:
    """Clusters on one side only come first."""
    one, other = _View(left), _View(right)
    found = [_difference(name, one, other) for name in {**one.clusters, **other.clusters}]
    found.sort(key=lambda each: (_ORDER.index(each.where), -each.left.failed - each.right.failed, each.id))
    environment = differences(left.run.environment, right.run.environment)
    return Comparison(right.history.suite, one.summary(other), other.summary(one), environment, found)


class _View:
    def __init__(self, side: Side) -> None:
        self.side = side
        self.clusters: dict[str, RecordedCluster] = {each.id: each for each in clusters_of(side.history, side.run)}
        self.letters = dict(zip(side.history.tests, side.run.outcomes, strict=True))
        self._loaded = {file_of(test) for test, letter in self.letters.items() if letter not in (ABSENT, NOT_RUN)}

    def members(self, cluster: str) -> set[str]:
        return (
            {self.side.history.tests[at] for at in self.clusters[cluster].tests} if cluster in self.clusters else set()
        )

    def share(self, cluster: str, tests: Sequence[str]) -> Share:
        own = self.members(cluster)
        counts = Counter(self._letter(test) for test in tests if test not in own)
        passed = counts[PASSED] + counts[FLAKY]
        return Share(len(own), passed, counts[FAILED], counts.total() - passed - counts[FAILED])

    def summary(self, other: "_View") -> Summary:
        untried = sum(
            letter in (PASSED, FLAKY) and self.letters.get(test, ABSENT) in (ABSENT, NOT_RUN, SKIPPED)
            for test, letter in other.letters.items()
        )
        label, history, run = self.side
        return Summary(label, history.platform, run.commit, run.whole, totals_of(run), untried)

    def _letter(self, test: str) -> str:
        """A file that did not load on one side has passed on the other if it has tests there."""
        letter = self.letters.get(test, ABSENT)
        return PASSED if letter == ABSENT and test in self._loaded else letter


def _difference(name: str, one: _View, other: _View) -> Difference:
    cluster = other.clusters.get(name) or one.clusters[name]
    ours, theirs = one.members(name), other.members(name)
    tests = [*sorted(ours ^ theirs), *sorted(ours & theirs)]
    left, right = one.share(name, tests), other.share(name, tests)
    where: Where = "partly" if left.passed or right.passed else "both"
    if name not in one.clusters:
        where = "right" if left.passed or (not tests and one.side.run.whole) else "right-untested"
    elif name not in other.clusters:
        where = "left" if right.passed or (not tests and other.side.run.whole) else "left-untested"
    return Difference(name, cluster.category, cluster.cause, where, left, right, tuple(tests[:MAX_EXAMPLES]))

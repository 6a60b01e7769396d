"""Compares two runs cluster by cluster. `ci compare --format json` prints a `Comparisons` field for field."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ci.model import Category
from ci.results.base import Base
from ci.results.diff import Diff
from ci.results.environment import differences
from ci.results.model import Totals
from ci.results.status import FAILED, FLAKY, PASSED
from ci.state.model import History, RecordedRun
from ci.state.recorded import results_in
from ci.triage.recorded import RecordedCluster, clusters_of

VERSION = 1
MAX_EXAMPLES = 3

# `left` and `right` need a test that passed on the other side. Without one it is `left-untested` or `right-untested`.
Where = Literal["right", "left", "right-untested", "left-untested", "partly", "both"]
_ORDER: tuple[Where, ...] = ("right", "left", "right-untested", "left-untested", "partly", "both")


class NamedRun(NamedTuple):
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


class ComparedCluster(Struct, frozen=True):
    """One cluster."""

    id: str
    category: Category
    cause: str
    where: Where
    left: Share
    right: Share
    tests: tuple[str, ...]  # the first few, those that differ first
    worse: int = 0  # of those that fail on both sides, the ones that on the right fail at more places or by more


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
    clusters: list[ComparedCluster]


class Comparisons(Struct, frozen=True):
    """The whole answer."""

    version: int
    comparisons: list[Comparison]
    unpaired: list[str]  # suites that only one side has


def compare(left: NamedRun, right: NamedRun) -> Comparison:
    """Clusters on one side only come first."""
    results = [results_in(side.history, side.run) for side in (left, right)]
    bases = [Base(each, side.run.whole) for each, side in zip(results, (left, right), strict=True)]
    one, other = _View(left, Diff(bases[1], results[0])), _View(right, Diff(bases[0], results[1]))
    found = [_cluster(name, one, other) for name in {**one.clusters, **other.clusters}]
    found.sort(key=lambda each: (_ORDER.index(each.where), -each.left.failed - each.right.failed, each.id))
    environment = differences(left.run.environment, right.run.environment)
    return Comparison(right.history.suite, one.summary(), other.summary(), environment, found)


class _View:
    """One side, compared with the other as its base."""

    def __init__(self, side: NamedRun, diff: Diff) -> None:
        self.side, self.diff = side, diff
        self.clusters: dict[str, RecordedCluster] = {each.id: each for each in clusters_of(side.history, side.run)}

    def members(self, cluster: str) -> set[str]:
        indexes = self.clusters[cluster].tests if cluster in self.clusters else ()
        return {self.side.history.tests[at] for at in indexes}

    def share(self, cluster: str, tests: Sequence[str]) -> Share:
        own = self.members(cluster)
        statuses = {test: self.diff.head.status_of(test) for test in tests}
        counts, failed = Counter(statuses.values()), sum(statuses[test] == FAILED for test in own)
        passed = counts[PASSED] + counts[FLAKY]
        return Share(failed, passed, counts[FAILED] - failed, len(tests) - passed - counts[FAILED])

    def summary(self) -> Summary:
        label, history, run = self.side
        return Summary(label, history.platform, run.commit, run.whole, self.diff.head.totals(), len(self.diff.lost))


def _cluster(name: str, one: _View, other: _View) -> ComparedCluster:
    cluster = other.clusters.get(name) or one.clusters[name]
    ours, theirs = one.members(name), other.members(name)
    worse = {test for test in theirs if name in other.diff.worse.get(test, ()) and other.diff.before(test) == FAILED}
    tests = [*sorted(ours ^ theirs), *sorted(ours & theirs, key=lambda test: (test not in worse, test))]
    left, right = one.share(name, tests), other.share(name, tests)
    where: Where = "partly" if left.passed or right.passed else "both"
    if name not in one.clusters:
        where = "right" if left.passed or (not tests and one.side.run.whole) else "right-untested"
    elif name not in other.clusters:
        where = "left" if right.passed or (not tests and other.side.run.whole) else "left-untested"
    examples = tuple(tests[:MAX_EXAMPLES])
    return ComparedCluster(name, cluster.category, cluster.cause, where, left, right, examples, len(worse))

"""What a platform's tracking issue lists: the clusters that stand, and what became of those that no longer show."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from ci.blame.result import Blame
from ci.config.schema import Config
from ci.known.failures import KnownFailures
from ci.model import Category, Environment
from ci.results.model import Totals
from ci.results.status import ABSENT, FAILED, FLAKY, SKIPPED
from ci.state.model import History, RecordedFailure, id_of, standing
from ci.state.timeline import Timeline
from ci.triage.recorded import RecordedCluster, clusters_of
from ci.triage.reproduce import reproduce

FIXED_DAYS = 14  # for which a ticked cluster stays
MAX_EXAMPLES = 5


class FirstBadCommit(Struct, frozen=True):
    """A first bad commit, as an item shows it."""

    blame: Blame
    earlier: bool  # its test has passed since, so it explains an outbreak that is over


class ClusterItem(Struct, frozen=True):
    """One line of the task list. `unproved`: it no longer shows, but not all of its tests have passed."""

    state: Literal["failing", "unproved", "fixed"]
    suite: str
    cluster: str
    category: Category
    cause: str
    count: int
    commit: str  # failing: the first record with it; fixed: the first without; unproved: the last with it
    tests: tuple[str, ...] = ()  # the first few
    reproduce: str = ""
    lacks: str = ""
    excused: int = 0
    difference: str = ""
    last_good: str = ""
    new: int = 0  # tests that began to fail, or got worse, in the newest run
    fates: dict[str, int] = {}  # of an unproved cluster's tests
    culprits: tuple[FirstBadCommit, ...] = ()


class SuiteStatus(Struct, frozen=True):
    """The newest run of one suite."""

    suite: str
    commit: str
    recorded: float
    whole: bool
    totals: Totals
    environment: Environment
    items: list[ClusterItem]
    clusters: frozenset[str]  # those of every kept run


def suite_status(history: History, config: Config, known: KnownFailures, blames: Sequence[Blame]) -> SuiteStatus:
    """Lists the clusters of a suite's newest run, and of earlier ones. `blames` may be of any suite."""
    timeline = Timeline(history)
    lister = _ClusterLister(
        timeline, config, [each for each in blames if (each.platform, each.suite) == (history.platform, history.suite)]
    )
    run = timeline.runs[-1]
    clusters = clusters_of(history, run, known)
    items = [*map(lister.failing, clusters), *lister.past({each.id for each in clusters})]
    ids = frozenset(name for number in range(len(timeline.runs)) for name in timeline.members(number))
    return SuiteStatus(history.suite, run.commit, run.recorded, run.whole, run.totals(), run.environment, items, ids)


class _ClusterLister:
    def __init__(self, timeline: Timeline, config: Config, blames: Sequence[Blame]) -> None:
        self._timeline, self._config, self._blames = timeline, config, blames
        self._history, self._runs = timeline.history, timeline.runs

    def failing(self, cluster: RecordedCluster) -> ClusterItem:
        waves = self._timeline.waves(cluster.tests, cluster.id)
        oldest = min(waves, key=lambda onset: onset.bad, default=None)
        good = self._runs[oldest.good].commit if oldest and oldest.good is not None else ""
        excused = set(cluster.excused)
        places = sorted(cluster.tests, key=lambda at: (at in excused, self._history.tests[at]))
        tests = tuple(self._history.tests[at] for at in places[:MAX_EXAMPLES])
        return ClusterItem(
            *("failing", self._history.suite, cluster.id, cluster.category, cluster.cause, len(cluster.tests)),
            commit=self._runs[oldest.bad].commit if oldest else "",
            tests=tests,
            reproduce=self._reproduce(tests),
            lacks=cluster.lacks,
            excused=len(excused),
            difference=cluster.difference,
            last_good=good,
            new=sum(cluster.id in self._timeline.diff.worse.get(self._history.tests[at], ()) for at in cluster.tests),
            culprits=self._culprits(cluster.id),
        )

    def past(self, current: set[str]) -> Iterator[ClusterItem]:
        """Every test that was ever in a cluster counts, so that skipping most and fixing one ticks nothing."""
        newest: dict[str, tuple[int, RecordedFailure]] = {}
        members: dict[str, dict[int, int]] = {}
        for number, run in enumerate(self._runs):
            for failure in run.failures:
                name = id_of(failure)
                if name not in current and (standing(run, failure) or not failure.tests):
                    newest[name] = number, failure
                    members.setdefault(name, {}).update(dict.fromkeys(standing(run, failure), number))
        for name, (number, failure) in newest.items():
            item = self._past(name, failure, number, members[name])
            if item:
                yield item

    def _past(self, name: str, failure: RecordedFailure, seen: int, members: dict[int, int]) -> ClusterItem | None:
        cleared = {at: self._cleared(at, name, after, failure.machine) for at, after in members.items()}
        if not members:
            cleared[-1] = next((each for each in range(seen + 1, len(self._runs)) if self._runs[each].whole), None)
        left = [at for at in members if cleared[at] is None]
        about = self._history.suite, name, failure.category, failure.cause, len(members)
        if None not in cleared.values():
            run = self._runs[max(number or 0 for number in cleared.values())]
            recent = self._runs[-1].recorded - run.recorded <= FIXED_DAYS * 86400
            return (
                ClusterItem("fixed", *about, run.commit, culprits=self._culprits(name, past=True)) if recent else None
            )
        tests = tuple(sorted(self._history.tests[at] for at in left)[:MAX_EXAMPLES])
        fates = Counter(self._fate(at) for at in left) + Counter(passed=len(members) - len(left))
        return ClusterItem(
            *("unproved", *about, self._runs[seen].commit),
            tests=tests,
            reproduce=self._reproduce(tests),
            fates=dict(fates),
            culprits=self._culprits(name),
        )

    def _cleared(self, at: int, name: str, after: int, machine: bool) -> int | None:
        """The run since which the test is free of the cluster. A machine fault is over once the test runs at all."""
        found = None
        for number in range(after + 1, len(self._runs)):
            if self._timeline.cleared(number, at, name) or (machine and self._runs[number].outcomes[at] == FAILED):
                found = found or number
            elif at in self._timeline.members(number).get(name, ()):
                found = None
        return found

    def _fate(self, at: int) -> str:
        letter = self._runs[-1].outcomes[at]
        if letter == ABSENT:
            return "gone" if self._timeline.is_missing(len(self._runs) - 1, at) else "not run"
        return {SKIPPED: "skipped", FAILED: "failing in another way", FLAKY: "passing only on retry"}.get(
            letter, "not run"
        )

    def _culprits(self, name: str, *, past: bool = False) -> tuple[FirstBadCommit, ...]:
        own = [blame for blame in self._blames if blame.cluster == name and blame.commit]
        return tuple(FirstBadCommit(blame, not past and self._has_passed_since(blame)) for blame in own)

    def _has_passed_since(self, blame: Blame) -> bool:
        if blame.test not in self._history.tests:
            return False
        at = self._history.tests.index(blame.test)
        later = (number for number, run in enumerate(self._runs) if run.recorded > blame.recorded)
        return any(self._timeline.cleared(number, at, blame.cluster) for number in later)

    def _reproduce(self, tests: Sequence[str]) -> str:
        return reproduce(self._config, self._history.platform, self._history.suite, tests[0]) if tests else ""

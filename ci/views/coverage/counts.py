"""Counts what is really tested. `ci coverage --format json` prints a `Coverage` field for field."""

import datetime
import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress
from typing import Literal

from msgspec import Struct

from ci.config.dtypes import DTYPES, OTHER
from ci.config.schema import Config
from ci.known.failures import SKIP_NOTE, KnownFailures
from ci.model import file_of
from ci.plan.route import group_names
from ci.results.status import FLAKY, PASSED
from ci.state.model import History
from ci.state.snapshots import at_commit, last_whole, snapshots
from ci.views.coverage.columns import NO_DTYPE, CoverageColumn, columns_of, dtypes_of

VERSION = 1
COLUMNS: tuple[CoverageColumn, ...] = ("passed", "failed", "excused", "skipped", "lacking", "lost", "gone", "not_run")
MAX_EXAMPLES = 3
# A pass this quick, in a suite whose usual test is this slow, suggests a test that does nothing.
INSTANT_MILLISECONDS, USUAL_MILLISECONDS = 20, 2000


class Row(Struct, frozen=True):
    """The tests of one platform, suite and dtype. Each counts once."""

    platform: str
    suite: str
    dtype: str  # `none` where the ids give none; a group's name for its tests that got no job
    group: str  # the dtype group of the configuration
    passed: int = 0
    failed: int = 0
    excused: int = 0  # failed as a known-failure entry expects
    skipped: int = 0
    lacking: int = 0  # got no job on this platform, or failed for a capability that it lacks
    lost: int = 0  # to an import error
    gone: int = 0  # the base had them
    not_run: int = 0  # their job or device was lost, or their file failed to load in another way


class Skipped(Struct, frozen=True):
    """The tests that are skipped for one reason."""

    platform: str
    suite: str
    reason: str
    count: int
    days: int  # since the first of them was skipped
    at_least: bool  # it already was in the oldest record, so it may be older
    dtypes: dict[str, int]
    tests: tuple[str, ...]  # the first few


class Zero(Struct, frozen=True):
    """A dtype or a file in which nothing is really tested."""

    platform: str
    suite: str
    kind: Literal["dtype", "file"]
    name: str
    # dropped: it passed in a kept run; never: in none; absent: it has no test here; instant: it passes in no time
    how: Literal["dropped", "never", "absent", "instant"]
    counts: dict[str, int]  # by column
    last_passed: str = ""  # the commit


class Source(Struct, frozen=True):
    """The run that the rows of one platform and suite describe."""

    platform: str
    suite: str
    commit: str
    recorded: float
    whole: bool
    base: str  # the commit that `gone` is counted from
    runs: int  # how many are kept
    typed: bool  # whether any id names a dtype


class Coverage(Struct, frozen=True):
    """The whole answer."""

    version: int
    sources: list[Source]
    rows: list[Row]
    skips: list[Skipped]  # the oldest first
    zeros: list[Zero]
    unrecorded: list[tuple[str, str]]  # platforms and suites of the configuration that have no run


def coverage(
    histories: Iterable[History],
    config: Config,
    known: KnownFailures | None = None,
    *,
    now: float,
    since: Callable[[History], str] = lambda history: "",
) -> Coverage:
    """The newest run of each history. The base is its run at the commit `since`, or else the last whole one before."""
    sources: list[Source] = []
    rows: list[Row] = []
    skips: list[Skipped] = []
    zeros: list[Zero] = []
    for history in histories:
        if history.runs:
            counted = _SuiteCoverage(history, config, known, since(history))
            sources.append(counted.source())
            rows += counted.rows()
            skips += counted.skips(now)
            zeros += counted.zeros()
    called = {(each.platform, each.suite, each.kind, each.name) for each in zeros}
    zeros += [
        each for each in _absent(sources, rows, config) if (each.platform, each.suite, "dtype", each.name) not in called
    ]
    order = ("dropped", "never", "absent", "instant")
    recorded = {(each.platform, each.suite) for each in sources}
    planned = [(platform, suite) for platform in config.platforms for suite in config.suites_on(platform)]
    return Coverage(
        version=VERSION,
        sources=sources,
        rows=rows,
        skips=sorted(skips, key=lambda each: (-each.days, -each.count, each.reason)),
        zeros=sorted(zeros, key=lambda each: (each.kind, order.index(each.how), each.platform, each.suite, each.name)),
        unrecorded=[pair for pair in planned if pair not in recorded],
    )


class _SuiteCoverage:
    def __init__(self, history: History, config: Config, known: KnownFailures | None, since: str) -> None:
        self._history, self._config, self._known = history, config, known
        self._place = history.platform, history.suite
        self._runs = snapshots(history)
        self._base = at_commit(self._runs, since) if since else last_whole(self._runs[:-1])
        self._dtypes = dtypes_of(history.tests)
        self._columns, self._behind = columns_of(history, self._runs, self._base, config, known)

    def source(self) -> Source:
        run, base = self._runs[-1], self._base.commit if self._base else ""
        typed = any(dtype != NO_DTYPE for dtype in self._dtypes)
        return Source(*self._place, run.commit, run.recorded, run.whole, base, len(self._history.runs), typed)

    def rows(self) -> list[Row]:
        counts = _tally(self._dtypes, self._columns)
        groups = group_names(self._config.dtypes)
        for group, number in self._runs[-1].unplanned.items():
            members = self._config.dtypes.get(group, ())
            counts[members[0] if len(members) == 1 else group]["lacking"] += number
            groups.setdefault(group, group)
        order = {dtype: at for at, dtype in enumerate(DTYPES)}
        names = sorted(counts, key=lambda name: (name == NO_DTYPE, order.get(name, len(order)), name))
        platform, suite = self._place
        return [Row(platform, suite, name, groups.get(name, OTHER), **counts[name]) for name in names]

    def skips(self, now: float) -> Iterator[Skipped]:
        members: dict[str, list[int]] = defaultdict(list)
        starts: dict[str, float] = {}
        for skip in self._history.skips:
            tests = [
                at for each in skip.tests for at in self._behind.get(each, [each]) if self._columns[at] == "skipped"
            ]
            if tests:
                members[skip.reason] += tests
                starts[skip.reason] = min(starts.get(skip.reason, skip.since), skip.since)
        for reason, tests in members.items():
            names = tuple(self._history.tests[at] for at in tests[:MAX_EXAMPLES])
            added = self._added(names[0]) if reason.startswith(SKIP_NOTE) else None
            days = int(max(now - min(starts[reason], added or now), 0) // 86400)
            at_least = added is None and starts[reason] <= self._history.runs[0].recorded
            dtypes = dict(Counter(self._dtypes[at] for at in set(tests)))
            yield Skipped(*self._place, reason, len(set(tests)), days, at_least, dtypes, names)

    def _added(self, test: str) -> float | None:
        """When the entry that skips a test was written."""
        entries = self._known.skipping(test, *self._place, self._runs[-1].environment) if self._known else []
        days = [each.added for each in entries if each.added]
        midnight = datetime.time(tzinfo=datetime.timezone.utc)
        return datetime.datetime.combine(min(days), midnight).timestamp() if days else None

    def zeros(self) -> Iterator[Zero]:
        slow = self._slow_passes()
        yield from self._zeros("dtype", self._dtypes, slow)
        yield from self._zeros("file", list(map(file_of, self._history.tests)), slow)

    def _zeros(self, kind: Literal["dtype", "file"], names: Sequence[str], slow: Sequence[bool]) -> Iterator[Zero]:
        counts = _tally(names, self._columns)
        counts.pop(NO_DTYPE, None)
        empty: dict[str, list[int]] = {name: [] for name, each in counts.items() if not each["passed"]}
        if kind == "dtype":  # one whose last test went before the base has no row
            empty |= {name: [] for name in set(names) - counts.keys() - {NO_DTYPE} if self._is_planned(name)}
        for at in compress(range(len(names)), map(empty.__contains__, names)):
            empty[names[at]].append(at)
        for name, places in empty.items():
            passed = (run for run in reversed(self._runs) if any(run.outcomes[at] in (PASSED, FLAKY) for at in places))
            last = next(passed, None)
            how: Literal["dropped", "never"] = "dropped" if last else "never"
            yield Zero(*self._place, kind, name, how, dict(counts[name]), last.commit if last else "")
        for name in counts.keys() - empty.keys() - set(compress(names, slow)) if slow else ():
            yield Zero(*self._place, kind, name, "instant", dict(counts[name]))

    def _is_planned(self, dtype: str) -> bool:
        return group_names(self._config.dtypes).get(dtype) not in self._runs[-1].unplanned

    def _slow_passes(self) -> list[bool]:
        """For each test, whether it passed and took time. Empty for a suite so quick that this tells nothing."""
        passed = [column == "passed" for column in self._columns]
        times = list(compress(self._history.milliseconds, passed))
        if not times or statistics.median_high(times) < USUAL_MILLISECONDS:
            return []
        return [
            each and time > INSTANT_MILLISECONDS for each, time in zip(passed, self._history.milliseconds, strict=True)
        ]


def _tally(names: Sequence[str], columns: Sequence[CoverageColumn]) -> dict[str, Counter[str]]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for (name, column), number in Counter(zip(names, columns, strict=True)).items():
        if column:
            counts[name][column] = number
    return counts


def _absent(sources: Sequence[Source], rows: Sequence[Row], config: Config) -> Iterator[Zero]:
    """The dtypes that have no result in a suite here, though the configuration names them or another platform does."""
    for source in sources:
        place = source.platform, source.suite
        own = [row for row in rows if (row.platform, row.suite) == place]
        empty = [row for row in own if not row.passed and row.lacking and row.dtype != NO_DTYPE]
        yield from (Zero(*place, "dtype", row.dtype, "absent", {"lacking": row.lacking}) for row in empty)
        seen = {
            dtype for row in own for dtype in (row.dtype, *config.dtypes.get(row.dtype, ()) * (row.dtype not in DTYPES))
        }
        wanted = {row.dtype for row in rows if row.suite == source.suite and row.passed}
        wanted.update(dtype for members in config.dtypes.values() for dtype in members if source.typed)
        yield from (Zero(*place, "dtype", dtype, "absent", {}) for dtype in wanted - seen - {NO_DTYPE})

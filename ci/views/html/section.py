"""The newest run of one suite on one platform, in columns that compress well. A row is a test, in order of its id."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace

from ci.config.schema import Config
from ci.known.failures import KnownFailures
from ci.model import file_of
from ci.results.status import ABSENT, FLAKY, NOT_RUN
from ci.state.model import History, RecordedFailure, RecordedJob, RecordedRun, id_of, standing
from ci.state.snapshots import last_whole
from ci.state.timeline import Timeline
from ci.text.safe import plain
from ci.text.words import day
from ci.triage.recorded import RecordedCluster, clusters_of, excuse_of
from ci.triage.reproduce import reproduce
from ci.views.coverage.columns import columns_of, dtypes_of

# These keep the file small whatever the results hold. Every test is listed in any case.
MAX_RUNS = 30
MAX_CLUSTERS = 2000
MAX_NOTES = 2000
MAX_COMMANDS = 5000
MAX_TEXT = 600
MAX_EXCUSES = 3

LACKING = "L"  # in `Section.past`, beside the letters of the state


class Column(Struct, frozen=True):
    """Texts that repeat."""

    values: list[str]
    codes: list[int]  # for each row, its place in `values`


class Cluster(Struct, frozen=True):
    """One cluster on one platform. A file that did not load stands as the tests that it had."""

    id: str
    category: str
    cause: str
    lacks: str
    machine: bool
    difference: str
    runners: list[str]
    rows: list[int]
    excused: list[int]
    excuses: list[str]
    new: list[int]  # the rows that began to fail, or got worse, in the newest run
    since: str  # the day and commit at which the oldest began, if a kept run shows that


class Note(Struct, frozen=True):
    """Why tests were skipped, or how they failed before a retry passed."""

    text: str
    rows: list[int]


class Point(Struct, frozen=True):
    """One run of the trend."""

    commit: str
    day: str
    whole: bool
    seconds: float  # of all its jobs


class Tally(Struct, frozen=True):
    """What `ci coverage` does not count."""

    new: int
    fixed: int  # failed in the last whole run before, and pass now
    faults: int  # clusters outside any test
    passed_before: int  # in the last whole run before
    dropped: int  # those of them that are now skipped or gone
    unlisted: int  # clusters beyond `MAX_CLUSTERS`


class Section(Struct, frozen=True):
    """It has a row for each test of the runs that are shown. The fate is empty for one that only the trend counts."""

    platform: str
    suite: str
    environment: str
    tests: list[str]
    fate: Column
    dtype: Column
    job: Column
    past: Column  # one letter for each of `runs`
    milliseconds: list[int]
    clusters: list[Cluster]
    notes: list[Note]
    commands: dict[int, str]
    runs: list[Point]
    jobs: list[RecordedJob]
    tally: Tally


def section_of(history: History, config: Config, known: KnownFailures) -> Section:
    """All its text is safe to show, but for `platform`, `suite` and `tests`, which are still keys."""
    return _SectionBuilder(history, config, known).section()


class _SectionBuilder:
    def __init__(self, history: History, config: Config, known: KnownFailures) -> None:
        self._history, self._config, self._known = history, config, known
        self._timeline = Timeline(history)
        self._runs = runs = self._timeline.runs
        self._base = last_whole(runs[:-1])
        self._columns, self._behind = columns_of(history, runs, self._base, config, known)
        self._past = list(map("".join, zip(*map(self._letters, runs[-MAX_RUNS:]), strict=True)))
        shown = (at for at, past in enumerate(self._past) if self._columns[at] or past.strip(ABSENT))
        self._order = sorted(shown, key=history.tests.__getitem__)
        self._row = {at: row for row, at in enumerate(self._order)}
        self._failures: dict[str, list[RecordedFailure]] = defaultdict(list)
        for failure in runs[-1].failures:
            self._failures[id_of(failure)].append(failure)

    def section(self) -> Section:
        history, run = self._history, self._runs[-1]
        recorded = sorted(clusters_of(history, run, self._known), key=_is_excused)
        clusters = list(map(self._cluster, recorded[:MAX_CLUSTERS]))
        jobs = [history.job_ids[number] for number in history.last_job] or [""] * len(history.tests)
        return Section(
            platform=history.platform,
            suite=history.suite,
            environment=self._environment(),
            tests=[history.tests[at] for at in self._order],
            fate=self._column(self._columns),
            dtype=self._column(dtypes_of(history.tests)),
            job=self._column(jobs),
            past=self._column(self._past),
            milliseconds=[_rounded(history.milliseconds[at]) for at in self._order],
            clusters=clusters,
            notes=self._notes(),
            commands=dict(self._commands(recorded[:MAX_CLUSTERS])),
            runs=[
                Point(plain(each.commit[:10]), day(each.recorded), each.whole, sum(job.seconds for job in each.jobs))
                for each in self._runs[-MAX_RUNS:]
            ],
            jobs=[replace(job, job=plain(job.job, MAX_TEXT), runner=plain(job.runner, MAX_TEXT)) for job in run.jobs],
            tally=self._tally(recorded, clusters),
        )

    def _letters(self, run: RecordedRun) -> str:
        """Thousands of failures for a capability that the platform lacks would flatten the trend of the others."""
        platform = self._config.platforms.get(self._history.platform)
        lacking: set[int] = set()
        others: set[int] = set()
        for failure in run.failures:
            expected = failure.lacks and (platform is None or platform.declares_lack(failure.lacks))
            (lacking if expected else others).update(standing(run, failure))
        if not lacking:
            return run.outcomes
        letters = list(run.outcomes)
        for at in lacking - others:
            letters[at] = LACKING
        return "".join(letters)

    def _column(self, texts: Sequence[str]) -> Column:
        numbers: dict[str, int] = {}
        codes = [numbers.setdefault(texts[at], len(numbers)) for at in self._order]
        return Column([plain(text, MAX_TEXT) for text in numbers], codes)

    def _rows(self, places: Iterable[int]) -> list[int]:
        members = {each for at in places for each in (at, *self._behind.get(at, ()))}
        return sorted(self._row[at] for at in members if self._columns[at])

    def _environment(self) -> str:
        found = self._runs[-1].environment
        parts = {"": found.device, "driver ": found.driver, "torch ": found.torch, "upstream ": found.upstream[:10]}
        return plain(" · ".join(label + value for label, value in parts.items() if value), MAX_TEXT)

    def _cluster(self, cluster: RecordedCluster) -> Cluster:
        waves = self._timeline.waves(cluster.tests, cluster.id)
        oldest = min((onset.bad for onset in waves), default=0)
        began = self._runs[oldest]
        return Cluster(
            id=cluster.id,
            category=cluster.category,
            cause=plain(cluster.cause, MAX_TEXT),
            lacks=plain(cluster.lacks, MAX_TEXT),
            machine=cluster.machine,
            difference=cluster.difference,
            runners=[plain(runner, MAX_TEXT) for runner in cluster.runners],
            rows=self._rows(cluster.tests),
            excused=self._rows(cluster.excused),
            excuses=self._excuses(cluster),
            new=self._rows(self._new(cluster)),
            since=plain(f"{day(began.recorded)} {began.commit[:10]}".strip()) if oldest else "",
        )

    def _new(self, cluster: RecordedCluster) -> list[int]:
        return [at for at in cluster.tests if self._history.tests[at] in self._timeline.diff.worse]

    def _excuses(self, cluster: RecordedCluster) -> list[str]:
        run, excused = self._runs[-1], set(cluster.excused)
        members = ((each, at) for each in self._failures[cluster.id] for at in standing(run, each) if at in excused)
        lines = dict.fromkeys(excuse_of(self._history, run, each, at, self._known) for each, at in members)
        return [plain(line, MAX_TEXT) for line in islice(lines, MAX_EXCUSES)]

    def _notes(self) -> list[Note]:
        run = self._runs[-1]
        members: dict[str, list[int]] = defaultdict(list)
        for skip in self._history.skips:
            places = (at for each in skip.tests for at in self._behind.get(each, [each]))
            text = f"Skipped since {day(skip.since)}: {skip.reason or 'no reason given'}"
            members[text] += [at for at in places if self._columns[at] == "skipped"]
        for failure in run.failures:
            members[f"Passed on retry after: {failure.cause}"] += [
                at for at in failure.tests if run.outcomes[at] == FLAKY
            ]
        largest = sorted(members.items(), key=lambda item: -len(item[1]))[:MAX_NOTES]
        return [Note(plain(text, MAX_TEXT), self._rows(places)) for text, places in largest if places]

    def _commands(self, clusters: Sequence[RecordedCluster]) -> Iterator[tuple[int, str]]:
        """Each cluster gets one before any gets a second. An id that cannot be shown as it is gets none."""
        firsts = (min(set(each.tests) - set(each.excused) or each.tests) for each in clusters if each.tests)
        places = dict.fromkeys(chain(firsts, *(each.tests for each in clusters)))
        for at in islice(places, MAX_COMMANDS):
            test = self._history.tests[at]
            if plain(test, MAX_TEXT) == test:
                command = reproduce(self._config, self._history.platform, self._history.suite, test)
                yield from ((row, plain(command, len(command) * 2)) for row in self._rows([at])[:1])

    def _tally(self, recorded: Sequence[RecordedCluster], clusters: Sequence[Cluster]) -> Tally:
        diff = self._timeline.diff
        new = {self._order[row] for cluster in recorded for row in self._rows(self._new(cluster))}
        lost = (test for test, status in diff.lost.items() if status != NOT_RUN)
        return Tally(
            new=sum(self._columns[at] == "failed" for at in new),
            fixed=len(diff.fixed),
            faults=sum(not cluster.tests for cluster in recorded),
            passed_before=self._base.totals().passed if self._base else 0,
            dropped=sum(file_of(test) not in diff.head.failures for test in lost) if self._runs[-1].whole else 0,
            unlisted=len(recorded) - len(clusters),
        )


def _is_excused(cluster: RecordedCluster) -> bool:
    return bool(cluster.tests) and cluster.tests == cluster.excused


def _rounded(milliseconds: int) -> int:
    """To two digits, as the others are noise that does not compress."""
    return round(milliseconds, 2 - len(str(milliseconds)))

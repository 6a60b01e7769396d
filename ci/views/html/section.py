"""The newest run of one suite on one platform, in columns that compress well. The page reads it when it opens."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from ci.results.environment import differences, lesser_differences
from ci.results.status import FAILED, FLAKY, PASSING
from ci.state.model import RecordedFailure, RecordedJob, RecordedRun, standing
from ci.text.safe import link, plain
from ci.text.words import day, some
from ci.triage.recorded import greatest
from ci.views.coverage.columns import dtypes_of
from ci.views.html.clusters import Cluster, clusters_in, mark_of
from ci.views.html.comparison import BASE, CHANGE
from ci.views.html.models import Model, models_in
from ci.views.html.rows import MAX_TEXT, Column, Rows

# These keep the file small whatever the results hold. Every test is listed in any case.
MAX_CLUSTERS = 2000
MAX_NOTES = 2000


class Note(Struct, frozen=True):
    """What is said of some rows."""

    text: str
    rows: list[int]


class Point(Struct, frozen=True):
    """One run."""

    commit: str
    day: str
    whole: bool
    seconds: float  # of all its jobs
    changes: str  # to the environment, since the run before
    url: str  # of its workflow run


class Tally(Struct, frozen=True):
    """What `ci coverage` does not count."""

    marks: dict[str, int]  # `new` counts only those that nothing excuses, and the worse ones with them
    faults: int  # clusters outside any test
    stopped: dict[str, int]  # by dtype
    slower: dict[str, int]  # by dtype; a mean has none
    peaks: dict[str, int]  # by dtype, the most passes in a kept run
    lacks: dict[str, int]  # each capability that the platform lacks, and the tests that failed for it
    unlisted: int  # clusters beyond `MAX_CLUSTERS`


class Section(Struct, frozen=True):
    """The fate is empty for a row that only the past has."""

    platform: str
    suite: str
    environment: str
    shell: str
    tests: list[str]
    fate: Column[str]
    dtype: Column[str]
    job: Column[str]
    past: Column[str]  # one letter for each of `runs`
    milliseconds: list[int]
    marks: dict[str, list[int]]  # the rows that are `new`, `worse`, `slower`, `stopped` or `fixed`, or have a verdict
    clusters: list[Cluster]
    notes: list[Note]  # why tests were skipped, how they failed before a retry passed, or how slow they are
    differences: list[Note]  # the greatest absolute one of each test
    runs: list[Point]
    base: int | None  # in `runs`
    jobs: list[RecordedJob]
    models: list[Model]
    tally: Tally


def section_of(rows: Rows) -> Section:
    """All its text is safe to show, but for `platform`, `suite` and `tests`, which are still keys."""
    history, run = rows.history, rows.runs[-1]
    clusters, marks = list(clusters_in(rows)), _marks(rows)
    dtypes = dtypes_of(history.tests)
    jobs = [history.job_ids[number] for number in history.last_job] or [""] * len(history.tests)
    found = run.environment
    parts = {"": found.device, "driver ": found.driver, "torch ": found.torch, "upstream ": found.upstream[:10]}
    return Section(
        platform=history.platform,
        suite=history.suite,
        environment=plain(" · ".join(label + value for label, value in parts.items() if value), MAX_TEXT),
        shell="PowerShell" if rows.platform and rows.platform.os == "windows" else "bash",
        tests=[history.tests[at] for at in rows.order],
        fate=rows.texts(rows.fates),
        dtype=rows.texts(dtypes),
        job=rows.texts(jobs),
        past=rows.column(rows.past),
        milliseconds=[_rounded(history.milliseconds[at]) for at in rows.order],
        marks=marks,
        clusters=clusters[:MAX_CLUSTERS],
        notes=_notes(rows),
        differences=_differences(rows),
        runs=[_point(*pair) for pair in zip([rows.runs[0], *rows.runs], rows.runs, strict=False)],
        base=rows.comparison.base,
        jobs=[
            replace(job, job=plain(job.job, MAX_TEXT), runner=plain(job.runner, MAX_TEXT), url=link(job.url))
            for job in run.jobs
        ],
        models=models_in(rows),
        tally=_tally(rows, marks, clusters, dtypes),
    )


def _marks(rows: Rows) -> dict[str, list[int]]:
    diff = rows.comparison.diff
    tests: dict[str, list[str | None]] = defaultdict(list, fixed=[*diff.fixed])
    tests["slower"] = [test for test, excuse in rows.slower.items() if not excuse]
    for test in diff.worse.keys() & diff.head.failures.keys():
        tests["worse" if diff.before(test) == FAILED else "new"].append(test)
    for finding in rows.comparison.findings:
        tests[mark_of(finding)].append(finding.test)
    marks = {mark: rows.of(rows.places(own)) for mark, own in sorted(tests.items())}
    return marks | {"stopped": rows.of(at for places in rows.stopped.values() for at in places)}


def _notes(rows: Rows) -> list[Note]:
    run = rows.runs[-1]
    members: dict[str, list[int]] = defaultdict(list)
    for skip in rows.history.skips:
        places = (at for each in skip.tests for at in rows.behind.get(each, [each]))
        text = f"Skipped since {day(skip.since)}: {skip.reason or 'no reason given'}"
        members[text] += [at for at in places if rows.fates[at] == "skipped"]
    for failure in run.failures:
        members[f"Passed on retry after: {failure.cause}"] += [at for at in failure.tests if run.outcomes[at] == FLAKY]
    said = {test: f"It now skips {some(places)}" for test, places in rows.comparison.diff.lost_places.items()}
    said |= {test: each.detail for test, each in rows.comparison.speed.slower.items()}
    for test, text in said.items():
        members[text] += rows.places([test])
    largest = sorted(members.items(), key=lambda item: -len(item[1]))[:MAX_NOTES]
    return [Note(plain(text, MAX_TEXT), rows.of(places)) for text, places in largest if places]


def _differences(rows: Rows) -> list[Note]:
    run, members = rows.runs[-1], defaultdict[str, list[int]](list)
    own: dict[int, list[RecordedFailure]] = defaultdict(list)
    for failure in run.failures:
        for at in standing(run, failure) if failure.size else ():
            own[at].append(failure)
    for at, failures in own.items():
        members[greatest(failures)].append(at)
    return [Note(plain(size), rows.of(places)) for size, places in members.items()]


def _point(before: RecordedRun, run: RecordedRun) -> Point:
    pair = before.environment, run.environment
    return Point(
        commit=plain(run.commit[:10]),
        day="" if run.commit in (BASE, CHANGE) else day(run.recorded),
        whole=run.whole,
        seconds=sum(job.seconds for job in run.jobs),
        changes=plain(some(differences(*pair) + lesser_differences(*pair)), MAX_TEXT),
        url=link(next((job.url.partition("/job/")[0] for job in run.jobs if job.url), "")),
    )


def _tally(rows: Rows, marks: dict[str, list[int]], clusters: list[Cluster], dtypes: list[str]) -> Tally:
    counts = {mark: len(own) for mark, own in marks.items()}
    new = (rows.fates[rows.order[row]] for mark in ("new", "worse") for row in marks.get(mark, ()))
    lacks = dict.fromkeys(map(plain, rows.platform.lacks if rows.platform else ()), 0)
    for cluster in clusters:
        if lacking := sum(rows.fates[rows.order[row]] == "lacking" for row in cluster.rows if cluster.lacks):
            lacks[cluster.lacks] = lacking
    return Tally(
        marks=counts
        | {"new": sum(fate == "failed" for fate in new), "slow-downs": sum(not each for each in rows.slower.values())},
        faults=sum(not cluster.tests for cluster in rows.clusters),
        stopped=Counter(dtypes[at] for places in rows.stopped.values() for at in places),
        slower=Counter(dtypes[rows.order[row]] for row in marks["slower"]),
        peaks=dict(_peaks(rows, dtypes)),
        lacks=lacks,
        unlisted=len(clusters[MAX_CLUSTERS:]),
    )


def _peaks(rows: Rows, dtypes: list[str]) -> Iterator[tuple[str, int]]:
    passes: dict[str, list[int]] = defaultdict(lambda: [0] * len(rows.runs))
    for (dtype, past), size in Counter(zip(dtypes, rows.past, strict=True)).items():
        passes[dtype] = [each + size * (letter in PASSING) for each, letter in zip(passes[dtype], past, strict=True)]
    return ((dtype, max(own)) for dtype, own in passes.items())


def _rounded(milliseconds: int) -> int:
    """To two digits, as the others are noise that does not compress."""
    return round(milliseconds, 2 - len(str(milliseconds)))

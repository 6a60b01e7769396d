"""All that a history says of one test. `ci why --format json` prints an `WhyAnswer` field for field."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ci.blame.result import Blame
from ci.known.entry import Entry
from ci.known.failures import KnownFailures
from ci.model import Category, Environment
from ci.results.environment import differences
from ci.results.status import ABSENT, FAILED, FLAKY, NOT_RUN, PASSED, SKIPPED
from ci.state.model import History, RecordedFailure, RecordedRun, diagnosis_of, id_of, standing
from ci.state.recorded import compare_runs
from ci.state.snapshots import last_whole
from ci.state.timeline import Timeline
from ci.triage.verdict import where

VERSION = 1

Status = Literal["passed", "flaky", "failed", "skipped", "not_run", "absent"]
_STATUSES: dict[str, Status] = {
    PASSED: "passed",
    FLAKY: "flaky",
    FAILED: "failed",
    SKIPPED: "skipped",
    NOT_RUN: "not_run",
    ABSENT: "absent",
}


class RunResult(Struct, frozen=True):
    """The test in one recorded run."""

    commit: str
    recorded: float
    status: Status
    cause: str = ""
    compiled_ms: float | None = None  # of a model
    eager_ms: float | None = None


class CurrentFailure(Struct, frozen=True):
    """A failure in the newest run: the test's own, or its file's."""

    cluster: str
    category: Category
    cause: str
    of_file: bool
    others: int  # further tests in the cluster
    first_bad: str  # the first recorded commit that shows it
    last_good: str  # empty where no kept run shows the test without it
    changed: list[str]  # in the environment, between the two
    blamed: Blame | None  # what `ci blame` proved
    places: list[str] = []  # the samples, subtests or child tests that fail so
    worse: str = ""  # how it has grown since the last whole run before


class EntryEffect(Struct, frozen=True):
    """A known-failure entry that names the test."""

    entry: str
    effect: Literal["skips", "excuses", "none"]
    note: str = ""  # why it has no effect


class TestHistory(Struct, frozen=True):
    """One test on one platform."""

    test: str
    platform: str
    suite: str
    status: Status  # in the newest run
    seconds: float = 0.0
    job: str = ""
    job_note: str = ""  # how the job is known, or why there is none
    skip_reason: str = ""
    skipped_since: float = 0.0
    failures: list[CurrentFailure] = []
    entries: list[EntryEffect] = []
    history: list[RunResult] = []  # oldest first
    reproduce: str = ""
    selected: str = ""  # where there is a change: "yes" or "no", and why


class WhyAnswer(Struct, frozen=True):
    """The tests that match. Where they are many, they are only listed."""

    version: int
    matches: int
    tests: list[str]  # the first of them
    stories: list[TestHistory]


def history_of_test(timeline: Timeline, at: int, known: KnownFailures, blames: Sequence[Blame]) -> TestHistory:
    """Without its job and its command, which come from the configuration."""
    history, run = timeline.history, timeline.runs[-1]
    file = timeline.file_entry(at) if run.outcomes[at] == ABSENT else None
    subject = at if file is None or run.outcomes[file] == ABSENT else file
    failures = [each for each in run.failures if subject in each.tests and subject in standing(run, each)]
    failures = list({id_of(each): each for each in failures}.values())
    skip = next((each for each in history.skips if subject in each.tests and run.outcomes[subject] == SKIPPED), None)
    return TestHistory(
        test=history.tests[at],
        platform=history.platform,
        suite=history.suite,
        status="skipped" if skip else "not_run" if subject != at else _STATUSES[run.outcomes[at]],
        seconds=history.milliseconds[at] / 1000,
        skip_reason=skip.reason if skip else "",
        skipped_since=skip.since if skip else 0.0,
        failures=[_current_failure(timeline, subject, each, blames, of_file=subject != at) for each in failures],
        entries=mentions(history.tests[subject], history, known, run.environment, failures),
        history=[_run_result(each, at, history.tests[at]) for each in history.runs],
    )


def mentions(
    test: str,
    history: History,
    known: KnownFailures,
    environment: Environment,
    failures: Sequence[RecordedFailure] = (),
) -> list[EntryEffect]:
    """What each entry that names the test does to it today."""

    def mention(entry: Entry) -> EntryEffect:
        if entry.expired(known.today):
            return EntryEffect(entry.describe(), "none", f"it expired after {entry.expires}")
        if outside := entry.out_of_range(environment):
            return EntryEffect(entry.describe(), "none", outside)
        if entry.skip:
            return EntryEffect(entry.describe(), "skips")
        if any(entry.excuses(diagnosis_of(each), environment, known.today) for each in failures):
            return EntryEffect(entry.describe(), "excuses")
        return EntryEffect(
            entry.describe(), "none", "it expects another error" if failures else "the test does not fail"
        )

    return list(dict.fromkeys(map(mention, known.entries_for(test, history.platform, history.suite))))


def _run_result(run: RecordedRun, at: int, test: str) -> RunResult:
    failures = () if run.outcomes[at] in (PASSED, ABSENT) else run.failures
    cause = next((each.cause for each in failures if at in each.tests), "")
    times = (timing.compiled, timing.eager) if (timing := run.timings.get(test)) else (None, None)
    return RunResult(run.commit, run.recorded, _STATUSES[run.outcomes[at]], cause, *times)


def _current_failure(
    timeline: Timeline, at: int, failure: RecordedFailure, blames: Sequence[Blame], *, of_file: bool
) -> CurrentFailure:
    history, cluster = timeline.history, id_of(failure)
    onset = timeline.onset(at, cluster)
    bad, good = timeline.runs[onset.bad], None if onset.good is None else timeline.runs[onset.good]

    diff = compare_runs(history, last_whole(timeline.runs[:-1]), timeline.runs[-1], [at])
    own = [each for each in diff.failures.get(history.tests[at], ()) if each.place.signature == failure.signature]
    grown = [each for each in own if each.kind in ("new", "worse") and diff.before(each.test) == FAILED]

    def is_ours(blame: Blame) -> bool:
        """Its test began to fail together with this one, in the outbreak that still lasts."""
        same = (blame.platform, blame.suite, blame.cluster) == (history.platform, history.suite, cluster)
        if not (same and blame.commit and blame.test in history.tests):
            return False
        lasts = good is None or good.recorded < blame.recorded
        return lasts and timeline.onset(history.tests.index(blame.test), cluster) == onset

    return CurrentFailure(
        cluster=cluster,
        category=failure.category,
        cause=failure.cause,
        of_file=of_file,
        others=len(timeline.members(len(timeline.runs) - 1)[cluster]) - 1,
        first_bad=bad.commit,
        last_good=good.commit if good else "",
        changed=differences(good.environment, bad.environment) if good else [],
        blamed=next(filter(is_ours, reversed(blames)), None),
        places=[label for each in own for label in each.place.labels or () if label],
        worse=next((each.detail or f"{where(each)} passed before" for each in grown), ""),
    )

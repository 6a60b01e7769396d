"""All that a history says of one test. `ci why --format json` prints an `Answer` field for field."""

from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ci.blame.result import Blame
from ci.known.entry import Entry
from ci.known.failures import KnownFailures
from ci.model import Category, Environment
from ci.results.environment import differences
from ci.state.model import (
    ABSENT,
    FAILED,
    FLAKY,
    NOT_RUN,
    PASSED,
    SKIPPED,
    History,
    RecordedFailure,
    RecordedRun,
    diagnosis_of,
    id_of,
    standing,
)
from ci.state.timeline import Timeline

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


class Visit(Struct, frozen=True):
    """The test in one recorded run."""

    commit: str
    recorded: float
    status: Status
    cause: str = ""


class Trouble(Struct, frozen=True):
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


class Mention(Struct, frozen=True):
    """A known-failure entry that names the test."""

    entry: str
    effect: Literal["skips", "excuses", "none"]
    note: str = ""  # why it has no effect


class Story(Struct, frozen=True):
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
    failures: list[Trouble] = []
    entries: list[Mention] = []
    history: list[Visit] = []  # oldest first
    reproduce: str = ""


class Answer(Struct, frozen=True):
    """The tests that match. Where they are many, they are only listed."""

    version: int
    matches: int
    tests: list[str]  # the first of them
    stories: list[Story]


def story_of(timeline: Timeline, at: int, known: KnownFailures, blames: Sequence[Blame]) -> Story:
    """Without its job and its command, which come from the configuration."""
    history, run = timeline.history, timeline.runs[-1]
    file = timeline.file_entry(at) if run.outcomes[at] == ABSENT else None
    subject = at if file is None or run.outcomes[file] == ABSENT else file
    failures = [each for each in run.failures if subject in each.tests and subject in standing(run, each)]
    failures = list({id_of(each): each for each in failures}.values())
    skip = next((each for each in history.skips if subject in each.tests and run.outcomes[subject] == SKIPPED), None)
    return Story(
        test=history.tests[at],
        platform=history.platform,
        suite=history.suite,
        status="skipped" if skip else "not_run" if subject != at else _STATUSES[run.outcomes[at]],
        seconds=history.milliseconds[at] / 1000,
        skip_reason=skip.reason if skip else "",
        skipped_since=skip.since if skip else 0.0,
        failures=[_trouble(timeline, subject, each, blames, of_file=subject != at) for each in failures],
        entries=mentions(history.tests[subject], history, known, run.environment, failures),
        history=[_visit(each, at) for each in history.runs],
    )


def mentions(
    test: str,
    history: History,
    known: KnownFailures,
    environment: Environment,
    failures: Sequence[RecordedFailure] = (),
) -> list[Mention]:
    """What each entry that names the test does to it today."""

    def mention(entry: Entry) -> Mention:
        if entry.expired(known.today):
            return Mention(entry.describe(), "none", f"it expired after {entry.expires}")
        if outside := entry.out_of_range(environment):
            return Mention(entry.describe(), "none", outside)
        if entry.skip:
            return Mention(entry.describe(), "skips")
        if any(entry.excuses(diagnosis_of(each), environment, known.today) for each in failures):
            return Mention(entry.describe(), "excuses")
        return Mention(entry.describe(), "none", "it expects another error" if failures else "the test does not fail")

    return list(dict.fromkeys(map(mention, known.entries_for(test, history.platform, history.suite))))


def _visit(run: RecordedRun, at: int) -> Visit:
    failures = () if run.outcomes[at] in (PASSED, ABSENT) else run.failures
    cause = next((each.cause for each in failures if at in each.tests), "")
    return Visit(run.commit, run.recorded, _STATUSES[run.outcomes[at]], cause)


def _trouble(
    timeline: Timeline, at: int, failure: RecordedFailure, blames: Sequence[Blame], *, of_file: bool
) -> Trouble:
    history, cluster = timeline.history, id_of(failure)
    onset = timeline.onset(at, cluster)
    bad, good = timeline.runs[onset.bad], None if onset.good is None else timeline.runs[onset.good]

    def is_ours(blame: Blame) -> bool:
        """Its test began to fail together with this one, in the outbreak that still lasts."""
        same = (blame.platform, blame.suite, blame.cluster) == (history.platform, history.suite, cluster)
        if not (same and blame.commit and blame.test in history.tests):
            return False
        lasts = good is None or good.recorded < blame.recorded
        return lasts and timeline.onset(history.tests.index(blame.test), cluster) == onset

    return Trouble(
        cluster=cluster,
        category=failure.category,
        cause=failure.cause,
        of_file=of_file,
        others=len(timeline.members(len(timeline.runs) - 1)[cluster]) - 1,
        first_bad=bad.commit,
        last_good=good.commit if good else "",
        changed=differences(good.environment, bad.environment) if good else [],
        blamed=next(filter(is_ours, reversed(blames)), None),
    )

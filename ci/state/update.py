"""Adds a run to a history, and forgets what is too old."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ci.model import file_of
from ci.results.completeness import unplanned
from ci.results.suite import DiagnosedFailure, SuiteResults, most_at_once, unnamed
from ci.state.model import (
    ABSENT,
    FAILED,
    FLAKY,
    NOT_RUN,
    PASSED,
    SKIPPED,
    History,
    RecordedFailure,
    RecordedJob,
    RecordedRun,
    Skip,
)
from ci.text.secrets import redact

MAX_REASON = 300

_LETTERS = {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "not_run": NOT_RUN}


def add_run(history: History, sheet: SuiteResults, *, commit: str, now: float, whole: bool, keep: int) -> History:
    """`history` with `sheet` as its newest run, and at most `keep` runs. The same results twice count once."""
    places = {test: at for at, test in enumerate(history.tests)}
    for test in sheet.results:
        places.setdefault(test, len(places))
    tests = list(places)
    outcomes = _outcomes(sheet, places)
    run = RecordedRun(
        commit=commit,
        recorded=now,
        outcomes=outcomes,
        whole=whole,
        environment=sheet.environment,
        failures=_failures(sheet, places),
        jobs=_jobs(sheet),
        unplanned=unplanned(sheet),
        unnamed_passes=unnamed(sheet)["passed"],
    )
    older = [replace(each, outcomes=each.outcomes.ljust(len(tests), ABSENT)) for each in history.runs]
    if older and replace(older[-1], recorded=now) == run:
        return history
    job_ids, last_job = _last_jobs(history, sheet, places)
    grown = History(
        platform=history.platform,
        suite=history.suite,
        tests=tests,
        milliseconds=_milliseconds(history, sheet, places, outcomes),
        imports=history.imports | _imports(sheet),
        runs=(*older, run)[-keep:],
        skips=_skips(history, sheet, tests, outcomes, now),
        job_ids=job_ids,
        last_job=last_job,
    )
    return _without_forgotten(grown) if len(older) >= keep else grown


def _outcomes(sheet: SuiteResults, places: dict[str, int]) -> str:
    letters = [ABSENT] * len(places)
    for test, result in sheet.results.items():
        letters[places[test]] = _LETTERS[result.outcome]
    for test, seen in sheet.failures.items():
        if sheet.never_ran(test):
            letters[places[test]] = NOT_RUN
        elif letters[places[test]] == PASSED and not all(each.diagnosis.machine for each in seen):
            letters[places[test]] = FLAKY
    return "".join(letters)


def _failures(sheet: SuiteResults, places: dict[str, int]) -> tuple[RecordedFailure, ...]:
    members: dict[RecordedFailure, dict[int, None]] = defaultdict(dict)
    causes: dict[RecordedFailure, str] = {}
    for test, seen in sheet.failures.items():
        for each in seen:
            if not each.culprit:
                key = replace(_recorded(each), times=most_at_once(seen, each.diagnosis.signature))
                members[key][places[test]] = None
                causes.setdefault(key, each.diagnosis.cause)
    return (
        *(replace(key, cause=causes[key], tests=tuple(sorted(tests))) for key, tests in members.items()),
        *(replace(_recorded(fault), cause=fault.diagnosis.cause) for fault in sheet.faults),
    )


def _recorded(seen: DiagnosedFailure) -> RecordedFailure:
    diagnosis = seen.diagnosis
    finite = diagnosis.difference is None or math.isfinite(diagnosis.difference)
    return RecordedFailure(
        signature=diagnosis.signature,
        category=diagnosis.category,
        cause="",
        machine=diagnosis.machine,
        lacks=diagnosis.lacks,
        difference=diagnosis.difference if finite else None,
        not_finite=not finite,
        runner=seen.runner,
        device=seen.failure.device,
    )


def _jobs(sheet: SuiteResults) -> tuple[RecordedJob, ...]:
    return tuple(
        RecordedJob(run.job, run.runner, run.started, run.seconds, len(run.results), not (run.gaps or run.fault))
        for run in (*sheet.superseded, *sheet.runs)
        if run.job or run.runner
    )


def _last_jobs(history: History, sheet: SuiteResults, places: dict[str, int]) -> tuple[tuple[str, ...], list[int]]:
    if not history.last_job and not any(run.job for run in sheet.runs):
        return (), []
    numbers = {job: number for number, job in enumerate(history.job_ids or ("",))}
    last = history.last_job + [0] * (len(places) - len(history.last_job))
    for run in sheet.runs:
        number = numbers.setdefault(run.job, len(numbers))
        for result in run.results:
            last[places[result.test]] = number
    return tuple(numbers), last


def _milliseconds(history: History, sheet: SuiteResults, places: dict[str, int], outcomes: str) -> list[int]:
    known = len(history.milliseconds)
    averaged = history.milliseconds + [0] * (len(places) - known)
    for test, result in sheet.results.items():
        at = places[test]
        if outcomes[at] != NOT_RUN:
            measured = min(result.seconds, 1e7) * 1000
            averaged[at] = round((averaged[at] + measured) / 2 if averaged[at] else measured)
    return averaged


def _imports(sheet: SuiteResults) -> dict[str, float]:
    """A file's cost is its median: whichever file a job opens first also pays for importing torch."""
    measured: dict[str, list[float]] = defaultdict(list)
    for run in sheet.runs:
        for file, collected in run.collected.items():
            measured[file].append(collected.seconds)
    return {file: round(sorted(seconds)[(len(seconds) - 1) // 2], 3) for file, seconds in measured.items()}


def _skips(history: History, sheet: SuiteResults, tests: Sequence[str], outcomes: str, now: float) -> tuple[Skip, ...]:
    before = {at: skip for skip in history.skips for at in skip.tests}
    grouped: dict[tuple[str, float], list[int]] = defaultdict(list)
    for at, letter in enumerate(outcomes):
        if letter == SKIPPED:
            grouped[sheet.results[tests[at]].note[:MAX_REASON], before[at].since if at in before else now].append(at)
        elif at in before and letter in (ABSENT, NOT_RUN):
            grouped[before[at].reason, before[at].since].append(at)
    return tuple(Skip(redact(reason), since, tuple(places)) for (reason, since), places in grouped.items())


def _without_forgotten(history: History) -> History:
    """Drops the tests that no kept run has, so that renames do not make the state grow for ever."""
    newest = history.runs[-1].outcomes
    gone = [at for at, letter in enumerate(newest) if letter == ABSENT]
    for run in history.runs[:-1]:
        gone = [at for at in gone if run.outcomes[at] == ABSENT]
    if not gone:
        return history
    spans = list(zip([0, *(at + 1 for at in gone)], [*gone, len(newest)], strict=True))
    kept = [at for start, stop in spans for at in range(start, stop)]
    moved = {old: new for new, old in enumerate(kept)}
    tests = [history.tests[at] for at in kept]
    files = set(map(file_of, tests))

    def renumbered(places: Sequence[int]) -> tuple[int, ...]:
        return tuple(moved[at] for at in places if at in moved)

    return replace(
        history,
        tests=tests,
        milliseconds=[history.milliseconds[at] for at in kept],
        last_job=[history.last_job[at] for at in kept if history.last_job],
        imports={file: seconds for file, seconds in history.imports.items() if file in files},
        runs=tuple(
            replace(
                run,
                outcomes="".join(run.outcomes[start:stop] for start, stop in spans),
                failures=tuple(replace(failure, tests=renumbered(failure.tests)) for failure in run.failures),
            )
            for run in history.runs
        ),
        skips=tuple(replace(skip, tests=places) for skip in history.skips if (places := renumbered(skip.tests))),
    )

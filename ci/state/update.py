"""Adds a run to a history, and forgets what is too old."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ci.model import FailedPlace, file_of
from ci.results.base import LONG
from ci.results.completeness import unplanned
from ci.results.noise import typical
from ci.results.status import ABSENT, NOT_RUN, SKIPPED
from ci.results.suite import NO_TEST, DiagnosedFailure, SuiteResults
from ci.state.calls import with_calls
from ci.state.model import History, RecordedFailure, RecordedJob, RecordedRun, Skip
from ci.state.texts import packed_texts
from ci.text.safe import link
from ci.text.secrets import redact

MAX_REASON = 300


def add_run(history: History, results: SuiteResults, *, commit: str, now: float, whole: bool, keep: int) -> History:
    """`history` with `results` as its newest run, and at most `keep` runs. The same results twice count once."""
    indexes = {test: at for at, test in enumerate(history.tests)}
    for test in results.statuses:
        indexes.setdefault(test, len(indexes))
    tests = list(indexes)
    outcomes = "".join([results.statuses.get(test, ABSENT) for test in tests])
    run = RecordedRun(
        commit=commit,
        recorded=now,
        outcomes=outcomes,
        whole=whole,
        environment=results.environment,
        failures=_failures(results, indexes),
        jobs=_jobs(results),
        unplanned=unplanned(results),
        unnamed_passes=results.unnamed["passed"],
        thorough=results.thorough,
        places=_places(results),
        timings={test: typical(each) for test, each in results.timings.items()},
        skipped_places=results.skipped_places,
    )
    older = [replace(each, outcomes=each.outcomes.ljust(len(tests), ABSENT)) for each in history.runs]
    if older and replace(older[-1], recorded=now) == run:
        return history
    job_ids, last_job = _last_jobs(history, results, indexes)
    long = results.seconds_over(LONG)
    grown = History(
        platform=history.platform,
        suite=history.suite,
        tests=tests,
        milliseconds=_milliseconds(history, results, indexes, outcomes),
        longest=history.longest | {test: max(seconds, history.longest.get(test, 0)) for test, seconds in long.items()},
        imports=history.imports | _imports(results),
        runs=(*older, run)[-keep:],
        skips=_skips(history, results, tests, outcomes, now),
        job_ids=job_ids,
        last_job=last_job,
        texts=packed_texts(history, results, commit),
        calls=with_calls(history.calls, results.runs, indexes, commit),
    )
    return _without_forgotten(grown) if len(older) >= keep else grown


def _failures(results: SuiteResults, indexes: dict[str, int]) -> tuple[RecordedFailure, ...]:
    members: dict[RecordedFailure, set[int]] = defaultdict(set)
    causes: dict[RecordedFailure, str] = {}
    for test, failures in results.failures.items():
        for each in (each for each in failures if not each.culprit):
            members[key := _recorded(each)].add(indexes[test])
            causes.setdefault(key, each.diagnosis.cause)
    return (
        *(replace(key, cause=causes[key], tests=tuple(sorted(tests))) for key, tests in members.items()),
        *(replace(_recorded(fault), cause=fault.diagnosis.cause) for fault in results.faults),
    )


def _places(results: SuiteResults) -> dict[str, tuple[FailedPlace, ...]]:
    found = {
        test: tuple(dict.fromkeys(place for each in failures if not each.culprit for place in each.places))
        for test, failures in (results.failures | {NO_TEST: results.faults}).items()
    }
    return {test: places for test, places in found.items() if places}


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
        written="" if finite else str(diagnosis.difference),
        earlier_signatures=diagnosis.earlier_signatures,
    )


def _jobs(results: SuiteResults) -> tuple[RecordedJob, ...]:
    return tuple(
        RecordedJob(run.job, run.runner, run.started, run.seconds, len(run.results), complete, link(run.url))
        for run in (*results.superseded, *results.runs)
        for complete in [not (run.gaps or run.fault)]
        if run.job or run.runner
    )


def _last_jobs(history: History, results: SuiteResults, indexes: dict[str, int]) -> tuple[tuple[str, ...], list[int]]:
    if not history.last_job and not any(run.job for run in results.runs):
        return (), []
    numbers = {job: number for number, job in enumerate(history.job_ids or ("",))}
    last = history.last_job + [0] * (len(indexes) - len(history.last_job))
    for run in results.runs:
        number = numbers.setdefault(run.job, len(numbers))
        for result in run.results:
            last[indexes[result.test]] = number
    return tuple(numbers), last


def _milliseconds(history: History, results: SuiteResults, indexes: dict[str, int], outcomes: str) -> list[int]:
    averaged = history.milliseconds + [0] * (len(indexes) - len(history.milliseconds))
    for test, seconds in {each.test: each.seconds for run in results.runs for each in run.results}.items():
        at = indexes[test]
        if outcomes[at] != NOT_RUN:
            measured = min(seconds, 1e7) * 1000
            averaged[at] = round((averaged[at] + measured) / 2 if averaged[at] else measured)
    return averaged


def _imports(results: SuiteResults) -> dict[str, float]:
    """A file's cost is its median: whichever file a job opens first also pays for importing torch."""
    measured: dict[str, list[float]] = defaultdict(list)
    for run in results.runs:
        for file, collected in run.collected.items():
            measured[file].append(collected.seconds)
    return {file: round(sorted(seconds)[(len(seconds) - 1) // 2], 3) for file, seconds in measured.items()}


def _skips(
    history: History, results: SuiteResults, tests: Sequence[str], outcomes: str, now: float
) -> tuple[Skip, ...]:
    notes = {each.test: each.note for run in results.runs for each in run.results if each.outcome == "skipped"}
    before = {at: skip for skip in history.skips for at in skip.tests}
    grouped: dict[tuple[str, float], list[int]] = defaultdict(list)
    for at, letter in enumerate(outcomes):
        if letter == SKIPPED:
            grouped[notes.get(tests[at], "")[:MAX_REASON], before[at].since if at in before else now].append(at)
        elif at in before and letter in (ABSENT, NOT_RUN):
            grouped[before[at].reason, before[at].since].append(at)
    return tuple(Skip(redact(reason), since, tuple(indexes)) for (reason, since), indexes in grouped.items())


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

    def renumbered(indexes: Sequence[int]) -> tuple[int, ...]:
        return tuple(moved[at] for at in indexes if at in moved)

    return replace(
        history,
        tests=tests,
        milliseconds=[history.milliseconds[at] for at in kept],
        last_job=[history.last_job[at] for at in kept if history.last_job],
        calls=replace(history.calls, of_test=[history.calls.number(at) for at in kept if history.calls.of_test]),
        longest={test: history.longest[test] for test in tests if test in history.longest},
        imports={file: seconds for file, seconds in history.imports.items() if file in files},
        runs=tuple(
            replace(
                run,
                outcomes="".join(run.outcomes[start:stop] for start, stop in spans),
                failures=tuple(replace(failure, tests=renumbered(failure.tests)) for failure in run.failures),
            )
            for run in history.runs
        ),
        skips=tuple(replace(skip, tests=indexes) for skip in history.skips if (indexes := renumbered(skip.tests))),
    )

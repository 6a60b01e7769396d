"""Reads recorded runs as results, and finds the base of a change among them."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from ci.model import NOT_FINITE, Extent, FailedPlace, file_of
from ci.results.base import LONG, Base
from ci.results.diff import Diff
from ci.results.environment import differences
from ci.results.status import ABSENT, FAILED, FLAKY, NOT_RUN, PASSING
from ci.results.suite import NO_TEST, DiagnosedFailure, SuiteResults
from ci.state.model import History, RecordedFailure, RecordedRun, diagnosis_of
from ci.state.snapshots import SHORTEST_PREFIX, join_records, same_commit
from ci.state.timings import timed_up_to

SETTLED = 3  # a test that has failed in this many runs in a row is broken, however it flaked before


def results_in(history: History, run: RecordedRun, only: Sequence[int] | None = None) -> SuiteResults:
    """A recorded run, or `only` the tests with these indexes."""
    pairs = zip(history.tests, run.outcomes, strict=True)
    chosen = pairs if only is None else ((history.tests[at], run.outcomes[at]) for at in only)
    statuses = {test: status for test, status in chosen if status != ABSENT}
    results = SuiteResults(history.platform, history.suite, run.environment, run.thorough, statuses)
    results.skipped_places = run.skipped_places
    if run.unnamed_passes:
        results.unnamed["passed"] = run.unnamed_passes
    for failure in run.failures:
        if not failure.tests:
            results.faults.append(_diagnosed(run, failure, NO_TEST))
        for test in filter(statuses.__contains__, map(history.tests.__getitem__, failure.tests)):
            results.failures.setdefault(test, []).append(_diagnosed(run, failure, test))
    return results


def compare_runs(
    history: History, before: RecordedRun | None, run: RecordedRun, only: Sequence[int] | None = None
) -> Diff:
    """How `run` differs from another of the same history."""
    return Diff(
        Base(results_in(history, before, only), before.whole) if before else None, results_in(history, run, only)
    )


def base_runs(history: History, lineage: Sequence[str] | None) -> list[RecordedRun]:
    """The runs at the first commit of `lineage` that has any, oldest first; at the newest commit with no lineage.

    Of several runs at one commit, those in the environment of the newest make up the base.
    """
    by_prefix: dict[str, list[RecordedRun]] = defaultdict(list)
    for run in history.runs:
        if run.unnamed_passes or run.outcomes.strip(ABSENT + NOT_RUN):
            by_prefix[run.commit[:SHORTEST_PREFIX]].append(run)
    for commit in [run.commit for run in reversed(history.runs)] if lineage is None else lineage:
        if runs := [run for run in by_prefix.get(commit[:SHORTEST_PREFIX], ()) if same_commit(run.commit, commit)]:
            return [run for run in runs if not differences(run.environment, runs[-1].environment)]
    return []


def base_in(history: History, lineage: Sequence[str] | None) -> Base | None:
    """The base at `lineage[0]`, or at the nearest of its ancestors that was recorded."""
    runs = base_runs(history, lineage)
    if not runs:
        return None
    run = join_records(runs)
    stale = lineage is not None and not same_commit(run.commit, lineage[0])
    recent = history.runs[: history.runs.index(runs[-1]) + 1][-SETTLED:]
    flaked: dict[str, list[DiagnosedFailure]] = defaultdict(list)
    for each, failure, at in flakes(history):
        if [other.outcomes[at] for other in recent] != [FAILED] * SETTLED:
            flaked[history.tests[at]].append(_diagnosed(each, failure, history.tests[at]))
    label = f"the {'older record' if stale else 'base'} {run.commit[:10]}"
    timings = timed_up_to(history, runs[-1])
    results = results_in(history, run)
    missed = set() if run.whole else _missed(history, results, history.runs[: history.runs.index(runs[0])])
    return Base(results, run.whole, label, run.commit, stale, dict(flaked), timings, _longest(history), missed)


def _missed(history: History, results: SuiteResults, earlier: Sequence[RecordedRun]) -> set[str]:
    """The tests of which `results` say nothing, and that passed when they last ran, back to a run that was whole."""
    unseen = {
        at: test
        for at, test in enumerate(history.tests)
        if {results.statuses.get(test, ABSENT), results.statuses.get(file_of(test), ABSENT)} <= {ABSENT, NOT_RUN}
    }
    passed: set[str] = set()
    for run in reversed(earlier):
        passed.update(test for at, test in unseen.items() if run.outcomes[at] in PASSING)
        unseen = {at: test for at, test in unseen.items() if not run.whole and run.outcomes[at] in (ABSENT, NOT_RUN)}
    return passed


def _longest(history: History) -> dict[str, float] | None:
    """A history of release 0.1.0 has only the averages."""
    pairs = zip(history.tests, history.milliseconds, strict=True)
    averages = {test: milliseconds / 1000 for test, milliseconds in pairs if milliseconds > LONG * 1000}
    return averages | history.longest if any(history.milliseconds) else None


def flakes(history: History) -> Iterator[tuple[RecordedRun, RecordedFailure, int]]:
    """Each failure that came and went with no change: it passed on retry, or in another run of the same commit."""
    for run in history.runs:
        twins = [
            other.outcomes
            for other in history.runs
            if other is not run and other.commit == run.commit and not differences(other.environment, run.environment)
        ]
        for failure in run.failures:
            for at in () if failure.machine else failure.tests:
                if run.outcomes[at] == FLAKY or any(twin[at] in PASSING for twin in twins):
                    yield run, failure, at


def _diagnosed(run: RecordedRun, failure: RecordedFailure, test: str) -> DiagnosedFailure:
    places = [each for each in (run.places or {}).get(test, ()) if each.signature == failure.signature]
    if not places:
        extent = Extent(absolute=NOT_FINITE if failure.not_finite else failure.difference)
        places = [FailedPlace(failure.signature, None, extent=extent, times=failure.times)]
    return DiagnosedFailure(diagnosis_of(failure), places)

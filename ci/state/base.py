"""Finds the base of a change in a history."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

from ci.results.baseline import NO_TEST, BaseFailure, Baseline
from ci.results.environment import differences
from ci.state.model import ABSENT, FAILED, FLAKY, NOT_RUN, OUTCOMES, PASSED, History, RecordedFailure, RecordedRun

SHORTEST_PREFIX = 7


def same_commit(one: str, other: str) -> bool:
    """Whether two ids, either of which may be abbreviated, name one commit."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= SHORTEST_PREFIX and long.startswith(short))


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


def baseline_of_history(history: History, lineage: Sequence[str] | None) -> Baseline | None:
    """The base at `lineage[0]`, or at the nearest of its ancestors that was recorded."""
    runs = base_runs(history, lineage)
    if not runs:
        return None
    commit = runs[-1].commit
    stale = lineage is not None and not same_commit(commit, lineage[0])
    label = f"the {'older record' if stale else 'base'} {commit[:10]}"
    base = Baseline(label, runs[-1].environment, any(run.whole for run in runs), {}, commit, stale)
    base.unnamed_passes = max(run.unnamed_passes for run in runs)
    for run in runs:
        _overlay(base, history, run)
    # What main did after the base says nothing of how large a mismatch was when this change branched off.
    for run in history.runs[: history.runs.index(runs[-1]) + 1]:
        for failure in run.failures:
            difference = math.inf if failure.not_finite else failure.difference
            base.note_difference((history.tests[at] for at in failure.tests), failure.signature, difference)
    base.flakes = {(history.tests[at], failure.signature) for _, failure, at in flakes(history)}
    return base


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
                if run.outcomes[at] == FLAKY or any(twin[at] in (PASSED, FLAKY) for twin in twins):
                    yield run, failure, at


def _overlay(base: Baseline, history: History, run: RecordedRun) -> None:
    """Lays `run` over the earlier runs of its commit, except where it did not run a test that they did."""
    for test, letter in zip(history.tests, run.outcomes, strict=True):
        if letter in OUTCOMES and (letter != NOT_RUN or test not in base.outcomes):
            base.outcomes[test] = OUTCOMES[letter]
    base.failures = {test: seen for test, seen in base.failures.items() if base.outcomes.get(test) == "failed"}
    for failure in run.failures:
        tests = (
            [history.tests[at] for at in failure.tests if run.outcomes[at] == FAILED] if failure.tests else [NO_TEST]
        )
        for test in () if failure.machine else tests:
            base.failures.setdefault(test, set()).add(BaseFailure(failure.signature, failure.lacks, failure.times))

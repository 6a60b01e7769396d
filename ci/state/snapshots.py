"""Joins the records of one commit, so that a suite that was recorded in parts, or run again, is seen whole."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache, reduce
from itertools import groupby

from msgspec.structs import replace

from ci.model import FailedPlace
from ci.results.environment import common, differences
from ci.results.status import NOT_RUN, RAN, joined
from ci.state.model import History, RecordedFailure, RecordedRun

SHORTEST_PREFIX = 7


def same_commit(one: str, other: str) -> bool:
    """Whether two ids, either of which may be abbreviated, name one commit."""
    short, long = sorted((one, other), key=len)
    return short == long or (len(short) >= SHORTEST_PREFIX and long.startswith(short))


def snapshots(history: History) -> list[RecordedRun]:
    """One run for each stretch of records of one commit and environment, oldest first."""
    numbers: list[int] = []
    for before, run in zip((None, *history.runs), history.runs, strict=False):
        numbers.append(numbers[-1] if before and _alike(before, run) else len(numbers))
    stretches = groupby(zip(numbers, history.runs, strict=True), key=lambda pair: pair[0])
    return [join_records([run for _, run in stretch]) for _, stretch in stretches]


def at_commit(runs: Sequence[RecordedRun], commit: str) -> RecordedRun | None:
    """The newest of `runs` at a commit, whose id may be abbreviated."""
    return next((run for run in reversed(runs) if same_commit(run.commit, commit.strip().lower())), None)


def last_whole(runs: Sequence[RecordedRun]) -> RecordedRun | None:
    """The newest of `runs` that is whole, or else the newest."""
    return next((run for run in reversed(runs) if run.whole), runs[-1] if runs else None)


def _alike(one: RecordedRun, other: RecordedRun) -> bool:
    return same_commit(one.commit, other.commit) and not differences(one.environment, other.environment)


def join_records(runs: Sequence[RecordedRun]) -> RecordedRun:
    """Records of one commit as one, by the rule that joins any results."""
    if len(runs) == 1:
        return runs[0]
    join = cache(joined)
    outcomes = reduce(lambda earlier, later: "".join(map(join, earlier, later)), (run.outcomes for run in runs))
    members: dict[RecordedFailure, set[int]] = defaultdict(set)
    places: dict[str, dict[FailedPlace, None]] = defaultdict(dict)
    for run in runs:
        for failure in run.failures:
            tests = {at for at in failure.tests if outcomes[at] in (*RAN, NOT_RUN)}
            if tests or (not failure.tests and run is runs[-1]):
                members[replace(failure, tests=())] |= tests
        for test, own in (run.places or {}).items():
            places[test].update(dict.fromkeys(own))
    return replace(
        runs[-1],
        outcomes=outcomes,
        whole=any(run.whole for run in runs),
        environment=common([run.environment for run in reversed(runs)]),
        failures=tuple(replace(failure, tests=tuple(sorted(tests))) for failure, tests in members.items()),
        unplanned={group: number for run in runs for group, number in run.unplanned.items()},
        unnamed_passes=max(run.unnamed_passes for run in runs),
        timings={test: timing for run in runs for test, timing in run.timings.items()},
        skipped_places={test: each for run in runs for test, each in run.skipped_places.items()},
        thorough=all(run.thorough for run in runs),
        places=None if runs[-1].places is None else {test: tuple(each) for test, each in places.items()},
    )

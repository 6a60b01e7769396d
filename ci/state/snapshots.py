"""Joins the records of one commit, so that a suite that was recorded in parts, or run again, is seen whole."""

import re
from collections.abc import Sequence
from itertools import groupby

from msgspec.structs import replace

from ci.results.environment import common, differences
from ci.state.base import same_commit
from ci.state.model import ABSENT, NOT_RUN, History, RecordedFailure, RecordedRun

_NO_RESULT = re.compile(f"[{NOT_RUN}{ABSENT}]")


def snapshots(history: History) -> list[RecordedRun]:
    """One run for each stretch of records of one commit and environment, oldest first. The newest result counts."""
    numbers: list[int] = []
    for before, run in zip((None, *history.runs), history.runs, strict=False):
        numbers.append(numbers[-1] if before and _alike(before, run) else len(numbers))
    stretches = groupby(zip(numbers, history.runs, strict=True), key=lambda pair: pair[0])
    return [_joined([run for _, run in stretch]) for _, stretch in stretches]


def at_commit(runs: Sequence[RecordedRun], commit: str) -> RecordedRun | None:
    """The newest of `runs` at a commit, whose id may be abbreviated."""
    return next((run for run in reversed(runs) if same_commit(run.commit, commit.strip().lower())), None)


def last_whole(runs: Sequence[RecordedRun]) -> RecordedRun | None:
    """The newest of `runs` that is whole, or else the newest."""
    return next((run for run in reversed(runs) if run.whole), runs[-1] if runs else None)


def _alike(one: RecordedRun, other: RecordedRun) -> bool:
    return same_commit(one.commit, other.commit) and not differences(one.environment, other.environment)


def _joined(runs: Sequence[RecordedRun]) -> RecordedRun:
    newest = runs[-1]
    if len(runs) == 1:
        return newest
    letters = list(newest.outcomes)
    holes = [found.start() for found in _NO_RESULT.finditer(newest.outcomes)]
    failures: list[RecordedFailure] = list(newest.failures)
    for run in reversed(runs[:-1]):
        filled = {at for at in holes if run.outcomes[at] not in (ABSENT, letters[at])}
        for at in filled:
            letters[at] = run.outcomes[at]
        holes = [at for at in holes if letters[at] in (ABSENT, NOT_RUN)]
        kept = ((each, tuple(at for at in each.tests if at in filled)) for each in run.failures)
        failures += [replace(each, tests=tests) for each, tests in kept if tests]
    return replace(
        newest,
        outcomes="".join(letters),
        environment=common([run.environment for run in reversed(runs)]),
        failures=tuple(failures),
        unplanned={group: number for run in runs for group, number in run.unplanned.items()},
    )

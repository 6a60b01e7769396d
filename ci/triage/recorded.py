"""The clusters of a recorded run. They have the ids that triage gives them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from msgspec import Struct

from ci.known.failures import KnownFailures
from ci.model import Category
from ci.state.model import History, RecordedFailure, RecordedRun, diagnosis_of, id_of, standing


class RecordedCluster(Struct, frozen=True):
    """The failures of one run that share a signature, or a missing capability."""

    id: str
    category: Category
    cause: str
    signature: str
    lacks: str
    machine: bool  # a machine fault: its tests did not really run
    tests: tuple[int, ...]  # places in `History.tests`; none for a failure outside any test
    excused: tuple[int, ...]  # those of them that a known-failure entry excuses today
    runners: tuple[str, ...]
    difference: str  # the greatest absolute difference of a mismatch; text, as JSON has no inf or nan


def clusters_of(history: History, run: RecordedRun, known: KnownFailures | None = None) -> list[RecordedCluster]:
    """The largest first. A test that passed on retry is in none."""
    groups: dict[str, list[tuple[RecordedFailure, list[int]]]] = defaultdict(list)
    for failure in run.failures:
        members = standing(run, failure)
        if members or not failure.tests:
            groups[id_of(failure)].append((failure, members))
    clusters = [_cluster(name, parts, history, run, known) for name, parts in groups.items()]
    return sorted(clusters, key=lambda each: (-len(each.tests), each.cause, each.id))


def greatest(failures: Iterable[RecordedFailure]) -> str:
    """The greatest of their differences, in words."""
    return max(failures, key=lambda each: (each.not_finite, each.written, each.difference or 0)).size


def excuse_of(
    history: History, run: RecordedRun, failure: RecordedFailure, at: int, known: KnownFailures | None
) -> str:
    """A line about the entry that excuses this failure of one test, or nothing."""
    if known is None:
        return ""
    place = history.platform, history.suite
    return known.excuse(history.tests[at], *place, diagnosis_of(failure), run.environment) or ""


def _cluster(
    name: str,
    parts: Sequence[tuple[RecordedFailure, list[int]]],
    history: History,
    run: RecordedRun,
    known: KnownFailures | None,
) -> RecordedCluster:
    first = max(parts, key=lambda part: len(part[1]))[0]
    tests = {at for _, members in parts for at in members}
    open_ = {at for each, members in parts for at in members if not excuse_of(history, run, each, at, known)}
    return RecordedCluster(
        id=name,
        category=first.category,
        cause=first.cause,
        signature=first.signature,
        lacks=first.lacks,
        machine=first.machine,
        tests=tuple(sorted(tests)),
        excused=tuple(sorted(tests - open_)),
        runners=tuple(sorted({each.runner for each, _ in parts} - {""})),
        difference=greatest(each for each, _ in parts),
    )

"""The tests that ran before a failure: which of them causes it, and which the base should run first as well."""

import math
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from ci.model import EXIT, Result, Run, file_of

NEAR = (10.0, 0.05)  # the seconds, or else the share of the job, for the tests of the failures' and the change's files
FAR = (1.0, 0.02)  # the same for all other files
REPEATED = (1.0, 0.0025)  # the same for the tests before a one-off, which is run 20 times
NEARLY_ALL = 0.8
OVERHEAD = 0.001  # the seconds that pytest spends on a test, besides those in its result

# Runs the steps in one process, each followed by the test, and gives the first step after which that failed.
Probe = Callable[[Sequence[Sequence[str]]], int | None]


class LeadUp(NamedTuple):
    """A part of a job."""

    files: frozenset[str]
    tests: frozenset[str]


def lineups(run: Run, test: str, reached: Collection[str], *, only_new: bool) -> list[list[Result]]:
    """What to run before `test`, the cheapest first: its own file, the files that the change has `reached`, and all.

    A result that is named after a file stands for its import. With `only_new`, what the change cannot have a part in
    is left out.
    """
    own, before = file_of(test), list(_before(run, test))
    everything = [Result(file, "passed", each.seconds) for file, each in run.collected.items() if file != own] + before
    near, changed = ([each for each in everything if file_of(each.test) in files] for files in ([own], reached))
    found = [near, everything] if own in reached else [changed] if only_new else [near, changed, everything]
    return [each for at, each in enumerate(found) if each and each not in found[:at]]


def worth_running(found: Sequence[list[Result]], seconds_left: Callable[[], float]) -> Iterator[list[Result]]:
    """Leaves out a line-up that cannot end in time, and one that is nearly all of the last, which holds it."""
    costs = [sum(each.seconds + OVERHEAD for each in lineup) for lineup in found]
    for lineup, cost in zip(found, costs, strict=True):
        left = seconds_left()
        if cost < left and (lineup is found[-1] or not (cost > NEARLY_ALL * costs[-1] and costs[-1] < left)):
            yield lineup


def single_out(candidates: Sequence[str], probe: Probe, ways: int) -> str | None:
    """The one test, or file to import, after which the test fails. `ways` says how often it can run in one process."""
    narrowed = _narrowed(candidates, probe, ways)
    return _bisect(narrowed, probe) or (_bisect(candidates, probe) if narrowed != candidates else None)


def lead_up(run: Run, tests: Collection[str], changed: Collection[str]) -> LeadUp:
    """`tests`, and as much of what ran before them as is cheap: the nearest first, and their own files first."""
    files = set(map(file_of, tests)) | set(changed)
    ranked = list(_by_distance(run, tests))
    chosen = set(tests)
    for own, (seconds, share) in (True, NEAR), (False, FAR):
        left = max(seconds, share * run.seconds)
        near = frozenset(files)
        for each in (each for each in ranked if (file_of(each.test) in near) == own):
            file = file_of(each.test)
            cost = each.seconds + OVERHEAD
            cost += run.collected[file].seconds if file in run.collected and file not in files else 0
            if cost <= left:
                left -= cost
                files.add(file)
                chosen.add(each.test)
    return LeadUp(frozenset(files), frozenset(chosen))


def shortly_before(run: Run, tests: Collection[str]) -> tuple[str, ...]:
    """Tests of one file, each with as many of those before it as are cheap enough to repeat, in running order."""
    file, left, chosen = file_of(next(iter(tests))), -1.0, []
    for each in (each for each in reversed(run.results) if file_of(each.test) == file):
        left = max(REPEATED[0], REPEATED[1] * run.seconds) if each.test in tests else left - each.seconds - OVERHEAD
        if left >= 0 and each.outcome in ("passed", "failed"):
            chosen.append(each.test)
    return tuple(reversed(chosen))


def _before(run: Run, test: str) -> Iterator[Result]:
    for result in run.results:
        if result.test == test:
            return
        if (
            result.outcome in ("passed", "failed")
            and result.test not in run.collected
            and not result.test.endswith(EXIT)
        ):
            yield result


def _by_distance(run: Run, tests: Collection[str]) -> Iterator[Result]:
    """What ran before any of `tests`, by how shortly before; then each file, which stands for its import."""
    distances: list[tuple[int, Result]] = []
    distance = None
    for result in reversed(run.results):
        if result.test in tests:
            distance = 0
        elif distance is not None:
            distance += 1
            distances.append((distance, result))
    yield from (result for _, result in sorted(distances, key=lambda pair: pair[0]))
    yield from (Result(file, "passed") for file in run.collected)


def _narrowed(candidates: Sequence[str], probe: Probe, ways: int) -> Sequence[str]:
    """Runs the test between the candidates. That finds nothing where its own first run makes it immune."""
    while len(candidates) > 2 and ways > 2:
        files, tests = ([each for each in candidates if ("::" in each) == kind] for kind in (False, True))
        size = math.ceil(len(tests) / ways) or 1
        steps = [files, *(tests[at : at + size] for at in range(0, len(tests), size))]
        at = probe(steps) if tests else None
        if at is None or not steps[at]:
            break
        candidates = steps[at]
    return candidates


def _bisect(candidates: Sequence[str], probe: Probe) -> str | None:
    """Only the first half is tried at each step, so the answer is checked at the end."""
    while len(candidates) > 1:
        first, second = candidates[: len(candidates) // 2], candidates[len(candidates) // 2 :]
        candidates = second if probe([first]) is None else first
    return None if probe([candidates]) is None else candidates[0]

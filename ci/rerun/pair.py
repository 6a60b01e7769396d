"""Runs one process on each side, and counts what the two show as if they had run in step."""

import math
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ci.execute.selection import again
from ci.execute.stop import Stop
from ci.model import Run
from ci.rerun.observe import Observer
from ci.rerun.sides import Sides, files_like_tests
from ci.rerun.suspects import Suspect
from ci.results.suite import NO_TEST
from ci.triage.experiment import Step

BY_CHANCE = 0.02  # repeats end once it is this unlikely that chance put every failure in a first turn
HANG_SECONDS, HANG_FACTOR = 2.0, 10  # a hang is confirmed after these seconds, or this multiple of the base's time


def run_pair(sides: Sides, lineups: Mapping[Step, Sequence[Suspect]], stop: Stop) -> None:
    """`lineups` gives the sides in running order, each with its tests.

    Tests that come and go get several turns in a process. Nothing counts after the first turn in which either side
    failed, so that a failure which sticks to its process counts once.
    """
    everyone = list(dict.fromkeys(each for lineup in lineups.values() for each in lineup))
    repeated = "head" in lineups and all(map(_comes_and_goes, everyone))
    turns = sides.head.timings.turns([each.test for each in everyone]) if repeated else 1
    seen: dict[Step, list[Observer]] = {}
    for step, lineup in lineups.items():
        if not stop.reason():
            seen[step] = _turns(sides, step, lineup, turns)
            turns = len(seen[step])
    for turn in range(turns if len(seen) == len(lineups) else 1):
        for each in everyone:
            views = {step: observers[turn] for step, observers in seen.items() if each in lineups[step]}
            if turn == 0:
                _count(each, {step: view for step, view in views.items() if view.reached(each) or not stop.reason()})
            elif all(view.passed(each) or view.repeats(each) for view in views.values()):
                _count(each, views)  # Any other error may only mean that the test cannot run twice.
            each.failed_turns += [turn for view in views.values() if view.repeats(each)]


def _comes_and_goes(suspect: Suspect) -> bool:
    """Within one process. Where only first turns ever fail, the start of the process decides, as a hash seed does."""
    experiment, turns = suspect.experiment, suspect.failed_turns
    firsts = suspect.processes["head"] / max(experiment.head.passes + experiment.head.failures, 1)
    by_process = not any(turns) and firsts ** len(turns) < BY_CHANCE
    has_passed = experiment.job.passes + experiment.head.passes > 0
    return has_passed and not (experiment.after or experiment.kind == "exit" or suspect.cleared or by_process)


def _turns(sides: Sides, step: Step, lineup: Sequence[Suspect], turns: int) -> list[Observer]:
    """What each turn of one process shows, up to the first in which a test did not pass."""
    side = sides.head if step == "head" else sides.base
    own = [each.test if step == "head" else each.base_test for each in lineup]
    tests = list(dict.fromkeys([*lineup[0].before, *(again(test, turn) for turn in range(turns) for test in own)]))
    if NO_TEST in own:  # a file in each folder loads every conftest.py
        tests += {file.rpartition("/")[0]: file for file in sorted(files_like_tests(side.suite))}.values()
    seconds = _patience(sides, lineup) if step == "head" else math.inf
    run = side.run(list(filter(None, tests)), lineup[0].device, seconds)
    observers = [side.observe(run)]
    while len(observers) < turns and all(map(observers[-1].passed, lineup)):
        observers.append(side.observe(of_turn(run, own, len(observers))))
    return observers


def of_turn(run: Run, tests: Sequence[str], turn: int) -> Run:
    """`run` with just the results of one turn, under their tests' own ids."""
    own = {again(test, turn): test for test in tests}
    return replace(run, results=[replace(each, test=own[each.test]) for each in run.results if each.test in own])


def _patience(sides: Sides, lineup: Sequence[Suspect]) -> float:
    """A test that has twice used up its time limit, and that the base passes, need not use all of it again."""
    experiments = [each.experiment for each in lineup]
    steady = all(
        each.base.passes and not (each.base.failures or each.job.passes or each.head.passes) for each in experiments
    )
    hangs = [each.experiment for each in lineup if each.failure.diagnosis.category == "timeout"]
    if not (steady and hangs and all(each.job.failures + each.head.failures > 1 for each in hangs)):
        return math.inf
    return max(HANG_SECONDS, HANG_FACTOR * sides.base.timings.slowest([each.base_test for each in lineup]))


def _count(suspect: Suspect, views: Mapping[Step, Observer]) -> None:
    """Adds one turn of each side."""
    old = suspect.experiment
    for step, view in views.items():
        suspect.note(**{step: view.added(suspect, getattr(old, step))})
    new = suspect.experiment
    if new.head.failures > old.head.failures and new.base.passes > old.base.passes:
        suspect.note(head=replace(new.head, lone=new.head.lone + 1))
    elif new.base.failures > old.base.failures and new.head.passes > old.head.passes:
        suspect.note(base=replace(new.base, lone=new.base.lone + 1))

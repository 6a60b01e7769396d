"""Runs the experiments of one suite in rounds, until each has its answer or the budget is spent."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import filterfalse
from typing import TypeVar

from ci.config.rerun import Rerun
from ci.execute.stop import Stop
from ci.model import Trial, file_of
from ci.rerun.order import shortly_before
from ci.rerun.pair import run_pair
from ci.rerun.search import OrderSearch
from ci.rerun.sides import Sides
from ci.rerun.suspects import Suspect, spread
from ci.triage.experiment import STEADY, Step, assess, is_one_off

K = TypeVar("K", bound=Hashable)

QUIET = 2  # processes of the change that must pass a test before the order of the tests is suspected


class Rounds:
    """All the tests that need a side share one process there, since starting it is most of the cost.

    With `build_follows`, a base that is in doubt is not run.
    """

    def __init__(
        self, sides: Sides, clusters: Sequence[Sequence[Suspect]], settings: Rerun, stop: Stop, *, build_follows: bool
    ) -> None:
        self._build_follows = build_follows
        self._sides = sides
        self._repeats = settings.repeats
        self._stop = stop
        self._everyone = [each for members in clusters for each in members]
        self._active: list[Suspect] = []
        self._waiting: list[tuple[list[Suspect], list[Suspect]]] = []  # a few members, and the rest of their cluster
        self._order = OrderSearch(sides, stop)
        self._coin = random.Random(0)
        runs = {each.run.job: each.run for each in self._everyone}
        self._place = {result.test: (job, at) for job, run in runs.items() for at, result in enumerate(run.results)}
        for members in clusters:
            few = spread(members, len(members) if members[0].experiment.expected == "fails" else settings.members)
            self._active += few
            if len(few) < len(members):
                self._waiting.append((few, list(filterfalse(set(few).__contains__, members))))

    def run(self) -> None:
        """Leaves its experiment on each suspect."""
        while not self._stop.reason() and self._next_round():
            pass
        self._release()
        for each in self._everyone:
            self._note_doubt(each)
            if assess(each.experiment).wanted and not each.experiment.problem:
                each.note(problem=self._stop.reason() or "it was not rerun")

    def _next_round(self) -> bool:
        self._release()
        if misled := next(filter(self._needs_its_class, self._active), None):
            self._order.search([misled])
            return True
        wanted = {each: steps for each in self._active if (steps := self._wanted(each))}
        self._put_in_order([each for each in wanted if each in self._order.searched])
        ordered = [each for each, steps in wanted.items() if "ordered" in steps]
        quiet = [each for each in wanted if self._needs_search(each)]
        # A search may be long, so it waits for those that a few runs may settle.
        young = [each for each in wanted if not self._needs_search(each) and each.processes.total() < 2 * STEADY]
        if ordered and not any(wanted[each] == ("base",) for each in young):
            self._run_in_order(ordered)
        elif quiet and not young:
            group = next(iter(_grouped(quiet, lambda each: (each.run.job, each.device))))
            self._order.search(sorted(group, key=lambda each: self._place.get(each.test, ("", 0))))
        else:
            for members in _grouped(young if quiet else wanted, lambda each: (each.device, each.before)):
                self._run_round({each: wanted[each] for each in members})
        return bool(wanted)

    def _wanted(self, suspect: Suspect) -> tuple[Step, ...]:
        self._note_doubt(suspect)
        experiment = suspect.experiment
        steps = () if experiment.problem else assess(experiment).wanted
        if not (steps or experiment.problem or suspect.processes["head"]) and self._may_depend(suspect):
            steps = ("head",) if experiment.base.seen_other else ()
        if self._sides.overwritten and is_one_off(experiment):
            suspect.note(problem=self._sides.overwritten)
        elif self._build_follows and experiment.doubt and steps and steps != ("head",):
            suspect.note(problem=experiment.doubt)
        elif steps and max(suspect.processes.values(), default=0) >= self._repeats:
            suspect.note(problem=f"`rerun.repeats` is {self._repeats}")
        elif steps and suspect.cleared and self._is_enough(suspect):
            suspect.note(problem="it did not come back")
        return () if suspect.experiment.problem else steps

    def _put_in_order(self, searched: Sequence[Suspect]) -> None:
        """What the search did not bring back is from now on run after the tests that lead up to it."""
        waiting = (each for each in searched if not (each.in_order or each.experiment.after))
        for group in _grouped(waiting, lambda each: (each.run.job, file_of(each.test))):
            before = shortly_before(group[0].run, {each.test for each in group})
            for each in group:
                each.before, each.in_order = before, True

    def _needs_search(self, suspect: Suspect) -> bool:
        """Whether the test passes alone, and has not been looked into."""
        quiet = suspect.cleared or suspect.experiment.head.passes >= QUIET <= suspect.processes["head"]
        return is_one_off(suspect.experiment) and quiet and not suspect.in_order and suspect not in self._order.searched

    def _needs_its_class(self, suspect: Suspect) -> bool:
        """Whether the test meets another error alone, as it does without the tests that prepare for it."""
        head = suspect.experiment.head
        differs = head.failures and not (head.seen or head.passes)
        return bool(differs) and not suspect.experiment.problem and self._may_depend(suspect)

    def _may_depend(self, suspect: Suspect) -> bool:
        job, at = self._place.get(suspect.test, ("", 0))
        follows = (
            job == suspect.run.job and at > 0 and file_of(suspect.run.results[at - 1].test) == file_of(suspect.test)
        )
        return follows and not suspect.in_order and suspect not in self._order.searched

    def _is_enough(self, suspect: Suspect) -> bool:
        """What a rule excuses gets less patience, once it has passed with the change."""
        experiment = suspect.experiment
        quiet = experiment.base.failures or (suspect in self._order.searched and not experiment.after)
        return bool(experiment.job.passes + experiment.head.passes and quiet)

    def _note_doubt(self, suspect: Suspect) -> None:
        suspect.note(doubt=self._sides.doubt(suspect))

    def _release(self) -> None:
        """A few members can take the blame for the rest. Any other answer holds only for those that were run."""
        for few, rest in list(self._waiting):
            unblamed = [each for each in few if assess(each.experiment).verdict != "regression"]
            if not unblamed:
                firsts = {each.experiment.after for each in few}
                after = firsts.pop() if len(firsts) == 1 else ""
                for each in rest:
                    each.note(stand_ins=tuple(member.test for member in few), after=after)
            elif any(each.experiment.problem or not assess(each.experiment).wanted for each in unblamed):
                self._active += [each for each in rest if not each.cleared]
            else:
                continue
            self._waiting.remove((few, rest))

    def _run_round(self, wanted: dict[Suspect, tuple[Step, ...]]) -> None:
        """Either side may go first. With both, the tests run backwards, so that one failure cannot cause the next."""
        both = any("head" in steps for steps in wanted.values())
        members = sorted(wanted, key=lambda each: self._place.get(each.test, ("", 0)), reverse=both)
        steps: list[Step] = ["base", "head"]
        lineups = {step: [each for each in members if step in wanted[each]] for step in self._coin.sample(steps, 2)}
        passes = {each: each.experiment.head.passes for each in members}
        run_pair(self._sides, {step: lineup for step, lineup in lineups.items() if lineup}, self._stop)
        for each in members:
            each.processes.update(wanted[each])
            if each.in_order and each.experiment.head.passes > passes[each]:
                each.note(in_order=each.experiment.in_order + 1)
            if each.experiment.after and each.experiment.head.passes:  # It came back in the search by chance.
                each.note(after="", earlier=0)

    def _run_in_order(self, members: list[Suspect]) -> None:
        """The rest of a cluster joins in once the base has failed one of its members."""
        for few, rest in list(self._waiting):
            if any(each in members and not each.experiment.after for each in few):
                self._waiting.remove((few, rest))
                self._active += rest
                members = members + rest
        for group in _grouped(members, lambda each: (each.run.job, each.device)):
            if self._stop.reason():
                return
            job = group[0].run
            tests = [test for each in group for test in (*each.before, each.test, each.base_test) if test]
            run = self._sides.base.run_in_order(job, tests, self._sides.edited_tests(job), group[0].device)
            observer = self._sides.base.observe(run)
            for each in group:
                if observer.reached(each):
                    each.note(ordered=observer.added(each, each.experiment.ordered))
                elif each.experiment.base.failures and not self._stop.reason():
                    why = observer.why_not(each) or "it did not run in its job's order"
                    each.note(ordered=Trial(others=1, other=why))


def _grouped(suspects: Iterable[Suspect], key: Callable[[Suspect], K]) -> Iterable[list[Suspect]]:
    groups: dict[K, list[Suspect]] = defaultdict(list)
    for each in suspects:
        groups[key(each)].append(each)
    return groups.values()

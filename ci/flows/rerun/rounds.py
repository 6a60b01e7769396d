"""Runs the experiments of one suite in rounds, until each has its answer or the budget is spent."""

import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import filterfalse
from typing import TypeVar

from msgspec.structs import replace

from ci.config.rerun import Rerun
from ci.execute.stop import Stop
from ci.flows.rerun.sides import Sides, files_like_tests
from ci.model import Trial, file_of
from ci.triage.baseline import NO_TEST
from ci.triage.experiment.observe import Observer
from ci.triage.experiment.order import find_polluter
from ci.triage.experiment.suspects import Suspect, spread
from ci.triage.experiment.trial import Step, assess

K = TypeVar("K", bound=Hashable)

QUIET = 2  # reruns of the change that must pass before the order of the tests is suspected
GONE = 15  # rounds with no failure on either side, after which none is expected any more


class Rounds:
    """All the tests that need a side share one process there, since starting it is most of the cost."""

    def __init__(self, sides: Sides, clusters: Sequence[Sequence[Suspect]], settings: Rerun, stop: Stop) -> None:
        self._sides = sides
        self._repeats = settings.repeats
        self._stop = stop
        self._everyone = [each for members in clusters for each in members]
        self._active: list[Suspect] = []
        self._waiting: list[tuple[list[Suspect], list[Suspect]]] = []  # a few members, and the rest of their cluster
        self._searched: set[Suspect] = set()
        self._polluters: list[str] = []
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
        wanted = {each: steps for each in self._active if (steps := self._wanted(each))}
        ordered = [each for each, steps in wanted.items() if "ordered" in steps]
        if ordered and ("base",) not in wanted.values():
            self._run_in_order(ordered)
        elif quiet := [each for each in wanted if self._is_quiet(each)]:
            self._search_order(quiet)
        else:
            for members in _grouped(wanted, lambda each: (each.device, each.experiment.after)):
                self._run_round({each: wanted[each] for each in members})
        return bool(wanted)

    def _wanted(self, suspect: Suspect) -> tuple[Step, ...]:
        self._note_doubt(suspect)
        experiment = suspect.experiment
        steps = () if experiment.problem else assess(experiment).wanted
        base, head = experiment.base, experiment.head
        if steps and max(head.passes + head.failures, base.passes + base.failures) >= self._repeats:
            suspect.note(problem=f"`rerun.repeats` is {self._repeats}")
        elif steps and self._never_again(suspect):
            suspect.note(problem="it did not come back")
        return () if suspect.experiment.problem else steps

    def _never_again(self, suspect: Suspect) -> bool:
        """Whether further runs are unlikely to show anything. What history excuses gets less patience."""
        base, head = suspect.experiment.base, suspect.experiment.head
        if suspect.cleared:
            return bool(base.failures) or (suspect in self._searched and not suspect.experiment.after)
        return not base.failures + head.failures and head.passes >= GONE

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
        before = {each: each.experiment for each in members}
        steps: list[Step] = ["base", "head"]
        for step in self._coin.sample(steps, 2):
            self._try(step, [each for each in members if step in wanted[each]])
        for each in members:
            old, new = before[each], each.experiment
            if new.head.failures > old.head.failures and new.base.passes > old.base.passes:
                each.note(head=replace(new.head, lone=new.head.lone + 1))
            elif new.base.failures > old.base.failures and new.head.passes > old.head.passes:
                each.note(base=replace(new.base, lone=new.base.lone + 1))
            if new.after and new.head.passes:  # the search was misled by a test that fails by chance
                each.note(after="", base=Trial(), head=Trial(), ordered=Trial())

    def _try(self, step: Step, members: Sequence[Suspect]) -> None:
        if not members or self._stop.reason():
            return
        side = self._sides.head if step == "head" else self._sides.base
        tests = [members[0].experiment.after, *(each.test for each in members)]
        if any(each.test == NO_TEST for each in members):  # a file in each folder loads every conftest.py
            tests += {file.rpartition("/")[0]: file for file in sorted(files_like_tests(side.suite))}.values()
        observer = Observer(side.run(list(filter(None, tests)), members[0].device), self._sides.diagnose)
        for each in members:
            if observer.reached(each) or not self._stop.reason():
                each.note(**{step: observer.added(each, getattr(each.experiment, step), any_error=step == "head")})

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
            tests = [test for each in group for test in (each.experiment.after, each.test) if test]
            run = self._sides.base.run_in_order(job, tests, self._sides.edited_tests(job), group[0].device)
            observer = Observer(run, self._sides.diagnose)
            for each in group:
                if observer.reached(each):
                    each.note(ordered=observer.added(each, each.experiment.ordered))
                elif each.experiment.base.failures and not self._stop.reason():
                    why = observer.why_not(each) or "it did not run in its job's order"
                    each.note(ordered=Trial(others=1, other=why))

    def _is_quiet(self, suspect: Suspect) -> bool:
        base, head = suspect.experiment.base, suspect.experiment.head
        passes_alone = head.passes >= QUIET and not base.failures + head.failures
        if suspect.cleared:
            passes_alone = bool(head.passes or suspect.experiment.job.passes)
        return passes_alone and suspect not in self._searched

    def _search_order(self, quiet: list[Suspect]) -> None:
        """Tries the polluters that are known on all of them, and then looks for the first one's own."""
        quiet = next(iter(_grouped(quiet, lambda each: each.device)))
        first = quiet[0]
        for polluter in self._polluters:
            if not first.experiment.after:
                self._try_polluter(polluter, quiet)
        if not first.experiment.after:
            found = find_polluter(first.run, first.test, lambda before: bool(self._failing(before, [first])))
            if found:
                self._polluters.append(found)
                self._try_polluter(found, quiet)
        alike = (each for each in quiet if each.cleared and each.experiment.signature == first.experiment.signature)
        self._searched.update([first, *alike])

    def _try_polluter(self, polluter: str, quiet: Sequence[Suspect]) -> None:
        members = [
            each for each in quiet if not each.experiment.after and polluter not in (each.test, file_of(each.test))
        ]
        for each, head in self._failing([polluter], members).items():
            each.note(after=polluter, head=head, base=Trial(absent=each.experiment.base.absent), ordered=Trial())
            self._searched.add(each)

    def _failing(self, before: Sequence[str], members: Sequence[Suspect]) -> dict[Suspect, Trial]:
        """Those that fail in the work tree as they did in their job, when they run after `before`."""
        if not members or self._stop.reason():
            return {}
        run = self._sides.head.run([*before, *(each.test for each in members)], members[0].device)
        observer = Observer(run, self._sides.diagnose)
        return {each: observer.added(each, Trial(), any_error=True) for each in members if observer.repeats(each)}


def _grouped(suspects: Iterable[Suspect], key: Callable[[Suspect], K]) -> Iterable[list[Suspect]]:
    groups: dict[K, list[Suspect]] = defaultdict(list)
    for each in suspects:
        groups[key(each)].append(each)
    return groups.values()

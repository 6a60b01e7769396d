"""Looks for what must run first, for failures that do not come back on their own."""

import functools
from collections.abc import Sequence

from ci.execute.selection import again
from ci.execute.stop import Stop
from ci.model import Run, Trial, file_of
from ci.rerun.order import lineups, single_out, worth_running
from ci.rerun.pair import of_turn
from ci.rerun.sides import Sides
from ci.rerun.suspects import Suspect
from ci.triage.experiment import with_failure


class OrderSearch:
    """Works in the work tree, and remembers the polluters that it has found."""

    def __init__(self, sides: Sides, stop: Stop) -> None:
        self.searched: set[Suspect] = set()
        self._sides = sides
        self._stop = stop
        self._polluters: list[str] = []
        self._latest: Run | None = None

    def search(self, quiet: Sequence[Suspect]) -> None:
        """Tries the polluters that are known on all of them, and then looks for those of the one that ran last."""
        last = quiet[-1]
        for polluter in self._polluters:
            if not last.experiment.after:
                self._try_polluter(polluter, quiet)
        if not last.experiment.after:
            self._find_polluters(last, quiet)
        alike = (each for each in quiet if each.cleared and each.experiment.signature == last.experiment.signature)
        self.searched.update([last, *alike])

    def _find_polluters(self, suspect: Suspect, quiet: Sequence[Suspect]) -> None:
        """It may take half of the time that is left. Where no one test causes the failure, all of them together do."""
        self._latest = None
        probe, reached = functools.partial(self._probe, suspect), self._sides.reached_tests(suspect.run)
        found = lineups(suspect.run, suspect.test, reached, only_new=suspect.cleared)
        for lineup in worth_running(found, lambda: self._stop.minutes_left() * 30):
            candidates = [each.test for each in lineup]
            if probe([candidates]) != 0:
                continue
            if polluter := single_out(candidates, probe, self._sides.head.timings.turns([suspect.test])):
                self._polluters.append(polluter)
                self._try_polluter(polluter, quiet)
            if not suspect.experiment.after:
                self._start_afresh(suspect, candidates, with_failure(Trial(), [suspect.place]))
            return
        if self._latest:  # That was their job's order too.
            self.searched.update(filter(self._sides.head.observe(self._latest).passed, quiet))
        elif found:
            suspect.note(problem="the tests before it take longer than the time for reruns (`rerun.minutes`)")

    def _probe(self, suspect: Suspect, steps: Sequence[Sequence[str]]) -> int | None:
        """The turns count down, so that the last is no repeat and runs whatever else has failed."""
        if self._stop.reason():
            return None
        turns = range(len(steps) - 1, -1, -1)
        tests = [test for step, turn in zip(steps, turns, strict=True) for test in (*step, again(suspect.test, turn))]
        run = self._latest = self._sides.head.run(tests, suspect.device)
        views = (self._sides.head.observe(of_turn(run, [suspect.test], turn) if turn else run) for turn in turns)
        return next((at for at, view in enumerate(views) if view.repeats(suspect)), None)

    def _try_polluter(self, polluter: str, quiet: Sequence[Suspect]) -> None:
        """Those that fail after it as they did in their job start afresh, in that order."""
        members = [
            each for each in quiet if not each.experiment.after and polluter not in (each.test, file_of(each.test))
        ]
        if not members or self._stop.reason():
            return
        run = self._sides.head.run([polluter, *(each.test for each in members)], members[0].device)
        observer = self._sides.head.observe(run)
        for each in filter(observer.repeats, members):
            self._start_afresh(each, [polluter], observer.added(each, Trial()))

    def _start_afresh(self, suspect: Suspect, before: Sequence[str], head: Trial) -> None:
        base = Trial(absent=suspect.experiment.base.absent)
        suspect.note(after=before[-1], earlier=len(before) - 1, head=head, base=base, ordered=Trial())
        suspect.before = tuple(before)
        suspect.processes.clear()
        self.searched.add(suspect)

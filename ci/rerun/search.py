"""Looks for what must run first, for failures that do not come back on their own."""

import functools
from collections.abc import Sequence

from ci.execute.selection import again
from ci.execute.stop import Stop
from ci.model import Trial, file_of
from ci.rerun.observe import Observer
from ci.rerun.order import lineups, single_out, worth_running
from ci.rerun.pair import of_turn
from ci.rerun.sides import Sides
from ci.rerun.suspects import Suspect


class OrderSearch:
    """Works in the work tree, and remembers the polluters that it has found."""

    def __init__(self, sides: Sides, stop: Stop) -> None:
        self.searched: set[Suspect] = set()
        self._sides = sides
        self._stop = stop
        self._polluters: list[str] = []

    def search(self, quiet: Sequence[Suspect]) -> None:
        """Tries the polluters that are known on all of them, and then looks for the first one's own."""
        first = quiet[0]
        for polluter in self._polluters:
            if not first.experiment.after:
                self._try_polluter(polluter, quiet)
        if not first.experiment.after and (found := self._polluter_of(first)):
            self._polluters.append(found)
            self._try_polluter(found, quiet)
        alike = (each for each in quiet if each.cleared and each.experiment.signature == first.experiment.signature)
        self.searched.update([first, *alike])

    def _polluter_of(self, suspect: Suspect) -> str | None:
        probe, reached = functools.partial(self._probe, suspect), self._sides.reached_tests(suspect.run)
        found = lineups(suspect.run, suspect.test, reached, only_new=suspect.cleared)
        for lineup in worth_running(found, lambda: self._stop.minutes_left() * 60):
            candidates = [each.test for each in lineup]
            if probe([candidates]) == 0:
                return single_out(candidates, probe, self._sides.head.pace.turns([suspect.test]))
        return None

    def _probe(self, suspect: Suspect, steps: Sequence[Sequence[str]]) -> int | None:
        """The turns count down, so that the last is no repeat and runs whatever else has failed."""
        if self._stop.reason():
            return None
        turns = range(len(steps) - 1, -1, -1)
        tests = [test for step, turn in zip(steps, turns, strict=True) for test in (*step, again(suspect.test, turn))]
        run = self._sides.head.run(tests, suspect.device)
        views = (Observer(of_turn(run, [suspect.test], turn) if turn else run, self._sides.diagnose) for turn in turns)
        return next((at for at, view in enumerate(views) if view.repeats(suspect)), None)

    def _try_polluter(self, polluter: str, quiet: Sequence[Suspect]) -> None:
        """Those that fail after it as they did in their job start afresh, in that order."""
        members = [
            each for each in quiet if not each.experiment.after and polluter not in (each.test, file_of(each.test))
        ]
        if not members or self._stop.reason():
            return
        run = self._sides.head.run([polluter, *(each.test for each in members)], members[0].device)
        observer = Observer(run, self._sides.diagnose)
        for each in filter(observer.repeats, members):
            head = observer.added(each, Trial(), any_error=True)
            each.note(after=polluter, head=head, base=Trial(absent=each.experiment.base.absent), ordered=Trial())
            each.processes.clear()
            self.searched.add(each)

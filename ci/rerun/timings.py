"""How long the processes of one side take to start, and its tests to run."""

import math
from collections.abc import Collection

from ci.model import Run
from ci.rerun.order import OVERHEAD

MOST_TURNS = 20


class Timings:
    """Learns from each run."""

    def __init__(self) -> None:
        self._start = 0.0
        self._seconds: dict[str, float] = {}

    def learn(self, run: Run) -> None:
        ran = {each.test: each.seconds for each in run.results if each.outcome in ("passed", "failed")}
        self._start = run.seconds - sum(ran.values())
        self._seconds.update(ran)

    def turns(self, tests: Collection[str]) -> int:
        """How often one process should run `tests`: the repeats may take as long as starting another would."""
        if not all("::" in test and test in self._seconds for test in tests):
            return 1
        seconds = sum(self._seconds[test] + OVERHEAD for test in tests)
        return min(1 + int(max(self._start, 0) / seconds), MOST_TURNS)

    def slowest(self, tests: Collection[str]) -> float:
        """The seconds of the slowest of `tests` in its last run; infinite if one has not run."""
        return max(self._seconds.get(test, math.inf) for test in tests)

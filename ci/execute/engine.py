"""What the supervisor needs from a test framework."""

from dataclasses import dataclass
from typing import Protocol

from ci.execute.backlog import Backlog
from ci.execute.devices import Worker
from ci.execute.stop import Stop
from ci.model import Failure


@dataclass(frozen=True)
class Ending:
    """How a process ended."""

    suspect: bool = False  # it died, hung or poisoned its device, so the device is probed before the next
    restart: bool = False  # it left early, and the next one counts as a restart
    stuck: Failure | None = None  # it got nothing done, and another would likely do the same


class Engine(Protocol):
    """pytest, ctest or a model benchmark."""

    parallel: bool  # whether several workers may share the suite

    def run(self, worker: Worker, backlog: Backlog, stop: Stop) -> Ending:
        """Runs one process over tests from the backlog. The first process also finds the tests."""

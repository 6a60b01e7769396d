"""The tests that wait to run, which the workers share."""

import math
import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Container, Iterable

from ci.model import file_of
from ci.plan.route import unit_of

MAX_BATCH = 32


class Backlog:
    """Hands tests out in order, file by file. With `alone`, each gets a process of its own."""

    def __init__(self, tests: Iterable[str] = (), *, alone: bool = False) -> None:
        self.alone = alone
        self.workers = 1
        self._files: OrderedDict[str, deque[str]] = OrderedDict()
        self._lock = threading.RLock()
        self.put_last(tests)

    def __bool__(self) -> bool:
        return bool(self._files)

    def sizes(self) -> dict[str, int]:
        """How many tests of each file wait."""
        with self._lock:
            return {file: len(tests) for file, tests in self._files.items()}

    def waiting(self, file: str) -> list[str]:
        with self._lock:
            return list(self._files.get(file, ()))

    def take(self, file: str) -> list[str]:
        """The next tests of a file. Batches shrink, so that workers end together, and never cut a class in two."""
        with self._lock:
            tests = self._files.get(file, deque())
            size = len(tests) if self.workers == 1 else min(MAX_BATCH, math.ceil(len(tests) / (4 * self.workers)))
            batch = [tests.popleft() for _ in range(min(size, 1) if self.alone else size)]
            while tests and not self.alone and unit_of(tests[0]) == unit_of(batch[-1]):
                batch.append(tests.popleft())
            if not tests:
                self._files.pop(file, None)
            return batch

    def take_with(self, companions: Callable[[str], Container[str] | None]) -> list[str]:
        """The next test, with the waiting tests that must run with it."""
        with self._lock:
            if not self._files:
                return []
            file, tests = next(iter(self._files.items()))
            first = tests.popleft()
            if not tests:
                del self._files[file]
            others = None if self.alone else companions(first)
            return [first, *(self.remove(others.__contains__) if others else ())]

    def remove(self, matches: Callable[[str], object]) -> list[str]:
        with self._lock:
            waiting = [test for tests in self._files.values() for test in tests]
            self._files = Backlog(test for test in waiting if not matches(test))._files
            return list(filter(matches, waiting))

    def put_first(self, tests: Iterable[str]) -> None:
        with self._lock:
            for test in reversed(list(tests)):
                self._files.setdefault(file_of(test), deque()).appendleft(test)
                self._files.move_to_end(file_of(test), last=False)

    def put_last(self, tests: Iterable[str]) -> None:
        with self._lock:
            for test in tests:
                self._files.setdefault(file_of(test), deque()).append(test)

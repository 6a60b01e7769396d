"""The tests that wait to run, which the workers share."""

import math
import threading
from collections import deque
from collections.abc import Callable, Container, Iterable

MAX_BATCH = 32


class Backlog:
    """Hands tests out in order. With `alone`, each gets a process of its own."""

    def __init__(self, tests: Iterable[str] = (), *, alone: bool = False) -> None:
        self.alone = alone
        self.workers = 1
        self._tests = deque(tests)
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._tests)

    def waiting(self) -> list[str]:
        with self._lock:
            return list(self._tests)

    def take(self, among: Container[str]) -> list[str]:
        """The next tests, as far as they are `among` those given. Batches shrink, so that workers end together."""
        with self._lock:
            size = len(self._tests)
            if self.alone or self.workers > 1:
                size = 1 if self.alone else min(MAX_BATCH, math.ceil(size / (4 * self.workers)))
            batch: list[str] = []
            while self._tests and len(batch) < size and self._tests[0] in among:
                batch.append(self._tests.popleft())
            return batch

    def take_unit(self, unit_of: Callable[[str], Container[str] | None] = lambda _: None) -> list[str]:
        """The next test, with the waiting tests that must run with it."""
        with self._lock:
            if not self._tests:
                return []
            first = self._tests.popleft()
            unit = None if self.alone else unit_of(first)
            return [first, *(self._remove(unit.__contains__) if unit else ())]

    def remove(self, matches: Callable[[str], object]) -> list[str]:
        with self._lock:
            return self._remove(matches)

    def _remove(self, matches: Callable[[str], object]) -> list[str]:
        removed = list(filter(matches, self._tests))
        self._tests = deque(test for test in self._tests if not matches(test))
        return removed

    def put_first(self, tests: Iterable[str]) -> None:
        with self._lock:
            self._tests.extendleft(reversed(list(tests)))

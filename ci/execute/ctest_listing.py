"""What `ctest --show-only=json-v1` lists, and which of those tests depend on each other."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import msgspec

_FIXTURES = ("FIXTURES_SETUP", "FIXTURES_REQUIRED", "FIXTURES_CLEANUP")


class _Property(msgspec.Struct):
    name: str
    value: Any


class _Test(msgspec.Struct):
    name: str
    properties: list[_Property] = []


class _Document(msgspec.Struct):
    tests: list[_Test]


class Listing:
    """The tests in ctest's own order. Tests that share a name count as one."""

    def __init__(self, tests: Sequence[_Test]) -> None:
        self._properties: dict[str, dict[str, Any]] = defaultdict(dict)
        self._holders: dict[tuple[str, str], list[str]] = defaultdict(list)  # by property and one of its values
        for test in tests:
            self._properties[test.name].update((each.name, each.value) for each in test.properties)
        self.names = list(self._properties)
        for name in self.names:
            for key in (*_FIXTURES, "RESOURCE_LOCK", "DEPENDS"):
                for value in self._values(name, key):
                    self._holders[key, value].append(name)
        self.serial = any(each.get("RUN_SERIAL") for each in self._properties.values())

    @classmethod
    def parse(cls, output: bytes) -> "Listing":
        """Reads ctest's output, in which warnings may come before the document."""
        return cls(msgspec.json.decode(output[output.rfind(b"\n{") + 1 :], type=_Document).tests)

    def timeout(self, name: str) -> float:
        """The test's own limit in seconds, or 0."""
        return float(self._properties[name].get("TIMEOUT", 0))

    def unit_of(self, name: str) -> set[str] | None:
        """The tests that must not run beside `name` on another worker, or None if there are none."""
        unit = self._closure([name], self._related)
        return unit if len(unit) > 1 else None

    def with_helpers(self, names: Sequence[str]) -> list[str]:
        """These tests, and those that prepare for them or clear up after them, whichever job those belong to."""
        return sorted(self._closure(names, self._helpers))

    def _related(self, name: str) -> list[str]:
        shared = [(key, fixture) for fixture in self._values(name, *_FIXTURES) for key in _FIXTURES]
        shared += [("DEPENDS", name), *(("RESOURCE_LOCK", lock) for lock in self._values(name, "RESOURCE_LOCK"))]
        return [*self._values(name, "DEPENDS"), *(other for each in shared for other in self._holders.get(each, ()))]

    def _helpers(self, name: str) -> list[str]:
        # ctest lists a fixture's users among what its cleanup depends on, which is only a matter of order.
        before = [] if self._values(name, "FIXTURES_CLEANUP") else self._values(name, "DEPENDS")
        ends = [(key, fixture) for fixture in self._values(name, *_FIXTURES) for key in _FIXTURES[::2]]
        return [*before, *(other for each in ends for other in self._holders.get(each, ()))]

    def _closure(self, names: Sequence[str], step: Callable[[str], list[str]]) -> set[str]:
        found, todo = set(names), list(names)
        while todo:
            new = {other for other in step(todo.pop()) if other not in found and other in self._properties}
            found |= new
            todo += new
        return found

    def _values(self, name: str, *keys: str) -> list[str]:
        return [value for key in keys for value in self._properties[name].get(key, ())]

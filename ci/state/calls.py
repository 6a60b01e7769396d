"""The operators that each test calls, as the state keeps them. Tests that call the same ones share a bit mask."""

from collections.abc import Callable, Iterable, Mapping, Sequence

from ci.model import ANY_OPERATOR, NOT_RECORDED, Record, Run

UNRECORDED, UNSEEN = -1, -2  # in `Calls.of_test`: it has no record; it called some where the recorder cannot see


class Calls(Record, frozen=True):
    """What main's runs at one commit recorded."""

    commit: str = ""
    operators: tuple[str, ...] = ()
    masks: tuple[str, ...] = ()  # in hex; bit n stands for `operators[n]`
    of_test: list[int] = []  # for the first of `History.tests`, the place in `masks`
    problem: str = ""  # why the newest run that tried recorded nothing

    def __post_init__(self) -> None:
        if self.of_test and not UNSEEN <= min(self.of_test) <= max(self.of_test) < len(self.masks):
            raise ValueError("its tests do not fit its sets of operators")
        for mask in self.masks:
            int(mask, 16)

    def number(self, place: int) -> int:
        """The entry of the test at `place` in the history."""
        return self.of_test[place] if place < len(self.of_test) else UNRECORDED

    def matching(self, wanted: Callable[[str], bool]) -> Callable[[int], list[str]]:
        """A function from an entry to those of its operators that are `wanted`."""
        bits = [(1 << n, name) for n, name in enumerate(self.operators) if wanted(name)]

        def operators(number: int) -> list[str]:
            mask = int(self.masks[number], 16) if number >= 0 else 0
            return [name for bit, name in bits if mask & bit]

        return operators


class Miss(Record, frozen=True):
    """A test that began to fail on main, and that the changes up to `commit` did not select."""

    commit: str
    test: str


class Score(Record, frozen=True):
    """How the selection has done on main's own regressions."""

    regressions: int = 0
    misses: int = 0
    missed: tuple[Miss, ...] = ()  # the newest


def with_calls(old: Calls, runs: Sequence[Run], places: Mapping[str, int], commit: str) -> Calls:
    """The record after `runs`. Runs of one commit add up, and a run that recorded nothing leaves the old record."""
    warnings = (each for run in runs for each in run.warnings if each.startswith(NOT_RECORDED))
    problem = next(warnings, "").removeprefix(NOT_RECORDED)
    if not any(run.calls for run in runs):
        return Calls(old.commit, old.operators, old.masks, old.of_test, problem or old.problem)
    old = old if old.commit == commit else Calls()
    bits = {name: 1 << n for n, name in enumerate(old.operators)}
    older = [int(mask, 16) for mask in old.masks]
    # -1 has every bit set, and so stays what it is when more is added.
    found = {at: older[n] if n >= 0 else -1 for at, n in enumerate(old.of_test) if n != UNRECORDED}
    for run in runs:
        for names, tests in run.calls.items():
            mask = -1 if names == ANY_OPERATOR else _mask(names.split(), bits)
            for at in (places[test] for test in tests if test in places):
                found[at] = found.get(at, 0) | mask
    numbers: dict[int, int] = {}
    of_test = [UNRECORDED] * len(places)
    for at in sorted(found):
        of_test[at] = UNSEEN if found[at] < 0 else numbers.setdefault(found[at], len(numbers))
    return Calls(commit, tuple(bits), tuple(f"{mask:x}" for mask in numbers), of_test, problem)


def _mask(names: Iterable[str], bits: dict[str, int]) -> int:
    return sum(bits.setdefault(name, 1 << len(bits)) for name in sorted(set(names)))

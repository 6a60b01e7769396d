"""Finds the entries that name a test, in a time that hardly grows with their number."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from typing import Any

from ci.known.entry import Entry
from ci.known.pattern import scopes
from ci.model import file_of

MAX_NEEDLE = 60
_MEMORY = 2**30  # a ceiling for RE2, which takes only what it needs


class EntryIndex:
    """Ids are looked up. A glob or keyword is tried only on ids that hold its rarest piece of plain text."""

    def __init__(self, entries: Iterable[Entry]) -> None:
        self.entries = list(entries)
        self._by_id: dict[str, list[int]] = defaultdict(list)
        self._searched: list[int] = []
        for at, entry in enumerate(self.entries):
            (self._by_id[entry.pattern.text] if entry.pattern.kind in ("id", "exact") else self._searched).append(at)
        self._files = set(map(file_of, self._by_id))

    def find(self, test: str) -> list[Entry]:
        """The entries that select `test`, in the order in which they were given."""
        return [self.entries[at] for at in self.positions(test)]

    def positions(self, test: str) -> Sequence[int]:
        """Where those entries are in `entries`."""
        candidates: list[int] = []
        if file_of(test) in self._files:
            for scope in scopes(test):
                candidates += self._by_id.get(scope, ())
        if self._searched:
            needles, owners = self._needles
            for hit in needles.Match(_bytes(test)) or ():
                candidates += owners[hit]
        return candidates and [at for at in sorted(candidates) if self.entries[at].pattern.selects(test)]

    def select(self, tests: Iterable[str]) -> list[list[str]]:
        """For each of `entries`, those of `tests` that it selects."""
        selected: list[list[str]] = [[] for _ in self.entries]
        for test in tests if self.entries else ():
            for at in self.positions(test):
                selected[at].append(test)
        return selected

    @cached_property
    def _needles(self) -> tuple[Any, list[list[int]]]:
        import re2

        pieces = {
            at: [_bytes(piece)[-MAX_NEEDLE:] for piece in self.entries[at].pattern.literals()] for at in self._searched
        }
        uses = Counter(piece for each in pieces.values() for piece in each)
        owners: dict[bytes, list[int]] = defaultdict(list)
        for at, each in pieces.items():
            owners[min(each, key=lambda piece: (len(piece) < 4, uses[piece], -len(piece)))].append(at)
        options = re2.Options()
        options.encoding, options.literal, options.max_mem = re2.Options.Encoding.LATIN1, True, _MEMORY
        needles = re2.Set.SearchSet(options)
        for needle in owners:
            needles.Add(needle)
        needles.Compile()
        return needles, list(owners.values())


def _bytes(text: str) -> bytes:
    return text.casefold().encode(errors="replace")

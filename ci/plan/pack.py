"""Cuts files into contiguous pieces and packs them into shards that finish together."""

from bisect import bisect_left, bisect_right
from collections import defaultdict, deque
from collections.abc import Sequence
from itertools import accumulate, islice
from typing import NamedTuple

from ci.plan.model import Pieces

_SLACK = 0.002  # the share of a shard that may stay idle, rather than open one more file
_LOOKAHEAD = 40  # how many files are tried for filling the end of a shard


class File:
    """A file's recorded tests of one dtype group, in sorted order."""

    def __init__(self, name: str, tests: Sequence[tuple[str, float]], opening: float) -> None:
        ordered = sorted(tests)
        self.name = name
        self.opening = opening  # what every shard that has a piece pays to import the file
        self.tests = [test for test, _ in ordered]
        self.seconds = [seconds for _, seconds in ordered]
        self.elapsed = [0.0, *accumulate(self.seconds)]


class _Piece(NamedTuple):
    file: File
    start: int
    stop: int

    @property
    def cost(self) -> float:
        return self.file.opening + self.file.elapsed[self.stop] - self.file.elapsed[self.start]

    @property
    def size(self) -> int:
        return self.stop - self.start

    def split(self, at: int) -> tuple["_Piece", "_Piece"]:
        return self._replace(stop=at), self._replace(start=at)

    def fitting(self, room: float) -> int:
        """Where the longest head that takes at most `room` stops."""
        limit = self.file.elapsed[self.start] + room - self.file.opening
        return max(self.start, bisect_right(self.file.elapsed, limit, self.start, self.stop + 1) - 1)


def pack(files: Sequence[File], shards: int) -> tuple[dict[str, Pieces], tuple[float, ...]]:
    """Each file's pieces, and each shard's seconds. No shard is empty while there are enough tests."""
    alone, rest = _set_giants_apart(files, shards)
    packed = [[piece] for piece in alone] + _tightest(rest, shards - len(alone))
    packed += [[] for _ in range(shards - len(packed))]
    _fill_empty(packed)
    return _by_file(packed), tuple(round(_cost(shard), 2) for shard in packed)


def _cost(pieces: Sequence[_Piece]) -> float:
    return sum(piece.cost for piece in pieces)


def _set_giants_apart(files: Sequence[File], shards: int) -> tuple[list[_Piece], list[_Piece]]:
    """A test that outlasts an even share gets a shard to itself, so that the others balance among themselves."""
    left = sum(file.opening + file.elapsed[-1] for file in files)
    longest = sorted(((seconds, n, at) for n, file in enumerate(files) for at, seconds in enumerate(file.seconds)))
    giants: dict[int, list[int]] = defaultdict(list)
    for free, (seconds, n, at) in zip(range(shards, 1, -1), reversed(longest), strict=False):
        if seconds < left / free:
            break
        giants[n].append(at)
        left -= seconds
    alone, rest = [], []
    for n, file in enumerate(files):
        places = sorted(giants[n])
        alone += [_Piece(file, at, at + 1) for at in places]
        spans = zip([0, *(at + 1 for at in places)], [*places, len(file.tests)], strict=True)
        rest += [_Piece(file, start, stop) for start, stop in spans if start < stop or not file.tests]
    return alone, rest


def _tightest(pieces: list[_Piece], shards: int) -> list[list[_Piece]]:
    """Searches for the least capacity at which the pieces fit."""
    pieces = sorted(pieces, key=lambda piece: (-piece.cost, piece.file.name, piece.start))
    best, high = [pieces], _cost(pieces)
    low = high / shards
    while high - low > max(high * 1e-4, 1e-9):  # near zero, halving stops making progress
        capacity = (low + high) / 2
        if packed := _fit(pieces, shards, capacity):
            best, high = packed, capacity
        else:
            low = capacity
    return best


def _fit(pieces: list[_Piece], shards: int, capacity: float) -> list[list[_Piece]] | None:
    waiting = deque(pieces)
    packed: list[list[_Piece]] = []
    while waiting and len(packed) < shards:
        shard: list[_Piece] = []
        room = capacity
        while waiting and (piece := _take(waiting, room, capacity * _SLACK)):
            shard.append(piece)
            room -= piece.cost
        packed.append(shard)
    return None if waiting else packed


def _take(waiting: deque[_Piece], room: float, slack: float) -> _Piece | None:
    """Takes the next piece if it fits; else, of the next few, the piece or head that does most work in `room`."""
    if waiting[0].cost <= room:
        return waiting.popleft()
    best, most = None, slack
    for at, piece in enumerate(islice(waiting, _LOOKAHEAD)):
        head, tail = piece.split(piece.fitting(room))
        work = head.cost - (piece.file.opening if tail.size else 0)  # a cut means opening the file once more
        if head.cost <= room and (head.size or not tail.size) and work > most:
            best, most = (at, head, tail), work + slack
    if best is None:
        return None
    at, head, tail = best
    del waiting[at]
    if tail.size:
        waiting.appendleft(tail)
    return head


def _fill_empty(packed: list[list[_Piece]]) -> None:
    def tests(shard: list[_Piece]) -> int:
        return sum(piece.size for piece in shard)

    for empty in [shard for shard in packed if not tests(shard)]:
        donor = max((shard for shard in packed if tests(shard) > 1), key=_cost, default=None)
        if donor is None:
            return
        piece = max((piece for piece in donor if piece.size), key=lambda piece: piece.cost)
        donor.remove(piece)
        if not tests(donor):
            middle = (piece.file.elapsed[piece.start] + piece.file.elapsed[piece.stop]) / 2
            kept, piece = piece.split(bisect_left(piece.file.elapsed, middle, piece.start + 1, piece.stop - 1))
            donor.append(kept)
        empty.append(piece)


def _by_file(packed: list[list[_Piece]]) -> dict[str, Pieces]:
    owners: dict[str, list[tuple[int, int, File]]] = defaultdict(list)
    for number, shard in enumerate(packed, 1):
        for piece in shard:
            owners[piece.file.name].append((piece.start, number, piece.file))
    files = {}
    for name in sorted(owners):
        ordered = sorted(owners[name], key=lambda owner: owner[2].tests[owner[0] : owner[0] + 1])
        files[name] = Pieces(
            shards=tuple(number for _, number, _ in ordered),
            cuts=tuple(file.tests[start] for start, _, file in ordered[1:]),
        )
    return files

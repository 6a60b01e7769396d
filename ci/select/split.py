"""Gives the selected tests shards of their own, which come first."""

import math
from bisect import bisect_right
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from ci.plan.model import Group, Pieces
from ci.plan.pack import File, pack

EARLY_SHARE = 0.1  # of a usual shard's time, in which a shard of selected tests should end
SHORTEST_SECONDS = 120  # below this, one more job's set-up costs more than it saves


def split(group: Group, selected: Sequence[File], rest: Sequence[File], spare: int) -> Group:
    """`group` with at most `spare` more shards. Each side is balanced by time.

    `selected` may be empty, and may hold files with no tests, whose new tests it then owns. `rest` has all other files.
    """
    if not any(file.tests for file in rest) or (selected and group.shards + spare < 2):
        return group
    early, late = (sum(file.elapsed[-1] for file in side) for side in (selected, rest))
    usual = (early + late) / group.shards
    first = min(math.ceil(early / max(usual * EARLY_SHARE, SHORTEST_SECONDS)) or 1, group.shards) if selected else 0
    second = min(math.ceil(late / usual) if usual else 1, group.shards)
    while first + second > group.shards + spare:
        first, second = (first - 1, second) if first > 1 else (first, second - 1)
    first_pieces, first_seconds = pack(selected, first) if selected else ({}, ())
    second_pieces, second_seconds = pack(rest, second)
    files = {name: _shifted(pieces, first) for name, pieces in second_pieces.items()}
    later = {file.name: file.tests for file in rest}
    for file in selected:
        pieces = first_pieces[file.name]
        mixed = later.get(file.name)
        files[file.name] = _merged([(pieces, file.tests), (files[file.name], mixed)]) if mixed else pieces
    seconds = (*first_seconds, *second_seconds)
    return replace(group, shards=first + second, selected=first, files=dict(sorted(files.items())), seconds=seconds)


def _shifted(pieces: Pieces, by: int) -> Pieces:
    return replace(pieces, shards=tuple(shard + by for shard in pieces.shards))


def _merged(sides: Sequence[tuple[Pieces, Collection[str]]]) -> Pieces:
    """The pieces of a file whose tests are on both sides."""
    owners = sorted((test, pieces.shards[bisect_right(pieces.cuts, test)]) for pieces, tests in sides for test in tests)
    starts = [each for n, each in enumerate(owners) if not n or each[1] != owners[n - 1][1]]
    return Pieces(shards=tuple(shard for _, shard in starts), cuts=tuple(test for test, _ in starts[1:]))

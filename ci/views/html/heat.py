"""The heat map of platforms and dtypes. Each cell says in words what its colour means."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Literal

from msgspec import Struct

from ci.config.dtypes import DTYPES, lacking
from ci.config.schema import Config
from ci.text.safe import plain
from ci.views.coverage.columns import NO_DTYPE
from ci.views.coverage.counts import COLUMNS, Coverage, Zero
from ci.views.coverage.words import counts_line, zero_line
from ci.views.html.section import Section, Tally
from ci.views.html.summary import SuiteCard, Summary

MAX_ZEROS = 500
SHRUNK = 0.75  # a cell with no more than this share of the passes that it once had is not green

Kind = Literal["passed", "thin", "lost", "failing", "incomplete", "zero", "lacking", "missing", "empty"]


class Cell(Struct, frozen=True):
    """One dtype on one platform."""

    kind: Kind
    figure: str
    caption: str
    detail: str
    heat: int = 0  # of a failing cell: 1, or 2 from 1% of its tests, or 3 from 10%


class HeatMap(Struct, frozen=True):
    """Of one suite, or with no name of all."""

    suite: str
    platforms: list[str]
    dtypes: list[str]
    cells: list[list[Cell]]  # by dtype, then platform


class Callout(Struct, frozen=True):
    """A dtype or a file in which nothing is really tested."""

    platform: str
    suite: str
    kind: str
    name: str
    story: str


class Heat(Struct, frozen=True):
    """The map of all suites comes first."""

    maps: list[HeatMap]
    zeros: list[Callout]
    unlisted: int  # zeros beyond `MAX_ZEROS`


def heat_maps(counted: Coverage, sections: Sequence[Section], summary: Summary, config: Config) -> Heat:
    """All its text is safe to show."""
    suites = [each for card in summary.cards for each in card.suites]
    cells = _Cells(counted, sections, config)
    maps = [cells.map("", suites)]
    for suite in sorted({each.suite for each in suites}):
        maps.append(cells.map(suite, [each for each in suites if each.suite == suite]))
    zeros = sorted(counted.zeros, key=lambda zero: zero.how != "dropped")
    return Heat(maps, list(map(_callout, zeros[:MAX_ZEROS])), len(zeros[MAX_ZEROS:]))


def _callout(zero: Zero) -> Callout:
    return Callout(plain(zero.platform), plain(zero.suite), zero.kind, plain(zero.name), plain(zero_line(zero)))


class _Cells:
    def __init__(self, counted: Coverage, sections: Sequence[Section], config: Config) -> None:
        self._tallies = {(each.platform, each.suite): each.tally for each in sections}
        self._counts: dict[tuple[str, str], dict[str, Counter[str]]] = defaultdict(lambda: defaultdict(Counter))
        self._zeros = {(each.platform, each.suite, each.name): each for each in counted.zeros if each.kind == "dtype"}
        self._unplanned: dict[tuple[str, str, str], str] = {}
        for row in counted.rows:
            counts = self._counts[row.platform, row.suite]
            members = () if row.dtype in DTYPES else config.dtypes.get(row.dtype, ())
            for dtype in members:  # nobody counted a group with no job by dtype
                self._unplanned[row.platform, row.suite, dtype] = f"{row.lacking:,} in the group {row.dtype} get no job"
                counts.setdefault(dtype, Counter())
            if not members:
                counts[row.dtype].update({column: getattr(row, column) for column in COLUMNS})
        for platform, suite, name in self._zeros:
            if name in DTYPES:
                self._counts[platform, suite].setdefault(name, Counter())

    def map(self, suite: str, suites: Sequence[SuiteCard]) -> HeatMap:
        platforms: dict[str, list[SuiteCard]] = defaultdict(list)
        for each in suites:
            platforms[each.platform].append(each)
        names = {name for each in suites for name in self._counts[each.platform, each.suite]}
        order = {dtype: at for at, dtype in enumerate(DTYPES)}
        dtypes = sorted(names, key=lambda name: (name == NO_DTYPE, order.get(name, len(order)), name))
        cells = [[self._cell(dtype, suites) for suites in platforms.values()] for dtype in dtypes]
        return HeatMap(plain(suite), list(map(plain, platforms)), list(map(plain, dtypes)), cells)

    def _cell(self, dtype: str, suites: Sequence[SuiteCard]) -> Cell:
        if not any(each.run for each in suites):
            return Cell("missing", "?", "no results", "no results")
        keys = [(each.platform, each.suite, dtype) for each in suites]
        counts = sum((self._counts[key[:2]].get(dtype, Counter()) for key in keys), Counter[str]())
        unplanned = [self._unplanned[key] for key in keys if key in self._unplanned]
        zeros = [self._zeros[key] for key in keys if key in self._zeros and key not in self._unplanned]
        partial = any(each.partial for each in suites)
        tallies = [self._tallies[key[:2]] for key in keys if key[:2] in self._tallies]
        stopped = sum(each.stopped.get(dtype, 0) for each in tallies)
        peak = sum(each.peaks.get(dtype, 0) for each in tallies)
        kind, caption = _reading(counts, zeros, bool(unplanned), partial, dtype != NO_DTYPE)
        if kind != "failing" and (slower := sum(each.slower.get(dtype, 0) for each in tallies)):
            kind, caption = "failing", f"{slower:,} slower"
        elif kind in ("passed", "thin") and stopped:
            kind, caption = "lost", f"{stopped:,} lost"
        elif kind == "passed" and counts["passed"] <= peak * SHRUNK:
            kind, caption = "lost", f"{counts['passed']:,}, was {peak:,}"
        elif kind == "lacking":
            caption = _lacks(dtype, tallies)
        parts = [counts_line({column: counts[column] for column in COLUMNS}), *unplanned]
        parts += [f"{stopped:,} that the base passed no longer run"] * bool(stopped)
        parts += [f"{peak:,} passed in the best kept run"] * (peak > counts["passed"])
        parts += [f"{zero.suite}: {zero_line(zero).partition(' (')[0]}" for zero in zeros]
        parts += ["the run is incomplete"] * partial
        total = counts.total()
        heat = 1 + (counts["failed"] * 100 >= total) + (counts["failed"] * 10 >= total) if kind == "failing" else 0
        figure = "n/a" if kind == "empty" else _share(counts["passed"], total)
        return Cell(kind, figure, plain(caption), plain("; ".join(filter(None, parts)) or "no tests"), heat)


def _reading(
    counts: Counter[str], zeros: Sequence[Zero], unplanned: bool, partial: bool, typed: bool
) -> tuple[Kind, str]:
    """The worst that is true of a cell."""
    missing = counts["not_run"] + counts["lost"]
    if counts["failed"]:
        return "failing", f"{counts['failed']:,} failed"
    if not counts["passed"] and not missing:
        if (unplanned or counts["lacking"]) and all(zero.how != "dropped" for zero in zeros):
            return "lacking", "lacking"
        return ("zero", "none tested") if counts or typed else ("empty", "no tests")
    if missing or partial:
        return "incomplete", f"{missing:,} not run" if missing else "incomplete"
    if zeros:
        return "zero", "instant passes" if zeros[0].how == "instant" else f"none in {zeros[0].suite}"
    column = max(("excused", "skipped", "lacking", "gone"), key=counts.__getitem__)
    if counts["passed"] * 2 <= counts.total():
        return "thin", f"{counts[column]:,} {column}"
    return "passed", f"{counts['passed']:,} passed"


def _lacks(dtype: str, tallies: Sequence[Tally]) -> str:
    """Names the capability that the dtype needs, or else the only one that is lacking."""
    names = list(dict.fromkeys(name for each in tallies for name in each.lacks))
    names = [name for name in names if dtype in lacking([name])] or names
    return f"lacks {names[0]}" if len(names) == 1 else "lacking"


def _share(passed: int, total: int) -> str:
    """Rounded down, so that 100% means all."""
    tenths = passed * 1000 // max(total, 1)
    return "<0.1%" if passed and not tenths else f"{tenths / 10:g}%"

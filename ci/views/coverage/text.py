"""The coverage, for a terminal and for a spreadsheet."""

import csv
import io
from collections.abc import Iterator, Sequence

from ci.text.safe import plain
from ci.text.table import table
from ci.text.words import count, day
from ci.views.coverage.counts import COLUMNS, Coverage, Row, Skipped, Source
from ci.views.coverage.words import zero_line

_HEADER = ("platform", "suite", "dtype", *COLUMNS)


def coverage_text(tested: Coverage, limit: int) -> str:
    """What is at zero comes last, where a terminal leaves the eye."""
    rows = [[row.platform, row.suite, row.dtype, *_numbers(row)] for row in tested.rows]
    rows.append(["total", "", "", *(sum(getattr(row, column) for row in tested.rows) for column in COLUMNS)])
    notes = [*map(_source_line, tested.sources), *(f"{'/'.join(each)}: no results" for each in tested.unrecorded)]
    parts = ["\n".join(map(plain, notes)), table([name.replace("_", " ") for name in _HEADER], rows)]
    if tested.skips:
        skips = table(("tests", "days", "where", "reason"), map(_skip_row, tested.skips[:limit]))
        parts.append(f"Skipped, the oldest first:\n{skips}{_more(tested.skips, limit, 'reason')}")
    for kind in ("dtype", "file"):
        zeros = [zero for zero in tested.zeros if zero.kind == kind]
        lines = (plain(f"  {zero.platform}/{zero.suite}  {zero.name}: {zero_line(zero)}") for zero in zeros[:limit])
        parts += ["\n".join([f"{kind.capitalize()}s at zero:", *lines]) + _more(zeros, limit, kind)] * bool(zeros)
    return "\n\n".join(parts)


def coverage_csv(tested: Coverage) -> str:
    """One line for each row, and for each dtype at zero that has none."""
    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(_cell, row) for row in _csv_rows(tested))
    return out.getvalue()


def _csv_rows(tested: Coverage) -> Iterator[Sequence[object]]:
    zeros = {(zero.platform, zero.suite, zero.name): zero.how for zero in tested.zeros if zero.kind == "dtype"}
    sources = {(each.platform, each.suite): each for each in tested.sources}
    counted = {(row.platform, row.suite, row.dtype): _numbers(row) for row in tested.rows}
    yield (*_HEADER, "zero", "commit", "whole")
    for key in {**counted, **zeros}:
        source = sources[key[:2]]
        yield (*key, *counted.get(key, [0] * len(COLUMNS)), zeros.get(key, ""), source.commit, int(source.whole))
    for pair in tested.unrecorded:
        yield (*pair, "", *[0] * len(COLUMNS), "absent", "", 0)


def _cell(value: object) -> str:
    """A spreadsheet takes text that starts like a formula for one, and some split cells at a semicolon."""
    text = plain(str(value)).replace(";", ",")
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def _numbers(row: Row) -> list[int]:
    return [getattr(row, column) for column in COLUMNS]


def _source_line(source: Source) -> str:
    parts = [f"{source.commit[:10]} of {day(source.recorded)}" if source.commit else "the given results"]
    parts += ["INCOMPLETE"] * (not source.whole)
    parts.append(f"base {source.base[:10]}" if source.base else "no base")
    parts += ["no id names a dtype, so a dtype that is never tested cannot show"] * (not source.typed)
    return f"{source.platform}/{source.suite}: {'; '.join(parts)}"


def _skip_row(skip: Skipped) -> tuple[object, ...]:
    days = f"{skip.days:,}" + "+" * skip.at_least
    return skip.count, days, f"{skip.platform}/{skip.suite}", plain(skip.reason, 140) or "(no reason given)"


def _more(items: Sequence[object], limit: int, noun: str) -> str:
    return f"\n  and {count(len(items) - limit, f'more {noun}')}; see --limit" * (len(items) > limit)

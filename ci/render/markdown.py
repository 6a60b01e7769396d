"""The report as the Markdown of the pull-request comment."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import jinja2

from ci.render import phrases
from ci.render.safe import code, prose
from ci.triage.report import Cell, Cluster, Report, count

MARKER = "<!-- xpu-ci -->"
MAX_BYTES = 65_000  # GitHub takes 65,536 characters in a comment, and 65,535 bytes in a check run

_ICONS = {"pass": "✅", "regression": "❌", "undecided": "❓", "incomplete": "⚠️"}


class _Grid(NamedTuple):
    columns: list[str]
    rows: dict[str, list[str]]


def report_markdown(report: Report) -> str:
    """The comment. Its lists are shortened until it fits, and each says how much it left out."""
    template = _environment().get_template("comment.md.j2")
    values = {
        "report": report,
        "icon": _ICONS[report.status],
        "grid": _grid(report.cells),
        "regressions": [cluster for cluster in report.clusters if cluster.verdict == "regression"],
        "undecided": [cluster for cluster in report.clusters if cluster.verdict == "unknown"],
        "unrelated": [cluster for cluster in report.clusters if cluster.verdict == "unrelated"],
    }
    for limit in (50, 30, 20, 10, 5, 2, 1, 0):
        text = f"{template.render(values, limit=limit).strip()}\n\n{MARKER}"
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ci.render"), trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    environment.filters |= {
        "code": code,
        "prose": prose,
        "count": count,
        "heading": _heading,
        "thousands": "{:,}".format,
        "format_drift": "The environment differs from the base on {}".format,
        "sentence": lambda text: text[:1].upper() + text[1:],
        "totals_line": phrases.totals_line,
        "shared_line": phrases.shared_line,
        "fallout_line": phrases.fallout_line,
        "loss_line": phrases.loss_line,
        "entry_line": phrases.entry_line,
    }
    return environment


def _heading(cluster: Cluster) -> str:
    """The title without the cause, which has a line of its own."""
    return cluster.title.removesuffix(cluster.cause).removesuffix(": ") or "Outside any test"


def _grid(cells: Sequence[Cell]) -> _Grid:
    grouped: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        grouped[cell.platform][cell.dtype].append(cell)
    widest_first = sorted(grouped.values(), key=len, reverse=True)
    columns = list(dict.fromkeys(dtype for row in widest_first for dtype in row))
    return _Grid(columns, {platform: [_cell(row[dtype]) for dtype in columns] for platform, row in grouped.items()})


def _cell(cells: Sequence[Cell]) -> str:
    labels = {
        "failed": "failed",
        "missing_jobs": "job(s) missing",
        "not_run": "not run",
        "passed": "passed",
        "excused": "unrelated",
        "lacking": "lacking",
    }
    sums = {field: sum(getattr(cell, field) for cell in cells) for field in labels}
    icon = (
        "❌ " if sums["failed"] else "⚠️ " if sums["missing_jobs"] or sums["not_run"] else "✅ " * bool(sums["passed"])
    )
    return icon + (", ".join(f"{sums[field]:,} {label}" for field, label in labels.items() if sums[field]) or "-")

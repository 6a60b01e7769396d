"""The report as the Markdown of the pull-request comment."""

import functools
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from markupsafe import Markup

from ci.text.decode import to_text
from ci.text.safe import code, plain, prose
from ci.text.words import count
from ci.triage import phrases
from ci.triage.report import Cell, Cluster, Report

MARKER = "<!-- xpu-ci -->"
MAX_BYTES = 65_000  # GitHub takes 65,536 characters in a comment, and 65,535 bytes in a check run
MAX_COMMAND = 1500

_ICONS = {"pass": "✅", "regression": "❌", "undecided": "❓", "incomplete": "⚠️"}
_LIMITS = (50, 30, 20, 10, 5, 2, 1, 0)


@dataclass(frozen=True, kw_only=True)
class Occasion:
    """What the bot knows besides the report."""

    commit: str = ""
    run_url: str = ""
    attempt: int = 1
    logs: Mapping[str, str] = field(default_factory=dict)  # job -> the address of its log
    page_url: str = ""  # of the workflow run that has the HTML report as an artifact
    earlier: Collection[str] | None = None  # the clusters of the previous push, where they are known
    queue: bool = False
    shadow: bool = False
    rerunning: bool = False
    notices: Sequence[str] = ()


class _Grid(NamedTuple):
    columns: list[str]
    rows: dict[str, list[str]]


def report_markdown(report: Report, occasion: Occasion | None = None, *, template: str = "", hidden: str = "") -> str:
    """The comment. Its lists are shortened until it fits, and each says how much it left out.

    `template` is the path of a user's own, and `hidden` a line to put before the marker.
    """
    environment, values = _environment(), _values(report, occasion or Occasion())
    ending = "\n\n" + f"{hidden}\n" * bool(hidden) + MARKER
    if template:
        try:
            return _fitted(environment.from_string(to_text(Path(template).read_bytes())), values, ending)
        except Exception as error:  # a template can raise anything, and none of it may cost the verdict
            values["notices"] = [*values["notices"], f"The template {Path(template).name} was not used: {_why(error)}"]
    return _fitted(environment.get_template("comment.md.j2"), values, ending)


def _fitted(template: jinja2.Template, values: Mapping[str, Any], ending: str) -> str:
    for limit in _LIMITS:
        pieces, room = [], MAX_BYTES - len(ending.encode())
        for piece in template.generate(values, limit=limit):
            pieces.append(str(piece))
            if (room := room - len(piece.encode())) < 0:
                break
        else:
            if text := "".join(pieces).strip():
                return text + ending
            raise ValueError("it gives no text")
    raise ValueError(f"it gives more than {MAX_BYTES:,} bytes, even with `limit` at 0")


def _why(error: Exception) -> str:
    if isinstance(error, jinja2.TemplateSyntaxError):
        return f"line {error.lineno}: {error.message}"
    return (error.strerror if isinstance(error, OSError) else "") or str(error)


def _values(report: Report, occasion: Occasion) -> dict[str, Any]:
    own = [cluster for cluster in report.clusters if cluster.verdict != "unrelated"]
    ids, earlier = {cluster.id for cluster in own}, occasion.earlier
    new = set() if earlier is None else ids.difference(earlier)
    own.sort(key=lambda cluster: cluster.id not in new)
    return {
        "report": report,
        "run": occasion,
        "icon": "⏳" if occasion.rerunning and report.status != "regression" else _ICONS[report.status],
        "notices": occasion.notices,
        "regressions": [cluster for cluster in own if cluster.verdict == "regression" and not cluster.accepted],
        "undecided": [cluster for cluster in own if cluster.verdict == "unknown" and not cluster.accepted],
        "accepted": [cluster for cluster in own if cluster.accepted],
        "unrelated": [cluster for cluster in report.clusters if cluster.verdict == "unrelated"],
        "new": new,
        "fixed": 0 if earlier is None or report.incomplete else len(set(earlier) - {c.id for c in report.clusters}),
        "notes": [*(f"The environment differs from the base on {each}" for each in report.drift), *report.warnings],
        "grid": _grid(report.cells),
    }


@functools.cache
def _environment() -> jinja2.Environment:
    """Whatever a template prints is escaped, unless one of these filters has made it Markdown."""
    environment = ImmutableSandboxedEnvironment(
        loader=jinja2.PackageLoader("ci.triage"),
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        autoescape=True,
        finalize=_escaped,
    )
    markdown: dict[str, Callable[..., str]] = {"code": code, "prose": prose, "block": _block, "link": _link}
    environment.filters |= {name: _as_markup(function) for name, function in markdown.items()}
    environment.filters |= {
        "count": count,
        "heading": _heading,
        "thousands": "{:,}".format,
        "sentence": lambda text: text[:1].upper() + text[1:],
        "totals_line": phrases.totals_line,
        "shared_line": phrases.shared_line,
        "fallout_line": phrases.fallout_line,
        "selection_line": phrases.selection_line,
        "loss_line": phrases.loss_line,
        "entry_line": phrases.entry_line,
    }
    return environment


@jinja2.pass_eval_context  # which keeps jinja2 from applying it at compile time, after its own escaping
def _escaped(context: object, value: object) -> Markup:
    if isinstance(value, Markup):
        return value
    text = "" if value is None else str(value)
    return Markup(" " * text.startswith(" ") + prose(text) + " " * (text.endswith(" ") and not text.isspace()))


def _as_markup(function: Callable[..., str]) -> Callable[..., Markup]:
    return lambda text, *args: Markup(function(str(text), *args))


def _block(command: str) -> str:
    """A fenced line, which GitHub gives a copy button."""
    line = code(command, MAX_COMMAND).strip("`").strip()
    fence = "`" * max(3, max(map(len, re.findall("`+", line)), default=0) + 1)
    return f"{fence}\n{line}\n{fence}"


def _link(text: str, url: str) -> str:
    safe = re.match("https?://", url)
    return f"[{prose(text, 200)}]({quote(plain(url), safe=':/?#=&%')})" if safe else prose(text, 200)


def _heading(cluster: Cluster) -> str:
    """The title without the cause, which has a line of its own."""
    return cluster.title.removesuffix(cluster.cause).removesuffix(": ").strip() or "Outside any test"


def _grid(cells: Sequence[Cell]) -> _Grid:
    grouped: dict[str, dict[str, list[Cell]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        grouped[cell.platform][cell.dtype].append(cell)
    widest_first = sorted(grouped.values(), key=len, reverse=True)
    columns = list(dict.fromkeys(dtype for row in widest_first for dtype in row))
    return _Grid(columns, {platform: [_cell(row[dtype]) for dtype in columns] for platform, row in grouped.items()})


def _cell(cells: Sequence[Cell]) -> str:
    failed, missing, not_run, passed, excused, skipped, lacking = (
        sum(getattr(cell, name) for cell in cells)
        for name in ("failed", "missing_jobs", "not_run", "passed", "excused", "skipped", "lacking")
    )
    parts = [
        (failed, f"{failed:,} failed"),
        (missing, f"{count(missing, 'job')} missing"),
        (not_run, f"{not_run:,} not run"),
        (passed, f"{passed:,} passed"),
        (excused, f"{excused:,} unrelated"),
        (skipped and not passed, f"{skipped:,} skipped"),
        (lacking, f"{lacking:,} not planned"),
    ]
    icon = "❌ " if failed else "⚠️ " if missing or not_run else "✅ " * bool(passed)
    return icon + (", ".join(text for number, text in parts if number) or "n/a")

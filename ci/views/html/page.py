"""Puts the page together: one file that may load nothing, and run no script but its own."""

import base64
import gzip
import hashlib
from collections.abc import Iterator, Sequence
from importlib.resources import files
from itertools import pairwise
from urllib.parse import urlencode

import jinja2
import msgspec
from markupsafe import Markup

from ci import __version__
from ci.text.safe import plain
from ci.text.words import count
from ci.views.html.details import Details
from ci.views.html.heat import Heat
from ci.views.html.rows import MAX_TEXT
from ci.views.html.section import Section
from ci.views.html.summary import Summary

_SCRIPTS = "dom address data filters heat clusters tests detail history models shards trends main"
_BATCH = 200


def page_html(summary: Summary, sections: Sequence[Section], details: Sequence[Details], heat: Heat) -> str:
    """The whole file. Each section has its `details`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ci.views.html"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: value if isinstance(value, Markup) else plain(str(value)),
    )
    environment.filters |= {"thousands": "{:,}".format, "count": count, "address": _address}
    style = _source("report.css")
    script = '"use strict";\n' + "\n".join(_source(f"{name}.js") for name in _SCRIPTS.split())
    return environment.get_template("report.html.j2").render(
        summary=summary,
        version=__version__,
        style=Markup(style),
        script=Markup(script),
        style_hash=_hash(style),
        script_hash=_hash(script),
        data=_packed(_data(sections, heat)) if sections else "",
        details=list(map(_packed, details)),
    )


def _source(name: str) -> str:
    return (files("ci.views.html") / "templates" / name).read_text(encoding="utf-8")


def _hash(source: str) -> Markup:
    return Markup(f"sha256-{base64.b64encode(hashlib.sha256(source.encode()).digest()).decode()}")


def _address(view: str, **filters: str) -> Markup:
    """A link to another view of the page."""
    return Markup.escape("#" + urlencode({"view": view} | {name: plain(value) for name, value in filters.items()}))


def _packed(data: object) -> Markup:
    """Base64, which no text can break out of."""
    return Markup(base64.b64encode(gzip.compress(msgspec.json.encode(data), compresslevel=6, mtime=0)).decode())


def _data(sections: Sequence[Section], heat: Heat) -> dict[str, object]:
    """Each id is stored once, and a section has the steps between its own."""
    tests = sorted(dict.fromkeys(test for section in sections for test in section.tests))
    numbers = {test: number for number, test in enumerate(tests)}
    parts = []
    for section in sections:
        steps = [after - before for before, after in pairwise([0, *map(numbers.__getitem__, section.tests)])]
        safe = {"platform": plain(section.platform), "suite": plain(section.suite), "tests": steps}
        parts.append(msgspec.structs.asdict(section) | safe)
    return {"tests": list(_plain_ids(tests)), "sections": parts, "heat": heat}


def _plain_ids(tests: Sequence[str]) -> Iterator[str]:
    """Nearly all are plain as they are, which is several times quicker to see of many at once."""
    for start in range(0, len(tests), _BATCH):
        batch = tests[start : start + _BATCH]
        joined = " ".join(batch)
        yield from batch if plain(joined, _BATCH * MAX_TEXT) == joined else map(plain, batch)

"""Reads the `Cases:` blocks of issues: one `category,class name,test name` a line."""

import datetime
import re
from typing import NamedTuple

from msgspec import Struct

from ci.formats.nodeid import path_of, scope_of

_STRUCK = re.compile(r"~~|</?(?:s|del|strike)>|^~[^~]*~$|^[-*+] \[[xX]\]")
_CASE = re.compile(r"(?:[-*+] +(?:\[ \] +)?)?`?([\w.-]+) *, *([^\s,]*) *, *([^\s`][^`]*)`?")


class Issue(Struct, frozen=True, kw_only=True):
    """An open issue, as far as known failures need it."""

    number: int
    title: str = ""
    body: str = ""
    url: str = ""
    labels: tuple[str, ...] = ()
    created: datetime.date | None = None


class CaseLine(NamedTuple):
    """One line of a block."""

    category: str
    test: str  # the node id, from the folder that the class name starts in
    written: str
    line: int


class CaseBlocks(NamedTuple):
    """What the blocks of one text hold."""

    cases: list[CaseLine]
    unread: list[int]  # lines in a block that are neither a case nor struck through
    blocks: int


def parse_cases(text: str) -> CaseBlocks:
    """A block starts after a line with `Cases:`, and ends at one with no letter or digit. Struck lines are left out."""
    cases, unread, blocks, inside = [], [], 0, False
    for number, line in enumerate(map(str.strip, re.split(r"\r\n?|\n", text)), 1):
        if inside and _STRUCK.search(line.partition(",")[0]):
            continue
        if inside and (found := _CASE.fullmatch(line)):
            category, classname, name = found.groups()
            # pytest reports a file that it could not collect with no class name, and the module as the test.
            test = f"{scope_of(classname)}::{name}" if classname else f"{path_of(name)}.py"
            cases.append(CaseLine(category, test, line, number))
        elif "Cases:" in line:
            inside, blocks = True, blocks + 1
        elif not any(map(str.isalnum, line)):
            inside = False
        elif inside and not line.startswith("```"):
            unread.append(number)
    return CaseBlocks(cases, unread, blocks)

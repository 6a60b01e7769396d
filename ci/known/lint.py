"""Finds entries that are wrong, stale or too wide."""

import datetime
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from msgspec import Struct

from ci.config.dtypes import DTYPES
from ci.formats.skip_list import SkipKey
from ci.known.entry import Entry
from ci.known.index import EntryIndex
from ci.known.pattern import Pattern, list_key
from ci.model import file_of
from ci.text.words import count, some

MANY = 100  # tests, for one pattern
FEW_FAIL = 10  # an entry that excuses is too wide where under one in this many of its tests has failed

ProblemKind = Literal[
    "dead-key",
    "fused",
    "bare-string",
    "repeated",
    "no-match",
    "too-wide",
    "expired",
    "closed-issue",
    "no-issue",
    "no-signature",
    "unknown-name",
    "unread-line",
]

# What PyTorch and pytest add to a test's own name.
_VARIANT = re.compile(rf"(?:_(?:cpu|cuda|xpu|mps|meta|{'|'.join(DTYPES)}))*(?:\[.*)?", re.DOTALL)


class Problem(Struct, frozen=True, order=True, omit_defaults=True):
    """One thing to put right."""

    file: str
    line: int
    kind: ProblemKind
    message: str
    about: str = ""  # the test file that a dead key names


class Inventory(NamedTuple):
    """The tests of one suite on one platform."""

    tests: Collection[str]
    failed: Collection[str]


def problem(entry: Entry, kind: ProblemKind, message: str) -> Problem:
    """A problem with all that shares this entry's reason."""
    return Problem(entry.file, entry.start, kind, message)


def list_problems(keys: Sequence[SkipKey], name: str, why_dead: Callable[[str], str | None]) -> Iterator[Problem]:
    """What only the text of a skip list shows. `why_dead` says why a key names no file that runs."""
    for key in keys:
        items = count(len(key.items), "item")
        if why := why_dead(key.file):
            yield Problem(name, key.line, "dead-key", f"the key {key.file!r}, with {items}, {why}", list_key(key.file))
        if key.replaced_on:
            message = f"the key {key.file!r} comes again on line {key.replaced_on}, so Python drops its {items}"
            yield Problem(name, key.line, "repeated", message)
        if key.bare:
            message = "a comma is missing after the only item: to Python this is a string, not a tuple"
            yield Problem(name, key.items[0].line, "bare-string", message)
        for item in key.items:
            if item.fused:
                yield Problem(name, item.line, "fused", f"a missing comma fuses strings into `{item.pattern}`")


def entry_problems(entries: Sequence[Entry], today: datetime.date) -> Iterator[Problem]:
    """What the entries themselves show."""
    earlier: dict[Pattern, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.expired(today):
            yield problem(entry, "expired", f"it expired after {entry.expires}; remove it, or give a later date")
        if not entry.links:
            yield problem(entry, "no-issue", "it cites no issue, so nothing will remind anyone of it")
        if not entry.signatures and not entry.skip:
            yield problem(entry, "no-signature", "it excuses any failure of its tests; give the expected `signature`")
        if first := next((each for each in earlier[entry.pattern] if _includes(each, entry, today)), None):
            yield Problem(entry.file, entry.line, "repeated", f"`{entry.pattern}` repeats {first.file}:{first.line}")
        else:
            earlier[entry.pattern].append(entry)
        if why := _never_matches(entry.pattern):
            yield Problem(entry.file, entry.line, "no-match", f"`{entry.pattern}` can match no test: {why}")
        if entry.pattern.kind == "glob" and not entry.signatures and not re.search(r"[^*?:/]", entry.pattern.text):
            yield Problem(entry.file, entry.line, "too-wide", f"`{entry.pattern}` hides every failure of every test")


def match_problems(entries: Sequence[Entry], inventories: Mapping[tuple[str, str], Inventory]) -> Iterator[Problem]:
    """What the tests that exist show."""
    index = EntryIndex(entries)
    selected = {key: index.select(inventory.tests) for key, inventory in inventories.items()}
    for at, entry in enumerate(entries):
        keys = [key for key in inventories if entry.covers(*key)]
        tests = {test for key in keys for test in selected[key][at]}
        failed = {test for key in keys for test in selected[key][at] if test in inventories[key].failed}
        file = entry.pattern.file or file_of(entry.pattern.text)
        uncollected = any(file in inventories[key].tests for key in keys)
        if keys and not tests and not uncollected and not _never_matches(entry.pattern):
            where = some(["/".join(key) for key in keys])
            yield Problem(entry.file, entry.line, "no-match", f"`{entry.pattern}` matches no test of {where}")
        elif why := _too_wide(entry, sorted(tests), len(failed)):
            yield Problem(entry.file, entry.line, "too-wide", f"`{entry.pattern}` {why}")


def _includes(first: Entry, second: Entry, today: datetime.date) -> bool:
    """Whether `first` does all that `second` does, for the same pattern."""
    limits = (first.platforms, second.platforms), (first.suites, second.suites), (first.signatures, second.signatures)
    return (
        all(not wide or (narrow and set(narrow) <= set(wide)) for wide, narrow in limits)
        and set(first.versions) <= set(second.versions)
        and first.skip >= second.skip
        and not first.expired(today)
    )


def _never_matches(pattern: Pattern) -> str | None:
    name = pattern.text.partition("[")[0] if pattern.kind == "keyword" else ""
    if re.match(r":+test_|test\w*::test", name, re.IGNORECASE):
        return "`-k` looks at one name at a time, and none holds a colon"
    if re.search(r" (and|or) |^not ", name):
        return "an item is one keyword, not an expression"
    return None


def _too_wide(entry: Entry, tests: Sequence[str], failed: int) -> str | None:
    pattern = entry.pattern
    if pattern.kind == "keyword" and pattern.text and (strays := _strays(pattern.text.lower(), tests)):
        return f"matches {count(len(strays), 'test')} that it does not name: {some(strays)}"
    if not entry.skip and len(tests) >= FEW_FAIL and failed * FEW_FAIL < len(tests):
        return f"matches {count(len(tests), 'test')}, of which {failed:,} failed"
    if len(tests) > MANY and not entry.signatures and pattern.kind in ("keyword", "glob") and pattern.text:
        return f"matches {count(len(tests), 'test')}"
    return None


def _strays(keyword: str, tests: Sequence[str]) -> list[str]:
    """Where some test has just this name, all the others; else those in which the keyword is part of a longer word."""
    names = {test: test.partition("[")[0].rpartition("::")[2] + "".join(test.partition("[")[1:]) for test in tests}
    named = {
        test
        for test, name in names.items()
        if name.lower().startswith(keyword) and _VARIANT.fullmatch(name.lower(), len(keyword))
    }
    word = re.compile(
        "(?<![a-z0-9])" * keyword[0].isalnum() + re.escape(keyword) + "(?![a-z0-9])" * keyword[-1].isalnum()
    )
    return [names[test] for test in tests if (test not in named if named else not word.search(test.lower()))]

"""Reads `known.yaml`."""

import datetime
import re
from collections.abc import Callable, Iterator
from typing import TypeVar

import yaml

from ci.config.known import ANY, VERSION, KnownEntry, KnownFile
from ci.formats.document import Document, KeyPath, compose, entries, error_at, plain_key
from ci.known.entry import Entry
from ci.known.pattern import MAX_PATTERN, Pattern, keyword_pattern, parse_pattern
from ci.known.versions import check_range

T = TypeVar("T")


def parse_known(data: bytes, name: str) -> list[Entry]:
    """One `Entry` for each pattern, in the file's order; or an `InputError` with the line."""
    document = decode(compose(data, name))
    return [
        entry
        for at, written in enumerate(document.value.entries)
        for entry in _expand(written, document, ("entries", at), name)
    ]


def decode(root: yaml.Node) -> Document[KnownFile]:
    """The version is checked first, as a later release may have keys that this one does not know."""
    version = child(root, "version")
    if (
        isinstance(version, yaml.ScalarNode)
        and re.fullmatch(r"\d{1,9}", version.value)
        and int(version.value) > VERSION
    ):
        cause = f"this file has format version {version.value}, and this release reads up to {VERSION}; upgrade xpu-ci"
        raise error_at(version, cause)
    return Document(root, KnownFile)


def child(node: yaml.Node, key: str) -> yaml.Node | None:
    """The value of a key, however it is spelled."""
    pairs = entries(node) if isinstance(node, yaml.MappingNode) else {}
    return next((value for written, (_, value) in pairs.items() if plain_key(written) == key), None)


def _pattern(written: KnownEntry, text: str) -> Pattern:
    """One item of an entry's `tests` or `keywords`."""
    return keyword_pattern(written.file, text) if written.keywords else parse_pattern(text, exact=written.exact)


def _expand(written: KnownEntry, document: Document[KnownFile], place: KeyPath, name: str) -> Iterator[Entry]:
    def checked(read: Callable[[str], T], text: str, *key: str | int) -> T:
        try:
            return read(text)
        except ValueError as error:
            raise document.error((*place, *key), str(error)) from error

    for key, values in ("platforms", written.platforms), ("suites", written.suites), ("signature", written.signature):
        if not (values and all(0 < len(each.strip()) <= MAX_PATTERN for each in values)):
            raise document.error((*place, key), "this is empty or far too long; leave the key out to mean any")
    for package, allowed in written.versions.items():
        checked(check_range, allowed, "versions", package)
    added, expires = checked(_date, written.added, "added"), checked(_date, written.expires, "expires")
    platforms, suites, signatures = map(_limit, (written.platforms, written.suites, written.signature))
    start = document.line(place)
    key = "keywords" if written.keywords else "tests"
    for at, text in enumerate(written.keywords or written.tests):
        yield Entry(
            pattern=checked(lambda text: _pattern(written, text), text, key, at),
            file=name,
            line=document.line((*place, key, at)),
            start=start,
            platforms=platforms,
            suites=suites,
            signatures=signatures,
            versions=tuple(written.versions.items()),
            skip=written.skip,
            reason=" ".join(written.reason.split()),
            links=tuple(filter(None, map(parse_link, written.issue))),
            added=added,
            expires=expires,
        )


def _limit(values: tuple[str, ...]) -> tuple[str, ...]:
    return () if values == ANY else tuple(" ".join(each.split()) for each in values)


def _date(text: str) -> datetime.date | None:
    return parse_date(text) if text else None


def parse_link(text: str) -> str:
    """A bare number is an issue of this repository: in YAML, `#12` would be a comment."""
    return f"#{text.strip()}" if text.strip().isdigit() else text.strip()


def parse_date(text: str) -> datetime.date:
    """A date with its year first. Any other order can be read in two ways, and is a `ValueError`."""
    parts = re.fullmatch(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)(?:[T ]00:00(?::00)?Z?)?", text.strip())
    try:
        if parts:
            return datetime.date(*map(int, parts.groups()))
    except ValueError:
        pass
    raise ValueError(f"`{text}` is not a date; write it as year-month-day, such as 2027-03-31")

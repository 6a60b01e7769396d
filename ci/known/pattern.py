"""The ways in which an entry names tests: an id, a glob, or a `pytest -k` keyword within a file."""

import fnmatch
import functools
import posixpath
import re
from collections.abc import Iterator
from typing import Literal

from msgspec import Struct

from ci.model import file_of

MAX_PATTERN = 10_000

_SPECIAL = re.compile(r"(\\[*?]|[*?])")
_OTHER_SYNTAX = re.compile(r"[{}^$|\]]")


class Pattern(Struct, frozen=True, gc=False):
    """Selects tests. `id` takes in the tests below it, as on pytest's command line, and `exact` does not."""

    kind: Literal["id", "exact", "glob", "keyword"]
    text: str
    file: str = ""  # where a keyword applies
    loose: bool = False  # `file` and the ids may start from different folders, so their ends are compared

    def __str__(self) -> str:
        return f"{self.file} -k {self.text}" if self.kind == "keyword" and self.text else self.text or self.file

    def selects(self, test: str) -> bool:
        """Whether it names this test, or this file that was skipped or not collected."""
        if self.kind == "keyword":
            return self._in_file(test) and (not self.text or self._has_keyword(test))
        if self.kind == "glob":
            return any(matches(self.text, scope) for scope in scopes(test))
        return self.text == test if self.kind == "exact" else self.text in scopes(test)

    def literals(self) -> list[str]:
        """Texts that the id of every selected test holds, in some letter case."""
        if self.kind == "keyword":
            return [self.text or posixpath.basename(self.file)]
        return [piece for piece in _SPECIAL.split(self.text)[::2] if piece] or [""]

    def _in_file(self, test: str) -> bool:
        file = file_of(test)
        if self.loose:
            ours, theirs = ("/" + re.sub(r"^(\.\./)+", "", path) for path in (self.file, file))
            return ours.endswith(theirs) or theirs.endswith(ours)
        return self.file in (file, ".") or test.startswith((f"{self.file}/", f"{self.file}::"))

    def _has_keyword(self, test: str) -> bool:
        """pytest looks in the name of each folder, file, class and function, never across two of them."""
        file, _, rest = test.lower().partition("::")
        function, bracket, parameters = rest.partition("[")
        *classes, name = function.split("::")
        names = [*file.split("/"), *classes, name + bracket + parameters]
        return bool(rest) and any(self.text.lower() in each for each in names)


def parse_pattern(written: str, *, exact: bool = False) -> Pattern:
    """An id or a glob as `known.yaml` has it, or a `ValueError` that says what is wrong with it."""
    _check_size(text := written.strip())
    if exact:
        return Pattern("exact", text)
    file, separator, rest = text.partition("::")
    if ".py" in file:
        file = re.sub(r"\\(?![*?])", "/", file).removeprefix("./")
        text = file + separator + rest if rest else file
    if rest or ".py" in file:
        _check_syntax(text)
    if {"*", "?"} & set(_SPECIAL.findall(text)):
        return Pattern("glob", text)
    return Pattern("id", re.sub(r"\\(?=[*?])", "", text))


def keyword_pattern(file: str, keyword: str, *, loose: bool = False) -> Pattern:
    """An item of a skip list. One that names its own file and ends in `.py::` stands for the whole file."""
    _check_size(keyword := keyword.strip())
    _check_size(file.strip())
    file = list_key(file)
    if keyword.endswith(".py::") and file.lower().endswith(keyword.removesuffix("::").lower()):
        return whole_file(file, loose=loose)
    return Pattern("keyword", keyword, file, loose)


def whole_file(file: str, *, loose: bool = False) -> Pattern:
    """The file itself, and every test in it."""
    return Pattern("keyword", "", file, loose)


@functools.lru_cache(maxsize=1024)
def list_key(written: str) -> str:
    """A skip list's key, spelled as the file part of an id."""
    return posixpath.normpath(written.replace("\\", "/"))


def escape(text: str) -> str:
    """The glob that matches `text` alone."""
    return re.sub(r"(?=[*?])", r"\\", text)


def matches(glob: str, text: str) -> bool:
    """`*` is any text and `?` any character, unless a backslash comes before it. Brackets are themselves."""
    if "*" not in glob or "?" in glob or "\\" in glob:
        return _compiled(glob).match(text) is not None
    # Most globs are tried on a few tests only, for which compiling them would be most of the cost.
    first, *middle, last = glob.split("*")
    at, end = len(first), len(text) - len(last)
    for piece in middle:
        if (at := text.find(piece, at, end)) < 0:
            return False
        at += len(piece)
    return at <= end and text.startswith(first) and text.endswith(last)


def scopes(test: str) -> Iterator[str]:
    """The id, then the function without its parameters, its classes and its file."""
    yield test
    file, _, rest = test.partition("::")
    if rest:
        name, bracket, _ = rest.partition("[")
        if bracket:
            yield f"{file}::{name}"
        while name := name.rpartition("::")[0]:
            yield f"{file}::{name}"
        yield file


def _check_size(text: str) -> None:
    if not text:
        raise ValueError("an empty pattern would select every test")
    if len(text) > MAX_PATTERN:
        raise ValueError(f"a pattern is longer than the limit of {MAX_PATTERN:,} characters")


def _check_syntax(text: str) -> None:
    """Only for pytest's ids: a ctest name may hold anything."""
    name, bracket, parameters = text.partition("[")
    if bracket and "]" not in parameters and "*" not in parameters:
        raise ValueError(f"`{text}` has a `[` that is never closed; end it with `]` or `*`")
    if found := _OTHER_SYNTAX.search(name):
        raise ValueError(f"`{found[0]}` in `{text}` is not glob syntax; only `*` and `?` are wildcards")


@functools.cache
def _compiled(glob: str) -> re.Pattern[str]:
    return re.compile(fnmatch.translate(re.sub(r"\\([*?])|(\[)", r"[\1\2]", glob)))

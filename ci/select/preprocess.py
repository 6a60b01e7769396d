"""Turns C++ files into tokens, with the repository's own macros expanded.

No compiler, flags or upstream headers are at hand. So every branch of an `#if` is kept, a macro with several
definitions expands to all of them, and upstream's macros stay as they are written.
"""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import NamedTuple

from ci.text.decode import to_text

MAX_BYTES = 8 * 2**20
MAX_TOKENS = 2_000_000  # that the macros of one file may make
MAX_NESTING = 64  # of macros

# PyTorch's macros that register code. They are never expanded, even where a backend defines its own.
STUB = re.compile(r"(ALSO_)?REGISTER_(\w+_)?DISPATCH|(DEFINE|DECLARE)_DISPATCH")
STRUCTURED = re.compile(r"TORCH_(IMPL|META|PRECOMPUTE_META)_FUNC2?")
LIBRARY = re.compile(r"(STABLE_)?TORCH_LIBRARY(_IMPL|_FRAGMENT)?")

ASIDE = "#~"  # before a token that counts for its name, but not for the structure
DEPTH = {"(": 1, "[": 1, "{": 1, ")": -1, "]": -1, "}": -1}

# Each of these may end unclosed, so that no text is scanned twice.
_LITERAL = r"""\d[\w.]*(?:'\w[\w.]*)*|"(?:[^"\\\n]|\\.)*"?|'(?:[^'\\\n]|\\.)*'?"""
_HIDES_CODE = re.compile(
    rf'//[^\n]*|/\*.*?(?:\*/|\Z)|(?:u8|[uUL])?R"([^\s()]{{0,16}})\(.*?(?:\)\1"|\Z)|{_LITERAL}|\w+', re.S
)
_TOKEN = re.compile(rf"{_LITERAL}|\w+|::|->|##|\.\.\.|&&|\|\||\+\+|--|<<=|>>=|<<|[-+*/%&|^!=<>]=|\S")
_DIRECTIVE = re.compile(r"^[ \t]*#[ \t]*(\w*)(.*)", re.M)
_DEFINE = re.compile(r"\s*(\w*)(\([^)]*\))?(.*)")


class SourceError(Exception):
    """A file cannot be read as C++. The message says why."""


class Macro(NamedTuple):
    """One `#define`."""

    name: str
    parameters: tuple[str, ...] | None
    body: tuple[str, ...]


class Source(NamedTuple):
    """A preprocessed file. Each `#if`, `#else` and `#endif` is one token, which starts with `#`."""

    tokens: list[str]
    macros: list[Macro]  # that it defines
    expanded: set[str]  # the names of the macros that it used
    directives: list[str]  # all others, such as `#include` and `#pragma`
    error: str = ""  # why it could not be read; `tokens` are then as written


_Macros = dict[str, tuple[Macro, ...]]


class Preprocessor:
    """The C++ files of one revision. Include paths are not known, so a name matches each file that ends that way."""

    def __init__(self, files: Collection[str], read: Callable[[str], bytes | None]) -> None:
        self.files = frozenset(files)
        self._read = read
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for path in sorted(files):
            self._by_name[posixpath.basename(path)].append(path)
        self._pieces: dict[str, list[str]] = {}
        self._closures: dict[str, frozenset[str]] = {}
        self._exports: dict[str, _Macros] = {}

    def resolve(self, path: str, include: str) -> list[str]:
        """The repository's files that `#include` may mean in the file `path`."""
        name = include.strip().strip('<>"')
        beside = posixpath.normpath(posixpath.join(posixpath.dirname(path), name))
        if beside in self.files and '"' in include:
            return [beside]
        tail = "/" + re.sub(r"^(\.\./)+", "", posixpath.normpath(name))
        return [each for each in self._by_name.get(posixpath.basename(name), ()) if f"/{each}".endswith(tail)]

    def closure(self, path: str) -> frozenset[str]:
        """The file and all that it includes."""
        if path not in self._closures:
            found, waiting = {path}, [path]
            for each in waiting:
                for word, rest, _ in self._directives(each):
                    if word == "include":
                        waiting += (new := [name for name in self.resolve(each, rest) if name not in found])
                        found.update(new)
            self._closures[path] = frozenset(found)
        return self._closures[path]

    def source(self, path: str) -> Source:
        """The file's tokens."""
        source = Source([], [], set(), [])
        macros: _Macros = {}
        expand = _Expander(macros, source.expanded).expand
        branches: list[list[int]] = []  # for each open `#if`, where each of its branches starts
        tokens = source.tokens
        try:
            if not self._split(path):
                raise SourceError(f"it is a link, unreadable, or larger than {MAX_BYTES >> 20} MiB")
            tokens += expand(_TOKEN.findall(self._split(path)[0]))
            for word, rest, code in self._directives(path):
                if word.startswith(("if", "el", "endif")):
                    if word.startswith("if"):
                        branches.append([])
                    elif not branches:
                        raise SourceError(f"#{word} has no #if")
                    branches[-1].append(len(tokens))
                    words = _TOKEN.findall(rest)
                    tokens.append(" ".join([f"#{word}", *words, *expand(words), *(str(w in macros) for w in words)]))
                    if word == "endif":
                        _balance(tokens, branches.pop())
                elif word == "define":
                    source.macros.append(_macro(rest))
                elif word == "include" and rest.strip()[:1] not in ("<", '"'):
                    raise SourceError("a macro names a file that it includes")
                elif word == "pragma" and rest.strip() != "once":
                    tokens.append(" ".join(["#pragma", *expand(_TOKEN.findall(rest))]))
                elif word not in ("undef", "pragma"):
                    source.directives.append(f"#{word} {rest.strip()}")
                self._obey(path, word, rest, macros)
                tokens += expand(_TOKEN.findall(code))
        except (SourceError, RecursionError) as error:
            return Source(_TOKEN.findall(" ".join(self._split(path))), [], set(), [], str(error))
        return source

    def _obey(self, path: str, word: str, rest: str, macros: _Macros) -> None:
        """Changes `macros` as one directive does."""
        added: _Macros = {}
        if word == "define":
            macro = _macro(rest)
            if not any(pattern.fullmatch(macro.name) for pattern in (STUB, STRUCTURED, LIBRARY)):
                added = {macro.name: (macro,)}
        elif word == "undef":
            macros.pop(rest.strip(), None)
        elif word == "include":
            for header in self.resolve(path, rest):
                added |= self._exported(header)
        for name, each in added.items():
            macros[name] = tuple(dict.fromkeys(macros[name] + each)) if name in macros else each

    def _exported(self, path: str) -> _Macros:
        if path not in self._exports:
            macros = self._exports[path] = {}
            for word, rest, _ in self._directives(path):
                self._obey(path, word, rest, macros)
        return self._exports[path]

    def _directives(self, path: str) -> Iterator[tuple[str, str, str]]:
        """Each directive's word, the rest of its line, and the code up to the next."""
        pieces = self._split(path)
        return zip(pieces[1::3], pieces[2::3], pieces[3::3], strict=True)

    def _split(self, path: str) -> list[str]:
        if path not in self._pieces:
            data = self._read(path)
            self._pieces[path] = [] if data is None or len(data) > MAX_BYTES else _DIRECTIVE.split(_code(data))
        return self._pieces[path]


def closing(tokens: Sequence[str], start: int) -> int:
    """The index of the bracket that closes the one at `start`."""
    depth = 0
    for index in range(start, len(tokens)):
        if tokens[index] in DEPTH:
            depth += DEPTH[tokens[index]]
            if not depth:
                return index
    raise SourceError(f"a `{tokens[start]}` is never closed")


def arguments(tokens: Sequence[str], start: int) -> tuple[list[list[str]], int]:
    """The arguments of the call whose `(` is at `start`, and the index after it."""
    found: list[list[str]] = [[]]
    depth, end = 0, closing(tokens, start)
    for token in tokens[start + 1 : end]:
        depth += (token == "(") - (token == ")")
        if token == "," and not depth:
            found.append([])
        else:
            found[-1].append(token)
    return found, end + 1


def _code(data: bytes) -> str:
    """The text without comments, and with each directive and string on one line."""

    def visible(match: re.Match[str]) -> str:
        if match[1] is not None:
            return '"' + re.sub(r'["\\\n]', " ", match[0]) + '"'
        return " " if match[0][0] == "/" else match[0]

    text = to_text(data).replace("\r\n", "\n")
    return _HIDES_CODE.sub(visible, text.replace("\\\n", ""))


def _macro(text: str) -> Macro:
    name, parameters, body = next(_DEFINE.finditer(text)).groups()
    names = tuple(re.findall(r"\w+(?: *\.\.\.)?|\.\.\.", parameters)) if parameters else None
    return Macro(name, names, tuple(_TOKEN.findall(body)))


def _balance(tokens: list[str], starts: list[int]) -> None:
    """Where each branch of an `#if` opens or closes the same brackets, lets only the first branch's count."""
    first, *others = (range(start, end) for start, end in zip(starts, starts[1:], strict=False))  # noqa: RUF007
    if others and (depth := sum(DEPTH.get(tokens[index], 0) for index in first)):
        for branch in others:
            if sum(DEPTH.get(tokens[index], 0) for index in branch) == depth:
                for index in branch:
                    tokens[index] = tokens[index] if tokens[index][0] == "#" else ASIDE + tokens[index]


class _Expander:
    def __init__(self, macros: _Macros, used: set[str]) -> None:
        self._macros = macros
        self._used = used
        self._made = 0

    def expand(self, tokens: Sequence[str], active: tuple[str, ...] = (), depth: int = 0) -> list[str]:
        """`tokens` with each macro replaced, apart from the `active` ones, which are being replaced already."""
        if depth > MAX_NESTING or self._made > MAX_TOKENS:
            raise SourceError(f"its macros nest over {MAX_NESTING} deep or make over {MAX_TOKENS:,} tokens")
        result: list[str] = []
        done = 0
        for index in [index for index, token in enumerate(tokens) if token in self._macros]:
            name = tokens[index]
            if index < done or name in active:
                continue
            given: list[list[str]] = []
            end = index + 1
            if self._macros[name][0].parameters is not None:
                if end == len(tokens) or tokens[end] != "(":
                    continue
                given, end = arguments(tokens, end)
            self._used.add(name)
            result += tokens[done:index]
            for macro in self._macros[name]:
                body = self._substitute(macro, given, active, depth + 1)
                result += self.expand(body, (*active, name), depth + 1)
            done = end
        return [*result, *tokens[done:]]

    def _substitute(self, macro: Macro, given: list[list[str]], active: tuple[str, ...], depth: int) -> list[str]:
        values: dict[str, list[str]] = {}
        for n, name in enumerate(macro.parameters or ()):
            taken = given[n:] if name.endswith("...") else given[n : n + 1]
            values[name.rstrip(". ") or "__VA_ARGS__"] = [token for each in taken for token in (",", *each)][1:]
        self._made += 20  # So that macros which make nothing run out too.
        result: list[str] = []
        left: list[str] = []
        for before, token, after in zip(("", *macro.body), macro.body, (*macro.body[1:], ""), strict=False):
            if token in ("#", "##"):
                continue
            piece = values.get(token, [token])
            if before == "#":
                piece = ['"' + "".join(piece).replace('"', "").replace("\\", "") + '"']
            elif token in values and "##" not in (before, after):
                piece = self.expand(piece, active, depth)
            if before == "##" and left and piece:
                piece = [*_TOKEN.findall(result.pop() + piece[0]), *piece[1:]]
            left = piece or (left if before == "##" else [])
            result += piece
            self._made += len(piece)
            if self._made > MAX_TOKENS:
                break  # The expansion that follows refuses.
        return result

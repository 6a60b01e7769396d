"""Reads a Python file that assigns `skip_dict`, without running it, and with its comments as reasons."""

import ast
import bisect
import functools
import io
import re
import tokenize
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ci.errors import InputError
from ci.text.decode import to_text

NAME = "skip_dict"
MAX_BYTES = 4 * 2**20
MAX_ITEMS = 200_000  # once names are filled in; a hundred characters of a joined string count as one
MAX_REASON = 2000

_LINK = re.compile(r"https?://[^\s<>\"'`)\]]*[^\s<>\"'`)\].,;:]|(?<![\w/&.-])(?:[\w-]+/[\w.-]+)?#\d+\b")
_COMMENTED_OUT = re.compile(r"""f?(["'])[^"']*\1 *(?:,|:.*|,? *#.*)?|[)\]],?""")


class SkipPattern(NamedTuple):
    """One string of a key's list."""

    pattern: str
    line: int
    start: int  # the line of the first item with the same comment
    reason: str
    links: tuple[str, ...]
    fused: bool  # written as several strings with no comma between them


class SkipKey(NamedTuple):
    """One test file, and what is skipped in it."""

    file: str
    line: int
    items: tuple[SkipPattern, ...]
    bare: bool  # its value is a string, not a list of them
    replaced_on: int | None  # the line where the same key comes again, which Python lets win


def parse_skip_list(data: bytes, name: str) -> list[SkipKey]:
    """The keys in the file's order, or an `InputError` with the line that cannot be read without running it."""
    if len(data) > MAX_BYTES:
        raise InputError(name, f"larger than the limit of {MAX_BYTES >> 20} MiB")
    try:
        source = re.sub(r"\r\n?", "\n", to_text(data))
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about escapes such as the one in "nn\pooling.py"
            module = ast.parse(source)
        pairs = _Evaluator(name).skip_dict(module)
        layout = _Layout(source)
    except SyntaxError as error:
        raise InputError(name, f"not valid Python: {error.msg}", error.lineno or 1) from error
    except (ValueError, tokenize.TokenError) as error:
        raise InputError(name, f"not Python text: {error}", 1) from error
    except (RecursionError, MemoryError) as error:
        raise InputError(name, "nested too deeply to read", 1) from error
    last = {pair.key.text: pair for pair in pairs}
    return [
        SkipKey(
            file=pair.key.text,
            line=pair.key.node.lineno,
            items=tuple(layout.items(pair)),
            bare=isinstance(pair.value, _String),
            replaced_on=None if last[pair.key.text] is pair else last[pair.key.text].key.node.lineno,
        )
        for pair in pairs
    ]


@functools.lru_cache(maxsize=1024)
def _links_in(text: str) -> tuple[str, ...]:
    """The addresses and issue numbers in `text`, as they are written."""
    return tuple(dict.fromkeys(_LINK.findall(text)))


@dataclass(frozen=True)
class _String:
    text: str
    node: ast.expr


@dataclass(frozen=True)
class _Pair:
    key: _String
    value: _String | Sequence[_String] | None


@dataclass(frozen=True)
class _Table:
    pairs: list[_Pair]


_Value = _String | Sequence[_String] | _Table | None


class _Evaluator:
    """Knows strings, f-strings, lists, dicts, `+`, `*`, `**`, and names that are plainly assigned such values."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._values: dict[str, _Value | InputError] = {}
        self._mutable: set[str] = set()  # the names of lists and dicts
        self._spent = 0

    def skip_dict(self, module: ast.Module) -> list[_Pair]:
        for statement in module.body:
            self._follow(statement)
        table = self._values.get(NAME)
        if isinstance(table, InputError):
            raise table
        if not isinstance(table, _Table):
            raise InputError(self._name, f"it assigns no dict to `{NAME}`", 1)
        return table.pairs

    def _follow(self, statement: ast.stmt) -> None:
        match statement:
            case (
                ast.Assign(targets=[ast.Name(id=target)], value=node)
                | ast.AnnAssign(target=ast.Name(id=target), value=ast.expr() as node)
            ):
                try:
                    self._values[target] = value = self._value(node)
                    (self._mutable.add if isinstance(value, list | _Table) else self._mutable.discard)(target)
                except InputError as error:
                    self._distrust(statement)
                    self._values[target] = error
            case _:
                self._distrust(statement)

    def _distrust(self, statement: ast.stmt) -> None:
        """A statement that is not understood may rebind any name in it, and change any list or dict through one."""
        for node in ast.walk(statement):
            if isinstance(node, ast.alias):
                self._values[node.asname or node.name] = self._refusal(statement)
            elif isinstance(node, ast.Name):
                if node.id in self._mutable:
                    self._values |= dict.fromkeys(self._mutable, self._refusal(statement))
                    self._mutable.clear()
                elif not isinstance(node.ctx, ast.Load):
                    self._values[node.id] = self._refusal(statement)

    def _value(self, node: ast.expr) -> _Value:
        match node:
            case ast.Constant(value=None):
                return None
            case ast.Constant(value=str(text)):
                if re.search("[\\ud800-\\udfff]", text):
                    raise InputError(self._name, "this string holds half of a surrogate pair", node.lineno)
                return _String(text, node)
            case ast.Name(id=name) if name in self._values:
                if isinstance(value := self._values[name], InputError):
                    raise value
                return value
            case ast.FormattedValue(value=inner, conversion=-1, format_spec=None):
                return self._text(inner)
            case ast.JoinedStr(values=parts):
                return self._joined(parts, node)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return self._sum(self._value(left), self._value(right), node)
            case ast.Tuple(elts=elements) | ast.List(elts=elements) | ast.Set(elts=elements):
                items = [item for element in elements for item in self._spread(element)]
                return tuple(items) if isinstance(node, ast.Tuple) else items
            case ast.Dict(keys=keys, values=values):
                return _Table([pair for each in zip(keys, values, strict=True) for pair in self._pairs(*each)])
        raise self._refusal(node)

    def _text(self, node: ast.expr) -> _String:
        if not isinstance(value := self._value(node), _String):
            raise InputError(self._name, "expected a string", node.lineno)
        return value

    def _joined(self, parts: Sequence[ast.expr], node: ast.expr) -> _String:
        texts = [self._text(part).text for part in parts]
        self._spend(sum(map(len, texts)) // 100, node)
        return _String("".join(texts), node)

    def _sum(self, left: _Value, right: _Value, node: ast.expr) -> _Value:
        if isinstance(left, _String) and isinstance(right, _String):
            self._spend((len(left.text) + len(right.text)) // 100, node)
            return _String(left.text + right.text, node)
        if isinstance(left, Sequence) and isinstance(right, Sequence):
            self._spend(len(left) + len(right), node)
            return [*left, *right]
        raise self._refusal(node)

    def _spread(self, element: ast.expr) -> Sequence[_String]:
        if not isinstance(element, ast.Starred):
            return [self._text(element)]
        if not isinstance(value := self._value(element.value), Sequence):
            raise self._refusal(element)
        self._spend(len(value), element)
        return value

    def _pairs(self, key: ast.expr | None, node: ast.expr) -> list[_Pair]:
        value = self._value(node)
        if key is None and isinstance(value, _Table):
            pairs = value.pairs
        elif key is not None and not isinstance(value, _Table):
            pairs = [_Pair(self._text(key), value)]
        else:
            raise InputError(self._name, "expected a list of strings, or None", node.lineno)
        self._spend(sum(len(pair.value) + 1 if isinstance(pair.value, Sequence) else 1 for pair in pairs), node)
        return pairs

    def _spend(self, items: int, node: ast.expr) -> None:
        """A few lines that double a list again and again must not fill the memory."""
        self._spent += items
        if self._spent > MAX_ITEMS:
            raise InputError(self._name, f"past the limit of {MAX_ITEMS:,} items", node.lineno)

    def _refusal(self, node: ast.expr | ast.stmt) -> InputError:
        cause = f"`{NAME}` cannot be read without running this; write it as plain strings, tuples and lists"
        return InputError(self._name, cause, node.lineno)


class _Layout:
    """Where the comments, the blank lines and the string tokens are."""

    def __init__(self, source: str) -> None:
        self._lines = source.split("\n")
        self._alone: dict[int, str] = {}  # comments on lines of their own
        self._trailing: dict[int, str] = {}
        self._fusions: list[tuple[int, int]] = []  # where a string follows another with nothing between
        # A list that has a name may be used under many keys.
        self._above, self._around = functools.cache(self._comments_above), functools.cache(self._comments_around)
        previous = ""
        for token in tokenize.generate_tokens(io.StringIO(source).readline):
            kind, (row, column) = tokenize.tok_name[token.type], token.start
            if kind == "COMMENT":
                text = re.sub(r"^#+(?!\d)", "", token.string).strip()
                comments = self._trailing if self._lines[row - 1][:column].strip() else self._alone
                comments[row] = "" if _COMMENTED_OUT.fullmatch(text) else " ".join(text.split())
            elif kind != "NL":
                if kind in ("STRING", "FSTRING_START") and previous in ("STRING", "FSTRING_END"):
                    self._fusions.append((row, len(self._lines[row - 1][:column].encode())))
                previous = kind

    def items(self, pair: _Pair) -> Iterator[SkipPattern]:
        """A comment holds for the items below it, up to the next comment or blank line.

        One above or beside the key holds for the first group, and for the items that have no other.
        """
        texts = [pair.value] if isinstance(pair.value, _String) else pair.value or ()
        row = pair.key.node.lineno
        beside = "" if texts and texts[0].node.lineno == row else self._trailing.get(row, "")
        heading = _join(self._above(row), beside)
        group, start, previous = heading, 0, 0
        for text in texts:
            first, last = text.node.lineno, text.node.end_lineno or text.node.lineno
            own = self._above(first) if first not in (row, previous) else ""
            if own or not start or (first != previous and not self._lines[first - 2].strip()):
                group, start = (own or heading) if start else _join(heading, own), first
            within, ends = self._around(first, last)
            reason = _join(group, within, ends)
            yield SkipPattern(
                text.text, first, first if ends else start, reason, _links_in(reason), self._is_fused(text.node)
            )
            group, previous = within or group, last

    def _comments_around(self, first: int, last: int) -> tuple[str, str]:
        """The comments between the lines of one item, and those at their ends."""
        within = _join(*(self._alone.get(line, "") for line in range(first, last)))
        return within, _join(*(self._trailing.get(line, "") for line in range(first, last + 1)))

    def _comments_above(self, row: int) -> str:
        """The comments between a line and the code before it."""
        top = row - 1
        while top in self._alone or (top > 0 and not self._lines[top - 1].strip()):
            top -= 1
        return _join(*(self._alone.get(line, "") for line in range(top + 1, row))) if top else ""

    def _is_fused(self, node: ast.expr) -> bool:
        begin, end = (node.lineno, node.col_offset), (node.end_lineno or 0, node.end_col_offset or 0)
        return bisect.bisect_right(self._fusions, begin) < bisect.bisect_left(self._fusions, end)


def _join(*parts: str) -> str:
    return " ".join(filter(None, parts))[:MAX_REASON]

"""Adds entries to the text of `known.yaml` and takes them out, leaving every other byte as it is."""

import itertools
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any

import yaml

from ci.config.known import VERSION
from ci.errors import InputError
from ci.formats.document import compose
from ci.known.entry import Entry
from ci.known.file import child, parse_known
from ci.known.pattern import Pattern, parse_pattern
from ci.text.decode import to_text

Span = tuple[int, int]

_LINE_END = re.compile("\r\n|[\r\n\x85\u2028\u2029]")  # as YAML counts them
_NULL = "tag:yaml.org,2002:null"


def with_entries(data: bytes, name: str, more: Sequence[Entry]) -> bytes:
    """`data` with `more` after its last entry."""
    old, text = parse_known(data, name), _YamlText(data, name)
    listed = child(text.root, "entries")
    if isinstance(listed, yaml.SequenceNode) and listed.value and not listed.flow_style:
        at, indent = text.lines_of(listed.value[-1])[1], text.indent(listed.value[-1])
        at = len(text.text) if text.only_comments_from(at) else at
        edited = text.inserted(at, _dump(more, indent))
    elif listed is None:
        header = "" if child(text.root, "version") else f"version: {VERSION}\n"
        edited = text.inserted(len(text.text), f"{header}entries:\n{_dump(more, '  ')}")
    elif not old:
        start, end = text.offset(listed.start_mark), text.offset(listed.end_mark)
        kept = len(text.text[:start].rstrip(" "))
        edited = text.inserted(text.next_line(end), _dump(more, "  "))
        edited = edited[:kept] + edited[end:]
    else:
        raise InputError(name, "write each entry after a `- ` of its own, so that more can be added")
    return text.checked(edited, [*old, *as_stored(more, name)])


def without_entries(data: bytes, name: str, gone: Collection[int]) -> bytes:
    """`data` without the patterns at these places of `parse_known`'s list, and without entries that they empty."""
    old, text = parse_known(data, name), _YamlText(data, name)
    listed, places = child(text.root, "entries"), itertools.count()
    spans: list[Span] = []
    emptied = []
    for entry in _items(listed):
        patterns = child(entry, "keywords") if _items(child(entry, "keywords")) else child(entry, "tests")
        doomed = [pattern for pattern in _items(patterns) if next(places) in gone]
        if len(doomed) == len(_items(patterns)):
            emptied.append(entry)
        else:
            spans += text.spans(patterns, doomed)
    spans += text.spans(listed, emptied)
    return text.checked(text.without(spans), [entry for at, entry in enumerate(old) if at not in gone])


def as_stored(entries: Sequence[Entry], name: str) -> list[Entry]:
    """`entries` as they would be read back from the file."""
    return parse_known(f"entries:\n{_dump(entries, '  ')}".encode(), name)


def _dump(entries: Sequence[Entry], indent: str) -> str:
    """`entries` as items of a YAML list. Neighbours that differ only in their pattern share an item."""
    items = []
    for shared, group in itertools.groupby(entries, key=_shared):
        selection = "keywords" if "file" in shared else "tests"
        head = {"file": shared["file"]} if "file" in shared else {}
        items.append(head | {selection: [entry.pattern.text or entry.pattern.file for entry in group]} | shared)
    literal = r"\xa0" not in repr(items)  # A no-break space is read as a space unless it is escaped.
    text: str = yaml.dump(items, Dumper=_Dumper, sort_keys=False, allow_unicode=literal, width=10**6)
    return "".join(f"{indent}{line}\n" for line in text.split("\n")[:-1])


def _shared(entry: Entry) -> dict[str, Any]:
    pattern = entry.pattern
    values = {
        "file": pattern.file if pattern.text else "",
        "exact": pattern.kind == "exact" and _would_select_more(pattern.text),
        "platforms": entry.platforms,
        "suites": entry.suites,
        "signature": _one_or_list(entry.signatures),
        "versions": dict(entry.versions),
        "skip": entry.skip,
        "reason": entry.reason,
        "issue": _one_or_list(entry.links),
        "added": entry.added,
        "expires": entry.expires,
    }
    return {key: value for key, value in values.items() if value}


def _would_select_more(test: str) -> bool:
    try:
        return test.endswith(".py") or parse_pattern(test) != Pattern("id", test)
    except ValueError:
        return True


def _one_or_list(values: Sequence[str]) -> str | list[str]:
    return values[0] if len(values) == 1 else list(values)


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def ignore_aliases(self, data: object) -> bool:
        return True


_Dumper.add_representer(tuple, lambda dumper, names: dumper.represent_sequence("tag:yaml.org,2002:seq", names, True))


def _items(node: yaml.Node | None) -> list[yaml.Node]:
    """As the reader sees a list: a single value stands for a list of one, and empty items are left out."""
    items = node.value if isinstance(node, yaml.SequenceNode) else [node] if node else []
    return [item for item in items if item.tag != _NULL]


class _YamlText:
    """The file's characters, and where its nodes are among them."""

    def __init__(self, data: bytes, name: str) -> None:
        self._name = name
        self.text = to_text(data)
        if not data.endswith(self.text.encode()):
            raise InputError(name, "save this file as UTF-8, so that it can be edited")
        self._bom = data.removesuffix(self.text.encode()) if self.text else b""
        self.root = compose(self.text.encode(), name)
        self._starts = [0, *(end.end() for end in _LINE_END.finditer(self.text)), len(self.text)]
        self._newline = "\r\n" if "\r\n" in self.text else "\n"

    def offset(self, mark: Any) -> int:
        return min(self._starts[mark.line] + int(mark.column), len(self.text))

    def next_line(self, at: int) -> int:
        end = _LINE_END.search(self.text, at)
        return end.end() if end else len(self.text)

    def only_comments_from(self, at: int) -> bool:
        return all(line.strip()[:1] in ("", "#") for line in _LINE_END.split(self.text[at:]))

    def indent(self, item: yaml.Node) -> str:
        line = self._line(self._dash(item))
        return line[: len(line) - len(line.lstrip(" "))]

    def lines_of(self, item: yaml.Node) -> Span:
        """An item of a block list. Comments after it that are indented no further than it belong to what follows."""
        first, last = self._dash(item), item.end_mark.line
        if not self.text[self._starts[last] : self.offset(item.end_mark)].strip():
            last -= 1
        outside = re.compile(rf"\s*$| {{0,{item.start_mark.column}}}#")
        while last > first and outside.match(self._line(last)):
            last -= 1
        return self._starts[first], self._starts[last + 1]

    def spans(self, listed: yaml.Node | None, doomed: Sequence[yaml.Node]) -> Iterator[Span]:
        """What to cut for these items of a list."""
        if not isinstance(listed, yaml.SequenceNode):
            yield from ((self._starts[item.start_mark.line], self.lines_of(item)[1]) for item in doomed)
        else:
            yield from map(self._flow_span if listed.flow_style else self.lines_of, doomed)

    def inserted(self, at: int, lines: str) -> str:
        head = self.text[:at]
        lines = ("\n" if head and head[-1] not in "\r\n" else "") + lines
        return head + lines.replace("\n", self._newline) + self.text[at:]

    def without(self, spans: Sequence[Span]) -> str:
        kept, at = [], 0
        for start, end in sorted(spans):
            kept.append(self.text[at:start])
            at = max(at, end)
        return "".join([*kept, self.text[at:]])

    def checked(self, edited: str, wanted: Sequence[Entry]) -> bytes:
        """The edited file, once it has been read back and holds just what it should."""
        data = self._bom + edited.encode()
        try:
            if list(map(_meaning, parse_known(data, self._name))) == list(map(_meaning, wanted)):
                return data
        except InputError:
            pass
        cause = "this edit would alter other entries, as with YAML anchors; the file is untouched, so edit it yourself"
        raise InputError(self._name, cause)

    def _flow_span(self, item: yaml.Node) -> Span:
        """The item with its comma, or its whole line where it has one to itself."""
        start, end = self.offset(item.start_mark), self.offset(item.end_mark)
        line = self._starts[item.start_mark.line]
        before, after = self.text[line:start], self.text[end : self.next_line(end)]
        if not before.strip() and re.fullmatch(r"[\s,]*(#.*)?\s*", after):
            return line, end + len(after)
        comma = re.match(r" *, *", after)
        return (start, end + comma.end()) if comma else (line + len(before.rstrip(", ")), end)

    def _dash(self, item: yaml.Node) -> int:
        row: int = item.start_mark.line
        return next((at for at in range(row, -1, -1) if self._line(at).lstrip().startswith("-")), row)

    def _line(self, row: int) -> str:
        return self.text[self._starts[row] : self._starts[row + 1]]


def _meaning(entry: Entry) -> tuple[object, ...]:
    return entry.effect, entry.reason, entry.links, entry.added

"""Reads a YAML file into typed records, and says on which line of which file it is wrong."""

import difflib
import functools
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Generic, TypeVar, cast

import msgspec
import yaml
from msgspec import inspect

from ci.errors import InputError
from ci.text.decode import to_text

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 50
MAX_VALUES = 2_000_000  # after aliases are expanded

T = TypeVar("T")
KeyPath = tuple[str | int, ...]

# Written relative to the file that holds it; read as `resolve` gives it.
FilePath = Annotated[str, msgspec.Meta(extra={"path": True})]
# Marks a field that the loader fills and users do not write.
Internal = msgspec.Meta(extra={"internal": True})

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_NULL = "tag:yaml.org,2002:null"
_MERGE = "tag:yaml.org,2002:merge"
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


class Section(msgspec.Struct, frozen=True, kw_only=True, rename="kebab", omit_defaults=True):
    """Base of what users write. A `ValueError` from `__post_init__` is reported with the section's line."""


class Document(Generic[T]):
    """A decoded file, which still knows where each value stood."""

    def __init__(self, root: yaml.Node, kind: type[T]) -> None:
        self._nodes: dict[KeyPath, yaml.Node] = {(): root}
        self.value: T = self._decode(root, _type_info(cast(Any, kind)), ())

    def line(self, place: KeyPath) -> int:
        """The line of the value at `place`, a path of keys as users write them and list positions."""
        return int(self._nearest(place).start_mark.line) + 1

    def error(self, place: KeyPath, cause: str) -> InputError:
        """An error about the value at `place`, for the caller to raise."""
        label = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
        return error_at(self._nearest(place), f"{label}: {cause}" if label else cause)

    def _nearest(self, place: KeyPath) -> yaml.Node:
        while place not in self._nodes:
            place = place[:-1]
        return self._nodes[place]

    def _decode(self, node: yaml.Node, kind: inspect.Type, place: KeyPath) -> Any:
        self._nodes.setdefault(place, node)
        if isinstance(kind, inspect.Metadata):
            value = self._decode(node, kind.type, place)
            return resolve(Path(node.start_mark.name).parent, value) if _marked(kind, "path") else value
        if isinstance(kind, inspect.UnionType):
            options = [option for option in kind.types if not isinstance(option, inspect.NoneType)]
            if node.tag == _NULL and len(options) < len(kind.types):
                return None
            nested = (inspect.StructType, inspect.DictType)
            fitting = [each for each in options if isinstance(each, nested) == isinstance(node, yaml.MappingNode)]
            return self._decode(node, (fitting or options)[0], place)
        if isinstance(kind, inspect.StructType):
            return self._section(node, kind, place)
        if isinstance(kind, inspect.DictType):
            pairs = self._pairs(node, place)
            return {key: self._decode(value, kind.value_type, (*place, key)) for key, value in pairs.items()}
        if isinstance(kind, inspect.VarTupleType):
            items = node.value if isinstance(node, yaml.SequenceNode) else [node]
            items = [item for item in items if item.tag != _NULL]
            return tuple(self._decode(item, kind.item_type, (*place, at)) for at, item in enumerate(items))
        return self._scalar(node, kind, place)

    def _pairs(self, node: yaml.Node, place: KeyPath) -> dict[str, yaml.Node]:
        if node.tag == _NULL:
            return {}
        if not isinstance(node, yaml.MappingNode):
            raise self.error(place, "expected `key: value` pairs")
        pairs = entries(node)
        self._nodes.update({(*place, name): key for name, (key, _) in pairs.items()})
        return {name: value for name, (_, value) in pairs.items()}

    def _section(self, node: yaml.Node, kind: inspect.StructType, place: KeyPath) -> Any:
        fields = {field.encode_name: field for field in kind.fields if not _marked(field.type, "internal")}
        values = {}
        for written, value in self._pairs(node, place).items():
            key = plain_key(written)
            if key not in fields:
                raise self.error((*place, written), f"unknown key; {suggest(key, fields)}")
            self._nodes[(*place, key)] = self._nodes[(*place, written)]
            if fields[key].name in values:
                raise self.error((*place, key), "this key is given twice")
            values[fields[key].name] = self._decode(value, fields[key].type, (*place, key))
        for key, field in fields.items():
            if field.required and field.name not in values:
                raise self.error(place, f"`{key}` is missing")
        try:
            return kind.cls(**values)
        except ValueError as error:
            raise self.error(place, str(error)) from error

    def _scalar(self, node: yaml.Node, kind: inspect.Type, place: KeyPath) -> Any:
        """Reads a scalar by the type that is wanted, so that `3.10` and `no` stay text where text is wanted."""
        if not isinstance(node, yaml.ScalarNode):
            raise self.error(place, "expected a single value; put it in quotes if it holds `: `, `[` or `{`")
        if not node.value and node.tag == _NULL:
            raise self.error(place, "the value is missing")
        text: str = node.value
        if isinstance(kind, inspect.StrType):
            return text
        word = text.strip().lower()
        if isinstance(kind, inspect.LiteralType):
            if word not in kind.values:
                raise self.error(place, f"`{text}` is not one of {', '.join(map(str, kind.values))}")
            return word
        if isinstance(kind, inspect.BoolType):
            if word not in _BOOLEANS:
                raise self.error(place, f"`{text}` is neither true nor false")
            return _BOOLEANS[word]
        if not isinstance(kind, inspect.IntType | inspect.FloatType):
            raise TypeError(f"cannot read {kind} from YAML")
        whole = isinstance(kind, inspect.IntType)
        if not re.fullmatch(r"[-+]?\d{1,15}(\.0*)?" if whole else r"[-+]?(\d{1,15}(\.\d*)?|\.\d+)", word):
            raise self.error(place, f"`{text}` is not a {'whole ' if whole else ''}number")
        number = float(word)
        if kind.ge is not None and number < kind.ge:
            raise self.error(place, f"must be at least {kind.ge}, not {text}")
        if kind.gt is not None and number <= kind.gt:
            raise self.error(place, f"must be more than {kind.gt}, not {text}")
        if kind.le is not None and number > kind.le:
            raise self.error(place, f"must be at most {kind.le}, not {text}")
        return int(number) if whole else number


def read(path: Path, kind: type[T]) -> Document[T]:
    """The file at `path` as a `kind`: sections, `dict[str, X]`, `tuple[X, ...]`, text, numbers, booleans, literals."""
    return Document(compose(contents(path), str(path)), kind)


def resolve(folder: Path, written: str) -> str:
    """A path from a file in `folder`, with forward slashes: relative if `folder` is below the working directory.

    Plans hold these paths, and so stay the same wherever the repository is checked out.
    """
    folder = folder.resolve()
    path = Path(os.path.normpath(folder / written.replace("\\", "/")))
    portable = folder.is_relative_to(Path.cwd().resolve()) and not Path(written).is_absolute()
    return Path(os.path.relpath(path, Path.cwd().resolve())).as_posix() if portable else path.as_posix()


def contents(path: Path) -> bytes:
    """The bytes of a file that a user wrote, refused past `MAX_BYTES`."""
    try:
        with path.open("rb") as stream:
            data = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(path, error.strerror or str(error)) from error
    if len(data) > MAX_BYTES:
        raise InputError(path, f"larger than the limit of {MAX_BYTES >> 20} MiB")
    return data


def read_text(path: Path) -> str:
    """Reads a file that a user wrote, as text."""
    return to_text(contents(path))


def compose(data: bytes, name: str) -> yaml.Node:
    """The node tree of one YAML document. Each node's mark carries `name`."""
    text = to_text(data).replace("\N{NO-BREAK SPACE}", " ")  # as text that was copied from a web page has
    stream = _Named(text)
    stream.name = name
    try:
        _check_size(yaml.parse(stream, Loader=_LOADER), name)
        stream.seek(0)
        node: yaml.Node | None = yaml.compose(stream, Loader=_LOADER)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else None
        cause = ", ".join(filter(None, [error.context, error.problem]))
        hint = " (indent with spaces, not tabs)" if re.search(r"(?m)^ *\t", text) else ""
        hint = " (take out Markdown's ``` lines)" if re.search(r"(?m)^```", text) else hint
        raise InputError(name, f"not valid YAML: {cause}{hint}", line) from error
    except yaml.YAMLError as error:
        raise InputError(name, f"not a text file: {str(error).splitlines()[0]}") from error
    mark = yaml.Mark(name, 0, 0, 0, None, 0)
    return node or yaml.ScalarNode(_NULL, "", mark, mark)


def entries(node: yaml.MappingNode) -> dict[str, tuple[yaml.Node, yaml.Node]]:
    """A mapping's key and value nodes by key, with `<<` merged in. A key that is given twice is an error."""
    merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
    for key, value in node.value:
        if key.tag == _MERGE:
            for source in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                if not isinstance(source, yaml.MappingNode):
                    raise error_at(key, "`<<` takes a mapping")
                merged = entries(source) | merged
        elif not isinstance(key, yaml.ScalarNode):
            raise error_at(key, "a key must be plain text")
        elif key.value in own:
            raise error_at(key, f"`{key.value}` is given twice, first on line {own[key.value][0].start_mark.line + 1}")
        else:
            own[key.value] = key, value
    return merged | own


def error_at(node: yaml.Node, cause: str) -> InputError:
    """An error that names the file and line of `node`."""
    return InputError(node.start_mark.name, cause, node.start_mark.line + 1)


def plain_key(written: str) -> str:
    """A key as the schema spells it: `Runs_On` is `runs-on`."""
    return written.strip().lower().replace("_", "-")


def suggest(word: str, choices: Iterable[str]) -> str:
    """Advice that names the nearest of `choices`, or the first few where none is near."""
    names = list(choices)
    if near := difflib.get_close_matches(word, names, n=1, cutoff=0.5):
        return f"did you mean `{near[0]}`?"
    return f"choose from {', '.join(names[:25])}{', ...' * (len(names) > 25)}" if names else "there are none"


def _marked(kind: inspect.Type, mark: str) -> bool:
    return isinstance(kind, inspect.Metadata) and mark in (kind.extra or {})


def _check_size(events: Iterable[yaml.Event], name: str) -> None:
    """Refuses deep nesting and alias bombs before a tree is built for them."""
    sizes: dict[str, int] = {}
    opened: list[tuple[str | None, int]] = []
    count = 0
    for event in events:
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, count))
            if event.anchor:
                sizes[event.anchor] = MAX_VALUES  # until it closes: an alias inside it would never end
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = opened.pop()
            if anchor:
                sizes[anchor] = count - start
        count += sizes.get(event.anchor or "", 1) if isinstance(event, yaml.AliasEvent) else 1
        if len(opened) > MAX_DEPTH or count > MAX_VALUES:
            line = event.start_mark.line + 1 if event.start_mark else None
            raise InputError(name, f"past the limit of {MAX_DEPTH} levels or {MAX_VALUES:,} values", line)


class _Named(io.StringIO):
    name: str


_type_info = functools.cache(inspect.type_info)

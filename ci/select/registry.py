"""The operators behind the names by which PyTorch calls a backend: its kernels and its dispatch stubs."""

import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from typing import Any

import msgspec
import yaml

from ci.select.definitions import Definition
from ci.text.decode import to_text

YAML_NAME = "native_functions.yaml"
KERNELS_CLASS = "NativeFunctions"  # ends the name of the class whose static methods are a backend's kernels

BACKENDS = frozenset({"cpu", "cuda", "hip", "xpu", "mps", "mtia", "hpu", "npu", "musa", "privateuse1"})
_FILLERS = BACKENDS | {"out", "kernel", "stub", "impl", "structured", "symint", ""}
_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])")

Entry = dict[str, Any]


class Table(msgspec.Struct):
    """Names to operators, which are written without `aten::` and separated by spaces."""

    source: str = ""
    stubs: dict[str, str] = {}
    kernels: dict[str, str] = {}  # by `_key`; an operator whose own name gives the key is written `=`


def family(operator: str) -> str:
    """One name for `aten::add`, `aten::add_` and `aten::add.out`, which share their kernels."""
    return re.sub(r"(?<!_)_$", "", operator.partition(".")[0])


def read_entries(data: bytes | None) -> list[Entry] | None:
    """The entries of a `native_functions.yaml`, or None if it is none."""
    try:
        found = yaml.load(to_text(data or b""), getattr(yaml, "CBaseLoader", yaml.BaseLoader)) or []
    except (yaml.YAMLError, RecursionError):
        return None
    valid = isinstance(found, list) and all(isinstance(each, dict) and "func" in each for each in found)
    return found if valid and all(isinstance(each.get("dispatch", {}), dict) for each in found) else None


def operator_of(entry: Entry) -> str:
    """The operator that an entry declares, as its family."""
    name = family(str(entry["func"]).partition("(")[0])
    return name if "::" in name else f"aten::{name}"


class Registry:
    """Says which operators a definition implements.

    A kernel is matched by the words of its name, leaving out the backend's. So a kernel for a backend that the
    installed PyTorch does not know yet is found through its twin for the CPU or CUDA.
    """

    def __init__(self, entries: Iterable[Entry], table: Table | None = None, backends: Iterable[str] = ()) -> None:
        self.backends = BACKENDS | set(backends)
        self._fillers = _FILLERS | self.backends
        self._exact: dict[str, set[str]] = {}
        table = table or Table()
        self._stubs = {name: _spelled_out(name, text) for name, text in table.stubs.items()}
        self._kernels = {key: _spelled_out(key, text) for key, text in table.kernels.items()}
        for name, operators in self._stubs.items():  # A backend's kernel may be named after the stub that it serves.
            self._kernels.setdefault(self._key(name), set(operators))
        for name, operator, own in _kernels(list(entries)):
            self._kernels.setdefault(self._key(name), set()).add(operator)
            if own:
                self._exact.setdefault(name, set()).add(operator)

    @classmethod
    def shipped(cls, entries: Iterable[Entry], backends: Iterable[str] = ()) -> "Registry":
        """What xpu-ci knows of upstream, and `entries` besides."""
        data = files(__package__).joinpath("upstream.json").read_bytes()
        return cls(entries, msgspec.json.decode(data, type=Table), backends)

    def operators(self, definition: Definition) -> set[str]:
        """The operators that PyTorch serves by calling this definition."""
        found = set(map(family, definition.operators))
        name = definition.label.rpartition("::")[2]
        if definition.kind == "stub":
            found |= self._stubs.get(name, set()) | self._kernels.get(self._key(name), set())
        elif definition.kind == "structured" or definition.scope.endswith(KERNELS_CLASS):
            found |= self._kernels.get(self._key(name), set())
        elif definition.kind == "function" and not definition.local:
            if (definition.scope or "".join(definition.namespace[-1:])) == "native":
                found |= self._kernels.get(self._key(name), set())
            elif self.backends & set(name.split("_")):
                found |= self._exact.get(name, set())
        return found

    def table(self) -> dict[str, str]:
        """The kernels, as `Table` holds them."""
        return {key: spelled(key, self._kernels[key]) for key in sorted(self._kernels)}

    def _key(self, name: str) -> str:
        words = _WORD_START.sub("_", name).lower().split("_")
        return "_".join(word for word in words if word not in self._fillers)


def spelled(key: str, operators: Iterable[str]) -> str:
    """Operators as `Table` holds them."""
    names = sorted({family(operator).removeprefix("aten::") for operator in operators})
    return " ".join("=" if name == key else name for name in names)


def _spelled_out(key: str, text: str) -> set[str]:
    return {name if "::" in name else f"aten::{key if name == '=' else name}" for name in text.split()}


def _kernels(entries: list[Entry]) -> Iterator[tuple[str, str, bool]]:
    """Each name that may implement an operator, the operator, and whether the entry spells the name out."""
    by_name = {str(entry["func"]).partition("(")[0]: entry for entry in entries}
    for entry in entries:
        operator = operator_of(entry)
        yield operator.partition("::")[2], operator, False
        for each in entry, by_name.get(str(entry.get("structured_delegate")), {}):
            for kernel in each.get("dispatch", {}).values():
                yield str(kernel).rpartition("::")[2], operator, True

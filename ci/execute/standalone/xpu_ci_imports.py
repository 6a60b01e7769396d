"""Makes a forked pytest process import as a new one would, or else ends it so that it can be started another way.

Modules that were imported before the fork stay out of `sys.modules` until the process imports them itself. By then a
`conftest.py` or a test file may have set a variable that they read, or put another copy of them on `sys.path`.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Collection, Mapping, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn


def top(name: str) -> str:
    return name.partition(".")[0]


def shadowed(modules: Mapping[str, Any], folders: Sequence[str]) -> str:
    """Why a new process with these folders first on its path would not get these modules; empty if it would."""
    folders = list(filter(os.path.isdir, folders))
    names = {top(name) for folder in folders for name in os.listdir(folder)}  # noqa: PTH208
    for name in sorted(names & modules.keys() - {"sitecustomize", "__main__"}):
        spec = PathFinder.find_spec(name, folders)
        if spec and spec.origin and spec.origin != getattr(modules[name], "__file__", None):
            return f"{spec.origin} hides the installed {name}"
    for file in (each for folder in folders if "torch" in modules for each in Path(folder).glob("*/entry_points.txt")):
        if b"[torch.backends]" in file.read_bytes():
            return f"PyTorch would load the backend of {file.parent}"
    return ""


class Gate:
    """An import hook for the `wanted` modules. They were `loaded` with the variables changed as in `assumed`.

    Where none is loaded, it reports the first import of one, so that the next process is forked after that import.
    """

    def __init__(
        self, folder: Path, wanted: Collection[str], loaded: Collection[str], assumed: Mapping[str, str | None]
    ) -> None:
        self._folder = folder
        self._wanted = {"torch", *map(top, wanted)} if loaded else set(map(top, wanted))
        self._loaded = {name: sys.modules[name] for name in loaded if name in sys.modules}
        standard = getattr(sys, "stdlib_module_names", ())
        own = self._loaded.keys() - standard
        self._hidden = {name: sys.modules.pop(name) for name in self._loaded if top(name) in own}
        self._assumed = dict(assumed)
        self._path = set(sys.path)
        self._env = dict(os.environ)
        self._pid = os.getpid()
        self.effects: dict[str, str | None] = {}  # what the imports themselves did to the variables
        self.files = ""  # of the modules

    def find_spec(self, name: str, path: object = None, _target: object = None) -> ModuleSpec | None:
        if path or not (name in self._hidden or (name in self._wanted and not self._loaded)):
            return None
        in_test = os.environ.get("PYTEST_CURRENT_TEST") != self._env.get("PYTEST_CURRENT_TEST")
        if in_test and not self._loaded:  # Starting again would lose the tests so far.
            return None
        others = (each.find_spec(name, None) for each in sys.meta_path if each is not self)
        spec = next(filter(None, others), None)
        if spec:
            spec.loader = _Loader(self, spec.loader)  # type: ignore[assignment]
        return spec

    def admit(self, name: str) -> None:
        """Puts a module in place, with all that it has imported."""
        names = {*os.environ, *self._env}
        changes = {key: os.environ.get(key) for key in names if os.environ.get(key) != self._env.get(key)}
        changes = {key: value for key, value in changes.items() if not key.startswith("PYTEST_")}
        main = name in self._wanted
        if os.getpid() == self._pid:
            if problem := shadowed(self._loaded, [entry or "." for entry in sys.path if entry not in self._path]):
                self._leave(problem, {})
            if not self._loaded or (changes != self._assumed if main else changes.items() - self._assumed.items()):
                self._leave("" if main else f"variables were set before {name} was imported", changes)
        for each in [each for each in self._hidden if main or top(each) not in self._wanted]:
            sys.modules[each] = self._hidden.pop(each)
        sys.audit("xpu_ci.imported", self.files)
        if main:
            set_variables(self.effects)

    def _leave(self, problem: str, changes: Mapping[str, str | None]) -> NoReturn:
        with (self._folder / "events.jsonl").open("a", encoding="utf-8") as events:
            print(json.dumps({"event": "imports", "text": problem, "env": changes}), file=events)
        os._exit(0)


class _Loader:
    """Acts only on a real import: a search for a module, as by `importlib.util.find_spec`, changes nothing."""

    def __init__(self, gate: Gate, real: object) -> None:
        self._gate, self._real = gate, real

    def create_module(self, _spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        self._gate.admit(module.__name__)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)


def set_variables(values: Mapping[str, str | None]) -> None:
    """None removes a variable."""
    for name, value in values.items():
        os.environ.pop(name, None)
        os.environ.update({} if value is None else {name: value})

"""Forks the pytest processes of a suite from one that has already imported its `preload` modules.

The first process has only pytest imported. Once it imports one of the modules it ends, and says which variables its
`conftest.py` or file had set by then. It starts again from a parent that has made the imports with those variables.
"""

import contextlib
import hashlib
import json
import os
import re
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from pathlib import Path

from ci.config.schema import Suite
from ci.execute import standalone
from ci.execute.child import Child, Children, Clock
from ci.execute.fork import Fork, Line
from ci.execute.leftovers import MARK, TEMP_VARIABLES, scratch_folder
from ci.execute.stop import Stop
from ci.execute.system import system

SHARED = "XPU_CI_PRELOADED"  # names the folder in which a parent command keeps its sockets
MAX_PARENTS = 4  # of one suite and device: each keeps a PyTorch in memory
MAX_STARTS = 3  # of one file, to find its parent

Changes = Mapping[str, str | None]  # to variables; None removes one

_SCRIPT = Path(standalone.__file__).with_name("xpu_ci_preload.py")
# The variables that each fork gets for itself. A process that differs in any other has its modules imported anew.
_OWN = re.compile(
    rf"(PYTHON)?PATH|(OLD)?PWD|VIRTUAL_ENV|_|TEMP_DIR|GITHUB_(WORKSPACE|ACTION_PATH)|XPU_CI_\w+_TREE|{MARK}|{SHARED}"
    r"|TMPDIR|TE?MP"
)


class NotPreloadedError(Exception):
    """The process must start afresh. The message says why."""


class Preloads(contextlib.ExitStack):
    """The processes to fork from: one for each Python, environment and set of imports. They end with this context."""

    def __init__(self) -> None:
        super().__init__()
        self._folder: Path | None = None
        self._idle: dict[str, list[Line]] = defaultdict(list)
        self._refusals: dict[str, str] = {}
        self._variants: dict[str, list[Changes]] = defaultdict(list)  # by suite root, in the order of their finding
        self._chosen: dict[tuple[str, str], Changes | str] = {}  # by root and file; a text says why it gets none
        self._starts: Counter[tuple[str, str]] = Counter()
        self._lock = threading.Lock()

    def share(self, python: str, suite: Suite, env: Mapping[str, str]) -> dict[str, str]:
        """A command that gets the returned variables forks from this one's parents."""
        return {SHARED: str(self._address(python, suite, env).parent)} if applies(suite) else {}

    def learn(self, suite: Suite, file: str, problem: str, changes: Changes) -> None:
        """Takes what a process of `file` said as it ended at an import."""
        with self._lock:
            variants, place = self._variants[suite.root], (suite.root, file)
            self._starts[place] += 1
            if self._starts[place] >= MAX_STARTS or (changes not in variants and len(variants) >= MAX_PARENTS):
                problem = problem or f"{file or 'a conftest.py'} sets variables of its own before the imports"
            self._chosen[place] = problem or changes
            variants += [] if problem or changes in variants else [changes]

    def fork(self, child: Child, python: str, suite: Suite, file: str, env: Mapping[str, str], stop: Stop) -> None:
        """Makes `child` a process that runs the pytest plugin."""
        changes = self._chosen.get((suite.root, file), next(iter(self._variants[suite.root]), None))
        if isinstance(changes, str):
            raise NotPreloadedError(changes)
        order = {"modules": () if changes is None else suite.preload, "env": dict(sorted((changes or {}).items()))}
        key = _key(python, env) + json.dumps(order)
        if key in self._refusals:
            raise NotPreloadedError(self._refusals[key])
        own = {name: env.get(name) for name in (*os.environ, *env) if _OWN.fullmatch(name)} | {MARK: child.mark}
        request = {"folder": str(child.folder), "cwd": str(Path(suite.root).absolute()), "env": own}
        try:
            line = self._line(key, order, lambda: self._address(python, suite, env), suite.collect_seconds, stop)
            line.send({**request, "wanted": suite.preload})
            answer = _answer(line, suite.collect_seconds, stop)
        except (OSError, NotPreloadedError) as error:
            self._refusals[key] = "the process that imports them died" if isinstance(error, OSError) else str(error)
            raise NotPreloadedError(self._refusals[key]) from error
        if isinstance(answer, str):
            self._idle[key].append(line)
            raise NotPreloadedError(answer)
        child.adopt(Fork(line, answer, self._idle[key].append))

    def _line(self, key: str, order: object, address: Callable[[], Path], seconds: float, stop: Stop) -> Line:
        with contextlib.suppress(IndexError):
            return self._idle[key].pop()
        line = self.enter_context(contextlib.closing(Line(address())))
        line.send(order)
        line.keeper = int(_answer(line, seconds, stop))
        return line

    def _address(self, python: str, suite: Suite, env: Mapping[str, str]) -> Path:
        key = _key(python, env)
        if SHARED in os.environ and (shared := Path(os.environ[SHARED], key)).exists():
            return shared
        with self._lock:
            self._folder = self._folder or self.enter_context(scratch_folder())
            address = self._folder / key
            if not address.exists():
                child = self.enter_context(Children(self._folder).new("preload"))
                plain = {name: value for name, value in env.items() if name != "PYTHONPATH"}
                plain |= dict.fromkeys(TEMP_VARIABLES, str(child.folder))  # it outlives the job
                child.start([python, str(_SCRIPT), str(address)], child.folder, plain)
                while not address.exists() and child.wait(0.005) is None and child.clock() < suite.collect_seconds:
                    continue
        return address


def applies(suite: Suite) -> bool:
    """Whether the suite's processes are to be forked."""
    return bool(suite.preload) and suite.uses_pytest and system.FORKS


def _key(python: str, env: Mapping[str, str]) -> str:
    common = {name: value for name, value in env.items() if not _OWN.fullmatch(name)}
    return hashlib.sha256(json.dumps([python, common], sort_keys=True).encode()).hexdigest()[:16]


def _answer(line: Line, seconds: float, stop: Stop) -> int | str:
    clock = Clock()
    while (message := line.receive(0.05)) is None:
        if stop.reason() or clock() > seconds:
            line.close()
            raise NotPreloadedError(stop.reason() or f"the imports ran past {seconds:g} s")
    return message

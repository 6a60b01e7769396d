"""One supervised command: its private folder, its raw output, and its end."""

import contextlib
import itertools
import os
import shutil
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ci.errors import naming
from ci.execute import leftovers
from ci.execute.evidence import excerpt
from ci.execute.stop import Stop
from ci.execute.system import Running, system

PATIENCE = 5.0  # for killed processes to go: one that is stuck in a driver never does
MAX_LOG = 1_000_000
MAX_RAW_BYTES = 32 << 20
MAX_STEP = 0.5  # seconds between two looks at a process; a longer time means that the machine stood still


class Clock:
    """Counts seconds for a time limit, as long as it is read often. A pause of the machine or of `ci` is no hang."""

    def __init__(self) -> None:
        self._read, self._awake = time.monotonic(), 0.0

    def __call__(self) -> float:
        before, self._read = self._read, time.monotonic()
        self._awake += min(self._read - before, MAX_STEP)
        return self._awake


class Child:
    """A process with all its descendants. Its `name` is unique among all runs."""

    def __init__(self, name: str, folder: Path) -> None:
        self.name = name
        self.folder = folder
        self.log = folder / "log"
        self.survivors = False
        self.mark = leftovers.owner() + name
        self._running = False
        self.clock = Clock()

    def start(self, command: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
        with self.log.open("ab") as log:
            self.adopt(system.Tree(command, cwd, {**env, leftovers.MARK: self.mark}, log))

    def adopt(self, tree: Running) -> None:
        """Takes a process that was started with this child's folder and mark."""
        self._tree, self._running = tree, True

    def wait(self, seconds: float) -> int | None:
        """The exit code, or None if it still runs after `seconds`."""
        if self._tree.poll() is None:
            time.sleep(seconds)
        return self._tree.poll()

    def finish(self, seconds: float, stop: Stop) -> int | None:
        """The exit code, or None where it had to be ended after `seconds` or because the job stops."""
        started = self.clock()
        code = None
        while code is None and (spent := self.clock() - started) < seconds and not stop.reason():
            code = self.wait(min(0.001 + spent / 20, 0.05))
            self.trim_output()
        self.end()
        return code

    def end(self) -> None:
        """Kills all that still runs."""
        running, self._running = self._running, False
        if running and not self._tree.end(PATIENCE):
            self.survivors = bool(leftovers.end_marked(self.mark.__eq__, 1.0))
            self.wait(0.1)

    def trim_output(self) -> None:
        """Keeps endless output from filling the disk: the head stays, and a new tail grows."""
        for path in (self.log, self.folder / "stdout", self.folder / "stderr"):
            with contextlib.suppress(OSError):
                if path.stat().st_size > MAX_RAW_BYTES:
                    os.truncate(path, MAX_LOG)


@dataclass(frozen=True)
class Children:
    """Makes the children of one job, and keeps their logs."""

    scratch: Path
    logs: Path | None = None
    _run: str = field(default_factory=lambda: uuid.uuid4().hex[:6])
    _numbers: Iterator[int] = field(default_factory=lambda: itertools.count(1))

    @contextlib.contextmanager
    def new(self, kind: str) -> Iterator[Child]:
        name = f"{kind}-{self._run}-{next(self._numbers):03}"
        child = Child(name, self.scratch / name)
        child.folder.mkdir()
        try:
            yield child
        finally:
            child.end()
            if self.logs and (text := excerpt(child.log, MAX_LOG)):
                with naming(log := self.logs / f"{name}.log"):
                    log.write_text(text, encoding="utf-8", newline="")
            shutil.rmtree(child.folder, ignore_errors=True)


def ending(code: int, before: str = "") -> str:
    """One line on how a process ended."""
    death = system.death(code)
    return f"Process died with {death}" if death else f"Process exited with code {code} {before}".rstrip()

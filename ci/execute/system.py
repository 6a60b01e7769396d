"""All that differs between Linux and Windows, as one interface that two plain modules meet."""

import importlib
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Protocol, cast


class Running(Protocol):
    """A running command with all that it starts, which does not outlive this process."""

    def poll(self) -> int | None:
        """The command's exit code, or None while it runs."""

    def end(self, patience: float) -> bool:
        """Kills whatever still runs, and says whether all of it is known to be gone within `patience` seconds."""


class ProcessTree(Running, Protocol):
    """One that is a child of this process."""

    process: "subprocess.Popen[bytes]"


class System(Protocol):
    """What `_linux` and `_windows` provide."""

    CANCEL_SIGNALS: tuple[int, ...]
    SHARED_MEMORY: Path | None
    FORKS: bool

    def Tree(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: IO[bytes]) -> ProcessTree:
        """Starts `command` with no input, and with both outputs going to `log`."""

    def death(self, code: int) -> str | None:
        """What killed a process with this exit code, or None if it exited by itself."""

    def birth(self, pid: int) -> str | None:
        """Digits that tell this process from others that had its id, or None if it does not run."""

    def namespace(self) -> str:
        """Digits that name the space in which this process's ids have their meaning."""


NAME = "windows" if sys.platform == "win32" else "linux"
system = cast(System, importlib.import_module(f"ci.execute._{NAME}"))

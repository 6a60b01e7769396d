"""`System` on Linux."""

import os
import signal
import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from ci.execute import standalone

assert sys.platform != "win32"

CANCEL_SIGNALS: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
SHARED_MEMORY: Path | None = Path("/dev/shm")
FORKS = True

_KEEPER = Path(standalone.__file__).with_name("xpu_ci_keeper.py")


class Tree:
    """A command under a keeper process, which ends all that the command starts."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: IO[bytes]) -> None:
        self.process = subprocess.Popen(
            [sys.executable, "-I", "-S", _KEEPER, str(os.getpid()), *command],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )

    def poll(self) -> int | None:
        return self.process.poll()

    def end(self, patience: float) -> bool:
        self.process.terminate()
        self.process.send_signal(signal.SIGCONT)
        try:
            return self.process.wait(patience) != -signal.SIGKILL  # which may have hit the keeper itself
        except subprocess.TimeoutExpired:
            self.process.kill()
            return False


def death(code: int) -> str | None:
    if code >= 0:
        return None
    names = {int(each): each.name for each in signal.Signals}
    return f"{names.get(-code, 'a signal')} (signal {-code})"


def birth(pid: int) -> str | None:
    """In ticks since boot, which setting the clock does not move."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    return None if fields[0] == b"Z" else fields[19].decode()


def namespace() -> str:
    return str(Path("/proc/self/ns/pid").stat().st_ino)

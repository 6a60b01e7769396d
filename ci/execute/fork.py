"""The supervisor's end of a process that `standalone/xpu_ci_preload.py` forks, which tells the messages. Linux only."""

import contextlib
import json
import os
import select
import signal
import socket
from collections.abc import Callable
from pathlib import Path


class Line:
    """The connection to one keeper."""

    def __init__(self, address: Path) -> None:
        self.keeper = 0
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        folder = os.open(address.parent, os.O_RDONLY)
        try:
            self._socket.connect(f"/proc/self/fd/{folder}/{address.name}")  # The full path may be too long.
        finally:
            os.close(folder)

    def send(self, message: object) -> None:
        self._socket.send(json.dumps(message).encode())

    def receive(self, seconds: float) -> int | str | None:
        """The next message, or None if none comes in time."""
        if not select.select([self._socket], [], [], seconds)[0]:
            return None
        if not (data := self._socket.recv(2**16)):
            raise ConnectionResetError
        message: int | str = json.loads(data)
        return message

    def close(self) -> None:
        self._socket.close()


class Fork:
    """A `Running` command whose keeper is not our child."""

    def __init__(self, line: Line, pid: int, release: Callable[[Line], None]) -> None:
        self._line = line
        self._pid = pid
        self._release = release
        self._code: int | None = None
        self._lost = False

    def poll(self, seconds: float = 0) -> int | None:
        if self._code is None and not self._lost:
            try:
                code = self._line.receive(seconds)
                self._code = None if code is None else int(code)
            except ConnectionError:
                self._lost = True
        return -signal.SIGKILL if self._lost else self._code

    def end(self, patience: float) -> bool:
        if self.poll() is None:
            with contextlib.suppress(ProcessLookupError):
                os.kill(self._line.keeper, signal.SIGTERM)
                os.kill(self._line.keeper, signal.SIGCONT)
            self.poll(patience)
        if self._code is not None:
            self._release(self._line)
            return True
        self._lost = True
        self._line.close()
        with contextlib.suppress(ProcessLookupError):  # A fork shows its parent's mark, so no search would find it.
            os.killpg(self._pid, signal.SIGKILL)
        return False

"""Why a job must stop early: cancellation, its deadline, or a fault."""

import contextlib
import signal
import threading
import time
from collections.abc import Iterator

from ci.execute.system import system

CANCELLED = "the job was cancelled"  # how the gap or warning of such a job starts


class Stop:
    """Shared by all workers. One that has a `parent` also stops when that does."""

    def __init__(self, minutes: float = float("inf"), late: str = "", parent: "Stop | None" = None) -> None:
        self.signal: int | None = None
        self._deadline = time.monotonic() + minutes * 60
        self._late = late
        self._parent = parent
        self._reason = ""

    def request(self, reason: str) -> None:
        """The first reason stays."""
        self._reason = self._reason or reason

    def reason(self) -> str:
        """Why to stop now, or an empty string."""
        if self._parent:
            self.request(self._parent.reason())
        if time.monotonic() > self._deadline:
            self.request(self._late)
        return self._reason

    def minutes_left(self) -> float:
        """A little more than are left, so that what runs out of them finds this deadline past too."""
        return max(self._deadline - time.monotonic(), 0) / 60 + 1e-4

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """The time that this takes does not count."""
        began = time.monotonic()
        yield
        self._deadline += time.monotonic() - began

    @contextlib.contextmanager
    def on_signals(self) -> Iterator[None]:
        """Turns cancellation into a request, so that what is known can still be written."""

        def cancel(number: int, _frame: object) -> None:
            self.signal = number
            self.request(f"{CANCELLED} ({signal.Signals(number).name})")

        numbers = system.CANCEL_SIGNALS if threading.current_thread() is threading.main_thread() else ()
        heeded = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]  # as under nohup
        before = {number: signal.signal(number, cancel) for number in heeded}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)

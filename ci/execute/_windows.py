"""`System` on Windows."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from ctypes import wintypes
from pathlib import Path
from typing import IO

import psutil

assert sys.platform == "win32"

CANCEL_SIGNALS: tuple[int, ...] = (signal.SIGINT, signal.SIGTERM, signal.SIGBREAK)
SHARED_MEMORY: Path | None = None
FORKS = False

_CREATE_SUSPENDED = 0x4
_SET_QUOTA_AND_TERMINATE = 0x0101
_BASIC_ACCOUNTING, _EXTENDED_LIMITS = 1, 9
_DIE_ON_UNHANDLED_EXCEPTION = 0x400  # in place of a dialog that nobody answers
_KILL_ON_JOB_CLOSE = 0x2000
_DEATHS = {
    0x80000003: "a breakpoint",
    0xC0000005: "an access violation",
    0xC000001D: "an illegal instruction",
    0xC0000094: "an integer division by zero",
    0xC00000FD: "a stack overflow",
    0xC0000374: "a corrupted heap",
    0xC0000409: "an abort",
}


class _Limits(ctypes.Structure):
    """JOBOBJECT_EXTENDED_LIMIT_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 2),
        ("flags", wintypes.DWORD),
        ("working_set", ctypes.c_size_t * 2),
        ("process_limit", wintypes.DWORD),
        ("affinity", ctypes.c_size_t),
        ("classes", wintypes.DWORD * 2),
        ("io", ctypes.c_uint64 * 6),
        ("memory", ctypes.c_size_t * 4),
    )


class _Accounting(ctypes.Structure):
    """JOBOBJECT_BASIC_ACCOUNTING_INFORMATION."""

    _fields_ = (
        ("times", ctypes.c_int64 * 4),
        *((name, wintypes.DWORD) for name in ("page_faults", "total", "active", "terminated")),
    )


_kernel = ctypes.WinDLL("kernel32", use_last_error=True)
_kernel.CreateJobObjectW.restype = _kernel.OpenProcess.restype = wintypes.HANDLE


def _checked(result: int | None) -> int:
    if not result:
        raise ctypes.WinError(ctypes.get_last_error())
    return result


class Tree:
    """A command in a job object, which its descendants cannot leave and which ends with this process."""

    def __init__(self, command: Sequence[str], cwd: Path, env: Mapping[str, str], log: IO[bytes]) -> None:
        self._job = wintypes.HANDLE(_checked(_kernel.CreateJobObjectW(None, None)))
        limits = _Limits(flags=_KILL_ON_JOB_CLOSE | _DIE_ON_UNHANDLED_EXCEPTION)
        _checked(
            _kernel.SetInformationJobObject(self._job, _EXTENDED_LIMITS, ctypes.byref(limits), ctypes.sizeof(limits))
        )
        self.process = subprocess.Popen(
            command,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            # Suspended, so that it starts nothing before it is in the job. Its own console keeps Ctrl+C events apart.
            creationflags=_CREATE_SUSPENDED | subprocess.CREATE_NO_WINDOW,
        )
        try:
            handle = wintypes.HANDLE(_checked(_kernel.OpenProcess(_SET_QUOTA_AND_TERMINATE, False, self.process.pid)))
            _checked(_kernel.AssignProcessToJobObject(self._job, handle))
            _kernel.CloseHandle(handle)
            psutil.Process(self.process.pid).resume()
        except BaseException:
            self.process.kill()
            raise

    def poll(self) -> int | None:
        return self.process.poll()

    def end(self, patience: float) -> bool:
        _kernel.TerminateJobObject(self._job, 1)
        deadline = time.monotonic() + patience
        while (active := self._active()) and time.monotonic() < deadline:
            time.sleep(0.01)
        _kernel.CloseHandle(self._job)
        return not active

    def _active(self) -> int:
        counts = _Accounting()
        size = ctypes.sizeof(counts)
        _checked(_kernel.QueryInformationJobObject(self._job, _BASIC_ACCOUNTING, ctypes.byref(counts), size, None))
        return int(counts.active)


def death(code: int) -> str | None:
    if code not in _DEATHS and code >> 28 != 0xC:
        return None
    return f"{_DEATHS.get(code, 'a fatal exception')} (exit code 0x{code:08X})"


def birth(pid: int) -> str | None:
    try:
        return str(int(psutil.Process(pid).create_time() * 1000))
    except psutil.NoSuchProcess:
        return None


def namespace() -> str:
    return "0"

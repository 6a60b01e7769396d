"""Copied to a private folder as `sitecustomize.py`, it lists there each file that a test process reads, runs or maps.

With XPU_CI_WORK_TREE and XPU_CI_BASE_TREE set, it also points `sys.path` from the one to the other, as an editable
install puts the work tree there.
"""

from __future__ import annotations

import atexit
import os
import sys
from contextlib import suppress

# Bound now, so that a test which mocks them does not reach this module.
from os import close, fsdecode, fsencode, getcwd, write
from os import open as open_descriptor
from os.path import isabs, join

_FOLDER = os.path.dirname(__file__)  # noqa: PTH120
_LOG = join(_FOLDER, "opened")  # noqa: PTH118
_FLAGS = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
_EVENTS = frozenset(("open", "exec", "import", "ctypes.dlopen", "subprocess.Popen", "xpu_ci.imported"))
_MAPS = "/proc/self/maps"
_seen = {_LOG, _MAPS}
_open = open
_loading: list[bool] = []  # whether a native library has been loaded since the last look at the maps


def _log(names: str) -> None:
    descriptor = open_descriptor(_LOG, _FLAGS)
    write(descriptor, fsencode(names) + b"\0")
    close(descriptor)


def _note(path: object) -> None:
    if not isinstance(path, (str, bytes, os.PathLike)):
        return
    try:
        name = fsdecode(path)
        name = name if isabs(name) else join(getcwd(), name)  # noqa: PTH109, PTH117, PTH118
        if name not in _seen:
            _seen.add(name)
            _log(name)
    except (OSError, TypeError, ValueError):  # An error here would fail the test's own call.
        pass


def _note_libraries() -> None:
    """Linux also names the libraries that native code has loaded."""
    _loading.clear()
    with suppress(OSError), _open(_MAPS, "rb") as maps:
        for line in maps:
            if b" r-xp " in line and b"/" in line:
                _note(line[line.index(b"/") : -1])


def _hear(event: str, args: tuple[object, ...]) -> None:
    if _loading:
        _note_libraries()
    if event not in _EVENTS:
        return
    if event == "ctypes.dlopen" or (event == "import" and args[1]):
        _note(args[0] if event == "ctypes.dlopen" else args[1])
        _loading.append(True)
    elif event == "xpu_ci.imported":  # by the process that this one was forked from
        with suppress(OSError):
            _log(str(args[0]))
        _loading.append(True)
    elif event == "exec":  # A module that has bytecode is run, and its source is never opened.
        _note(getattr(args[0], "co_filename", None))
    elif event == "subprocess.Popen":
        for word in args[1] if isinstance(args[1], (list, tuple)) else str(args[1]).split():
            _note(word)
    elif event == "open" and not (isinstance(args[2], int) and args[2] & (os.O_WRONLY | os.O_TRUNC)):
        _note(args[0])


def _moved(entry: str, work: str, base: str) -> str:
    real = os.path.realpath(entry)
    if not isabs(entry) or "site-packages" in real or not (real + os.sep).startswith(work + os.sep):  # noqa: PTH117
        return entry
    moved = base + real[len(work) :]
    return entry if os.path.realpath(moved) == real else moved


def _start() -> None:
    sys.path[:] = [entry for entry in sys.path if entry != _FOLDER]
    work, base = os.environ.get("XPU_CI_WORK_TREE"), os.environ.get("XPU_CI_BASE_TREE")
    if work and base:
        sys.path[:] = [_moved(entry, work, base) for entry in sys.path]
    loaded = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    with suppress(OSError):  # A child may outlive the folder.
        # A fork is given the list, as it would have to copy each module's memory to look at it.
        _log(getattr(sys, "xpu_ci_preloaded", "") or "\0".join(file for file in loaded if isinstance(file, str)))
    sys.addaudithook(_hear)
    atexit.register(_note_libraries)
    own = sys.modules.pop(__name__)
    try:
        __import__(__name__)  # the environment's own, which this one hides
    except ImportError:
        sys.modules[__name__] = own


if __name__ == "sitecustomize":
    _start()

"""Records the operators that each test calls, in the suite's own environment.

`python xpu_ci_recorder.py` builds xpu_ci_recorder.cpp for this Python's PyTorch, keeps it in the user's cache, and
prints its path. `Recorder` is the pytest plugin that loads it. It never imports PyTorch itself, as a `conftest.py` may
have to set variables first.
"""

from __future__ import annotations

import ctypes
import functools
import hashlib
import importlib.util
import os
import shlex
import subprocess
import sys
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from threading import get_ident
from typing import Any

import pytest

SOURCE = Path(__file__).with_suffix(".cpp")
STARTS_PROCESS = frozenset({"subprocess.Popen", "os.fork", "os.forkpty", "os.posix_spawn", "os.system"})
UNKNOWN = "*"
"""Stands for any operator: some were called where the recorder cannot see, as in another process."""

Wrapper = Generator[None, Any, None]


def load(library: str) -> ctypes.PyDLL:
    loaded = ctypes.PyDLL(library)
    loaded.xpu_ci_take.restype = ctypes.c_char_p
    loaded.xpu_ci_listen()
    return loaded


class Recorder:
    """Calls `tell` with the operators of each test, as it ends.

    A test also gets what its file called on import, and what its wider fixtures called, such as `setUpClass`.
    """

    def __init__(self, library: str, tell: Callable[[list[str]], None]) -> None:
        import resource

        self._usage = functools.partial(resource.getrusage, resource.RUSAGE_CHILDREN)
        self._path, self._tell = library, tell
        self._library: ctypes.PyDLL | None = None
        self._shared: dict[object, set[str]] = {}  # by a file's path, or a fixture's name
        self._called: set[str] = set()
        self._fixtures: set[str] = set()
        self._pending: set[str] = set()
        self._loading = ""  # the outermost of PyTorch's modules that was loading at the last import
        self._thread = get_ident()
        self._children = self._usage()
        self._hidden = self._tried = False
        sys.addaudithook(self._audit)
        with suppress(OSError):  # A forked process has PyTorch's libraries already, and may hide its modules.
            ctypes.CDLL("libtorch_cpu.so", os.RTLD_NOLOAD)
            self._start()

    def _audit(self, event: str, _: object) -> None:
        if event in STARTS_PROCESS:
            self._hidden = True
        elif event == "import" and get_ident() == self._thread:
            self._load()
            self._sort_out_import()

    def _sort_out_import(self) -> None:
        """Forgets what PyTorch's own modules call as they load. They try dozens of operators, for no test's sake."""
        outermost, frame = "", sys._getframe().f_back
        while frame:
            name = str(frame.f_globals.get("__name__")) if frame.f_code.co_name == "<module>" else ""
            outermost, frame = name if name.partition(".")[0] == "torch" else outermost, frame.f_back
        names = self._drain()
        if not outermost or outermost != self._loading:
            self._pending |= names
        self._loading = outermost

    def _drain(self) -> set[str]:
        names = self._library.xpu_ci_take() if self._library else None if self._tried else b""
        if names is None and self._library:  # A test has turned PyTorch's callbacks off.
            self._library.xpu_ci_listen()
        return {UNKNOWN} if names is None else set(names.decode("utf-8", "replace").splitlines())

    def _load(self) -> None:
        """Starts as soon as PyTorch's own libraries are in."""
        if not self._tried and hasattr(sys.modules.get("torch._C"), "_TensorBase"):
            self._start()

    def _start(self) -> None:
        self._tried = True
        with suppress(OSError):
            self._library = load(self._path)

    def _take(self, *, importing: bool = False) -> set[str]:
        """What was called since the last time. Imports start harmless processes, such as `ldconfig`."""
        self._load()
        names, self._pending = self._pending | self._drain(), set()
        # `multiprocessing` spawns without an audit event: its children are alive still, or have been waited for.
        children, self._children = self._children, self._usage()
        alive = getattr(sys.modules.get("multiprocessing.process"), "_children", ())
        hidden, self._hidden = self._hidden or alive or children != self._children, False
        return {UNKNOWN} if hidden and not importing else names

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        self._shared.setdefault(None, set()).update(self._take(importing=True))
        yield
        in_file = collector.getparent(pytest.File) is not None and not isinstance(collector, pytest.Package)
        self._shared.setdefault(collector.path if in_file else None, set()).update(self._take(importing=True))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Wrapper:
        if fixturedef.scope == "function":
            yield
            return
        self._called |= self._take()
        yield
        called = self._take()
        self._called |= called
        self._shared.setdefault(fixturedef.argname, set()).update(called)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: Any) -> Wrapper:
        self._called = self._take(importing=True)
        self._fixtures = set(getattr(item, "fixturenames", ()))
        yield
        called = self._called | self._take()
        for key in None, item.path, *self._fixtures:
            called |= self._shared.get(key, set())
        self._tell([UNKNOWN] if UNKNOWN in called else sorted(called))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: Any) -> None:
        """By now the test has also asked for fixtures by `getfixturevalue`."""
        self._fixtures |= set(getattr(getattr(item, "_request", None), "fixturenames", ()))


def build(cache: Path) -> Path:
    """The library for this PyTorch. It is kept only once it has been seen to work."""
    import fcntl

    spec = importlib.util.find_spec("torch")
    if not spec or not spec.origin:
        sys.exit("PyTorch is not installed")
    home = Path(spec.origin).parent
    built = [(path.name, path.stat().st_size, path.stat().st_mtime) for path in sorted(home.glob("lib/libtorch*"))]
    digest = hashlib.sha256(SOURCE.read_bytes() + repr((home, built)).encode()).hexdigest()
    library = cache / f"recorder-{digest[:16]}.so"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "recorder.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not library.exists():
            _compile(home, library.with_suffix(".new")).replace(library)
    return library


def _compile(home: Path, out: Path) -> Path:
    import torch

    command = [
        *shlex.split(os.environ.get("CXX") or "c++"),
        "-shared",
        "-fPIC",
        "-O1",
        "-w",
        str(SOURCE),
        "-o",
        str(out),
    ]
    command += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}", f"-I{home / 'include'}"]
    command += [f"-L{home / 'lib'}", "-ltorch_cpu", "-lc10"]
    for standard in "c++20", "c++17":
        done = subprocess.run([*command, f"-std={standard}"], capture_output=True, errors="replace", check=False)
        if not done.returncode:
            break
    else:
        errors = [line for line in done.stderr.splitlines() if "error" in line]
        sys.exit(f"{command[0]} failed: {errors[0] if errors else f'exit code {done.returncode}'}")
    library = load(str(out))
    torch.ones(1).neg()
    if b"aten::neg\n" not in (library.xpu_ci_take() or b""):
        sys.exit("it was built, and sees no operator")
    return out


if __name__ == "__main__":
    print(build(Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "xpu-ci")))

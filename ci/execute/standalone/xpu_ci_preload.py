"""Imports modules once, and forks pytest processes from itself: `xpu_ci_preload.py SOCKET`. Linux only.

It starts with no PYTHONPATH and in a folder of its own, so it loads only what is installed, and at first only pytest.
It forks one parent for each set of further imports. Each connection gets a keeper, which is a fork of that parent and
runs one process at a time. The messages are JSON:

    supervisor  the `modules` to import, and the changes to the variables (`env`) to make for that
    keeper      its pid, once the imports are done
    supervisor  the process's `folder`, `cwd` and `env`, where null removes a variable, and the `wanted` modules
    keeper      the pid of the process; or else a text that says why it must start afresh
    keeper      the exit code, once all that the process started is gone. SIGTERM to the keeper hastens that.
"""

from __future__ import annotations

import contextlib
import gc
import importlib
import json
import os
import select
import signal
import socket
import sys
import weakref
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ci.execute.standalone import xpu_ci_imports as imports
else:
    import xpu_ci_imports as imports

assert sys.platform == "linux"

MAX_MESSAGE = 2**20
HARMLESS_DEVICES = ("/dev/null", "/dev/random", "/dev/urandom", "/dev/shm/")

_HERE = str(Path(__file__).resolve().parent)


def main(address: str) -> int:
    """Returns only in a forked process, once its pytest has ended."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as server:
        server.bind("socket")  # A full path may be too long to bind.
        server.listen(socket.SOMAXCONN)
        Path("socket").rename(address)
        sys.path.insert(0, _HERE)
        keeper = importlib.import_module("xpu_ci_keeper")
        sys.argv = ["pytest"]
        problem = load(["xpu_ci_pytest_plugin"])
        sys.path[:] = [entry for entry in sys.path if entry != _HERE]
        if not problem:  # Every pytest imports pdb as it starts.
            problem = load([*(f"_pytest.{each}" for each in sys.modules["_pytest.config"].default_plugins), "pdb"])
        vars(sys)["xpu_ci_preloaded"] = loaded_files()
        pipe, order = dispatch(server)
    modules, original = set(sys.modules), dict(os.environ)
    imports.set_variables(order["env"])
    assumed = dict(os.environ)
    problem = problem or load(order["modules"]) or unfit_to_fork()
    effects = {key: os.environ.get(key) for key in {*os.environ, *assumed} if os.environ.get(key) != assumed.get(key)}
    imports.set_variables({key: original.get(key) for key in {*os.environ, *original}})
    files = loaded_files()
    with pipe:
        while (connection := socket.socket(fileno=socket.recv_fds(pipe, 1, 1)[1][0])) and os.fork():
            connection.close()
    with connection:
        request = serve(connection, keeper, problem)
    loaded = sys.modules.keys() - modules if order["modules"] else ()
    become(request)
    gate = imports.Gate(Path(request["folder"]), request["wanted"], loaded, order["env"])
    gate.effects, gate.files = effects, files
    sys.meta_path.insert(0, gate)
    return int(sys.modules["xpu_ci_pytest_plugin"].main(Path(request["folder"])))


def dispatch(server: socket.socket) -> tuple[socket.socket, dict[str, Any]]:
    """Passes each connection to the parent for its imports. Returns only in a new parent, with its end of the pipe."""
    parents: dict[bytes, socket.socket] = {}
    while True:
        with server.accept()[0] as connection, contextlib.suppress(OSError):
            if (order := connection.recv(MAX_MESSAGE)) and order not in parents:
                parents[order], theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
                if not os.fork():
                    for each in parents.values():
                        each.close()
                    return theirs, json.loads(order)
                theirs.close()
            if order:
                socket.send_fds(parents[order], [b"."], [connection.fileno()])


def load(modules: Sequence[str]) -> str:
    """Why the modules cannot be imported; empty if they can."""
    gc.disable()
    try:
        for name in modules:
            importlib.import_module(name)
    except (Exception, SystemExit) as error:
        return f"an import raised {type(error).__name__}: {error}"[:1000]
    for finalizer in list(vars(weakref.finalize)["_registry"]):  # The first fork to end would delete a shared folder.
        finalizer.atexit = False
    gc.freeze()
    gc.enable()
    sys.stdout.flush()
    return ""


def loaded_files() -> str:
    """For xpu_ci_watch.py."""
    files = (getattr(module, "__file__", None) for module in list(sys.modules.values()))
    return "\0".join(file for file in files if isinstance(file, str))


def unfit_to_fork() -> str:
    """A fork has no threads but its own, and cannot use a device that its parent has opened."""
    if not (child := os.fork()):
        backends = (sys.modules.get(f"torch.{name}") for name in ("cuda", "xpu"))
        os._exit(any(getattr(backend, "_is_in_bad_fork", bool)() for backend in backends))
    if os.waitpid(child, 0)[1]:
        return "the imports start PyTorch's device"
    for file in (os.path.realpath(each) for each in Path("/proc/self/fd").iterdir()):
        if file.startswith("/dev/") and not file.startswith(HARMLESS_DEVICES):
            return f"the imports open {file}"
    threads = list(Path("/proc/self/task").iterdir())  # A pool that is ready for forks has just stopped its own.
    return "the imports start a thread" if len(threads) > 1 else ""


def serve(connection: socket.socket, keeper: Any, problem: str) -> dict[str, Any]:
    """Returns only in a forked process."""

    def send(message: object) -> None:
        connection.send(json.dumps(message).encode())

    keeper.take_charge()
    with contextlib.suppress(ConnectionError):
        send(os.getpid())
        while message := connection.recv(MAX_MESSAGE):
            request: dict[str, Any] = json.loads(message)
            if refusal := problem or imports.shadowed(sys.modules, search_path(request)):
                send(refusal)
                continue
            signal.sigtimedwait({signal.SIGTERM}, 0)  # one that came too late for the last process
            if not (child := os.fork()):
                return request
            try:
                send(child)
                code = keeper.wait_while(child, lambda: not select.select([connection], [], [], 0)[0])
            finally:
                keeper.end_descendants()
            send(code)
    os._exit(0)


def search_path(request: dict[str, Any]) -> list[str]:
    given = request["env"].get("PYTHONPATH")
    return [os.path.normpath(Path(request["cwd"], entry)) for entry in given.split(os.pathsep)] if given else []


def become(request: dict[str, Any]) -> None:
    """Does for this fork what the start of a new Python would have done."""
    os.setsid()
    signal.pthread_sigmask(signal.SIG_SETMASK, ())
    with Path(request["folder"], "log").open("ab") as log:
        os.dup2(log.fileno(), 1)
        os.dup2(log.fileno(), 2)
    os.chdir(request["cwd"])
    imports.set_variables(request["env"])
    if "tempfile" in sys.modules:
        vars(sys.modules["tempfile"])["tempdir"] = None
    importlib.invalidate_caches()
    sys.path[:0] = added = search_path(request)
    if PathFinder.find_spec("sitecustomize", added):
        sys.modules.pop("sitecustomize", None)
        importlib.import_module("sitecustomize")
    if generator := getattr(sys.modules.get("torch"), "default_generator", None):
        generator.seed()
    if "numpy.random" in sys.modules:  # Python's own generator is seeded anew by each fork.
        sys.modules["numpy.random"].seed()


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))

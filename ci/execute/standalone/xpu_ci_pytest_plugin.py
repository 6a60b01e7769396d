"""Runs pytest for a supervisor, in the suite's own environment: `python xpu_ci_pytest_plugin.py FOLDER`.

It needs pytest 7 or later and nothing else. The two sides talk through files in FOLDER, which outlast a crash:

    request.json     what to collect, and the time limits
    events.jsonl     one line for each step, written before the next begins; an event with `ask` waits for an answer
    answer-N.json    the answer to the Nth question
    stdout, stderr   what the current test or file has written
    stack            faulthandler's dump of a crash or a hang
    exit             what the process has written since its last test
"""

from __future__ import annotations

import atexit
import faulthandler
import gc
import importlib.util
import io
import json
import os
import sys
import traceback
import unittest
from collections import deque
from collections.abc import Generator, Iterator
from contextlib import contextmanager

# Bound now, so that a test which mocks them does not reach the plugin.
from os import fstat, getpid, write
from pathlib import Path
from time import monotonic, sleep
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from ci.execute.standalone import xpu_ci_places as places
    from ci.execute.standalone.xpu_ci_recorder import Recorder
else:
    import xpu_ci_places as places
    from xpu_ci_recorder import Recorder

if __name__ == "__main__":  # Like the `pytest` command, it adds no folder: the suite's root may hide a package.
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]

MAX_TEXT = 256_000
LARGE_CLASS = 40  # below this many tests, asking which to keep costs more than building them all
REARM_SECONDS = 0.2  # the stack of a hang is dumped at most this long after its limit
NOT_RUN = "Previous test failed"  # how PyTorch's distributed tests skip what follows a failure in their class

# Options that would stop early, drop or repeat tests, fake their results, or move them out of this process.
OVERRIDES: dict[str, object] = {
    **dict.fromkeys(("collectonly", "setuponly", "setupplan", "usepdb", "trace", "looponfail", "distload"), False),
    **dict.fromkeys(("lf", "failedfirst", "newfirst", "stepwise", "stepwise_skip", "stepwise_reset"), False),
    **dict.fromkeys(("maxfail", "numprocesses", "reruns"), 0),
    **dict.fromkeys(("xmlpath", "force_reruns", "session_timeout"), None),
    "dist": "no",
    "tx": [],
    "tbstyle": "native",
    "color": "no",
}

Wrapper = Generator[None, Any, None]


def capped(text: str) -> str:
    """Valid Unicode of a bounded size. The supervisor cuts it further, and marks the cut."""
    if len(text) > MAX_TEXT:
        text = f"{text[: MAX_TEXT // 2]}\n{text[-MAX_TEXT // 2 :]}"
    return text.encode("utf-8", "backslashreplace").decode()


def native(error: BaseException) -> str:
    return capped("".join(traceback.format_exception(type(error), error, error.__traceback__)))


def skip_reason(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return capped(f"expected failure: {report.wasxfail}".rstrip(": "))
    reason = str(report.longrepr[2] if isinstance(report.longrepr, tuple) else report.longrepr)
    return capped(reason.partition("Skipped: ")[2] or reason)


def in_one_order(values: Any) -> Any:
    """Sorts a set of parameters that are hashed by their address, such as dtypes. The hash seed settles the others."""

    def by_value(value: object) -> bool:
        return all(map(by_value, value)) if isinstance(value, tuple) else isinstance(value, (str, bytes, int, float))

    if not isinstance(values, (set, frozenset)) or all(map(by_value, values)):
        return values
    return sorted(values, key=lambda value: places.ADDRESS.sub("", repr(value)))


def pending_fault() -> str:
    """Waits for the kernels that a test has left running, as their errors would else fail the next test."""
    for backend in (sys.modules.get(name) for name in ("torch.xpu", "torch.cuda")):
        try:
            if backend and getattr(backend, "is_initialized", bool)():
                backend.synchronize()
        except RuntimeError as error:
            return native(error)
    return ""


class Channel:
    """The line to the supervisor."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.reopened = False
        self._pid = getpid()
        self._encode = json.JSONEncoder().encode
        self._asked = 0
        self._armed = (0.0, 0.0)
        self._open()
        if hasattr(os, "register_at_fork"):  # A child would wait for ever to join a thread that it does not have.
            os.register_at_fork(before=faulthandler.cancel_dump_traceback_later, after_in_parent=self._arm)

    def _open(self) -> None:
        flags = os.O_WRONLY | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)
        self._events = os.open(self.folder / "events.jsonl", flags)
        self._inode = fstat(self._events).st_ino
        self._stack = os.open(self.folder / "stack", flags)
        self.catch_crashes()

    def catch_crashes(self) -> None:
        faulthandler.enable(self._stack)

    def catch_hang(self, seconds: float, *, again: bool = False) -> None:
        """Faulthandler's own thread needs neither the GIL nor a signal. Starting one for each quick test is slow."""
        now = monotonic()
        if again or seconds != self._armed[0] or now - self._armed[1] > REARM_SECONDS:
            self._armed = (seconds, now)
            self._arm()

    def _arm(self) -> None:
        left = sum(self._armed) + REARM_SECONDS - monotonic()
        if left > 0 and getpid() == self._pid:
            faulthandler.dump_traceback_later(min(left, 1e6), file=self._stack)

    def forget_stacks(self) -> None:
        """A forked child's crash is dumped here too, and must not pass for that of a later test."""
        if fstat(self._stack).st_size:
            os.ftruncate(self._stack, 0)

    def catch_exit(self) -> None:
        """Sends further output to a file of its own, apart from pytest's summary of the tests that failed."""
        sys.stdout.flush()
        with (self.folder / "exit").open("ab") as file:
            os.dup2(file.fileno(), 1)
            os.dup2(file.fileno(), 2)
        self.catch_crashes()

    def end_fork(self, code: int) -> None:
        """A forked child that comes back into pytest would run and report every later test a second time."""
        if getpid() != self._pid:
            os._exit(code)

    def tell(self, event: str, **fields: object) -> None:
        self.end_fork(0)
        try:
            intact = fstat(self._events).st_ino == self._inode
        except OSError:
            intact = False
        if not intact:
            self.reopened = True
            self._open()
        data = self._encode({"event": event, **fields}).encode() + b"\n"
        while data:
            data = data[write(self._events, data) :]

    def ask(self, event: str, **fields: object) -> Any:
        self._asked += 1
        answer = self.folder / f"answer-{self._asked}.json"
        self.tell(event, ask=self._asked, **fields)
        pause = 0.0002
        while True:
            try:
                return json.loads(answer.read_bytes())
            except (FileNotFoundError, PermissionError):  # Windows refuses a file while it is being renamed.
                sleep(pause)
                pause = min(pause * 1.1, 0.02)


class Spool(io.FileIO):
    """Stands in for one of pytest's nameless capture files, and keeps a test's output until the next test starts."""

    _taken = 0

    def read(self, size: int | None = -1) -> bytes:
        start, end = self._taken, fstat(self.fileno()).st_size
        self._taken = end
        if end <= start:
            return b""
        self.seek(start)
        head = super().read(min(end - start, MAX_TEXT))
        self.seek(max(start + len(head), end - MAX_TEXT))
        return head + super().read(end - self.tell())

    def truncate(self, size: int | None = None) -> int:
        return 0

    def clear(self) -> None:
        if fstat(self.fileno()).st_size:
            super().truncate(0)
        self._taken = 0


class Capture:
    """Puts the output that pytest captures where the supervisor can read it."""

    def __init__(self, folder: Path) -> None:
        self._spools = [Spool(folder / name, "a+") for name in ("stdout", "stderr")]
        self._module = vars(sys.modules["_pytest.capture"])
        self._original = self._module["TemporaryFile"]
        self._unused = list(self._spools)
        self._module["TemporaryFile"] = self._next

    def _next(self, **_: object) -> Spool:
        """The first two files that pytest asks for are those of its global capture."""
        if len(self._unused) == 1:
            self._module["TemporaryFile"] = self._original
        return self._unused.pop(0)

    def clear(self) -> None:
        for spool in self._spools:
            spool.clear()

    def intact(self) -> bool:
        try:
            return all(os.path.samestat(fstat(each.fileno()), Path(str(each.name)).stat()) for each in self._spools)
        except (OSError, ValueError):
            return False


class TestIds:
    """Ids that are relative to the suite's root, whichever rootdir pytest chose."""

    def __init__(self, packages: list[str]) -> None:
        self._root = Path.cwd()
        self._packages = {name.partition(".")[0] for name in packages}
        self._files: dict[Path, str] = {}

    def of_path(self, path: Path) -> str:
        if path not in self._files:
            homes = [home.parent for home in self._homes() if home == path or home in path.parents]
            try:
                name = os.path.relpath(path, homes[0] if homes else self._root)
            except ValueError:  # on another drive
                name = str(path)
            self._files[path] = capped(name.replace(os.sep, "/"))
        return self._files[path]

    def _homes(self) -> Iterator[Path]:
        for spec in filter(None, map(importlib.util.find_spec, self._packages)):
            yield from map(Path, spec.submodule_search_locations or [spec.origin or ""])

    def of_node(self, node: Any) -> str:
        names = []
        while node.parent and not isinstance(node, pytest.File):
            names.append(node.name)
            node = node.parent
        return capped("::".join([self.of_path(node.path), *reversed(names)]))


class OptionOverrides:
    """Keeps the user's own options from corrupting the results."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_cmdline_main(self, config: Any) -> Wrapper:
        for name, value in OVERRIDES.items():
            if hasattr(config.option, name):
                setattr(config.option, name, value)
        if getattr(config.option, "basetemp", None):  # pytest empties it, under the feet of the other workers
            Path(config.option.basetemp).mkdir(parents=True, exist_ok=True)
            config.option.basetemp = str(Path(config.option.basetemp, self._folder.name))
        config._inicache.update(cache_dir=str(self._folder / "cache"), faulthandler_timeout=0)
        yield


class Collection:
    """Opens the one file that the supervisor wants, and notes every test in it. With no file, it only names them."""

    def __init__(self, channel: Channel, capture: Capture, request: dict[str, Any]) -> None:
        self._channel = channel
        self._capture = capture
        self._limit = request["collect_timeout"]
        self._names = TestIds(request["packages"])
        self._avoided = set(request["avoid"])
        self._file: str = request["file"]
        self._repeats: dict[str, str] = request["repeats"]
        self._folders = {folder.as_posix() for folder in Path(self._file).parents}
        self._files: dict[str, None] = {}
        self._route: list[str] = request["route"]
        self._current = ""
        self._seconds: dict[str, float] = {}
        self._seen: list[str] = []
        self._ids: dict[int, tuple[pytest.Item, str]] = {}
        self._selecting = False

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> Wrapper:
        self._channel.catch_crashes()  # pytest has pointed faulthandler elsewhere
        self._selecting = any(session.config.getoption(name, None) for name in ("keyword", "markexpr", "deselect"))
        paused = gc.isenabled()
        gc.disable()
        yield
        if paused:
            gc.enable()

    @pytest.hookimpl(tryfirst=True)
    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        """Stays out of folders that hold no wanted file, and so does not load their conftest.py."""
        if not ((self._file or self._avoided) and collection_path.is_dir()):
            return None
        name = self._names.of_path(collection_path)
        return name in self._avoided or (self._file and name not in self._folders) or None

    @pytest.hookimpl(hookwrapper=True)
    def pytest_make_collect_report(self, collector: Any) -> Wrapper:
        in_file = not isinstance(collector, pytest.Package) and collector.getparent(pytest.File) is not None
        name = self._names.of_path(collector.path)
        if in_file and (name != self._file or self._ignored(collector)):
            self._files[name] = None
            collector.collect = list
            yield
            return
        self._enter("" if isinstance(collector, pytest.Session) else name, in_file)
        started = monotonic()
        with self._early_filter(collector):
            outcome = yield
        if outcome.excinfo:
            self._channel.tell("abort", text=native(outcome.excinfo[1]))
            return
        self._channel.end_fork(0)
        if in_file:
            self._seconds[name] = self._seconds.get(name, 0) + monotonic() - started
        self._report(outcome.get_result(), name, in_file)

    def _ignored(self, collector: Any) -> bool:
        """Whether pytest would have passed the file by, had it not been named, as for `collect_ignore`."""
        paths, self._route = [Path(each).absolute() for each in self._route], []
        hooks = ((path, collector.session.gethookproxy(path.parent).pytest_ignore_collect) for path in paths)
        return any(hook(collection_path=path, config=collector.config) for path, hook in hooks)

    def _enter(self, name: str, in_file: bool) -> None:
        if name != self._current:
            self._current = name
            self._capture.clear()
            self._channel.tell("opening", file=name, folder=not in_file)
            self._channel.catch_hang(self._limit)

    def _report(self, report: Any, name: str, in_file: bool) -> None:
        if report.skipped:
            self._channel.tell("file_skipped", file=name, text=skip_reason(report))
        elif report.failed:
            error = getattr(getattr(getattr(report, "call", None), "excinfo", None), "value", None)
            # pytest's own wrappers hide the frames of the import.
            while error and error.__cause__ and type(error).__name__ in ("CollectError", "ConftestImportFailure"):
                error = error.__cause__
            text = native(error) if error else capped(report.longreprtext)
            if not self._channel.ask("file_failed", file=name, folder=not in_file, text=text):
                self._channel.tell("done")
                os._exit(1)

    @contextmanager
    def _early_filter(self, collector: Any) -> Iterator[None]:
        """Hides other jobs' tests of a large unittest class from pytest, which spends long on each test that it sees.

        With `-k`, `-m` or `--deselect` it must see them all, or the jobs would not agree on what the file holds.
        """
        loader: Any = unittest.TestLoader
        original = loader.getTestCaseNames

        def own_names(instance: unittest.TestLoader, case: Any) -> list[str]:
            names = [name for name in original(instance, case) if getattr(getattr(case, name), "__test__", True)]
            if len(names) < LARGE_CLASS or hasattr(case, "runTest"):
                return names
            prefix = self._names.of_node(collector)
            tests = [capped(f"{prefix}::{name}") for name in names]
            self._seen += tests
            kept = {*self._channel.ask("keep", tests=tests), *self._repeats.values()}
            return [name for at, name in enumerate(names) if tests[at] in kept]

        if self._selecting or not isinstance(collector, pytest.Class):
            yield
            return
        loader.getTestCaseNames = own_names
        try:
            yield
        finally:
            loader.getTestCaseNames = original

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_generate_tests(self, metafunc: Any) -> Wrapper:
        original = metafunc.parametrize

        def parametrize(argnames: Any, argvalues: Any, *args: Any, **kwargs: Any) -> Any:
            __tracebackhide__ = True
            return original(argnames, in_one_order(argvalues), *args, **kwargs)

        metafunc.parametrize = parametrize
        yield

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Wrapper:
        self._enter("", False)
        if not self._file:  # A conftest.py may not expect an empty list.
            self.finish([])
            self._channel.tell("done")
            pytest.exit("the files are listed", 0)
        self._ids = {id(item): (item, self._names.of_node(item)) for item in items}  # before a hook renames them
        if not self._selecting:
            self._seen += (test for _, test in self._ids.values())
        yield

    def finish(self, items: list[pytest.Item]) -> dict[str, pytest.Item]:
        """Tells what was found, and returns the tests that can run by their ids."""
        runnable: dict[str, pytest.Item] = {}
        for item in items:
            test = name = self._ids[id(item)][1] if id(item) in self._ids else self._names.of_node(item)
            copies = 1
            while test in runnable and runnable[test].parent is item.parent and runnable[test] is not item:
                copies += 1
                test = f"{name}#{copies}"
            runnable.setdefault(test, item)
        runnable.update((repeat, runnable[test]) for repeat, test in self._repeats.items() if test in runnable)
        others = [test for test in dict.fromkeys(self._seen) if test not in runnable]
        self._channel.tell(
            "collected", tests=list(runnable), others=others, files=self._seconds, seen=list(self._files)
        )
        self._seen, self._ids = [], {}
        return runnable


class TestLoop:
    """Runs the tests that the supervisor hands out, and tells it each start and result."""

    def __init__(self, channel: Channel, capture: Capture, collection: Collection, request: dict[str, Any]) -> None:
        self._channel = channel
        self._capture = capture
        self._collection = collection
        self._request = request
        self.finished = False
        self._begin()

    def _begin(self) -> None:
        self._outcome, self._note = "not_run", "pytest reported no outcome"
        self._seconds = 0.0
        self._failures = 0
        self._attempt = 0
        self._subtests = places.Subtests()
        self._failed_subtests: list[str] = []
        self._called = False
        self._sample = ""
        self._limit = self._request["test_timeout"]

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        items = self._collection.finish(session.items)
        queue = deque(self._channel.ask("more"))
        while queue:
            test = queue.popleft()
            if not queue:  # pytest tears down what the next test does not need, so it must know that test
                queue.extend(self._channel.ask("more"))
            following = items[queue[0]] if queue else None
            if not self._run(test, items[test], None if following is items[test] else following):
                break
        self._finish(session)
        return True

    def _finish(self, session: pytest.Session) -> None:
        """Hides the failed tests from pytest, so that any status but 0 means that the exit itself went wrong."""
        session.testsfailed, session.testscollected = 0, session.testscollected or 1
        spoiled = self._channel.reopened or not self._capture.intact()  # a test has closed pytest's files
        self._channel.tell("done", spoiled=spoiled)
        self._channel.catch_hang(self._request["exit_timeout"], again=True)
        if not spoiled:
            if terminal := session.config.pluginmanager.get_plugin("terminalreporter"):
                terminal._tw.flush()
                terminal._tw._file = os.fdopen(os.dup(1), "w", 1, "utf-8", "backslashreplace", closefd=False)
            self._channel.catch_exit()
            self.finished = True

    def _run(self, test: str, item: pytest.Item, following: pytest.Item | None) -> bool:
        """Runs one test, and says whether this process is still fit for the next."""
        self._begin()
        self._capture.clear()
        self._channel.tell("start", test=test)
        self._channel.forget_stacks()
        self._channel.catch_hang(self._limit)
        try:
            item.config.hook.pytest_runtest_protocol(item=item, nextitem=following)
        except BaseException as error:  # KeyboardInterrupt, pytest.exit, or pytest itself is broken
            self._channel.tell("abort", text=native(error))
            raise
        fault = pending_fault()
        if fault and not self._failures:
            self._outcome, self._note, self._failures = "failed", "", 1
            self._channel.tell("failure", phase="teardown", text=fault, attempt=self._attempt)
        result = {"outcome": self._outcome, "text": self._note, "seconds": self._seconds}
        if self._failures or self._note.startswith(NOT_RUN):
            fit = self._channel.ask("end", **result) and not fault
            return fit and self._capture.intact() and not self._channel.reopened
        self._channel.tell("end", **result)
        return not self._channel.reopened

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_call(self) -> Wrapper:
        yield
        self._called = True

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Wrapper:
        """Tells a failure at once. Under a `flaky` mark it is logged only after the teardown, which may hang."""
        if call.excinfo and isinstance(call.excinfo.value, SystemExit):
            code = call.excinfo.value.code
            self._channel.end_fork(code if isinstance(code, int) else int(code is not None))
        report = (yield).get_result()
        self._channel.end_fork(int(report.failed))
        error = call.excinfo.value if call.excinfo and report.failed else None
        if call.when == "call" and not self._called:  # of a subtest, whose description is added next
            tracked = getattr(getattr(item, "obj", None), "tracked_input", None)
            self._sample = places.tracked_place(tracked, error) if error else ""
            return
        self._called = False
        if report.failed:
            report.xpu_ci_told = True
            search = error and call.when == "call" and places.Search(item, error, reported=self._failed_subtests)
            self._fail(report, search.place if search else "")
            if search and search.wanted:
                self._search(item, search)
        if call.when != "teardown":
            self._channel.tell("phase", phase="call" if call.when == "setup" and report.passed else "teardown")

    def _search(self, item: Any, search: places.Search) -> None:
        """Runs the failed test past its failure, unless the supervisor objects."""
        avoid = self._channel.ask("search")
        if avoid is None:
            return
        getattr(item, "cancel_timeout", bool)()  # pytest-timeout's
        self._capture.clear()
        self.enter("")
        capture = item.config.pluginmanager.get_plugin("capturemanager")
        capture.resume_global_capture()
        try:
            unfinished = search.run(self, self._limit, avoid)
        finally:
            capture.suspend_global_capture()
            capture.read_global_capture()
        self._channel.tell("searched", text=unfinished)
        self._set_limit(self._limit)

    def enter(self, place: str) -> None:
        self._channel.tell("place", place=place)
        self._channel.catch_hang(self._limit)

    def first(self, place: str) -> None:
        self._channel.tell("placed", place=place)

    def later(self, place: str, error: BaseException) -> str:
        return str(self._channel.ask("later", place=place, text=native(error), attempt=self._attempt))

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        self._channel.end_fork(int(report.failed))
        if hasattr(report, "context"):
            subtest = self._subtests.name(report.context.msg, report.context.kwargs)
            if report.failed:
                self._failed_subtests.append(subtest)
                self._fail(report, places.joined(subtest, self._sample), stderr=capped(report.capstderr))
            elif report.skipped:
                self._channel.tell("place_skipped", place=subtest)
            return
        if (report.failed or report.outcome == "rerun") and not hasattr(report, "xpu_ci_told"):
            self._fail(report, "")
        self._seconds += report.duration
        if report.outcome == "rerun":  # pytest-rerunfailures obeys a `flaky` mark
            self._outcome, self._note = "not_run", "pytest reported no outcome"
            self._attempt += 1
            self._subtests, self._failed_subtests = places.Subtests(), []
            self._set_limit(self._limit)
        elif self._outcome != "failed" and report.skipped:
            self._outcome, self._note = "skipped", skip_reason(report)
        elif self._outcome != "failed" and report.passed and report.when == "call":
            self._outcome, self._note = "passed", ""

    def _fail(self, report: Any, place: str, stderr: str = "") -> None:
        self._outcome, self._note = "failed", ""
        self._failures += 1
        phase = report.when if report.when in ("setup", "teardown") else "call"
        text = capped(report.longreprtext)
        self._channel.tell("failure", phase=phase, text=text, stderr=stderr, attempt=self._attempt, place=place)

    @pytest.hookimpl(trylast=True)
    def pytest_exception_interact(self) -> None:
        self._channel.catch_hang(self._limit, again=True)  # pytest has just cancelled it

    @pytest.hookimpl(tryfirst=True, optionalhook=True)
    def pytest_timeout_set_timer(self, settings: Any) -> bool | None:
        """Takes over pytest-timeout's thread method, whose exit would look like a crash."""
        if settings.method != "thread":
            return None
        if settings.timeout < self._limit:
            self._set_limit(settings.timeout)
        return True

    def _set_limit(self, seconds: float) -> None:
        self._limit = seconds
        self._channel.tell("limit", seconds=seconds)
        self._channel.catch_hang(seconds, again=True)


def main(folder: Path) -> int:
    request = json.loads((folder / "request.json").read_bytes())
    channel = Channel(folder)
    channel.catch_hang(request["collect_timeout"])
    capture = Capture(folder)
    collection = Collection(channel, capture, request)
    # A child that multiprocessing spawns loads the main script again, unless that is a package's `__main__`.
    sys.modules["__main__"].__spec__ = spec = importlib.util.find_spec("pytest.__main__")
    sys.argv = [(spec and spec.origin) or "pytest", *request["args"]]
    running = TestLoop(channel, capture, collection, request)
    plugins: list[object] = [OptionOverrides(folder), collection, running]
    if request["recorder"] and request["file"]:
        plugins.append(Recorder(request["recorder"], lambda names: channel.tell("operators", seen=names)))
    try:
        code = pytest.main(request["args"], plugins)
    finally:
        if running.finished:  # pytest has undone both as it ended
            channel.catch_exit()
            channel.catch_hang(request["exit_timeout"], again=True)
    if request["hurry"]:  # Taking PyTorch's modules apart again would be a fifth of a short run.
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(code)
    return code


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))

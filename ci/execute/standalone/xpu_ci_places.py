"""Names the place where a test failed, and runs a failed test again to find the places that its first failure hides.

PyTorch's operator and module tests stop at their first failing sample. So does a test with subtests, where pytest
does not support them, and one with a plain loop over its cases. Such a test is run once more, with the loop that the
error left made to catch errors and go on (`xpu_ci_loops.py`). Each sample thus follows the same calls and seeds as in
a run that passes. A loop is guarded only once an error has left it and failed the test, so a loop whose errors the
test expects keeps raising them.
"""

from __future__ import annotations

import ast
import hashlib
import re
import sys
import traceback
import unittest
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from inspect import isroutine
from time import monotonic
from types import FrameType, TracebackType
from typing import TYPE_CHECKING, Any, Protocol

import pytest
from _pytest._io.saferepr import saferepr

if TYPE_CHECKING:
    from ci.execute.standalone import xpu_ci_loops as loops
else:
    import xpu_ci_loops as loops

MAX_NAME = 200
MAX_PASSES = 20  # over one test: each finds at least one more loop that fails

ADDRESS = re.compile(r"(?: at)? 0x[0-9a-fA-F]{8,}")
_RUNNER = re.compile(r"[/\\](?:(?:_pytest|pluggy)[/\\]|unittest[/\\]case\.py|xpu_ci_\w+\.py)")
_TEST_FILE = re.compile(r"[/\\](?:test_[^/\\]*|[^/\\]*_test)\.py$")
_SKIPS = (unittest.SkipTest, pytest.skip.Exception, pytest.xfail.Exception)
_FAILURES = (Exception, pytest.fail.Exception)
_OTHER_LOOPS = (ast.While, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_LITERALS = ("NoneType", "bool", "int", "float", "complex", "Size", "dtype", "layout", "memory_format")
_recompiler = loops.Recompiler()


class Listener(Protocol):
    """Hears what a search finds."""

    def enter(self, place: str) -> None:
        """The test is now at this place, or at none."""

    def first(self, place: str) -> None:
        """The test's own failure was at this place."""

    def later(self, place: str, error: BaseException) -> str:
        """Another failure. Returns why the search must stop, if it must."""


class Subtests:
    """Names the subtests of one run of a test. Those that are described alike are numbered."""

    def __init__(self) -> None:
        self._seen: Counter[str] = Counter()

    def name(self, message: object, params: Mapping[str, object], kind: str = "subtest") -> str:
        words = [kind, *([] if message is None else [message]), *(f"{k}={v}" for k, v in sorted(params.items()))]
        name = " ".join(ADDRESS.sub("", " ".join(map(str, words))).split()).encode(errors="replace")
        if len(name) > MAX_NAME:
            name = name[: MAX_NAME - 12] + b"... " + hashlib.sha256(name).hexdigest()[:8].encode()
        text = name.decode(errors="ignore")
        self._seen[text] += 1
        return text if self._seen[text] == 1 else f"{text} #{self._seen[text]}"


def joined(*parts: str) -> str:
    """A place from its subtest and its sample."""
    return ", ".join(filter(None, parts))


def tracked_place(tracked: Any, error: BaseException) -> str:
    """PyTorch's tracked input, if a loop was at it. After `list(samples)` it is the last, whichever one failed."""
    for frame, _ in _frames(error) if tracked else ():
        values = _flat(frame.f_locals.values())
        held = any(tracked.val is each or tracked.val is _inner(each) for each in values)
        if held and any(_is_loop(node) for at, row in _frames(error) for node in loops.enclosing(at.f_code, row)):
            return f"{tracked.type_desc} {tracked.index}"
    return ""


class Search:
    """The search for the other failing places of one test that has failed with `error`."""

    def __init__(self, item: Any, error: BaseException, *, reported: Iterable[str]) -> None:
        tracked = getattr(error, "_tracked_input", None)
        self._item = item
        self._error = _unwrapped(error)
        self._tracked = tracked_place(tracked, self._error)
        self._reported = set(reported)  # the subtests that pytest has itself reported as failed
        self._loops: set[loops.Loop] = set()
        self._failed: set[tuple[str, str]] = set()
        self._placed = self._plain = False
        self.place = self._tracked
        self.wanted = self._widen(self._error) or bool(self.place) or self._in_subtest()
        if not (self.wanted or self._reported):
            self._plain = True
            self.wanted = self._widen(self._error) or bool(_turn(self._error))

    def _in_subtest(self) -> bool:
        """Whether the error left a `with self.subTest()`, as it does where pytest does not support them."""
        nodes = (node for frame, line in _frames(self._error) for node in loops.enclosing(frame.f_code, line))
        entered = (each.context_expr for node in nodes if isinstance(node, ast.With) for each in node.items)
        return any(getattr(getattr(each, "func", None), "attr", "") == "subTest" for each in entered)

    def _widen(self, error: BaseException) -> bool:
        """Adds the loops that `error` left, if it had to do with samples or cases. Says whether any is new."""
        frames = _frames(error)
        if self._plain:
            frames = [(frame, line) for frame, line in frames if _TEST_FILE.search(frame.f_code.co_filename)]
        elif not any(_kind(each) or _is_tracker(each) for at, _ in frames for each in _flat(at.f_locals.values())):
            return False
        lines = [(_recompiler.original(frame), line) for frame, line in frames]
        found = {loop for code, line in lines for loop in loops.loops_at(code, line, over_cases=self._plain)}
        codes = {code for code, _ in lines}
        found |= {loops.Loop(code, 0) for code in codes for loop in found if _holds(code, loop.code)}
        known, self._loops = self._loops, self._loops | found
        return known != self._loops

    def run(self, listener: Listener, seconds: float, avoid: Iterable[str]) -> str:
        """Runs the test again, without the places to `avoid`. Returns why not all places were tried, if so."""
        self._listener = listener
        deadline, avoided = monotonic() + seconds, set(avoid)
        for _ in range(MAX_PASSES):
            guard = (_CaseGuard if self._plain else _Guard)(self._found, listener.enter, deadline, avoided)
            known = self._loops
            try:
                with _recompiler.guarding(self._loops, guard), guard.tracking():
                    escaped = _run(self._item, guard)
            except _StopError as stop:
                return str(stop)
            if self._plain and not self._loops:
                return self._name_the_turn(escaped)
            if not (escaped and self._widen(_unwrapped(escaped))) and self._loops == known:
                return self._last(escaped) if escaped else ""
        return f"it fails in more than {MAX_PASSES} loops"

    def _name_the_turn(self, again: BaseException | None) -> str:
        """A loop that only counts may build on its earlier turns, so it is not run on. Its turn counts if it recurs."""
        if not again or (_turn(again), _origin(again)) != (_turn(self._error), _origin(self._error)):
            return ""
        self._listener.first(_turn(again))
        return "the later turns of its loop may depend on the one that failed"

    def _last(self, escaped: BaseException) -> str:
        """An error that no guarded loop caught ends the test."""
        error = _unwrapped(escaped)
        place = tracked_place(getattr(escaped, "_tracked_input", None), error)
        try:
            self._found("", place, error)
        except _StopError as stop:
            return str(stop)
        return f"its samples are not in a `for` loop that can go on after {place}" if place else ""

    def _found(self, subtest: str, sample: str, error: BaseException) -> None:
        place = joined(subtest, sample)
        if self._plain and self._widen(error):  # The next pass names it by all of its loops.
            return
        error = _from_the_test(error)
        key = place, str(_lines(error)) if self._plain else ""  # two loops may have the same values
        if subtest in self._reported or key in self._failed:
            return
        self._failed.add(key)
        if not self._placed and sample.partition(" (")[0] == (self._tracked or sample.partition(" (")[0]):
            self._placed = _origin(error) == _origin(self._error)
            if self._placed:
                self._listener.first(place)
                return
            if self._plain:  # A second run of this test goes another way, so it says nothing of the first.
                raise _StopError
        if reason := self._listener.later(place, error):
            raise _StopError(reason)


class _StopError(KeyboardInterrupt):
    """Ends a search. unittest lets only a KeyboardInterrupt through."""


class _Guard:
    """What the guarded loops and the subtests of one pass over a test call."""

    def __init__(
        self,
        found: Callable[[str, str, BaseException], None],
        enter: Callable[[str], None],
        deadline: float,
        avoid: set[str],
    ) -> None:
        self._found, self._enter, self._deadline, self._avoid = found, enter, deadline, avoid
        self._subtests = Subtests()
        self._subtest, self._sample = "", ""
        self._params: dict[str, str] = {}
        self._next: dict[str, str] = {}  # by loop, the sample that its body is about to get
        self._starts: Counter[str] = Counter()  # of each loop, and of each kind of tracked input
        self._drawn: list[tuple[Any, Any, int]] | None = None  # tracker, item and index, during one step of a loop
        self._latest = "sample input"
        self._turns: dict[tuple[str, ...], Subtests] = {}

    @contextmanager
    def tracking(self) -> Iterator[None]:
        """Inside, each input that PyTorch tracks is noted."""
        tracker: Any = getattr(sys.modules.get("torch.testing._internal.common_utils"), "TrackedInputIter", None)
        original = getattr(tracker, "_set_tracked_input", None)

        def note(instance: Any, tracked: Any) -> None:
            if "xpu_ci_turn" not in vars(instance):
                self._starts[tracked.type_desc] += 1
                instance.xpu_ci_turn = self._starts[tracked.type_desc]
            self._latest = tracked.type_desc
            if self._drawn is not None:
                self._drawn.append((instance, tracked.val, tracked.index))
            original(instance, tracked)  # type: ignore[misc]

        with ExitStack() as stack:
            if original:
                tracker._set_tracked_input = note
                stack.callback(setattr, tracker, "_set_tracked_input", original)
            yield

    def items(self, iterable: Iterable[Any], key: str) -> Iterator[Any]:
        self._starts[key] += 1
        turn, iterator, count = self._starts[key], iter(iterable), 0
        while True:
            drawn: list[tuple[Any, Any, int]] = []
            self._drawn = drawn
            try:
                item = next(iterator)
            except StopIteration:
                return
            except _FAILURES as error:  # A generator that has raised has no more samples.
                if not (_is_tracker(iterator) or count) or self._sample or not self._next.get(key, "any"):
                    raise
                kind = getattr(iterator, "input_type_desc", self._latest)
                self._catch(error, self._subtest, _sample(kind, count, getattr(iterator, "xpu_ci_turn", turn)))
                return
            finally:
                self._drawn = None
            self._next[key] = "" if self._sample else self._name(item, drawn, count, turn)
            count += 1
            if not self._next[key] or joined(self._subtest, self._next[key]) not in self._avoid:
                yield item

    def _name(self, item: Any, drawn: list[tuple[Any, Any, int]], count: int, turn: int) -> str:
        """The sample that a loop's item is, holds or was made from; empty in a loop over anything else."""
        parts = list(_flat([item]))
        same = [each for each in drawn if any(each[1] is part or each[1] is _inner(part) for part in parts)]
        for tracker, _, index in same[:1] or drawn[-1:]:
            return _sample(tracker.input_type_desc, index, tracker.xpu_ci_turn)
        kind = next(filter(None, map(_kind, parts)), "")
        if kind == "sample input" and "error" not in self._latest:
            kind = self._latest
        return kind and _sample(kind, count, turn)

    def body(self, key: str) -> _Scope:
        return _Scope(self, "_sample", self._next[key])

    @contextmanager
    def subtest(self, msg: object = None, **params: object) -> Iterator[None]:
        outer = self._params
        self._params = {**outer, **{name: saferepr(value) for name, value in params.items()}}
        try:
            with _Scope(self, "_subtest", self._subtests.name(msg, self._params)):
                yield
        finally:
            self._params = outer

    def move(self, part: str, name: str) -> str:
        """Sets one part of the place, and returns what it was."""
        before: str = getattr(self, part)
        setattr(self, part, name)
        self._enter(joined(self._subtest, self._sample))
        return before

    def check_time(self, name: str) -> None:
        if monotonic() > self._deadline:
            raise _StopError(f"the time limit was reached before {name}")

    def catch(self, error: BaseException) -> bool:
        return self._catch(error, self._subtest, self._sample)

    def _catch(self, error: BaseException, subtest: str, sample: str) -> bool:
        """A sample that asks to skip the test has not failed, and the next is tried."""
        if isinstance(error, _FAILURES) and not isinstance(error, _SKIPS):
            self._found(subtest, sample, error)
        return isinstance(error, _FAILURES + _SKIPS)


class _CaseGuard(_Guard):
    """For plain loops, whose turns are named by their values."""

    def items(self, iterable: Iterable[Any], key: str) -> Iterator[Any]:
        names = self._turns.setdefault((key, self._subtest, self._sample), Subtests())
        for item in iterable:
            self._next[key] = joined(self._sample, names.name(_described(item), {}, "loop value"))
            if joined(self._subtest, self._next[key]) not in self._avoid:
                yield item


class _Scope:
    """One sample or subtest, which keeps its errors to itself. With no name it does nothing."""

    def __init__(self, guard: _Guard, part: str, name: str) -> None:
        self._guard, self._part, self._name = guard, part, name

    def __enter__(self) -> None:
        if self._name:
            self._guard.check_time(self._name)
            self._before = self._guard.move(self._part, self._name)

    def __exit__(self, _kind: object, error: BaseException | None, _traceback: object) -> bool:
        if not self._name:
            return False
        try:
            return error is not None and self._guard.catch(error)
        finally:
            self._guard.move(self._part, self._before)


class _Errors(unittest.TestResult):
    """Keeps the first error of a test."""

    error: BaseException | None = None

    def addError(self, test: object, err: Any) -> None:
        self.error = self.error or (None if isinstance(err[1], _SKIPS) else err[1])

    addFailure = addError

    def __bool__(self) -> bool:
        return True


def _run(item: Any, guard: _Guard) -> BaseException | None:
    """Runs the test inside the fixtures that pytest has set up, and returns the error that ends it."""
    case: Any = getattr(item, "instance", None)
    if not isinstance(case, unittest.TestCase):
        try:
            item.runtest()
        except _FAILURES + _SKIPS as error:
            return None if isinstance(error, _SKIPS) else error
        return None
    result = _Errors()
    vars(case)["subTest"] = guard.subtest
    try:
        case(result=result)
    except _StopError:
        with ExitStack() as stack:  # unittest skips these after an interrupt
            stack.enter_context(suppress(Exception))
            stack.callback(case.doCleanups)
            case.tearDown()
        raise
    finally:
        del vars(case)["subTest"]
    return result.error


def _sample(kind: str, index: int, turn: int) -> str:
    return f"{kind} {index}" + (f" (loop {turn})" if turn > 1 else "")


def _turn(error: BaseException) -> str:
    own = (loops.turn_at(at, line) for at, line in _frames(error) if _TEST_FILE.search(at.f_code.co_filename))
    return next((f"loop turn {turn}" for turn in own if turn is not None), "")


def _described(value: object) -> str:
    """The same in every process and checkout: a path, a tensor or any other object is named by its type."""
    if type(value) in (tuple, list):
        return f"({', '.join(map(_described, value[:8]))})"  # type: ignore[index]
    kind = type(value).__name__
    if kind in _LITERALS or (isinstance(value, str) and not re.search(r"[/\\]", value)):
        return saferepr(value)
    return str(getattr(value, "__name__", kind)) if isroutine(value) or isinstance(value, type) else kind


def _kind(value: object) -> str:
    """`sample input` for PyTorch's SampleInput, `module input` for its ModuleInput, and so on."""
    for each in type(value).__mro__:
        name = each.__name__
        if name.endswith("Input") and name != "TrackedInput" and str(each.__module__).startswith("torch.testing."):
            return re.sub(r"\B(?=[A-Z])", " ", name).lower()
    return ""


def _inner(value: object) -> object:
    """The sample of an ErrorInput."""
    return getattr(value, "sample_input", None) if _kind(value) else None


def _is_tracker(value: object) -> bool:
    return type(value).__name__ == "TrackedInputIter"


def _is_loop(node: ast.AST) -> bool:
    return isinstance(node, (ast.For, *_OTHER_LOOPS)) or getattr(getattr(node, "func", None), "id", "") == "map"


def _flat(values: Iterable[Any], depth: int = 2) -> Iterator[Any]:
    """The values, and the first few members of their tuples and lists, as from `enumerate` and `zip`."""
    for value in list(values):
        yield value
        if depth and type(value) in (tuple, list):
            yield from _flat(value[:8], depth - 1)


def _holds(outer: Any, code: object) -> bool:
    """Whether `code` is that of a function which is defined inside `outer`."""
    return any(each == code or _holds(each, code) for each in outer.co_consts if hasattr(each, "co_consts"))


def _unwrapped(error: BaseException) -> BaseException:
    """The error under PyTorch's `Caused by sample input`."""
    return (error.__cause__ if hasattr(error, "_tracked_input") else None) or error


def _frames(error: BaseException) -> list[tuple[FrameType, int]]:
    steps = traceback.walk_tb(error.__traceback__)
    return [(frame, line) for frame, line in steps if line and not _RUNNER.search(frame.f_code.co_filename)]


def _origin(error: BaseException) -> object:
    return type(error), _lines(error)[-1:]


def _lines(error: BaseException) -> list[tuple[str, int]]:
    return [(frame.f_code.co_filename, line) for frame, line in _frames(error)]


def _from_the_test(error: BaseException) -> BaseException:
    """Adds the frames between the test's start and the loop that caught the error."""
    trace = error.__traceback__
    while trace and trace.tb_next and _RUNNER.search(trace.tb_frame.f_code.co_filename):
        trace = trace.tb_next
    frame = trace and trace.tb_frame
    while frame and frame.f_code.co_name != "test_wrapper" and (frame := frame.f_back):
        if _RUNNER.search(frame.f_code.co_filename):
            break
        trace = TracebackType(trace, frame, frame.f_lasti, frame.f_lineno)
    return error.with_traceback(trace)

"""Finds the loops that an error has left, and recompiles their functions so that those loops can go on.

    for sample in samples:      becomes      for sample in guard.items(samples, key):
        check(sample)                            with guard.body(key):
                                                     check(sample)

Only code in memory changes, and only for a moment. Line numbers stay, and so do pytest's assertion messages.
"""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import gc
import tokenize
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from types import CodeType, FrameType, FunctionType
from typing import Any, NamedTuple

_GUARD = "@xpu_ci"  # no name of the test's own can be spelled so


class Loop(NamedTuple):
    """A `for` statement."""

    code: CodeType
    line: int


def enclosing(code: CodeType, line: int) -> list[ast.AST]:
    """The statements and expressions of a function that span one of its lines, outermost first."""
    return [node for node in _spanning(code.co_filename, line) if getattr(node, "lineno", 0) >= code.co_firstlineno]


def loops_at(code: CodeType, line: int, *, over_cases: bool = False) -> list[Loop]:
    """The loops of a function that are running at one of its lines, or just those that do more than repeat."""
    nodes = (node for node in enclosing(code, line) if isinstance(node, ast.For))
    nodes = (node for node in nodes if not over_cases or _names([node.target]) & _names(node.body))
    return [Loop(code, node.lineno) for node in nodes if _spans(node.body[-1], line) or line <= node.body[-1].lineno]


def turn_at(frame: FrameType, line: int) -> int | None:
    """The counter of the outermost `for _ in range(n)` or `while step < n` that is running at a line."""
    for node in enclosing(frame.f_code, line):
        counter = None
        if (
            isinstance(node, ast.For)
            and ast.unparse(node.iter).startswith("range(")
            and "-" not in ast.unparse(node.iter)
        ):
            counter = node.target
        elif isinstance(node, ast.While) and isinstance(node.test, ast.Compare):
            counter = node.test.left if isinstance(node.test.ops[0], (ast.Lt, ast.LtE)) else None
        if isinstance(counter, ast.Name) and type(turn := frame.f_locals.get(counter.id)) is int:
            return turn
    return None


class Recompiler:
    """Swaps guarded code into functions. It remembers them, since finding a function means searching the heap."""

    def __init__(self) -> None:
        self._functions: dict[tuple[str, CodeType], list[FunctionType]] = {}
        self._originals: dict[tuple[str, str, int], CodeType] = {}

    def original(self, frame: FrameType) -> CodeType:
        """The frame's code as it was imported."""
        return self._originals.get(_name(frame.f_code), frame.f_code)

    @contextmanager
    def guarding(self, loops: Collection[Loop], guard: object) -> Iterator[None]:
        """Inside, these loops call `guard`. One in a nested function needs the outer function's code in `loops`."""
        with ExitStack() as stack:
            for code in {loop.code for loop in loops}:
                lines = frozenset(loop.line for loop in loops if loop.code.co_filename == code.co_filename)
                for function in self._find(code):
                    function.__code__ = _guarded(code.co_filename, code, lines, "@pytest_ar" in function.__globals__)
                    stack.callback(setattr, function, "__code__", code)
                    function.__globals__[_GUARD] = guard
                    stack.callback(function.__globals__.pop, _GUARD, None)
            yield

    def _find(self, code: CodeType) -> list[FunctionType]:
        if (key := (code.co_filename, code)) not in self._functions:
            self._originals[_name(code)] = code
            if not (found := _functions_of(code)):  # Thawing all that a parent process froze slows each collection.
                gc.unfreeze()
            self._functions[key] = found or _functions_of(code)
        return self._functions[key]


def _functions_of(code: CodeType) -> list[FunctionType]:
    return [each for each in gc.get_referrers(code) if type(each) is FunctionType]


def _names(trees: Sequence[ast.AST]) -> set[str]:
    return {node.id for tree in trees for node in ast.walk(tree) if isinstance(node, ast.Name)}


def _name(code: CodeType) -> tuple[str, str, int]:
    return code.co_filename, code.co_name, code.co_firstlineno


@functools.lru_cache(maxsize=16)
def _parsed(file: str) -> tuple[str, list[ast.stmt]]:
    try:
        with tokenize.open(file) as stream:
            source = stream.read()
        return source, ast.parse(source).body
    except (OSError, SyntaxError, ValueError):
        return "", []


def _spans(node: Any, line: int) -> bool:
    first = min(each.lineno for each in (node, *getattr(node, "decorator_list", ())))
    return bool(first <= line <= node.end_lineno)


@functools.cache
def _spanning(file: str, line: int) -> list[ast.AST]:
    found: list[ast.AST] = []
    level: list[ast.AST] = list(_parsed(file)[1])
    while level := [node for node in level if not hasattr(node, "lineno") or _spans(node, line)]:
        found += level
        level = [child for node in level for child in ast.iter_child_nodes(node)]
    return found


@functools.cache
def _guarded(file: str, code: CodeType, lines: frozenset[int], asserts: bool) -> CodeType:
    """Compiles just the function, inside its classes and outer functions, so that its names mean the same."""
    source, body = _parsed(file)
    module = ast.Module(_only(body, code.co_firstlineno), [])
    for node in ast.walk(module):
        if isinstance(node, ast.For) and node.lineno in lines:
            key = ast.Constant(f"{file}:{node.lineno}")
            node.iter = ast.copy_location(_call("items", node.iter, key), node.iter)
            node.body = [ast.copy_location(ast.With([ast.withitem(_call("body", key))], node.body), node.target)]
    ast.fix_missing_locations(module)
    if asserts:
        from _pytest.assertion.rewrite import rewrite_asserts

        rewrite_asserts(module, source.encode())
    flags = code.co_flags & __future__.annotations.compiler_flag
    waiting: list[CodeType] = [compile(module, file, "exec", flags, dont_inherit=True)]
    for each in waiting:
        if _name(each) == _name(code) and each.co_freevars == code.co_freevars:
            return each
        waiting += (constant for constant in each.co_consts if isinstance(constant, CodeType))
    return code


def _only(body: list[ast.stmt], line: int) -> list[ast.stmt]:
    """A copy of the statement that holds `line`, without the other members of a class."""
    kept = [copy.copy(node) for node in body if _spans(node, line)]
    for node in kept:
        if isinstance(node, ast.ClassDef):
            node.body = _only(node.body, line) or [ast.Pass()]
    return copy.deepcopy(kept)


def _call(method: str, *args: ast.expr) -> ast.Call:
    return ast.Call(ast.Attribute(ast.Name(_GUARD, ast.Load()), method, ast.Load()), list(args), [])

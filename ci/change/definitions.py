"""The test functions of a Python file, read from its source."""

import ast
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ci.change.imports import UnreadableError, parse
from ci.text.decode import to_text

_Function = ast.FunctionDef | ast.AsyncFunctionDef


class Definition(NamedTuple):
    """One function or method. Its code is told without its name, comments and layout."""

    path: str
    owner: str  # its classes, as in a test id
    name: str
    code: str  # with its decorators, and those and the marks of its classes and its file
    parameters: str  # the file's own definitions that its decorators and fixtures draw on
    start: int
    lines: Sequence[str]  # stripped, from `start` on
    arguments: dict[str, list[str]]  # those of `parametrize` in the order of an id, each with the source of its rows

    def parameters_from(self, later: "Definition", parameters: str) -> str:
        """Turns the part of an id in brackets, as pytest gives it to a `later` version, into this version's.

        pytest numbers the values that it cannot print, and orders the parts by the decorators.
        """
        parts = parameters.split("-")
        if self.arguments.keys() != later.arguments.keys() or len(parts) != len(later.arguments):
            return parameters
        own = dict(zip(later.arguments, parts, strict=True))
        for name, rows in later.arguments.items():
            row = next((row for at, row in enumerate(rows) if own[name] == f"{name}{at}"), None)
            old = self.arguments[name]
            if row and rows != old and (row in old or set(old) <= set(rows)):  # A row that is added has no old id.
                own[name] = f"{name}{[*old, row].index(row)}"
        return "-".join(own[name] for name in self.arguments)


class Module:
    """A file that is absent or does not parse has no definitions."""

    def __init__(self, path: str, source: bytes | None) -> None:
        self.exists, self.unreadable, self._path = source is not None, False, path
        try:
            self._body = parse(source).body
        except UnreadableError:
            self._body, self.unreadable = [], self.exists
        self._lines = [line.strip() for line in to_text(source or b"").replace("\r\n", "\n").split("\n")]
        self._named: dict[str, list[ast.stmt]] = {}
        for statement in self._body:
            for name in _binds(statement):
                self._named.setdefault(name, []).append(statement)
        self.definitions = {(each.owner, each.name): each for each in self._read(self._body, "", "")}

    def statements(self) -> set[str]:
        """What runs at import, besides definitions."""
        return {ast.unparse(each) for each in self._body if not isinstance(each, _Function | ast.ClassDef)}

    def of_test(self, test: str) -> Definition | None:
        """The function behind an id. PyTorch makes `TestAXPU::test_b_xpu_int8` from `TestA::test_b`."""
        owner, _, name = test.partition("::")[2].partition("[")[0].rpartition("::")
        fitting = [each for each in self.definitions.values() if f"{name}_".startswith(f"{each.name}_")]
        return max(
            (each for each in fitting if bool(each.owner) == bool(owner)),
            key=lambda each: (len(each.name), owner.startswith(each.owner), len(each.owner)),
            default=None,
        )

    def at_line(self, line: int) -> Definition | None:
        """The function that holds a line."""
        return next((each for each in self.definitions.values() if 0 <= line - each.start < len(each.lines)), None)

    def _read(self, body: Sequence[ast.stmt], owner: str, marks: str) -> Iterator[Definition]:
        marks += "".join(ast.dump(each) for each in body if "pytestmark" in _binds(each))
        for node in body:
            if isinstance(node, ast.ClassDef):
                header = "".join(map(ast.dump, [*node.decorator_list, *node.bases]))
                yield from self._read(node.body, f"{owner}::{node.name}".lstrip(":"), marks + header)
            elif isinstance(node, _Function):
                code = marks + "".join(map(ast.dump, [*node.decorator_list, node.args, *node.body]))
                lines = self._lines[node.lineno - 1 : node.end_lineno]
                parameters, arguments = self._parameters(node), self._arguments(node)
                yield Definition(self._path, owner, node.name, code, parameters, node.lineno, lines, arguments)

    def _arguments(self, function: _Function) -> dict[str, list[str]]:
        found: dict[str, list[str]] = {}
        for call in reversed(function.decorator_list):
            if isinstance(call, ast.Call) and ast.unparse(call.func).endswith("mark.parametrize") and call.args[1:]:
                table: object = call.args[1]
                if isinstance(table, ast.Name):
                    table = getattr(self._named.get(table.id, [None])[-1], "value", None)
                rows = list(map(ast.unparse, getattr(table, "elts", ())))
                found |= dict.fromkeys(re.findall(r"\w+", ast.unparse(call.args[0])), rows)
        return found

    def _parameters(self, function: _Function) -> str:
        waiting: list[ast.AST] = [*function.decorator_list]
        for argument in function.args.args:
            fixtures = (each for each in self._named.get(argument.arg, ()) if isinstance(each, _Function))
            waiting += (decorator for each in fixtures for decorator in each.decorator_list)
        found: dict[ast.AST, None] = dict.fromkeys(waiting)
        while waiting:
            names = (node.id for node in ast.walk(waiting.pop()) if isinstance(node, ast.Name))
            new = [each for name in names for each in self._named.get(name, ()) if each not in found]
            found.update(dict.fromkeys(new))
            waiting += new
        return "".join(map(ast.dump, found))


def _binds(statement: ast.stmt) -> list[str]:
    if isinstance(statement, _Function):
        return [statement.name]
    if isinstance(statement, ast.Assign):
        return [each.id for each in statement.targets if isinstance(each, ast.Name)]
    if isinstance(statement, ast.AugAssign | ast.AnnAssign) and isinstance(statement.target, ast.Name):
        return [statement.target.id]
    return []

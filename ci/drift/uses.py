"""What a file takes from other modules, and which of its failures it would survive."""

import ast
import builtins
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from ci.change.imports import Import, last_name, text_of
from ci.drift.namespace import INSTANTIATE, Namespace, is_for_type_checkers

ANY_ERROR = frozenset({"ModuleNotFoundError", "ImportError", "AttributeError", "NameError"})

_CAUGHT = {
    **{error: frozenset({error}) for error in ANY_ERROR},
    "ImportError": frozenset({"ImportError", "ModuleNotFoundError"}),
    "Exception": ANY_ERROR,
    "BaseException": ANY_ERROR,
}
_EXPECTS_ERRORS = ("suppress", "raises", "assertRaises", "assertRaisesRegex")
_CHOOSES_AN_UPSTREAM = re.compile(r"(?i)__version__|torch_?version|hasattr|find_spec|fbcode|sandcastle")
_PATH = re.compile(r"[\w./\\:;-]{1,300}")
_LISTS_FOLDERS = ("walk", "iterdir", "listdir", "scandir", "glob", "rglob")


class DottedName(NamedTuple):
    """A module, and a chain of names in it."""

    source: Import
    names: tuple[str, ...] = ()
    given: int = 0  # how many of the dotted parts another statement imported, and is blamed for

    @property
    def parts(self) -> tuple[str, ...]:
        return (*self.source.module, *self.names)


class Use(NamedTuple):
    """A place that needs any one of `targets`."""

    line: int
    kind: Literal["import", "attribute", "star"]
    targets: tuple[DottedName, ...]
    in_function: bool = False


class Handler(NamedTuple):
    """What runs instead when one of `errors` is raised."""

    errors: frozenset[str]
    steps: "list[Statement]"
    recovers: bool = True


class TryBlock(NamedTuple):
    """Steps that have fallbacks. `then` runs only when none was needed."""

    steps: "list[Statement]"
    handlers: list[Handler]
    then: "list[Statement]"


Statement = Use | TryBlock


@dataclass
class Usage:
    """What one file needs, and what it does to the modules that it imports."""

    steps: list[Statement] = field(default_factory=list)
    imports: set[DottedName] = field(default_factory=set)
    path_words: set[str] = field(default_factory=set)  # folder names that may end up in `sys.path`; `*` for any
    supplies: set[str] = field(default_factory=set)  # attributes that it sets, or tests for with `hasattr`
    imports_in_context: bool = False  # inside a `with`, which may suspend instantiation
    suspends: bool = False  # it replaces torch's instantiation as it loads
    patches: set[str] = field(default_factory=set)  # attributes that it saves before it sets them, and so needs


def usage_of(tree: ast.Module, space: Namespace) -> Usage:
    """The usage of a file, whose own namespace is `space`."""
    return _UsageReader(tree, space).usage


def words_of(path: str) -> list[str]:
    """The folder names in a path, or in a list of paths."""
    return re.findall(r"[\w.-]+", path)


class _UsageReader:
    def __init__(self, tree: ast.Module, space: Namespace) -> None:
        self.usage = Usage()
        self._space = space
        self._aliases: dict[str, set[DottedName]] = defaultdict(set)
        self._assigned: set[str] = set()
        self._in_function = False
        self._sets: dict[tuple[str, str], list[int]] = defaultdict(list)  # the lines that set an owner's attribute
        self._saves: dict[tuple[str, str], list[int]] = defaultdict(list)  # and those that keep its value
        for node in ast.walk(tree):
            if not isinstance(node, ast.expr_context):
                self._survey(node)
        patched = (
            key for key in self._sets.keys() & self._saves.keys() if min(self._saves[key]) <= min(self._sets[key])
        )
        self.usage.patches = {name for _, name in patched} - self.usage.supplies
        self.usage.supplies |= {name for owner, name in self._sets if owner != "self"} - self.usage.patches
        self.usage.suspends = any(map(_suspends, tree.body))
        self.usage.steps = self._block(tree.body)

    def _survey(self, node: ast.AST) -> None:
        match node:
            case ast.Name(id=name, ctx=ast.Store()) | ast.arg(arg=name):
                self._assigned.add(name)
            case ast.Attribute(ctx=ast.Store()):
                self._sets[last_name(node.value), node.attr].append(node.lineno)
            case ast.Assign(value=value):
                for saved in value.elts if isinstance(value, ast.Tuple) else [value]:
                    if isinstance(saved, ast.Attribute):
                        self._saves[last_name(saved.value), saved.attr].append(node.lineno)
            case ast.Constant(value=str() as text) if _PATH.fullmatch(text):
                self.usage.path_words.update(words_of(text))
            case ast.Call(func=ast.Name(id="hasattr" | "setattr"), args=[_, ast.Constant(value=str() as name), *_]):
                self.usage.supplies.add(name)
            case ast.Import() | ast.ImportFrom():
                self._add_aliases(node)
            case ast.For() if _adds_listed_folders(node):
                self.usage.path_words.add("*")
            case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.ExceptHandler() | ast.MatchAs():
                self._assigned.add(node.name or "")

    def _add_aliases(self, node: ast.Import | ast.ImportFrom) -> None:
        for alias, target in zip(node.names, _imported(node), strict=True):
            self.usage.imports.add(target)
            bound = target if alias.asname or target.names else DottedName(Import(target.source.module[:1]))
            self._aliases[alias.asname or alias.name.partition(".")[0]].add(bound._replace(given=len(bound.parts)))

    def _block(self, nodes: Iterable[ast.AST]) -> list[Statement]:
        """The steps of `nodes`, with only the first of those that need the same."""
        steps: dict[object, Statement] = {}
        for node in nodes:
            for step in self._steps(node):
                steps.setdefault(step._replace(line=0) if isinstance(step, Use) else id(step), step)
        return list(steps.values())

    def _steps(self, root: ast.AST) -> Iterator[Statement]:
        waiting = [root]
        while waiting:
            match node := waiting.pop():
                case ast.Name() | ast.Attribute() if chain := _chain(node):
                    yield from self._reference(node.lineno, chain)
                case ast.Constant():
                    pass
                case ast.FunctionDef() | ast.AsyncFunctionDef() if not self._in_function:
                    yield from self._function(node)
                    waiting += (*node.decorator_list, node.args)
                case ast.Import() | ast.ImportFrom():
                    for alias, target in zip(node.names, _imported(node), strict=True):
                        yield Use(alias.lineno, "import", (target,))
                case ast.Try():
                    yield TryBlock(
                        self._block(node.body), list(map(self._handler, node.handlers)), self._block(node.orelse)
                    )
                    waiting += node.finalbody
                case ast.With() if errors := _expected_errors(node):
                    yield TryBlock(self._block(node.body), [Handler(errors, [])], [])
                case ast.If() if is_for_type_checkers(node.test):
                    waiting += node.orelse
                case ast.If() | ast.IfExp() if _chooses_an_upstream(node.test):
                    yield self._either(node)
                    waiting.append(node.test)
                case _:
                    if isinstance(node, ast.With):
                        self.usage.imports_in_context |= any(map(_is_import, ast.walk(node)))
                    waiting += reversed(list(ast.iter_child_nodes(node)))

    def _function(self, function: ast.FunctionDef | ast.AsyncFunctionDef) -> list[Statement]:
        self._in_function = True
        steps = self._block(function.body)
        self._in_function = False
        return steps

    def _either(self, choice: ast.If | ast.IfExp) -> TryBlock:
        """Branches for different versions of upstream, of which one must work."""
        sides = (side if isinstance(side, list) else [side] for side in (choice.body, choice.orelse))
        first, second = map(self._block, sides)
        if not first:
            first, second = second, first
        return TryBlock(first, [Handler(ANY_ERROR, second)], [])

    def _handler(self, handler: ast.ExceptHandler) -> Handler:
        errors = ANY_ERROR if handler.type is None else _caught(handler.type)
        last = handler.body[-1]
        gives_up = isinstance(last, ast.Raise) and not any("Skip" in last_name(node) for node in ast.walk(last))
        returns = any(isinstance(node, ast.Return) for node in ast.walk(handler))
        return Handler(errors, self._block(handler.body), recovers=returns or not gives_up)

    def _reference(self, line: int, chain: tuple[str, ...]) -> Iterator[Use]:
        name, attributes = chain[0], chain[1:]
        if name in self._assigned:  # Somewhere in the file it means something else.
            return
        if name in self._aliases:
            if attributes:
                targets = (bound._replace(names=bound.names + attributes) for bound in sorted(self._aliases[name]))
                yield Use(line, "attribute", tuple(targets), self._in_function)
        elif self._space.stars and not self._is_own(name):
            yield Use(line, "star", tuple(DottedName(star, (name,), len(star.module)) for star in self._space.stars))

    def _is_own(self, name: str) -> bool:
        return name in self._space.names or hasattr(builtins, name) or self._space.may_compute(name)


def _imported(node: ast.Import | ast.ImportFrom) -> list[DottedName]:
    if isinstance(node, ast.Import):
        return [DottedName(Import.of(alias.name)) for alias in node.names]
    source = Import.of(node.module, node.level)
    return [DottedName(source, () if alias.name == "*" else (alias.name,)) for alias in node.names]


def _chain(node: ast.AST) -> tuple[str, ...]:
    """The parts of `a.b.c` where it is read; none for any other expression."""
    parts = []
    while isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Load):
        parts.append(node.attr)
        node = node.value
    return (node.id, *reversed(parts)) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) else ()


def _is_import(node: ast.AST) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _caught(exceptions: ast.AST) -> frozenset[str]:
    return frozenset(error for node in ast.walk(exceptions) for error in _CAUGHT.get(last_name(node), ()))


def _expected_errors(block: ast.With) -> frozenset[str]:
    calls = [item.context_expr for item in block.items if isinstance(item.context_expr, ast.Call)]
    return frozenset(error for call in calls if last_name(call.func) in _EXPECTS_ERRORS for error in _caught(call))


def _chooses_an_upstream(test: ast.expr) -> bool:
    return any(_CHOOSES_AN_UPSTREAM.search(last_name(node)) for node in ast.walk(test))


def _adds_listed_folders(loop: ast.For) -> bool:
    lists = any(last_name(node) in _LISTS_FOLDERS for node in ast.walk(loop.iter))
    return lists and any(_chain(node)[:2] == ("sys", "path") for node in ast.walk(loop))


def _suspends(statement: ast.stmt) -> bool:
    """Whether a top-level statement replaces instantiation, by assignment, by `patch` or by entering a context."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return isinstance(statement, ast.FunctionDef) and statement.name.startswith("pytest_") and _patches(statement)
    return _patches(statement)


def _patches(root: ast.AST) -> bool:
    return any(
        (isinstance(node, ast.Attribute) and node.attr == INSTANTIATE and isinstance(node.ctx, ast.Store))
        or (text_of(node) or "").endswith(INSTANTIATE)
        or last_name(node) in ("__enter__", "enter_context")
        for node in ast.walk(root)
    )

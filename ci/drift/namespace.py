"""The names that a module has once it is imported, read from its source."""

import ast
import bisect
import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import ModuleType

from ci.change.imports import Import, last_name, text_of

INSTANTIATE = "instantiate_device_type_tests"

_DEVICES = ("CPU", "CUDA", "XPU", "MPS", "META", "HPU", "NPU", "MLU", "MUSA", "MTIA", "XLA", "LAZY", "PRIVATEUSE1")
_IMPLICIT = (*dir(ModuleType("")), "__file__", "__path__", "__cached__", "__builtins__", "__annotations__")
_MAY_COMPUTE = re.compile(rb"\b(?:globals?|locals|vars|modules|exec|__all__)\b")
_CHANGES_A_DICT = ("update", "setdefault", "__setitem__")
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass
class Namespace:
    """A name counts if any branch of the module defines it."""

    names: set[str] = field(default_factory=lambda: set(_IMPLICIT))
    templates: set[str] = field(default_factory=set)  # deleted by instantiation, unless the importer suspends that
    stars: list[Import] = field(default_factory=list)
    listed: set[str] | None = None  # `__all__`, where it is one literal list
    computed: set[str] = field(default_factory=set)  # glob patterns of the names that it makes as it runs
    registered: set[str] = field(default_factory=set)  # glob patterns of the submodules that it puts in `sys.modules`

    def may_compute(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.computed)

    def may_register(self, name: str) -> bool:
        return any(fnmatch.fnmatchcase(name, pattern) for pattern in self.registered)

    def exports(self, name: str) -> bool:
        """Whether a star import would take `name`."""
        if self.listed is not None:
            return name in self.listed
        return "__all__" in self.names or not name.startswith("_")


def namespace_of(tree: ast.Module, source: bytes, package: str) -> Namespace:
    """The namespace of a file. `package` is its folder if it is an `__init__.py`, and otherwise empty."""
    space = Namespace()
    _bind_all(space, tree.body, package, certain=True)
    _add_computed(space, tree, [at for at, line in enumerate(source.splitlines(), 1) if _MAY_COMPUTE.search(line)])
    if "__getattr__" in space.names:
        space.computed.add("*")
    return space


def is_for_type_checkers(test: ast.expr) -> bool:
    """Whether `if test:` is false whenever the code runs."""
    return last_name(test) in ("TYPE_CHECKING", "MYPY") or (isinstance(test, ast.Constant) and not test.value)


def _is_for_scripts(test: ast.expr) -> bool:
    if not (isinstance(test, ast.Compare) and isinstance(test.ops[0], ast.Eq)):
        return False
    return {last_name(side) or text_of(side) for side in (test.left, *test.comparators)} == {"__name__", "__main__"}


def _bind_all(space: Namespace, nodes: list[ast.stmt], package: str, *, certain: bool) -> None:
    for node in nodes:
        _bind(space, node, package, certain=certain)


def _bind(space: Namespace, node: ast.AST, package: str, *, certain: bool) -> None:
    """Applies a statement of the module's top level. Only one that is `certain` to run takes a name away."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            space.names.add(node.name)
        case ast.Import():
            space.names.update(alias.asname or alias.name.partition(".")[0] for alias in node.names)
        case ast.ImportFrom():
            _bind_imported(space, node, package)
        case ast.If() if is_for_type_checkers(node.test) or _is_for_scripts(node.test):
            _bind_all(space, node.orelse, package, certain=certain)
        case ast.Delete() if certain:
            space.names -= {target.id for target in node.targets if isinstance(target, ast.Name)}
        case ast.AnnAssign(value=None) | ast.Lambda():
            pass
        case ast.Expr(value=ast.Call() as call) if certain and (template := _template(call)) in space.names:
            space.names.remove(template)
            space.templates.add(template)
        case ast.Name(ctx=ast.Store()):
            space.names.add(node.id)
        case ast.MatchAs(name=str() as name) | ast.MatchStar(name=str() as name):
            space.names.add(name)
        case _:
            for child in ast.iter_child_nodes(node):
                _bind(space, child, package, certain=certain and isinstance(node, ast.With))


def _bind_imported(space: Namespace, node: ast.ImportFrom, package: str) -> None:
    source = Import.of(node.module, node.level)
    # A package that imports its own submodule is left to find it as a submodule, so that its names are checked too.
    own = source == Import((), 1) or (not node.level and f"/{package}".endswith("/" + "/".join(source.module)))
    for alias in node.names:
        if alias.name == "*":
            space.stars.append(source)
        elif not (own and package and alias.asname in (None, alias.name)):
            space.names.add(alias.asname or alias.name)


def _template(call: ast.Call) -> str:
    """The class that a call instantiates into the module's own namespace; empty for any other call."""
    name = call.args[0].id if call.args and isinstance(call.args[0], ast.Name) else ""
    if last_name(call.func) != INSTANTIATE or name.islower():  # A name in lower case is a variable.
        return ""
    scopes = (*call.args[1:2], *(keyword.value for keyword in call.keywords))
    return name if any(_is_scope(scope, None) for scope in scopes) else ""


def _add_computed(space: Namespace, tree: ast.Module, lines: list[int]) -> None:
    mentions_of_all = []
    for node, parent, function in _walk(tree, lines):
        if isinstance(node, ast.Global):
            space.names.update(node.names)
        elif isinstance(node, ast.Name) and node.id == "__all__":
            mentions_of_all.append(parent)
        elif isinstance(node, ast.Subscript) and last_name(node.value) == "modules":
            _add_module_entry(space, node, parent, tree)
        elif isinstance(node, ast.Call) and _is_scope(node, function):
            _add_scope_writes(space, parent, function, tree)
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "exec" and not function:
            space.computed.add("*")
    match mentions_of_all:
        case [ast.Assign(value=ast.List(elts=items) | ast.Tuple(elts=items))] if all(map(text_of, items)):
            space.listed = {text_of(item) or "" for item in items}


def _walk(tree: ast.Module, lines: list[int]) -> Iterator[tuple[ast.AST, ast.AST, _Function | None]]:
    """Each node of the statements that cover one of `lines`, with its parent and the function that holds it."""
    waiting: list[tuple[ast.AST, _Function | None]] = [(tree, None)]
    while waiting:
        parent, function = waiting.pop()
        function = parent if isinstance(parent, _Function) else function
        for node in ast.iter_child_nodes(parent):
            if not isinstance(node, ast.stmt) or _covers(node, lines):
                yield node, parent, function
                waiting.append((node, function))


def _covers(statement: ast.stmt, lines: list[int]) -> bool:
    first = min(node.lineno for node in (statement, *getattr(statement, "decorator_list", ())))
    return bisect.bisect_left(lines, first) < bisect.bisect_right(lines, statement.end_lineno or first)


def _is_scope(node: ast.AST, function: _Function | None) -> bool:
    """Whether `node` gives the module's own dictionary."""
    if not isinstance(node, ast.Call) or node.args or not isinstance(node.func, ast.Name):
        return False
    return node.func.id == "globals" or (node.func.id in ("locals", "vars") and function is None)


def _add_scope_writes(space: Namespace, user: ast.AST, function: _Function | None, tree: ast.Module) -> None:
    """Adds what `user`, an expression around `globals()`, may define."""
    match user:
        case ast.Subscript(ctx=ast.Store()):
            for pattern in _key_patterns(user.slice, function, tree):
                (space.computed if "*" in pattern else space.names).add(pattern)
        case ast.Subscript() | ast.Compare() | ast.For() | ast.comprehension() | ast.keyword(arg="init_globals"):
            pass
        case ast.Attribute() if user.attr not in _CHANGES_A_DICT:
            pass
        case ast.Call() if last_name(user.func) in ("eval", "list", "dict", "set", "sorted", "len"):
            pass
        case ast.Call() if template := _template(user):
            space.names.update(template + device for device in _DEVICES)
        case ast.keyword() if calls := [call for call in _calls(tree, INSTANTIATE) if user in call.keywords]:
            _add_scope_writes(space, calls[0], function, tree)
        case _:
            space.computed.add("*")


def _key_patterns(key: ast.expr, function: _Function | None, tree: ast.Module) -> list[str]:
    """Glob patterns for the values of `key`. A parameter has those that the module's own calls give it."""
    if isinstance(key, ast.JoinedStr):
        return ["".join(text_of(part) or "*" for part in key.values)]
    if isinstance(key, ast.BinOp) and isinstance(key.op, ast.Add):
        return [(text_of(key.left) or "*") + (text_of(key.right) or "*")]
    if isinstance(key, ast.Name) and function and [key.id] == [each.arg for each in function.args.args[:1]]:
        stored = (node for node in ast.walk(function) if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store))
        calls = _calls(tree, function.name)
        if calls and all(node.id != key.id for node in stored):
            return [(text_of(call.args[0]) if call.args else None) or "*" for call in calls]
    return [text_of(key) or "*"]


def _calls(tree: ast.Module, name: str) -> list[ast.Call]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.Call) and last_name(node.func) == name]


def _add_module_entry(space: Namespace, entry: ast.Subscript, user: ast.AST, tree: ast.Module) -> None:
    """Adds what a module may do through `sys.modules[...]`: change or replace itself, or register submodules."""
    itself, stores = last_name(entry.slice) == "__name__", isinstance(entry.ctx, ast.Store)
    reads_only = isinstance(user, ast.Call) and last_name(user.func) in ("getattr", "hasattr", "dir", "getmembers")
    if itself and not reads_only:
        space.computed.add("*")
    if stores and itself:
        space.registered.add("*")
    elif stores and not space.registered:
        texts = filter(None, map(text_of, ast.walk(tree)))
        space.registered = {name for text in texts if (name := text.rpartition(".")[2]).isidentifier()}

"""Which files of a repository an import may execute, read from source. It errs towards too many."""

import ast
import posixpath
import warnings
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator
from typing import NamedTuple

MAX_SOURCE_BYTES = 8 * 2**20

_SUFFIXES = (".py", ".pyx", ".pyc", ".so", ".pyd")
# These load the module that their first argument names.
_LOADERS = frozenset({"import_module", "__import__", "importorskip", "run_module", "resolve_name"})
# These import part of a dotted string, but have other forms that load nothing.
_PATCHERS = frozenset({"patch", "setattr", "delattr"})
_RUNS_TEXT = frozenset({"exec", "eval"})
_RUNS_FILES = frozenset(
    {"run_path", "exec_module", "load_module", "load_source", "walk_packages", "import_path", "import_plugin"}
)


class UnreadableError(Exception):
    """What a file does cannot be read from its source. The message says why."""


class Import(NamedTuple):
    """A module as an import statement names it. `level` counts its leading dots."""

    module: tuple[str, ...]
    level: int = 0

    @classmethod
    def of(cls, dotted: str | None, level: int = 0) -> "Import":
        return cls(tuple(dotted.split(".")) if dotted else (), level)


def parse(source: bytes | None) -> ast.Module:
    """The syntax tree of a Python file."""
    if source is None:
        raise UnreadableError("it is a link, or cannot be read")
    if len(source) > MAX_SOURCE_BYTES:
        raise UnreadableError(f"it is larger than the limit of {MAX_SOURCE_BYTES >> 20} MiB")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise UnreadableError(f"this Python cannot parse it: {str(error).replace('<unknown>, ', '')}") from error


def last_name(node: ast.AST) -> str:
    """`c` for the expressions `c` and `a.b.c`, and empty for any other."""
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def text_of(node: ast.AST | None) -> str | None:
    """The value of a string literal."""
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def folders_above(path: str) -> list[str]:
    """The folders that hold `path`, innermost first. The last is the root, which is empty."""
    parts = path.split("/")
    return ["/".join(parts[:end]) for end in reversed(range(len(parts)))]


class ImportGraph:
    """The imports between `files`, which are paths from the repository's root with forward slashes.

    `sys.path` is not known, so a module name matches every file whose path ends that way. List the files that a
    change deletes too: an import of one then makes the answer None, as `read` has nothing for it.
    """

    def __init__(self, files: Collection[str], read: Callable[[str], bytes | None]) -> None:
        self._files = frozenset(files)
        self._read = read
        self._edges: dict[str, frozenset[str] | None] = {}
        self._by_name: dict[str, list[tuple[str, str]]] = defaultdict(list)
        self._by_package: dict[str, list[tuple[str, str]]] = defaultdict(list)
        for path in self._files:
            if (stem := _stem(path)) is not None:
                package, name = posixpath.split(stem)
                self._by_name[name].append((stem, path))
                self._by_package[posixpath.basename(package)].append((package, path))

    def may_load(self, importer: str) -> frozenset[str] | None:
        """Every file that may run when pytest imports `importer`, itself included; None if that cannot be known."""
        if importer not in self._files or not importer.endswith(".py"):
            return None
        above = {
            posixpath.join(folder, name)
            for folder in folders_above(importer)
            for name in ("conftest.py", "__init__.py")
        }
        loaded = {importer, *(above & self._files), *self._matches(("sitecustomize",), None)}
        waiting = list(loaded)
        while waiting:
            imported = self._imported_by(waiting.pop())
            if imported is None:
                return None
            waiting += imported - loaded
            loaded |= imported
        return frozenset(loaded)

    def _imported_by(self, path: str) -> frozenset[str] | None:
        if path not in self._edges:
            try:
                self._edges[path] = frozenset(self._resolve(path))
            except UnreadableError:
                self._edges[path] = None
        return self._edges[path]

    def _resolve(self, path: str) -> Iterator[str]:
        if not path.endswith(".py"):
            raise UnreadableError("compiled code and linked folders may load anything")
        folders = folders_above(path)
        for module, level in set(_imports(parse(self._read(path)))):
            start = folders[min(level, len(folders)) - 1] if level else None
            yield from self._files & {posixpath.join(folder, "__init__.py") for folder in folders if level}
            for end in range(1, len(module) + 1):
                yield from self._matches(module[:end], start)

    def _matches(self, module: tuple[str, ...], start: str | None) -> Iterator[str]:
        """The files that may be `module`: in the folder `start`, or else anywhere. A last part `*` is any member."""
        index, parts = (self._by_package, module[:-1]) if module[-1] == "*" else (self._by_name, module)
        wanted = "/".join(filter(None, (start, *parts)))
        for stem, path in index.get(posixpath.basename(wanted), ()):
            fits = stem == wanted or (start is None and stem.endswith(f"/{wanted}"))
            # A file with no suffix is a script, which no import loads, or else a link to a folder.
            if fits and (path.endswith(_SUFFIXES) or self._read(path) is None):
                yield path


def _stem(path: str) -> str | None:
    """The path by which a file is imported: `a/b` for `a/b.py`, `a/b/__init__.py` and `a/b.abi3.so`."""
    folder, name = posixpath.split(path)
    if "." in name and not name.endswith(_SUFFIXES):
        return None
    name = name.partition(".")[0]
    return folder if name == "__init__" else posixpath.join(folder, name)


def _imports(tree: ast.Module) -> Iterator[Import]:
    """Every module that the file names, inside functions too, since the file may call them as it loads."""
    understood: set[ast.AST] = set()
    for node in ast.walk(tree):  # A node comes before its children.
        if isinstance(node, ast.Import):
            yield from (Import.of(alias.name) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            for alias in node.names:
                if alias.asname and alias.name in _LOADERS | _RUNS_FILES | _RUNS_TEXT:
                    raise UnreadableError(f"it renames {alias.name}")
                yield Import((*Import.of(node.module).module, alias.name), node.level)
        elif isinstance(node, ast.Call) and (named := _named_by_call(node)):
            understood.add(node.func)
            yield from named
        elif isinstance(node, ast.Assign) and last_name(node.targets[0]) == "pytest_plugins":
            understood.add(node.targets[0])
            yield from _plugins(node.value)
        elif node not in understood and _loads_unseen_code(node):
            raise UnreadableError(f"it uses {last_name(node)}")


def _named_by_call(call: ast.Call) -> list[Import]:
    function, name = last_name(call.func), text_of(call.args[0]) if call.args else None
    if not name or name.startswith("."):
        return []
    module = Import.of(name.replace(":", ".")).module
    if function in _PATCHERS:
        return [Import(module[:-1])]
    if function == "__import__" and (call.args[1:] or call.keywords):  # It may be relative, or load submodules.
        return []
    return [Import((*module, "__main__"))] if function in _LOADERS else []


def _plugins(value: ast.expr) -> Iterator[Import]:
    for item in value.elts if isinstance(value, ast.List | ast.Tuple) else [value]:
        if (names := text_of(item)) is None:
            raise UnreadableError("it computes pytest_plugins")
        yield from map(Import.of, names.split(","))


def _loads_unseen_code(node: ast.AST) -> bool:
    name = last_name(node)
    if name in _RUNS_TEXT:  # Not a method such as `model.eval`.
        return not isinstance(node, ast.Attribute) or last_name(node.value) in ("builtins", "__builtins__")
    return name in _LOADERS or name in _RUNS_FILES or name == "pytest_plugins"

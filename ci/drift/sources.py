"""The Python modules among a set of files, each parsed when it is first needed."""

import fnmatch
import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from ci.change.imports import UnreadableError, folders_above, parse
from ci.drift.namespace import Namespace, namespace_of
from ci.drift.uses import Usage, usage_of
from ci.text.decode import to_text

_MAX_SEARCHED = 400
# What stands in a checkout for a module that the build makes: a library, a stub or a template.
_BUILD_PRODUCT = re.compile(r"(\.[^/]*)?\.(so|pyd|pyx|pyi|pyi\.in|py\.in|py\.tpl)$")
_DEFINITION = re.compile(rb"(?m)^(?:class|def) (\w+)|^(\w+) = ")


def stem_of(path: str) -> str:
    """The path by which a Python file is imported: `a/b` for `a/b.py` and for `a/b/__init__.py`."""
    folder, name = posixpath.split(path)
    return folder if name == "__init__.py" else path.removesuffix(".py")


class _Parsed(NamedTuple):
    namespace: Namespace
    usage: Usage


class PythonFiles:
    """One side's files. Only those of the `local` side are read for what they use."""

    def __init__(self, files: Collection[str], read: Callable[[str], bytes | None], *, local: bool) -> None:
        self.local = local
        self.files = frozenset(files)
        self._read = read
        self._parsed: dict[str, _Parsed | str] = {}
        self._defined: dict[str, frozenset[str]] = {}
        python = sorted(path for path in self.files if path.endswith(".py"))
        self._folders = {folder for path in python for folder in folders_above(path)}
        self._built = {_BUILD_PRODUCT.sub("", path) for path in self.files if _BUILD_PRODUCT.search(path)}
        self._by_name: dict[str, list[str]] = defaultdict(list)
        self._by_folder: dict[str, list[str]] = defaultdict(list)
        for stem in sorted({*map(stem_of, python), *self._folders} - {""}, key=lambda stem: (stem.count("/"), stem)):
            folder, name = posixpath.split(stem)
            self._by_name[name].append(stem)
            self._by_folder[folder].append(stem)

    def named(self, name: str) -> list[str]:
        """The stems of the modules and folders called `name`, shallowest first."""
        return self._by_name.get(name, [])

    def inside(self, folder: str) -> list[str]:
        """The stems of the modules and folders in `folder`."""
        return self._by_folder.get(folder, [])

    def file(self, stem: str) -> str | None:
        """The file that runs when `stem` is imported. A package without `__init__.py` has none."""
        return next((path for path in (posixpath.join(stem, "__init__.py"), f"{stem}.py") if path in self.files), None)

    def has(self, stem: str) -> bool:
        return stem in self._folders or f"{stem}.py" in self.files

    def is_built(self, stem: str) -> bool:
        """Whether the module is compiled or generated, so that a checkout has no source for it."""
        if self.file(stem):
            return False
        if {stem, f"{stem}/__init__"} & self._built or stem in self.files:  # The last is a link to a folder.
            return True
        ignored = (fnmatch.fnmatchcase(f"{stem}.py", pattern) for pattern in self._ignored)
        return not self.has(stem) and (any(ignored) or self._is_extension(stem))

    def _is_extension(self, stem: str) -> bool:
        """Whether the `setup.py` beside its package names it."""
        *above, package, name = f"/{stem}".split("/")
        setup = "/".join([*above[1:], "setup.py"])
        quoted = rf"""["']{re.escape(package)}\.{re.escape(name)}["']""".encode()
        return setup in self.files and bool(re.search(quoted, self._read(setup) or b""))

    def namespace(self, path: str) -> Namespace:
        return self._parse(path).namespace

    def usage(self, path: str) -> Usage:
        return self._parse(path).usage

    def definer(self, name: str, near: str) -> str | None:
        """Another file that defines `name`: beside the module `near`, or in `nn/` if that is `test_nn`."""
        folder, module = posixpath.split(near)
        folders = (near, posixpath.join(folder, module.removeprefix("test_")), folder)
        stems = [stem for each in folders for stem in self.inside(each) if stem != near][:_MAX_SEARCHED]
        return next((path for path in map(self.file, stems) if path and name in self._definitions(path)), None)

    def _definitions(self, path: str) -> frozenset[str]:
        if path not in self._defined:
            found = _DEFINITION.findall(self._read(path) or b"")
            self._defined[path] = frozenset(b"".join(names).decode() for names in found)
        return self._defined[path]

    @functools.cached_property
    def _ignored(self) -> list[str]:
        """The patterns in `.gitignore` for generated Python files and folders at a given place."""
        lines = [line.strip().lstrip("/") for line in to_text(self._read(".gitignore") or b"").splitlines()]
        placed = [line.rstrip("/") for line in lines if re.match(r"\w+/\w", line)]
        return [pattern for line in placed for pattern in (line, f"{line}/*", f"{line}.py")]

    def _parse(self, path: str) -> _Parsed:
        if path not in self._parsed:
            try:
                source = self._read(path)
                tree = parse(source)
                space = namespace_of(tree, source or b"", stem_of(path) if path.endswith("__init__.py") else "")
                self._parsed[path] = _Parsed(space, usage_of(tree, space) if self.local else Usage())
            except UnreadableError as error:
                self._parsed[path] = str(error)
            except RecursionError:
                self._parsed[path] = "it is nested too deeply"
        if isinstance(parsed := self._parsed[path], str):
            raise UnreadableError(parsed)
        return parsed

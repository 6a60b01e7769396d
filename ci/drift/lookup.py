"""Follows an import as Python would, to a name that exists or to the place where it breaks."""

import difflib
import posixpath
import re
import sys
from collections.abc import Iterable
from enum import IntEnum
from typing import NamedTuple

from ci.change.imports import Import, UnreadableError, folders_above
from ci.drift.namespace import INSTANTIATE, Namespace
from ci.drift.sources import PythonFiles
from ci.drift.uses import DottedName

# Torch's C++ adds these to the module of each device and layout.
_TENSOR_TYPE = re.compile(r"(Bool|Byte|Char|Short|Int|Long|Half|BFloat16|Float|Double)Tensor")


class LookupStatus(IntEnum):
    """How a lookup ended. Of several ways to get a name, the lowest counts."""

    FOUND = 0
    OWN = 1  # the repository's, or Python's
    INSTALLED = 2  # neither the repository nor upstream's checkout has the module
    BUILT = 3  # upstream's packages compile or compute it
    UNKNOWN = 4
    MISSING = 5
    ELSEWHERE = 6  # it fails, but not through upstream, or another statement is blamed


class LookupResult(NamedTuple):
    """`depth` counts the dotted parts that were found before the one that this is about."""

    status: LookupStatus
    depth: int = 0
    cause: str = ""
    suggestion: str = ""
    in_api: bool = False  # it is about a module of upstream's packages, and not one of their test helpers


class UpstreamFiles(NamedTuple):
    """UpstreamFiles at the revision to check, and the files that its tests are known to have had."""

    now: PythonFiles
    before: PythonFiles
    tests: str
    packages: tuple[str, ...]


class Module(NamedTuple):
    sources: PythonFiles
    stem: str

    def child(self, name: str) -> "Module":
        return Module(self.sources, posixpath.join(self.stem, name))


class Lookup:
    """Looks names up for one importer: with the folders that it may put on `sys.path`, and its patches to torch."""

    def __init__(self, upstream: UpstreamFiles, path_words: frozenset[str], *, suspends: bool) -> None:
        self._upstream = upstream
        self._path_words = path_words
        self._suspends = suspends
        self._visited: set[tuple[Module, str]] = set()

    def find(self, sources: PythonFiles, importer: str, target: DottedName, *, star: bool = False) -> LookupResult:
        """How `target` turns out in the file `importer`. With `star`, its name must be one that is exported."""
        self._visited.clear()
        return self._find(sources, importer, target, star)

    def _find(self, sources: PythonFiles, importer: str, target: DottedName, star: bool) -> LookupResult:
        if target.source.level:
            folders = folders_above(importer)
            start = Module(sources, folders[min(target.source.level, len(folders)) - 1])
            return self._follow(start, target, 0, star)
        top = target.parts[0]
        if top in self._upstream.packages:
            package = Module(self._upstream.now, top)
            return (
                self._follow(package, target, 1, star)
                if package.sources.has(top)
                else LookupResult(LookupStatus.INSTALLED)
            )
        if top in sys.stdlib_module_names:
            return LookupResult(LookupStatus.OWN)
        own = own_modules(sources, importer, top)
        near = [module for module in own if posixpath.dirname(module.stem) in folders_above(importer)]
        modules = near + self._test_modules(self._upstream.now, target)
        if any(module.sources is self._upstream.now or module.sources.file(module.stem) for module in modules):
            return min(self._follow(module, target, 1, star) for module in modules)
        return self._absent(target, [module for module in own if self._is_module(module, target)], star)

    def _absent(self, target: DottedName, own: list[Module], star: bool) -> LookupResult:
        """For a module that is not on upstream's side of `sys.path`: whether it ever was."""
        if not self._test_modules(self._upstream.before, target):
            if own:
                return min(self._follow(module, target, 1, star) for module in own)
            if not _names_a_test(target.source):
                return LookupResult(LookupStatus.INSTALLED)
        now, top = self._upstream.now, target.parts[0]
        if moved := [stem for stem in now.named(top) if self._is_in_tests(stem)]:
            cause = "it is not in a folder that this file puts on sys.path"
            return LookupResult(LookupStatus.MISSING, 0, cause, f"it is at {now.file(moved[0]) or moved[0]}")
        renamed = self._nearest_module(self._upstream.tests, top)
        return LookupResult(LookupStatus.MISSING, 0, f"{self._upstream.tests}/ has no such module", renamed)

    def _test_modules(self, sources: PythonFiles, target: DottedName) -> list[Module]:
        modules = (Module(sources, stem) for stem in sources.named(target.parts[0]) if self._is_on_path(stem))
        return [module for module in modules if self._is_module(module, target)]

    def _is_module(self, module: Module, target: DottedName) -> bool:
        """A bare folder, such as `test/onnx`, gives way to an installed package unless it holds what is wanted."""
        if module.sources.file(module.stem):
            return True
        return any(
            name.startswith("test_") or sources.has(module.child(name).stem)
            for name in target.parts[1:2]
            for sources in (module.sources, self._upstream.before)
        )

    def _is_in_tests(self, stem: str) -> bool:
        return f"{stem}/".startswith(posixpath.join(self._upstream.tests, ""))

    def _is_api(self, module: Module) -> bool:
        parts = module.stem.split("/")
        return not module.sources.local and parts[0] in self._upstream.packages and "testing" not in parts

    def _is_on_path(self, stem: str) -> bool:
        below_tests = stem.removeprefix(self._upstream.tests).strip("/").split("/")[:-1]
        return self._is_in_tests(stem) and ("*" in self._path_words or self._path_words.issuperset(below_tests))

    def _follow(self, module: Module, target: DottedName, start: int, star: bool) -> LookupResult:
        """Goes down from `module` through the parts of `target`, from the one at `start`."""
        for depth, name in enumerate(target.parts[start:], start):
            is_member, child = depth >= len(target.source.module), module.child(name)
            try:
                outcome = self._member(module, name, star) if is_member else self._submodule(module, name)
            except UnreadableError as error:
                cause = f"{module.sources.file(module.stem)}: {error}"
                outcome = (
                    LookupResult(LookupStatus.OWN)
                    if module.sources.local
                    else LookupResult(LookupStatus.UNKNOWN, cause=cause)
                )
            if outcome:
                return outcome._replace(depth=depth, in_api=self._is_api(module))
            module = child
        return LookupResult(LookupStatus.OWN if module.sources.local else LookupStatus.FOUND, len(target.parts) - 1)

    def _submodule(self, package: Module, name: str) -> LookupResult | None:
        """None where there is a module to go on with."""
        sources, child = package.sources, package.child(name)
        if sources.is_built(child.stem):
            return LookupResult(LookupStatus.OWN if sources.local else LookupStatus.BUILT)
        if sources.has(child.stem):
            return None
        if sources.local:
            return LookupResult(LookupStatus.ELSEWHERE)
        space = _namespace(package)
        if name in space.names or space.may_register(name):
            return LookupResult(LookupStatus.BUILT)
        moved = [stem for stem in sources.named(name) if stem.partition("/")[0] == package.stem.partition("/")[0]]
        suggestion = f"it may be {sources.file(moved[0]) or moved[0]} now" if len(moved) == 1 else ""
        cause = f"{package.stem}/ has no such module"
        return LookupResult(LookupStatus.MISSING, 0, cause, suggestion or self._nearest_module(package.stem, name))

    def _member(self, module: Module, name: str, star: bool) -> LookupResult | None:
        """None where the name is a module to go on with."""
        sources, child, space = module.sources, module.child(name), _namespace(module)
        path = sources.file(module.stem) or f"{module.stem}/"
        if star and not space.exports(name):
            return _missing(module, f"{path} does not export it to `import *`")
        if name in space.names or (name in space.templates and self._suspends):
            return LookupResult(LookupStatus.OWN if sources.local else LookupStatus.FOUND)
        if sources.has(child.stem) or sources.is_built(child.stem):
            return self._submodule(module, name)
        starred = self._starred(module, path, name)
        if starred.status < LookupStatus.MISSING or (sources.local and not space.may_compute(name)):
            return starred
        if space.may_compute(name) or (self._is_api(module) and _TENSOR_TYPE.fullmatch(name)):
            return self._computed(module, f"{path} does not define it, but makes names as it runs", name)
        if name in space.templates:
            cause = f"{INSTANTIATE} deletes it from {path}"
            return _missing(module, cause, "import it with instantiation suspended")
        return _missing(module, f"{path} does not define it", self._advice(module, name))

    def _starred(self, module: Module, path: str, name: str) -> LookupResult:
        """The best that the star imports of `module` do for `name`."""
        best = LookupResult(LookupStatus.ELSEWHERE)
        if (module, name) in self._visited:
            return best
        self._visited.add((module, name))
        for source in _namespace(module).stars:
            outcome = self._find(module.sources, path, DottedName(source, (name,)), True)
            if outcome.status in (LookupStatus.OWN, LookupStatus.INSTALLED):
                cause = f"{path} does not define it, but imports * from {'.'.join(source.module)}"
                outcome = self._computed(module, cause, name)
            best = min(best, outcome)
        return best

    def _computed(self, module: Module, cause: str, name: str) -> LookupResult:
        """Most of torch's own API is made at run time, which is no news. In its tests and their helpers it is."""
        if module.sources.local:
            return LookupResult(LookupStatus.OWN)
        if self._is_api(module):
            return LookupResult(LookupStatus.BUILT)
        return LookupResult(LookupStatus.UNKNOWN, 0, cause, self._advice(module, name))

    def _advice(self, module: Module, name: str) -> str:
        space = _namespace(module)
        moved = module.sources.definer(name, module.stem)
        members = map(posixpath.basename, module.sources.inside(module.stem))
        nearest = _nearest(name, {*space.names, *space.templates, *members})
        return "; ".join(filter(None, [moved and f"{moved} defines that name", nearest]))

    def _nearest_module(self, folder: str, name: str) -> str:
        return _nearest(name, map(posixpath.basename, self._upstream.now.inside(folder)))


def own_modules(sources: PythonFiles, importer: str, name: str) -> list[Module]:
    """The modules on the importer's side that `import name` may mean. A file does not import itself."""
    return [Module(sources, stem) for stem in sources.named(name) if sources.file(stem) != importer]


def _namespace(module: Module) -> Namespace:
    path = module.sources.file(module.stem)
    return module.sources.namespace(path) if path else Namespace()


def _missing(module: Module, cause: str, suggestion: str = "") -> LookupResult:
    return (
        LookupResult(LookupStatus.ELSEWHERE)
        if module.sources.local
        else LookupResult(LookupStatus.MISSING, 0, cause, suggestion)
    )


def _names_a_test(source: Import) -> bool:
    """Installed packages that ship their tests keep them in `tests`."""
    return source.module[-1].startswith("test_") and "tests" not in source.module


def _nearest(name: str, names: Iterable[str]) -> str:
    near = difflib.get_close_matches(name, sorted(set(names) - {name}), n=1)
    return f"did you mean `{near[0]}`?" if near else ""

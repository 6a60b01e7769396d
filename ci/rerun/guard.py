"""Finds the ways in which the base's side of an experiment may carry the change. Any of them forbids an excuse."""

import filecmp
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import filterfalse
from pathlib import Path

from ci.change.files import kind_of
from ci.model import Missing
from ci.rerun.surroundings import Contents, within

_WORKFLOW = re.compile(r"\.github/")
_MACHINE = re.compile(r"(^|/)(\.github|runners?|docker|\.devcontainer)/|(docker|container)file[^/]*$|\.dockerfile$")
_PACKAGES = re.compile(r"requirements?|constraints?|(^|[/_.-])pins?[/_.-]|\.lock$|pipfile$|environment[^/]*\.ya?ml$")
_READ_IN_PLACE = re.compile(r"(^|/)(\.?pytest\.(ini|toml)|\.gitattributes)$")
LIBRARY = re.compile(r"\.(?:so(?:\.\d+)*|pyd|dll)$", re.IGNORECASE)
_STEM = re.compile(r"(.*?)(?:-[0-9a-f]{8})?(?:\.(?:cp|abi3)[\w-]*)?\.(?:so[.\d]*|pyd|dll)", re.IGNORECASE)
_OF_THE_SYSTEM = re.compile(r"(?:/usr)?/lib(?:64)?/(?!python)|[a-z]:/windows/", re.IGNORECASE)
_INSTALLED = re.compile(r"(^|/)((site|dist)-packages|[^/]*\.(egg|dist)-info)/")


def unbuilt(paths: Iterable[str], submodules: frozenset[str], *, built: bool, own_python: bool) -> str:
    """Why a checkout cannot undo a change to one of `paths`; empty if it can."""
    for path in paths:
        name, kind = path.lower(), kind_of(path)
        if path not in submodules and (kind not in ("native", "setup") or _READ_IN_PLACE.search(name)):
            continue
        if _WORKFLOW.match(name) and not os.environ.get("GITHUB_ACTIONS"):
            continue
        if kind == "setup" and _MACHINE.search(name):
            return f"the change edits {path}, which prepares the machine that both sides ran on"
        if kind == "setup" and _PACKAGES.search(name) and not own_python:
            return f"the change edits {path}, and both sides had the same packages; name the base's in `rerun.python`"
        if not built:
            return (
                f"the change edits {path}, and the base was not built; give it wheels, `rerun.setup` or `rerun.python`"
            )
    return ""


@dataclass(frozen=True)
class Trees:
    """The work tree and the base's checkout."""

    work: Path
    base: Path
    contents: Contents
    site: Path | None = None  # holds the base's wheels
    libraries: tuple[Path, ...] | None = None  # the native ones of the base's build; None if it has no build
    set_up: tuple[float, float] = (0.0, 0.0)  # when its set-up began and ended

    def leak_into_base(self, read: Sequence[Path]) -> str:
        """How the files that the base's side read bring in the change; empty if they do not."""
        outside = list(filterfalse(_under(self.base), read))
        for file in filter(_under(self.work), outside):
            path = file.relative_to(self.work).as_posix()
            if path in self.contents.own or within(path, self.contents.submodules & set(self.contents.changed)):
                return f"its run there read the work tree's {path}, through an install, a search path or a full path"
            if source := self._built_from(path):
                return f"its run there read {path}, which git ignores and may be built from {source}; see `rerun.share`"
        for file, path in self._copies(outside, self.work, self.base):
            return f"its run there read {file}, from a copy that holds the change to {path}"
        return next(filter(None, map(self._wrong_library, outside)), "")

    def _wrong_library(self, file: Path) -> str:
        """A library that the base has built must be the one that it loads, wherever another of that name lies."""
        if not self._may_hold_change(file):
            return ""
        own = self._namesakes(file)
        if own and file not in own and not any(_same(file, each) for each in own):
            return f"its run there loaded {file}, and not the {own[0].name} of its own build"
        source = next((path for path in self.contents.changed if kind_of(path) == "native"), None)
        if source and not self.libraries and _written(self.work / source) <= _written(file):
            return f"its build made no library, and its run there loaded {file}, which may be built from {source}"
        return ""

    def _may_hold_change(self, file: Path) -> bool:
        """Whether the base has a build, and this is a library that the change may be built into."""
        if self.libraries is None or not LIBRARY.search(file.name) or _OF_THE_SYSTEM.match(file.as_posix()):
            return False
        return bool(unbuilt(self.contents.changed, self.contents.submodules, built=False, own_python=True))

    def _namesakes(self, file: Path) -> list[Path]:
        """The base's builds of a library, in any version. Many packages have a `_C`, and only ours is the same one."""
        own = [each for each in self.libraries or () if _stem(each) == _stem(file)]
        if own and not file.name.startswith("lib") and file.with_name("__init__.py").exists():
            ours = (*(each.parent.name for each in own), *(Path(path).parent.name for path in self.contents.own))
            return own if file.parent.name in ours else []
        return own

    def leak_into_work(self, read: Sequence[Path]) -> str:
        """The reverse, which a set-up command brings about when it installs where the change is installed."""
        own = set(filter(self._own, filter(_under(self.work), read)))
        outside = list(filterfalse(own.__contains__, read))
        for file in filter(_under(self.base), outside):
            return f"the change's own rerun read the base's {file.relative_to(self.base).as_posix()}"
        for file, path in self._copies(outside, self.base, self.work):
            return f"the change's own rerun read {file}, from a copy that lacks the change to {path}"
        began, ended = self.set_up
        for file in filter(self._may_hold_change, outside):
            if began <= _put_there(file) <= ended and (self._namesakes(file) or not self.libraries):
                return f"the base's set-up overwrote the change's {file}; install the change again, and the base apart"
        return ""

    def not_found(self, missing: Missing | None) -> str:
        """An install that was made from the change lacks what the change removes, and leaves nothing to be read."""
        names = set(missing.module.split(".")) if missing and missing.kind == "module" else set()
        for path in self.contents.changed if names else ():
            if names & set(path.removesuffix(".py").split("/")) and not (self.work / path).exists():
                return f"its run there may have missed the base's own {path}, which the change removes"
        return ""

    def _own(self, file: Path) -> bool:
        return file.relative_to(self.work).as_posix() in self.contents.own

    def _built_from(self, path: str) -> str | None:
        """A changed file that is not newer than this ignored one, as a source is to what `make` builds from it."""
        if within(path, (*self.contents.foreign, *self.contents.submodules)) or _INSTALLED.search(path):
            return None
        sources = (each for each in self.contents.changed if kind_of(each) not in ("docs", "test", "selection"))
        return next((each for each in sources if _written(self.work / each) <= _written(self.work / path)), None)

    def _copies(self, files: Sequence[Path], wrong: Path, right: Path) -> Iterator[tuple[Path, str]]:
        """The files that belong to a copy of the `wrong` tree, each with the changed path that shows it."""
        by_name: dict[str, list[Path]] = {}
        by_folder: dict[str, list[Path]] = {}
        for file in files:
            by_name.setdefault(file.name, []).append(file)
            by_folder.setdefault(file.parts[-2], []).append(file)
        for path in self.contents.changed:
            twin = wrong / path
            for file in by_name.get(twin.name, ()) if twin.exists() else by_folder.get(twin.parent.name, ()):
                if _is_copy(file, twin) and not _same(file.with_name(twin.name), right / path):
                    yield file, path


def _under(folder: Path) -> Callable[[Path], bool]:
    """`is_relative_to`, quick enough for the thousands of files that PyTorch loads."""
    start = os.path.normcase(folder).rstrip(os.sep) + os.sep
    return lambda file: os.path.normcase(file).startswith(start)


def _is_copy(file: Path, twin: Path) -> bool:
    """`file` is like `twin`, or lies beside where that would be. An empty or missing one needs a like folder."""
    if not _same(file, twin.with_name(file.name)):
        return False
    if twin.exists() and twin.stat().st_size:
        return True
    modules, own = ({each.name for each in folder.glob("*.py")} for folder in (file.parent, twin.parent))
    return (
        modules == own and file.parent.name == twin.parent.name and file.with_name(twin.name).exists() == twin.exists()
    )


def _same(one: Path, other: Path) -> bool:
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)


def _stem(library: Path) -> str:
    """Its name without a version, Python's tag, or the hash that a repaired wheel adds."""
    found = _STEM.fullmatch(library.name)
    return found[1] if found else library.name


def _written(file: Path) -> float:
    return file.stat().st_mtime if file.exists() else 0.0


def _put_there(file: Path) -> float:
    """An install may keep the time at which a file was written."""
    return max(_written(file), file.stat().st_ctime) if file.exists() else 0.0

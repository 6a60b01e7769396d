"""What a change touches, and whether that can reach a failure. Doubt means that it reaches."""

import posixpath
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property, lru_cache
from typing import Literal

from ci.config.schema import Upstream
from ci.model import Diagnosis, Missing

Kind = Literal["docs", "selection", "test", "native", "python", "setup", "other"]

_DOCS = (
    r"\.(md|rst|adoc|cff)$|(^|/)docs?/.*\.(sh|bash|ps1|bat)$|^\.github/(issue_template/|dependabot\.|funding\.)",
    r"(^|/)(licen[cs]e([_-]\w+)?|copying|notice|codeowners|authors|readme|changelog|changes|news)(\.txt)?$",
    r"(^|/)\.(clang-\w+|editorconfig|flake8|gitignore|mailmap|pre-commit-config\.yaml|lintrunner\.toml|readthedocs.*)$",
)
_SETUP = (
    r"(^|/)(\.github|\.ci|\.circleci|\.devcontainer|runners?|cmake|docker|ci_commit_pins|requirements|torchgen)/",
    r"^(scripts?|tools|ci|yaml|third_party|patches)/",
    r"(^|/)(cmakelists\.txt|makefile|(docker|container|jenkins)file[^/]*|meson\.build|build|workspace|manifest\.in)$",
    r"(^|/)(setup|noxfile|sitecustomize|usercustomize|run_[^/]*)\.py$",
    r"(^|/)(pipfile|\.gitmodules|\.gitattributes|\.python-version|\.env[^/]*|ci\.ya?ml|environment[^/]*\.ya?ml)$",
    r"(^|[/_.-])(requirements?|constraints?|pins?|pinned|versions?|commit|deps)([_.-][^/]*)?\.(txt|in|json|ya?ml)$",
    r"\.(cmake|toml|cfg|ini|lock|pth|sh|bash|ps1|bat|cmd|bzl|bazel|mk|patch|dockerfile|in)$",
)
# The first that matches counts.
_KINDS: tuple[tuple[Kind, re.Pattern[str]], ...] = (
    ("docs", re.compile("|".join(_DOCS))),
    ("selection", re.compile(r"(^|/)((?!test_|run_)[^/]*skip_?(list|dict)[^/]*\.py|known[^/]*\.ya?ml)$")),
    ("setup", re.compile("|".join(_SETUP))),
    ("docs", re.compile(r"(^|/)docs?/.*\.(txt|png|jpe?g|gif|svg|html|css|js|pdf|ipynb)$")),
    ("test", re.compile(r"(^|/)(test_[^/]*|[^/]*_test)\.py$")),
    ("native", re.compile(r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inl|cu|cuh|hip|cl|sycl|s|asm|pyx|pxd|rs|f|f90)$")),
    ("python", re.compile(r"\.py$")),
)
_EXTENSION = re.compile(r"(?!test_)(\w+_)?(ext|extension|kernels?|ops|native|cpp|sycl)")  # a project's own, by its name
_IN_TESTS = re.compile(r"test|suite")
_SHOWCASE = re.compile(r"(docs?|examples?|benchmarks?)/")
_HELPER = re.compile(r"(^|[/_])(utils?|helpers?|common|base|fixtures?|support)[^/]*\.py$")


def kind_of(path: str) -> Kind:
    """What sort of file a changed path is."""
    return next((kind for kind, pattern in _KINDS if pattern.search(path.lower())), "other")


def supports_tests(path: str) -> bool:
    """Whether a file holds tests, or is a helper of theirs."""
    return (
        kind_of(path) == "test" or path.endswith("conftest.py") or bool(_HELPER.search(path) and _IN_TESTS.search(path))
    )


class Change:
    """The files that a change touches, relative to the repository."""

    def __init__(
        self,
        files: Iterable[str],
        *,
        setup: Iterable[str] = (),
        loads: Callable[[str], frozenset[str] | None] = lambda importer: None,
        contents: Callable[[str], tuple[bytes | None, bytes | None]] = lambda path: (None, None),
        mentioned: Callable[[Sequence[str]], bool | None] = lambda paths: None,
    ) -> None:
        """`setup` names files that set up the run whatever they are called. The functions look into the checkout:

        `loads` gives the files that importing one may execute, `contents` a changed file before and after, and
        `mentioned` says whether any code names one of these files. Each gives None for what it does not know.
        """
        special = set(setup)
        self.kinds: dict[str, Kind] = {path: "setup" if path in special else kind_of(path) for path in files}
        self.edits_configuration = not special.isdisjoint(self.kinds)
        self.contents = contents
        self._mentioned = mentioned
        self._loads = loads
        self._by_name: dict[str, list[str]] = {}
        for path in self.kinds:
            self._by_name.setdefault(posixpath.basename(path).lower(), []).append(path)

    @cached_property
    def reaches_no_test(self) -> bool:
        """Whether it touches only docs and examples that no code names. Without a checkout, only docs count."""
        code = [path for path, kind in self.kinds.items() if kind != "docs"]
        if not all(
            _SHOWCASE.match(path) and self.kinds[path] == "python" and not supports_tests(path) for path in code
        ):
            return False
        mentioned = self._mentioned(list(self.kinds)) if self.kinds else True  # An empty list may be a mistake.
        return not code if mentioned is None else not mentioned

    def can_be_read(self) -> bool:
        """Whether the contents of the changed files are known."""
        return any(self.contents(path) != (None, None) for path in self.kinds)

    def first(self, *kinds: Kind) -> str | None:
        """A changed file of one of these kinds."""
        return next((path for path, kind in self.kinds.items() if kind in kinds), None)

    def touches(self, path: str) -> str | None:
        """The changed file that `path` may be. Tracebacks start from other folders, so ends are compared."""
        tail, name = _tail_of(path)
        for changed in self._by_name.get(name, ()):
            if tail.endswith(own := "/" + changed.lower()) or own.endswith(tail):
                return changed
        return None

    def in_traceback(self, diagnosis: Diagnosis, test_file: str) -> str | None:
        """A changed file that the failure passed through, the test's own included."""
        paths = [*(frame.file for frame in reversed(diagnosis.frames)), test_file]
        return next(filter(None, map(self.touches, filter(None, paths))), None)

    def reaches_import(self, diagnosis: Diagnosis, importer: str) -> str | None:
        """How the change may have broken an import that `importer`, a path in the repository, started; or None."""
        missing = diagnosis.missing or Missing("library")
        if path := self.in_traceback(diagnosis, importer):
            return f"the change edits {path}, which the import passes through"
        loaded = self._loads(importer) if importer else None
        for path, kind in self.kinds.items():
            if kind == "docs":
                continue
            if kind == "setup":
                return f"the change edits {path}, a dependency, runner or build file"
            if _may_provide(path, kind, missing) or (missing.provider and self.touches(missing.provider) == path):
                return f"the change edits {path}, which may provide {missing.name or missing.module}"
            if kind == "native" and is_native(missing):
                return f"the change edits {path}, and native code failed to load"
            if _may_be_loaded(path, kind, loaded):
                return f"the change edits {path}, which the importer may load"
        return None

    def reached(self, importers: Sequence[str]) -> set[str]:
        """The test files that may run changed code. It is all of them if none is seen to load some changed file."""
        found: set[str] = set()
        for path, kind in self.kinds.items():
            loading = {each for each in importers if _may_be_loaded(path, kind, self._loads(each))}
            if not loading and kind not in ("docs", "test"):
                return set(importers)
            found |= loading
        return found


def is_native(missing: Missing) -> bool:
    """Whether compiled code should provide what is missing. `torch` itself re-exports its native operators."""
    return (
        missing.kind in ("library", "symbol")
        or missing.provider.endswith((".so", ".pyd"))
        or (missing.kind == "name" and missing.module == "torch")
        or missing.module.startswith("torch.ops")
        or (missing.kind == "module" and bool(_EXTENSION.fullmatch(missing.module)))
        or any(re.match(r"_C($|_)|_VF$|lib[a-z]", part) for part in [*missing.module.split("."), missing.name])
    )


def is_upstream(missing: Missing, upstream: Upstream) -> bool:
    """Whether upstream's Python code should provide what is missing."""
    if is_native(missing):
        return False
    package, _, inner = missing.module.partition(".")
    if package in upstream.packages:
        return missing.kind == "name" or bool(inner)  # with no torch at all, it is the machine that lacks a package
    if not missing.provider:
        return missing.module.rpartition(".")[2].startswith("test_")
    checkout = posixpath.basename(upstream.root.removesuffix("/..").rstrip("."))
    tests = {f"/{checkout or 'pytorch'}/{upstream.tests}/", "/pytorch/test/"}
    provider = "/" + posixpath.normpath(missing.provider.replace("\\", "/"))
    return any(posixpath.normpath(folder) + "/" in provider for folder in tests)


def _may_provide(path: str, kind: Kind, missing: Missing) -> bool:
    """Whether `path` is, shadows, or lies in the package of the module that is missing or lacks the name."""
    if not missing.module or (kind == "native" and missing.kind != "module"):
        return False
    *folders, name = path.split("/")
    parts = missing.module.split(".")
    return name.partition(".")[0] in (*parts, missing.name) or parts[0] in folders


def _may_be_loaded(path: str, kind: Kind, loaded: frozenset[str] | None) -> bool:
    if kind == "other" or posixpath.basename(path) in ("conftest.py", "__init__.py"):
        return kind == "other" or loaded is None or path in loaded or path.endswith("conftest.py")
    if kind == "test":
        return path in loaded if loaded is not None else bool(_HELPER.search(path))
    return kind == "python" and (loaded is None or path in loaded)


@lru_cache(maxsize=4096)
def _tail_of(path: str) -> tuple[str, str]:
    """What `path` says of where its file is, from a slash on, and the file's name."""
    tail = "/" + re.sub(r"^(\.\./|/)+", "", posixpath.normpath(path.replace("\\", "/"))).lower()
    return tail, posixpath.basename(tail)

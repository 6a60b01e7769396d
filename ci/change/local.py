"""Describes a change in terms of the repository that the command runs in."""

import contextlib
import functools
import re
from collections.abc import Callable, Sequence
from pathlib import Path, PurePosixPath

from ci.change.files import Change, kind_of
from ci.change.imports import ImportGraph
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.document import contents
from ci.git import commands as git
from ci.git.tree import work_tree

# A repository-relative file's content, or None where there is no such file. It raises where it cannot tell.
Reader = Callable[[str], bytes | None]
MAX_READ = 500  # changed files, of which the contents are compared

_NO_CODE = re.compile(r"^\s*(?:#|//|/?\*)|https?://")


def repository() -> Path:
    """The top of the checkout; outside git, the working directory."""
    return (git.top_level(Path.cwd()) or Path.cwd()).resolve()


def in_repository(path: str | Path, top: Path) -> str | None:
    """`path` from the top of the repository, or None where it lies outside."""
    whole = Path(path).resolve()
    return whole.relative_to(top).as_posix() if whole.is_relative_to(top) else None


def suite_roots(config: Config) -> dict[str, str]:
    """Where each suite's root is in the repository."""
    top = repository()
    return {name: in_repository(suite.root, top) or "." for name, suite in config.suites.items()}


def work_tree_reader(top: Path) -> Reader:
    """Reads the files of the work tree, and none outside it."""
    return lambda name: contents(top / name) if in_repository(top / name, top) and (top / name).is_file() else None


def commit_reader(top: Path, commit: str) -> Reader:
    """Reads the files of a commit."""

    def read(name: str) -> bytes | None:
        listed = git.git(top, "--literal-pathspecs", "ls-tree", commit, "--", name)
        return git.git(top, "cat-file", "blob", f"{commit}:{name}") if listed else None

    return read


def describe_change(
    changed: Sequence[str], config: Config, read_base: Reader | None = None, read_head: Reader | None = None
) -> Change:
    """The change to these files, with the checkout to look into."""
    top = repository()
    setup = filter(None, (in_repository(file, top) for file in config.files))

    @functools.cache
    def graph() -> ImportGraph:
        """The checkout may be the change or its base. In both, what loads no changed file loads the same files."""
        tree = work_tree(top)
        return ImportGraph(tree.files | set(changed), tree.read)

    @functools.cache
    def loads(importer: str) -> frozenset[str] | None:
        try:
            return graph().may_load(importer)
        except git.GitError:
            return None

    @functools.cache
    def both(path: str) -> tuple[bytes | None, bytes | None]:
        with contextlib.suppress(InputError, OSError):
            if read_base and read_head and len(changed) <= MAX_READ:
                return read_base(path), read_head(path)
        return None, None

    def mentioned(paths: Sequence[str]) -> bool | None:
        """No code need name the script of a model benchmark, or what lies beside it."""
        folders = [Path(suite.root, suite.models).resolve().parent for suite in config.suites.values() if suite.models]
        code = (top / path for path in paths if kind_of(path) != "docs")
        return any(path.is_relative_to(folder) for path in code for folder in folders) or _mentioned(top, paths)

    return Change(changed, setup=setup, loads=loads, contents=both, mentioned=mentioned)


def _mentioned(top: Path, paths: Sequence[str]) -> bool | None:
    """Whether code outside `paths` has the name, the suffix or a folder of one of them, but in a comment or a link."""
    patterns = set()
    for path in map(PurePosixPath, paths):
        patterns.add(rf"(^|[^[:alnum:]_]){re.escape(path.stem)}([^[:alnum:]_]|$)")
        patterns.update([rf"[.\"']{re.escape(path.suffix[1:])}[\"']"] * (path.suffix not in ("", ".py")))
        patterns.update(rf"([\"'/]|import |from ){re.escape(name)}([\"'/. ]|$)" for name in path.parts[:-1])
    try:
        found = git.grep(top, sorted(patterns))
    except git.GitError:
        return None
    return any(
        file not in paths and kind_of(file) not in ("docs", "setup") and not _NO_CODE.search(line)
        for file, line in found
    )


def local_changes(since: str, leaving_out: Sequence[Path]) -> list[str]:
    """What the work tree has changed since a commit, without this tool's folders and Python's caches."""
    top = repository()
    ours = tuple(f"{folder}/" for path in leaving_out if (folder := in_repository(path, top)))
    return [
        path
        for path in git.changed_since(top, since)
        if not path.startswith(ours) and not {"__pycache__", ".pytest_cache"} & set(path.split("/"))
    ]

"""Describes a change in terms of the repository that the command runs in."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path

from ci.change.files import Change
from ci.change.imports import ImportGraph
from ci.config.schema import Config
from ci.git import commands as git
from ci.git.tree import work_tree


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


def describe_change(
    changed: Sequence[str],
    config: Config,
    skips: Callable[[str, str, str], bool] = lambda platform, suite, test: False,
) -> Change:
    """`skips` says whether the change itself skips a test, on a platform and in a suite."""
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

    return Change(changed, setup=setup, loads=loads, skips=skips)


def local_changes(since: str, leaving_out: Sequence[Path]) -> list[str]:
    """What the work tree has changed since a commit, without this tool's folders and Python's caches."""
    top = repository()
    ours = tuple(f"{folder}/" for path in leaving_out if (folder := in_repository(path, top)))
    return [
        path
        for path in git.changed_since(top, since)
        if not path.startswith(ours) and not {"__pycache__", ".pytest_cache"} & set(path.split("/"))
    ]

"""Finds the base commit, checks it out and builds it."""

import contextlib
import os
import re
import shutil
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci.change.files import kind_of
from ci.change.local import in_repository, repository
from ci.config.load import load_config
from ci.config.schema import Config
from ci.errors import InputError
from ci.execute.setup import set_up
from ci.git import commands as git
from ci.rerun.guard import Trees, unbuilt
from ci.rerun.surroundings import Contents, add_submodules, contents_of, link_surroundings
from ci.rerun.worktree import checkout_at, git_in, unbound_environment

_FULL_ID = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_PATIENCE = ("-c", "http.lowSpeedLimit=1000", "-c", "http.lowSpeedTime=60")


class NoBaseError(Exception):
    """The base cannot be run. The message says why."""


@dataclass(frozen=True)
class Origin:
    """The commit that the work tree is compared with, or why there is none."""

    commit: str
    problem: str = ""
    contents: Contents | None = None

    @property
    def changed(self) -> tuple[str, ...] | None:
        """The paths by which the work tree differs, where that is known."""
        return self.contents.changed if self.contents else None


@dataclass(frozen=True)
class Base:
    """A checkout of the base that is ready to run."""

    commit: str
    trees: Trees
    python: str
    config: Config | None  # its own, where the change edits the configuration
    doubt: str  # why a failure here may be the change's too
    unskipping: tuple[str, ...]  # the skip lists from which the change removes lines


def find_origin(
    revision: str, config: Config, changed: Sequence[str] | None, ours: Sequence[Path], *, fetch: bool
) -> Origin:
    """Looks at the work tree, so it comes before the tests leave files there. `ours` are this tool's own paths."""
    top = repository()
    try:
        if git.top_level(top) is None:
            return Origin(revision, f"there is no git repository in which to find `{revision}`")
        commit = _base_commit(top, revision, fetch)
        shared = (
            in_repository(path, top) for path in (*config.rerun.share, config.upstream.root, *map(str, ours)) if path
        )
        return Origin(commit, contents=contents_of(top, commit, changed, [each for each in shared if each]))
    except git.GitError as error:
        return Origin(revision, error.cause)


@contextlib.contextmanager
def prepared(
    origin: Origin,
    config: Config,
    platform: str,
    pythons: tuple[str, str | None],
    logs: Path,
    say: Callable[[str], None],
) -> Iterator[Base]:
    """`pythons` are the work tree's, and the base's where the command line names one."""
    if origin.contents is None:
        raise NoBaseError(origin.problem)
    top = repository()
    with contextlib.ExitStack() as stack:
        try:
            trees = Trees(top, stack.enter_context(checkout_at(top, origin.commit)), origin.contents)
            add_submodules(top, trees.base)
            if config.rerun.setup:
                say(f"setting up the base {origin.commit[:10]}")
                _build(trees, config, platform, logs)
            link_surroundings(top, trees.base, origin.contents.extra)
            base = _describe(origin.commit, trees, config, *pythons)
        except (InputError, OSError) as error:
            cause = error.cause if isinstance(error, InputError) else error
            raise NoBaseError(f"the base could not be prepared: {cause}") from error
        yield base


def _base_commit(top: Path, revision: str, fetch: bool) -> str:
    """The merge base. A shallow clone may not reach it, and there a full commit id is taken at its word."""
    if not (_FULL_ID.fullmatch(revision) and git.is_shallow(top)):
        return git.merge_base(top, revision)
    with contextlib.suppress(git.GitError):
        return git.merge_base(top, revision)
    with contextlib.suppress(git.GitError):
        return git.commit_of(top, revision)
    if fetch:
        try:
            git_in(
                top,
                *_PATIENCE,
                "fetch",
                "--quiet",
                "--no-tags",
                "--no-recurse-submodules",
                "--depth=1",
                "origin",
                revision,
            )
        except git.GitError as error:
            cause = error.cause.partition(": ")[2]
            raise git.GitError(
                top, f"this clone is shallow, and {revision[:10]} could not be fetched: {cause}"
            ) from error
    return git.commit_of(top, revision)


def _build(trees: Trees, config: Config, platform: str, logs: Path) -> None:
    settings = config.platforms.get(platform)
    env = unbound_environment() | (settings.env if settings else {})
    env |= {"XPU_CI_PLATFORM": platform, "XPU_CI_WORK_TREE": str(trees.work)}
    if problem := set_up(config.rerun.setup, trees.base, env, config.rerun.setup_minutes, logs):
        raise NoBaseError(f"the base did not build: {problem}")


def _describe(commit: str, trees: Trees, config: Config, work_python: str, named: str | None) -> Base:
    python = _python(named, Path.cwd()) if named else _python(config.rerun.python, trees.base)
    own_python = bool(python) and python != _python(work_python, Path.cwd())
    own_python = own_python and not _is_linked(Path(python), trees)
    files = [in_repository(file, trees.work) for file in config.files]
    changed = trees.contents.changed
    edited = [path for path in changed if path in files]
    own_config = trees.base / files[0] if edited and files[0] else None
    built = own_python or bool(config.rerun.setup)
    return Base(
        commit=commit,
        trees=trees,
        python=python or work_python,
        config=load_config(own_config) if own_config and own_config.exists() else None,
        doubt=unbuilt(
            (path for path in changed if path not in edited),
            trees.contents.submodules,
            built=built,
            own_python=own_python,
        ),
        unskipping=tuple(path for path in changed if kind_of(path) == "selection" and _loses_lines(trees, path)),
    )


def _python(name: str, folder: Path) -> str:
    """Links are not followed, as that would leave a virtual environment."""
    if not name:
        return ""
    found = shutil.which(str(folder / name)) or (shutil.which(name) if name == Path(name).name else None)
    if not found:
        raise NoBaseError(f"the base's Python `{name}` does not exist")
    return os.path.abspath(found)  # noqa: PTH100


def _is_linked(python: Path, trees: Trees) -> bool:
    """Whether a Python in the base's checkout is only the work tree's own."""
    return python.is_relative_to(trees.base) and not python.parent.resolve().is_relative_to(trees.base)


def _loses_lines(trees: Trees, path: str) -> bool:
    old, new = (
        set(file.read_bytes().splitlines()) if file.is_file() else set()
        for file in (trees.base / path, trees.work / path)
    )
    return not old <= new

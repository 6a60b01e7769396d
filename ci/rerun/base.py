"""Finds the base commit, checks it out and builds it."""

import contextlib
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from ci.change.files import kind_of
from ci.change.local import in_repository, repository
from ci.config.load import load_config
from ci.config.schema import Config
from ci.errors import InputError
from ci.execute import setting
from ci.git import commands as git
from ci.rerun.build import Builder, packages_of
from ci.rerun.cache import BuildError
from ci.rerun.guard import LIBRARY, Trees, unbuilt
from ci.rerun.surroundings import Contents, add_submodules, contents_of, link_surroundings
from ci.rerun.worktree import checkout_at, git_in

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
    *,
    wheels: Path | None,
    build: bool,
) -> Iterator[Base]:
    """`pythons` are the work tree's, and the base's where the command line names one.

    With `build`, the base gets its `wheels`, or else its set-up.
    """
    if origin.contents is None:
        raise NoBaseError(origin.problem)
    top = repository()
    with contextlib.ExitStack() as stack:
        try:
            python = setting.find_python(pythons[0])
            builder = Builder(top, origin.commit, config, platform, python, logs, say)
            site, problem = _wheels(wheels, builder, stack) if build and wheels else (None, "")
            set_up = build and bool(config.rerun.setup) and not site
            began = time.time()
            if set_up:
                checkout = stack.enter_context(builder.checkout(pythons[1] or config.rerun.python))
            else:
                checkout = stack.enter_context(checkout_at(top, origin.commit))
                add_submodules(top, checkout)
            trees = Trees(top, checkout, origin.contents, site, set_up=(began, time.time() if set_up else 0.0))
            made = _files_in(site) if site else _untracked(checkout) if set_up else []
            link_surroundings(top, checkout, origin.contents.extra)
            own = ""
            if set_up or not config.rerun.setup:  # The set-up may be what makes that Python.
                own = _python(pythons[1], Path.cwd()) if pythons[1] else _python(config.rerun.python, checkout)
            base = _describe(origin.commit, trees, config, python, own, made)
            if set_up and not made:
                problem = "its set-up made no file in the checkout"
            if base.doubt and problem:
                base = replace(base, doubt=f"{base.doubt} ({problem})")
            elif config.rerun.setup and not build and _may_be_built(origin.contents.changed):
                base = replace(base, doubt=base.doubt or "the base was not set up")
        except BuildError as error:
            raise NoBaseError(str(error)) from error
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


def _may_be_built(paths: Sequence[str]) -> bool:
    return any(kind_of(path) not in ("docs", "test", "selection") for path in paths)


def _wheels(folder: Path, builder: Builder, stack: contextlib.ExitStack) -> tuple[Path | None, str]:
    """Where the wheels are installed, or else what is wrong with them."""
    try:
        return stack.enter_context(builder.installed(folder)), ""
    except BuildError as error:
        builder.say(f"warning: {error}")
        return None, str(error)


def _files_in(folder: Path) -> list[Path]:
    return [Path(parent, name) for parent, _, names in os.walk(folder) for name in names]


def _untracked(checkout: Path) -> list[Path]:
    """What a build has left in a checkout, also in its submodules and in repositories that it has cloned."""
    listed = git_in(checkout, "ls-files", "-z", "--recurse-submodules").split(b"\0")
    tracked = {checkout / os.fsdecode(name) for name in listed}
    new = (file for file in _files_in(checkout) if file not in tracked)
    return [file for file in new if ".git" not in file.relative_to(checkout).parts]


def _describe(commit: str, trees: Trees, config: Config, work_python: str, python: str, made: list[Path]) -> Base:
    """`python` is the base's, if one is named, and `made` are the files of its build."""
    own_python = bool(python) and python != work_python and not _is_linked(Path(python), trees)
    made = made + [file for folder in packages_of(python) if own_python for file in _files_in(folder)]
    built = own_python or bool(made)
    if built:
        trees = replace(trees, libraries=tuple(file.resolve() for file in made if LIBRARY.search(file.name)))
    files = [in_repository(file, trees.work) for file in config.files]
    changed = trees.contents.changed
    edited = [path for path in changed if path in files]
    own_config = trees.base / files[0] if edited and files[0] else None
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

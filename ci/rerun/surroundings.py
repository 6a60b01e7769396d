"""Gives a throw-away checkout what git does not: submodules, ignored files, and the folders beside the repository."""

import contextlib
import os
import shutil
import sys
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ci.git.commands import git
from ci.rerun.worktree import PARENTS, check_out, git_in

_CACHES = {"__pycache__", ".pytest_cache", ".hypothesis"}
_MARKS = (".git", "pyvenv.cfg", "conda-meta")  # of a folder that is not built from the repository


@dataclass(frozen=True)
class Contents:
    """What a work tree holds, as paths from its top."""

    own: frozenset[str]  # tracked, or new in the change
    changed: tuple[str, ...]
    extra: tuple[str, ...]  # the files and folders that are in no commit and no part of the change
    foreign: tuple[str, ...]  # the folders among those that are not built from the repository
    submodules: frozenset[str]


def contents_of(top: Path, commit: str, named: Collection[str] | None, shared: Sequence[str]) -> Contents:
    """An untracked file belongs to the change, unless the changed files are `named` and it is not among them."""
    untracked = _listed(top, "ls-files", "-z", "--others", "--exclude-standard")
    ignored = _listed(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
    folders = {
        *ignored,
        *untracked,
        *(parent.as_posix() for path in untracked for parent in PurePosixPath(path).parents),
    }
    marked = {folder for folder in folders - {"."} if any(os.path.lexists(top / folder / mark) for mark in _MARKS)}
    tracked = _listed(top, "ls-files", "-z")
    foreign = [each for each in sorted({*marked, *shared}) if not any(within(path, [each]) for path in tracked)]
    loose = [path for path in untracked if not within(path, foreign) and not _CACHES & set(path.split("/"))]
    new = set(loose) if named is None else set(loose) & set(named)
    edited = _listed(top, "diff", "--name-only", "--no-renames", "-z", commit, "--")
    return Contents(
        own=frozenset({*tracked, *new}),
        changed=tuple(sorted({*edited, *new})),
        extra=tuple(sorted({*foreign, *ignored, *loose} - new)),
        foreign=tuple(foreign),
        submodules=frozenset(path for path, _ in _submodules(top, "HEAD")),
    )


def within(path: str, folders: Collection[str]) -> bool:
    """Whether `path` is, or lies in, one of `folders`."""
    return any(path == folder or path.startswith(f"{folder}/") for folder in folders)


def add_submodules(top: Path, checkout: Path) -> None:
    """Fills those that the work tree has filled, each at the checkout's own commit."""
    for path, commit in _submodules(checkout, "HEAD"):
        if (top / path / ".git").exists():
            check_out(top / path, commit, checkout / path)
            add_submodules(top / path, checkout / path)


def link_surroundings(top: Path, checkout: Path, extra: Sequence[str]) -> None:
    """Links in what the checkout lacks. It comes after the set-up, which must not write through the links."""
    for path in extra:
        if PurePosixPath(path).name not in _CACHES:
            _link(top / path, checkout / path)
    for path, _ in _submodules(checkout, "HEAD"):
        if (top / path / ".git").exists():
            _link_ignored(top / path, checkout / path)
    for real, private in list(zip(top.parents, checkout.parents, strict=False))[:PARENTS]:
        with contextlib.suppress(PermissionError):
            for entry in real.iterdir() if real != real.parent else ():
                if entry.name != ".git" and not checkout.is_relative_to(entry):
                    _link(entry, private / entry.name)


def _link_ignored(top: Path, checkout: Path) -> None:
    for path in _listed(top, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"):
        if PurePosixPath(path).name not in _CACHES:
            _link(top / path, checkout / path)


def _link(source: Path, link: Path) -> None:
    """Windows lets every user make a junction, and only some a symbolic link."""
    if os.path.lexists(link):
        return
    link.parent.mkdir(parents=True, exist_ok=True)
    if sys.platform != "win32":
        link.symlink_to(source)
    elif source.is_dir():
        import _winapi

        _winapi.CreateJunction(str(source), str(link))
    else:
        try:
            os.link(source, link)
        except OSError:
            shutil.copy2(source, link)


def _submodules(folder: Path, commit: str) -> Iterator[tuple[str, str]]:
    for entry in git_in(folder, "ls-tree", "-r", "-z", commit).split(b"\0"):
        if entry.startswith(b"160000 "):
            about, _, path = os.fsdecode(entry).partition("\t")
            yield path, about.split()[2]


def _listed(top: Path, *args: str) -> list[str]:
    return [os.fsdecode(path).rstrip("/") for path in git(top, *args).split(b"\0") if path]

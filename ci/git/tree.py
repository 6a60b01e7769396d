"""The files of a git revision or of a folder, and a way to read them. Nothing here changes a work tree."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ci.errors import InputError
from ci.git.commands import GitError, commit_of, git

MAX_FILES = 1_000_000
HISTORY_COMMITS = 5000

_LINK, _SUBMODULE = b"120000", b"160000"


class Tree(NamedTuple):
    """Paths are relative to the folder that was asked for, with forward slashes. Submodules are left out."""

    files: frozenset[str]
    read: Callable[[str], bytes | None]  # None for a symbolic link, and for a file that is absent or unreadable
    commit: str = ""


def at_revision(folder: Path, revision: str) -> Tree:
    """What `folder`, a repository or a folder inside one, held at `revision`."""
    git(folder, "rev-parse", "--git-dir")  # Says so if this is no repository, or one that git does not trust.
    commit = commit_of(folder, revision)
    blobs: dict[str, str | None] = {}
    for entry in filter(None, git(folder, "ls-tree", "-r", "-z", commit).split(b"\0")):
        details, _, path = entry.partition(b"\t")
        mode, _, blob = details.split()
        if mode != _SUBMODULE:
            blobs[os.fsdecode(path)] = None if mode == _LINK else blob.decode()

    def read(path: str) -> bytes | None:
        try:
            return git(folder, "cat-file", "blob", name) if (name := blobs.get(path)) else None
        except GitError:
            return None

    return Tree(frozenset(blobs), read, commit)


def work_tree(folder: Path) -> Tree:
    """The files in `folder` now that git does not ignore, committed or not."""
    listed = _paths(git(folder, "ls-files", "-z", "--cached", "--others", "--exclude-standard"))
    present = (path for path in listed if (folder / path).is_file() or (folder / path).is_symlink())
    return Tree(frozenset(present), functools.partial(_read, folder))


def on_disk(folder: Path, under: Iterable[str] = (".",)) -> Tree:
    """The files at or below the paths `under`, without git, leaving out hidden folders and virtual environments."""
    files: set[str] = set()
    for start in under:
        for path in _walk(folder / start):
            files.add(path.relative_to(folder).as_posix())
            if len(files) > MAX_FILES:
                raise InputError(folder, f"past the limit of {MAX_FILES:,} files")
    return Tree(frozenset(files), functools.partial(_read, folder))


def former_files(folder: Path, revision: str, under: str) -> frozenset[str]:
    """The files below `under` that HEAD has or the last commits up to `revision` removed; none outside git."""
    try:
        commits = git(folder, "rev-list", f"--max-count={HISTORY_COMMITS}", "--end-of-options", revision, "--")
        options = ("--stdin", "-r", "-z", "--relative", "--no-commit-id", "--name-only", "--diff-filter=D")
        removed = git(folder, "diff-tree", *options, "--", under, stdin=commits)
        return _paths(removed + git(folder, "ls-tree", "-r", "-z", "--name-only", "HEAD", "--", under))
    except GitError:
        return frozenset()


def _paths(listing: bytes) -> frozenset[str]:
    return frozenset(os.fsdecode(path) for path in listing.split(b"\0") if path)


def _walk(start: Path) -> Iterator[Path]:
    if start.is_file():
        yield start
    elif start.is_dir():
        for parent, folders, names in os.walk(start, onerror=_raise):
            if "pyvenv.cfg" in names:
                folders.clear()
                continue
            folders[:] = [name for name in folders if not name.startswith(".") and name != "__pycache__"]
            links = (name for name in folders if Path(parent, name).is_symlink())
            yield from (Path(parent, name) for name in (*names, *links))


def _raise(error: OSError) -> None:
    raise error


def _read(folder: Path, path: str) -> bytes | None:
    file = folder / path
    try:
        return file.read_bytes() if file.is_file() and not file.is_symlink() else None
    except OSError:
        return None

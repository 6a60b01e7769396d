"""Throw-away checkouts. Each is a repository of its own that borrows the user's objects and writes nothing there."""

import contextlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from ci.execute.leftovers import scratch_folder
from ci.git.commands import GitError, commit_of, git

PARENTS = 3  # a checkout lies under this many private folders, which are named like those above the repository

# A hook inherits these, and they would turn a command in the checkout on the user's repository.
_LOCATING = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY", "GIT_PREFIX")
_OVERRIDES = """
[core]
bare = false
sparseCheckout = false
fsmonitor = false
hooksPath = .git/no-hooks
[submodule]
recurse = false
[gc]
auto = 0
"""


@contextlib.contextmanager
def checkout_at(repo: Path, commit: str) -> Iterator[Path]:
    """A folder that holds `commit`, with all the history and tags of `repo`. Submodules are left empty."""
    with scratch_folder() as scratch:
        folder = place_under(scratch, repo)
        check_out(repo, commit, folder)
        yield folder


def place_under(folder: Path, repo: Path) -> Path:
    """Where in `folder` a checkout of `repo` goes."""
    return folder.resolve().joinpath(*repo.resolve().parts[1:][-PARENTS - 1 :] or ["repository"])


def check_out(repo: Path, commit: str, folder: Path) -> None:
    """Fills a new or empty folder. It takes the settings of `repo`, such as line endings, filters and remotes."""
    commit = commit_of(repo, commit)
    asked = git(repo, "rev-parse", "--show-object-format", "--git-common-dir")
    hashing, common = os.fsdecode(asked).splitlines()
    source, own = (repo / common).resolve(), folder / ".git"
    folder.mkdir(parents=True, exist_ok=True)
    git_in(folder, "init", "--quiet", "--template=", f"--object-format={hashing}")
    (own / "objects/info/alternates").write_bytes(os.fsencode((source / "objects").as_posix()) + b"\n")
    if (source / "shallow").exists():
        shutil.copyfile(source / "shallow", own / "shallow")
    git_in(folder, "config", "include.path", (source / "config").as_posix())
    with (own / "config").open("a", encoding="utf-8") as config:
        config.write(_OVERRIDES)
    tags = git(repo, "for-each-ref", "--format=create %(refname) %(objectname)", "refs/tags")
    git_in(folder, "update-ref", "--stdin", stdin=tags)
    git_in(folder, "checkout", "--quiet", "--detach", commit)


def unbound_environment() -> dict[str, str]:
    """This process's variables, without those that tie git to one repository."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


def git_in(folder: Path, *args: str, stdin: bytes = b"") -> bytes:
    """What a git command prints that acts on `folder` alone, even under a hook, and never asks for a password."""
    env = unbound_environment() | {"GIT_TERMINAL_PROMPT": "0"}
    done = subprocess.run(["git", *args], cwd=folder, env=env, input=stdin, capture_output=True, check=False)
    if done.returncode:
        raise GitError(folder, f"git {args[0]}: {done.stderr.decode(errors='replace')[-400:] or 'failed'}")
    return done.stdout

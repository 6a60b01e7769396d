"""The questions that xpu-ci asks git."""

import contextlib
import os
import subprocess
from collections.abc import Collection, Sequence
from pathlib import Path

from ci.errors import InputError

MAX_ANCESTORS = 20_000


class GitError(InputError):
    """git is missing, or refused."""


def git(repo: Path, *args: str, stdin: bytes = b"") -> bytes:
    """What a git command prints."""
    try:
        done = subprocess.run(["git", "-C", str(repo), *args], input=stdin, capture_output=True, check=False)
    except OSError as error:
        raise GitError(repo, f"cannot run git: {error.strerror}") from error
    if done.returncode:
        raise GitError(repo, f"git {args[0]}: {done.stderr.decode(errors='replace')[-400:] or 'failed'}")
    return done.stdout


def top_level(folder: Path) -> Path | None:
    """The root of the work tree that holds `folder`, or None outside git."""
    try:
        return Path(os.fsdecode(git(folder, "rev-parse", "--show-toplevel").rstrip(b"\r\n")))
    except GitError:
        return None


def commit_of(repo: Path, revision: str) -> str:
    """The full id of the commit that `revision` names."""
    try:
        return git(repo, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}").decode().strip()
    except GitError as error:
        hint = "; this clone is shallow, so fetch more history" if is_shallow(repo) else ""
        raise GitError(repo, f"no revision `{revision}`{hint}") from error


def checked_out_trees(folder: Path, most: int = 1) -> list[str]:
    """The ids of the files of the commit that is checked out and of its first parents. Outside git, one empty id.

    Unlike a commit's id, it is the same wherever the same merge or patch is made.
    """
    try:
        return git(folder, "log", "--no-show-signature", "--first-parent", f"-{most}", "--format=%T").decode().split()
    except GitError:
        return [""]


def other_commit_with(folder: Path, trees: Collection[str], revision: str) -> str:
    """A commit of this branch whose files are one of `trees`, and not those of `revision`. Empty if none is known."""
    if not any(trees):
        return ""
    try:
        own = git(folder, "rev-parse", "--verify", "--end-of-options", f"{revision}^{{tree}}").decode().strip()
        log = git(folder, "log", "--no-show-signature", "--first-parent", f"-{MAX_ANCESTORS}", "--format=%T %H")
    except GitError:
        return ""
    commits = map(str.split, log.decode().splitlines())
    return next((commit for tree, commit in commits if tree != own and tree in trees), "")


def is_shallow(repo: Path) -> bool:
    """Whether the clone lacks part of its history."""
    try:
        return git(repo, "rev-parse", "--is-shallow-repository").strip() == b"true"
    except GitError:
        return False


def merge_base(repo: Path, revision: str) -> str:
    """Where the checked-out work left `revision`."""
    commit = commit_of(repo, revision)
    try:
        return git(repo, "merge-base", "HEAD", commit).decode().strip()
    except GitError as error:
        hint = "; this clone is shallow, so fetch more history" if is_shallow(repo) else ""
        raise GitError(repo, f"HEAD and `{revision}` share no commit{hint}") from error


def default_branch(repo: Path) -> str:
    """The remote's default branch, else a local `main` or `master`."""
    remotes = sorted(git(repo, "remote").decode().split(), key=lambda remote: remote != "origin")
    names = [f"refs/remotes/{remote}/{branch}" for remote in remotes for branch in ("HEAD", "main", "master")]
    for name in [*names, "refs/heads/main", "refs/heads/master"]:
        with contextlib.suppress(GitError):
            git(repo, "rev-parse", "--verify", "--quiet", name)
            return name
    raise GitError(repo, "found no default branch; name the base with --base-commit")


def ancestors(repo: Path, commit: str) -> list[str]:
    """`commit` and what came before it, nearest first."""
    start = commit_of(repo, commit)
    return git(repo, "rev-list", "--date-order", f"--max-count={MAX_ANCESTORS}", start).decode().split()


def changed_since(repo: Path, commit: str) -> list[str]:
    """The paths that differ between `commit` and the work tree, with new files and both names of a moved one."""
    listed = git(repo, "diff", "--name-only", "--no-renames", "-z", commit, "--")
    listed += git(repo, "ls-files", "--others", "--exclude-standard", "-z")
    return sorted({os.fsdecode(path) for path in listed.split(b"\0") if path})


def grep(repo: Path, patterns: Sequence[str]) -> list[tuple[str, str]]:
    """The files and lines of the work tree that match any of these extended regular expressions."""
    try:
        found = git(
            repo, "grep", "-EIz", "--untracked", "--no-color", "-f", "-", stdin=os.fsencode("\n".join(patterns))
        )
    except GitError as error:
        if error.cause.endswith(": failed"):  # It says nothing where nothing matches.
            return []
        raise
    return [(file, line) for file, _, line in (each.partition("\0") for each in os.fsdecode(found).splitlines())]


def changed_between(repo: Path, one: str, other: str) -> list[str]:
    """The paths that differ between two commits."""
    listed = git(repo, "diff", "--name-only", "--no-renames", "-z", commit_of(repo, one), commit_of(repo, other), "--")
    return [os.fsdecode(path) for path in listed.split(b"\0") if path]

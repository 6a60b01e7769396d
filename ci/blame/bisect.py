"""Drives `git bisect run` in a throw-away repository. git chooses the commits, and this process tests them."""

import subprocess
from collections.abc import Callable
from pathlib import Path

from ci.blame.result import Mark
from ci.git import commands as git
from ci.rerun.worktree import checkout_at, git_in, unbound_environment

_ASK = "xpu-ci-asks"
# The command that git runs at each step hands the question over, and ends the bisect if no answer comes.
_RELAY = ("sh", "-c", f"echo {_ASK}; read code; exit ${{code:-128}}")
_CODES: dict[Mark, bytes] = {"good": b"0\n", "bad": b"1\n", "skip": b"125\n"}


def ends(repo: Path, good: str, bad: str) -> tuple[str, str]:
    """The full ids of both ends, once it is sure that the clone holds every commit between them."""
    good, bad = git.commit_of(repo, good), git.commit_of(repo, bad)
    if git.is_shallow(repo) and git.git(repo, "rev-list", "--max-parents=0", f"{good}..{bad}"):
        raise git.GitError(repo, f"this clone is shallow, and lacks commits between {good[:10]} and {bad[:10]}")
    if good == bad or git.git(repo, "rev-list", "--max-count=1", f"{bad}..{good}"):
        raise git.GitError(repo, f"{good[:10]} does not come before {bad[:10]}")
    return good, bad


def bisect(repo: Path, good: str, bad: str, test: Callable[[str], Mark]) -> list[str]:
    """The commits that may be the first bad one, newest first: just one, unless some had to be skipped."""
    with checkout_at(repo, bad) as folder:
        git_in(folder, "bisect", "start", "--no-checkout", bad, good, "--")
        if len(_left(folder)) > 1:
            _run(folder, test)
        return _left(folder)


def parents(repo: Path, commit: str) -> list[str]:
    """The commits that `commit` was made from."""
    return git.git(repo, "rev-parse", f"{commit}^@").decode().split()


def subject(repo: Path, commit: str) -> str:
    """The first line of a commit's message."""
    printed = git.git(repo, "rev-list", "--max-count=1", "--encoding=UTF-8", "--format=%s", commit)
    return printed.decode(errors="replace").partition("\n")[2].strip()


def _run(folder: Path, test: Callable[[str], Mark]) -> None:
    with subprocess.Popen(
        ["git", "bisect", "run", *_RELAY],
        cwd=folder,
        env=unbound_environment(),
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        assert process.stdin and process.stdout
        for line in process.stdout:
            if line.strip() == _ASK.encode():
                process.stdin.write(_CODES[test(git_in(folder, "rev-parse", "BISECT_HEAD").decode().strip())])
                process.stdin.flush()


def _left(folder: Path) -> list[str]:
    """Asked of the marks that git keeps, as its messages and exit codes differ between releases and languages."""
    return git_in(folder, "rev-list", "refs/bisect/bad", "--not", "--glob=refs/bisect/good-*").decode().split()

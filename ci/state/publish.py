"""Pulls the state from its branch, and publishes a record there without losing another writer's."""

import contextlib
import os
import random
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

from ci.errors import InputError
from ci.formats.versioned import write_atomically
from ci.git import commands as git
from ci.state.branch import RemoteError, StateBranch, opened
from ci.state.folder import INDEX_FILE, State, writing

T = TypeVar("T")

DEFAULT_BRANCH = "xpu-ci-state"
MAX_FAULTS = 3  # tries of a remote that fails
MAX_RACES = 20  # each race that one writer loses, another has won

_UNMERGED_EVENTS = ("pull_request", "merge_group")


def remote_url(remote: str) -> str:
    """The address of one of this checkout's remotes. An address or a path is taken as it is."""
    if ":" in remote or "/" in remote or "\\" in remote:
        return remote
    repo = git.top_level(Path.cwd())
    if repo is None:
        raise InputError("--remote", f"this is not a git checkout, so `{remote}` names no remote; give its address")
    url = os.fsdecode(git.git(repo, "remote", "get-url", "--", remote)).strip()
    return url if ":" in url else str(repo / url)


def state_name(url: str, name: str, source: str) -> str:
    """The branch that holds the state of the branch `source`: `name` for the default one, else `name-source`."""
    if not source:
        return name
    with opened(url, name) as branch:
        return name if _retrying(branch.default_branch) == source else f"{name}-{source}"


def pull_for(url: str, name: str, source: str, folder: Path) -> str:
    """Pulls the state of the branch `source`, or until it has one, the default branch's. Names the branch it pulled."""
    with opened(url, f"{name}-{source}" if source else name) as own:
        name = own.name if not source or _fetch(own) else name
    with opened(url, name) as branch:
        return name if pull(branch, folder) else ""


def pull(branch: StateBranch, folder: Path) -> bool:
    """Makes `folder` a copy of the branch, and says whether there is one. With none, the state is empty."""
    _check_replaceable(folder)
    if commit := _fetch(branch):
        _replace(folder, branch.read(commit))
        return True
    with writing(folder) as state:
        if state.pairs():
            raise InputError(folder, f"it holds records and the remote has no branch {branch.name}, so it was kept")
    return False


def publish(branch: StateBranch, add: Callable[[Path], T], message: str, copy: Path | None = None) -> T:
    """Calls `add` on the newest state and pushes the result, over again whenever another writer was quicker."""
    event = os.environ.get("GITHUB_EVENT_NAME", "")
    if event.startswith(_UNMERGED_EVENTS):
        raise InputError(f"branch {branch.name}", f"a `{event}` run never writes the state; publish from main")
    if copy:
        _check_replaceable(copy)
    seen = _fetch(branch)
    for race in range(MAX_RACES):
        before = branch.read(seen) if seen else {}
        result, after = _changed(before, add, branch.name)
        if after == before or _push(branch, branch.commit(after, message), seen):
            if copy:
                _replace(copy, after)
            return result
        time.sleep(random.uniform(0, 0.2 * (race + 1)))
        seen = _fetch(branch)
    raise InputError(f"branch {branch.name}", f"other writers were quicker {MAX_RACES} times; publish again")


def _changed(files: Mapping[str, bytes], add: Callable[[Path], T], name: str) -> tuple[T, dict[str, bytes]]:
    with tempfile.TemporaryDirectory(prefix="xpu-ci-") as scratch:
        folder = Path(scratch)
        _replace(folder, files)
        try:
            result = add(folder)
        except InputError as error:
            if not Path(error.where).is_relative_to(folder):
                raise
            raise InputError(f"branch {name}: {Path(error.where).name}", error.cause) from error
        return result, {path.name: path.read_bytes() for path in folder.iterdir() if not path.name.startswith(".")}


def _push(branch: StateBranch, commit: str, seen: str | None) -> bool:
    """False where another writer moved the branch first. A push can land and still be answered with an error."""

    def attempt() -> bool:
        try:
            branch.push(commit, seen)
        except RemoteError:
            if (now := _fetch(branch)) == seen:
                raise
            return now == commit
        return True

    return _retrying(attempt)


def _fetch(branch: StateBranch) -> str | None:
    return _retrying(branch.fetch)


def _retrying(call: Callable[[], T]) -> T:
    for fault in range(MAX_FAULTS - 1):
        with contextlib.suppress(RemoteError):
            return call()
        time.sleep(1 + 4 * fault)
    return call()


def _check_replaceable(folder: Path) -> None:
    if folder.exists() and not (folder / INDEX_FILE).is_file():
        State(folder)  # refuses all but an empty folder


def _replace(folder: Path, files: Mapping[str, bytes]) -> None:
    """The index goes last, so that a reader never finds it naming a file that is not there yet."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in sorted(files, key=lambda name: name == INDEX_FILE):
        write_atomically(folder / name, files[name])
    for path in folder.glob("history-*.json.gz"):
        if path.name not in files:
            path.unlink()

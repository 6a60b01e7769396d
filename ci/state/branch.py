"""The branch of a remote that holds the state, as one commit with no parent."""

import base64
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from ci.errors import InputError
from ci.state.folder import INDEX_FILE

_PLAIN_FILE = re.compile(r"100(?:644|755) blob (?P<id>\w+)\t(?P<name>\w[\w.-]*)", re.ASCII)
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR")


class RemoteError(InputError):
    """The remote did not answer, or refused. Another try may work."""


class StateBranch:
    """Reads and replaces the branch, in a scratch repository of its own, so that no checkout is touched."""

    def __init__(self, url: str, name: str, scratch: Path) -> None:
        self.name = name
        self._url = url
        self._ref = f"refs/heads/{name}"
        self._scratch = scratch
        self._git("init", "--quiet", "--bare", "--template=")
        try:
            self._git("check-ref-format", self._ref)
        except InputError as error:
            raise InputError("--branch", f"`{name}` is not a valid name for a branch") from error

    def fetch(self) -> str | None:
        """The branch's commit, or None where the remote answers that it has no such branch."""
        if self._ref not in self._git("ls-remote", "--", self._url, self._ref, remote=True).decode().split():
            return None
        self._git("fetch", "--quiet", "--no-tags", "--depth=1", "--", self._url, self._ref, remote=True)
        return self._id("rev-parse", "FETCH_HEAD")

    def default_branch(self) -> str:
        """The name of the remote's default branch; empty where it has none."""
        answer = self._git("ls-remote", "--symref", "--", self._url, "HEAD", remote=True).decode(errors="replace")
        return found[1] if (found := re.match(r"ref: refs/heads/(\S+)", answer)) else ""

    def read(self, commit: str) -> dict[str, bytes]:
        """The files of a fetched commit. A branch that holds anything but a state is refused, so never replaced."""
        listed = self._git("ls-tree", commit).decode(errors="replace").splitlines()
        blobs = {found["name"]: found["id"] for found in map(_PLAIN_FILE.fullmatch, listed) if found}
        if INDEX_FILE not in blobs or len(blobs) < len(listed):
            raise InputError(f"branch {self.name}", "it does not hold a state; name another with --branch")
        return {name: self._git("cat-file", "blob", blob) for name, blob in blobs.items()}

    def commit(self, files: Mapping[str, bytes], message: str) -> str:
        """A commit of just these files."""
        blobs = {name: self._id("hash-object", "-w", "--stdin", stdin=data) for name, data in files.items()}
        tree = self._id("mktree", stdin="".join(f"100644 blob {blobs[name]}\t{name}\n" for name in blobs).encode())
        return self._id("commit-tree", "--no-gpg-sign", "-m", message, tree)

    def push(self, commit: str, replacing: str | None) -> None:
        """Moves the branch to `commit`, only if it is still where `fetch` found it."""
        lease = f"--force-with-lease={self._ref}:{replacing or ''}"
        self._git("push", "--quiet", "--no-verify", lease, "--", self._url, f"{commit}:{self._ref}", remote=True)

    def _id(self, *args: str, stdin: bytes = b"") -> str:
        return self._git(*args, stdin=stdin).decode().strip()

    def _git(self, *args: str, stdin: bytes = b"", remote: bool = False) -> bytes:
        command = ["git", f"--git-dir={self._scratch}", *args]
        try:
            done = subprocess.run(command, input=stdin, env=_environment(), capture_output=True, check=False)
        except OSError as error:
            raise InputError(f"branch {self.name}", f"cannot run git: {error.strerror}") from error
        if done.returncode:
            cause = f"git {args[0]}: {done.stderr.decode(errors='replace')[:600] or 'failed'}"
            raise (RemoteError if remote else InputError)(f"branch {self.name}", cause)
        return done.stdout


@contextmanager
def opened(url: str, name: str) -> Iterator[StateBranch]:
    """The branch `name` of the repository at `url`."""
    with tempfile.TemporaryDirectory(prefix="xpu-ci-", ignore_cleanup_errors=True) as scratch:
        yield StateBranch(url, name, Path(scratch))


def _environment() -> dict[str, str]:
    """The token travels in git's environment, so it is in no argument or file, and goes to its own server only."""
    settings = {
        "user.name": "xpu-ci",
        "user.email": "xpu-ci@invalid",
        "http.lowSpeedLimit": "1",
        "http.lowSpeedTime": "120",
        "maintenance.auto": "false",
    }
    if token := os.environ.get("GITHUB_TOKEN"):
        server = (os.environ.get("GITHUB_SERVER_URL") or "https://github.com").rstrip("/")
        credential = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        settings[f"http.{server}/.extraHeader"] = f"Authorization: Basic {credential}"
    env = {name: value for name, value in os.environ.items() if name not in _REPOSITORY_VARIABLES}
    given = int(env.get("GIT_CONFIG_COUNT") or 0)
    for at, (key, value) in enumerate(settings.items(), given):
        env |= {f"GIT_CONFIG_KEY_{at}": key, f"GIT_CONFIG_VALUE_{at}": value}
    return env | {"GIT_CONFIG_COUNT": str(given + len(settings)), "GIT_TERMINAL_PROMPT": "0"}

"""Where and with what a suite runs: its Python, its variables, and the commits that are checked out."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from ci.config.schema import Platform, Suite
from ci.errors import InputError
from ci.text import secrets


def find_python(python: str) -> str:
    """An absolute path. Links are not followed, as that would leave a virtual environment."""
    found = shutil.which(python)
    if not found:
        raise InputError(python, "no such Python; give the path of an executable to --python")
    return str(Path(found).absolute())


def check_root(suite: Suite) -> None:
    """Refuses a suite that is not there."""
    if not Path(suite.root).is_dir():
        raise InputError(suite.root, "the suite's root is not a folder; run from where the plan was made")


def variables(
    platform: Platform, name: str, suite: Suite | None = None, temp: dict[str, str] | None = None
) -> dict[str, str]:
    """The environment of the tests. An empty `name` leaves `XPU_CI_PLATFORM` as it is."""
    given = (temp or {}) | (suite or Suite()).variables(platform, name)
    secrets.watch(given)
    account = os.environ.get("USER") or os.environ.get("USERNAME") or "ci"
    cache = Path(tempfile.gettempdir(), f"torchinductor_{account}")  # stays for later jobs, unlike the rest of `temp`
    return {
        "TORCHINDUCTOR_CACHE_DIR": str(cache),
        **os.environ,
        **{key.upper() if os.name == "nt" else key: value for key, value in given.items()},
    }


def upstream_commit(root: str) -> str:
    """The commit of upstream that is tested, as far as the set-up or upstream's checkout says."""
    return os.environ.get("XPU_CI_UPSTREAM_COMMIT") or commit_of(root, top=True)


def commit_of(folder: str, *, top: bool = False) -> str:
    """The commit checked out at `folder`, or nothing. With `top`, the folder must be the checkout itself."""
    if not folder or not shutil.which("git") or (top and not Path(folder, ".git").exists()):
        return ""
    done = subprocess.run(
        ["git", "-C", folder, "rev-parse", "--verify", "-q", "HEAD"], capture_output=True, check=False
    )
    return done.stdout.decode().strip()

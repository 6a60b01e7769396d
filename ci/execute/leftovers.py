"""Marks the processes and scratch folders of a job, and finds those whose job no longer runs."""

import contextlib
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from ci.execute.system import system

if TYPE_CHECKING:
    from psutil import Process

MARK = "XPU_CI_OWNER"  # the variable that each process of a job inherits
TEMP_VARIABLES = ("TMPDIR", "TEMP", "TMP")

_PREFIX = "xpu-ci-job-"
_OWNER = re.compile(r"(\d+)\.(\d{1,10})\.(\d+)-")


def owner() -> str:
    """The start of every mark that this process gives out."""
    return f"{system.namespace()}.{os.getpid()}.{system.birth(os.getpid())}-"


@contextlib.contextmanager
def scratch_folder() -> Iterator[Path]:
    """A private folder for raw output, which may hold secrets."""
    with tempfile.TemporaryDirectory(prefix=_PREFIX + owner(), ignore_cleanup_errors=True) as folder:
        yield Path(folder).absolute()


@contextlib.contextmanager
def temp_variables(scratch: Path) -> Iterator[dict[str, str]]:
    """Gives the tests a temporary folder that goes with the job, with all that they leave in it."""
    folder = _temp_folder(scratch)
    folder.mkdir(mode=0o700)
    try:
        yield dict.fromkeys(TEMP_VARIABLES, str(folder))
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _temp_folder(scratch: Path) -> Path:
    """Beside the scratch folder and with a short name, as the path of a socket may have only about 100 bytes."""
    return scratch.with_name(f"ci-{scratch.name[-8:]}")


def abandoned(mark: str) -> bool:
    """Whether the job that gave out `mark` is surely over. Of a job in another container nothing is sure."""
    found = _OWNER.match(mark)
    try:
        return bool(found and found[1] == system.namespace() and system.birth(int(found[2])) != found[3])
    except Exception:  # The owner exists, but may not be looked at.
        return False


def marked(matches: Callable[[str], bool]) -> list["Process"]:
    """The live processes whose mark `matches`, never this one or its ancestors."""
    import psutil

    spared = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error, OSError):
            if process.pid not in spared and matches(process.environ().get(MARK, "")):
                found.append(process)
    return found


def end_marked(matches: Callable[[str], bool], patience: float) -> list["Process"]:
    """Kills the marked processes, and those that they start meanwhile. Returns the ones that would not die."""
    import psutil

    deadline = time.monotonic() + patience
    while (found := marked(matches)) and time.monotonic() < deadline:
        for process in found:
            with contextlib.suppress(psutil.Error):
                process.kill()
        time.sleep(0.02)
    return found


def abandoned_folders() -> list[Path]:
    """The scratch folders of jobs that were killed."""
    folders = Path(tempfile.gettempdir()).glob(f"{_PREFIX}*")
    return sorted(each for each in folders if not each.is_symlink() and abandoned(each.name.removeprefix(_PREFIX)))


def remove(folder: Path) -> bool:
    """Deletes an abandoned folder, and says whether it is gone."""
    for each in (_temp_folder(folder), folder):
        shutil.rmtree(each, ignore_errors=True)
    return not folder.exists()

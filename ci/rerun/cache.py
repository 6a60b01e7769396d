"""Keeps builds of the base on this machine, so that each is made once however many jobs and commands need it.

A build stays where it was made, as it may hold its own path. Its record is written last and lists every file, so a
build that was cut short or has been damaged is never used.
"""

import contextlib
import hashlib
import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import filelock
import msgspec

from ci.formats.versioned import write_atomically
from ci.model import Record

KEPT = 4  # builds; those that were used longest ago go first

_UNLISTED = (".git", "__pycache__")  # git and Python write there at any time


class BuildError(Exception):
    """The base did not build. The message says why."""


class _Built(Record, frozen=True):
    files: dict[bytes, tuple[int, int]] | None = None
    outside: str = ""
    problem: str = ""
    attempt: str = ""  # of the workflow run in which it failed


def cache_folder() -> Path:
    """The user's cache, as each system names it."""
    named = os.environ.get("XDG_CACHE_HOME") or os.environ.get("LOCALAPPDATA")
    return Path(named or Path.home() / ".cache").resolve() / "xpu-ci"


@contextlib.contextmanager
def kept_build(
    key: object, make: Callable[[Path], None], outside: Callable[[], str], say: Callable[[str], None]
) -> Iterator[Path]:
    """The folder that `make` has filled for this `key`, now or earlier. No other command uses it meanwhile.

    `outside` describes what the build installs elsewhere. A build that fails is not tried again by the other jobs of
    the same attempt of a workflow run.
    """
    folder = cache_folder() / hashlib.sha256(msgspec.json.encode(key, order="sorted")).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock, record = filelock.FileLock(folder.with_suffix(".lock")), folder.with_suffix(".built")
    with _waiting(lock, say):
        built = _read(record)
        if built and built.attempt and built.attempt == _attempt():
            raise BuildError(built.problem)
        fault = _restore(folder, built, outside)
        if fault and folder.exists():
            say(f"warning: the base's build in {folder} is made again, as {fault}")
        if fault:
            _build(folder, record, make, outside)
        else:
            say(f"using the base's build in {folder}")
        os.utime(record)
        _drop_old(folder.parent)
        yield folder


def _waiting(lock: filelock.BaseFileLock, say: Callable[[str], None]) -> contextlib.AbstractContextManager[object]:
    try:
        return lock.acquire(blocking=False)
    except filelock.Timeout:
        say("waiting for another job that builds or uses the base")
        return lock.acquire()


def _attempt() -> str:
    return "".join(f"{os.environ[name]}." for name in ("GITHUB_RUN_ID", "GITHUB_RUN_ATTEMPT") if name in os.environ)


def _read(record: Path) -> _Built | None:
    try:
        return msgspec.msgpack.decode(record.read_bytes(), type=_Built)
    except (OSError, msgspec.MsgspecError):
        return None


def _build(folder: Path, record: Path, make: Callable[[Path], None], outside: Callable[[], str]) -> None:
    record.unlink(missing_ok=True)
    _remove(folder)
    folder.mkdir()
    try:
        make(folder)
    except BuildError as error:
        _remove(folder)
        write_atomically(record, msgspec.msgpack.encode(_Built(problem=str(error), attempt=_attempt())))
        raise
    files = {os.fsencode(entry.path): _stamp(entry) for entry in _walk(folder, lambda _: True)}
    write_atomically(record, msgspec.msgpack.encode(_Built(files, outside())))


def _restore(folder: Path, built: _Built | None, outside: Callable[[], str]) -> str:
    """Removes what was added since the build. Returns why the rest cannot be used, if it cannot."""
    if built is None or built.files is None or not folder.is_dir():
        return "it was not finished"
    left = dict(built.files)
    for entry in _walk(folder, lambda entry: os.fsencode(entry.path) in (built.files or ())):
        stamp = left.pop(os.fsencode(entry.path), None)
        if stamp is None:
            _remove(Path(entry.path))
        elif stamp != _stamp(entry):
            return f"{entry.name} has changed"
    if left:
        return f"{Path(os.fsdecode(next(iter(left)))).name} is gone"
    return "" if built.outside == outside() else "its Python has changed"


def _walk(folder: Path, enters: Callable[[os.DirEntry[str]], bool]) -> Iterator[os.DirEntry[str]]:
    for entry in [each for each in os.scandir(folder) if each.name not in _UNLISTED]:
        yield entry
        if enters(entry) and entry.is_dir(follow_symlinks=False):
            yield from _walk(Path(entry.path), enters)


def _stamp(entry: os.DirEntry[str]) -> tuple[int, int]:
    status = entry.stat(follow_symlinks=False)
    return (-1, 0) if entry.is_dir(follow_symlinks=False) else (status.st_size, status.st_mtime_ns)


def _remove(path: Path) -> None:
    """A link or a junction goes, and never what it leads to."""
    try:
        path.unlink(missing_ok=True)
    except OSError:
        shutil.rmtree(path, ignore_errors=True)


def _drop_old(cache: Path) -> None:
    """A folder with no record is being built, or was left by a command that was killed."""
    used = {record.with_suffix(""): record.stat().st_mtime_ns for record in cache.glob("*.built")}
    for folder in sorted(filter(Path.is_dir, cache.iterdir()), key=lambda each: -used.get(each, 0))[KEPT:]:
        with contextlib.suppress(filelock.Timeout), filelock.FileLock(folder.with_suffix(".lock"), timeout=0):
            folder.with_suffix(".built").unlink(missing_ok=True)
            _remove(folder)

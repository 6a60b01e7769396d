"""The state directory: `state.json` names one compressed history for each platform and suite.

A history's file is named after its content and never rewritten, so replacing `state.json` is the one step that
turns the old state into the new one.
"""

import gzip
import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import msgspec
from msgspec.structs import replace

from ci.errors import InputError
from ci.formats.versioned import NewerFormatError, read_versioned, write_atomically
from ci.state.model import History

VERSION = 1
INDEX_FILE = "state.json"
LOCK_FILE = ".lock"

_HISTORY_FILE = r"^history-[0-9a-f]{20}\.json\.gz$"


class DamagedStateError(InputError):
    """A state that cannot be read. Nothing writes to it."""


class _Entry(msgspec.Struct, frozen=True):
    platform: str
    suite: str
    file: Annotated[str, msgspec.Meta(pattern=_HISTORY_FILE)]


class _Index(msgspec.Struct, frozen=True):
    version: int
    histories: list[_Entry]


class State:
    """A state directory. An empty directory is an empty state."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._files = {(entry.platform, entry.suite): entry.file for entry in _entries(folder)}

    def pairs(self) -> list[tuple[str, str]]:
        """Each platform and suite that has a history."""
        return list(self._files)

    def history(self, platform: str, suite: str) -> History:
        """The history of a suite on a platform; empty if none was recorded."""
        if (platform, suite) not in self._files:
            return History(platform, suite)
        path = self.folder / self._files[platform, suite]
        try:
            return _with_all_places(msgspec.json.decode(gzip.decompress(path.read_bytes()), type=History))
        except (OSError, EOFError, zlib.error, UnicodeError, msgspec.MsgspecError) as error:
            raise DamagedStateError(path, f"the state is damaged: {error}") from error

    def save(self, histories: Iterable[History]) -> None:
        """Replaces all of `histories` or none. Call it on the state that `writing` gives."""
        files = dict(self._files)
        for history in histories:
            data = gzip.compress(msgspec.json.encode(_with_changed_places(history)), compresslevel=6, mtime=0)
            name = f"history-{hashlib.sha256(data).hexdigest()[:20]}.json.gz"
            write_atomically(self.folder / name, data)
            files[history.platform, history.suite] = name
        self._files = files
        self._write_index()
        for path in self.folder.iterdir():
            if _is_ours(path.name) and path.name not in files.values():
                path.unlink()

    def _write_index(self) -> None:
        index = _Index(VERSION, [_Entry(*key, file) for key, file in sorted(self._files.items())])
        write_atomically(self.folder / INDEX_FILE, msgspec.json.format(msgspec.json.encode(index)) + b"\n")


@contextmanager
def writing(folder: Path) -> Iterator[State]:
    """The state in `folder`, made if need be, with other writers on this machine kept waiting."""
    from filelock import FileLock

    if folder.exists():
        State(folder)  # refuses a folder that is not a sound state before anything is put in it
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK_FILE):
        state = State(folder)
        if not state.pairs():
            state.save([])  # from here on, histories with no index mean damage and not a first record cut short
        yield state


def _entries(folder: Path) -> list[_Entry]:
    if not folder.is_dir():
        raise InputError(folder, "no such state directory; `ci record` makes one")
    names = [path.name for path in folder.iterdir() if not path.name.startswith(".")]
    if INDEX_FILE not in names:
        if any(map(_is_ours, names)):
            raise DamagedStateError(folder / INDEX_FILE, "the state is damaged: this file is missing")
        if names:
            raise InputError(folder, f"not a state directory: it holds other files and no {INDEX_FILE}")
        return []
    try:
        return read_versioned(folder / INDEX_FILE, _Index, "state", VERSION).histories
    except NewerFormatError:
        raise
    except InputError as error:
        raise DamagedStateError(error.where, f"the state is damaged: {error.cause}") from error


def _is_ours(name: str) -> bool:
    """Whether `name` is a history, or the draft of one that a killed writer left."""
    return bool(re.match(_HISTORY_FILE, name) or re.fullmatch(r"\.(history-|state\.json).*\.tmp", name))


def _with_changed_places(history: History) -> History:
    """As stored: most failures stay as they are, so a run keeps only the places in which the next run differs."""
    runs = list(history.runs)
    for at, (run, after) in enumerate(pairwise(history.runs)):
        if (own := run.places) is not None and (later := after.places):
            changed = {test: own.get(test, ()) for test in own | later if own.get(test) != later.get(test)}
            runs[at] = replace(run, places=changed)
    return replace(history, runs=tuple(runs))


def _with_all_places(history: History) -> History:
    runs = list(history.runs)
    for at in reversed(range(len(runs) - 1)):
        if (own := runs[at].places) is not None and (later := runs[at + 1].places):
            runs[at] = replace(runs[at], places={test: each for test, each in (later | own).items() if each})
    return replace(history, runs=tuple(runs))

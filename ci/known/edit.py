"""Changes `known.yaml`: adds a cluster to it, and prunes it."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.document import contents
from ci.formats.versioned import write_atomically
from ci.known.entry import Entry
from ci.known.file import parse_known
from ci.known.load import known_path, load_known, shown
from ci.known.prune import PassStreak, pass_streaks
from ci.known.rewrite import as_stored, with_entries, without_entries
from ci.state.folder import State

LOCK_SECONDS = 30


class Pruned(NamedTuple):
    """What pruning found."""

    removed: list[Entry]  # from `known.yaml`
    elsewhere: list[Entry]  # no longer needed either, but in a skip list or an issue
    kept: list[tuple[Entry, PassStreak]]


class KnownYaml:
    """Edits the file under a lock, so that commands which run at once keep each other's entries."""

    def __init__(self, config: Config) -> None:
        self.name = shown(known_path(config))
        self._path = Path(known_path(config)).resolve()
        self._data = self._read()
        self.entries = parse_known(self._data, self.name)

    def add(self, entries: Sequence[Entry]) -> list[Entry]:
        """Appends those of `entries` that the file does not have yet, and returns them."""
        written = as_stored(entries, self.name)
        with self._locked():
            data = self._read()
            present = {entry.effect for entry in parse_known(data, self.name)}
            new = [entry for entry, stored in zip(entries, written, strict=True) if stored.effect not in present]
            if new:
                self._write(with_entries(data, self.name, new))
        return new

    def remove(self, places: set[int]) -> None:
        """Takes out these of `entries`, unless the file has changed since they were read."""
        if not places:
            return
        with self._locked():
            if self._read() != self._data:
                raise InputError(
                    self.name, "it was changed while this command ran; nothing was written, so run it again"
                )
            self._write(without_entries(self._data, self.name, places))

    @contextmanager
    def _locked(self) -> Iterator[None]:
        """The lock is a file that goes again, so that none is left in the checkout."""
        import filelock

        lock = self._path.with_name(f".{self._path.name}.lock")
        lock.parent.mkdir(parents=True, exist_ok=True)
        try:
            with filelock.SoftFileLock(lock, timeout=LOCK_SECONDS):
                yield
        except filelock.Timeout as error:
            raise InputError(lock, "another command is editing the file; if none is, delete this lock") from error

    def _read(self) -> bytes:
        return contents(self._path) if self._path.exists() else b""

    def _write(self, data: bytes) -> None:
        mode = self._path.stat().st_mode if self._path.exists() else None
        write_atomically(self._path, data)
        if mode is not None:
            self._path.chmod(mode)


def prune(config: Config, folder: Path, passes: int, *, write: bool) -> tuple[Pruned, list[str]]:
    """Finds the entries whose tests passed `passes` times running on each of their platforms. Also gives warnings."""
    state = State(folder)
    file = KnownYaml(config)
    known = load_known(config)
    entries = [*file.entries, *(entry for entry in known.entries if entry.file != file.name)]
    pairs = [(platform, suite) for platform in config.platforms for suite in config.suites_on(platform)]
    recorded = [pair for pair in state.pairs() if pair in pairs or not pairs]
    found = pass_streaks(entries, (state.history(*pair) for pair in recorded), pairs)
    done = [at for at, streak in enumerate(found) if streak.passes >= passes]
    own = [at for at in done if at < len(file.entries)]
    if write:
        file.remove(set(own))
    kept = [(entry, streak) for entry, streak in zip(entries, found, strict=True) if streak.passes < passes]
    return Pruned([entries[at] for at in own], [entries[at] for at in done[len(own) :]], kept), known.warnings

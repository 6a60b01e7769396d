"""Reads the entries on both sides of a change, as data."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass, field

from ci.change.files import kind_of
from ci.change.local import Reader, in_repository, repository, work_tree_reader
from ci.config.known import SkipListSource
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.document import MAX_BYTES
from ci.formats.skip_list import SkipKey, parse_skip_list
from ci.known.convert import entries_of_list
from ci.known.entry import Entry
from ci.known.failures import FilesToRun
from ci.known.load import SourceContent, parse_source, sources, suites_of
from ci.known.pattern import list_key, whole_file
from ci.state.bases import base_reader

DROPPED = "no longer among the files to run"


@dataclass
class ChangedEntries:
    """The entries of the files that a change touches."""

    before: list[Entry] = field(default_factory=list)
    after: list[Entry] = field(default_factory=list)
    head: dict[str, SourceContent] = field(default_factory=dict)  # of the configured ones, by their configured paths
    compared: bool = True  # `before` and `after` show all that the change does to the entries
    broken: list[str] = field(default_factory=list)  # why a configured one cannot be used as the change leaves it
    warnings: list[str] = field(default_factory=list)


def read_changed_entries(
    changed: Sequence[str] | None,
    config: Config,
    base_commit: str | None,
    read_base: Reader | None,
    read_head: Reader | None,
) -> ChangedEntries:
    """Only changed files are read. With no readers, the base comes from git and the change from the work tree."""
    if changed is None:
        return ChangedEntries(compared=False)
    top = repository()
    sides = ChangedEntries(compared={in_repository(path, top) for path in config.files}.isdisjoint(changed))
    configured = {in_repository(path, top): path for path in sources(config)}
    names = [
        name
        for name in dict.fromkeys(changed)
        if name in configured or (name.endswith(".py") and kind_of(name) == "selection")
    ]
    read_base = read_base or (base_reader(base_commit) if names else None)
    for name in names:
        file = _ChangedFile(name, configured.get(name), config)
        try:
            after = file.read(read_head or work_tree_reader(top))
        except (InputError, OSError) as error:
            if file.path and not read_head:
                raise
            _set_aside(file, error, sides)
            continue
        if file.path:
            sides.head[file.path] = after
        _compare(file, after, read_base, sides)
    return sides


@dataclass(frozen=True)
class _ChangedFile:
    name: str  # in the repository
    path: str | None  # as the configuration has it; None for a skip list that only its name gives away
    config: Config

    def read(self, reader: Reader) -> SourceContent:
        data = reader(self.name)
        if data is None:
            return SourceContent()
        if len(data) > MAX_BYTES:
            raise InputError(self.name, f"larger than the limit of {MAX_BYTES >> 20} MiB")
        if self.path:
            return parse_source(data, self.path, self.name, self.config)
        return self._unconfigured(parse_skip_list(data, self.name))

    def _unconfigured(self, keys: Sequence[SkipKey]) -> SourceContent:
        """A key with nothing to skip can only be there to name a file to run."""
        folder = posixpath.dirname(self.name)
        suites = suites_of(SkipListSource(file=str(repository() / self.name)), self.config)
        files = frozenset(list_key(posixpath.join(folder, list_key(key.file))) for key in keys)
        listings = [FilesToRun(files, (), suites)] if any(not key.items for key in keys) else []
        return SourceContent(list(entries_of_list(keys, self.name, (), suites, folder=folder)), listings)


def _set_aside(file: _ChangedFile, error: Exception, sides: ChangedEntries) -> None:
    if file.path:
        sides.head[file.path], sides.compared = SourceContent(), False
        sides.broken.append(f"the change leaves {file.name} unreadable, so it excuses nothing: {error}")
    else:
        sides.warnings.append(f"what the change does to {file.name} is not listed: {error}")


def _compare(file: _ChangedFile, after: SourceContent, read_base: Reader | None, sides: ChangedEntries) -> None:
    """Without the base's side, nothing counts as the change's own doing."""
    problem = "no base commit is known"
    try:
        if read_base:
            before = file.read(read_base)
            sides.before += before.entries
            sides.after += [*after.entries, *_dropped_files(file, before, after)]
            return
    except (InputError, OSError) as error:
        problem = f"its base cannot be read: {error}"
    sides.compared = False
    if after.entries:
        sides.warnings.append(f"what the change does to {file.name} is not listed, as {problem}")


def _dropped_files(file: _ChangedFile, before: SourceContent, after: SourceContent) -> list[Entry]:
    """To take a key out of the files to run is to skip its file."""
    return [
        Entry(
            pattern=whole_file(key, loose=not file.path),
            file=file.name,
            line=1,
            start=1,
            platforms=old.platforms,
            suites=old.suites,
            skip=True,
            reason=DROPPED,
        )
        for old, new in zip(before.listings, after.listings, strict=False)
        for key in sorted(old.files - new.files)
    ]

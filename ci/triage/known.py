"""The part that known failures play in the triage of a change."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from ci.change.tests import names_of
from ci.known.changed import ChangedEntries
from ci.known.entry import Entry
from ci.known.failures import KnownFailures
from ci.model import Diagnosis, Environment, file_of
from ci.results.base import Base
from ci.results.model import Gap
from ci.results.suite import SuiteResults
from ci.triage.known_edits import EntryEdits, near_misses
from ci.triage.report import Report

_BETWEEN_NAMES = re.compile(r"::|[][*?]")


class KnownInChange:
    """The entries as the change leaves them, and how it alters them."""

    def __init__(self, known: KnownFailures | None = None, changed: ChangedEntries | None = None) -> None:
        self.entries = known or KnownFailures()
        self._changed = changed = changed or ChangedEntries()
        self.warnings = [*changed.warnings, *self.entries.warnings]
        self.gaps = [Gap(reason) for reason in changed.broken]  # a change that breaks their file does not pass
        self.excuse = self.entries.excuse
        self._edits = EntryEdits(changed.before, changed.after, self.entries.today)

    def added_for(self, test: str, platform: str, suite: str, diagnosis: Diagnosis, environment: Environment) -> str:
        """A line about the entry that the change adds to excuse this failure, if it names the test."""
        added = self._edits.added
        for entry in added.entries_for(test, platform, suite) if added.entries else ():
            in_force = entry in self.entries.entries_for(test, platform, suite)
            if in_force and _names(entry, test) and entry.excuses(diagnosis, environment, added.today):
                return entry.describe()
        return ""

    def asks_to_skip(self, test: str, platform: str, suite: str, environment: Environment) -> bool:
        """Whether the change adds an entry that skips the test by name. Any may be new where the base's are unknown."""
        added = self._edits.added if self._changed.compared else self.entries
        return any(_names(entry, test) for entry in _skipping(added, test, platform, suite, environment))

    def always_skips(self, test: str, platform: str, suite: str, environment: Environment) -> bool:
        """Whether an entry that the change does not add skips the test. A nightly base tries it, and may pass it."""
        entries = _skipping(self.entries, test, platform, suite, environment) if self._changed.compared else []
        return len(entries) > len(_skipping(self._edits.added, test, platform, suite, environment))

    def annotate(self, report: Report, heads: Sequence[SuiteResults], bases: Mapping[tuple[str, str], Base]) -> Report:
        """`report` with the entries that the change edits, and those that name a failure and do not excuse it."""
        return replace(
            report,
            entries=tuple(self._edits.changes(heads, bases, report.failures)),
            warnings=(*near_misses(report.failures, heads, self.entries), *report.warnings),
        )


def _skipping(known: KnownFailures, test: str, platform: str, suite: str, environment: Environment) -> list[Entry]:
    found = (known.skipping(each, platform, suite, environment) for each in (test, file_of(test)) if known.entries)
    return list(dict.fromkeys(entry for entries in found for entry in entries))


def _names(entry: Entry, test: str) -> bool:
    """Whether each part of a pattern is a whole name of the test. `int8` catches `uint8` only by accident."""
    if entry.pattern.kind in ("id", "exact"):
        return True
    parts = {part.strip("_-/").lower() for part in _BETWEEN_NAMES.split(entry.pattern.text)} - {""}
    folders = file_of(test).split("/")
    names = {*names_of(test), *("/".join(folders[:end]) for end in range(len(folders)))}
    return parts <= {name.strip("_-").lower() for name in names}

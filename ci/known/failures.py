"""All the entries that are in force, and the questions that a run and a triage ask of them."""

import datetime
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ci.known.entry import Entry
from ci.known.index import EntryIndex
from ci.model import Diagnosis, Environment

SKIP_NOTE = "known failure: "


class FilesToRun(NamedTuple):
    """The files that a skip list says to run."""

    files: frozenset[str]
    platforms: tuple[str, ...]
    suites: tuple[str, ...]


class KnownFailures:
    """Known failures and skips, from every source. `warnings` is what a report should say about them."""

    def __init__(
        self,
        entries: Iterable[Entry] = (),
        *,
        listings: Sequence[FilesToRun] = (),
        warnings: Sequence[str] = (),
        today: datetime.date | None = None,
    ) -> None:
        self.entries = list(entries)
        self.today = today or current_date()
        self.warnings = list(dict.fromkeys([*warnings, *_expiries(self.entries, self.today)]))
        self._listings = listings
        self._all = EntryIndex(self.entries)
        self._skipping = EntryIndex(entry for entry in self.entries if entry.skip and not entry.expired(self.today))

    def plus(self, entries: Iterable[Entry], warnings: Sequence[str] = ()) -> "KnownFailures":
        """With further entries and warnings."""
        warnings = [*self.warnings, *warnings]
        return KnownFailures([*self.entries, *entries], listings=self._listings, warnings=warnings, today=self.today)

    def entries_for(self, test: str, platform: str, suite: str) -> list[Entry]:
        """Every entry that names the test on this platform and in this suite, in force or not."""
        return [entry for entry in self._all.find(test) if entry.covers(platform, suite)]

    def excuse(
        self, test: str, platform: str, suite: str, diagnosis: Diagnosis, environment: Environment
    ) -> str | None:
        """A line about the entry that excuses this failure; one that expects its signature is preferred."""
        entries = self.entries_for(test, platform, suite)
        for entry in sorted(entries, key=lambda each: not each.signatures):
            if entry.excuses(diagnosis, environment, self.today):
                return entry.describe() + "; it gives no signature, so it excuses any failure" * (not entry.signatures)
        return None

    def skipping(self, test: str, platform: str, suite: str, environment: Environment) -> list[Entry]:
        """The entries that keep a test from running, or a file from being opened."""
        found = self._skipping.find(test)
        return found and [
            each for each in found if each.covers(platform, suite) and each.holds(environment, self.today)
        ]

    def skip(self, test: str, platform: str, suite: str, environment: Environment) -> str | None:
        """The note for a test that is not to run, or a file that is not to be opened."""
        entries = self.skipping(test, platform, suite, environment)
        return SKIP_NOTE + entries[0].describe() if entries else None

    def only_files(self, platform: str, suite: str) -> frozenset[str] | None:
        """The files of the suite, where skip lists name them."""
        lists = [
            each.files
            for each in self._listings
            if platform in (each.platforms or [platform]) and suite in (each.suites or [suite])
        ]
        return frozenset().union(*lists) if lists else None


def current_date() -> datetime.date:
    """Today in UTC, so that every runner and the reporter agree on it."""
    return datetime.datetime.now(datetime.timezone.utc).date()


def _expiries(entries: Sequence[Entry], today: datetime.date) -> Iterable[str]:
    return (
        f"{entry.place}: this entry expired after {entry.expires}, and no longer skips or excuses anything"
        for entry in entries
        if entry.expired(today)
    )

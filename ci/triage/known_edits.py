"""What a change does to the entries, and what became of their tests."""

import datetime
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from ci.known.entry import Entry
from ci.known.failures import KnownFailures
from ci.known.index import EntryIndex
from ci.model import Environment, file_of
from ci.results.baseline import Baseline
from ci.results.suite import SuiteResults
from ci.text.words import count
from ci.triage.report import EntryChange, Finding

MAX_REASON = 300

Bases = Mapping[tuple[str, str], Baseline]


class Edits:
    """The entries that a change adds and removes. One whose conditions it alters is among both."""

    def __init__(self, before: Sequence[Entry], after: Sequence[Entry], today: datetime.date) -> None:
        old, new = ({(entry.file, entry.effect): entry for entry in side} for side in (before, after))
        self._added = KnownFailures((entry for key, entry in new.items() if key not in old), today=today)
        self._removed = [entry for key, entry in old.items() if key not in new]
        self._today = today

    def skips(self, test: str, platform: str, suite: str, environment: Environment) -> bool:
        """Whether an added entry keeps the test from running."""
        return any(self._added.skipping(each, platform, suite, environment) for each in (test, file_of(test)))

    def changes(self, sheets: Sequence[SuiteResults], bases: Bases) -> list[EntryChange]:
        """Those that hide most come first. A test counts once on each platform."""
        rows: dict[tuple[Literal["added", "removed"], str, str], tuple[Entry, Counter[str]]] = {}
        for entry, tests in zip(self._added.entries, self._hidden(sheets, bases), strict=True):
            rows.setdefault(("added", entry.file, str(entry.pattern)), (entry, Counter()))[1]["hidden"] += tests
        for entry, fates in zip(self._removed, self._fates(sheets, bases), strict=True):
            if fates or ("added", entry.file, str(entry.pattern)) not in rows:
                tally = rows.setdefault(("removed", entry.file, str(entry.pattern)), (entry, Counter()))[1]
                tally.update(fates, hidden=fates.total())
        changes = [
            EntryChange(action, file, pattern, entry.reason[:MAX_REASON], **tally)
            for (action, file, pattern), (entry, tally) in rows.items()
        ]
        return sorted(changes, key=lambda each: (each.action, -each.hidden))

    def _hidden(self, sheets: Sequence[SuiteResults], bases: Bases) -> list[int]:
        """For each added entry, the tests that it skips or excuses."""
        index = EntryIndex(self._added.entries)
        hidden = [0] * len(index.entries)
        for sheet in sheets if index.entries else ():
            unrun = _unrun(sheet, bases.get((sheet.platform, sheet.suite)))
            selected = index.select({*unrun, *sheet.failures})
            for at, entry in enumerate(index.entries):
                if entry.covers(sheet.platform, sheet.suite) and entry.holds(sheet.environment, self._today):
                    hidden[at] += _size([test for test in selected[at] if _hides(entry, test, sheet, unrun)])
        return hidden

    def _fates(self, sheets: Sequence[SuiteResults], bases: Bases) -> list[Counter[str]]:
        """For each removed entry, how its tests ended, leaving out those that its altered form still names."""
        index = EntryIndex(self._removed)
        fates: list[Counter[str]] = [Counter() for _ in self._removed]
        for sheet in sheets if self._removed else ():
            key = sheet.platform, sheet.suite
            former = [test for test in bases[key].outcomes if test not in sheet.results] if key in bases else []
            selected = index.select([*sheet.results, *(test for test in former if "::" in test)])
            for entry, tests, tally in zip(self._removed, selected, fates, strict=True):
                if entry.covers(*key):
                    tally.update(_fate(test, sheet) for test in tests if not self._still_named(entry, test, key))
        return fates

    def _still_named(self, old: Entry, test: str, key: tuple[str, str]) -> bool:
        successors = self._added.entries_for(test, *key)
        return any((new.file, new.pattern, new.skip) == (old.file, old.pattern, old.skip) for new in successors)


def near_misses(findings: Sequence[Finding], sheets: Sequence[SuiteResults], known: KnownFailures) -> Iterator[str]:
    """Why an entry that names a blocking failure's test does not excuse it."""
    environments = {(sheet.platform, sheet.suite): sheet.environment for sheet in sheets}
    misses: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        if finding.test and finding.blocks and not finding.culprit:
            for entry in known.entries_for(finding.test, finding.platform, finding.suite):
                why = entry.out_of_range(environments[finding.platform, finding.suite])
                if not why and not entry.expects(finding.signature):
                    why = f"it expects another error: {' or '.join(entry.signatures)}"
                if why and not entry.expired(known.today):
                    misses[entry.place, why] += 1
    for (place, why), failures in misses.items():
        yield f"{place} does not excuse {count(failures, 'failure')} of its tests, as {why}"


def _unrun(sheet: SuiteResults, base: Baseline | None) -> set[str]:
    """The tests that were skipped, and those of the base that are gone: a deselected test leaves no result."""
    skipped = {test for test, result in sheet.results.items() if result.outcome == "skipped"}
    return skipped | (base.outcomes.keys() - sheet.results.keys() if base else set())


def _hides(entry: Entry, test: str, sheet: SuiteResults, unrun: Collection[str]) -> bool:
    if test in unrun:
        return entry.skip
    return any(entry.expects(seen.diagnosis.signature) for seen in sheet.failures[test])


def _size(tests: Sequence[str]) -> int:
    """A file counts only where its tests are not known."""
    files = {file_of(test) for test in tests if "::" in test}
    return sum(test not in files for test in tests)


def _fate(test: str, sheet: SuiteResults) -> str:
    result = sheet.results.get(test)
    if result is None or result.outcome not in ("passed", "failed") or sheet.never_ran(test):
        return "not_run"
    return result.outcome

"""What a change does to the entries, and what became of their tests."""

import datetime
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import Literal

from ci.known.entry import Entry
from ci.known.failures import KnownFailures
from ci.known.index import EntryIndex
from ci.model import file_of
from ci.results.base import Base
from ci.results.speed import diagnosis_of
from ci.results.status import OUTCOMES, RAN, SKIPPED
from ci.results.suite import SuiteResults
from ci.text.words import count
from ci.triage.report import EntryChange, Finding

MAX_REASON = 300

Bases = Mapping[tuple[str, str], Base]


class EntryEdits:
    """The entries that a change adds and removes. One whose conditions it alters is among both."""

    def __init__(self, before: Sequence[Entry], after: Sequence[Entry], today: datetime.date) -> None:
        old, new = ({(entry.file, entry.effect): entry for entry in side} for side in (before, after))
        self.added = KnownFailures((entry for key, entry in new.items() if key not in old), today=today)
        self._removed = [entry for key, entry in old.items() if key not in new]
        self._today = today

    def changes(self, heads: Sequence[SuiteResults], bases: Bases, findings: Sequence[Finding]) -> list[EntryChange]:
        """Those that hide most come first. A test counts once on each platform."""
        rows: dict[tuple[Literal["added", "removed"], str, str], tuple[Entry, Counter[str]]] = {}
        for entry, tests in zip(self.added.entries, self._hidden(heads, bases, findings), strict=True):
            rows.setdefault(("added", entry.file, str(entry.pattern)), (entry, Counter()))[1]["hidden"] += tests
        for entry, outcomes in zip(self._removed, self._outcomes(heads, bases), strict=True):
            if outcomes or ("added", entry.file, str(entry.pattern)) not in rows:
                tally = rows.setdefault(("removed", entry.file, str(entry.pattern)), (entry, Counter()))[1]
                tally.update(outcomes, hidden=outcomes.total())
        changes = [
            EntryChange(action, file, pattern, entry.reason[:MAX_REASON], **tally)
            for (action, file, pattern), (entry, tally) in rows.items()
        ]
        return sorted(changes, key=lambda each: (each.action, -each.hidden))

    def _hidden(self, heads: Sequence[SuiteResults], bases: Bases, findings: Sequence[Finding]) -> list[int]:
        """For each added entry, the tests that it skips or excuses."""
        index = EntryIndex(self.added.entries)
        hidden = [0] * len(index.entries)
        for head in heads if index.entries else ():
            unrun = _unrun(head, bases.get((head.platform, head.suite)))
            own = (each for each in findings if (each.platform, each.suite) == head.key and each.evidence == "known")
            slow = {each.test for each in own if each.test and each.test not in head.failures}
            selected = index.select({*unrun, *head.failures, *slow})
            for at, entry in enumerate(index.entries):
                if entry.covers(head.platform, head.suite) and entry.holds(head.environment, self._today):
                    hidden[at] += _size([test for test in selected[at] if _hides(entry, test, head, unrun)])
        return hidden

    def _outcomes(self, heads: Sequence[SuiteResults], bases: Bases) -> list[Counter[str]]:
        """For each removed entry, how its tests ended, leaving out those that its altered form still names."""
        index = EntryIndex(self._removed)
        outcomes: list[Counter[str]] = [Counter() for _ in self._removed]
        for head in heads if self._removed else ():
            key = head.platform, head.suite
            former = [test for test in bases[key].results.statuses if test not in head.statuses] if key in bases else []
            selected = index.select([*head.statuses, *(test for test in former if "::" in test)])
            for entry, tests, tally in zip(self._removed, selected, outcomes, strict=True):
                if entry.covers(*key):
                    tally.update(_outcome(test, head) for test in tests if not self._still_named(entry, test, key))
        return outcomes

    def _still_named(self, old: Entry, test: str, key: tuple[str, str]) -> bool:
        successors = self.added.entries_for(test, *key)
        return any((new.file, new.pattern, new.skip) == (old.file, old.pattern, old.skip) for new in successors)


def near_misses(findings: Sequence[Finding], heads: Sequence[SuiteResults], known: KnownFailures) -> Iterator[str]:
    """Why an entry that names a blocking failure's test does not excuse it."""
    by_key = {head.key: head for head in heads}
    misses: Counter[tuple[str, str]] = Counter()
    for finding in findings:
        if finding.test and finding.blocks and not finding.culprit and finding.evidence != "lost":
            for entry in known.entries_for(finding.test, finding.platform, finding.suite):
                head = by_key[finding.platform, finding.suite]
                seen = (each.diagnosis for each in head.failures_of(finding.test))
                signatures = next((each.signatures for each in seen if each.signature == finding.signature), ())
                why = entry.out_of_range(head.environment)
                if not why and not entry.expects(finding.signature, *signatures):
                    why = f"it expects another error: {' or '.join(entry.signatures)}"
                why = why or "an entry excuses only what the base fails too, and no more of it"
                if not entry.expired(known.today):
                    misses[entry.place, why] += 1
    for (place, why), failures in misses.items():
        yield f"{place} does not excuse {count(failures, 'failure')} of its tests, as {why}"


def _unrun(head: SuiteResults, base: Base | None) -> set[str]:
    """The tests that were skipped, and those of the base that are gone: a deselected test leaves no result."""
    skipped = {test for test, status in head.statuses.items() if status == SKIPPED}
    return skipped | (base.results.statuses.keys() - head.statuses.keys() if base else set())


def _hides(entry: Entry, test: str, head: SuiteResults, unrun: Collection[str]) -> bool:
    if test in unrun:
        return entry.skip
    diagnoses = [seen.diagnosis for seen in head.failures_of(test)] or [diagnosis_of(test)]
    return any(entry.expects(*each.signatures) for each in diagnoses)


def _size(tests: Sequence[str]) -> int:
    """A file counts only where its tests are not known."""
    files = {file_of(test) for test in tests if "::" in test}
    return sum(test not in files for test in tests)


def _outcome(test: str, head: SuiteResults) -> str:
    status = head.statuses.get(test)
    return OUTCOMES[status] if status in RAN else "not_run"

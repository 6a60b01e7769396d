"""The part that known failures play in the triage of a change."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from ci.known.changed import ChangedEntries
from ci.known.failures import KnownFailures
from ci.model import Environment, file_of
from ci.results.model import Gap
from ci.results.suite import SuiteResults
from ci.triage.known_edits import Bases, Edits, near_misses
from ci.triage.report import Report


class Knowledge:
    """The entries as the change leaves them, and how it alters them."""

    def __init__(self, known: KnownFailures, sides: ChangedEntries) -> None:
        self.known = known
        self.warnings = [*sides.warnings, *known.warnings]
        self.gaps = [Gap(reason) for reason in sides.broken]  # a change that breaks their file does not pass
        self._sides = sides
        self._edits = Edits(sides.before, sides.after, known.today)

    def skips(self, sheets: Sequence[SuiteResults]) -> Callable[[str, str, str], bool]:
        """Says whether the change itself skips a test, on a platform and in a suite."""
        environments, unknown = {(each.platform, each.suite): each.environment for each in sheets}, Environment()
        return lambda platform, suite, test: self._edits.skips(
            test, platform, suite, environments.get((platform, suite), unknown)
        )

    def forget_standing_skips(self, sheets: Sequence[SuiteResults], bases: Bases) -> None:
        """A nightly base tries the tests that entries skip, and may pass them. No change loses those."""
        if not self._sides.compared or not any(entry.skip for entry in self.known.entries):
            return
        for sheet in sheets:
            key, results = (sheet.platform, sheet.suite), sheet.results
            outcomes = bases[key].outcomes if key in bases else {}
            unrun = [test for test, result in results.items() if result.outcome == "skipped"]
            if files := {test for test in unrun if "::" not in test}:
                unrun += [test for test in outcomes if file_of(test) in files]
            for test in unrun:
                if (
                    outcomes.get(test) == "passed"
                    and self.known.skipping(test, *key, sheet.environment)
                    and not self._edits.skips(test, *key, sheet.environment)
                ):
                    outcomes[test] = "skipped"

    def annotate(self, report: Report, sheets: Sequence[SuiteResults], bases: Bases) -> Report:
        """`report` with the entries that the change edits."""
        return replace(
            report,
            entries=tuple(self._edits.changes(sheets, bases)),
            warnings=(*near_misses(report.failures, sheets, self.known), *report.warnings),
        )

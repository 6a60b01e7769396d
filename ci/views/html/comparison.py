"""What the page is told of one suite on one platform: its runs, its base, and triage's findings if there are any."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from ci.known.failures import KnownFailures
from ci.model import Diagnosis, Environment, Timing
from ci.results.diff import Diff
from ci.results.noise import Timings
from ci.results.speed import Speed
from ci.state.model import History
from ci.state.recorded import compare_runs
from ci.state.snapshots import at_commit, last_whole
from ci.state.timeline import Timeline
from ci.state.timings import timed_up_to
from ci.triage.report import Finding

BASE, CHANGE = "the base", "the change"  # in place of the commits of runs that were never recorded


@dataclass
class Comparison:
    """The newest run of `history` against the one at the commit `since`, or else the last whole one before it."""

    history: History
    since: str = ""
    findings: Sequence[Finding] = ()
    judged: Diff | None = None  # triage's own, which knows what the change edits
    accounted: Mapping[str, str] = field(default_factory=dict)  # why a lost test does not block the change
    why_selected: Callable[[str], str] | None = None

    @property
    def key(self) -> tuple[str, str]:
        """The platform and the suite."""
        return self.history.platform, self.history.suite

    @cached_property
    def timeline(self) -> Timeline:
        """Its runs are the ones that the page shows."""
        return Timeline(self.history)

    @cached_property
    def is_named(self) -> bool:
        """Whether `since` names a kept run other than the newest."""
        found = at_commit(self.timeline.runs, self.since) if self.since else None
        return found is not None and found is not self.timeline.runs[-1]

    @cached_property
    def base(self) -> int | None:
        """The index of the base in the timeline."""
        earlier = self.timeline.runs[:-1]
        base = at_commit(earlier, self.since) if self.is_named else last_whole(earlier)
        return next((number for number, run in enumerate(earlier) if run is base), None)

    @cached_property
    def diff(self) -> Diff:
        """The one comparison."""
        runs = self.timeline.runs
        return self.judged or compare_runs(self.history, None if self.base is None else runs[self.base], runs[-1])

    @cached_property
    def timings(self) -> Sequence[Timings]:
        """Those that tell the models' noise: of the base, and of the runs before it."""
        if self.judged:
            return self.judged.base.timings if self.judged.base else ()
        return () if self.base is None else timed_up_to(self.history, self.timeline.runs[self.base])

    @cached_property
    def speed(self) -> Speed:
        """The models' times against the base's."""
        newest: dict[str, tuple[Timing, ...]] = {test: (each,) for test, each in self.timeline.runs[-1].timings.items()}
        return self.judged.speed if self.judged else Speed(self.timings, replace(self.diff.head, timings=newest))


class Excuses(KnownFailures):
    """Where triage has judged a test, its verdict says whether the failure is excused, and no entry does."""

    def __init__(self, known: KnownFailures, comparisons: Iterable[Comparison]) -> None:
        super().__init__(known.entries, warnings=known.warnings, today=known.today)
        self._findings = {(*each.key, finding.test): finding for each in comparisons for finding in each.findings}

    def excuse(
        self, test: str, platform: str, suite: str, diagnosis: Diagnosis, environment: Environment
    ) -> str | None:
        """The reason of a finding that does not block, or else the line of an entry."""
        if finding := self._findings.get((platform, suite, test)):
            return None if finding.blocks else finding.reason
        return super().excuse(test, platform, suite, diagnosis, environment) if self.entries else None

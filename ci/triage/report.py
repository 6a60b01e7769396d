"""What triage concludes. `ci triage --format json` prints a `Report` field for field."""

from typing import Literal

from msgspec import Struct

from ci.errors import Exit
from ci.model import Category, Verdict
from ci.results.model import Gap, Totals

VERSION = 1

Status = Literal["pass", "regression", "undecided", "incomplete"]
# Which rule, or which experiment, gave a verdict.
Evidence = Literal[
    "fallout",
    "known",
    "base-fails",
    "out-of-reach",
    "machine",
    "retry",
    "upstream",
    "lacks",
    "infra",
    "base-passes",
    "speed",
    "lost",
    "none",
    "rerun",
]


class Finding(Struct, frozen=True, gc=False):
    """One failed or lost test, or one failure that belongs to no test, with its verdict."""

    test: str | None
    platform: str
    category: Category
    cause: str
    signature: str
    verdict: Verdict
    reason: str
    suite: str = ""
    job: str = ""
    source: str = ""
    evidence: Evidence = "none"
    cluster: str = ""
    rule: str = ""
    lacks: str = ""
    difference: str = ""  # the greatest absolute difference of a mismatch; text, as JSON has no inf or nan
    ran: bool = True
    flaky: bool = False  # it passed on retry
    blocks: bool = True  # false when it is unrelated, accepted, or a new flake under `new-flakes: warn`
    culprit: str = ""  # the test that poisoned the device for this one
    runner: str = ""
    device: str = ""
    file: str = ""  # the innermost frame in the repository's own code, relative to the repository
    line: int = 0
    places: tuple[str, ...] = ()  # the first few samples, subtests or child tests that the verdict is about
    renamed: str = ""  # its id on the base, where that is another
    on_base: bool = False  # the base shows all of it too, whether or not that is enough to excuse it
    not_installed: bool = False  # it needs a package, tool or library that the machine lacks


class Cluster(Struct, frozen=True):
    """The failures with one signature and one verdict. `id` depends on the signature alone."""

    id: str
    verdict: Verdict
    category: Category
    title: str
    cause: str
    signature: str
    reasons: tuple[str, ...]  # the most common first
    count: int  # without fallout
    fallout: int  # later tests that failed on the device that a member had poisoned
    tests: tuple[str, ...]  # the first few
    platforms: tuple[str, ...]
    jobs: tuple[str, ...]
    shared: dict[
        str, str
    ]  # what all members have in common: dtype, operator or test, parameters, file, platform, runner, device
    confined: str  # says so where it is confined to one of several runners or devices
    reproduce: str
    advice: str
    blocks: bool
    accepted: str = ""  # who accepted it for this commit, and why
    difference: str = ""  # the greatest among its members
    reached_by: str = ""  # of a regression: from the changed function to an operator that its tests call


class Loss(Struct, frozen=True):
    """The tests that the base passed and this run did not try."""

    platform: str
    suite: str
    base_passed: int
    skipped: int
    gone: int
    drift: int  # lost to an import that the change cannot reach
    intended: int  # the change asks for it by name
    tests: tuple[str, ...]  # the first few, those that were asked for last
    emptied: tuple[str, ...]  # dtypes and files that dropped to zero
    asked: tuple[str, ...] = ()  # the first of the intended ones
    base_too: int = 0  # of the others, those that the base loses too when it is run now


class Cell(Struct, frozen=True):
    """The counts of one platform, suite and dtype group."""

    platform: str
    suite: str
    dtype: str
    passed: int = 0
    failed: int = 0  # and not unrelated
    excused: int = 0
    skipped: int = 0
    not_run: int = 0
    lacking: int = 0  # collected, in a group that has no job on this platform
    missing_jobs: int = 0


class EntryChange(Struct, frozen=True):
    """A known-failure or skip entry that the change adds or removes, and what became of its tests in this run."""

    action: Literal["added", "removed"]
    file: str
    pattern: str
    reason: str = ""
    hidden: int = 0  # tests that it excuses or skips, or used to
    passed: int = 0  # of a removed entry's tests
    failed: int = 0
    not_run: int = 0  # still skipped, or not found


class SelectionSummary(Struct, frozen=True):
    """How the tests that the change can reach stand to the whole."""

    selected: int
    recorded: int
    only: bool  # no others ran
    misses: int  # regressions outside the selection
    missed: tuple[str, ...]  # the first of them


class Report(Struct, frozen=True):
    """The whole answer."""

    version: int
    status: Status
    headline: str
    totals: Totals
    failures: tuple[Finding, ...]
    clusters: tuple[Cluster, ...]
    incomplete: tuple[Gap, ...]
    losses: tuple[Loss, ...]
    cells: tuple[Cell, ...]
    drift: tuple[str, ...]  # where the environment differs from the base's
    warnings: tuple[str, ...]
    entries: tuple[EntryChange, ...] = ()
    most_common: str = ""  # the largest cause across verdicts, where the first cluster is not it
    selection: SelectionSummary | None = None

    @property
    def exit_code(self) -> Exit:
        """0 may merge, 1 regression, 3 undecided or incomplete."""
        return {"pass": Exit.OK, "regression": Exit.REGRESSION}.get(self.status, Exit.UNDECIDED)

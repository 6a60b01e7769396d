"""What the state remembers of one suite on one platform. Runs refer to tests by their index in `History.tests`."""

from collections import Counter
from itertools import chain

from ci.model import Category, Diagnosis, Environment, FailedPlace, Record, Timing, cluster_id
from ci.results.model import Totals
from ci.results.status import FAILED, NOT_RUN
from ci.state.calls import Calls, Score


class RecordedFailure(Record, frozen=True, gc=False):
    """Tests that failed in one way, on one runner and device, in one run. Some may have passed on retry."""

    signature: str
    category: Category
    cause: str
    tests: tuple[int, ...] = ()  # empty for a failure that belongs to no test
    times: int = 1  # subtests that failed so, in each of these tests
    machine: bool = False
    lacks: str = ""
    difference: float | None = None
    not_finite: bool = False  # the difference was inf or nan, which JSON cannot hold
    runner: str = ""
    device: str = ""
    written: str = ""  # `inf` or `nan`, where it is not finite; release 0.1.0 did not keep which
    earlier_signatures: tuple[str, ...] = ()  # under which runs without places may hold it

    @property
    def size(self) -> str:
        """The difference in words, or nothing."""
        return self.written or ("inf or nan" if self.not_finite else f"{self.difference:g}" if self.difference else "")


class RecordedJob(Record, frozen=True):
    """Where and when one job, or one attempt at it, ran."""

    job: str
    runner: str = ""
    started: float = 0.0
    seconds: float = 0.0
    tests: int = 0
    complete: bool = True
    url: str = ""  # of its log


class RecordedRun(Record, frozen=True):
    """One `ci record`."""

    commit: str
    recorded: float  # seconds since the epoch
    outcomes: str  # one status for each of `History.tests`
    whole: bool  # nothing that was planned is missing
    environment: Environment = Environment()
    failures: tuple[RecordedFailure, ...] = ()
    jobs: tuple[RecordedJob, ...] = ()
    unplanned: dict[str, int] = {}  # dtype group -> tests that the platform lacks or excludes
    unnamed_passes: int = 0  # those that a log counts and does not name
    thorough: bool = False  # see `Run.thorough`
    places: dict[str, tuple[FailedPlace, ...]] | None = None  # by test; None in a run that was recorded without them
    timings: dict[str, Timing] = {}  # by test
    skipped_places: dict[str, tuple[str, ...]] = {}  # by test

    def totals(self) -> Totals:
        """Each test counts once."""
        return Totals.of(Counter(self.outcomes), Counter({"passed": self.unnamed_passes}))


class Skip(Record, frozen=True):
    """Tests that have been skipped since one run, which may be older than any that is kept."""

    reason: str
    since: float
    tests: tuple[int, ...]


class History(Record, frozen=True):
    """The recent runs, oldest first."""

    platform: str
    suite: str
    tests: list[str] = []
    milliseconds: list[int] = []  # for each test, averaged over its runs with the newest weighing half
    longest: dict[str, float] = {}  # the most seconds that a test has taken, where that is over `base.LONG`
    imports: dict[str, float] = {}  # file -> seconds to import and collect it
    runs: tuple[RecordedRun, ...] = ()
    skips: tuple[Skip, ...] = ()
    job_ids: tuple[str, ...] = ()
    last_job: list[int] = []  # for each test, the index in `job_ids` of the job that last had it; empty if none did
    calls: Calls = Calls()
    score: Score = Score()
    texts: bytes = b""  # see `ci.state.texts`; compressed, as only the HTML report reads them

    def __post_init__(self) -> None:
        size = len(self.tests)
        groups = [failure.tests for run in self.runs for failure in run.failures] + [each.tests for each in self.skips]
        places = list(chain.from_iterable(groups))
        if (
            len(self.milliseconds) != size
            or (self.last_job and len(self.last_job) != size)
            or not set(self.last_job) <= set(range(len(self.job_ids)))
            or any(len(run.outcomes) != size for run in self.runs)
            or (places and not 0 <= min(places) <= max(places) < size)
        ):
            raise ValueError("its runs do not fit its list of tests")


def standing(run: RecordedRun, failure: RecordedFailure) -> list[int]:
    """The tests of a failure that no retry cleared of it."""
    letter = NOT_RUN if failure.machine else FAILED
    return [at for at in failure.tests if run.outcomes[at] == letter]


def id_of(failure: RecordedFailure) -> str:
    """The id of the cluster that a failure belongs to."""
    return cluster_id(diagnosis_of(failure))


def diagnosis_of(failure: RecordedFailure) -> Diagnosis:
    """As much of the diagnosis as the state keeps."""
    return Diagnosis(
        failure.category,
        failure.cause,
        failure.signature,
        machine=failure.machine,
        lacks=failure.lacks,
        earlier_signatures=failure.earlier_signatures,
    )

"""The frozen records that the layers hand to each other. Results, plans and the state store them by field name."""

import functools
import hashlib
from typing import Literal

from msgspec import Struct

Outcome = Literal["passed", "failed", "skipped", "not_run"]
Category = Literal["infra", "import", "unsupported", "crash", "timeout", "code"]
Verdict = Literal["regression", "unknown", "unrelated"]
Phase = Literal["collect", "setup", "call", "teardown", "exit", "runner"]  # `runner`: its own step, or an action's

NO_MESSAGE = "no message"  # the cause and signature of a failure that has no text
NOT_FINITE = 1e308  # as a size: inf or nan, which JSON cannot hold
ANY_OPERATOR = "*"  # in `Run.calls`: the test may have called operators where the recorder cannot see
NOT_RECORDED = "operators were not recorded: "  # starts a warning of a run
EXIT = "::(process exit)"  # after a file's name: the id of a result for a process that ended badly after its last test


def file_of(test: str) -> str:
    """The file part of a test id. An id with no `::` (a ctest test, a file that was not collected) is its own file."""
    return test.partition("::")[0]


class Record(Struct, frozen=True, omit_defaults=True):
    """Base of the records that are stored."""


class Environment(Record, frozen=True):
    """What a run ran on. An empty string or None means "not known", never "differs"."""

    device: str = ""  # the model, such as "Intel(R) Arc(TM) A770 Graphics"
    devices: int | None = None  # how many accelerators were seen; 0 when it was looked for and there was none
    driver: str = ""
    runtime: str = ""  # Level Zero, SYCL, CUDA or HIP
    torch: str = ""
    upstream: str = ""  # the commit of upstream PyTorch
    python: str = ""
    os: str = ""
    packages: dict[str, str] = {}  # canonical distribution name -> version


class Failure(Record, frozen=True):
    """The raw evidence of one phase of one attempt that failed. Readers cap each text at its head and tail."""

    text: str  # the message and traceback; empty where a report kept none
    stderr: str = ""
    stdout: str = ""
    phase: Phase = "call"
    attempt: int = 1
    ended: Literal["", "crash", "timeout"] = ""  # set where the process died or was killed, not merely reported
    runner: str = ""
    device: str = ""  # the device's index on its runner
    process: str = ""  # the same for all tests of one process of one run; empty where not known
    # Where the test failed with this text, if the runner knows: `sample input 4`, `subtest rank=3`.
    places: tuple[str, ...] = ()
    later: bool = False  # found by running on past the test's first failing sample, so plain pytest does not show it


class Timing(Record, frozen=True, gc=False, array_like=True):
    """One measurement of a model, in milliseconds."""

    compiled: float
    eager: float
    batch: int = 0  # times at different batch sizes cannot be compared

    def __post_init__(self) -> None:
        if not (self.compiled > 0 and self.eager > 0):
            raise ValueError("a time must be above zero")


class Result(Record, frozen=True, gc=False):
    """One test, however often it was tried. A passed test that has failures passed on retry."""

    test: str
    outcome: Outcome
    seconds: float = 0.0
    failures: tuple[Failure, ...] = ()
    note: str = ""  # why it was skipped or did not run
    device: str = ""
    unfinished: str = ""  # why `failures` may lack some of the places that fail
    timings: tuple[Timing, ...] = ()  # of a model, one for each time that it was measured
    skipped_places: tuple[str, ...] = ()  # the subtests and gtest cases that were skipped while the rest ran


class Collected(Record, frozen=True):
    """What one job found in one file that it opened, before it dropped the other jobs' tests."""

    tests: int
    digest: str  # of the sorted ids, so that jobs which saw different tests can be told apart
    seconds: float = 0.0  # to import and collect the file
    unplanned: dict[str, int] = {}  # dtype group -> tests that no job takes, as the platform lacks or excludes it


class Frame(Record, frozen=True, gc=False):
    """One line of a traceback. Its file has forward slashes."""

    file: str
    line: int = 0
    function: str = ""
    source: str = ""


class Extent(Record, frozen=True, gc=False):
    """How wrong a test's numbers are. None means that its message does not say."""

    share: float | None = None  # of the elements, those that are wrong
    absolute: float | None = None  # the greatest difference
    relative: float | None = None
    value: float | None = None  # a number of which it is not known whether more or less is worse
    unreadable: bool = False  # the message announces a number that cannot be read


class FailedPlace(Record, frozen=True, gc=False):
    """Where a test failed with one error, and how badly. This is what two runs are compared by."""

    signature: str
    # Samples, subtests, a child's test case, `setup` or `teardown`; "" for the test's body. None where not on record.
    labels: tuple[str, ...] | None = ("",)
    calls: tuple[Frame, ...] = ()  # the frames of the test's own code, outermost first
    extent: Extent = Extent()
    detail: str = ""  # a child's test case has an error of its own
    sample: str = ""  # a checksum of the sample's description
    times: int = 1  # in one try, as with subtests that a report does not name
    ends: bool = False  # the test went no further
    died: bool = False  # in a crash or a timeout


class Trial(Record, frozen=True):
    """The runs of one test on one side of a change."""

    passes: int = 0  # runs that got past the experiment's place
    failures: int = 0  # on the base, only those like the experiment's
    lone: int = 0  # of those, in a round in which the other side passed
    others: int = 0  # runs that met a machine fault or, on the base, another error
    other: str = ""  # the last of those, in words
    seen_other: bool = False  # one of those was an error of the test itself
    absent: bool = False  # the test does not exist, or is skipped, on this side
    seen: tuple[FailedPlace, ...] = ()  # what the failures showed, each different one once
    instead: tuple[FailedPlace, ...] = ()  # the test's other failures, which the experiment's had hidden in the job
    # Results that are not `thorough` have these in place of `seen`.
    largest: float | None = None
    not_finite: bool = False
    subtests: int = 0
    timings: tuple[Timing, ...] = ()  # in an experiment on speed; see `speed.in_turn`


class Experiment(Record, frozen=True):
    """One failure of one test, tried again on both sides on the runner and device that saw it."""

    signature: str
    labels: tuple[str, ...] = ("",)  # its places
    commit: str = ""  # of the base
    job: Trial = Trial()  # what the job itself saw, one run for each process
    head: Trial = Trial()
    base: Trial = Trial()
    ordered: Trial = Trial()  # at the base, after the tests that lead up to it in its job
    # Of the base, from its record. With `passed`, the base is not run unless the change passes too.
    expected: Literal["", "passed", "passes", "fails", "flakes"] = ""
    # What makes one run of a side enough, or that the runs are timed.
    kind: Literal["", "import", "exit", "cluster", "hang", "speed"] = ""
    noise: float = 0.0  # of the model's recorded times, as a share
    after: str = ""  # the test that must run first, or the file that must be imported, for this one to fail
    earlier: int = 0  # how many further tests must run before that one
    in_order: int = 0  # processes of the change that passed it after the tests that lead up to it
    stand_ins: tuple[str, ...] = ()  # members of its cluster that were run in its place, and blamed
    problem: str = ""  # why it stopped short of an answer: the base did not build, the budget ran out
    doubt: str = ""  # why a failure at the base may be the change's too


class Run(Record, frozen=True):
    """The results of one job, or of one bare report or log. Each test id occurs once, in running order."""

    source: str  # the file or folder that it was read from
    results: list[Result] = []
    platform: str = ""
    suite: str = ""
    job: str = ""
    attempt: int = 1  # of the job; the newest counts, and earlier ones are evidence
    plan: str = ""  # the digest of the plan that the job followed
    runner: str = ""
    url: str = ""  # of the job's log
    environment: Environment = Environment()
    started: float = 0.0  # seconds since the epoch
    seconds: float = 0.0
    fault: Failure | None = None  # a failure that belongs to no test: a sick runner, the end of a job log
    other_faults: tuple[Failure, ...] = ()  # further independent ones, where a pasted text lists several
    unnamed: dict[Outcome, int] = {}  # tests that a log counts in its summary and does not name
    gaps: tuple[str, ...] = ()  # why results are missing; any gap makes the whole run incomplete
    warnings: tuple[str, ...] = ()
    collected: dict[str, Collected] = {}  # by file
    thorough: bool = False  # the runner names each failing place, runs past failing samples and reports bad exits
    unopened: tuple[str, ...] = ()  # test files that the job saw and left to other jobs
    experiments: dict[str, tuple[Experiment, ...]] = {}  # by test; under "" for a failure outside any test
    calls: dict[str, list[str]] = {}  # the tests that called just these operators, named with spaces between
    workflow_run: int = 0  # the id of the run on GitHub, so that results left on a runner are not taken for another's
    tree: str = ""  # git's id of the files that were checked out where the job ran
    stale: bool = False  # that checkout lacks the commit that the plan was made for


class Missing(Record, frozen=True):
    """What an import could not load."""

    kind: Literal["module", "name", "library", "symbol"]
    module: str = ""  # dotted: the module that is absent, that lacks the name, or whose native part did not load
    name: str = ""  # the name, shared library or symbol
    provider: str = ""  # the module's file, where the message gives it


class Diagnosis(Record, frozen=True):
    """The root cause of one failure. It says what happened, and nothing of whose fault that is."""

    category: Category
    cause: str
    signature: str
    rule: str = ""
    explanation: str = ""
    advice: str = ""
    machine: bool = False  # the rule names a machine fault: no device, tool or system library, the disk, the network
    poisons: bool = False  # the device stays unusable for the rest of the process
    taints: bool = False  # it may, so the next test gets a new process; but that test's failure is its own
    lacks: str = ""  # the capability that an `unsupported` failure needed, such as "fp64"
    missing: Missing | None = None
    frames: tuple[Frame, ...] = ()  # of the root cause's own traceback, outermost first
    difference: float | None = None  # the greatest absolute difference of a numeric mismatch; may be inf or nan
    extent: Extent = Extent()
    hidden: bool = False  # the text shows only a wrapper, or nothing, so two such failures may have different causes
    not_installed: bool = False  # the machine fault is a missing tool or library
    earlier_signatures: tuple[str, ...] = ()  # those that release 0.1.0 gave it, where they differ

    @property
    def signatures(self) -> tuple[str, ...]:
        """Every signature under which this failure may have been stored."""
        return self.signature, *self.earlier_signatures

    def matches(self, stored: str) -> bool:
        """Whether a signature that this release or an earlier one stored is that of this failure."""
        return stored in self.signatures


def cluster_id(diagnosis: Diagnosis) -> str:
    """A short name that a person can type. All that fail for one missing capability share it."""
    return _short_name(f"lacks {diagnosis.lacks}" if diagnosis.lacks else diagnosis.signature)


@functools.lru_cache(maxsize=4096)
def _short_name(key: str) -> str:
    return hashlib.sha256(key.encode(errors="replace")).hexdigest()[:8]

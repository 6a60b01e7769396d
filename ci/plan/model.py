"""The plan: all that a job needs to know which tests are its own, and how to run them."""

import hashlib
from pathlib import Path

import msgspec

from ci.config.load import choose
from ci.config.schema import Platform, Suite, Upstream
from ci.errors import naming
from ci.formats.cases import Issue
from ci.formats.document import Section
from ci.formats.versioned import read_versioned

VERSION = 1


class Pieces(Section, frozen=True, kw_only=True):
    """One file, cut in the sorted order of its ids: `shards[n]` owns the ids from `cuts[n - 1]` up to `cuts[n]`."""

    shards: tuple[int, ...]
    cuts: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if len(self.shards) != len(self.cuts) + 1 or list(self.cuts) != sorted(self.cuts):
            raise ValueError("a file needs sorted cuts, and one shard more than cuts")


class Group(Section, frozen=True, kw_only=True):
    """The shards, counted from 1, of one platform, suite and dtype group."""

    platform: str
    suite: str
    dtype: str
    shards: int
    files: dict[str, Pieces] = {}  # empty with no history: then every shard opens every file
    seconds: tuple[float, ...] = ()  # the estimate for each shard
    by_class: bool = False  # with no `files`, a test goes to the shard of its class and not by its own id
    selected: int | None = None  # so many first shards hold the tests that the change can reach; None for all

    def __post_init__(self) -> None:
        if self.shards < 1 or any(not 1 <= n <= self.shards for pieces in self.files.values() for n in pieces.shards):
            raise ValueError("a file is given to a shard that does not exist")

    def is_selected(self, shard: int) -> bool:
        """Whether a shard holds tests that the change can reach."""
        return self.selected is None or shard <= self.selected

    def job_id(self, shard: int) -> str:
        """The id of one of this group's jobs."""
        return f"{self.platform}.{self.suite}.{self.dtype}.{shard}"


class Job(Section, frozen=True, kw_only=True):
    """One entry of GitHub's matrix."""

    id: str
    platform: str
    suite: str
    dtype: str
    shard: int
    shards: int
    runs_on: tuple[str, ...]
    os: str
    timeout_minutes: int  # for GitHub: past the job's own deadline, so that the job can write its results
    upstream: str  # the upstream commit that the base was recorded with, for the set-up step; empty if not known


class Selection(Section, frozen=True, kw_only=True):
    """What a change can reach of one suite on one platform."""

    platform: str
    suite: str
    everything: tuple[str, ...] = ()  # why it cannot be narrowed down
    operators: dict[str, tuple[str, ...]] = {}  # for each, the changed file and the definitions that lead to it
    files: dict[str, str] = {}  # the test files that are selected whole, each with the reason
    skip_list: str = ""  # a changed file that may let skipped tests run
    selected: int = 0  # of the `recorded` tests
    recorded: int = 0
    share: float = 1.0  # of their time


class Plan(Section, frozen=True, kw_only=True):
    """A stored format. It holds no path of the machine that made it, unless the configuration lay elsewhere."""

    version: int
    platforms: dict[str, Platform]
    suites: dict[str, Suite]
    dtypes: dict[str, tuple[str, ...]]
    groups: tuple[Group, ...]
    upstream: Upstream = Upstream()
    base_upstreams: dict[str, str] = {}  # by platform
    issues: tuple[Issue, ...] | None = None  # the labelled ones, read once for all jobs; None if they were not read
    record_operators: bool = False
    selections: tuple[Selection, ...] = ()
    selected_only: bool = False  # the other shards get no job
    tree: str = ""  # git's id of the files that were checked out where it was made

    def __post_init__(self) -> None:
        if any(group.platform not in self.platforms or group.suite not in self.suites for group in self.groups):
            raise ValueError("a group names a platform or suite that the plan does not hold")

    def jobs(self) -> list[Job]:
        """Every job, in the order of the configuration, and those of selected tests first."""
        shards = [(group, shard) for group in self.groups for shard in range(1, group.shards + 1)]
        return [
            Job(
                id=group.job_id(shard),
                platform=group.platform,
                suite=group.suite,
                dtype=group.dtype,
                shard=shard,
                shards=group.shards,
                runs_on=self.platforms[group.platform].runs_on,
                os=self.platforms[group.platform].os,
                timeout_minutes=int(self.suites[group.suite].job_minutes) + 30,
                upstream=self.base_upstreams.get(group.platform, ""),
            )
            for selected in (True, False)[: 1 if self.selected_only else 2]
            for group, shard in shards
            if group.is_selected(shard) == selected
        ]

    def early(self) -> "Plan":
        """The plan of the selected tests alone. The same results follow both."""
        return msgspec.structs.replace(self, selected_only=True)

    def later_jobs(self) -> int:
        """How many jobs follow those of the selected tests; 0 if either kind is absent."""
        early = len(self.early().jobs())
        return len(self.jobs()) - early if early else 0

    def leaves_out(self) -> bool:
        """Whether some tests get no job because they are not selected."""
        return self.selected_only and not all(group.is_selected(group.shards) for group in self.groups)

    def job(self, job_id: str, where: str | Path) -> Job:
        """The job with this id, or an error about the plan file `where`."""
        jobs = {job.id: job for job in self.jobs()}
        return jobs[choose("job", job_id, jobs, where)]

    def estimates(self) -> dict[str, float]:
        """The seconds that each job should take, for the jobs that were planned from durations."""
        return {group.job_id(n): seconds for group in self.groups for n, seconds in enumerate(group.seconds, 1)}

    def digest(self) -> str:
        """Names the code and the split of tests, so that the results of another plan are not taken for this one's."""
        named = [self.dtypes, self.groups, self.tree] if self.tree else [self.dtypes, self.groups]
        return hashlib.sha256(msgspec.json.encode(named, order="sorted")).hexdigest()[:16]


def read_plan(path: Path) -> Plan:
    """The plan that `write_plan` wrote."""
    return read_versioned(path, Plan, "plan", VERSION)


def write_plan(plan: Plan, path: Path) -> None:
    """Writes the same bytes for the same plan, on every system."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with naming(path):
        path.write_bytes(msgspec.json.format(msgspec.json.encode(plan), indent=1) + b"\n")

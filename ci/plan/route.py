"""The plan as a function from a test id to its one job, for ids that it has never seen too."""

import hashlib
import re
from bisect import bisect_right

from ci.config.dtypes import OTHER, dtype_of
from ci.config.schema import Config
from ci.model import file_of
from ci.plan.model import Group, Job, Plan

_CAPITALS = re.compile(r"[A-Z][A-Z0-9]{2,}$")


class Router:
    """Routes the tests of one suite on one platform."""

    def __init__(self, plan: Plan, platform: str, suite: str) -> None:
        self._groups = {each.dtype: each for each in plan.groups if (each.platform, each.suite) == (platform, suite)}
        self._selected_only = plan.selected_only
        self._group_of = suite_groups(plan, suite)

    def group_of(self, test: str) -> str:
        """The name of the test's dtype group, whether or not that group has jobs."""
        return group_of(test, self._group_of)

    def job_of(self, test: str) -> str | None:
        """The id of the job that runs `test`, or None where its group has no jobs or only the selection runs."""
        group = self._groups.get(self.group_of(test))
        if not group:
            return None
        shard = _shard(group, test)
        return group.job_id(shard) if not self._selected_only or group.is_selected(shard) else None

    def is_selected(self, test: str) -> bool:
        """Whether the test is among those that run first."""
        group = self._groups.get(self.group_of(test))
        return not group or group.is_selected(_shard(group, test))

    def opens(self, job: Job, file: str) -> bool:
        """Whether any test of `file`, recorded or not, could be routed to `job`."""
        group = self._groups[job.dtype]
        if not group.files:
            return True
        pieces = group.files.get(file)
        return job.shard in pieces.shards if pieces else job.shard == stable_shard(file, group.selected or group.shards)


def group_names(dtypes: dict[str, tuple[str, ...]]) -> dict[str | None, str]:
    """The group of each dtype that has one."""
    return {dtype: name for name, members in dtypes.items() for dtype in members}


def suite_groups(settings: Config | Plan, suite: str) -> dict[str | None, str]:
    """The group of each dtype in one suite. A suite that the settings do not name is split too."""
    split = suite not in settings.suites or settings.suites[suite].by_dtype
    return group_names(settings.dtypes if split else {})


def group_of(test: str, groups: dict[str | None, str]) -> str:
    """The dtype group of a test."""
    return groups.get(dtype_of(test), OTHER) if groups else OTHER


def unit_of(test: str) -> str:
    """What is not split between processes: `FILE::Class::` for the tests of a class, which may depend on each other.

    A test outside a class is its own unit. So is one of a class that PyTorch generates for a device, such as
    `TestCommonXPU::test_out_abs_xpu`: these hold thousands of tests, and upstream splits them too.
    """
    file, _, rest = test.partition("::")
    names = rest.partition("[")[0].split("::")
    if len(names) < 2:
        return test
    capitals = _CAPITALS.search(names[0])
    if capitals and any(capitals[0].endswith(word) for word in names[-1].upper().split("_")[1:] if len(word) > 2):
        return test
    return f"{file}::{names[0]}::"


def stable_shard(name: str, shards: int) -> int:
    """A shard for `name` that is the same in every process and release."""
    digest = hashlib.blake2b(name.encode(errors="replace"), digest_size=8).digest()
    return int.from_bytes(digest, "big") % shards + 1


def _shard(group: Group, test: str) -> int:
    if not group.files:
        return stable_shard(unit_of(test) if group.by_class else test, group.shards)
    file = file_of(test)
    pieces = group.files.get(file)
    return (
        pieces.shards[bisect_right(pieces.cuts, test)] if pieces else stable_shard(file, group.selected or group.shards)
    )

"""Reads the plan that a run uploaded, and holds it against what the trusted configuration calls for."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from typing import IO

from ci.config.dtypes import DTYPES, OTHER
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.streams import BrokenFileError, breaking
from ci.formats.versioned import decode_versioned
from ci.plan.model import VERSION, Plan
from ci.plan.planner import MAX_JOBS
from ci.plan.route import suite_groups
from ci.plan.switches import switched_on
from ci.results.model import Gap
from ci.state.planning import all_pairs
from ci.text.decode import to_text
from ci.text.words import some

MAX_PLAN = 64 << 20


def unpack_plan(archive: IO[bytes], name: str) -> tuple[Plan, str]:
    """The plan in a downloaded artifact, and the base commit that it claims."""
    try:
        with breaking(), zipfile.ZipFile(archive) as files:
            data, base = (_member(files, member) for member in ("plan.json", "base.txt"))
    except BrokenFileError as error:
        raise InputError(name, str(error)) from error
    if not data:
        raise InputError(name, "it holds no plan.json")
    plan = decode_versioned(data, name, Plan, "plan", VERSION)
    if sum(group.shards for group in plan.groups) > MAX_JOBS:
        raise InputError(name, f"it has more than the {MAX_JOBS} jobs that GitHub takes")
    if len({job.id for job in plan.jobs()}) < len(plan.jobs()):
        raise InputError(name, "two of its jobs have the same id")
    return plan, to_text(base[:100]).strip().lower()


def _member(files: zipfile.ZipFile, name: str) -> bytes:
    if name not in files.namelist():
        return b""
    info = files.getinfo(name)
    if info.file_size > MAX_PLAN or info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise BrokenFileError(f"{name} is over the limit of {MAX_PLAN >> 20} MB, or not packed with deflate")
    with files.open(info) as stream:
        return stream.read(MAX_PLAN)


def uncovered(plan: Plan, config: Config, labels: Collection[str], changed: Sequence[str] | None) -> Iterator[Gap]:
    """What the configuration asks of this change and the plan leaves out."""
    if plan.leaves_out() and not config.only_selected:
        yield Gap("the run planned only the selected tests, and the base branch's configuration calls for all")
    for platform, suite in all_pairs(config):
        if not switched_on(config.switches, platform, suite, labels, changed):
            continue
        wanted = config.groups(platform, suite)
        planned = {group.dtype for group in plan.groups if (group.platform, group.suite) == (platform, suite)}
        if absent := [group for group in wanted if group not in planned] or _moved(
            plan, config, suite, wanted, planned
        ):
            what = f"{platform}/{suite}" + f" in {some(absent)}" * bool(planned)
            reason = f"the run did not plan {what}, which the default branch's configuration and the labels call for"
            yield Gap(reason, platform, suite)


def _moved(plan: Plan, config: Config, suite: str, wanted: Collection[str], planned: Collection[str]) -> list[str]:
    """The dtypes that should run, and that the plan puts in a group with no job."""
    trusted, claimed = suite_groups(config, suite), suite_groups(plan, suite)
    return [name for name in DTYPES if trusted.get(name, OTHER) in wanted and claimed.get(name, OTHER) not in planned]

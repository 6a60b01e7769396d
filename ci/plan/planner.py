"""Expands the configuration into jobs, sized and filled from recorded durations."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

from ci.config.dtypes import OTHER
from ci.config.schema import Config, Suite
from ci.model import file_of
from ci.plan.model import VERSION, Group, Plan
from ci.plan.pack import File, pack
from ci.plan.route import group_of, suite_groups, unit_of

MAX_JOBS = 256  # of one matrix on GitHub
LONG_CLASS = 600.0  # seconds; upstream's run_test.py splits a file from that length on
UNMEASURED_SHARDS = 4  # for `shard-minutes` until there are durations


class Durations(NamedTuple):
    """What the tests of one suite cost, and the platform on which that was measured."""

    platform: str
    tests: dict[str, float]
    imports: dict[str, float]


class TooManyJobsError(ValueError):
    """The matrix is over GitHub's limit."""


class _Work(NamedTuple):
    platform: str
    suite: str
    dtype: str
    shards: int


def make_plan(
    config: Config, pairs: Sequence[tuple[str, str]], durations: Callable[[str, str], Durations | None]
) -> tuple[Plan, list[str]]:
    """The plan for these (platform, suite) pairs, and notes on where it had to guess.

    `durations` may be asked twice for a pair, so that only one history is in memory at a time.
    """
    notes: list[str] = []
    shards = _within_limit(config, [work for pair in pairs for work in _wanted(config, *pair, durations)], notes)
    groups = []
    for platform, suite in pairs:
        measured = durations(platform, suite)
        files = recorded_files(config, suite, measured)
        for dtype in config.groups(platform, suite):
            count = shards[platform, suite, dtype]
            pieces, seconds = pack(files[dtype], count) if dtype in files else ({}, ())
            groups.append(
                Group(
                    platform=platform,
                    suite=suite,
                    dtype=dtype,
                    shards=count,
                    files=pieces,
                    seconds=seconds,
                    by_class=count > 1 and not pieces,
                )
            )
        if measured is None and any(shards[platform, suite, dtype] > 1 for dtype in config.groups(platform, suite)):
            notes.append(f"{platform}/{suite}: no recorded durations, so tests are spread by a hash of their ids")
        elif measured and measured.platform != platform:
            notes.append(f"{platform}/{suite}: no durations of its own, so those of {measured.platform} are used")
    plan = Plan(
        version=VERSION,
        platforms={platform: config.platforms[platform] for platform, _ in pairs},
        suites={suite: config.suites[suite] for _, suite in pairs},
        dtypes=config.dtypes,
        groups=tuple(groups),
        upstream=config.upstream,
    )
    return plan, notes


def _wanted(config: Config, platform: str, name: str, durations: Callable[[str, str], Durations | None]) -> list[_Work]:
    suite = config.suites[name]
    dtypes = config.groups(platform, name)
    if suite.shard_minutes is None:
        return [_Work(platform, name, dtype, suite.shards or 1) for dtype in dtypes]
    measured = durations(platform, name)
    files = recorded_files(config, name, measured)
    unseen = 1 if measured and measured.platform == platform else UNMEASURED_SHARDS
    return [_Work(platform, name, each, _enough(files[each], suite) if each in files else unseen) for each in dtypes]


def _enough(files: Sequence[File], suite: Suite) -> int:
    """The fewest shards that each end within `shard-minutes`, or as soon as the longest test allows."""
    longest = max(file.opening + max(file.seconds, default=0) for file in files)
    target = max((suite.shard_minutes or 0) * 60, longest)
    most = min(MAX_JOBS + 1, sum(len(file.tests) for file in files))
    shards = min(most, math.ceil(sum(file.opening + file.elapsed[-1] for file in files) / target))
    while shards < most and (slowest := max(pack(files, shards)[1])) > target * 1.01 + 0.01:
        shards = min(most, max(shards + 1, int(shards * slowest / target)))
    return max(shards, 1)


def _within_limit(config: Config, works: list[_Work], notes: list[str]) -> dict[tuple[str, str, str], int]:
    """Fixed counts are kept. Those from `shard-minutes` shrink together until the matrix fits."""
    counts = {work[:3]: work.shards for work in works}
    flexible = {work[:3]: work.shards for work in works if config.suites[work.suite].shard_minutes}
    wanted = sum(counts.values())
    least = wanted - sum(flexible.values()) + len(flexible)
    if least > MAX_JOBS:
        raise TooManyJobsError(
            f"the matrix has {least:,} jobs and GitHub takes {MAX_JOBS}: lower `shards`, use `shard-minutes`, "
            "merge `dtypes` groups, or `exclude` combinations"
        )
    if wanted > MAX_JOBS:
        counts |= dict.fromkeys(flexible, 1)
        for _ in range(MAX_JOBS - least):
            counts[max(flexible, key=lambda key: flexible[key] / counts[key])] += 1
        notes.append(f"`shard-minutes` asks for more than GitHub's {MAX_JOBS} jobs, so shards will run longer")
    return counts


def _units(tests: list[tuple[str, float]]) -> list[tuple[str, float]]:
    """Joins the tests of each class into one entry, so that no cut falls inside it, unless it is long."""
    classes: dict[str, list[tuple[str, float]]] = defaultdict(list)
    for test, seconds in tests:
        classes[unit_of(test)].append((test, seconds))
    totals = {unit: sum(seconds for _, seconds in members) for unit, members in classes.items()}
    return [
        each for unit, total in totals.items() for each in (classes[unit] if total > LONG_CLASS else [(unit, total)])
    ]


def recorded_files(config: Config, suite: str, measured: Durations | None) -> dict[str, list[File]]:
    """For each dtype group that has recorded tests, every file: one with none there still needs an owner."""
    if measured is None:
        return {}
    names = suite_groups(config, suite)
    tests: dict[str, dict[str, list[tuple[str, float]]]] = defaultdict(lambda: defaultdict(list))
    for test, seconds in measured.tests.items():
        tests[group_of(test, names)][file_of(test)].append((test, seconds))
    if suite in config.suites and config.suites[suite].models:  # Each has a process, so neighbours share no cost.
        return {OTHER: [File(file_of(test), [(test, seconds)], 0.0) for test, seconds in measured.tests.items()]}
    every = sorted({file for files in tests.values() for file in files})
    return {
        dtype: [File(name, _units(files[name]), measured.imports.get(name, 0.0)) for name in every]
        for dtype, files in tests.items()
    }

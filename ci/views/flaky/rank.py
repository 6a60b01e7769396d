"""Ranks flaky tests and sick runners. `ci flaky --format json` prints a `Ranking` field for field."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from msgspec import Struct

from ci.results.status import FAILED, FLAKY, PASSED
from ci.state.model import History, RecordedFailure, RecordedRun, id_of
from ci.state.recorded import flakes

VERSION = 1
LEAST_OUTBREAKS = 3  # a fix that is reverted makes two
MAX_FAULTS = 3


class FlakyTest(Struct, frozen=True):
    """One test on one platform."""

    test: str
    platform: str
    suite: str
    flakes: int  # runs in which it failed
    runs: int  # runs in which it had a result of its own
    proved: bool  # it passed on retry or on the same commit; else it only came and went between commits
    cluster: str
    cause: str
    last: str  # the commit of the newest of those runs


class SickRunner(Struct, frozen=True):
    """One machine. A run counts once for each suite that it had a part in."""

    runner: str
    platforms: tuple[str, ...]
    sick: int  # runs in which it had a fault, or left a job incomplete
    runs: int
    peers_sick: int  # the same for the other runners of its platforms
    peers_runs: int
    incomplete_jobs: int
    faults: dict[str, int]  # the most common causes, each with its number of runs
    devices: tuple[str, ...]  # those that the faults were on
    last: str


class Ranking(Struct, frozen=True):
    """The worst first, by a rate that is discounted where there are few runs."""

    version: int
    tests: list[FlakyTest]
    runners: list[SickRunner]


@dataclass
class _RunnerHistory:
    platforms: set[str] = field(default_factory=set)
    runs: int = 0
    sick: int = 0
    incomplete_jobs: int = 0
    faults: Counter[str] = field(default_factory=Counter)
    devices: set[str] = field(default_factory=set)
    last: tuple[float, str] = (0.0, "")


def rank(histories: Iterable[History]) -> Ranking:
    """Over all the runs that are kept."""
    tests: list[FlakyTest] = []
    charts: dict[str, _RunnerHistory] = defaultdict(_RunnerHistory)
    for history in histories:
        tests += flaky_tests(history)
        for run in history.runs:
            _chart(charts, history.platform, run)
    runners = [_runner(name, charts) for name, chart in charts.items() if chart.sick]
    tests.sort(key=lambda each: (not each.proved, -_at_least(each.flakes, each.runs), each.test, each.platform))
    runners.sort(key=lambda each: (-_at_least(each.sick, each.runs), each.runner))
    return Ranking(VERSION, tests, runners)


def flaky_tests(history: History) -> Iterator[FlakyTest]:
    """Each with the failure that it has flaked with most often."""
    proved = {(at, failure.signature) for _, failure, at in flakes(history)}
    seen: dict[int, dict[str, dict[int, RecordedFailure]]] = defaultdict(lambda: defaultdict(dict))
    for number, run in enumerate(history.runs):
        for failure in run.failures:
            for at in () if failure.machine else failure.tests:
                seen[at][failure.signature][number] = failure
    for at, ways in seen.items():
        letters = [run.outcomes[at] for run in history.runs]
        unsteady = {name: ways[name] for name in ways if (at, name) in proved or _came_and_went(letters, ways[name])}
        if unsteady:
            numbers = {number for runs in unsteady.values() for number in runs}
            failure = next(iter(max(unsteady.values(), key=len).values()))
            yield FlakyTest(
                test=history.tests[at],
                platform=history.platform,
                suite=history.suite,
                flakes=len(numbers),
                runs=max(sum(letter in (PASSED, FLAKY, FAILED) for letter in letters), len(numbers)),
                proved=any((at, name) in proved for name in unsteady),
                cluster=id_of(failure),
                cause=failure.cause,
                last=history.runs[max(numbers)].commit,
            )


def _came_and_went(letters: list[str], failed: dict[int, RecordedFailure]) -> bool:
    told = "".join("F" if number in failed else "P" * (letter == PASSED) for number, letter in enumerate(letters))
    return f"P{told}".count("PF") >= LEAST_OUTBREAKS


def _chart(charts: dict[str, _RunnerHistory], platform: str, run: RecordedRun) -> None:
    faults = [each for each in run.failures if each.machine or (each.category == "infra" and _passing(run, each))]
    for name in {each.runner for each in run.jobs} - {""} | {each.runner for each in faults} - {""}:
        chart, own = charts[name], [each for each in faults if each.runner == name]
        incomplete = sum(not job.complete for job in run.jobs if job.runner == name)
        chart.platforms.add(platform)
        chart.runs += 1
        chart.incomplete_jobs += incomplete
        chart.faults.update(sorted({each.cause for each in own}))
        chart.devices |= {each.device for each in own} - {""}
        if own or incomplete:
            chart.sick += 1
            chart.last = max(chart.last, (run.recorded, run.commit))


def _passing(run: RecordedRun, failure: RecordedFailure) -> bool:
    """A test can itself exhaust or lose a device, so that counts against a runner only where a retry passed."""
    return not failure.tests or any(run.outcomes[at] == FLAKY for at in failure.tests)


def _runner(name: str, charts: dict[str, _RunnerHistory]) -> SickRunner:
    chart = charts[name]
    peers = [each for each in charts.values() if each is not chart and each.platforms & chart.platforms]
    return SickRunner(
        runner=name,
        platforms=tuple(sorted(chart.platforms)),
        sick=chart.sick,
        runs=chart.runs,
        peers_sick=sum(each.sick for each in peers),
        peers_runs=sum(each.runs for each in peers),
        incomplete_jobs=chart.incomplete_jobs,
        faults=dict(chart.faults.most_common(MAX_FAULTS)),
        devices=tuple(sorted(chart.devices)),
        last=chart.last[1],
    )


def _at_least(hits: int, tries: int, z: float = 1.96) -> float:
    """The lower end of Wilson's interval, so that 1 of 1 does not outrank 12 of 30."""
    return (hits + z * z / 2 - z * math.sqrt(hits * (tries - hits) / tries + z * z / 4)) / (tries + z * z)

"""What happened to each test of one suite on one platform, whether reports, a record or a rerun tell it."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from msgspec.structs import replace

from ci.diagnose.engine import Rules
from ci.model import EXIT, Diagnosis, Environment, FailedPlace, Failure, Outcome, Result, Run, Timing, file_of
from ci.results.environment import common
from ci.results.model import Totals
from ci.results.places import place_of
from ci.results.status import ABSENT, FAILED, FLAKY, NOT_RUN, OF_OUTCOME, PASSED, PASSING, RAN, SKIPPED, joined

NO_TEST = ""  # the key of failures that belong to no test
NO_RUN, NO_TEXT = Run(""), Failure("")  # for a failure of which only the diagnosis and the places are kept


class DiagnosedFailure(NamedTuple):
    """One failure, with its diagnosis, its places and the run that saw it."""

    diagnosis: Diagnosis
    places: Sequence[FailedPlace]
    failure: Failure = NO_TEXT
    run: Run = NO_RUN
    culprit: str = ""  # the earlier test that had poisoned the device in this process
    apart: bool = False  # the report names no process, and a test passed after the culprit: it may be another one

    @property
    def runner(self) -> str:
        """The machine that it happened on, where that is known."""
        return self.failure.runner or self.run.runner

    @property
    def real(self) -> bool:
        """Whether it says something of the test, and not just of the machine or of an earlier test."""
        return not (self.culprit or self.diagnosis.machine)

    @property
    def attempt(self) -> tuple[int, int, int]:
        """The same for the failures of one try of a test."""
        return self.run.attempt, id(self.run), self.failure.attempt


@dataclass
class SuiteResults:
    """Each test's status, and its failures. A test that passes costs no object of its own."""

    platform: str
    suite: str
    environment: Environment
    thorough: bool  # see `Run.thorough`
    statuses: dict[str, str] = field(default_factory=dict)
    failures: dict[str, list[DiagnosedFailure]] = field(default_factory=dict)  # the oldest attempt first
    faults: list[DiagnosedFailure] = field(default_factory=list)  # those that belong to no test
    unnamed: Counter[Outcome] = field(default_factory=Counter)  # tests that logs count and do not name
    unsteady: set[str] = field(default_factory=set)  # tests that both passed and failed
    runs: list[Run] = field(default_factory=list)  # the newest attempt of each job, and every bare file
    superseded: list[Run] = field(default_factory=list)  # earlier attempts
    timings: dict[str, tuple[Timing, ...]] = field(default_factory=dict)  # by test
    skipped_places: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by test

    @property
    def key(self) -> tuple[str, str]:
        """The platform and the suite."""
        return self.platform, self.suite

    @cached_property
    def files(self) -> set[str]:
        """The files that were run, or tried."""
        return set(map(file_of, self.statuses))

    @cached_property
    def loaded_on_retry(self) -> set[str]:
        """The files that one process failed to collect, and a later one ran."""
        once = (file for file, failures in self.failures.items() if failures[0].failure.phase == "collect")
        return {file for file in once if self.statuses[file] in PASSING}

    def status_of(self, test: str) -> str:
        """A file's import and its process's exit leave a result only when they fail, so its tests speak for them."""
        if test in self.statuses:
            return self.statuses[test]
        if test.endswith(EXIT):
            return PASSED if self.thorough and file_of(test) in self._loaded else ABSENT
        return PASSED if test in self._loaded else ABSENT

    def failures_of(self, test: str) -> Sequence[DiagnosedFailure]:
        """The failures of a test, or of `NO_TEST`."""
        return self.failures.get(test, ()) if test else self.faults

    def seconds_over(self, least: float) -> dict[str, float]:
        """The tests that took so long, with their seconds."""
        return {each.test: each.seconds for run in self.runs for each in run.results if each.seconds > least}

    def totals(self) -> Totals:
        """Each test counts once."""
        return Totals.of(Counter(self.statuses.values()), self.unnamed)

    @cached_property
    def _loaded(self) -> set[str]:
        return {file_of(test) for test, status in self.statuses.items() if status != NOT_RUN and "::" in test}


def join_runs(runs: Iterable[Run], rules: Rules) -> list[SuiteResults]:
    """The results of each platform and suite, in sorted order. Runs count in the order given."""
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.platform, run.suite].append(run)
    return [results_of(grouped[key], rules.diagnose) for key in sorted(grouped)]


def results_of(runs: Sequence[Run], diagnose: Callable[[Failure], Diagnosis]) -> SuiteResults:
    """Joins runs of one suite. A job's newest attempt replaces the earlier ones, except for their failures."""
    newest = {run.job: run.attempt for run in sorted(runs, key=lambda run: run.attempt)}
    current = [run for run in runs if not run.job or run.attempt == newest[run.job]]
    earlier = sorted((run for run in runs if run.job and run.attempt != newest[run.job]), key=lambda run: run.attempt)
    environment, thorough = common([run.environment for run in current]), all(run.thorough for run in current)
    results = SuiteResults(runs[0].platform, runs[0].suite, environment, thorough, runs=current, superseded=earlier)
    for run in earlier:
        _add(results, run, [each for each in run.results if _outlasts_its_attempt(each)], diagnose)
    results.statuses = {test: status for test, status in results.statuses.items() if status != NOT_RUN}
    for run in current:
        _add(results, run, run.results, diagnose)
        results.timings |= {
            each.test: results.timings.get(each.test, ()) + each.timings for each in run.results if each.timings
        }
        if run.thorough:
            results.skipped_places |= {each.test: each.skipped_places for each in run.results if each.skipped_places}
        for fault in (run.fault, *run.other_faults) if run.fault else ():
            results.faults.append(_diagnosed(fault, diagnose(fault), run, ends=True))
    if all(run.unnamed or not run.results for run in current):  # beside a report, a log may count the same tests
        results.unnamed = sum((Counter(run.unnamed) for run in current), Counter())
    _drop_needless_failures(results)
    return results


def _counted(failures: list[DiagnosedFailure]) -> list[DiagnosedFailure]:
    """`failures`, where each place says how often one try had its error there. Bare reports do not name subtests."""
    if len(failures) < 2:
        return failures
    times = Counter((each.attempt, at.signature, at.labels) for each in failures for at in each.places)
    return [
        each._replace(places=[replace(at, times=times[each.attempt, at.signature, at.labels]) for at in each.places])
        for each in failures
    ]


def _outlasts_its_attempt(result: Result) -> bool:
    return result.outcome == "failed" and all(each.phase != "collect" for each in result.failures)


def _add(results: SuiteResults, run: Run, more: Sequence[Result], diagnose: Callable[[Failure], Diagnosis]) -> None:
    statuses = {result.test: OF_OUTCOME[result.outcome] for result in more}
    poisoned: dict[tuple[str, int, str], tuple[str, int]] = {}
    passes = 0
    for result in more:
        if not result.failures and result.outcome != "failed":
            passes += result.outcome == "passed"
            continue
        found = []
        for failure in result.failures or (NO_TEXT,):
            diagnosis = diagnose(failure)
            each = _diagnosed(failure, diagnosis, run, ends=bool(result.unfinished) and failure is result.failures[-1])
            if diagnosis.poisons:
                key = failure.process, failure.attempt, diagnosis.signature
                culprit, passes_before = poisoned.setdefault(key, (result.test, passes))
                if culprit != result.test:
                    each = each._replace(culprit=culprit, apart=passes > passes_before and not failure.process)
            found.append(each)
        results.failures.setdefault(result.test, []).extend(_counted(found))
        real = any(each.real for each in found)
        if result.outcome == "passed":
            statuses[result.test] = FLAKY if real else PASSED
        else:
            statuses[result.test] = FAILED if real else NOT_RUN
    for test in statuses.keys() & results.statuses.keys():
        if results.statuses[test] in PASSING and statuses[test] == FAILED:
            results.unsteady.add(test)
        statuses[test] = joined(results.statuses[test], statuses[test])
    if results.statuses:
        results.statuses |= statuses
    else:
        results.statuses = statuses


def _diagnosed(failure: Failure, diagnosis: Diagnosis, run: Run, *, ends: bool) -> DiagnosedFailure:
    return DiagnosedFailure(diagnosis, place_of(failure, diagnosis, ends=ends), failure, run)


def _drop_needless_failures(results: SuiteResults) -> None:
    """What an earlier test did to the device matters only to a test that has not run since."""
    for test, failures in list(results.failures.items()):
        status = results.statuses.get(test, ABSENT)
        if status in RAN:
            results.failures[test] = [each for each in failures if not each.culprit]
        if status in (ABSENT, SKIPPED) or not results.failures[test]:
            del results.failures[test]
        if status == FLAKY:
            results.unsteady.add(test)

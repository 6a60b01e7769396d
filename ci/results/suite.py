"""Joins the runs of one suite on one platform into one sheet, with each test once and each failure diagnosed."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from msgspec.structs import replace

from ci.diagnose.engine import Rules
from ci.model import Diagnosis, Environment, Failure, Outcome, Result, Run
from ci.results.environment import common

_RANK: dict[Outcome, int] = {"skipped": 0, "passed": 1, "not_run": 2, "failed": 3}


class DiagnosedFailure(NamedTuple):
    """One failure, with its diagnosis and the run that saw it."""

    failure: Failure
    diagnosis: Diagnosis
    run: Run
    culprit: str = ""  # the earlier test that had poisoned the device in this process
    apart: bool = False  # the report names no process, and a test passed after the culprit: it may be another one

    @property
    def runner(self) -> str:
        """The machine that it happened on, where that is known."""
        return self.failure.runner or self.run.runner


@dataclass
class SuiteResults:
    """All that is known of one suite on one platform."""

    platform: str
    suite: str
    runs: list[Run]  # those that count: the newest attempt of each job, and every bare file
    superseded: list[Run]  # earlier attempts
    environment: Environment
    results: dict[str, Result] = field(default_factory=dict)
    failures: dict[str, list[DiagnosedFailure]] = field(default_factory=dict)  # oldest attempt first
    faults: list[DiagnosedFailure] = field(default_factory=list)  # those that belong to no test

    def never_ran(self, test: str) -> bool:
        """Whether a failed test only met a broken machine or a poisoned device, which says nothing about the test."""
        return self.results[test].outcome == "failed" and all(
            each.culprit or each.diagnosis.machine for each in self.failures.get(test, ())
        )


def join_runs(runs: Iterable[Run], rules: Rules) -> list[SuiteResults]:
    """One sheet for each platform and suite, in sorted order."""
    grouped: dict[tuple[str, str], list[Run]] = defaultdict(list)
    for run in runs:
        grouped[run.platform, run.suite].append(run)
    return [_sheet(*key, grouped[key], rules) for key in sorted(grouped)]


def most_at_once(seen: Iterable[DiagnosedFailure], signature: str) -> int:
    """The most failures with this signature in one try of a test: one for each subtest that failed so."""
    alike = (each for each in seen if each.diagnosis.signature == signature)
    tries = Counter((id(each.run), each.failure.attempt) for each in alike for _ in each.failure.places or [""])
    return max(tries.values(), default=0)


def unnamed(sheet: SuiteResults) -> Counter[Outcome]:
    """The tests that logs count and do not name. Beside a report that names tests, they may be the same ones."""
    counts: Counter[Outcome] = Counter()
    if all(run.unnamed or not run.results for run in sheet.runs):
        for run in sheet.runs:
            counts.update(run.unnamed)
    return counts


def _sheet(platform: str, suite: str, runs: list[Run], rules: Rules) -> SuiteResults:
    newest = {run.job: run.attempt for run in sorted(runs, key=lambda run: run.attempt)}
    current = [run for run in runs if not run.job or run.attempt == newest[run.job]]
    earlier = [run for run in runs if run.job and run.attempt != newest[run.job]]
    sheet = SuiteResults(platform, suite, current, earlier, common([run.environment for run in current]))
    for run in current:
        _add_results(sheet.results, run.results)
        faults = (run.fault, *run.other_faults) if run.fault else ()
        sheet.faults += [DiagnosedFailure(fault, rules.diagnose(fault), run) for fault in faults]
    for run in sorted(runs, key=lambda run: run.attempt):
        _add_failures(sheet, run, rules)
    for test in list(sheet.failures):
        _settle(sheet, test)
    return sheet


def _add_results(results: dict[str, Result], more: Sequence[Result]) -> None:
    """Where two files report one test, the worse outcome stands."""
    added = {result.test: result for result in more}
    kept = {
        test: results[test]
        for test in added.keys() & results.keys()
        if _RANK[results[test].outcome] >= _RANK[added[test].outcome]
    }
    results |= added
    results |= kept


def _add_failures(sheet: SuiteResults, run: Run, rules: Rules) -> None:
    poisoned: dict[tuple[str, int, str], tuple[str, int]] = {}
    passes = 0
    for result in run.results:
        if not result.failures and result.outcome != "failed":
            passes += result.outcome == "passed"
            continue
        for failure in result.failures or (Failure(""),):
            diagnosis = rules.diagnose(failure)
            seen = DiagnosedFailure(failure, diagnosis, run)
            if diagnosis.poisons:
                key = failure.process, failure.attempt, diagnosis.signature
                culprit, passes_before = poisoned.setdefault(key, (result.test, passes))
                if culprit != result.test:
                    seen = seen._replace(culprit=culprit, apart=passes > passes_before and not failure.process)
            sheet.failures.setdefault(result.test, []).append(seen)


def _settle(sheet: SuiteResults, test: str) -> None:
    """Weighs what earlier tries left against the test's final outcome."""
    seen = sheet.failures[test]
    own = [each for each in seen if not each.culprit]
    result = sheet.results.get(test)
    if result is None or result.outcome in ("skipped", "not_run"):
        # A later attempt that did not run the test does not undo a real failure. A file that now collects does.
        own = [each for each in own if not each.diagnosis.machine and each.failure.phase != "collect"]
        if own:
            sheet.results[test] = replace(result, outcome="failed") if result else Result(test, "failed")
    elif result.outcome == "failed":
        own = own or seen
    if own:
        sheet.failures[test] = own
    else:
        del sheet.failures[test]

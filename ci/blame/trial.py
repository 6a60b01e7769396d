"""Tries one commit for one cluster, and remembers the answer."""

import itertools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ci.blame.checkout import Checkout, NoAnswerError, UnbuiltError, built
from ci.blame.result import Mark
from ci.blame.targets import Span, Target
from ci.config.schema import Config, Platform, Suite
from ci.diagnose.engine import Rules
from ci.execute.job import Options, run_tests
from ci.execute.leftovers import scratch_folder
from ci.execute.stop import Stop
from ci.execute.watch import Watch
from ci.model import Missing, Run, cluster_id, file_of


@dataclass(frozen=True, kw_only=True)
class BisectOptions:
    """How commits are tried."""

    config: Config
    rules: Rules
    python: str
    minutes: float
    repeats: int
    logs: Path | None
    say: Callable[[str], None]


class TrialResult(NamedTuple):
    """What one commit does with one test."""

    mark: Mark
    note: str = ""
    absent: bool = False  # it is good only because the test is not there yet
    missing: Missing | None = None  # what a bad commit cannot import
    doubt: str = ""  # why what ran may not be wholly this commit
    fatal: bool = False  # the note is a reason to trust no step of this search


class Trials:
    """The results of one command. Where a commit must be built, one build serves every target of its span."""

    def __init__(self, targets: Sequence[Target], options: BisectOptions, stop: Stop) -> None:
        self.witness = {target: target.witnesses[0] for target in targets if target.spans}
        self._options, self._stop = options, stop
        self._results: dict[tuple[Target, Span, str, str], TrialResult] = {}
        self._needing_no_build: set[Target] = set()
        self._numbers = itertools.count(1)

    def result(self, target: Target, span: Span, commit: str) -> TrialResult:
        """For the target's present witness."""
        key = target, span, commit, self.witness[target]
        if key not in self._results:
            self._check_time()
            peers = [each for each in self.witness if span in each.spans and self._options.config.rerun.setup]
            self._try(
                [each for each in dict.fromkeys([target, *peers]) if self._is_open(each, span, commit)], span, commit
            )
        if self._results[key].fatal:
            raise NoAnswerError(f"at {commit[:10]} {self._results[key].note}")
        return self._results[key]

    def _is_open(self, target: Target, span: Span, commit: str) -> bool:
        return (target, span, commit, self.witness[target]) not in self._results

    def _try(self, targets: Sequence[Target], span: Span, commit: str) -> None:
        options, platform = self._options, targets[0].blame.platform
        logs = options.logs and options.logs / commit[:10]
        try:
            with built(span, commit, options.config, platform, self._stop.minutes_left(), logs) as checkout:
                results = [self._repeated(target, checkout, logs) for target in targets]
        except UnbuiltError as error:
            self._check_time()
            results = [TrialResult("skip", str(error))] * len(targets)
        for target, result in zip(targets, results, strict=True):
            self._results[target, span, commit, self.witness[target]] = result

    def _repeated(self, target: Target, checkout: Checkout, logs: Path | None) -> TrialResult:
        """A commit is good or bad only if every run says so."""
        test, times = self.witness[target], self._options.repeats
        first = self._once(target, [test], checkout, logs)
        if first.absent and target.former:
            renamed = self._once(target, target.former, checkout, logs)
            return renamed if renamed.mark == "bad" or renamed.fatal else first
        for _ in range(0 if first.absent or first.mark == "skip" else times - 1):
            again = self._once(target, [test], checkout, logs)
            if again.mark == "skip":
                return again
            if again.mark != first.mark:
                return TrialResult("skip", f"{test} both passed and failed, so it is flaky", fatal=True)
        return first

    def _once(self, target: Target, tests: Sequence[str], checkout: Checkout, logs: Path | None) -> TrialResult:
        self._check_time()
        config, name = self._options.config, target.blame.platform
        suite = config.suites.get(target.blame.suite) or Suite(root=".")
        platform = checkout.platform(config.platforms.get(name) or Platform(runs_on=(name,)), suite)
        run_options = Options(python=checkout.python() or self._options.python, rules=self._options.rules)
        with scratch_folder() as scratch:
            watch = Watch(scratch / "watch")
            platform = replace(platform, env=platform.env | watch.variables({**os.environ, **platform.env}))
            suite = replace(checkout.suite(suite), job_minutes=self._stop.minutes_left())
            out = (logs or scratch) / f"{target.blame.cluster}-{next(self._numbers)}"
            run = run_tests(suite, platform, tests, out, run_options, platform_name=name)
            read = watch.news()
        self._check_time()
        blind = run.results and not read and not suite.ctest and "its Python ignores PYTHONPATH"
        result = _judged(run, tests, target.blame.cluster, self._options.rules)
        if checkout.lacks_name(result.missing):
            self._needing_no_build.add(target)
        whole = target not in self._needing_no_build
        if leak := checkout.leak(read, run.environment.upstream, upstream_too=whole) or blind:
            return TrialResult("skip", f"the tested code may not be the checkout's: {leak}", fatal=True)
        return result._replace(doubt=checkout.doubt()) if whole and result.mark == "bad" else result

    def _check_time(self) -> None:
        if reason := self._stop.reason():
            raise NoAnswerError(reason)


def _judged(run: Run, tests: Sequence[str], cluster: str, rules: Rules) -> TrialResult:
    wanted = {*tests, *map(file_of, tests)}
    results = [result for result in run.results if result.test in wanted]
    failures = [failure for result in results for failure in result.failures]
    diagnoses = [rules.diagnose(failure) for failure in (*failures, *filter(None, [run.fault]))]
    if same := next((each for each in diagnoses if cluster_id(each) == cluster), None):
        return TrialResult("bad", missing=same.missing)
    if diagnoses:
        return TrialResult("skip", f"it fails in another way: {diagnoses[0].cause}")
    if untried := next((result for result in results if result.outcome != "passed"), None):
        return TrialResult("skip", f"the test was {untried.outcome.replace('_', ' ')}: {untried.note}")
    if run.gaps:
        return TrialResult("skip", run.gaps[0])
    absent = not results and not any(test in run.collected for test in tests)
    return TrialResult("good", "the test does not exist yet" * absent, absent)

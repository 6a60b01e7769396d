"""All that a run knows so far: what it found, what waits, and what came of each test."""

import hashlib
import threading
from collections import Counter, deque
from collections.abc import Iterable, Mapping, Sequence

from msgspec.structs import replace

from ci.diagnose.budget import TextBudget
from ci.execute.backlog import Backlog
from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.journal import Journal, JournalLine
from ci.execute.options import Options
from ci.execute.progress import Progress
from ci.execute.recorder import CallLog
from ci.execute.selection import Selection
from ci.model import EXIT, Collected, Diagnosis, Environment, Failure, Result, file_of

MAX_FAILURE_BYTES = 96 << 20  # well below what triage reads of a results.json


class JobState:
    """What one job has found and run. The workers' threads share it."""

    def __init__(
        self, selection: Selection, options: Options, journal: Journal, progress: Progress, kept: Iterable[Result]
    ) -> None:
        self.selection = selection
        self.environment = Environment()
        self.results: dict[str, Result] = {}
        self.collected: dict[str, Collected] = {}
        self.unopened: set[str] = set()
        self.calls = CallLog()
        self.gaps: list[str] = []
        self.warnings: list[str] = []
        self.fault: Failure | None = None
        self.shared = Backlog()
        self.isolated = Backlog(alone=True)
        self.discovered = threading.Event()  # the files are known
        self.enough: set[str] = set()  # the files in which a test has failed, so that their repeats need not run
        self._waiting: deque[str] = deque()  # the files that no process has opened yet
        self._uncollected: dict[str, None] = {}  # those, and the ones that are being opened
        self._kept: dict[str, dict[str, Result]] = {}  # from an earlier journal, by file
        for result in kept:
            self._kept.setdefault(file_of(result.test), {})[result.test] = result
        self._own: dict[str, None] = {}
        self._files: set[str] = set()  # that have a result of their own
        self._options = options
        self._journal = journal
        self._progress = progress
        self._lock = threading.RLock()
        self._budget = TextBudget(options.rules, MAX_FAILURE_BYTES)

    def may_open(self, file: str) -> bool:
        """Whether to import a test file that was come across."""
        if self._options.only_files is not None and file not in self._options.only_files:
            return False
        if not self.selection.opens(file):
            self.unopened.add(file)
            return False
        if reason := self._options.skip(file, self.environment):
            self.record_file(Result(file, "skipped", note=stored(reason, MAX_NOTE)))
        return not reason

    def found_files(self, files: Sequence[str]) -> None:
        """Takes the files to open. Those with a test that is to run first go first."""
        first = set(map(file_of, self._options.first))
        self._waiting.extend(sorted(files, key=lambda file: file not in first))
        self._uncollected = dict.fromkeys(self._waiting)
        self.discovered.set()

    def next_file(self) -> str:
        """A file that no process has opened yet, if one is left."""
        return self._waiting.popleft() if self._waiting else ""

    def left_file(self, file: str, *, again: bool) -> None:
        """A process has ended before it had collected its file."""
        if again:
            self._waiting.appendleft(file)
        else:
            self._uncollected.pop(file, None)

    def collecting(self) -> bool:
        """Whether more tests may yet be found."""
        return bool(self._uncollected) or not self.discovered.is_set()

    def record_file(self, result: Result) -> None:
        """The result of a file that was skipped or could not be collected."""
        if result.outcome == "failed" or result.test not in self._files:
            self._files.add(result.test)
            self.collected.setdefault(result.test, _collected([], 0, self.selection))
            self.record(result)

    def loaded(self, file: str) -> None:
        """A file that an earlier process failed to collect has passed on retry."""
        if file in self.results and self.results[file].failures:
            self.record(Result(file, "passed"))

    def found(self, tests: Sequence[str], deselected: Sequence[str], seconds: Mapping[str, float]) -> None:
        """Takes the collection of the files in `seconds`, and queues this run's share of `tests`."""
        by_file: dict[str, list[str]] = {file: [] for file in seconds}
        for test in (*tests, *deselected):
            by_file.setdefault(file_of(test), []).append(test)
        own = self._in_order(list(filter(self.selection.takes, tests)))
        dropped = list(filter(self.selection.takes, deselected))
        with self._lock:
            self._own.update(dict.fromkeys(own + dropped))
            for file, members in by_file.items():
                self.collected[file] = _collected(members, seconds.get(file, 0), self.selection)
                # An earlier journal may hold tests that are gone, and a file that can now be collected.
                kept = self._kept.pop(file, {}).items()
                self.results.update((test, each) for test, each in kept if test in self._own or test.endswith(EXIT))
            self._progress.expect(len(own + dropped), [self.results[test] for test in own if test in self.results])
            for test in dropped:
                self._store(Result(test, "skipped", note="deselected by a conftest.py or a plugin"))
            self._queue([test for test in own if test not in self.results])
            for file in by_file:
                self._uncollected.pop(file, None)

    def _in_order(self, own: list[str]) -> list[str]:
        if self.selection.listed is not None:
            return list(filter(set(own).__contains__, self.selection.listed))
        first = set(self._options.first)
        return sorted(own, key=lambda test: test not in first)

    def _queue(self, tests: list[str]) -> None:
        shared: list[str] = []
        isolated: list[str] = []
        for test in tests:
            if reason := self._options.skip(test, self.environment):
                self._store(Result(test, "skipped", note=stored(reason, MAX_NOTE)))
            else:
                (isolated if self._options.isolate(test) else shared).append(test)
        self.shared.put_last(shared)
        self.isolated.put_last(isolated)

    def started(self, test: str) -> None:
        with self._lock:
            self._journal.add(JournalLine(started=test))

    def record(self, result: Result) -> None:
        """One attempt at a test. Only a pass or another failure adds to an earlier failure."""
        with self._lock:
            if earlier := self.results.get(result.test):
                if earlier.failures and result.outcome not in ("passed", "failed"):
                    return
                before = attempts(earlier)
                failures = (replace(each, attempt=each.attempt + before) for each in result.failures)
                result = replace(result, failures=(*earlier.failures, *failures))
            self._store(result)
            if result.failures and (repeats := self.selection.repeats):
                file = file_of(result.test)
                left = (test for test in self._own if file_of(test) == file and test not in self.results)
                if result.test in repeats or all(test in repeats for test in left):
                    self.enough.add(file)

    def add_later(self, result: Result) -> None:
        """Adds to a test's last attempt what a search found when it went on in another process."""
        with self._lock:
            earlier = self.results[result.test]
            last = attempts(earlier)
            seen = {place for each in earlier.failures if each.attempt == last for place in each.places or [""]}
            failures = list(earlier.failures)
            for each in result.failures:
                if each.later and (new := [place for place in each.places or [""] if place not in seen]):
                    failures.append(replace(each, attempt=last, places=tuple(filter(None, new))))
            self._store(replace(earlier, failures=tuple(failures), unfinished=result.unfinished))

    def record_exit(self, result: Result) -> None:
        """A process that ended badly. The first for a file is kept."""
        with self._lock:
            if result.test not in self.results:
                self._store(result)

    def _store(self, result: Result) -> None:
        with self._lock:
            result = self._budget.fit(result)
            self._progress.advance(result, self.results.get(result.test), counts=result.test in self._own)
            self.results[result.test] = result
            self._journal.add(JournalLine(result=result))

    def flush(self) -> None:
        """Called whenever a worker has nothing new to read."""
        with self._lock:
            self._journal.flush()
            self._progress.tick()

    def diagnose(self, failure: Failure) -> Diagnosis:
        with self._lock:
            return self._options.rules.diagnose(failure)

    def warn(self, warning: str) -> None:
        with self._lock:
            if (warning := stored(warning, MAX_NOTE)) not in self.warnings:
                self.warnings.append(warning)

    def gap(self, reason: str, fault: Failure | None = None) -> None:
        """Results are missing. The first `fault` is kept as the evidence."""
        with self._lock:
            self.fault = self.fault or fault
            if (reason := stored(reason, MAX_NOTE)) not in self.gaps:
                self.gaps.append(reason)

    def tests(self) -> list[Result]:
        """The results of single tests, in running order."""
        return [result for result in self.results.values() if result.test in self._own]

    def close(self, stopped: str) -> None:
        """Accounts for every test that has no result. `stopped` says why the run ended early, if it did."""
        listed, files = self.selection.listed, self._uncollected
        for kept in self._kept.values() if self.collecting() else ():
            self.results.update((test, each) for test, each in kept.items() if "::" in test)
        unopened = files if listed is None else [test for test in listed if file_of(test) in files]
        for test in (*self._own, *unopened):
            self.results.setdefault(test, Result(test, "not_run", note=stopped or "no process ran it"))
        cut_short = any(result.outcome == "not_run" for result in self.results.values())
        if stopped and (cut_short or not self.discovered.is_set()):
            self.gap(stopped)
        elif stopped:
            self.warn(f"{stopped}, after every test had run")
        found = self.results or self.unopened or any(each.tests for each in self.collected.values())
        if not (found or self.gaps or self.selection.listed is not None):
            self.gap("no tests were found in the suite; check its `root`, `paths` and `args`, and any pattern")


def attempts(result: Result) -> int:
    """How many attempts failed."""
    return max((failure.attempt for failure in result.failures), default=0)


def _collected(tests: list[str], seconds: float, selection: Selection) -> Collected:
    digest = hashlib.sha256("\n".join(sorted(tests)).encode()).hexdigest()[:16]
    unplanned = Counter(filter(None, map(selection.unplanned, tests)))
    return Collected(len(tests), digest, round(seconds, 3), dict(unplanned))

"""Keeps every healthy device busy until each test has a result, then retries the failures that need it."""

import itertools
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait

from ci.config.schema import Suite
from ci.execute.backlog import Backlog
from ci.execute.devices import Prober, Worker
from ci.execute.engine import Ending, Engine
from ci.execute.health import no_device, sick_runner, try_device
from ci.execute.job_state import JobState, attempts
from ci.execute.options import Options
from ci.execute.stop import Stop
from ci.model import Failure


class Supervisor:
    """Runs one thread for each worker, and each thread one process at a time."""

    def __init__(
        self, engine: Engine, workers: Sequence[Worker], prober: Prober, suite: Suite, options: Options, state: JobState
    ) -> None:
        self._engine = engine
        self._workers = list(workers)
        self._prober = prober
        self._suite = suite
        self._options = options
        self._state = state
        self._restarts = itertools.count(1)
        self._retrying = False
        self._lock = threading.Lock()

    def run(self, stop: Stop) -> None:
        """Gives each test its first attempt."""
        self._drain(self._state.shared, stop)
        self._drain(self._state.isolated, stop)

    def retry(self, job: Stop) -> None:
        """Tries the failures again in fresh processes, on another device where there is one."""
        minutes = self._suite.retry_minutes
        stop = Stop(minutes, f"`retry-minutes` ({minutes:g}) ran out", job)
        self._retrying = True
        tests = [] if stop.reason() else self._worth_retrying()
        for attempt in range(1, self._suite.retries + 1):
            results = [self._state.results[test] for test in tests]
            due = [result.test for result in results if result.outcome == "failed" and attempts(result) <= attempt]
            for (alone, device), group in self._grouped(due).items():
                self._drain(Backlog(group, alone=alone), stop, avoid=device)
            if due and stop.reason():
                self._state.warn(f"some failures were not retried: {stop.reason()}")
                break

    def _grouped(self, tests: list[str]) -> dict[tuple[bool, str], list[str]]:
        """By whether they run alone, and by the device on which they last failed."""
        groups = defaultdict(list)
        for test in tests:
            groups[self._options.isolate(test), self._state.results[test].device].append(test)
        return dict(sorted(groups.items()))

    def _worth_retrying(self) -> list[str]:
        """Where there are too many, every cause gets its turn before any gets a second."""
        seen: Counter[str] = Counter()
        rank: dict[str, int] = {}
        for result in self._state.tests() if self._suite.retries else ():
            if result.outcome != "failed":
                continue
            diagnoses = map(self._state.diagnose, result.failures)
            environment = self._state.environment
            if new := next((d for d in diagnoses if not self._options.expected(result.test, d, environment)), None):
                seen[new.signature] += 1
                rank[result.test] = seen[new.signature]
        chosen = set(sorted(rank, key=rank.__getitem__)[: self._suite.max_retried])
        if len(chosen) < len(rank):
            self._state.warn(f"only {len(chosen):,} of {len(rank):,} failures were retried; see `max-retried`")
        return [test for test in rank if test in chosen]

    def _drain(self, backlog: Backlog, stop: Stop, avoid: str | None = None) -> None:
        # It goes round again when a device was dropped after the other workers had run out of tests.
        while self._has_work(backlog, stop):
            workers = [worker for worker in self._workers if worker.device != avoid] or list(self._workers)
            backlog.workers = len(workers)
            with ThreadPoolExecutor(len(workers)) as pool:
                gone = threading.Event()
                lanes = [pool.submit(self._lane, each, backlog, stop, gone, each is workers[0]) for each in workers]
                while wait(lanes, timeout=0.2).not_done:  # On Windows no signal interrupts an endless wait.
                    continue
            for lane in lanes:
                lane.result()

    def _has_work(self, backlog: Backlog, stop: Stop) -> bool:
        collecting = backlog is self._state.shared and self._state.collecting()
        return (collecting or bool(backlog)) and not stop.reason()

    def _lane(self, worker: Worker, backlog: Backlog, stop: Stop, gone: threading.Event, leads: bool) -> None:
        """The first worker finds the tests. The others wait for that, or for it to be `gone`."""
        try:
            while not leads and not self._state.discovered.wait(0.05):
                if gone.is_set():
                    return
            if self._state.discovered.is_set() and not (leads or self._engine.parallel):
                return
            self._work(worker, backlog, stop)
        except BaseException:
            stop.request("the supervisor failed")
            raise
        finally:
            gone.set()

    def _work(self, worker: Worker, backlog: Backlog, stop: Stop) -> None:
        ending = Ending()
        while self._has_work(backlog, stop):
            before, ending = ending, self._engine.run(worker, backlog, stop)
            if ending.suspect and not self._still_healthy(worker, backlog, stop):
                return
            if ending.stuck and (before.stuck or not self._state.discovered.is_set()):
                self._halt(stop, f"the tests could not start: {self._state.diagnose(ending.stuck).cause}", ending.stuck)
            elif ending.restart and not self._retrying and self._has_work(backlog, stop):
                self._count_restart(stop)

    def _count_restart(self, stop: Stop) -> None:
        if next(self._restarts) > self._suite.max_restarts:
            stop.request(f"the test process had to be restarted more than `max-restarts` ({self._suite.max_restarts})")

    def _still_healthy(self, worker: Worker, backlog: Backlog, stop: Stop) -> bool:
        """Probes the worker's devices, and drops it if one no longer works."""
        if not worker.device or not self._options.check_runner:
            return True
        tried = [try_device(self._prober, index) for index in worker.device.split(",")]
        problems = [finding for device, findings in tried if not device for finding in findings]
        if not problems or stop.reason():
            return True
        self._state.warn(f"{problems[0].detail}; it was dropped during the run")
        with self._lock:
            self._workers.remove(worker)
            backlog.workers = len(self._workers)
            if not self._workers:
                reason = f"{no_device(self._prober.platform.device)} any more"
                self._halt(stop, f"{reason}: {problems[0].detail}", sick_runner([reason], problems[0].output))
        return False

    def _halt(self, stop: Stop, reason: str, fault: Failure) -> None:
        """Once every test has had its attempt, no result is missing."""
        stop.request(reason)
        if not self._retrying:
            self._state.gap(reason, fault)

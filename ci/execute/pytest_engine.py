"""Starts pytest processes, and decides what each of them collects."""

import json
from collections import Counter
from pathlib import Path

from ci.config.schema import Platform, Suite
from ci.execute import standalone
from ci.execute.backlog import Backlog
from ci.execute.child import Child, Children
from ci.execute.devices import Worker
from ci.execute.engine import Ending
from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.job_state import Ledger
from ci.execute.options import Options
from ci.execute.preload import NotPreloadedError, applies
from ci.execute.pytest_process import Process, Share
from ci.execute.selection import Targets
from ci.execute.stop import Stop
from ci.model import EXIT, Result, file_of

IMPORT_SECONDS = 10.0  # what a process may spend on imports after a crash, since crashes come in clusters
PATIENCE = 3  # doubles with each doubt, so that a fault which is not the device's costs few restarts

_PLUGIN = Path(standalone.__file__).with_name("xpu_ci_pytest_plugin.py")


class PytestEngine:
    """The first process collects the job's files and starts on their tests. Later ones open only what they need."""

    parallel = True

    def __init__(self, suite: Suite, platform: Platform, options: Options, ledger: Ledger, children: Children) -> None:
        self._suite = suite
        self._python = options.python
        self._preloads = options.preloads
        listed = ledger.selection.listed
        self._hurry = options.hurry if listed is None else not any(test.endswith(EXIT) for test in listed)
        self._fatal: dict[str, list[str]] = {}
        self._ledger = ledger
        self._children = children
        self._targets = Targets(suite, options.only_files, ledger.selection.listed)
        self._args = [*self._targets.args, *suite.args, *platform.args, "--capture=fd"]
        self._avoided: set[str] = set()
        self._misses: Counter[str] = Counter()
        self._doubts: Counter[str] = Counter()
        self._allowance: dict[str, float] = {}
        if self._targets.absent and ledger.selection.listed is None:
            ledger.warn(f"listed files do not exist: {', '.join(self._targets.absent)}")

    def run(self, worker: Worker, backlog: Backlog, stop: Stop) -> Ending:
        if not self._targets.args or self._targets.files == []:
            self._ledger.found([], [], {})
            return Ending()
        share = self._share(worker, backlog)
        if share.wanted is not None and not share.held:
            return Ending()
        with self._children.new("pytest") as child:
            (child.folder / "request.json").write_text(json.dumps(self._request(share)), encoding="utf-8")
            self._start(child, worker, stop)
            ending = Process(child, worker, self._suite, self._ledger, share).watch(stop)
        backlog.put_first(share.held)
        self._give_up_or_requeue(share)
        self._doubts[worker.device] += share.doubted
        allowance = self._allowance.get(worker.device, float("inf"))
        self._allowance[worker.device] = IMPORT_SECONDS if ending.restart else allowance * 4
        return ending

    def _start(self, child: Child, worker: Worker, stop: Stop) -> None:
        if self._preloads and applies(self._suite):
            try:
                return self._preloads.fork(child, self._python, self._suite, worker.env, stop)
            except NotPreloadedError as error:
                self._ledger.warn(f"`preload` was not used: {error}")
        return child.start([self._python, str(_PLUGIN), str(child.folder)], Path(self._suite.root), worker.env)

    def _share(self, worker: Worker, backlog: Backlog) -> Share:
        patience = PATIENCE << self._doubts[worker.device]
        share = Share(backlog, self._targets, self._avoided, patience, self._fatal, judges_exit=not self._hurry)
        if not self._ledger.discovered.is_set():
            return share
        if backlog.alone:
            share.held = dict.fromkeys(backlog.take_unit())
            share.wanted = set(share.held)
            return share
        waiting = backlog.waiting()
        files = self._affordable(waiting, self._allowance.get(worker.device, float("inf")))
        share.wanted = {test for test in waiting if file_of(test) in files}
        share.held = dict.fromkeys(backlog.take(share.wanted))
        return share

    def _affordable(self, tests: list[str], seconds: float) -> set[str]:
        """The first files, as many as can be imported in `seconds` and at least one."""
        files: set[str] = set()
        for file in dict.fromkeys(map(file_of, tests)):
            seconds -= self._ledger.collected[file].seconds
            if files and seconds < 0:
                break
            files.add(file)
        return files

    def _request(self, share: Share) -> dict[str, object]:
        return {
            "args": self._args,
            "packages": self._suite.pyargs,
            "files": self._targets.files if share.wanted is None else sorted(set(map(file_of, share.wanted))),
            "discover": share.wanted is None,
            "avoid": sorted(self._avoided),
            "repeats": self._ledger.selection.repeats,
            "hurry": self._hurry,
            "test_timeout": self._suite.test_timeout,
            "collect_timeout": self._suite.collect_seconds,
            "exit_timeout": self._suite.exit_seconds,
        }

    def _give_up_or_requeue(self, share: Share) -> None:
        """A test that the first process found and a later one did not gets one more process."""
        self._misses.update(share.missing)
        share.backlog.put_first(test for test in share.missing if self._misses[test] == 1)
        for test in share.missing:
            if self._misses[test] > 1:
                cause = share.broken.get(file_of(test), "its id differs from one process to the next")
                note = stored(f"a fresh process could not collect it again: {cause}", MAX_NOTE)
                self._ledger.record(Result(test, "not_run", note=note))

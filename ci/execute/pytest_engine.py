"""Starts pytest processes, one for each test file, and decides which file a worker takes next."""

import dataclasses
import json
import threading
import time
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

from ci.config.running import PRELOAD
from ci.config.schema import Platform, Suite
from ci.execute import standalone
from ci.execute.backlog import Backlog
from ci.execute.child import Child, Children
from ci.execute.devices import Worker
from ci.execute.engine import Ending
from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.job_state import JobState
from ci.execute.options import Options
from ci.execute.preload import NotPreloadedError, applies
from ci.execute.pytest_process import Assignment, Process
from ci.execute.recorder import build_recorder
from ci.execute.selection import Targets
from ci.execute.stop import Stop
from ci.model import EXIT, Result, file_of

PATIENCE = 3  # doubles with each doubt, so that a fault which is not the device's costs few restarts

_PLUGIN = Path(standalone.__file__).with_name("xpu_ci_pytest_plugin.py")


class PytestEngine:
    """A first process lists the suite's files and imports none. Each later one opens one file, as upstream does."""

    parallel = True

    def __init__(self, suite: Suite, platform: Platform, options: Options, state: JobState, children: Children) -> None:
        self._suite = suite
        self._options = options
        self._state = state
        self._children = children
        self._targets = Targets(suite, options.only_files, state.selection.listed)
        self._args = [*suite.args, *platform.args, "--capture=fd"]
        self._avoided: set[str] = set()
        self._fatal: dict[str, list[str]] = {}
        self._misses: Counter[str] = Counter()
        self._doubts: Counter[str] = Counter()
        self._busy: Counter[str] = Counter()  # the processes of each file
        self._lock = threading.Lock()
        self._recorder = build_recorder(options.python, state.warn) if options.record_operators else ""
        if self._targets.absent and state.selection.listed is None:
            state.warn(f"listed files do not exist: {', '.join(self._targets.absent)}")

    def run(self, worker: Worker, backlog: Backlog, stop: Stop) -> Ending:
        if not self._state.discovered.is_set() and self._targets.files is not None:
            self._state.found_files(list(filter(self._state.may_open, self._targets.files)))
            return Ending()
        task = self._assign(worker, backlog)
        if task is None:
            time.sleep(0.02)  # Another worker is still collecting.
            return Ending()
        with self._children.new("pytest") as child:
            (child.folder / "request.json").write_text(json.dumps(self._request(task)), encoding="utf-8")
            self._start(child, task.file, _with_rendezvous(worker.env, child.folder), stop)
            ending = Process(child, worker, self._suite, self._state, task).watch(stop)
        if task.imports and self._options.preloads:
            self._options.preloads.learn(self._suite, task.file, *task.imports)
        with self._lock:
            self._busy[task.file] -= 1
            backlog.put_first(task.held)
            self._give_up_or_requeue(task)
            if task.file in self._state.enough:
                backlog.remove(lambda test: file_of(test) == task.file)
            if task.file and task.wanted is None:
                ending = self._not_collected(task, ending)
        self._doubts[worker.device] += task.doubted
        return ending

    def _not_collected(self, task: Assignment, ending: Ending) -> Ending:
        """A file for which pytest does not start gets a second process. Unless that hangs, the other files go on."""
        if ending.stuck:
            self._misses[task.file] += 1
            task.again = self._misses[task.file] == 1
            if not task.again:
                self._state.gap(f"the tests could not start: {self._state.diagnose(ending.stuck).cause}", ending.stuck)
        self._state.left_file(task.file, again=task.again)
        return ending if ending.stuck and ending.stuck.ended == "timeout" else dataclasses.replace(ending, stuck=None)

    def _start(self, child: Child, file: str, env: Mapping[str, str], stop: Stop) -> None:
        python, preloads = self._options.python, self._options.preloads
        if preloads and applies(self._suite):
            try:
                return preloads.fork(child, python, self._suite, file, env, stop)
            except NotPreloadedError as error:
                child.log.write_text(f"This process was not forked: {error}\n", encoding="utf-8")
                if self._suite.preload != PRELOAD:
                    self._state.warn(f"`preload` was not used: {error}")
        return child.start([python, str(_PLUGIN), str(child.folder)], Path(self._suite.root), env)

    def _assign(self, worker: Worker, backlog: Backlog) -> Assignment | None:
        """A file whose process has ended, else one that is not open yet, else a share of the largest that is."""
        patience = PATIENCE << self._doubts[worker.device]
        task = Assignment(backlog, self._targets, self._avoided, patience, self._fatal)
        with self._lock:
            if self._state.discovered.is_set():
                sizes = backlog.sizes()
                idle = next((file for file in sizes if backlog.alone or not self._busy[file]), "")
                new = "" if idle or backlog is not self._state.shared else self._state.next_file()
                task.file = idle or new or max(sizes, key=sizes.__getitem__, default="")
                if not new:
                    task.held = dict.fromkeys(backlog.take(task.file))
                    task.wanted = set(task.held) if backlog.alone else {*task.held, *backlog.waiting(task.file)}
                    if not task.held:
                        return None
            self._busy[task.file] += 1
        listed = self._state.selection.listed
        task.judges_exit = bool(task.file) and (
            not self._options.hurry if listed is None else task.file + EXIT in listed
        )
        return task

    def _request(self, task: Assignment) -> dict[str, object]:
        return {
            "args": [*self._targets.args(task.file), *self._args],
            "packages": self._suite.pyargs,
            "file": task.file,
            "route": self._targets.route(task.file),
            "avoid": sorted(self._avoided),
            "repeats": self._state.selection.repeats,
            "recorder": self._recorder,
            "hurry": not task.judges_exit,
            "test_timeout": self._suite.test_timeout,
            "collect_timeout": self._suite.collect_seconds,
            "exit_timeout": self._suite.exit_seconds,
        }

    def _give_up_or_requeue(self, task: Assignment) -> None:
        """A test that the file's first process found and a later one did not gets one more process."""
        self._misses.update(task.missing)
        task.backlog.put_first(test for test in task.missing if self._misses[test] == 1)
        for test in task.missing:
            if self._misses[test] > 1:
                cause = task.broken or "its id differs from one process to the next"
                note = stored(f"a fresh process could not collect it again: {cause}", MAX_NOTE)
                self._state.record(Result(test, "not_run", note=note))


def _with_rendezvous(env: Mapping[str, str], folder: Path) -> Mapping[str, str]:
    """Adds the empty `TEMP_DIR` that upstream's `run_test.py` makes for the ranks of a distributed test."""
    if not Suite.needs_temp_dir(env):
        return env
    for name in "barrier", "test_dir":
        (folder / "ranks" / name).mkdir(parents=True)
    return {**env, "TEMP_DIR": str(folder / "ranks")}

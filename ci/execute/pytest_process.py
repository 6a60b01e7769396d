"""Watches one pytest process from outside: answers its plugin, keeps its time, and blames its death on what ran."""

import time
from dataclasses import dataclass, field
from typing import Literal

import msgspec
from msgspec.structs import replace

from ci.config.schema import Suite
from ci.execute import evidence
from ci.execute.attempt import IN_FULL, Attempt
from ci.execute.backlog import Backlog
from ci.execute.child import Child, ending
from ci.execute.devices import Worker, runner_name
from ci.execute.engine import Ending
from ci.execute.job_state import JobState
from ci.execute.selection import Targets
from ci.execute.stop import Stop
from ci.execute.system import system
from ci.model import EXIT, Failure, Outcome, Phase, Result, file_of

STACK_SECONDS = 0.6  # past a limit, for the plugin to dump the stack
MIN_PAUSE, MAX_PAUSE = 0.0005, 0.05
MAX_FATAL_PLACES = 5  # of one test: each costs a new process

_NOT_AGAIN = "it did not fail in the process that was to try its last places"


class PluginEvent(msgspec.Struct):
    """One line from the plugin. Each kind uses a few of the fields."""

    event: str
    ask: int = 0
    test: str = ""
    tests: list[str] = []
    others: list[str] = []
    file: str = ""
    files: dict[str, float] = {}
    folder: bool = False
    spoiled: bool = False
    text: str = ""
    stderr: str = ""
    phase: Phase = "call"
    outcome: Outcome = "not_run"
    seconds: float = 0.0
    attempt: int = 0
    seen: list[str] = []
    env: dict[str, str | None] = {}
    place: str = ""


@dataclass
class Assignment:
    """What one process is to do, and what it leaves undone."""

    backlog: Backlog
    targets: Targets
    avoided: set[str]  # folders whose conftest.py kills the process
    patience: int  # so many `infra` failures in a row put the device in doubt
    fatal: dict[str, list[str]]  # by test, the later places that ended a process; the next goes on without them
    file: str = ""  # none for the process that lists the files
    judges_exit: bool = False
    doubted: bool = False
    wanted: set[str] | None = None  # what it collects; None for a file's first process, which finds its tests
    held: dict[str, None] = field(default_factory=dict)  # taken from the backlog, and not yet started
    missing: list[str] = field(default_factory=list)  # taken, and not in its collection
    broken: str = ""  # why its file could not be collected
    again: bool = False  # it ended before it had collected its file, and another process is to try
    imports: tuple[str, dict[str, str | None]] | None = None  # why it must be forked from another parent


class Process:
    """Each event of the plugin calls the method `_on_<event>`, whose value is the answer."""

    def __init__(self, child: Child, worker: Worker, suite: Suite, state: JobState, task: Assignment) -> None:
        self._child = child
        self._device = worker.device
        self._suite = suite
        self._state = state
        self._task = task
        self._decoder = msgspec.json.Decoder(PluginEvent)
        self._torn = b""
        self._pause = MIN_PAUSE
        self._opening: PluginEvent | None = None
        self._available: set[str] | None = None
        self._running: Attempt | None = None
        self._output: tuple[str, str] | None = None  # of the running test, from before its search
        self._place = ""
        self._handed_out = False
        self._abort = ""
        self._streak = 0
        self._unsearched: list[str] = []
        self._ran = self._done = self._poisoned = self._free_restart = False
        self._allow(suite.collect_seconds)

    def watch(self, stop: Stop) -> Ending:
        """Returns once the process and all its descendants are gone."""
        events = self._child.folder / "events.jsonl"
        events.touch()
        code = None
        with events.open("rb", buffering=0) as stream:
            while code is None and self._child.clock() < self._deadline and not stop.reason():
                code = self._child.wait(self._pause)
                self._pause = min(self._pause * 1.05, MAX_PAUSE)
                self._read(stream.readall())
                self._child.trim_output()
                self._state.flush()
            deadline = self._deadline
            self._child.end()
            self._read(stream.readall())
        if self._child.survivors:
            self._state.warn(f"a process of {self._child.name} could not be killed; it may be stuck in the driver")
        if self._task.imports:
            return self._cut_off("", restart=False)
        if code is None and (stop.reason() or self._deadline != deadline):
            return self._cut_off(stop.reason(), restart=not stop.reason())
        return self._ended(code)

    def _read(self, data: bytes) -> None:
        *lines, self._torn = (self._torn + data).split(b"\n")
        for line in lines:
            try:
                event = self._decoder.decode(line)
            except (msgspec.MsgspecError, UnicodeError):  # A test wrote to a descriptor that was not its own.
                continue
            answer = getattr(self, f"_on_{event.event}")(event)
            if event.ask:
                draft = self._child.folder / "answer.tmp"
                draft.write_bytes(msgspec.json.encode(answer))
                draft.replace(draft.with_name(f"answer-{event.ask}.json"))
                self._pause = MIN_PAUSE

    def _allow(self, seconds: float) -> None:
        self._limit = seconds
        self._deadline = self._child.clock() + seconds + STACK_SECONDS

    def _on_imports(self, event: PluginEvent) -> None:
        self._task.imports = event.text, event.env

    def _on_opening(self, event: PluginEvent) -> None:
        self._opening = event if event.file else None
        self._allow(self._suite.collect_seconds)

    def _on_keep(self, event: PluginEvent) -> list[str]:
        wanted = self._task.wanted
        return list(filter(self._state.selection.takes if wanted is None else wanted.__contains__, event.tests))

    def _on_file_skipped(self, event: PluginEvent) -> None:
        note = evidence.stored(event.text, evidence.MAX_NOTE)
        if self._task.wanted is None:
            self._state.record_file(Result(event.file, "skipped", note=note))
        self._task.broken = f"its file was skipped: {note}"

    def _on_file_failed(self, event: PluginEvent) -> bool:
        """Says whether the process may go on."""
        failure = self._with_output(self._failure(evidence.traceback(event.text), "collect"))
        self._poisoned = self._state.diagnose(failure).poisons and event.file not in self._task.avoided
        self._not_collected(event, failure, fatal=self._poisoned)
        self._task.judges_exit &= not self._task.again
        return not (self._poisoned or self._task.again)

    def _not_collected(self, place: PluginEvent, failure: Failure, *, fatal: bool) -> None:
        """The next process must get further than this one where the failure was `fatal` to it."""
        task, cause = self._task, self._state.diagnose(failure).cause
        if task.wanted is not None:
            task.broken = cause
            if fatal:
                self._miss([*task.held, *task.backlog.remove(lambda test: file_of(test) == task.file)])
        elif place.folder:
            self._state.gap(f"the folder {place.file} could not be collected: {cause}", failure)
            task.avoided.update([place.file] if fatal and not task.file else [])
        else:
            steady = self._state.diagnose(failure).category in ("import", "timeout")
            task.again = bool(self._suite.retries) and not steady and place.file not in self._state.results
            task.broken = cause
            self._state.record_file(Result(place.file, "failed", failures=(failure,), device=self._device))

    def _on_collected(self, event: PluginEvent) -> None:
        self._opening = None
        self._available = set(event.tests)
        task, hold = self._task, self._task.targets.hold
        if not task.file:
            self._state.found_files(list(filter(self._state.may_open, event.seen)))
        elif task.wanted is None:
            if not task.broken:
                self._state.loaded(task.file)
            self._state.found(list(filter(hold, event.tests)), list(filter(hold, event.others)), event.files)
            self._state.left_file(task.file, again=False)
            task.wanted = self._available
        self._allow(self._suite.collect_seconds)

    def _on_more(self, _: PluginEvent) -> list[str]:
        task, available = self._task, self._available or set()
        batch = [] if self._handed_out else list(task.held)
        self._handed_out = True
        while batch or (batch := [] if task.backlog.alone else task.backlog.take(task.file)):
            task.held.update(dict.fromkeys(batch))
            self._miss([test for test in batch if test not in available])
            if batch := [test for test in batch if test in available]:
                break
        self._allow(self._suite.collect_seconds)
        return batch

    def _miss(self, tests: list[str]) -> None:
        self._task.missing += tests
        for test in tests:
            self._task.held.pop(test, None)

    def _on_start(self, event: PluginEvent) -> None:
        self._task.held.pop(event.test, None)
        self._running = Attempt(event.test, self._state.diagnose)
        self._output = None
        self._state.started(event.test)
        self._allow(self._suite.test_timeout)

    def _on_limit(self, event: PluginEvent) -> None:
        self._allow(event.seconds)

    def _on_phase(self, event: PluginEvent) -> None:
        if self._running:
            self._running.phase = event.phase

    def _on_failure(self, event: PluginEvent) -> None:
        if self._running:
            self._last, self._place = self._reported(event), evidence.stored(event.place)
            self._running.add(self._last, self._place)

    def _reported(self, event: PluginEvent) -> Failure:
        failure = self._failure(evidence.traceback(event.text), event.phase)
        return replace(failure, stderr=evidence.stored(event.stderr, evidence.MAX_OUTPUT), attempt=event.attempt + 1)

    def _on_search(self, _: PluginEvent) -> list[str] | None:
        """The places that the search must leave out, or None if there is to be no search."""
        if not self._running:
            return None
        diagnosis = self._state.diagnose(self._with_output(self._last))
        if diagnosis.poisons or diagnosis.category == "timeout":
            self._running.unfinished = "the device was left unusable" if diagnosis.poisons else "it ran out of time"
            return None
        self._output, self._running.searching = self._outputs(), True
        return self._task.fatal.get(self._running.test, [])

    def _on_place(self, event: PluginEvent) -> None:
        if self._running:
            self._running.place = event.place
            self._allow(self._limit)

    def _on_placed(self, event: PluginEvent) -> None:
        if self._running:
            self._running.move_last(evidence.stored(event.place), self._place)

    def _on_place_skipped(self, event: PluginEvent) -> None:
        if self._running:
            self._running.skipped[evidence.stored(event.place)] = None

    def _on_later(self, event: PluginEvent) -> str:
        """Says why the search must stop, if it must."""
        if not self._running:
            return "no test is running"
        failure = replace(self._reported(event), later=True)
        self._running.add(failure, evidence.stored(event.place))
        if self._state.diagnose(failure).poisons:
            self._free_restart = True
            self._go_on_elsewhere(self._running.test, event.place)
            return f"{event.place or 'it'} left the device unusable"
        return self._running.unfinished

    def _go_on_elsewhere(self, test: str, place: str) -> None:
        """Has the next process take up the search after a place that was fatal to this one."""
        fatal = self._task.fatal.get(test, [])
        if place and place not in fatal and len(fatal) < MAX_FATAL_PLACES:
            self._unsearched = [*fatal, place]

    def _on_searched(self, event: PluginEvent) -> None:
        if self._running:
            self._running.searching = False
            self._running.unfinished = evidence.stored(event.text, evidence.MAX_NOTE) or self._running.unfinished

    def _on_operators(self, event: PluginEvent) -> None:
        if self._running:
            self._state.calls.add(self._running.test, event.seen)

    def _on_abort(self, event: PluginEvent) -> None:
        self._abort = evidence.traceback(event.text)

    def _on_end(self, event: PluginEvent) -> bool:
        """Says whether the process may go on."""
        self._allow(self._suite.collect_seconds)
        if event.outcome == "skipped" and event.ask and self._ran and self._running:  # after an earlier test's failure
            self._task.held, self._running = {self._running.test: None, **self._task.held}, None
            self._free_restart = True
            return False
        outcome = "not_run" if event.outcome == "skipped" and event.ask else event.outcome
        failures = self._record(outcome, event.seconds, evidence.stored(event.text, evidence.MAX_NOTE))
        diagnoses = [self._state.diagnose(failure) for failure in failures]
        if failures or event.outcome == "passed":
            self._streak = self._streak + 1 if any(each.category == "infra" for each in diagnoses) else 0
        # A device that is gone or full fails each test at once, and so would draw all tests from the healthy ones.
        self._task.doubted = bool(self._device and failures) and self._streak >= self._task.patience
        self._poisoned = self._poisoned or self._task.doubted or any(each.poisons for each in diagnoses)
        if self._device and not self._poisoned and any(each.taints for each in diagnoses):
            self._poisoned = self._free_restart = True  # there may be more such failures than `max-restarts`
        return not (self._poisoned or self._task.file in self._state.enough)

    def _on_done(self, event: PluginEvent) -> None:
        self._task.judges_exit &= not event.spoiled
        self._done = True
        self._allow(self._suite.exit_seconds)

    def _record(self, outcome: Outcome, seconds: float, note: str = "") -> tuple[Failure, ...]:
        attempt, self._running = self._running, None
        if not attempt:
            return ()
        self._ran = True
        found = attempt.failures()
        failures = (*map(self._with_own_output, found[:IN_FULL]), *found[IN_FULL:])
        if failures and outcome != "passed":
            outcome, note = "failed", ""
        result = Result(attempt.test, outcome, round(seconds, 5), failures, note, self._device, attempt.unfinished)
        result = replace(result, skipped_places=tuple(attempt.skipped))
        if self._task.fatal.pop(attempt.test, None):
            self._state.add_later(result if self._output else replace(result, failures=(), unfinished=_NOT_AGAIN))
        else:
            self._state.record(result)
        if self._unsearched:
            self._task.fatal[attempt.test], self._unsearched = self._unsearched, []
            self._task.held = {attempt.test: None, **self._task.held}
        return failures

    def _with_own_output(self, failure: Failure) -> Failure:
        return failure if failure.later else self._with_output(failure, self._output)

    def _failure(self, text: str, phase: Phase, ended: Literal["", "crash", "timeout"] = "") -> Failure:
        return Failure(
            text, phase=phase, ended=ended, runner=runner_name(), device=self._device, process=self._child.name
        )

    def _outputs(self) -> tuple[str, str]:
        return evidence.excerpt(self._child.folder / "stdout"), evidence.excerpt(self._child.folder / "stderr")

    def _with_output(self, failure: Failure, output: tuple[str, str] | None = None) -> Failure:
        stdout, stderr = output or self._outputs()
        return replace(failure, stdout=stdout, stderr=failure.stderr or stderr)

    def _cut_off(self, reason: str, *, restart: bool) -> Ending:
        """The job stops, the step ended just as its time did, or the fork was unfit. The test is not at fault."""
        if self._running and reason:
            self._running.unfinished = reason if self._running.failures() else ""
            self._record("not_run", time.monotonic() - self._running.started, f"it was running when {reason}")
        elif self._running:
            self._task.held = {self._running.test: None, **self._task.held}
        self._task.again = True
        return Ending(restart=restart)

    def _ended(self, code: int | None) -> Ending:
        if self._done:
            self._judge_exit(code)
            return Ending(suspect=self._poisoned, restart=self._leaves_tests() and not self._free_restart)
        if attempt := self._running:
            self._died_in(attempt, self._death(code, "the test", attempt.phase))
            self._record("failed", time.monotonic() - attempt.started)
            return Ending(suspect=True, restart=self._leaves_tests() and not attempt.searching)
        if self._opening and self._opening.file not in self._task.avoided:
            failure = self._with_output(self._death(code, "the import", "collect"))
            self._not_collected(self._opening, failure, fatal=True)
        elif self._ran:
            self._state.warn(f"{ending(code) if code is not None else 'pytest hung'} between two tests")
        else:
            self._task.again = True
            return Ending(suspect=True, stuck=self._stuck(code))
        return Ending(suspect=True, restart=self._leaves_tests())

    def _leaves_tests(self) -> bool:
        """Whether its file needs another process."""
        return bool(self._task.held or (not self._task.backlog.alone and self._task.backlog.waiting(self._task.file)))

    def _died_in(self, attempt: Attempt, death: Failure) -> None:
        how = "crashed" if death.ended == "crash" else "ran out of time"
        if attempt.searching:
            attempt.unfinished = f"it {how} at {attempt.place}" if attempt.place else f"it {how}"
            attempt.add(replace(self._with_output(death), later=True), evidence.stored(attempt.place))
            self._go_on_elsewhere(attempt.test, attempt.place)
            return
        has_places = " in test_wrapper\n" in death.text or any(each.places for each in attempt.failures())
        attempt.unfinished = f"it {how}" if has_places and attempt.phase == "call" else attempt.unfinished
        attempt.add(self._with_output(death))

    def _death(self, code: int | None, what: str, phase: Phase) -> Failure:
        line = f"Timeout: {what} ran past {self._limit:g} s" if code is None else ending(code, f"before {what} ended")
        stack = self._abort or evidence.last_stack(self._child.folder / "stack")
        failure = self._failure(f"{line}\n{stack}".rstrip(), phase, "timeout" if code is None else "crash")
        earlier = self._running.failures() if self._running else []
        return replace(failure, attempt=max((each.attempt for each in earlier), default=1))

    def _stuck(self, code: int | None) -> Failure:
        """pytest refused to start, and said why; or it died or hung before the first test."""
        log = evidence.excerpt(self._child.log).strip()
        if log and code is not None and 0 < code <= 5:
            return self._failure(evidence.traceback(self._abort or log), "collect")
        failure = self._with_output(self._death(code, "the start of pytest", "collect"))
        return replace(failure, stderr=failure.stderr or log)

    def _judge_exit(self, code: int | None) -> None:
        """A poisoned process has its failure already, and is not expected to end well."""
        output = evidence.excerpt(self._child.folder / "exit")
        stack = evidence.last_stack(self._child.folder / "stack") if code != 0 else ""
        with self._child.log.open("a", encoding="utf-8") as log:
            log.write(f"{output}{stack}")
        if code == 0 or self._poisoned or not self._task.judges_exit:
            return
        if code is None:
            failure = self._failure(
                f"Timeout: the exit ran past {self._limit:g} s\n{stack}".rstrip(), "exit", "timeout"
            )
        else:
            text = f"{ending(code, 'after its last test')}\n{stack}".rstrip()
            failure = self._failure(text, "exit", "crash" if system.death(code) else "")
        failures = (replace(failure, stderr=output),)
        self._state.record_exit(Result(self._task.file + EXIT, "failed", failures=failures, device=self._device))

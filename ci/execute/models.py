"""Runs one of PyTorch's model benchmarks, a model to a process."""

import functools
import time
from pathlib import Path

from msgspec.structs import replace

from ci.config.models import command_of, file_name
from ci.config.schema import Platform, Suite
from ci.execute import evidence, standalone
from ci.execute.backlog import Backlog
from ci.execute.child import MAX_LOG, Child, Children, ending
from ci.execute.devices import Worker, runner_name
from ci.execute.engine import Ending
from ci.execute.job_state import JobState
from ci.execute.options import Options
from ci.execute.stop import Stop
from ci.formats.models import failure_of, parse_models
from ci.formats.models_log import last_traceback, with_cause
from ci.formats.streams import BrokenFileError
from ci.model import Failure, Result, file_of
from ci.text.decode import to_text

_LISTER = Path(standalone.__file__).with_name("xpu_ci_models.py")
_CACHE = "TORCHINDUCTOR_CACHE_DIR"


class ModelsEngine:
    """The script says which models it has, and writes a row for each. The cause of a failure is in its log."""

    def __init__(self, suite: Suite, platform: Platform, options: Options, state: JobState, children: Children) -> None:
        self.parallel = True
        self._suite, self._python, self._state, self._children = suite, options.python, state, children
        self._command = command_of(suite.models, suite.args, platform.device)
        self._file = file_name(suite.models, suite.args, platform.device)
        self._keeps_cache = _CACHE in suite.env | platform.env
        self._tests: list[str] | Failure | None = None

    def run(self, worker: Worker, backlog: Backlog, stop: Stop) -> Ending:
        if not self._state.discovered.is_set():
            return self._discover(worker, stop)
        tests = backlog.take_with(lambda _: None)
        if not tests or (result := self._run_model(tests[0], worker, stop)) is None:
            backlog.put_first(tests)
            return Ending()
        if result.failures and self._is_unknown(tests[0], worker, stop):
            result = Result(result.test, "skipped", note="the script does not run this model")
        self._state.record(result)
        self._state.flush()
        return Ending(suspect=any(each.ended or self._state.diagnose(each).poisons for each in result.failures))

    def _discover(self, worker: Worker, stop: Stop) -> Ending:
        """Listing costs an import of PyTorch, so models that are named are looked up only if they fail."""
        named, started = self._state.selection.listed, time.monotonic()
        if self._state.may_open(self._file):
            own = [test for test in named or () if file_of(test) == self._file]
            tests = own if own and self._file not in own else self._list(worker, stop)
            if stop.reason():
                return Ending()
            if isinstance(tests, Failure):
                self._state.record_file(Result(self._file, "failed", failures=(tests,)))
            else:
                self._state.found(tests, [], {self._file: time.monotonic() - started})
        self._state.found_files([])
        return Ending()

    def _is_unknown(self, test: str, worker: Worker, stop: Stop) -> bool:
        tests = self._list(worker, stop)
        return not isinstance(tests, Failure) and self._state.selection.repeats.get(test, test) not in tests

    def _list(self, worker: Worker, stop: Stop) -> list[str] | Failure:
        if self._tests is None:
            with self._children.new("model") as child:
                answer, limit = child.folder / "models.txt", self._suite.collect_seconds
                code = self._execute(child, [str(_LISTER), str(answer), *self._command], worker, limit, stop)
                if code == 0:
                    names = dict.fromkeys(answer.read_text(encoding="utf-8").splitlines())
                    self._tests = [f"{self._file}::{name}" for name in names]
                    child.log.unlink()
                else:
                    self._tests = _placed(replace(_died(child, code, limit), phase="collect"), child, worker)
        return self._tests

    def _run_model(self, test: str, worker: Worker, stop: Stop) -> Result | None:
        """None if the job stops first."""
        model, limit = self._state.selection.repeats.get(test, test).partition("::")[2], self._suite.test_timeout
        self._state.started(test)
        self._state.flush()
        with self._children.new("model") as child:
            started = time.monotonic()
            code = self._execute(child, [*self._command, f"--only={model}"], worker, limit, stop)
            if code is None and stop.reason():
                return None
            result = _result(child, test, code, limit)
            if not result.failures:
                child.log.unlink()
            failures = tuple(map(functools.partial(_placed, child=child, worker=worker), result.failures))
        return replace(result, seconds=round(time.monotonic() - started, 3), failures=failures, device=worker.device)

    def _execute(self, child: Child, words: list[str], worker: Worker, limit: float, stop: Stop) -> int | None:
        """A model compiles afresh, as Inductor's cache does not know a backend's code, and may hold the base's."""
        env = {"PYTHONFAULTHANDLER": "1", "PYTHONUNBUFFERED": "1", **worker.env}
        env |= {} if self._keeps_cache else {_CACHE: str(child.folder / "cache")}
        pinned = ["taskset", "-c", cores] if (cores := worker.env.get("XPU_CI_CORES")) else []
        child.start([*pinned, self._python, *words, f"--output={_csv(child)}"], Path(self._suite.root), env)
        return child.finish(limit, stop)


def _csv(child: Child) -> Path:
    return child.folder / "row.csv"


def _result(child: Child, test: str, code: int | None, limit: float) -> Result:
    """The row may name the model in another way. A process that ends badly after it fails in its teardown."""
    log = evidence.excerpt(child.log, MAX_LOG)
    try:
        runs = parse_models(to_text(_csv(child).read_bytes()), "", "")
    except (OSError, BrokenFileError) as error:
        lacks = replace(failure_of("infra_error"), stderr=evidence.excerpt(child.log))
        failure = lacks if isinstance(error, OSError) else Failure(f"The model's CSV cannot be read: {error}")
        return Result(test, "failed", failures=(failure if code == 0 else _died(child, code, limit),))
    if gaps := [gap for run in runs for gap in run.gaps]:
        return Result(test, "failed", failures=(Failure(evidence.stored(f"The model's CSV has a bad {gaps[0]}")),))
    rows = [each for run in runs for each in run.results]
    row = next((each for each in rows if each.failures), rows[0])
    output = evidence.excerpt(child.log)
    failures = [replace(with_cause(each, log), attempt=1, stdout=output) for each in row.failures[-1:]]
    if code != 0 and not failures:
        failures.append(replace(_died(child, code, limit), phase="teardown"))
    return replace(row, test=test, outcome="failed" if failures else row.outcome, failures=tuple(failures))


def _died(child: Child, code: int | None, limit: float) -> Failure:
    output = evidence.excerpt(child.log)
    if code is None:
        return Failure(f"Timeout: the process ran past {limit:g} s", output, ended="timeout")
    if ending(code).startswith("Process died"):
        return Failure(ending(code), output, ended="crash")
    return Failure(evidence.traceback(last_traceback(evidence.excerpt(child.log, MAX_LOG))) or ending(code), output)


def _placed(failure: Failure, child: Child, worker: Worker) -> Failure:
    return replace(failure, runner=runner_name(), device=worker.device, process=child.name)

"""Runs the tests of a CMake build folder through ctest: each alone, or with those that share its fixtures."""

import re
import shutil
from pathlib import Path
from typing import Literal
from xml.etree import ElementTree

import msgspec
from msgspec.structs import replace

from ci.config.schema import Platform, Suite
from ci.execute import evidence
from ci.execute.backlog import Backlog
from ci.execute.child import Child, Children, ending
from ci.execute.ctest_listing import Listing
from ci.execute.devices import Worker, runner_name
from ci.execute.engine import Ending
from ci.execute.health import sick_runner
from ci.execute.job_state import JobState
from ci.execute.options import Options
from ci.execute.stop import Stop
from ci.model import Failure, Result, file_of
from ci.results.places import skipped_cases

Ended = Literal["", "crash", "timeout"]

MAX_TOGETHER = 50  # their names must fit on a command line

# ctest's report may not say how a test failed. Its line on the console does.
_STATUS = re.compile(r"^ *\d+/\d+ Test +#\d+: (.*?) \.*(?:\*\*\*|(?=Subprocess ))(.*?) *[\d.]+ sec\s*$", re.MULTILINE)
_ORDINARY = ("Failed", "Not Run", "Skipped")
_SIGNALS = {"SegFault": "SIGSEGV", "Illegal": "SIGILL", "Numerical": "SIGFPE", "Subprocess aborted": "SIGABRT"}


class CtestEngine:
    """A process for each test keeps the results so far when a job stops, and shows at once what a test left behind."""

    def __init__(self, suite: Suite, platform: Platform, options: Options, state: JobState, children: Children) -> None:
        self.parallel = True
        self._suite = suite
        self._folder = Path(suite.root, suite.ctest)
        self._state = state
        self._children = children
        self._listing = Listing([])

    def run(self, worker: Worker, backlog: Backlog, stop: Stop) -> Ending:
        ctest = shutil.which("ctest", path=worker.env.get("PATH"))
        if not ctest:
            return Ending(stuck=sick_runner(["ctest: command not found"]))
        if not self._folder.is_dir():
            return Ending(stuck=Failure(f"the build folder {self._folder} does not exist", runner=runner_name()))
        command = [str(Path(ctest).absolute()), *self._suite.args]
        if not self._state.discovered.is_set():
            return self._discover(command, worker, stop)
        tests = backlog.take_with(self._listing.unit_of)
        failures: list[Failure] = []
        while tests and (results := self._run_together(command, tests[:MAX_TOGETHER], worker, stop)):
            del tests[:MAX_TOGETHER]
            for result in results:
                self._state.record(result)
                failures += result.failures
        self._state.flush()
        backlog.put_first(tests)
        return Ending(suspect=any(each.ended or self._state.diagnose(each).poisons for each in failures))

    def _discover(self, command: list[str], worker: Worker, stop: Stop) -> Ending:
        with self._children.new("ctest") as child:
            child.start([*command, "--show-only=json-v1"], self._folder, worker.env)
            code = child.finish(self._suite.collect_seconds, stop)
            try:
                self._listing = Listing.parse(child.log.read_bytes() if code == 0 else b"")
            except (msgspec.MsgspecError, UnicodeError):
                return Ending(stuck=None if stop.reason() else self._no_report(child, worker, code))
            child.log.unlink()
        self.parallel = not self._listing.serial
        opened = [file for file in dict.fromkeys(map(file_of, self._listing.names)) if self._state.may_open(file)]
        seconds = dict.fromkeys(opened, 0.0)
        self._state.found([name for name in self._listing.names if file_of(name) in seconds], [], seconds)
        self._state.found_files([])
        return Ending()

    def _run_together(self, command: list[str], tests: list[str], worker: Worker, stop: Stop) -> list[Result]:
        """The results of one call of ctest; none if the job stops first."""
        everything = self._listing.with_helpers(tests)
        limit = sum(self._listing.timeout(name) or self._suite.test_timeout for name in everything)
        pattern = "|".join(re.sub(r"[][\\^$.|?*+()]", r"\\\g<0>", name) for name in everything)
        env = {name: value for name, value in worker.env.items() if name != "CTEST_PROGRESS_OUTPUT"}
        for test in tests:
            self._state.started(test)
        self._state.flush()
        with self._children.new("ctest") as child:
            report = child.folder / "report.xml"
            own = ["-R", f"^({pattern})$", "-j", "1", "--timeout", f"{self._suite.test_timeout:f}"]
            whole_output = ["--test-output-size-failed", "0", "--test-output-size-passed", "0"]
            reports = ["--output-on-failure", *whole_output, "--output-junit", str(report)]
            child.start([*command, *own, *reports], self._folder, env)
            code = child.finish(limit + self._suite.exit_seconds, stop)
            results = [] if code is None and stop.reason() else self._results(child, worker, report, tests, code)
            if results and all(result.outcome == "passed" for result in results):
                child.log.unlink()
        return results

    def _results(self, child: Child, worker: Worker, report: Path, tests: list[str], code: int | None) -> list[Result]:
        try:
            cases = ElementTree.parse(report).iter("testcase")
        except (OSError, ElementTree.ParseError):
            failure = self._no_report(child, worker, code)
            if len(tests) == 1 and failure.ended:
                return [Result(tests[0], "failed", failures=(failure,), device=worker.device)]
            note = evidence.stored(f"ctest wrote no report: {failure.text}", evidence.MAX_NOTE)
            return [Result(test, "not_run", note=note) for test in tests]
        with child.log.open(encoding="utf-8", errors="replace") as log:
            statuses = {found[1]: found[2] for line in log if (found := _STATUS.match(line[:2000]))}
        found_results: dict[str, Result] = {}
        for case in cases:
            name = case.get("name", "")
            if name in tests and (name not in found_results or found_results[name].outcome == "passed"):
                result = self._result(case, statuses.get(name, ""), child, worker)
                found_results[name] = replace(result, skipped_places=skipped_cases(case.findtext("system-out") or ""))
        absent = [Result(test, "not_run", note="ctest did not run it") for test in tests if test not in found_results]
        return [*found_results.values(), *absent]

    def _result(self, case: ElementTree.Element, status: str, child: Child, worker: Worker) -> Result:
        name, state = case.get("name", ""), case.get("status")
        seconds = float(case.get("time") or 0)
        output = evidence.stored((case.findtext("system-out") or "").strip())
        skip = case.find("skipped")
        reason = "" if skip is None else skip.get("message", "")
        if state == "run":
            return Result(name, "passed", seconds, device=worker.device)
        if state == "disabled" or reason.startswith("SKIP_"):
            return Result(name, "skipped", seconds, note=reason or "Disabled", device=worker.device)
        if reason.startswith("Fixture dependency failed"):
            return Result(name, "not_run", note=evidence.stored(output or reason, evidence.MAX_NOTE))
        if state == "notrun":  # The change may be why its program was not built.
            failure = self._failure(output if reason in output else f"{reason}\n{output}", child, worker)
        elif status == "Timeout":
            limit = self._listing.timeout(name) or self._suite.test_timeout
            failure = self._failure(f"Timeout: the test ran past {limit:g} s", child, worker, "timeout", output)
        elif status and not status.startswith(_ORDINARY):
            death = status.removesuffix("***Exception:").removeprefix("Exception:").strip()
            failure = self._failure(f"Process died with {_SIGNALS.get(death, death)}", child, worker, "crash", output)
        else:
            why = status.removeprefix("Failed").strip()
            failure = self._failure(f"{output}\n{why}".strip() or "The test failed, and wrote nothing", child, worker)
        return Result(name, "failed", seconds, (failure,), device=worker.device)

    def _no_report(self, child: Child, worker: Worker, code: int | None) -> Failure:
        log = evidence.excerpt(child.log).strip()
        if code is None:
            return self._failure("Timeout: ctest ran past its limit", child, worker, "timeout", log)
        if code < 0:
            return self._failure(ending(code), child, worker, "crash", log)
        return self._failure(log or ending(code), child, worker)

    @staticmethod
    def _failure(text: str, child: Child, worker: Worker, ended: Ended = "", output: str = "") -> Failure:
        return Failure(text, output, ended=ended, runner=runner_name(), device=worker.device, process=child.name)

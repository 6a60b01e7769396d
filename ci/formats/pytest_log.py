"""Reads the console output of one pytest session."""

import re
import sys
from collections import Counter, defaultdict

from msgspec.structs import replace

from ci.formats import pytest_lines
from ci.formats.pytest_failures import FailureOutput, FailureSection, FinalFailure, failures_in, in_order, retried_in
from ci.formats.pytest_lines import FILE, NamedTests
from ci.formats.repeats import informative
from ci.formats.session import STEP_END, LogResults, Session, Tail, on_own_lines
from ci.model import Failure, Result
from ci.text.shorten import Excerpt

_FIRST_COUNT = r"\d+ (?:failed|passed|skipped|deselected|xfailed|xpassed|warnings?|errors?|subtests|rerun)"
_COUNTS = rf"(?:{_FIRST_COUNT}|no tests (?:ran|collected)|[\d/]+ tests? collected)[a-z0-9, ()]{{0,300}}"
_CLOSING = rf"{_COUNTS} in [0-9.]+(?:s| seconds)(?: \([a-z0-9:, ]+\))?"
_DOTS = r"(?:[^ \n]+\.py )?[.sFExXRu][.sFExXRu,-]* +\[ *\d+%\]"
_PARTS = {
    "FAILURES": "failures",
    "ERRORS": "failures",
    "short test summary info": "summary",
    "rerun test summary info": "reruns",
    "slowest": "durations",
    "warnings summary": "other",
    "PASSES": "other",
    "XPASSES": "other",
    "XFAILURES": "other",
    "RERUNS": "retried",
    "tests coverage": "other",
}
_TEST_TITLE = r"(?:ERROR collecting .+|[^ \n]+\.py|(?:ERROR at \w+ of )?(?:\w+\.)*test\w*(?:[\[ ].*)?)"

OPENER = (
    r"=+ (?:test session starts|FAILURES|ERRORS|short test summary info) =+ *$"
    rf"|(?:=+ )?{_CLOSING}(?: =+)? *$|_{{3,}} {_TEST_TITLE} _+ *$|{_DOTS}|{pytest_lines.OPENER}"
)

_COLLECTED = re.compile(r"\n(?:collecting \.\.\. )?collected (\d{1,9}) items?(.*)|\n\d+ workers? \[(\d{1,9}) items?\]")
_ROOTDIR = re.compile(r"\nrootdir: (.+?)(?:, (?:configfile|inifile).*)?$", re.MULTILINE)
_RETRY = re.compile(r"\n(?:run-last-failure: rerun previous|stepcurrent: skipping \d+ already run items)")
_CONTINUES = re.compile(r"continuing with the rest of the tests")  # run_test.py, once it has retried a test
_XDIST = re.compile(r"\n(?:\[gw\d|gw0 [I\[]|bringing up nodes|created: \d+/\d+ worker)")
_PERCENT = re.compile(r"\n[.sFExXRu,-]+ +\[ *(\d{1,3})%\]")
_FAILING_FILE = re.compile(r"\n([^ \n]+\.py) [.sxXRu,-]*[FE][.sFExXRu,-]*(?= +\[|$)", re.MULTILINE)
_LINE_ENTRY = re.compile(r"\n(?:[A-Z]:)?[^\n:]+\.py:\d+: (.*)")
_NAMING_LINE = re.compile(rf"\n(?:\[gw\d+\] |(?:(?:PASSED|FAILED|ERROR) )?{FILE}::|replacing crashed worker).*")
_REFUSED = re.compile(r"\nERROR: .*")  # on standard error, so it may stand inside the session
_COUNT = re.compile(r"(\d{1,12}) ([a-z]+)")


class PytestSession(Session):
    """Follows pytest through its parts: progress, tracebacks, the short summary and the closing counts."""

    program = "pytest"
    landmarks = re.compile(
        rf"\n(?=[-=_!#\[In0-9])(?:(?:=+ )?(?P<closing>{_CLOSING})(?: =+)?"
        r"|=+ (?P<part>[^\n=]+) =+"
        r"|_+ (?P<title>(?!_ ).+) _+"
        r"|-+ (?P<capture>Captured \w+|generated xml file:) .*-"
        r"|!+ (?P<stop>.+) !+"
        r"|\[(?P<down>gw\d+)\] node down: .*"
        r"|(?P<internal>INTERNALERROR>).*"
        rf"|(?P<step_end>{STEP_END})) *$",
        re.MULTILINE,
    )

    def __init__(self, log: LogResults, before: str) -> None:
        """`before` is the text that led up to the session, which in an excerpt may be the end of a traceback."""
        super().__init__(log)
        self._number = log.sessions
        self._retry = "\nRetrying single test..." in before[-2000:]
        if _CONTINUES.search(before[-2000:]):
            log.stops.clear()
        elif not self._retry:
            log.settle_stops()
        self._named = NamedTests(log)
        self._output = FailureOutput(before)
        self._part = "progress"
        self._parts_seen: set[str] = set()
        self._begun = False
        self._quiet = True  # it had no heading
        self._nested = 0  # sessions open inside a test's captured output
        self._section: FailureSection | None = None
        self._texts: dict[str, Excerpt] = {}  # of the section: "text", "stdout", "stderr"
        self._stream = "text"
        self._recent = Tail()
        self._internal = Excerpt()
        self._header = ""
        self._percent = 0
        self._counts: Counter[str] = Counter()
        self._stopped = ""

    def lines(self, text: str) -> None:
        self._begun = True
        if self._part == "progress":
            self._read_progress(text)
        elif self._part == "summary":
            self._named.read_summary(text)
        elif self._part == "reruns":
            self._named.read_reruns(text)
        elif self._part == "durations":
            self._named.read_durations(text)
        elif self._section:
            self._texts.setdefault(self._stream, Excerpt()).add(text)
        elif self._part == "failures":
            self._read_untitled(text)

    def landmark(self, mark: re.Match[str]) -> bool:
        kind = mark.lastgroup or ""
        value = mark[kind]
        if self._is_a_tests_output(kind, value, mark[0]):
            self.lines(mark[0])
        elif value == "test session starts":
            if self._begun:
                return False
            self._quiet, self._output.before = False, ""
        elif kind == "closing":
            self._close(mark[0])
        elif kind == "part":
            self._enter(value, mark[0])
        elif kind == "title":
            self._open_section(value, mark[0])
        elif kind == "capture":
            self._capture(value, mark[0])
        elif kind == "stop":
            self._stop(value)
        elif kind == "down":
            self._note_death(value)
        else:
            self._internal.add(mark[0].replace("INTERNALERROR> ", "", 1))
        self._begun = True
        return True

    def _is_a_tests_output(self, kind: str, value: str, line: str) -> bool:
        """A test may run pytest itself, and then its captured output holds a whole session."""
        if self._nested:
            self._nested += (value == "test session starts") - (kind == "closing")
            return True
        if self._stream == "text":
            return False
        if kind == "part" and (value == "test session starts" or value in self._parts_seen):
            self._nested = 1
            return True
        return kind == "internal" or (kind == "closing" and not self._quiet and not line.startswith("\n="))

    def _read_progress(self, text: str) -> None:
        self._recent.add(text)
        self._header += text[: max(0, 20_000 - len(self._header))]
        self._named.read_progress(text)
        if len(self._output.failing_files) < 2 and ".py " in text:
            self._output.failing_files.update(_FAILING_FILE.findall(text))
        if self._quiet:
            for percent in map(int, _PERCENT.findall(text)):
                if percent < self._percent:  # `-q` prints no heading, so only this shows that one session died
                    self.gap("the output of pytest has no closing summary: it died, or the log was cut")
                self._percent = percent

    def _read_untitled(self, text: str) -> None:
        start = 0
        for entry in _LINE_ENTRY.finditer(text):
            self._texts.setdefault(self._stream, Excerpt()).add(text[start : entry.start()])
            before = self._texts.get("text", Excerpt()).text()
            start, self._texts, self._stream = entry.end(), {}, "text"
            if self.log.takes_failures(len(self._output.untitled)):
                whole = before[before.rfind("\nE   ") :] if "\nE   " in before else entry[1]
                self._output.untitled.append((entry[1][:300], self.log.kept(whole)))
        self._texts.setdefault(self._stream, Excerpt()).add(text[start:])

    def _enter(self, title: str, line: str) -> None:
        if title.startswith("xdist: "):  # it gave up replacing crashed workers
            self._stop(title)
        elif part := next((part for start, part in _PARTS.items() if title.startswith(start)), None):
            self._end_section()
            self._part = part
            self._parts_seen.add(title)
        else:
            self.lines(line)

    def _open_section(self, title: str, line: str) -> None:
        in_excerpt = self._part == "progress" and self._quiet and re.fullmatch(_TEST_TITLE, title)
        if in_excerpt or title.startswith("ERROR collecting "):
            self._part = "failures"
        untitled = not self._section and (self._stream != "text" or self._output.untitled)
        if (
            self._part not in ("failures", "retried")
            or untitled
            or (len(line) < 40 and not re.fullmatch(_TEST_TITLE, title))
        ):
            self.lines(line)
            return
        self._end_section()
        self._section = FailureSection(title[:4000])

    def _capture(self, what: str, line: str) -> None:
        if self._part == "progress":  # pytest-timeout prints the captured output as it kills the process
            self.lines(line)
        elif what.startswith("generated"):
            self._end_section()
        else:
            self._stream = "stderr" if what.endswith("stderr") else "stdout"

    def _end_section(self) -> None:
        sections = self._output.retried if self._part == "retried" else self._output.sections
        if self._section and self.log.takes_failures(len(sections)):
            texts = {stream: self.log.kept(excerpt.text()) for stream, excerpt in self._texts.items()}
            sections.append(FailureSection(self._section.title, **texts))
        self._section, self._texts, self._stream = None, {}, "text"

    def _stop(self, why: str) -> None:
        if re.match(r"Interrupted|KeyboardInterrupt|stopping after|xdist|_pytest\.outcomes\.Exit|Exit: ", why):
            self._stopped = self._stopped or why[:200]
            self._end_section()
            self._part = "other" if self._part == "summary" else self._part

    def _note_death(self, worker: str) -> None:
        """A worker's last words go straight to the terminal, among the other workers' progress."""
        words = _NAMING_LINE.sub("", on_own_lines(self._recent.text()[-30_000:]))
        self._recent = Tail()
        start = max(words.rfind("Fatal Python error: "), words.rfind("Windows fatal exception: "))
        if start < 0 and (timeout := re.search(r"\+{3,80} Timeout \+{3}", words)):
            start = timeout.start()
        self._output.dying_words[worker] = self.log.kept(words[start:]) if start >= 0 else ""

    def _close(self, line: str) -> None:
        self.closed = True
        self._counts.update({word.removesuffix("s"): int(count) for count, word in _COUNT.findall(line)})
        if took := re.search(r" in (\d{1,9}(?:\.\d+)?)", line):
            self.log.seconds += float(took[1])

    def finish(self) -> None:
        self._end_section()
        if rootdir := _ROOTDIR.search(self._header):
            self._output.rootdir = rootdir[1].strip().replace("\\", "/")
        counted = self._counts["failed"] + self._counts["error"]
        found = failures_in(self._named, self._output, counted if self.closed else None)
        self.failed = bool(found)
        self._record(found, all_found=self.closed and len(found) >= counted)
        if internal := self._internal.text():
            self.gap("pytest stopped with an internal error")
            self.last_words = internal
        elif not self.closed:
            self._died()
        elif not self._named.tests and (refused := _REFUSED.search(self._header)):
            self.last_words = refused[0]
        if self.closed:
            self._reconcile(found, counted)

    def _died(self) -> None:
        words = self._recent.text() if self._part == "progress" else ""
        running = "" if _XDIST.search(self._header) or self._part != "progress" else self._named.running
        last = max(_NAMING_LINE.finditer(words), key=re.Match.start, default=None)
        if last and running:
            words = words[last.start() + 1 + len(running) :].lstrip(" ")
        elif last and not _XDIST.search(self._header):
            words = words[last.end() :]
        self.cut_short(running, words, self._retry)

    def _record(self, found: list[FinalFailure], all_found: bool) -> None:
        named = self._named
        failures: defaultdict[str, list[Failure]] = defaultdict(list)
        for one in found:
            failures[one.test].append(one.failure)
            named.tests.setdefault(one.test, "")
        reruns = retried_in(named, self._output)
        for test in reruns:
            named.tests.setdefault(test, None if all_found else "")
        retry, shared = self._retry or bool(_RETRY.search(self._header)), bool(_XDIST.search(self._header))
        for test, state in named.tests.items():
            note = sys.intern(state[1:]) if state else ""
            result = Result(test, "skipped" if state else "passed", named.seconds.get(test, 0.0), (), note)
            if test in failures or test in reruns:
                tried = [replace(one, attempt=at) for at, one in enumerate(reruns.get(test, [])[:100], 1)]
                final = [replace(one, attempt=len(tried) + 1) for one in in_order(failures.get(test, []))]
                placed = informative(
                    [replace(one, process=self._process(one.process, shared)) for one in tried + final]
                )
                result = Result(test, "failed" if final or state is not None else "passed", result.seconds, placed)
            self.log.add(result, retry)

    def _process(self, worker: str, shared: bool) -> str:
        """Each session has its own `gw0`."""
        name = worker or ("" if shared else "pytest")
        return f"{name} of session {self._number}" if name and self._number > 1 else name

    def _reconcile(self, found: list[FinalFailure], counted: int) -> None:
        """Compares the closing counts, which are of reports, with the tests that were named."""
        tests, counts = self._named.tests, self._counts
        decided = {one.test for one in found if one.failure.phase != "teardown" and not one.of_subtest}
        failed = {one.test for one in found}
        named_passes = sum(state is None for state in tests.values())
        named_skips = sum(map(bool, tests.values()))
        # pytest also counts as passed a test that failed only in its teardown or in a subtest of unittest.
        passed = counts["passed"] + counts["xpassed"] - named_passes - sum(tests[t] == "" for t in failed - decided)
        skipped = counts["skipped"] + counts["xfailed"] - named_skips
        selected = self._selected()
        uncollected = sum(one.failure.phase == "collect" for one in found)
        ran = len(tests) - uncollected + max(passed, 0) + max(counted - len(found), 0)
        if selected is not None and counts["subtest"]:  # skipped subtests are counted among the skipped tests
            skipped = min(skipped, selected - ran)
        self.count_unnamed(passed, skipped, counted - len(found))
        if self._stopped and (selected is None or ran + max(skipped, 0) < selected):
            self.log.stops[f"pytest stopped before it had run every test: {self._stopped}"] = None
        if (hidden := counts["rerun"] - sum(map(len, self._named.reruns().values()))) > 0:
            self.log.warnings[f"pytest ran {hidden:,} failed attempts again without naming them; use -v"] = None

    def _selected(self) -> int | None:
        """How many tests the session meant to run, with the files that it skipped whole."""
        collected = _COLLECTED.search(self._header)
        if not collected:
            return None
        more = {word: int(count) for count, word in _COUNT.findall(collected[2] or "")}
        return int(collected[1] or collected[3]) - more.get("deselected", 0) + more.get("skipped", 0)

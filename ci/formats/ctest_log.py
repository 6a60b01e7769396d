"""Reads the console output of one ctest run."""

import re
from collections import defaultdict

from msgspec.structs import replace

from ci.formats.junit_case import ctest_failure
from ci.formats.session import STEP_END, LogResults, Session
from ci.model import Result
from ci.text.shorten import Excerpt

_STATUS = r"(?:   Passed|\*\*\*[A-Z]|[A-Z][a-z ]{1,40}\*\*\*Exception)"
_ENDED = r" *(?:\d+/\d+ +)?Test +#"
_COUNTS = r"\d+% tests passed(?:, (?P<failed>\d{1,9}) tests? failed)? out of (?P<total>\d{1,9})"
_LIST = r"The following tests FAILED:"

OPENER = (
    rf"Test project [/A-Z]|{_ENDED}\d+: .{{1,1000}}?[. ]{_STATUS}"
    rf"|\d+% tests passed(?:, \d+ tests? failed)? out of \d|{_LIST}"
)

_LISTED = re.compile(r"\n[\t ]*\d+ - (.+?) \(([^()\n]+(?:\(.{0,40}\))?)\).*")
_CLOSING_LINES = re.compile(
    r"(?:\n(?:\t.*| *\d+ - .*|The following tests .*|Total Test time .*|\w+ Time Summary:|.* = +[0-9.]+ sec\*proc .*"
    r"|Errors while running CTest|Output from these tests .*|Use \"--rerun-failed .*|) *$)*",
    re.MULTILINE,
)
_NUMBER = re.compile(r"\n(\d+): ")
_NUMBERED = re.compile(r"\n(\d+): (.*)")
_PREAMBLE = re.compile(r"\nTest timeout computed to be: .*")  # ends what `-V` says before a test's output
_SECONDS = re.compile(r"(\d{1,9}\.\d+) sec *$")
_WHY_NOT_RUN = re.compile(r"(?:Unable to find (?:executable|required file)|Failed test dependencies): .*")


class CtestSession(Session):
    """Follows ctest's line for each test, the output around it, and the closing counts with their lists."""

    program = "ctest"
    landmarks = re.compile(
        rf"\n(?: *Start +(?P<started>\d+): (?P<start>.+)|{_ENDED}(?P<number>\d+): (?P<test>.{{1,1000}}?) \.{{0,1000}}"
        rf"(?P<status>{_STATUS}.*)|(?P<counts>{_COUNTS})|(?P<list>{_LIST}|Errors while running CTest)"
        rf"|(?P<project>Test project [/A-Z].*)|test \d+|The following tests passed:|(?P<step_end>{STEP_END})) *$",
        re.MULTILINE,
    )

    def __init__(self, log: LogResults, before: str) -> None:
        """`before` is the text that led up to the session, which in an excerpt may be its first test's output."""
        super().__init__(log)
        self._before = before
        self._results: dict[str, Result] = {}
        self._running: dict[str, str] = {}  # number -> test
        self._numbered: defaultdict[str, Excerpt] = defaultdict(Excerpt)  # `-V` puts a test's number before its lines
        self._output = Excerpt()
        self._failing: tuple[Result, str, str] | None = None  # with its status and earlier output; more may follow
        self._begun = False
        self._listing = False
        self._listed_failures = False
        self._counts: tuple[int, int] | None = None

    def feed(self, text: str, start: int) -> int | None:
        """The lists after the counts have no last line, so the session ends at the first line of another kind."""
        if not self._listing:
            end = super().feed(text, start)
            if not self._listing or end is None:
                return end
            start = end
        lists = _CLOSING_LINES.match(text, start)
        assert lists
        self._read_lists(lists[0])
        return lists.end() if lists.end() < len(text) else None

    def lines(self, text: str) -> None:
        self._output.add(text)
        numbers = set(_NUMBER.findall(text)) if self._running else set()
        if len(numbers) == 1:
            pieces = [(number, text.replace(f"\n{number}: ", "\n")) for number in numbers]
        else:
            pieces = [(number, f"\n{line}") for number, line in _NUMBERED.findall(text)] if numbers else []
        for number, piece in pieces:
            if number in self._running and (number in self._numbered or len(self._numbered) < 300):
                self._numbered[number].add(piece)

    def landmark(self, mark: re.Match[str]) -> bool:
        if mark["project"] and self._begun:
            return False
        output = self._end_output()
        if mark["start"] and len(self._running) < 10_000:
            self._running[mark["started"]] = mark["start"].rstrip()
        elif mark["test"]:
            numbered = self._numbered.pop(mark["number"], None)
            self._running.pop(mark["number"], None)
            earlier = output if self._begun else self._before
            earlier = _PREAMBLE.split(numbered.text(), 1)[-1] if numbered else earlier
            self._ended(mark["test"], mark["status"], earlier)
        elif mark["counts"]:
            self._counts = int(mark["failed"] or 0), int(mark["total"])
        self._begun = True
        self._listing = self.closed = bool(mark["counts"] or mark["list"])
        self._listed_failures = mark["list"] == _LIST
        return True

    def _end_output(self) -> str:
        """The lines since the last landmark, unless they are the output of a failed test."""
        output, self._output = self._output.text(), Excerpt()
        if not self._failing:
            return output
        (result, status, earlier), self._failing = self._failing, None
        failure = ctest_failure(status, output if output.strip() else earlier)
        before = self._results[result.test].failures[-19:] if result.test in self._results else ()
        failure = replace(failure, text=self.log.kept(failure.text), attempt=before[-1].attempt + 1 if before else 1)
        self._results[result.test] = replace(result, failures=(*before, failure))
        return ""

    def _ended(self, test: str, status: str, earlier: str) -> None:
        took = _SECONDS.search(status)
        seconds = float(took[1]) if took else 0.0
        status = " ".join(status[: took.start() if took else None].replace("***Exception:", " ").split()).lstrip("*")
        if status == "Passed":
            if test in self._results or self.log.has_room(len(self._results)):
                failures = self._results[test].failures if test in self._results else ()  # --repeat until-pass
                self._results[test] = Result(test, "passed", seconds, failures)
        elif status in ("Skipped", "Not Run (Disabled)"):
            if self.log.has_room(len(self._results)):
                self._results.setdefault(test, Result(test, "skipped", note=status))
        elif status.startswith("Not Run"):
            why = _WHY_NOT_RUN.search(earlier)
            self._results[test] = Result(test, "not_run", note=why[0][:1000] if why else status)
        elif self.log.takes_failures(0):
            self._failing = Result(test, "failed", seconds), status, earlier

    def _read_lists(self, text: str) -> None:
        """Takes the failed tests from the closing list, for a log whose start was cut."""
        _, heading, listed = text.partition(_LIST)
        self._listed_failures |= bool(heading)
        for test, status in _LISTED.findall(listed if heading else text) if self._listed_failures else ():
            if test not in self._results:
                self._ended(test, status, "")
                self._end_output()

    def finish(self) -> None:
        last_words = self._end_output()
        results = self._results.values()
        for result in results:
            self.log.add(result)
        failed = sum(result.outcome in ("failed", "not_run") for result in results)
        self.failed = bool(failed)
        if missing := [result.test for result in results if result.outcome == "not_run"]:
            self.gap(f"ctest could not run {len(missing):,} of its tests, such as {missing[0]}")
        if self._counts:
            counted, total = self._counts
            named = sum(result.note != "Not Run (Disabled)" for result in results)
            self.count_unnamed(total - named - max(counted - failed, 0), 0, counted - failed)
        else:
            self.closed = False
            self.cut_short("", last_words)
        for test in self._running.values():
            self.log.add(Result(test, "not_run", note="the output ends while this test runs"))

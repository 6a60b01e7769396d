"""The lines in which pytest names a test and its outcome: `-v` progress, xdist's, and the short summary."""

import re
import sys
from dataclasses import dataclass, field

from ci.formats.nodeid import from_any_folder, with_slashes
from ci.formats.session import LogResults

FILE = r"(?:[A-Z]:)?[^ \n:]*\.[a-z]+"
_NAME = rf"(?:{FILE}|)::[^ \n\[]+"
_WORD = r"PASSED|SKIPPED|FAILED|ERROR|XFAIL|XPASS|RERUN|\('RERUN', [^)\n]*\)|SUBFAIL(?:ED)?"
_SUBTEST = r"(?:\[.{0,300}?\] ?)?(?:\(.{0,300}?\))?"
_EARLY_SUBTEST = r"(?:[\[(].{0,300}?[\])] (?=SUBFAIL))?"  # pytest-subtests puts it before the word
_TOOK = r"(?:\[[0-9.]+s\] )?"  # PyTorch's conftest.py adds the duration
_WORKER = r"\[gw\d+\] (?:\[[ 0-9%/]+\] )?"
_ORIGIN = r"(?:<- [^ \n]+ )?"

OPENER = (
    rf"{FILE}::[^ \n\[]+(?:\[.*?\])? {_ORIGIN}(?:{_WORD})\b"
    rf"|(?:{_WORKER})?(?:PASSED|FAILED|ERROR) {_TOOK}{FILE}::[^ \n]"
)
# Nearly all progress lines are of this kind: a test starts, passes or is skipped, and its id holds no space.
_PLAIN = re.compile(
    r"\n(?:\[gw\d+\] \[[ 0-9]+%\] (PASSED|SKIPPED) )?([^ \n:\\]+(?<=\.py)::[^ \n]+)"
    r"(?: (PASSED|SKIPPED)(?: \[(\d{1,9}\.\d+)s\])?(?: \((.{0,1000})\))?)? *(?:\[[ 0-9]+%\])?$",
    re.MULTILINE,
)
_PROGRESS = re.compile(
    rf"\n(?=\[gw|[A-Z(][A-Z':]|[^ \n:]*::)"  # turns other lines down at once
    rf"(?:(?P<test>{_NAME}(?:\[.*?\])?) {_ORIGIN}(?P<word>{_WORD})(?=[ \[(]|$)(?P<rest>.*)"
    rf"|(?:(?P<worker>{_WORKER}))?{_EARLY_SUBTEST}(?P<verb>{_WORD}){_SUBTEST} {_TOOK}"
    rf"(?P<subject>{_NAME}(?:\[.*?\](?= - | <- | *$))?)(?: <- [^ \n]+)?(?: - (?P<message>.*)| *$)"
    rf"|(?P<started>{_NAME}(?:\[.*?\](?= |$))?)(?= |$)"
    rf"|(?P<alone>{_WORD})(?: \(.*\))?(?: +\[[ 0-9%/.s]+\])* *$)",
    re.MULTILINE,
)
_SUMMARY = re.compile(
    rf"\n{_EARLY_SUBTEST}(?P<word>{_WORD}){_SUBTEST} {_TOOK}(?:\[\d+\] .*"
    r"|(?P<test>(?:[A-Z]:)?[^\n:\[]{0,500}::[^ \n\[]+(?:\[.*?\](?= - | *$))?|[\w./\\-]+)"
    r"(?: - (?P<message>.*)| *$))",
    re.MULTILINE,
)
_RERUN = re.compile(rf"\n(RERUN|PASSED|FAILED|ERROR) ({_NAME}.*)")
_REASON = re.compile(r" *(?:\[[0-9.]+s\] )?\((.*)\)")
_SECONDS = re.compile(r" \[(\d{1,9}\.\d+)s\]")
_DURATION = re.compile(rf"\n(\d{{1,9}}\.\d+)s (?:setup|call|teardown) +({_NAME}.*)")


@dataclass
class FailureLine:
    """One line that says that a test failed."""

    test: str
    word: str  # FAILED, SUBFAILED, ERROR, RERUN, or SUBRERUN for a subtest of an attempt that was run again
    message: str = ""
    worker: str = ""


@dataclass
class NamedTests:
    """The tests that one session names."""

    log: LogResults
    tests: dict[str, str | None] = field(default_factory=dict)  # None: passed; "": failed; else "-" + why skipped
    seconds: dict[str, float] = field(default_factory=dict)
    progress: list[FailureLine] = field(default_factory=list)
    summary: list[FailureLine] = field(default_factory=list)
    listed_reruns: list[FailureLine] = field(default_factory=list)  # each with its traceback, if that is shown
    running: str = ""  # named, and not yet ended
    _continued: FailureLine | None = None
    _subtests: dict[str, list[FailureLine]] = field(default_factory=dict)  # those that failed in a test's last attempt

    def read_progress(self, text: str) -> None:
        """Takes lines printed while tests run."""
        roomy = self.log.has_room(len(self.tests))
        if not self.running and "::" not in text:
            return
        tests, parts = self.tests, _PLAIN.split(text) if ".py::" in text else [text]
        for before, shared, test, word, seconds, reason in zip(*[iter(parts)] * 6, strict=False):
            if before:
                self._read_other_lines(before, roomy)
            word = word or shared
            self.running = "" if word else test
            if word and (roomy or test in tests):
                tests[test] = None if word == "PASSED" else sys.intern(f"-{reason or ''}")
                if seconds:
                    self.seconds[test] = float(seconds)
        self._read_other_lines(parts[-1], roomy)

    def read_summary(self, text: str) -> None:
        """Takes lines of the short summary. Under CI pytest prints whole messages there, over several lines."""
        roomy = self.log.has_room(len(self.tests))
        start = 0
        for line in _SUMMARY.finditer(text):
            self._continue(text[start : line.start()])
            start, self._continued = line.end(), None
            if line["test"] and ("::" in line["test"] or line["word"] == "ERROR"):
                self._continued = self._ended(line["test"], line["word"], line["message"] or "", self.summary, roomy)
        self._continue(text[start:])

    def read_reruns(self, text: str) -> None:
        """Takes lines of pytest-rerunfailures' summary, which may repeat the last attempt too."""
        first, *parts = _RERUN.split(text)
        self._continue(first)
        for word, test, traceback in zip(*[iter(parts)] * 3, strict=True):
            self._continued = None
            if word == "RERUN" and self.log.takes_failures(len(self.listed_reruns)):
                self._continued = FailureLine(with_slashes(test.rstrip()), word, self.log.kept(traceback))
                self.listed_reruns.append(self._continued)

    def reruns(self) -> dict[str, list[FailureLine]]:
        """The attempts of each test that failed and were run again."""
        shown: dict[str, list[FailureLine]] = {}
        for line in self.progress:
            if line.word == "RERUN":
                shown.setdefault(line.test, []).append(line)
        known = {from_any_folder(test): test for test in self.tests} if self.listed_reruns else {}
        listed: dict[str, list[FailureLine]] = {}
        for line in self.listed_reruns:
            test = line.test if line.test in self.tests else known.get(from_any_folder(line.test), line.test)
            listed.setdefault(test, []).append(line)
        for test, lines in shown.items():
            for line, told in zip(lines, listed.get(test, ()), strict=False):
                line.message = told.message
        return shown or listed

    def read_durations(self, text: str) -> None:
        """Takes lines of `--durations`."""
        for seconds, name in _DURATION.findall(text):
            if (test := with_slashes(name.rstrip())) in self.tests or self.log.has_room(len(self.seconds)):
                self.seconds[test] = self.seconds.get(test, 0.0) + float(seconds)

    def _continue(self, text: str) -> None:
        if text and self._continued and 0 < len(self._continued.message) < 4000:
            self._continued.message = self.log.kept(self._continued.message + text[:4000])

    def _read_other_lines(self, text: str, roomy: bool) -> None:
        for line in _PROGRESS.finditer(text):
            self._read_line(line, roomy)

    def _read_line(self, line: re.Match[str], roomy: bool) -> None:
        if line["started"]:
            self.running = with_slashes(line["started"])
        elif line["test"]:
            reason = _REASON.match(line["rest"])
            self._ended(line["test"], line["word"], reason[1] if reason else "", self.progress, roomy)
            if roomy and (took := _SECONDS.match(line["rest"])):
                self.seconds[with_slashes(line["test"])] = float(took[1])
        elif line["subject"]:
            listed = self.progress if line["worker"] else self.summary  # a summary whose heading was cut off
            mention = self._ended(line["subject"], line["verb"], line["message"] or "", listed, roomy)
            if mention and line["worker"]:
                mention.worker = line["worker"][1:].partition("]")[0]
        elif self.running:
            self._ended(self.running, line["alone"], "", self.progress, roomy)

    def _ended(self, test: str, word: str, message: str, listed: list[FailureLine], roomy: bool) -> FailureLine | None:
        test, self.running = with_slashes(test), ""
        if word in ("PASSED", "XPASS", "SKIPPED", "XFAIL"):
            if roomy or test in self.tests:
                note = f"expected failure: {message}".removesuffix(": ") if word == "XFAIL" else message
                self.tests[test] = None if "PASS" in word else f"-{note[:1000]}"
            return None
        if not self.log.takes_failures(len(listed)):
            return None
        self.tests.setdefault(test, "")
        word = "RERUN" if "RERUN" in word else "SUBFAILED" if word.startswith("SUB") else word
        listed.append(FailureLine(test, word, self.log.kept(message) if listed is self.summary else ""))
        if word == "SUBFAILED" and listed is self.progress:
            self._subtests.setdefault(test, []).append(listed[-1])
        for subtest in self._subtests.pop(test, ()) if word == "RERUN" else ():
            subtest.word = "SUBRERUN"
        return listed[-1]

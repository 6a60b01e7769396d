"""The lines in which pytest names a test and its outcome: `-v` progress, xdist's, and the short summary."""

import re
from dataclasses import dataclass, field

from ci.formats.nodeid import with_slashes
from ci.formats.session import Ledger

FILE = r"(?:[A-Z]:)?[^ \n:]*\.[a-z]+"
_NAME = rf"(?:{FILE}|)::[^ \n\[]+"
_WORD = r"PASSED|SKIPPED|FAILED|ERROR|XFAIL|XPASS|RERUN|\('RERUN', [^)\n]*\)|SUBFAIL(?:ED)?"
_SUBTEST = r"(?:\[.{0,300}?\] ?)?(?:\(.{0,300}?\))?"
_TOOK = r"(?:\[[0-9.]+s\] )?"  # PyTorch's conftest.py adds the duration
_WORKER = r"\[gw\d+\] (?:\[[ 0-9%/]+\] )?"
_ORIGIN = r"(?:<- [^ \n]+ )?"

OPENER = (
    rf"{FILE}::[^ \n\[]+(?:\[.*?\])? {_ORIGIN}(?:{_WORD})\b"
    rf"|(?:{_WORKER})?(?:PASSED|FAILED|ERROR) {_TOOK}{FILE}::[^ \n]"
)
# One scan finds every kind of line. Plain passes and skips, which are most, come as whole stretches.
_PLAIN = re.compile(
    rf"\n(?:(?P<passes>(?:[^ \n:]+\.py::[^ \n]+ PASSED *(?:\[[ 0-9]+%\])?(?:\n|\Z))+)"
    rf"|(?P<shared>(?:(?:\[gw\d+\] \[[ 0-9]+%\] PASSED )?[^ \n:]+\.py::[^ \n]+ ?(?:\n|\Z)){{2,}})"
    rf"|(?P<test>{_NAME}(?:\[.*?\])?) {_ORIGIN}(?P<word>{_WORD})(?=[ \[(]|$)(?P<rest>.*)"
    rf"|(?:(?P<worker>{_WORKER}))?(?P<verb>{_WORD}){_SUBTEST} {_TOOK}"
    rf"(?P<subject>{_NAME}(?:\[.*?\](?= - | <- | *$))?)(?: <- [^ \n]+)?(?: - (?P<message>.*)| *$)"
    rf"|(?P<started>{_NAME}(?:\[.*?\](?= |$))?)(?= |$)"
    rf"|(?P<alone>{_WORD})(?: \(.*\))? *{_TOOK}(?:\[[ 0-9%/.s]+\])? *$)",
    re.MULTILINE,
)
_SHARED_PASS = re.compile(r"\] PASSED ([^ \n]+)")
_SUMMARY = re.compile(
    rf"\n(?P<word>{_WORD}){_SUBTEST} {_TOOK}(?:\[\d+\] .*"
    r"|(?P<test>[^\n:\[]*(?::[\\/][^\n:\[]*)?::[^ \n\[]+(?:\[.*?\](?= - | *$))?|[\w./\\-]+)(?: - (?P<message>.*)| *$))",
    re.MULTILINE,
)
_REASON = re.compile(r" *(?:\[[0-9.]+s\] )?\((.*)\)")
_SECONDS = re.compile(r" \[(\d{1,9}\.\d+)s\]")
_DURATION = re.compile(rf"\n(\d{{1,9}}\.\d+)s (?:setup|call|teardown) +({_NAME}.*)")


@dataclass
class Mention:
    """One line that says that a test failed."""

    test: str
    word: str  # FAILED, SUBFAILED, ERROR or RERUN
    message: str = ""
    worker: str = ""


@dataclass
class Roll:
    """The tests that one session names."""

    ledger: Ledger
    tests: dict[str, str | None] = field(default_factory=dict)  # None: passed; "": failed; else "-" + why skipped
    seconds: dict[str, float] = field(default_factory=dict)
    progress: list[Mention] = field(default_factory=list)
    summary: list[Mention] = field(default_factory=list)
    running: str = ""  # named, and not yet ended
    _continued: Mention | None = None

    def read_progress(self, text: str) -> None:
        """Takes lines printed while tests run."""
        roomy = self.ledger.has_room(len(self.tests))
        start = 0
        while line := _PLAIN.search(text, start):
            start = line.end() - 1  # a stretch takes the line end that the next line needs
            if stretch := line["passes"]:
                self._passed([row.partition(" ")[0] for row in stretch.rstrip().split("\n")] if roomy else [])
            elif stretch := line["shared"]:
                self._passed(_SHARED_PASS.findall(stretch) if roomy else [])
                last = stretch.rstrip().rpartition("\n")[2]
                self.running = "" if last.startswith("[") else with_slashes(last)
            else:
                self._read_line(line, roomy)

    def read_summary(self, text: str) -> None:
        """Takes lines of the short summary. Under CI pytest prints whole messages there, over several lines."""
        roomy = self.ledger.has_room(len(self.tests))
        start = 0
        for line in _SUMMARY.finditer(text):
            self._continue(text[start : line.start()])
            start, self._continued = line.end(), None
            if line["test"] and ("::" in line["test"] or line["word"] == "ERROR"):
                self._continued = self._ended(line["test"], line["word"], line["message"] or "", self.summary, roomy)
        self._continue(text[start:])

    def read_durations(self, text: str) -> None:
        """Takes lines of `--durations`."""
        for seconds, name in _DURATION.findall(text):
            if (test := with_slashes(name.rstrip())) in self.tests or self.ledger.has_room(len(self.seconds)):
                self.seconds[test] = self.seconds.get(test, 0.0) + float(seconds)

    def _continue(self, text: str) -> None:
        if text and self._continued and 0 < len(self._continued.message) < 4000:
            self._continued.message = self.ledger.kept(self._continued.message + text[:4000])

    def _passed(self, tests: list[str]) -> None:
        if "\\" in "".join(tests):
            tests = [with_slashes(test) for test in tests]
        self.tests.update(dict.fromkeys(tests))
        self.running = ""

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

    def _ended(self, test: str, word: str, message: str, listed: list[Mention], roomy: bool) -> Mention | None:
        test, self.running = with_slashes(test), ""
        if word in ("PASSED", "XPASS", "SKIPPED", "XFAIL"):
            if roomy or test in self.tests:
                note = f"expected failure: {message}".removesuffix(": ") if word == "XFAIL" else message
                self.tests[test] = None if "PASS" in word else f"-{note[:1000]}"
            return None
        if not self.ledger.takes_failures(len(listed)):
            return None
        self.tests.setdefault(test, "")
        word = "RERUN" if "RERUN" in word else "SUBFAILED" if word.startswith("SUB") else word
        listed.append(Mention(test, word, self.ledger.kept(message) if listed is self.summary else ""))
        return listed[-1]

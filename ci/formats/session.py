"""What the readers of pytest's, unittest's and ctest's console output share."""

import re
from abc import ABC, abstractmethod
from collections import Counter, deque
from typing import ClassVar

from msgspec.structs import replace

from ci.formats import repeats
from ci.model import Failure, Outcome, Result
from ci.text.shorten import LIMIT, clip

MAX_NAMED = 250_000  # passed and skipped tests of one log; further ones are only counted
MAX_FAILED = 100_000
MAX_FAILURES_OF_A_TEST = 20
MAX_GAPS = 20
STEP_END = r"##\[(?:error\]Process completed with exit code|group\]Run ).*"

_TEXT_ROOM = ((48 << 20, LIMIT), (64 << 20, 2000))  # while less than this is held, a text may be this long
_LAST_ROOM = 200
_FATAL = re.compile(
    r"Fatal Python error: |Windows fatal exception: |Segmentation fault|\(core dumped\)"
    r"|Received signal: SIG|Got exit code -\d"
)
_TIMED_OUT = re.compile(r"\+{3} Timeout \+{3}|Command took >\d+min")
_AFTER_PROGRESS = re.compile(r"(?<!\n)(?:Fatal Python error|Windows fatal exception): ")


def on_own_lines(text: str) -> str:
    """Moves each of Python's fatal errors off the line of progress that it was printed into."""
    return _AFTER_PROGRESS.sub(r"\n\g<0>", text)


class LogResults:
    """All that the sessions of one log have shown, in bounded memory."""

    def __init__(self) -> None:
        self.results: dict[str, Result] = {}
        self.failing: set[str] = set()  # the tests that no later attempt has made good
        self.unnamed: Counter[Outcome] = Counter()
        self.gaps: dict[str, None] = {}
        self.stops: dict[str, None] = {}  # gaps, unless a launcher goes on with the tests that are left
        self.warnings: dict[str, None] = {}
        self.sessions = 0
        self.seconds = 0.0
        self._held = 0
        self._failed = 0

    def settle_stops(self) -> None:
        """Turns the early stops so far into gaps, as no session has taken up their tests."""
        if len(self.gaps) < MAX_GAPS:
            self.gaps.update(self.stops)
        self.stops.clear()

    def has_room(self, pending: int) -> bool:
        """Whether more passed and skipped tests can be kept by name, beside those that a session holds."""
        if len(self.results) + pending < MAX_NAMED:
            return True
        self.warnings[f"the log names over {MAX_NAMED:,} tests; further ones that did not fail are only counted"] = None
        return False

    def takes_failures(self, pending: int) -> bool:
        """Whether more failures can be kept, beside those that a session holds."""
        if self._failed + pending < MAX_FAILED:
            return True
        self.gaps[f"the log is over the limit of {MAX_FAILED:,} failures"] = None
        return False

    def kept(self, text: str) -> str:
        """`text`, clipped to the room that is left."""
        room = next((room for most, room in _TEXT_ROOM if self._held < most), _LAST_ROOM)
        if room < min(len(text), LIMIT):
            self.warnings["the log holds so much failure text that later failures were shortened"] = None
        text = clip(text.strip("\n").rstrip(), room)
        self._held += len(text)
        return text

    def add(self, result: Result, retry: bool = False) -> None:
        """Records a test. Only in a session that is a `retry` does a pass make good an earlier failure."""
        earlier = self.results.get(result.test)
        self._failed += bool(result.failures and not (earlier and earlier.failures))
        if earlier is None:
            self.results[result.test] = result
        elif earlier != result:
            self.results[result.test] = self._bounded(_merged(earlier, result, retry))
        if self.results[result.test].outcome in ("failed", "not_run"):
            self.failing.add(result.test)
        elif earlier:
            self.failing.discard(result.test)

    def _bounded(self, result: Result) -> Result:
        if len(result.failures) <= MAX_FAILURES_OF_A_TEST:
            return result
        dropped = result.failures[MAX_FAILURES_OF_A_TEST - 1 : -1]
        self._held -= sum(len(failure.text) + len(failure.stdout) + len(failure.stderr) for failure in dropped)
        return replace(result, failures=(*result.failures[: MAX_FAILURES_OF_A_TEST - 1], result.failures[-1]))


def _merged(earlier: Result, later: Result, retry: bool) -> Result:
    if not (retry and earlier.failures and later.outcome in ("passed", "failed")):
        return repeats.duplicates([earlier, later])
    before = earlier.failures[-1].attempt
    failures = (replace(failure, attempt=before + failure.attempt) for failure in later.failures)
    return replace(later, failures=(*earlier.failures, *failures))


class Tail:
    """The last lines of a text that arrives in pieces."""

    def __init__(self, limit: int = 4 * LIMIT) -> None:
        self._limit = limit
        self._pieces: deque[str] = deque()
        self._size = 0

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._size += len(piece)
        while self._size - len(self._pieces[0]) > self._limit:
            self._size -= len(self._pieces.popleft())

    def text(self) -> str:
        text = "".join(self._pieces)
        return text if len(text) <= self._limit else text[max(text.rfind("\n", 0, -self._limit), 0) :]


class Session(ABC):
    """One run of a test program. It sees its landmark lines one by one, and the lines between them in bulk."""

    program: ClassVar[str]
    landmarks: ClassVar[re.Pattern[str]]

    def __init__(self, log: LogResults) -> None:
        self.log = log
        self.closed = False  # its summary was seen
        self.failed = False
        self.after = ""  # the end of the text of a session that was not closed
        self.last_words = ""  # of a session that was not closed, unless they were laid at a test's door
        log.sessions += 1

    def feed(self, text: str, start: int) -> int | None:
        """Reads plain lines from `start`. Gives where the session ended, or None if it goes on."""
        for mark in self.landmarks.finditer(text, start):
            if mark.start() > start:
                self.lines(text[start : mark.start()])
            start = mark.end()
            if mark.lastgroup == "step_end" or not self.landmark(mark):
                return mark.start()
            if self.closed:
                return start
        if start < len(text):
            self.lines(text[start:])
        return None

    @abstractmethod
    def lines(self, text: str) -> None:
        """Takes the lines between two landmarks."""

    @abstractmethod
    def landmark(self, mark: re.Match[str]) -> bool:
        """Takes a landmark. False where it starts another session."""

    @abstractmethod
    def finish(self) -> None:
        """Writes the session into the log."""

    def gap(self, cause: str) -> None:
        if len(self.log.gaps) < MAX_GAPS:
            self.log.gaps[cause] = None

    def count_unnamed(self, passed: int, skipped: int, failed: int) -> None:
        """Records the tests that the summary counts beyond those that were named."""
        counts: dict[Outcome, int] = {"passed": passed, "skipped": skipped, "failed": failed}
        self.log.unnamed.update({outcome: count for outcome, count in counts.items() if count > 0})
        if failed > 0:
            self.failed = True
            self.gap(f"{self.program}'s summary counts {failed:,} more failed than the log names")

    def cut_short(self, running: str, last_words: str, retry: bool = False) -> None:
        """Records that the session has no summary. If it died in a test, that test takes the blame."""
        self.log.stops[f"the output of {self.program} has no closing summary: it died, or the log was cut"] = None
        self.after = last_words[-2000:]
        timed_out = _TIMED_OUT.search(last_words)
        if running and (timed_out or _FATAL.search(last_words)):
            failure = Failure(self.log.kept(last_words), ended="timeout" if timed_out else "crash")
            self.log.add(Result(running, "failed", failures=(failure,)), retry)
            self.failed = True
            return
        if running:
            self.log.add(Result(running, "not_run", note="the output ends while this test runs"))
        self.last_words = last_words

"""Reads Python's own tracebacks and pytest's long and short ones, wherever they stand in a text."""

import re
from dataclasses import dataclass
from typing import Literal, NamedTuple

Link = Literal["", "cause", "context", "inside", "member"]

HEADER = "Traceback (most recent call last):"
LINKS: dict[str, Link] = {
    "The above exception was the direct cause of the following exception:": "cause",
    "During handling of the above exception, another exception occurred:": "context",
}
MAX_MESSAGE = 400  # lines
# What is known for an exception by its name alone, with no traceback above it.
TYPE = (
    r"(?:[A-Za-z_]\w{0,60}\.){0,8}(?:_?[A-Z]\w{0,60}(?:Error|Exception|Expired|Failed|Timeout|Group)|Exception"
    r"|KeyboardInterrupt|SystemExit|StopIteration)|Failed|torch\._dynamo\.exc\.\w{1,60}|socket\.(?:gaierror|timeout)"
)
EXCEPTION = re.compile(rf"({TYPE})(?::(?: |$)|$)(.*)")
CARET = re.compile(r" *\^ *")

_PYTEST_ERROR = frozenset({"E  ", "E ", "E"})  # how its lines start
_ANY_EXCEPTION = re.compile(r"((?:[\w<>]{1,80}\.){0,12}(?:_?[A-Z]\w{0,80}|error|gaierror|timeout))(?::(?: |$)|$)(.*)")
_LOG_LEVELS = frozenset({"INFO", "DEBUG", "WARNING", "WARN", "ERROR", "Warning", "Hint", "Note", "Traceback", "error"})
_NATIVE_FRAME = re.compile(r'File "([^"]{1,1000})", line (\d{1,9})(?:, in (.*)|$)')
_PYTEST_FRAME = re.compile(r"((?:[A-Za-z]:)?[^:]{1,1000}\.\w{1,5}|<[^>]{1,100}>):(\d{1,9}):(?: in (\S+)| [\w.]*|)$")
_DEFINITION = re.compile(r"(?:async )?def (\w+)")
_GUTTER = re.compile(r" *[|+](?: |$)")
_MEMBER = re.compile(r" *(?:\+-)?\+-{8,}")
# How a message goes on in a log, where nothing marks its end.
_GOES_ON = re.compile(
    r'\s|$|Original |-- Process |"""|Mismatched el|Greatest |Expected (?:\S+|exit code \d+) but|Max (?:abs|rel)'
    r"|(?:Absolute|Relative) diff|The following dtypes|Last error|nccl\w+Error"
)
_RANK_EXIT = re.compile(r"Expect(?:ed zero exit code| process \d)")


class StackFrame(NamedTuple):
    """One frame."""

    file: str
    line: int
    function: str = ""
    source: str = ""


@dataclass(slots=True)
class Raised:
    """One exception as it was printed, on the lines from `start` up to `end`."""

    kind: str  # empty where pytest gave none
    message: list[str]
    frames: list[StackFrame]
    link: Link = ""  # how it follows the one before it; empty where it does not
    start: int = 0
    end: int = 0
    reported: bool = False  # by pytest, and so not handled


def parse(lines: list[str], *, log: bool, earlier: bool = False) -> list[Raised]:
    """The exceptions in `lines`. In a report a message runs to the end; in a `log` other output follows it.

    With `earlier`, a message ends where release 0.1.0 ended it.
    """
    return _Parser(lines, log, earlier).run()


class _Parser:
    def __init__(self, lines: list[str], log: bool, earlier: bool) -> None:
        self.lines = lines
        self.log = log
        self.earlier = earlier
        self.pytest = not log and "\nE  " in "\n".join(["", *lines])
        self.found: list[Raised] = []
        self.frames: list[StackFrame] = []
        self.link: Link = ""
        self.start: int | None = None  # of the traceback that is being read
        self.indent = 0  # of its frames: the source is deeper, and the exception is not
        self.function = self.source = ""  # of a long pytest entry, which gives its place last
        self.unplaced: Raised | None = None  # which such an entry raised
        self.awaits_source = False
        self.open: Raised | None = None  # whose message is being read
        self.grouped = False

    def run(self) -> list[Raised]:
        at = 0
        while at < len(self.lines):
            line = self.lines[at]
            if line[:3] == "E  " and line[3:].strip() and not line.endswith("%]"):
                at = self._pytest_error(at)
            else:
                self._line(at, line)
                at += 1
        return self.found

    def _line(self, at: int, line: str) -> None:
        if self.grouped or line.endswith(f"Exception Group {HEADER}"):
            line = self._ungrouped(line)
        text = line.strip()
        if text in LINKS:
            self.link, self.open, self.start, self.frames = LINKS[text], None, None, []
        elif text.endswith(HEADER):
            if not self.pytest and (outer := EXCEPTION.match(text)):
                self.open = self._add(outer[1], [""], at)
            self._begin(at, line)
        elif self.open and self._continues(self.open, line):
            if len(self.open.message) < MAX_MESSAGE:
                self.open.message.append(line)
            self.open.end = at + 1
        elif text:
            self.open = None
            self._entry(at, line, text)

    def _ungrouped(self, line: str) -> str:
        if _MEMBER.match(line):
            self.link, self.open, self.start = "member", None, None
            return ""
        gutter = _GUTTER.match(line)
        self.grouped = gutter is not None
        if not gutter and self.link == "member":
            self.link = ""
        return line[gutter.end() :] if gutter else line

    def _begin(self, at: int, line: str) -> None:
        if self.open:
            last = next((text for text in reversed(self.open.message) if text.strip(' "')), ":")
            if line.lstrip() != HEADER or last.rstrip().endswith(":"):
                self.link = "inside"
        self.open, self.start, self.frames, self.awaits_source = None, at, [], False
        self.indent = len(line) - len(line.lstrip()) + 2

    def _continues(self, raised: Raised, line: str) -> bool:
        if not self.log:
            return True
        if line.startswith(("##[", "+ ", "[Pipeline]")) or len(raised.message) > 40:
            return False
        if _GOES_ON.match(line):
            return not line.lstrip().startswith(("File ", "what():", "• ", "- ", "* "))
        last = next((text.rstrip() for text in reversed(raised.message) if text.strip()), "")
        # Triton gives its reason under the statement.
        if not self.earlier and (CARET.fullmatch(raised.message[-1]) or _RANK_EXIT.match(line)):
            return True
        return last.endswith(":") or (
            not last and bool(raised.frames) and self.lines[raised.end - 1].rstrip()[-1:] == ":"
        )

    def _entry(self, at: int, line: str, text: str) -> None:
        depth = len(line) - len(line.lstrip())
        awaited, self.awaits_source = self.awaits_source, False
        if text.startswith('File "') and (frame := _NATIVE_FRAME.match(text)):
            self.indent = depth
            self._frame(at, StackFrame(frame[1], int(frame[2]), frame[3] or ""))
        elif not depth and (frame := _PYTEST_FRAME.match(text)):
            self._pytest_frame(at, frame)
        elif awaited and self.frames and depth > self.indent:
            self.frames[-1] = StackFrame(*self.frames[-1][:3], text)
        elif line[0] == ">":
            self.source, self.unplaced = text[1:].strip(), None
        elif not (self.source or self.function) and (definition := _DEFINITION.match(text)):
            self.function = definition[1]
        elif not self.pytest or self.grouped:
            self._exception(at, text, depth)

    def _frame(self, at: int, place: StackFrame) -> None:
        self.frames.append(place)
        self.awaits_source = True
        self.start = at if self.start is None else self.start

    def _pytest_frame(self, at: int, frame: re.Match[str]) -> None:
        if frame[3]:
            self.indent = 2
            self._frame(at, StackFrame(frame[1], int(frame[2]), frame[3]))
        elif self.source:
            place = StackFrame(frame[1], int(frame[2]), self.function, self.source)
            if self.unplaced:
                self.unplaced.frames.append(place)
                self.found[-1].end = at + 1
            else:
                self._frame(at, place)
                self.awaits_source = False
        self.function, self.source, self.unplaced = "", "", None

    def _exception(self, at: int, text: str, depth: int) -> None:
        traced = self.start is not None
        if traced and depth > self.indent:
            return
        found = (_ANY_EXCEPTION if traced or self.link else EXCEPTION).match(text)
        if found and found[1] not in _LOG_LEVELS and (traced or self.link or not self.log or found[2]):
            self.open = self._add(found[1], [found[2]], at)
        elif traced and self.log and not depth and (text.startswith(("##[", "+ ")) or not self._soon_raises(at)):
            self.start, self.frames, self.link = None, [], ""

    def _soon_raises(self, at: int) -> bool:
        """Whether the line at `at` is other output, or source that lost its indentation, inside a traceback."""
        return any(
            line.lstrip().startswith('File "') or EXCEPTION.match(line.lstrip()) for line in self.lines[at + 1 : at + 5]
        )

    def _add(self, kind: str, message: list[str], at: int) -> Raised:
        raised = Raised(kind, message, self.frames, self.link, at if self.start is None else self.start, at + 1)
        self.found.append(raised)
        self.frames, self.link, self.start = [], "", None
        return raised

    def _pytest_error(self, start: int) -> int:
        """Reads the block of `E` lines at `start`, and returns where it ends."""
        rest = range(start + 1, len(lines := self.lines))
        end = next((at for at in rest if lines[at][:3] not in _PYTEST_ERROR), len(lines))
        leading = [line[1:] for line in lines[start : min(end, start + 6)] if line[1:].strip()]
        placed = leading and leading[0].lstrip().startswith('File "')  # a SyntaxError follows its place
        margin = 1 + min((len(line) - len(line.lstrip()) for line in (leading if placed else leading[:1])), default=0)
        block = [line[margin:] for line in lines[start:end]]
        first = next((at for at, line in enumerate(block) if line[:1].strip()), 0)
        named = _ANY_EXCEPTION.match(block[first])
        kind, head = named.groups() if named else ("AssertionError" * block[first].startswith("assert "), block[first])
        if first and (frame := _NATIVE_FRAME.match(block[0].strip())):
            self.frames.append(StackFrame(frame[1], int(frame[2]), "", block[1].strip()))
        self.open, self.awaits_source = None, False
        raised = self._add(kind, [head, *block[first + 1 : first + MAX_MESSAGE]], start)
        raised.reported, raised.end = True, end
        self.unplaced = raised if self.source else None
        if HEADER in "".join(block):
            self._nest(raised, [head, *block[first + 1 :]])
        return end

    def _nest(self, outer: Raised, message: list[str]) -> None:
        """Adds the tracebacks that a message holds, such as a worker's."""
        at = next((at for at, line in enumerate(message) if line.endswith(HEADER)), len(message))
        inner = parse([line for line in message[at:] if line[:3] not in _PYTEST_ERROR], log=False)
        for raised in inner:
            raised.start, raised.end, raised.link = outer.start, outer.end, raised.link or "inside"
        outer.message = outer.message[:at] or [""]
        self.found += inner

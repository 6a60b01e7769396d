"""Finds the errors in what a program printed, and sets aside those that it recovered from."""

import bisect
import re

from ci.diagnose import phrases
from ci.diagnose.cause import Cause, Weight
from ci.diagnose.matcher import MAX_LINE, Matcher
from ci.diagnose.tracebacks import EXCEPTION, HEADER, Raised, parse
from ci.diagnose.unwrap import chains, root
from ci.diagnose.wrappers import exit_status

FAR = 200  # lines: a program that printed so many after an `infra` or `import` error went on despite it
MAX_ADVICE = 12  # ordinary lines that may still belong to such an error
MAX_PREFIXES = 8
QUOTED = "> "  # before a line of an excerpt that is shown, and not read for errors

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
_GLOG = r"E\d{4} [^\]\n]{10,150}\] ?"
# What torchrun, glog, Docker's build, lit and pytest put before each line of a traceback.
_PREFIX = re.compile(
    rf"\n(?:\[(?:rank|default)\d+\]: ?(?:{_GLOG})?|{_GLOG}|#\d+ \d{{1,5}}\.\d+ |# \| |INTERNALERROR> )"
)
_ANY_PREFIX = re.compile(rf"(\S.{{0,150}}[\])|:>] ?){re.escape(HEADER)}")


def split(text: str) -> list[str]:
    """The lines of `text`, without colour or the prefixes of launchers."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    lines = _PREFIX.sub("\n", f"\n{text}").split("\n")[1:]
    return [line[:MAX_LINE] for line in lines] if len(text) > MAX_LINE else lines


def _unprefixed(lines: list[str]) -> list[str]:
    """Without what a logger or launcher puts before each line, which is known by standing before a whole traceback.

    Any of its numbers may vary, as a time or a process id does. With no such prefix, `lines` itself.
    """
    prefixes: set[str] = set()
    for at in [at for at, line in enumerate(lines[:-1]) if line.endswith(HEADER) and line != HEADER]:
        if (found := _ANY_PREFIX.fullmatch(lines[at])) and len(prefixes) < MAX_PREFIXES:
            prefix = r"\d{1,20}".join(map(re.escape, re.split(r"\d+", found[1].rstrip()))) + " ?"
            if re.match(f'{prefix} *File "', lines[at + 1]):
                prefixes.add(prefix)
    if not prefixes:
        return lines
    pattern = re.compile(f"^(?:{'|'.join(sorted(prefixes, key=lambda prefix: (-len(prefix), prefix)))})")
    return [pattern.sub("", line) for line in lines]


class Output:
    """The errors in some lines of output."""

    def __init__(self, lines: list[str], matcher: Matcher) -> None:
        self.lines = lines if matcher.earlier else _unprefixed(lines)
        matcher.changed_lines += self.lines is not lines
        self.matcher = matcher
        self.causes: list[Cause] = []  # all that were not plainly handled
        self.passed: list[Cause] = []  # the program went on after these
        self._cleaning: int | None = None  # the line where a script began to clean up
        self._captured = False
        self._work: list[int] = []  # lines after an error that read as ordinary work
        self._settled = self._commanded = 0  # the causes before these indexes need no second look
        self._read()
        self.fatal = [cause for cause in self.causes if cause.weight > Weight.MENTIONED and self._stuck(cause)]

    def last_words(self, before: int) -> str:
        """The last line of the program's own before the line `before`."""
        for line in reversed(self.lines[max(0, before - 20) : before]):
            if (text := line.strip()) and not text.startswith(("##[", "[Pipeline]", "+ ", "```")):
                return text.removeprefix(QUOTED)
        return ""

    def _stuck(self, cause: Cause) -> bool:
        """Whether the program neither went on with its work after `cause`, nor was only cleaning up by then."""
        if cause.has_role("job-end") or cause.weight == Weight.REPORTED or cause.vague:
            return True
        if self._cleaning is not None and cause.start > self._cleaning:
            return False
        if cause.poisons or cause.category not in ("infra", "import"):
            return True
        if len(self.lines) - cause.end >= FAR:
            return False
        work = len(self._work) - bisect.bisect(self._work, cause.start)
        return cause.weight == Weight.TRACED or work <= (1 if phrases.NO_COMMAND.search(cause.line) else MAX_ADVICE)

    def _read(self) -> None:
        raised = parse(self.lines, log=True, earlier=self.matcher.earlier)
        self.matcher.changed_lines += any(len(each.message) > 1 for each in raised)
        traced = {chain[0].start: chain for chain in chains(raised)}
        at = 0
        while at < len(self.lines):
            cause = self._traceback(traced[at]) if at in traced else self._line(at)
            if cause:
                cause.weight = Weight.MENTIONED if self._captured else cause.weight
                self.causes.append(cause)
            at = max(at + 1, traced[at][-1].end if at in traced else cause.end if cause else 0)

    def _traceback(self, chain: list[Raised]) -> Cause | None:
        cause = root(chain, self.matcher)
        if not self.matcher.earlier and (status := exit_status(cause, self.matcher)):
            cause, self.matcher.changed_lines = status, self.matcher.changed_lines + 1
        above = self.lines[cause.start - 1].lstrip() if cause.start else ""
        if cause.weight == Weight.PRINTED:
            return None if phrases.HANDLED.search(cause.line) else cause
        return None if above.startswith(phrases.UNRAISABLE) else cause

    def _line(self, at: int) -> Cause | None:
        line = self.lines[at]
        text = phrases.LEAD.sub("", line, 1).strip()
        if not text:
            return None
        if self._captured or text[0] == "-":
            self._captured = bool(phrases.CAPTURED.match(text) or (self._captured and not phrases.BANNER.match(line)))
        if command := phrases.COMMAND.match(text):
            self._command(at, command[1])
        elif failed := phrases.TEST_FAILED.match(text):
            return self._exception(at, failed[1], Weight.REPORTED)
        elif phrases.MARKDOWN.match(text) and (named := _named(text)):
            return self._exception(at, named[0].partition(" | ")[0], Weight.MENTIONED)
        elif not phrases.ECHO.match(text) and (cause := self._error(at, text, line.startswith("##[error]"))):
            self._gives_up(text)
            return cause
        elif self.causes or self.passed:
            self._progress(at, line)
        return None

    def _error(self, at: int, text: str, flagged: bool) -> Cause | None:
        hit = self.matcher.match(text) or (self.matcher.match(f"Error: {text}") if flagged else None)
        named = _named(text)
        if not hit and not named:
            return None
        reported = hit is not None and hit.rule.category == "code" and not hit.rule.vague
        if (not flagged and _is_warning(text)) or (not reported and phrases.HANDLED.search(text)):
            return None
        if named:
            announced = flagged or not named.start() or text.startswith(phrases.ANNOUNCED)
            message = phrases.RUN_TOGETHER.split(named[0])[0]
            cause = self._exception(at, message, Weight.PRINTED if announced else Weight.MENTIONED)
            if not hit or hit.rule.vague or not named.start() or (hit.end > named.start() and cause.rule is hit.rule):
                return cause
        detail = self._detail(at)
        if detail:
            text = f"{text} {detail[0].strip()}"
            hit = self.matcher.match(text) or hit
        weight = Weight.REPORTED if reported else Weight.PRINTED
        return Cause(text, hit, "", detail[1:], weight=weight, start=at, end=at + 1 + len(detail))

    def _detail(self, at: int) -> list[str]:
        """The lines that complete the one at `at`, where it ends by announcing them."""
        if not self.lines[at].rstrip().endswith((":", ": Failure")):
            return []
        detail: list[str] = []
        for line in self.lines[at + 1 : at + 7]:
            if not line.strip() or line.startswith(("##[", "[", "+ ")) or (detail and not line.startswith(" ")):
                break
            detail.append(line)
        return detail

    def _exception(self, at: int, message: str, weight: Weight) -> Cause:
        """The exception that is the rest of the line at `at`, with the lines that its message announces."""
        announces = weight < Weight.REPORTED and not self.matcher.earlier and message.endswith(":")
        if announces and (raised := parse([message, *self.lines[at + 1 : at + FAR]], log=True)) and not raised[0].start:
            self.matcher.changed_lines += 1
            cause, rest = root(raised[:1], self.matcher), self.lines[at + 1 : at + raised[0].end]
            cause.excerpt, cause.weight = "\n".join([message, *rest]), weight
            cause.start, cause.end = at, at + 1 + len(rest)
            return cause
        named = EXCEPTION.match(message)
        kind, head = named.groups() if named else ("AssertionError" * message.startswith("assert "), message)
        cause = root([Raised(kind, [head], [], start=at, end=at + 1)], self.matcher)
        cause.excerpt, cause.weight = f"E   {message}", weight
        return cause

    def _progress(self, at: int, line: str) -> None:
        """Reads a line that is no error for what it says of the errors before it."""
        if self._gives_up(line):
            return
        if phrases.WENT_ON.search(line) and not phrases.LAST_TRY.search(line):
            self._pass()
        elif line[0] != " " and not (phrases.ECHO.match(line) or phrases.FOLLOWS.search(line) or _is_warning(line)):
            self._work.append(at)

    def _gives_up(self, line: str) -> bool:
        """Takes back the last error where a script announced a retry after it, and then made none."""
        gives_up = bool(self.passed and len(self.causes) == self._settled and phrases.GIVES_UP.search(line))
        if gives_up:
            self.causes.append(self.passed.pop())
        return gives_up

    def _pass(self) -> None:
        """The program went on, so the errors so far did not end it. What a test runner or compiler reported stands."""
        recent = self.causes[self._settled :]
        self.passed += [cause for cause in recent if cause.weight < Weight.REPORTED]
        self.causes[self._settled :] = [cause for cause in recent if cause.weight == Weight.REPORTED]
        self._settled = self._commanded = len(self.causes)

    def _command(self, at: int, command: str) -> None:
        """A traced script starts a command. Unless that reports or cleans up, the script put up with the last one."""
        if phrases.CLEAN_UP.match(command):
            self._cleaning = at if self._cleaning is None else self._cleaning
        elif not phrases.AFTERMATH.match(command):
            recent = self.causes[self._commanded :]
            self.causes[self._commanded :] = [
                cause for cause in recent if cause.category == "code" or cause.died or cause.weight == Weight.REPORTED
            ]
            self._commanded, self._cleaning = len(self.causes), None


def _named(text: str) -> re.Match[str] | None:
    return phrases.IN_SENTENCE.search(text) if "Error: " in text or "Exception: " in text else None


def _is_warning(text: str) -> bool:
    """Whether a line calls itself a warning or less before it calls itself an error."""
    level = phrases.LOW_LEVEL.search(text)
    return level is not None and not 0 <= text.lower().find("error") < level.start() - 6

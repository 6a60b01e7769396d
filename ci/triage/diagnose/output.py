"""Finds the errors in what a program printed, and the one that ended it."""

import re

from ci.triage.diagnose.cause import Cause, Weight
from ci.triage.diagnose.matcher import MAX_LINE, Matcher
from ci.triage.diagnose.tracebacks import EXCEPTION, TYPE, Raised, parse
from ci.triage.diagnose.unwrap import chains, root

FAR = 200  # lines: a program that printed so many after an `infra` error went on despite it
DEATHS = ("crash", "timeout")

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
# What torchrun, glog and Docker's build put before each line of a traceback.
_PREFIX = re.compile(
    r"(?m)^(?:\[(?:rank|default)\d{1,5}\]: ?(?:E\d{4} [^\]\n]{10,150}\] ?)?|E\d{4} [^\]\n]{10,150}\] ?|#\d{1,3} \d{1,5}\.\d{1,3} )"
)
_LEAD = re.compile(r"(?:##\[error\]|::error[^:]{0,300}::|INTERNALERROR> ?)?\s*")
_ECHO = re.compile(
    r"\+{1,4} \S|[$>#] |-- |// |\[command\]|##\[(?:group|warning|debug|notice|command)|\[Pipeline\]|\d{0,6} {0,4}\| "
    r"|\[ *\d+(?:/\d+|%)\] |(?:SKIPPED|XFAIL|XPASS|PASSED|RERUN)\b|\[ +(?:RUN|OK|SKIPPED) +\]|HEAD is now at|File \""
    r"|(?:raise|assert|echo|def|with|except|return|if|print)[ (]|[\w.]{1,80} = |(?:\[gw\d+\] )?\S{1,300}::\S+(?: \w+)?(?: +\[ *\d+%\])?$"
)
_LOW_LEVEL = re.compile(
    r"(?i:\bwarn(?:ing)?\b|\bnote:|\bdeprecat)|Warning:|\b(?:INFO|DEBUG|TRACE|Info2?|Trace)\b|^\[?[WI]\d{3,4} "
)
_HANDLED = re.compile(
    r"(?i)retrying|will retry|trying again|falling back|will fall back|continuing|ignor(?:ed|ing)\b|\boptional\b|skipping"
    r"|\busing (?:the |a )?\w+ (?:path|implementation|instead)|as expected|\(expected\)|non-?fatal|recovered|\bdisabling"
)
_WENT_ON = re.compile(
    r"\bPASSED\b|\bXFAIL\b|\.\.\. ok$|^\[ +OK +\]|\. +Passed +\d|test session starts|^=* ?\d+ passed\b|^OK\b"
    r"|^Successfully (?:installed|built)|^HEAD is now at|^-- Configuring done|^Fetched \d|^Status: Downloaded|' saved \["
    r"|(?i:\bretrying\b|\bwill retry|\btrying again|\bfalling back|\bcontinuing\b|\bsucceeded\b|\brecovered\b|\(ignored\))"
)
_LAST_TRY = re.compile(r"total=0\b")
_COMMAND = re.compile(r"\+{1,4} (?:sudo )?(\S.*)")
_AFTERMATH = re.compile(
    r"(?:exit|echo|printf|return|true|false|set|trap|dmesg|tail|cat|grep|ls|df|free|date|cd|popd|local|test)\b|'?\[|\w+="
)
_CLEAN_UP = re.compile(
    r"(?:rm|rmdir|p?kill|killall|chown|umount|docker (?:rm|rmi|stop|kill|system|logout))\b|\S*clean_?up"
)
_UNRAISABLE = ("Exception ignored", "Error in atexit", "Error in sys.excepthook", "--- Logging error")
_TEST_FAILED = re.compile(r"(?:FAILED|ERROR) (?:\[[\d.]+s\] )?[^\s:]{1,500}\.py(?:::.{1,1000}?)? - (.*)")
_IN_SENTENCE = re.compile(rf"(?<![\w.])(?!Failed)({TYPE}): (\S.*)")
_CAPTURED = re.compile(r"-{3,} Captured ")
_BANNER = re.compile(r"_{3,} |={3,} |!{3,} |##\[")
# How a script says that a step of its own failed because of the error before it.
_FOLLOWS = re.compile(
    r"(?i)download|fetch|install|pull|push|upload|connect|clone|checkout|submodule|unable to|could not|cannot|failed to"
    r"|exit|attempt|retries|giving up|command|process|build|abort|\*\*\*|recoverable|device|gpu|driver|docker|runner"
)


def split(text: str) -> list[str]:
    """The lines of `text`, without colour or the prefixes of launchers."""
    if "\x1b" in text:
        text = _COLOUR.sub("", text)
    if "\r" in text:
        text = text.replace("\r\n", "\n").replace("\r", "\n")
    if "]:" in text or "#" in text or "] Traceback" in text:
        text = _PREFIX.sub("", text)
    lines = text.replace("INTERNALERROR> ", "").split("\n")
    return [line[:MAX_LINE] for line in lines] if len(text) > MAX_LINE else lines


class Output:
    """The errors in some lines of output, less those that the program recovered from."""

    def __init__(self, lines: list[str], matcher: Matcher) -> None:
        self.lines = lines
        self.causes: list[Cause] = []
        self._matcher = matcher
        self._passed: list[Cause] = []  # the output went on after them
        self._cleaning: int | None = None  # the line where a script began to clean up
        self._captured = False
        self._settled = self._commanded = 0  # the causes before these indexes need no second look
        self._read()

    def ending(self) -> Cause | None:
        """The error that ended the program. If it is vague, `reason_for` may know more."""
        firm = [cause for cause in self.causes if cause.weight > Weight.MENTIONED and self._near(cause)]
        before = [cause for cause in firm if self._cleaning is None or cause.start < self._cleaning]
        if any(not cause.vague or cause.category != "code" for cause in before):
            firm = before
        specific = self._specific(firm)
        deaths = [cause for cause in firm if cause.vague and cause.category in DEATHS]
        if deaths and (not specific or (specific.start < deaths[-1].start and specific.category != "timeout")):
            return deaths[0]
        return specific or self._least_vague(firm)

    def reason_for(self, vague: Cause) -> Cause | None:
        """What the output gives as the reason for `vague`. A death is explained only by what kills."""
        if vague.rule and (named := self._matcher.reason_for(vague.rule, self.lines)):
            at, hit = named
            return Cause(self.lines[at].strip(), hit, start=at, end=at + 1)
        firm = [cause for cause in self.causes if cause.weight > Weight.MENTIONED and self._near(cause)]
        if vague.category == "timeout":
            return self._specific([cause for cause in firm if cause.poisons])
        if vague.category == "crash":
            return self._specific([cause for cause in firm if _kills(cause)])
        found = self.ending()
        if found is None or not found.vague:
            return found
        return self.reason_for(found) or found if found.category in DEATHS else None

    def last_words(self, before: int) -> str:
        """The last line of the program's own before the line `before`."""
        for line in reversed(self.lines[max(0, before - 20) : before]):
            if (text := line.strip()) and not text.startswith(("##[", "[Pipeline]", "+ ")):
                return text
        return ""

    def _near(self, cause: Cause) -> bool:
        return cause.category != "infra" or cause.weight > Weight.PRINTED or len(self.lines) - cause.end < FAR

    def _specific(self, firm: list[Cause]) -> Cause | None:
        specific = [cause for cause in firm if not cause.vague]
        if not specific:
            return None
        last = specific[-1]
        if last.category not in ("code", *DEATHS):
            blaming = [cause for cause in specific if cause.category == "code" and cause.weight > Weight.PRINTED]
            own = [cause for cause in firm if cause.start > last.start and _stands_alone(cause)]
            last = (blaming or own * (last.weight == Weight.PRINTED) or [last])[-1]
        if last.weight == Weight.TRACED or last.vague:
            return last
        return next(cause for cause in specific if cause.rule is last.rule and cause.weight == last.weight)

    def _least_vague(self, firm: list[Cause]) -> Cause | None:
        traced = [cause for cause in self._passed if cause.weight == Weight.TRACED and cause.category == "code"]
        named = [cause for cause in firm if cause.category != "code"]
        alone = [cause for cause in firm if _stands_alone(cause) or cause.weight > Weight.PRINTED]
        mentioned = [cause for cause in self.causes if cause.weight == Weight.MENTIONED and cause.category == "code"]
        return next(iter(named or alone[-1:] or (firm and (mentioned[-1:] or firm[:-1] or traced[-1:] or firm))), None)

    def _read(self) -> None:
        traced = {chain[0].start: chain for chain in chains(parse(self.lines, log=True))}
        at = 0
        while at < len(self.lines):
            cause = self._traceback(traced[at]) if at in traced else self._line(at)
            if cause:
                cause.weight = Weight.MENTIONED if self._captured else cause.weight
                self.causes.append(cause)
            at = max(at + 1, traced[at][-1].end if at in traced else cause.end if cause else 0)

    def _traceback(self, chain: list[Raised]) -> Cause | None:
        cause = root(chain, self._matcher)
        above = self.lines[cause.start - 1].lstrip() if cause.start else ""
        if above.startswith(_UNRAISABLE) or (cause.weight == Weight.PRINTED and _HANDLED.search(cause.line)):
            return None
        if cause.weight == Weight.TRACED and _LOW_LEVEL.search(above) and _HANDLED.search(above):
            return None
        return cause

    def _line(self, at: int) -> Cause | None:
        line = self.lines[at]
        text = line[lead.end() if (lead := _LEAD.match(line)) else 0 :].rstrip()
        if not text:
            return None
        if self._captured or text[0] == "-":
            self._captured = bool(_CAPTURED.match(text)) or (self._captured and not _BANNER.match(line))
        if command := _COMMAND.match(text):
            self._command(at, command[1])
        elif failed := _TEST_FAILED.match(text):
            return self._summarised(at, failed[1])
        elif cause := None if _ECHO.match(text) else self._error(at, text, line.startswith("##[error]")):
            return cause
        elif len(self.causes) > self._settled and _WENT_ON.search(text) and not _LAST_TRY.search(text):
            self._pass()
        return None

    def _error(self, at: int, text: str, flagged: bool) -> Cause | None:
        hit = self._matcher.match(text) or (self._matcher.match(f"Error: {text}") if flagged else None)
        named = _IN_SENTENCE.search(text) if "Error: " in text or "Exception: " in text else None
        if not hit and not named:
            return None
        reported = hit is not None and hit.rule.category == "code" and not hit.rule.vague
        level = _LOW_LEVEL.search(text)
        if not flagged and level and not 0 <= text.lower().find("error") < level.start() - 6:
            return None
        if not reported and _HANDLED.search(text):
            return None
        if named and not reported:
            cause = root([Raised(named[1], [named[2]], [], start=at, end=at + 1)], self._matcher)
            if not hit or hit.rule.vague or hit.end > named.start() or cause.rule is hit.rule:
                announced = (
                    flagged or not named.start() or text.startswith(("ERROR", "Error", "error", "fatal", "what"))
                )
                cause.weight = Weight.PRINTED if announced else Weight.MENTIONED
                return cause
        detail = self._detail(at)
        if detail:
            text = f"{text} {detail[0].strip()}"
            hit = self._matcher.match(text) or hit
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

    def _summarised(self, at: int, message: str) -> Cause:
        named = EXCEPTION.match(message)
        kind, head = named.groups() if named else ("AssertionError" * message.startswith("assert "), message)
        return root([Raised(kind, [head], [], start=at, end=at + 1, reported=True)], self._matcher)

    def _pass(self) -> None:
        """The program went on, so the errors so far did not end it. What a test runner or compiler reported stands."""
        recent = self.causes[self._settled :]
        self._passed += recent
        self.causes[self._settled :] = [cause for cause in recent if cause.weight == Weight.REPORTED]
        self._settled = self._commanded = len(self.causes)

    def _command(self, at: int, command: str) -> None:
        """A traced script starts a command. Unless that reports or cleans up, the script put up with the last one."""
        if _CLEAN_UP.match(command):
            self._cleaning = at if self._cleaning is None else self._cleaning
        elif not _AFTERMATH.match(command):
            recent = self.causes[self._commanded :]
            self.causes[self._commanded :] = [
                cause for cause in recent if cause.category in ("code", *DEATHS) or cause.weight == Weight.REPORTED
            ]
            self._commanded, self._cleaning = len(self.causes), None


def _kills(cause: Cause) -> bool:
    return cause.category == "crash" or (cause.category == "infra" and not cause.machine) or "what():" in cause.line


def _stands_alone(cause: Cause) -> bool:
    """Whether a line that no rule knows by name reads as an error of its own."""
    return cause.rule is not None and cause.rule.id == "error-line" and not _FOLLOWS.search(cause.line)

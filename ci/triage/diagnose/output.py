"""Finds the errors in what a program printed, and the one that ended it."""

import bisect
import functools
import re

from ci.triage.diagnose.cause import ERROR_LINE, HOST_MEMORY, JOB_ENDS, KILLED, STATUSES, Cause, Weight
from ci.triage.diagnose.matcher import MAX_LINE, Matcher
from ci.triage.diagnose.tracebacks import EXCEPTION, TYPE, Raised, parse
from ci.triage.diagnose.unwrap import chains, root

FAR = 200  # lines: a program that printed so many after an `infra` or `import` error went on despite it
MAX_ADVICE = 12  # ordinary lines that may still belong to such an error
MAX_CAUSES = 1000
QUOTED = "> "  # before a line of an excerpt that is shown, and not read for errors

_COLOUR = re.compile(r"\x1b\[[0-9;?]{0,40}[A-Za-z]")
# What torchrun, glog and Docker's build put before each line of a traceback.
_PREFIX = re.compile(
    r"(?m)^(?:\[(?:rank|default)\d{1,5}\]: ?(?:E\d{4} [^\]\n]{10,150}\] ?)?|E\d{4} [^\]\n]{10,150}\] ?|#\d{1,3} \d{1,5}\.\d{1,3} )"
)
_LEAD = re.compile(r"(?:##\[error\]|::error[^:]{0,300}::|\S{1,300}\.py::\S{1,300} (?=Fatal |Windows fatal))?\s*")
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
_GIVES_UP = re.compile(
    r"(?i)giving up|gave up|(?:fail|abort).{0,60} after \d+ (?:attempts|tries|retries)|attempts failed|retries exhausted"
)
_NO_COMMAND = re.compile(r"not found$|is not recognized")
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
_RUN_TOGETHER = re.compile(
    r" (?=[A-Z_]{4,40}=\w{1,40} [A-Z_]{4,40}=)"
)  # with the command that a pasted report gives next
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
        self._work: list[int] = []  # lines after an error that read as ordinary work
        self._settled = self._commanded = 0  # the causes before these indexes need no second look
        self._read()

    def ending(self) -> Cause | None:
        """The error that ended the program. If it is vague, `reason_for` may know more."""
        firm = self._firm
        specific = _specific(firm)
        deaths = [cause for cause in firm if cause.vague and cause.died]
        if deaths and (not specific or _overtakes(deaths[-1], specific)):
            return max(deaths, key=lambda cause: cause.weight)
        return specific or self._least_vague()

    def reason_for(self, vague: Cause) -> Cause | None:
        """What the output gives as the reason for `vague`. A death is explained only by what kills."""
        if vague.rule and (named := self._matcher.reason_for(vague.rule, self.lines)):
            at, hit = named
            return Cause(self.lines[at].strip(), hit, start=at, end=at + 1)
        if vague.died:
            return _specific([cause for cause in self._firm if _explains_death(cause, vague)])
        found = self.ending()
        if found and found.vague:
            return (self.reason_for(found) or found) if found.died else None
        return found

    def last_words(self, before: int) -> str:
        """The last line of the program's own before the line `before`."""
        for line in reversed(self.lines[max(0, before - 20) : before]):
            if (text := line.strip()) and not text.startswith(("##[", "[Pipeline]", "+ ")):
                return text.removeprefix(QUOTED)
        return ""

    @functools.cached_property
    def _firm(self) -> list[Cause]:
        """The errors that may have ended the program."""
        firm = [cause for cause in self.causes[-MAX_CAUSES:] if cause.weight > Weight.MENTIONED and self._stuck(cause)]
        return [cause for cause in self.causes[:-MAX_CAUSES] if cause.weight == Weight.REPORTED] + firm

    def _stuck(self, cause: Cause) -> bool:
        """Whether the program neither went on with its work after `cause`, nor was only cleaning up by then."""
        if cause.rule_id in JOB_ENDS or cause.weight == Weight.REPORTED or cause.vague:
            return True
        if self._cleaning is not None and cause.start > self._cleaning:
            return False
        if cause.poisons or cause.category not in ("infra", "import"):
            return True
        if len(self.lines) - cause.end >= FAR:
            return False
        if cause.weight == Weight.TRACED:
            return True
        work = bisect.bisect(self._work, cause.start)
        return len(self._work) - work <= (1 if _NO_COMMAND.search(cause.line) else MAX_ADVICE)

    def _least_vague(self) -> Cause | None:
        """Where no error is specific, the one that says most."""
        firm = self._firm
        if not firm:
            return None
        choices = (
            [cause for cause in firm if cause.category != "code"],
            [cause for cause in reversed(firm) if _stands_alone(cause) or cause.weight > Weight.PRINTED],
            [cause for cause in reversed(self.causes) if cause.weight == Weight.MENTIONED and not cause.hit],
            [cause for cause in firm if cause.rule_id not in STATUSES],
            [cause for cause in reversed(self._passed) if cause.weight == Weight.TRACED and cause.category == "code"],
            firm,
        )
        return next(filter(None, choices))[0]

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
            return self._within(at, failed[1])
        elif not _ECHO.match(text) and (cause := self._error(at, text, line.startswith("##[error]"))):
            self._gives_up(text)
            return cause
        elif self.causes or self._passed:
            self._progress(at, line)
        return None

    def _progress(self, at: int, line: str) -> None:
        """Reads a line that is no error for what it says of the errors before it."""
        if self._gives_up(line):
            return
        if _WENT_ON.search(line) and not _LAST_TRY.search(line):
            self._pass()
        elif line[0] != " " and not (_ECHO.match(line) or _FOLLOWS.search(line) or _LOW_LEVEL.search(line)):
            self._work.append(at)

    def _gives_up(self, line: str) -> bool:
        """Takes back the last error where a script announced a retry after it, and then made none."""
        gives_up = bool(self._passed and len(self.causes) == self._settled and _GIVES_UP.search(line))
        if gives_up:
            self.causes.append(self._passed.pop())
        return gives_up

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
        if named:
            cause = self._within(at, _RUN_TOGETHER.split(named[0])[0])
            if (
                not hit
                or hit.rule.vague
                or (hit.end > named.start() and cause.rule is hit.rule)
                or cause.line in text[: len(cause.line)]
            ):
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

    def _within(self, at: int, message: str) -> Cause:
        """The exception that is the rest of the line at `at`."""
        named = EXCEPTION.match(message)
        kind, head = named.groups() if named else ("AssertionError" * message.startswith("assert "), message)
        cause = root([Raised(kind, [head], [], start=at, end=at + 1, reported=True)], self._matcher)
        cause.excerpt = f"E   {message}"
        return cause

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
                cause for cause in recent if cause.category == "code" or cause.died or cause.weight == Weight.REPORTED
            ]
            self._commanded, self._cleaning = len(self.causes), None


def _specific(firm: list[Cause]) -> Cause | None:
    """The last specific error, or the first of its kind. One that blames the code goes before one that does not."""
    specific = [cause for cause in firm if not cause.vague]
    if not specific:
        return None
    last = specific[-1]
    if last.category not in ("code", "crash") and not (last.rule_id in JOB_ENDS and last.died):
        least = Weight.REPORTED if last.rule_id in JOB_ENDS else Weight.TRACED
        blaming = [cause for cause in specific if cause.category == "code" and cause.weight >= least]
        if not blaming and last.weight == Weight.PRINTED and last.machine:
            blaming = [cause for cause in firm if cause.start > last.start and _stands_alone(cause)]
        last = (blaming or [last])[-1]
    if last.weight == Weight.TRACED or last.vague or not (last.hit or last.weight == Weight.REPORTED):
        return last
    return next(cause for cause in specific if cause.rule is last.rule and cause.weight == last.weight)


def _overtakes(death: Cause, specific: Cause) -> bool:
    """Whether a process that died after the error `specific` was ended by something else."""
    if specific.start > death.start or specific.category == "timeout" or _explains_death(specific, death):
        return False
    return not (death.rule_id == KILLED and specific.weight == Weight.REPORTED and specific.category == "code")


def _explains_death(cause: Cause, death: Cause) -> bool:
    if cause.poisons or death.category == "timeout":
        return cause.poisons
    if death.rule_id == KILLED:
        return cause.category == "infra" and not cause.machine
    return cause.category == "crash" or cause.rule_id == HOST_MEMORY or cause.line.startswith("what():")


def _stands_alone(cause: Cause) -> bool:
    """Whether a line that no rule knows by name reads as an error of its own."""
    return cause.rule_id == ERROR_LINE and not _FOLLOWS.search(cause.line)

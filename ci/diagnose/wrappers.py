"""Finds the real error inside a message that wraps it: a rank's exit status, a kernel's listing, plain output."""

import dataclasses
import re

from ci.diagnose.cause import Cause
from ci.diagnose.matcher import Matcher
from ci.diagnose.signature import MAX_DETAIL
from ci.diagnose.tracebacks import CARET, TYPE
from ci.diagnose.unwrap import ASSERTIONS, EXIT_STATUS

_RANK_EXIT = re.compile(
    r"(?:.{0,200}\d\.? : )?(Expect(?:ed (?:zero exit code|exit code 0) but got|\w* process \d+ exit code to match) .*)"
)
_STATUS = re.compile(r"(?:got|code of) (-?[1-9]\d{0,10})\b")
_SIGNAL = re.compile(r"(?<![\w.-])-\d\d?(?![\w.])")
_TERMINATED = "-15"  # how a launcher ends the other ranks
_KERNEL_LISTING = re.compile(r"[\w.]+: at \d+:\d+:")
_COMPLAINS = re.compile(
    r"(?i)^(?!.*\b(?:warning|info|debug|(?:0|no) (?:errors?|fail\w*))\b).*"
    r"\b(?:errors?|fail(?:s|ed|ure)?|mismatch\w*|wrong|incorrect|invalid|differs?|(?:un)?expected|assert\w*|cannot)\b"
)
_REPR = re.compile(rf"({TYPE})\((['\"])(.*)\2\)")


def inside(cause: Cause, matcher: Matcher) -> Cause | None:
    """The error that the message of `cause` wraps, if there is one."""
    if status := exit_status(cause, matcher):
        return status
    if len(cause.detail) > MAX_DETAIL and not (cause.kind or cause.hit or cause.frames):
        return _complaint(cause)
    return _kernel_error(cause, matcher) if _KERNEL_LISTING.match(cause.line) else None


def _complaint(cause: Cause) -> Cause:
    """Long output that no rule knows opens alike for all faults. Takes the first line that complains, or the last."""
    said = [cause.line, *cause.detail]
    at = next((at for at, line in enumerate(said) if _COMPLAINS.search(line)), len(said) - 1)
    return Cause(said[at], detail=said[at + 1 :], others=[cause]) if at else cause


def exit_status(cause: Cause, matcher: Matcher) -> Cause | None:
    """A check of a child's exit status fails as a comparison of two numbers."""
    if cause.category != "code" or not (cause.kind in ASSERTIONS or cause.line.startswith("Exception: Scalars")):
        return None
    said = [line for line in (cause.line.partition(": ")[2], *cause.detail[:8]) if "exit code" in line]
    if rank := next(filter(None, map(_RANK_EXIT.fullmatch, said)), None):
        line, statuses = f"{cause.kind}: {rank[1]}", _STATUS.findall(rank[1])
    elif (statuses := _SIGNAL.findall(cause.line[:40])) and _checks_status(cause):
        line = cause.line
    else:
        return None
    statuses.sort(key=lambda status: (status == _TERMINATED, not status.startswith("-")))
    hit = matcher.match(f"Process failed with exit code {statuses[0]}") if statuses else None
    found = dataclasses.replace(cause, line=line, hit=hit and hit._replace(end=0), detail=[])
    return found if hit and (rank or found.died) else None


def _checks_status(cause: Cause) -> bool:
    """By the statement, or by pytest's account of where the number came from."""
    told = any(line.endswith((".exitcode", ".returncode")) for line in cause.detail[:2])
    return told or any(EXIT_STATUS.search(frame.source) for frame in cause.frames)


def _kernel_error(cause: Cause, matcher: Matcher) -> Cause | None:
    """Triton prints the kernel up to the statement that it cannot compile, a caret, and only then what is wrong."""
    source = [cause.line, *cause.detail]
    caret = next((at for at in reversed(range(1, len(source))) if CARET.fullmatch(source[at])), None)
    if caret is None:
        return None
    statement, reason = source[caret - 1].strip(), "".join(source[caret + 1 : caret + 2]).strip()
    named = _REPR.fullmatch(reason)
    line = f"{named[1]}: {named[3]}" if named else f"{cause.kind}: {reason or statement}"
    return Cause(line, matcher.match(line), cause.kind, [statement] if reason else [], cause.frames, cause.others)

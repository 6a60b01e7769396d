"""A cause without what varies between runs, machines and systems, and with what tells two faults apart."""

import functools
import hashlib
import re

from ci.diagnose.cause import Cause
from ci.diagnose.tracebacks import StackFrame
from ci.diagnose.unwrap import ASSERTIONS
from ci.text.secrets import redact

MAX_SIGNATURE = 400
MAX_DETAIL = 6  # lines of a message after its first
AT = " @ "  # between the message and the place, where the message alone is too common

_NUMBER = r"[-+]?(?:\d{1,40}\.\d{0,40}(?:e[-+]?\d{1,4})?|\d{1,40}e[-+]?\d{1,4})"
_VARYING = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r" ?\((?:Triggered internally at|unknown location)[^)]{0,300}\)", ""),
        (r"(://[^\s?'\">]{1,600})\?[^\s'\">]*", r"\1"),
        (r"\b[A-Za-z]:[\\/]{1,2}(?:[\w.~+@-]{1,200}(?: [\w()]{1,20}){0,4}[\\/]{1,4}){0,60}", ""),
        (r"(?<![\w/.~+@:-])/(?:[\w.~+@-]{1,200}/{1,2}){0,60}(?=[\w.])", ""),
        (r"(?<![\w/\\.~+@:-])(?:[\w.~+@-]{1,200}[\\/]{1,2}){1,60}(?=[\w.+-]{1,200}\.[A-Za-z])", ""),
        (r"(\.[A-Za-z]{1,5}\"?)(?::\d+(?::\d+)?|\(\d+(?:,\d+)?\)|, line \d+)", r"\1"),
        (r"\b(?:tensor|array)\(\[[-+\[\]\d\s.,ejnaifTruFls]*", "tensor(…"),
        (r"\b0x(?![cC7]0{3}[0-9a-fA-F]{4}\b|8[0-9a-fA-F]{7}\b|78000)[0-9a-fA-F]{6,}\b", "0x…"),
        (r"\b\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.,]*Z?|\b\d\d?:\d\d:\d\d(?:[.,]\d+)?", "TIME"),
        (r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b", "ID"),
        (r"\b(?=[a-z]{0,40}\d)(?=\d{0,40}[a-z])(?:[0-9a-f]{12,}|[a-z0-9]{32,})\b", "ID"),
        (r"\b(?:tmp(?=[a-z0-9_]{8}\b)\w+|cc[A-Za-z0-9]{4,6}(?=\.(?:s|o|res)\b)|(?:torch|pymp|psm)[_-]\d\w*)", "TMP"),
        (r"\b\d{1,3}(?:\.\d{1,3}){3}(?::\d+)?\b", "ADDRESS"),
        (r"(?<![\w.])\d{1,20}(?:\.\d{1,20})? ?(?:[KMGTk]i?B|bytes|ms|(?:milli)?seconds|secs?|s|minutes|%)(?!\w)", "N"),
        (rf"(?<![\w.]){_NUMBER}(?!\w|\.\d)(?<!\.)|(?<![\w.])[-+]?\d{{1,40}}\.(?=[,\])])|(?<=N){_NUMBER}j", "N"),
        (r"\b(xpu|cuda|hip|mps|npu|hpu|localhost):\d+", r"\1"),
        (
            r"(?i)\b(pid(?:\(s\))?|process|rank|worker|thread|tid|gpu|device|port|gw|line|seed|input at index|seqnum"
            r"|ctx_id|node-?|Test +#)(:? ?|=)\d+(?:, \d+){0,200}\b",
            r"\1\2N",
        ),
        (r"\b(block|thread|global id|local id): \[[\d, ]*\]", r"\1"),
        (r"(?<![\w.-])1[67]\d{8}\b", "TIME"),
        (r"\bN(?:, +N\b)+", "N"),
        (r"\s+", " "),
    )
]
_SET = re.compile(r"\{([\w.', ]{1,1000})\}")
_BOILERPLATE = re.compile(
    r"\s*(?:$|To execute this test|Exception raised from|frame #|For debugging|Search for|Compile with|Set TORCH"
    r"|File \"|from user code|Falsifying|Mismatched el|Greatest |Expected \S+ but got|Max (?:abs|rel)|: To accept"
    r"|\+ +(?:where|and) |Use -v|Full diff|Invoked with|(?:CUDA|HIP) kernel errors|Original Traceback|```)"
    r"|.{0,40}(?:tensor|array)\("
)
_LIBRARY = re.compile(
    r"(?:site|dist)-packages/|/lib/python\d|/Lib/|^<|torch/testing/|/unittest/|/_pytest/|/pluggy/|xpu_ci\w*\.py$"
)
_CHECKS = re.compile(
    r"/unittest/|/_?pytest/|/numpy/testing/|/expecttest/|contextlib\.py|/_comparison\.py|/common_utils\.py"
)
_BARE_SOURCE = re.compile(r"assert (?:False|0)\b|raise\b|(?:self|pytest)\.fail\(|.*[(\[]$")
# Python's own errors, which read the same wherever they happen.
_COMMON = frozenset(
    {"IndexError", "KeyError", "ZeroDivisionError", "RecursionError", "StopIteration", "SystemExit", "OverflowError"}
)
_COMMON_WORDS = re.compile(
    r"'NoneType'|values to unpack|unsupported operand|is not (?:callable|subscriptable|iterable)"
)


def signature(cause: Cause) -> str:
    """The signature of `cause`, and of the errors beside it."""
    text = " & ".join([_single(cause), *sorted({_single(other) for other in cause.others})])
    if len(text) <= MAX_SIGNATURE:
        return text
    return f"{text[: MAX_SIGNATURE - 12]}… #{hashlib.sha256(text.encode(errors='replace')).hexdigest()[:8]}"


@functools.lru_cache(maxsize=4096)
def normalised(line: str) -> str:
    """`line` without secrets, folders, addresses, process ids, device indexes and measured values."""
    line = redact(line)
    for pattern, replacement in _VARYING:
        line = pattern.sub(replacement, line)
    return _SET.sub(lambda found: "{" + ", ".join(sorted(found[1].split(", "))) + "}", line).strip()


def _single(cause: Cause) -> str:
    if cause.hit and cause.hit.signature:
        text = normalised(cause.hit.signature)
    else:
        lines = [cause.line, *(_telling(cause.detail) if cause.category == "code" else ())]
        text = " | ".join(map(normalised, lines))
    place = "" if cause.poisons else _place(cause)
    return f"{text}{AT}{place}" if place else text


def _telling(detail: list[str]) -> list[str]:
    """The further lines of a message, up to its advice, its stack or its measurements."""
    end = next((at for at, line in enumerate(detail[:MAX_DETAIL]) if _BOILERPLATE.match(line)), MAX_DETAIL)
    return detail[:end]


def _place(cause: Cause) -> str:
    if not cause.frames:
        return ""
    if cause.died or (cause.category == "infra" and cause.vague):
        return _where_it_died(cause)
    common = cause.kind in ASSERTIONS or cause.kind in _COMMON or cause.line.endswith(cause.kind) or cause.vague
    if cause.category != "code" or not (common or _COMMON_WORDS.search(cause.line)):
        return ""
    frame = next((frame for frame in reversed(cause.frames) if not _only_checks(frame)), cause.frames[-1])
    if frame.source and not _BARE_SOURCE.match(frame.source):
        return _source(frame)
    name = frame.function or _name(frame)
    if frame.source.endswith(("(", "[")) and not frame.source.startswith("raise"):
        name += f", line {frame.line}"  # a traceback may show only how a statement opens, and others open the same way
    return f"{name}: {_source(frame)}".rstrip(": ")


def _only_checks(frame: StackFrame) -> bool:
    return frame.function.startswith(("assert", "_assert")) or bool(_CHECKS.search(_path(frame)))


def _where_it_died(cause: Cause) -> str:
    """The project's own innermost frame. A crash adds the library's; a slow test is stopped at a random one."""
    last = cause.frames[-1]
    own = next((frame for frame in reversed(cause.frames) if not _LIBRARY.search(_path(frame))), None)
    if own is None:
        return f"{_name(last)} in {last.function}"
    place = f"{own.function}: {_source(own)}" if own.source else f"{_name(own)}:{own.line} in {own.function}"
    return f"{place} > {last.function}" if cause.category == "crash" and last is not own else place


@functools.lru_cache(maxsize=4096)
def _source(frame: StackFrame) -> str:
    return redact(" ".join(frame.source.partition("  #")[0].split()))


def _path(frame: StackFrame) -> str:
    return frame.file.replace("\\", "/")


def _name(frame: StackFrame) -> str:
    return _path(frame).rpartition("/")[2]

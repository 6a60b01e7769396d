"""A cause without what varies between runs, machines and systems, and with what tells two faults apart."""

import functools
import hashlib
import re
from collections.abc import Iterable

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
_DIGIT = re.compile(r"\d")
_IDS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"(?i)(?<![0-9a-f])[0-9a-f]{8}(?:[_-][0-9a-f]{4}){3}[_-](?:[0-9a-f]{12}|ID)\b", "ID"),
        (r"(?i)\b(?=[0-9:]{0,40}[a-f])[0-9a-f]{4,8}(?::[0-9a-f]{3,8}){3,8}\b", "ID"),
        (
            r"(?i)\b((?:request|trace|correlation|activity|session|host|run|job|container)[ _-]?id\W{1,4}|cf-ray: )"
            r"(?=[\w=:;./+-]{0,200}\d)[\w=:;./+-]{0,200}[\w=]",
            r"\1ID",
        ),
        (r"(?<=[_-])(?=[a-f]{0,10}\d)(?=\d{0,10}[a-f])[0-9a-f]{8,64}(?![0-9a-zA-Z])", "ID"),
        (r"(__compiled_fn_|__resume_at_\d{1,9}_|<eval_with_key>\.)\d+", r"\1N"),
        (r"(?<![\w.-])(?:9|1[234])\d{13}\b", "ID"),  # what `id()` gives
        (r"(?<=[\w\]]):[3-6]\d{4}\b(?!:)", ":PORT"),
        (r"(?<![\w.])\d+(?= (?:out )?of N\b| more expected)|(?<=\bN of )\d+\b", "N"),  # the rest of a download
        (r" \d+/\d+(?= failed!)", ""),  # run_test.py's shard
    )
]
_TOKEN = re.compile(r"(?<![\w-])[\w-]{24,100}(?![\w-])", re.ASCII)
_POD_WORDS = re.compile(r"(?i)\bpods?\b|-runner-")
_POD_SUFFIX = re.compile(r"-(?:[bcdfghj-np-tv-xz24-9]{5}|[bcdfghj-np-tv-xz24-9]{8,10})\b")  # as Kubernetes draws them
_MEMORY = re.compile(r"(?i)\b(?:memory(?![ _]format)|bytes|allocat\w+|leak\w*)\b")
_AMOUNT = re.compile(
    r"(?P<code>(?i:error|errno|code|status|returns|dimension|dim)\W{1,3}\d+|[\[(][\d, ]+[\])])"
    r"|(?<![\w.-])\d{3,}\b(?!\.\d)|(?<=\bwas )\d+\b|(?<=\bnow )\d+\b"
)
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
    return _joined(cause, earlier=False)


def earlier_signature(cause: Cause) -> str:
    """The signature as release 0.1.0 made it: with ids and amounts, and without the callers of a check."""
    return _joined(cause, earlier=True)


def differs_only_in(statements: Iterable[str], old: str, new: str) -> bool:
    """Whether a signature keeps the message of an `old` one, and all of its place but for these statements."""
    (message, _, place), (new_message, _, new_place) = old.partition(AT), new.partition(AT)
    rewritten = list(filter(None, map(_plain, statements)))
    kept = (part for part in place.split(" < ") if not any(each in part for each in rewritten))
    return message == new_message and all(part in new_place for part in kept)


def _joined(cause: Cause, earlier: bool) -> str:
    text = " & ".join([_single(cause, earlier), *sorted({_single(other, earlier) for other in cause.others})])
    data = text.encode(errors="replace")
    if len(text) <= MAX_SIGNATURE:
        return data.decode()
    return f"{data.decode()[: MAX_SIGNATURE - 12]}… #{hashlib.sha256(data).hexdigest()[:8]}"


@functools.lru_cache(maxsize=4096)
def without_ids(line: str) -> str:
    """A normalised line without generated names, request ids and amounts of memory."""
    if _POD_WORDS.search(line):
        line = _POD_SUFFIX.sub("-ID", line)
    if not _DIGIT.search(line):
        return line
    for pattern, replacement in _IDS:
        line = pattern.sub(replacement, line)
    line = _TOKEN.sub(lambda token: "ID" if _looks_random(token[0]) else token[0], line)
    return _AMOUNT.sub(lambda found: found["code"] or "N", line) if _MEMORY.search(line) else line


def _looks_random(token: str) -> bool:
    """Whether digits, capitals and small letters alternate as in a hash, with no word among them."""
    runs = re.findall(r"\d+|[A-Z]+|[a-z]+", token)
    word = max((len(run) for run in runs if run.islower()), default=0) >= (5 if len(token) < 40 else 9)
    if word or token.startswith("_Z") or not _DIGIT.search(token) or re.search(r"_[a-z]{3,}_|\dx\d+x\d", token):
        return False
    return len(runs) * 5 >= len(token) * 2 or (token.isalnum() and token.isupper())


@functools.lru_cache(maxsize=4096)
def normalised(line: str) -> str:
    """`line` without secrets, folders, addresses, process ids, device indexes and measured values."""
    line = redact(line)
    for pattern, replacement in _VARYING:
        line = pattern.sub(replacement, line)
    return _SET.sub(lambda found: "{" + ", ".join(sorted(found[1].split(", "))) + "}", line).strip()


def _single(cause: Cause, earlier: bool) -> str:
    if cause.hit and cause.hit.signature:
        lines = [cause.hit.signature]
    else:
        lines = [cause.line, *(_telling(cause.detail) if cause.category == "code" else ())]
    text = " | ".join(normalised(line) if earlier else without_ids(normalised(line)) for line in lines)
    place = "" if cause.poisons else _place(cause, earlier)
    return f"{text}{AT}{place}" if place else text


def _telling(detail: list[str]) -> list[str]:
    """The further lines of a message, up to its advice, its stack or its measurements."""
    end = next((at for at, line in enumerate(detail[:MAX_DETAIL]) if _BOILERPLATE.match(line)), MAX_DETAIL)
    return detail[:end]


def _place(cause: Cause, earlier: bool) -> str:
    if not cause.frames:
        return ""
    if cause.died or (cause.category == "infra" and cause.vague):
        return _where_it_died(cause)
    common = cause.kind in ASSERTIONS or cause.kind in _COMMON or cause.line.endswith(cause.kind) or cause.vague
    if cause.category != "code" or not (common or _COMMON_WORDS.search(cause.line)):
        return ""
    frame = next((frame for frame in reversed(cause.frames) if not _only_checks(frame)), cause.frames[-1])
    callers = _callers(frame, cause.frames) if cause.kind in ASSERTIONS and not earlier else []
    return " < ".join(map(_statement, [frame, *callers]))


def _callers(check: StackFrame, frames: list[StackFrame]) -> list[StackFrame]:
    """The line that called the helper in which a check failed, and the test's own line that led there."""
    if check.function.startswith("test"):
        return []
    above = frames[: frames.index(check)]
    test = [frame for frame in above if frame.function.startswith("test") and not _LIBRARY.search(_path(frame))]
    direct = [frame for frame in above[-1:] if test or not _LIBRARY.search(_path(frame))]
    return list(dict.fromkeys([*direct, *test[-1:]]))


@functools.lru_cache(maxsize=4096)
def _statement(frame: StackFrame) -> str:
    if frame.source and not _BARE_SOURCE.match(frame.source):
        return _source(frame)
    name = frame.function or _name(frame)
    if frame.source.endswith(("(", "[")) and not frame.source.startswith("raise"):
        name += f", line {frame.line}"  # a traceback may show only how a statement opens, and others open the same way
    return f"{name}: {_source(frame)}".rstrip(": ")


@functools.lru_cache(maxsize=4096)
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


def _source(frame: StackFrame) -> str:
    return _plain(frame.source)


@functools.lru_cache(maxsize=4096)
def _plain(source: str) -> str:
    return redact(" ".join(source.partition("  #")[0].split()))


def _path(frame: StackFrame) -> str:
    return frame.file.replace("\\", "/")


def _name(frame: StackFrame) -> str:
    return _path(frame).rpartition("/")[2]

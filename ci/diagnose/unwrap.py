"""Finds the innermost real error of a chain of exceptions. In doubt it takes the one that blames the code."""

import itertools
import re
from collections.abc import Iterator

from ci.diagnose.cause import Cause, Weight
from ci.diagnose.matcher import Matcher
from ci.diagnose.tracebacks import EXCEPTION, Raised, StackFrame

MAX_WRAPPERS = 8
MAX_OTHERS = 20

ASSERTIONS = frozenset({"AssertionError", "Failed", "AssertionFailedError", "ComparisonFailure", "FailedHealthCheck"})
_ABOUT_VALUES = ASSERTIONS | {
    *("KeyError", "IndexError", "LookupError", "AttributeError", "NameError", "UnboundLocalError", "TypeError"),
    *("ValueError", "SyntaxError", "IndentationError", "JSONDecodeError", "ValidationError", "GradcheckError", ""),
}
# What code catches in order to try another way.
_PROBES = frozenset({"KeyError", "LookupError", "AttributeError", "FileNotFoundError", "NotImplementedError"})
_CLEAN_UP = re.compile(
    r"(?i)__a?exit__|__del__|tear_?down|clean_?up|close|shut_?down|destroy|finali[sz]|rmtree|unlink|remove|release"
    r"|terminate|kill|\bstop|barrier|empty_cache|flush|^del "
)
_STAGED = re.compile(r"_?(?:fake|mock|stub|flaky|broken|failing|boom|side_effect)")
_RAISES = re.compile(r"raise\b|(?:self|pytest)\.fail\(|sys\.exit\(")
EXIT_STATUS = re.compile(r"(?i)(?:return_?code|exit_?code|\brc|status)(?: ==|,) 0\b|assertEqual\(0, \w+\.returncode")
_MISMATCH = re.compile(r'"(.*?)" does not match "(.*)')
_PYTEST_EXPECTED = re.compile(r"\s*(?:Regex|Expected regex): ['\"](.*)['\"]$")
_PYTEST_ACTUAL = re.compile(r"\s*(?:Input|Actual message): ['\"](.*)")
_EXPECTED_TYPE = re.compile(r"(?:[rR]aises\w{0,20}|Warns\w{0,20})\(\s*(?:\w{1,40}\.){0,5}(\w+)")
_ANY_FAULT = frozenset({"", "RuntimeError", "Exception", "NotImplementedError", "AcceleratorError", "error_type"})
_WORD = re.compile(r"[a-z]+")


def chains(raised: list[Raised]) -> Iterator[list[Raised]]:
    """The exceptions, grouped with those that they follow from."""
    starts = [at for at, each in enumerate(raised) if not at or not each.link]
    return (raised[start:end] for start, end in itertools.pairwise([*starts, len(raised)]))


def root(chain: list[Raised], matcher: Matcher) -> Cause:
    """The root cause of one chain."""
    members: list[Cause] = []
    best = _opened(chain[0], matcher)
    is_best = True  # the exception before the one in hand is the root so far
    for before, raised in itertools.pairwise(chain):
        if raised.link == "cause" and not best.vague and raised.kind not in ASSERTIONS:
            is_best = False
            continue
        cause = _opened(raised, matcher)
        if raised.link == "member":
            members.append(best)
            best = cause
        elif raised.link == "inside":
            best = cause if is_best and _wraps(before) else best
        elif mismatch := _mismatch(raised):
            best = cause if _provoked(mismatch[0], best, matcher) else best
        else:
            best = _of_two(best, cause, raised)
        is_best = best is cause
    best = worst([*members, best])
    best.start, best.end = chain[0].start, chain[-1].end
    traced = Weight.TRACED if any(raised.frames for raised in chain) else Weight.PRINTED
    best.weight = Weight.REPORTED if any(raised.reported for raised in chain) else traced
    return best


def worst(causes: list[Cause]) -> Cause:
    """Of errors that happened side by side, the first that blames the code, else the first. It keeps the others."""
    if len(causes) == 1:
        return causes[0]
    real = [cause for cause in causes if not cause.vague and not cause.kind.endswith("ExceptionGroup")] or causes[-1:]
    chosen = next((cause for cause in real if cause.category == "code"), real[0])
    chosen = next((cause for cause in real if cause.line == chosen.line and cause.frames), chosen)
    distinct = {cause.line: cause for cause in real if cause.line != chosen.line}
    chosen.others += list(distinct.values())[:MAX_OTHERS]
    return chosen


def _wraps(outer: Raised) -> bool:
    """An assertion may quote any traceback. Only a check of a child's exit status gives it as the reason."""
    if _short(outer.kind) not in ASSERTIONS:
        return True
    return any(map(EXIT_STATUS.search, [*(frame.source for frame in outer.frames), *outer.message[:1]]))


def _of_two(earlier: Cause, later: Cause, raised: Raised) -> Cause:
    """The root cause, where `later` was raised from `earlier` or while it was being handled."""
    if earlier.poisons or earlier.category == "crash" or (earlier.category == "timeout" and earlier.kind == "Failed"):
        return earlier
    if later.vague:
        return later if earlier.vague and earlier.category == "code" and later.category != "code" else earlier
    if earlier.vague and (later.category != "code" or earlier.category == "code"):
        return later
    if raised.link == "cause":
        return later if later.kind in ASSERTIONS and earlier.machine and not _repeats(later, earlier) else earlier
    if earlier.kind in ASSERTIONS or earlier.category == "timeout":
        return earlier
    if _cleans_up(later, earlier) or _repeats(later, earlier):
        return earlier
    if earlier.category != "code" and _translates(later, earlier):
        return earlier
    if earlier.category in ("import", "unsupported"):
        return later
    if earlier.kind in _PROBES and (later.category != "infra" or later.has_role("download")):
        return later
    if earlier.category != "code" and later.category == "code":
        return later
    if later.category == "code" and len(earlier.others) < MAX_OTHERS:
        earlier.others.append(later)
    return earlier


def _in_handler(later: Cause, earlier: Cause) -> int:
    """The index of the frame of `later` that caught `earlier`, whose own traceback starts there."""
    catcher = earlier.frames[0] if earlier.frames else None
    same = (at for at, frame in enumerate(later.frames) if catcher and frame[::2] == catcher[::2])
    return max(same, default=-1)


def _cleans_up(later: Cause, earlier: Cause) -> bool:
    if later.kind == "UnboundLocalError":
        return True
    catcher = _in_handler(later, earlier)
    called = [frame.function for frame in later.frames[catcher + 1 :] if not frame.function.startswith("test")]
    calls = [frame.source.partition("(")[0] for frame in later.frames[max(catcher, 0) :]]
    names = (name.replace("assert_close", "").replace("allclose", "").replace("isclose", "") for name in called + calls)
    return later.kind not in ASSERTIONS and any(map(_CLEAN_UP.search, names))


def _repeats(later: Cause, earlier: Cause) -> bool:
    message = earlier.line.partition(": ")[2][:60]
    return len(message) > 15 and message in later.line


def _translates(later: Cause, earlier: Cause) -> bool:
    """Whether the handler itself raised `later`, to say `earlier` in its own words."""
    if not later.frames or not _RAISES.match(later.frames[-1].source) or later.kind in ASSERTIONS:
        return False
    return _in_handler(later, earlier) == len(later.frames) - 1


def _opened(raised: Raised, matcher: Matcher) -> Cause:
    """One exception, or the error that its message passes on."""
    kind, message = raised.kind, raised.message
    if mismatch := _mismatch(raised):
        return _unexpected(raised, *mismatch, matcher)
    for _ in range(MAX_WRAPPERS):
        inner = None if _short(kind) in _ABOUT_VALUES else _passed_on(message)
        if not inner:
            break
        kind, message = inner
    return _described(kind, message, raised, matcher)


def _passed_on(message: list[str]) -> tuple[str, list[str]] | None:
    """The exception that a message starts with, or that it introduces with a colon."""
    lines = message[:40] if _introduces(message[0]) else message[:1]
    for at, line in enumerate(lines):
        if (found := EXCEPTION.match(line.strip())) and found[2]:
            return found[1], [found[2], *message[at + 1 :]]
    return None


def _introduces(head: str) -> bool:
    return head.rstrip().endswith(":") or not head.strip()


def _described(kind: str, message: list[str], raised: Raised, matcher: Matcher) -> Cause:
    head, detail = message[0].strip(), message[1:]
    short = _short(kind)
    if _introduces(head):
        at = next((at for at, line in enumerate(detail) if line.strip()), None)
        if at is not None and not detail[at].startswith("To execute this test"):
            head, detail = f"{head} {detail[at].strip()}".lstrip(), detail[at + 1 :]
    if short == "AssertionError" and head.startswith("Scalars"):  # how PyTorch checks the exit of a rank
        head = next((line for line in detail[:8] if line.startswith("Expected exit code ")), head)
    if not head and short == "AssertionError" and raised.frames and raised.frames[-1].source.startswith("assert "):
        head = raised.frames[-1].source
    line = f"{kind}: {head}" if kind and head else kind or head
    hit = matcher.match(line, short in _ABOUT_VALUES or short.endswith("Warning"))
    if hit and hit.rule.category != "code" and raised.frames and _is_staged(raised.frames[-1]):
        hit = None
    return Cause(line, hit, short, detail, raised.frames)


def _is_staged(frame: StackFrame) -> bool:
    """Whether a mock raised the error, to see how the code takes it."""
    if frame.file.endswith("mock.py"):
        return frame.function == "_execute_mock_call" or frame.source == "raise effect"
    return frame.source.startswith("raise ") and bool(_STAGED.match(frame.function))


def _mismatch(raised: Raised) -> tuple[str, list[str]] | None:
    """The expected pattern and the actual message, where a test caught an error with other words than it wanted."""
    if _short(raised.kind) not in ASSERTIONS and raised.kind != "Exception":  # PyTorch raises it again as that
        return None
    head = raised.message[0]
    if head.startswith('"') and (found := _MISMATCH.match(head)):
        return found[1], [found[2].removesuffix('"'), *raised.message[1:]]
    if head.startswith("Regex pattern did not match"):
        expected = next(filter(None, map(_PYTEST_EXPECTED.match, raised.message)), None)
        if actual := next(filter(None, map(_PYTEST_ACTUAL.match, raised.message)), None):
            return expected[1] if expected else "", actual[1][:-1].replace("\\'", "'").split("\\n")
    return None


def _unexpected(raised: Raised, expected: str, actual: list[str], matcher: Matcher) -> Cause:
    """The actual error where a rule knows it for a fault of its own, and else the failed assertion."""
    named = next(filter(None, (_EXPECTED_TYPE.search(frame.source) for frame in raised.frames)), None)
    kind = named[1] if named and named[1][0].isupper() else ""
    line = f"{kind}: {actual[0]}" if kind else actual[0]
    cause = Cause(line, matcher.match(line if kind else f"RuntimeError: {line}"), kind, actual[1:], raised.frames)
    if cause.category != "code" and not _provoked(expected, cause, matcher):
        return cause
    head = raised.message[0] if raised.message[0].startswith('"') else f'"{expected}" does not match "{actual[0]}"'
    line = f"{raised.kind}: {head}"
    return Cause(line, matcher.match(line, True), _short(raised.kind), [], raised.frames)


def _provoked(expected: str, actual: Cause, matcher: Matcher) -> bool:
    """Whether the test meant to cause this very error, and only its wording is not as expected."""
    if actual.category == "code":
        return False
    expected = expected.replace("\\", "")
    hit = matcher.match(f"RuntimeError: {expected}")
    if actual.kind not in _ANY_FAULT or (hit and hit.rule is actual.rule):
        return True
    words, said = _WORD.findall(expected.lower())[:50], " ".join(_WORD.findall(actual.line.lower()))
    return not actual.poisons and any(" ".join(words[at : at + 3]) in said for at in range(len(words) - 2))


def _short(kind: str) -> str:
    return kind.rpartition(".")[2]

"""From the evidence of one failure to its diagnosis."""

import functools
import hashlib
import itertools
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ci.diagnose import facts
from ci.diagnose.cause import Cause, Weight
from ci.diagnose.ending import ending, reason_for
from ci.diagnose.extent import extent
from ci.diagnose.matcher import Hit, Matcher
from ci.diagnose.output import Output, split
from ci.diagnose.rule import Rule, Shipped
from ci.diagnose.signature import MAX_SIGNATURE, earlier_signature, signature
from ci.diagnose.template import BLANK, template_of
from ci.diagnose.tracebacks import StackFrame, parse
from ci.diagnose.unwrap import chains, root, worst
from ci.diagnose.wrappers import inside
from ci.formats.junit_case import WORKER_CRASH
from ci.model import NO_MESSAGE, Diagnosis, Extent, Failure, Frame
from ci.text.secrets import redact

MAX_CAUSE = 600  # characters
MAX_CACHED = 4096
MAX_TEXT = 2**18  # characters of each text that are read: its head and its tail

_CAPTURED = re.compile(r"\n-{3,200} Captured \w+ \w+ -{3,200}\r?\n")
_OWN_RAISE = re.compile(r"raise [\w.]+\(")
_TEST_FILE = re.compile(r"(?:^|[\\/])(?:test_\w+|conftest)\.py$")
_STATUS = re.compile(r"(?i)\W*(?:failed|failure|error|test failed|failed test|none)?\W*")
# For a process whose death no rule describes.
_DIED = {
    "crash": Shipped(id="process-died", category="crash", vague=True, explanation="The process died in this test."),
    "timeout": Shipped(id="process-hung", category="timeout", vague=True, explanation="The test ran out of time."),
}
_RUNNER_STEP = Shipped(
    id="runner-step",
    category="infra",
    explanation="A step of the runner or of an action failed, and none of the project's code ran in it.",
    advice="Run the job again. If it repeats, check the runner and the step's inputs.",
)


class Rules:
    """The shipped rules and a user's `extra` ones, which are tried first and replace shipped ones of the same id."""

    def __init__(self, extra: Sequence[Rule] = ()) -> None:
        self._extra = tuple(extra)
        self._cache: dict[object, Diagnosis] = {}

    @functools.cached_property
    def matcher(self) -> Matcher:
        """Compiled on first use: a run in which nothing failed needs no rule."""
        return Matcher(self._extra)

    @functools.cached_property
    def _earlier_matcher(self) -> Matcher:
        return Matcher(self._extra, earlier=True)

    def diagnose(self, failure: Failure) -> Diagnosis:
        """Finds the root cause of `failure`."""
        template, figures, made_up = template_of(text := _capped(failure.text))
        found = self._cached(template, failure)
        if template is text:
            return found
        if found.hidden or BLANK in found.cause or BLANK in found.signature or len(found.signature) > MAX_SIGNATURE - 9:
            return self._cached(text, failure)
        if not figures:
            return found
        if found.extent != _extent_of(made_up):
            return self._cached(text, failure)
        difference = facts.difference([figures])
        return replace(found, difference=difference, extent=extent([figures], difference))

    def _cached(self, text: str, failure: Failure) -> Diagnosis:
        stderr, stdout = _capped(failure.stderr), _capped(failure.stdout)
        of_runner = failure.phase == "runner"
        key = _key(text), _key(stderr), _key(stdout), failure.ended, of_runner
        if (found := self._cache.get(key)) is None:
            if len(self._cache) >= MAX_CACHED:
                self._cache.clear()
            found = self._cache[key] = self._diagnose(text, stderr, stdout, failure.ended, of_runner)
        return found

    def _diagnose(self, text: str, stderr: str, stdout: str, ended: str, of_runner: bool) -> Diagnosis:
        text, *captured = _CAPTURED.split(text) if " Captured " in text else [text]
        lines, streams = split(text), [stream for stream in (stderr, *captured, stdout) if stream]
        matcher, changed = self.matcher, self.matcher.changed_lines
        cause = _root_cause(lines, streams, ended, matcher)
        same = matcher.changed_lines == changed
        earlier = [earlier_signature(cause if same else _root_cause(lines, streams, ended, self._earlier_matcher))]
        if ended and streams and WORKER_CRASH.match(text):  # it often missed a worker's last words in a log
            earlier.append(earlier_signature(_root_cause(lines, [], ended, self._earlier_matcher)))
        if not ended and (inner := inside(cause, matcher)):
            cause = _with_output(inner, lines, streams, ended, matcher) if inner.vague else inner
        if of_runner and cause.category != "infra":
            cause.hit = Hit(_RUNNER_STEP, 0, "")
        return _diagnosis(cause, earlier)


def _root_cause(lines: list[str], streams: list[str], ended: str, matcher: Matcher) -> Cause:
    cause = _stated(lines, bool(ended), matcher)
    if cause is None or cause.vague or ended:
        cause = _with_output(cause, lines, streams, ended, matcher)
    if cause.died or ended:
        dumps = (facts.stack(each) for each in itertools.chain([lines], map(split, streams)))
        cause.frames = cause.frames or next(filter(None, dumps), [])
    cause.line = cause.line or NO_MESSAGE
    return _ended_as(ended, cause) if ended else cause


def _stated(lines: list[str], ended: bool, matcher: Matcher) -> Cause | None:
    """The error that the failure's own text gives."""
    raised = [] if ended else parse(lines, log=False)
    if raised and (raised[0].frames or raised[0].reported or not any(lines[: raised[0].start])):
        return _unless_outlived(worst([root(chain, matcher) for chain in chains(raised)]), matcher)
    if found := ending(Output(lines, matcher)):
        return found
    if raised:
        return worst([root(chain, matcher) for chain in chains(raised)])
    said = [line.strip() for line in lines if not _STATUS.fullmatch(line[:100])]
    return Cause(said[0], None, detail=said[1:]) if said else None


def _unless_outlived(cause: Cause, matcher: Matcher) -> Cause:
    """A program's output may hold a traceback that it handled, and then the check that failed."""
    if cause.category == "code" or cause.died or cause.weight == Weight.REPORTED or not any(cause.detail):
        return cause
    later = ending(Output(cause.detail, matcher))
    return later if later and later.category == "code" and later.weight == Weight.REPORTED else cause


def _with_output(cause: Cause | None, lines: list[str], streams: list[str], ended: str, matcher: Matcher) -> Cause:
    """Looks for the reason in the rest of the message, and then in what the test printed."""
    outputs = (Output(split(stream), matcher) for stream in streams)
    if cause is None:
        return _printed(list(outputs))
    if ended and not cause.hit:
        cause.hit = Hit(_DIED[ended], 0, "")
    if not cause.vague:
        return cause
    own = Output(cause.detail if cause.kind else lines, matcher)
    for output in itertools.chain([own], outputs):
        reason = reason_for(cause, output)
        if reason and reason.line != cause.line and (output is own or _may_explain(reason, cause)):
            reason.frames = reason.frames or cause.frames
            return reason
    if cause.category == "code" and not cause.kind and not ended:
        _add_last_words(cause, [own.last_words(cause.start), *(_last_line(split(stream)) for stream in streams)])
    return cause


def _printed(outputs: list[Output]) -> Cause:
    """The cause of a failure that has no message, such as a ctest test's."""
    found = [(output, cause) for output in outputs if (cause := ending(output))]
    reasons = [(cause.vague and reason_for(cause, output)) or cause for output, cause in found]
    if reasons:
        return worst(reasons)
    return Cause(next(filter(None, (_last_line(output.lines) for output in outputs)), NO_MESSAGE))


def _may_explain(printed: Cause, vague: Cause) -> bool:
    """A printed machine fault or import error may have been handled. It counts only behind a child process's end."""
    excusing = printed.machine or printed.category == "import"
    return not excusing or vague.died or vague.has_role("child") or bool(printed.rule and printed.rule.explains)


def _add_last_words(cause: Cause, candidates: list[str]) -> None:
    """An exit status alone would give every failure the same signature."""
    words = next(filter(None, candidates), "")
    if words and cause.hit and cause.has_role("status"):
        cause.line = f"{words[:300]} ({cause.line})"
        cause.hit = cause.hit._replace(signature="")


def _last_line(lines: list[str]) -> str:
    return next((line.strip() for line in reversed(lines) if not _STATUS.fullmatch(line[:100])), "")


def _ended_as(ended: str, cause: Cause) -> Cause:
    """A process that died is a crash or a timeout, unless the system killed it or the device was lost."""
    if cause.category == ended or (cause.category == "infra" and not cause.machine):
        return cause
    cause.hit = Hit(_DIED[ended], 0, "")
    return cause


def _diagnosis(cause: Cause, earlier: list[str]) -> Diagnosis:
    current = signature(cause)
    rule, category = cause.rule, cause.category
    alone = all(other.rule is rule for other in cause.others)
    message = [cause.line, *cause.detail[:12]] if category == "code" else []
    difference = facts.difference(message)
    return Diagnosis(
        category=category,
        cause=_shown(cause.line, cause.hit.end if cause.hit else 0),
        signature=current,
        earlier_signatures=tuple(each for each in earlier if each != current),
        rule=rule.id if rule else "",
        explanation=rule.explanation if rule else "",
        advice=rule.advice if rule else "",
        machine=all(each.machine and not _raised_by_test(each) for each in (cause, *cause.others)),
        poisons=cause.poisons,
        lacks=rule.lacks if rule and alone else "",
        missing=facts.missing(_clean(cause.line)) if category == "import" else None,
        frames=tuple(map(_frame, cause.frames)),
        difference=difference,
        extent=extent(message, difference),
        hidden=cause.has_role("wrapper") or cause.line == NO_MESSAGE,
        taints=cause.has_role("taints"),
        not_installed=cause.has_role("not-installed"),
    )


@functools.lru_cache(maxsize=64)
def _extent_of(figures: str) -> Extent:
    return extent([figures], facts.difference([figures]))


@functools.lru_cache(maxsize=4096)
def _frame(frame: StackFrame) -> Frame:
    return Frame(frame.file.replace("\\", "/"), frame.line, frame.function, _clean(frame.source)[:MAX_CAUSE])


def _raised_by_test(cause: Cause) -> bool:
    """A test that raises a machine's error in so many words is no witness of the machine."""
    last = cause.frames[-1] if cause.frames else None
    return last is not None and bool(_OWN_RAISE.match(last.source) and _TEST_FILE.search(last.file))


@functools.lru_cache(maxsize=4096)
def _shown(line: str, matched: int) -> str:
    """A cause's line, shortened in the middle where the rule's match, which ends at `matched`, would else be lost."""
    line = _clean(line)
    if len(line) <= MAX_CAUSE:
        return line
    end, half = min(len(line), matched + 60), MAX_CAUSE // 2
    return f"{line[: half - 1]}…{line[end - half : end]}" if end > MAX_CAUSE else f"{line[: MAX_CAUSE - 1]}…"


def _clean(text: str) -> str:
    """Without secrets, and without the lone surrogates that JSON cannot hold."""
    return redact(text).encode(errors="replace").decode()


def _key(text: str) -> str | bytes:
    """What stands for a text in the cache, which must not keep long ones alive."""
    return text if len(text) <= 4000 else hashlib.sha256(text.encode(errors="surrogatepass")).digest()


def _capped(text: str) -> str:
    return text if len(text) <= MAX_TEXT else f"{text[: MAX_TEXT // 2]}\n{text[-MAX_TEXT // 2 :]}"

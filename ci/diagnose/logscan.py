"""Finds the failure that ended a job, in a log of any size."""

import collections
import functools
import re
from typing import Any

import re2

from ci.diagnose.cause import Cause, Weight
from ci.diagnose.ending import ending, reason_for
from ci.diagnose.engine import Rules
from ci.diagnose.output import FAR, QUOTED, Output, split
from ci.diagnose.rule import expression, re2_options
from ci.diagnose.steps import Owner, is_runners, owner_of
from ci.model import Failure, Phase

TAIL = 2**17  # bytes at the end of a step that are read whole
EXCERPTS = 100  # errors kept from the start of what comes before that, and as many from its end
CONTEXT = 2**13  # bytes of traceback kept with one of them
MAX_STEPS = 20  # failed steps that are read
MAX_FAILURES = 50

_MARK = re2.compile(
    rb"(?m)^(?:##\[(?:group\]Run .*|endgroup\]|error\])|Post job cleanup\.|Cleaning up orphan processes"
    rb"|Waiting \d+ seconds before trying again|Error: Process completed with exit code"
    rb"|\[Pipeline\] \{ \(Declarative: Post Actions\)|(?:ERROR: )?script returned exit code|Finished: [A-Z_]+$"
    rb"|Build step '.*' marked build as failure|ERROR: Job failed|Job succeeded$"
    rb"|Run [\w.-]+/[\w./-]+@\S+$|Current runner version: |Download action repository '"
    rb"|##\[group\]Starting \w+ container|##\[command\]|A job \w+ hook has been configured"
    rb"|##\[debug\]Node Action run completed(?: with exit code [1-9])?"
    rb"| *(?:Error: )?The process '.*' failed with exit code)",
    re2_options(),
)
_EXCEPTION = rb"^(?:\[\w+\]: |E +|FAILED .* - )?[\w.]*(?:Error|Exception): "
_TRACEBACK = b"Traceback (most recent call last):"
# A later step that fails for want of the results of the one that ended the job.
_REPORTING = re.compile(
    r"(?i)FileNotFound|pars[ei]|report|result|summar|upload|publish|clean|merge|junit|xml|csv|artifact"
)
_STACK = ("  File ", "    ", "Current thread", "Thread ", "~~~")
_LOW_LEVEL = (b"warning", b"Warning", b"WARN", b"INFO", b"PASSED")


class _StepOutput:
    """The output of one step: its tail, and the errors that came before it."""

    def __init__(self, owner: Owner = "") -> None:
        self.owner = owner
        self.tail = bytearray()
        self.first: dict[bytes, bytes] = {}
        self.last: collections.deque[bytes] = collections.deque(maxlen=EXCERPTS)
        self.failed = False

    def shorten(self, errors: Any) -> None:
        """Keeps of all but the tail only the lines that `errors` matches."""
        cut = self.tail.find(b"\n", len(self.tail) - TAIL) + 1 or len(self.tail)
        traceback = self.tail.rfind(_TRACEBACK, max(0, cut - CONTEXT), cut)
        cut = cut if traceback < 0 else self.tail.rfind(b"\n", 0, traceback) + 1
        old = bytes(memoryview(self.tail)[:cut])
        del self.tail[:cut]
        end = 0
        while found := errors.search(old, end):
            previous, start = end, old.rfind(b"\n", 0, found.start()) + 1
            end = old.find(b"\n", found.end()) + 1 or len(old)
            line = old[start : min(end, start + CONTEXT)]
            if line not in self.first and (b"rror" in line or not any(word in line for word in _LOW_LEVEL)):
                traceback = old.rfind(_TRACEBACK, max(previous, start - CONTEXT), start)
                self._keep(line, old[traceback:start] + line if traceback >= 0 else line)
            if end == len(old):
                break

    def _keep(self, line: bytes, excerpt: bytes) -> None:
        if len(self.first) < EXCERPTS:
            self.first[line] = excerpt
        else:
            self.last.append(excerpt)

    def lines(self) -> list[str]:
        earlier = b"".join((*self.first.values(), *self.last))
        gap = b"\n" * FAR if earlier else b""
        return split((earlier + gap + self.tail).decode(errors="replace").rstrip())


class LogScan:
    """Reads a log that names no test, block by block, in bounded memory."""

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._step = _StepOutput()
        self._failed: list[tuple[Cause, Failure]] = []
        self._before_post: _StepOutput | None = None  # a Jenkins job's stages, once its clean-up has begun
        self._echoing = False  # in the header that shows a step's script, or in a group that a script named so
        self._hook = False
        self._finished = False

    def feed(self, block: bytes) -> None:
        """Takes the next whole lines, without timestamps or colour."""
        done = at = 0
        while found := _MARK.search(block, at):
            at = found.end()
            self._add(block[done : found.start()])
            done = found.start()
            self._mark(found[0])
        self._add(block[done:])

    def failures(self) -> list[Failure]:
        """The failure that ended the job. For text with no end of a job, each distinct error, the main one first."""
        failed = [*self._failed, *self._verdict()]
        if failed:
            return [_main(failed)]
        return [] if self._finished else self._distinct(self._output(self._step))

    def _add(self, data: bytes) -> None:
        self._step.tail += data
        if len(self._step.tail) > 2 * TAIL:
            self._step.shorten(self._errors)
            self._echoing = False

    def _mark(self, mark: bytes) -> None:
        echoed, self._echoing = self._echoing, mark.startswith(b"##[group]Run")
        if mark.startswith((b"##[group]Run", b"Run ", b"Post job", b"Cleaning up")):
            self._failed += self._verdict()
            _, runs, command = mark.decode(errors="replace").partition("Run ")
            owner = owner_of(command.strip(), self._step.owner) if runs and not self._hook else "runner"
            self._hook = False
            self._step, self._before_post, self._finished = _StepOutput(owner), None, not runs
        elif mark == b"##[endgroup]":
            if echoed and _TRACEBACK not in self._step.tail:
                self._step = _StepOutput(self._step.owner)
        elif mark.startswith((b"Current runner", b"Download action", b"##[group]Starting", b"##[command]")):
            self._step.owner = self._step.owner or "runner"
        elif mark.startswith(b"A job "):  # the next step is a script of the runner's administrator
            self._hook = True
        elif mark.startswith(b"##[debug]") or b"The process '" in mark:  # only an action prints these
            self._step.owner = self._step.owner or "action"
            self._step.failed |= mark[-1:].isdigit()
        elif mark.startswith(b"[Pipeline]"):
            self._step, self._before_post = _StepOutput(), self._step
        elif mark in (b"Finished: SUCCESS", b"Job succeeded"):
            self._step, self._failed, self._finished = _StepOutput(), [], True
        else:
            self._step.failed = not mark.startswith(b"Waiting")

    def _verdict(self) -> list[tuple[Cause, Failure]]:
        """The failure of the current step, if it failed."""
        if not self._step.failed or len(self._failed) >= MAX_STEPS:
            return []
        outputs = [self._output(step) for step in (self._before_post, self._step) if step]
        found = [(cause, _excerpt(output, cause, self._step.owner)) for output in outputs if (cause := ending(output))]
        return found[:1] or [(Cause(""), Failure("\n".join(outputs[-1].lines[-3:])))]

    def _output(self, step: _StepOutput) -> Output:
        return Output(step.lines(), self._rules.matcher)

    def _distinct(self, output: Output) -> list[Failure]:
        """In a program's output, its ending comes first. In a list, the first error that a rule knows."""
        causes = [cause for cause in output.causes if not cause.vague or (cause.kind and not cause.has_role("wrapper"))]
        main = ending(output)
        listed = sum(cause.weight == Weight.MENTIONED for cause in causes) * 2 > len(causes)
        if main and not listed and (not main.vague or main.category != "code" or main.frames or not causes):
            beside = (cause for cause in causes if cause.weight > Weight.PRINTED or cause.kind)
            causes = [main, *(cause for cause in beside if not cause.vague)]
        else:
            causes = sorted(causes, key=lambda cause: cause.vague or not cause.hit) or output.causes[:1]
        distinct: dict[str, Failure] = {}
        for cause in causes[: 20 * MAX_FAILURES]:
            failure = _excerpt(output, cause, self._step.owner)
            distinct.setdefault(self._rules.diagnose(failure).signature, failure)
        return list(distinct.values())[:MAX_FAILURES]

    @functools.cached_property
    def _errors(self) -> Any:
        """Matches each line that could end a job long after it was printed."""
        rules = [rule for rule in self._rules.matcher.rules if not rule.vague and not rule.explains]
        patterns = [_EXCEPTION, *(expression(rule.pattern) for rule in rules)]
        return re2.compile(b"(?m)" + b"|".join(patterns), re2_options(groups=False, megabytes=64))


def _main(failed: list[tuple[Cause, Failure]]) -> Failure:
    """The first step that failed; later ones clean up or miss its output. But a build or test that ran on counts."""
    first = failed[0]
    if first[0].category == "infra" or first[0].vague or first[1].phase == "runner":
        first = next((later for later in failed[1:] if _ran_on(*later)), first)
    return first[1]


def _ran_on(cause: Cause, failure: Failure) -> bool:
    if cause.category != "code" or cause.vague or failure.phase == "runner":
        return False
    return cause.weight == Weight.REPORTED or (bool(cause.kind) and not _REPORTING.search(failure.text))


def _excerpt(output: Output, cause: Cause, owner: Owner) -> Failure:
    """The lines of `cause`, and of its reason or its wrapper, from which a diagnosis finds the same again."""
    text = _lines(output, cause)
    if cause.died and not cause.frames:
        after = output.lines[cause.end : cause.end + FAR]
        text += "".join(f"\n{line}" for line in after if line.startswith(_STACK))
    reason = reason_for(cause, output) if cause.vague else None
    if cause.has_role("status") and not cause.kind and (words := output.last_words(cause.start)):
        text = f"{QUOTED}{words}\n{text}"
    phase: Phase = "runner" if is_runners(reason or cause, owner) else "call"
    wrappers = [each for each in output.fatal if each.start > cause.start and each.kind and each.has_role("wrapper")]
    if wrappers and not reason and cause.line != wrappers[-1].line:
        return Failure(_lines(output, wrappers[-1]), stderr=text, phase=phase)
    return Failure(text, stderr=_lines(output, reason) if reason else "", phase=phase)


def _lines(output: Output, cause: Cause) -> str:
    return cause.excerpt or "\n".join(output.lines[cause.start : cause.end])

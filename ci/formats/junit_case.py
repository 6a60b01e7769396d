"""What the children and attributes of one `<testcase>` mean, in the dialects of the tools that write them."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from msgspec.structs import replace

from ci.model import Failure, Phase, Result
from ci.text.shorten import Excerpt, clip

FAILURES = frozenset({"failure", "error"})
EARLIER_ATTEMPTS = frozenset({"flakyFailure", "flakyError", "rerun"})  # Surefire and nextest; PyTorch's conftest.py
LATER_ATTEMPTS = frozenset({"rerunFailure", "rerunError"})
WORKER_CRASH = re.compile(r"worker '(\w+)' crashed while running")

_FAILED = frozenset({"fail", "failed", "failure", "error", "errored", "timeout", "crashed"})
_SKIPPED = frozenset({"disabled", "notrun", "skip", "skipped", "suppressed", "ignored", "pending"})
_PHASE = re.compile(r'failed on (setup|teardown) with "(.*?)"?', re.DOTALL)
_SHORTENED = "; full report in element text]"  # how pytest ends a message that it cut
_CAPTURE_BANNER = re.compile(r"^-{3,40} Captured (?:Log|Out|Err) -{3,40}$\n?", re.MULTILINE)
_CTEST_CRASH = re.compile(r"(?i)segfault|illegal|numerical|bus error|other_fault|aborted|exit code 0xc|exception")


@dataclass
class _Element:
    attributes: dict[str, str]
    outputs: dict[str, Excerpt] = field(default_factory=dict, kw_only=True)  # by tag

    @cached_property
    def stdout(self) -> str:
        return self._captured("system-out")

    @cached_property
    def stderr(self) -> str:
        return self._captured("system-err")

    def _captured(self, tag: str) -> str:
        text = self.outputs[tag].text() if tag in self.outputs else ""
        return (_CAPTURE_BANNER.sub("", text) if " Captured " in text else text).strip("\n").rstrip()


@dataclass
class ChildElement(_Element):
    """An element inside a case."""

    tag: str
    text: str = ""


@dataclass
class CaseElement(_Element):
    """A case that has children or a status, and so may be more than a pass."""

    children: list[ChildElement] = field(default_factory=list)

    @property
    def from_ctest(self) -> bool:
        return "status" in self.attributes and self.attributes.get("classname") == self.attributes.get("name")


def result_of(case: CaseElement, passed: Result) -> Result:
    """The result of a case, given what it would be as a plain pass."""
    marks = {case.attributes.get(key, "").lower() for key in ("status", "result")}
    final = [child for child in case.children if child.tag in FAILURES]
    if not final and marks & _FAILED:
        final = [ChildElement({}, "failure")]
    earlier = [[child] for child in case.children if child.tag in EARLIER_ATTEMPTS]
    later = [[child] for child in case.children if child.tag in LATER_ATTEMPTS]
    attempts = enumerate(filter(None, [*earlier, final, *later]), 1)
    failures = tuple(failure_of(child, case, number) for number, children in attempts for child in children)
    skip = next((child for child in case.children if child.tag == "skipped"), None)
    if final or later or (failures and skip):
        return replace(passed, outcome="failed", failures=failures)
    if skip or marks & _SKIPPED:
        return _skipped(case, skip or ChildElement({}, "skipped"), passed)
    return replace(passed, failures=failures) if failures else passed


def failure_of(child: ChildElement, case: CaseElement, attempt: int = 1) -> Failure:
    """The evidence that a `<failure>`, or one of its kin, holds."""
    message, phase = _unwrap(child.attributes.get("message", ""))
    printed = child.outputs or case.outputs
    stdout, stderr = (child.stdout or case.stdout, child.stderr or case.stderr) if printed else ("", "")
    if case.from_ctest and not child.text.strip():
        return ctest_failure(message, stdout)
    text = _with_message(child.text.strip("\n").rstrip(), message, child.attributes.get("type", ""))
    if crash := WORKER_CRASH.match(text):
        return Failure(text, stderr, stdout, attempt=attempt, ended="crash", process=crash[1])
    return Failure(text, stderr, stdout, phase, attempt)


def ctest_failure(status: str, output: str) -> Failure:
    """ctest gives a word such as `Timeout` at most, and the reason is in what the test printed."""
    ended: Literal["", "crash", "timeout"] = "timeout" if status == "Timeout" else ""
    if _CTEST_CRASH.search(status):
        ended = "crash"
    output = output.strip("\n").rstrip()
    return Failure(clip(output if output and status in ("", "Failed") else f"{output}\n{status}".lstrip()), ended=ended)


def _skipped(case: CaseElement, skip: ChildElement, passed: Result) -> Result:
    message = skip.attributes.get("message", "")
    if case.from_ctest and case.attributes["status"] == "notrun" and not message.startswith(("SKIP_", "Disabled")):
        return replace(passed, outcome="not_run", note=clip(case.stdout.strip() or message, 1000))
    reason = skip.text.strip() if message in ("", "collection skipped") else message
    if skip.attributes.get("type", "").lower().endswith("xfail"):
        reason = reason if reason.startswith("expected failure") else f"expected failure: {reason}".removesuffix(": ")
    return replace(passed, outcome="skipped", note=clip(reason or case.attributes.get("status", ""), 1000))


def _unwrap(message: str) -> tuple[str, Phase]:
    if message == "collection failure":
        return "", "collect"
    if wrapped := _PHASE.fullmatch(message):
        return wrapped[2], "setup" if wrapped[1] == "setup" else "teardown"
    if message in ("test setup failure", "test teardown failure"):  # pytest before 5.4
        return "", "setup" if "setup" in message else "teardown"
    return message, "call"


def _with_message(body: str, message: str, kind: str) -> str:
    message = clip(message.strip())
    if not body:
        named = kind.endswith(("Error", "Exception")) and kind not in message
        return f"{kind}: {message}".removesuffix(": ") if named else message
    if message.endswith(_SHORTENED):
        return body
    lacking = [line for line in message.split("\n", 5)[:5] if line.strip() not in body]
    if lacking:
        words = " ".join(body.split())
        if any(" ".join(line.split()) not in words for line in lacking):
            return clip(f"{message}\n{body}")
    return body

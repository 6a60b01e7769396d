"""Finds the root cause of a failure, and the failure that ended a job."""

import re
from collections.abc import Sequence

from ci.config.rule import Rule
from ci.formats.secrets import redact
from ci.model import Category, Diagnosis, Failure

__all__ = ["LogScan", "Rules"]

_RAISED = re.compile(r"(?m)^(?:E +)?([\w.]*(?:Error|Exception)\b.*)")


class Rules:
    """The shipped rules and a user's."""

    def __init__(self, extra: Sequence[Rule] = ()) -> None:
        self._extra = extra

    def diagnose(self, failure: Failure) -> Diagnosis:
        """The root cause of `failure`."""
        cause = redact([*_RAISED.findall(failure.text), failure.text.partition("\n")[0] or "no message"][0])[:500]
        category: Category = failure.ended or ("import" if cause.startswith(("Import", "ModuleNot")) else "code")
        return Diagnosis(category, cause, re.sub(r"\b\d[\d.]*", "N", cause))


class LogScan:
    """Reads a log that names no test."""

    def __init__(self, rules: Rules) -> None:
        self._tail = b""

    def feed(self, block: bytes) -> None:
        """Takes the next whole lines."""
        self._tail = (self._tail + block)[-65536:]

    def failures(self) -> list[Failure]:
        """What failed."""
        text = self._tail.decode(errors="replace")
        return [Failure(text)] if _RAISED.search(text) else []

"""Bounds the text that is kept of a run's failures, without changing what they are diagnosed as."""

import math

from msgspec.structs import replace

from ci.diagnose.engine import Rules
from ci.model import Failure, Result
from ci.text.shorten import clip

WHOLE = 8 << 20  # bytes of failures that are kept as they are
_SIZES = ((4000, 500), (4000, 4000), (16_000, 16_000))  # characters of the text, and of each output
_LEAST = (800, 100)


class TextBudget:
    """Keeps the first failures whole, and of later ones the shortest excerpt that has the same diagnosis.

    Past `most` bytes it keeps a short excerpt whatever the diagnosis.
    """

    def __init__(self, rules: Rules, most: float = math.inf) -> None:
        self._rules = rules
        self._most = most
        self._spent = 0

    def fit(self, result: Result) -> Result:
        """The result as it is to be kept."""
        return replace(result, failures=tuple(map(self._kept, result.failures))) if result.failures else result

    def _kept(self, failure: Failure) -> Failure:
        if self._spent > self._most:
            failure = _excerpt(failure, *_LEAST)
        elif self._spent > WHOLE and max(len(failure.text), len(failure.stderr) + len(failure.stdout)) > _SIZES[0][0]:
            diagnosis = repr(self._rules.diagnose(failure))  # as text, since a difference of nan equals no other
            excerpts = (_excerpt(failure, *sizes) for sizes in _SIZES)
            failure = next((each for each in excerpts if repr(self._rules.diagnose(each)) == diagnosis), failure)
        self._spent += sum(map(_bytes, (failure.text, failure.stderr, failure.stdout)))
        return failure


def _excerpt(failure: Failure, text: int, output: int) -> Failure:
    streams = {"stderr": clip(failure.stderr, output), "stdout": clip(failure.stdout, output)}
    return replace(failure, text=clip(failure.text, text), **streams)


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))

"""Reads from a message how wrong a test's numbers are. A signature leaves those numbers out."""

import math
import re
from collections.abc import Sequence

from ci.model import NOT_FINITE, Extent

MAX_LINE = 2000
_NUMBER = r"[-+]?(?:nan|inf|(?:\d{1,320}(?:\.\d{0,40})?|\.\d{1,40})(?:e[-+]?\d{1,3})?)"
_NUMBERS = re.compile(rf"(?<![\w.:/\\-]){_NUMBER}(?![\w/\\]|\.[\w])(?! ?(?:[KMGTk]i?B|bytes|m?s|sec\w*|minutes)\b)")
_COUNTS = re.compile(r"Mismatched elements: +(?:(\d{1,20}) / ([1-9]\d{0,20}))?")
_ABSOLUTE, _RELATIVE = (
    re.compile(rf"{kind} difference(?: among violations)?: +({_NUMBER}(?![\w,]|\.\d))?")
    for kind in ("absolute", "relative")
)
_TOLERANCE = re.compile(r"± \S+|\b(?:[ar]tol|delta|places)=\S+| within .*| at index .*")
_OPERATOR = re.compile(
    r" (?:[=!<>]=|[<>]|not (?:less|greater) than(?: or equal to)?) |(?<=[\])]), (?=tensor\(|array\()"
)
_MEASURES_ERROR = re.compile(r"(?i)(?<![a-z])(?:err|diff|mismatch|loss|deviat|off by|tol|exceed|too (?:large|high))")


def extent(message: Sequence[str], difference: float | None) -> Extent:
    """The extent that the lines of an error's message give. `difference` is its greatest absolute one, if stated."""
    text = "\n".join(line[:MAX_LINE] for line in message)
    counts, lower = _COUNTS.search(text), text.lower()
    absolute, relative = _ABSOLUTE.search(lower), _RELATIVE.search(lower)
    if not (counts or absolute or relative or difference is not None):
        return _of_any_message(text.split("\n"))
    return Extent(
        share=int(counts[1]) / int(counts[2]) if counts and counts[1] else None,
        absolute=None if difference is None else size(difference),
        relative=size(float(relative[1])) if relative and relative[1] else None,
        unreadable=any(found and not found[1] for found in (counts, absolute, relative)),
    )


def size(number: float) -> float:
    """The magnitude of a number, in a form that JSON can hold."""
    return abs(number) if math.isfinite(number) else NOT_FINITE


def _of_any_message(lines: Sequence[str]) -> Extent:
    """Takes the distance between the two sides of a comparison, or else the numbers that stand in the first line."""
    lines = [_TOLERANCE.sub("", line) for line in lines if "." in line or "e-" in line]
    for line in lines:
        for operator in _OPERATOR.finditer(line):
            left, right = (_decimals(part) for part in (line[: operator.start()], line[operator.end() :]))
            if pairs := list(zip(left[-len(right) :], right, strict=False)):
                share = sum(one != other for one, other in pairs) / len(pairs) if len(pairs) > 1 else None
                return Extent(share=share, absolute=max(size(one - other) for one, other in pairs))
    said = lines[0].partition(": ")[2] or lines[0] if lines else ""
    numbers = _decimals(said, whole=False)
    if len(numbers) == 2:
        return Extent(absolute=size(numbers[0] - numbers[1]))
    if numbers and _MEASURES_ERROR.search(said):
        return Extent(absolute=max(map(size, numbers)))
    return Extent(value=size(numbers[0])) if numbers else Extent()


def _decimals(text: str, *, whole: bool = True) -> list[float]:
    return [float(each) for each in _NUMBERS.findall(text) if whole or not each.lstrip("-+").isdigit()]

"""Holds the places where a test fails against those where it failed before. The base excuses no more than it has."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import Literal, NamedTuple

from ci.diagnose.signature import AT
from ci.model import NOT_FINITE, Extent, FailedPlace, Frame
from ci.results.places import CASE, TURN

WORSE_BY = 2  # an extent may be this many times the base's

Kind = Literal[
    "new",  # the base passed this place
    "added",  # the base ran its whole suite, and lacks or skips this test
    "same",
    "worse",  # the same place and error, and more of it
    "unclear",  # the same error, and the reports cannot show whether there is more of it
    "other",  # the base has another error there, or stopped at one before it
    "untested",  # the base has no result
]
# The lines on which a frame of the base may stand now; None where lines cannot be compared.
Lines = Callable[[Frame], Collection[int] | None]

_SAMPLE = re.compile(r"(.*input|loop turn) (\d+)$")
_TOKEN = re.compile(r"\w+|\W")
_NUMBER = re.compile(r"(?<![\w.])(?:-?\d{1,18}|N|nan|-?inf)(?![\w.])")  # in a signature, N stands for a decimal one
_MEASURES = {
    "share": "the share of wrong elements",
    "absolute": "its greatest difference",
    "relative": "its greatest relative difference",
    "value": "the number in its message",
}


class Match(NamedTuple):
    """How a place compares. `detail` says it in words, where the kind alone does not."""

    kind: Kind
    detail: str = ""


def no_lines(frame: Frame) -> None:
    """For runs whose files may differ."""


class Places:
    """The places where one test failed on one side."""

    def __init__(self, places: Iterable[FailedPlace], lines: Lines = no_lines) -> None:
        self._all, self._lines = list(places), lines
        self._ends = [each for each in self._all if each.ends or each.labels is None]
        self._by_label: dict[str, list[FailedPlace]] = defaultdict(list)
        for each in self._all:
            for label in each.labels or ():
                self._by_label[label].append(each)
        self._turns = [each for each in self._all if each.labels and each.labels[0].startswith(TURN)]

    def at(self, place: FailedPlace, label: str) -> list[FailedPlace]:
        """Those with this label, at the same call."""
        return [each for each in self._labelled(label) if self._call(place, each) == "same"]

    def _labelled(self, label: str) -> list[FailedPlace]:
        """The turns of a loop are named only where the test can be repeated, so one side may lack the names."""
        if label in self._by_label:
            return self._by_label[label]
        if label.startswith(TURN):
            return [] if self._turns else self._by_label.get("", [])
        return [] if label else self._turns

    def passed(self, place: FailedPlace, label: str) -> bool:
        """Whether this side got to the place, and did not fail there."""
        there = self._labelled(label)
        return all(self._call(place, each) == "earlier" for each in there) and all(
            each in there or self._comes_before(place, label, each) for each in self._ends
        )

    def match(self, place: FailedPlace, label: str) -> Match:
        """Compares one place of the other side with this one."""
        if any(each.labels is None for each in self._all):
            return _with_old_record(place, label, self._all)
        if self.passed(place, label):
            return Match("new")
        there = self.at(place, label)
        if there and place.died and not any(each.died for each in there):
            return Match("worse", "it now crashes or hangs there")
        if alike := _alike(place, label, there):
            return _by_extent(place, alike)
        worse = (match for each in there if (match := _further_off(place, each, label)))
        return next(worse, Match("other", "" if there else "at another place"))

    def _comes_before(self, place: FailedPlace, label: str, end: FailedPlace) -> bool:
        """Whether a test that ended at `end` had been through this place."""
        if end.labels is None:
            return False
        sample, last = _SAMPLE.match(label), _SAMPLE.match(end.labels[-1])
        if sample and last and sample[1] == last[1]:
            return int(sample[2]) < int(last[2])
        if label in ("setup", "teardown"):
            return label == "setup" or not end.died
        return not label and self._call(place, end) == "earlier"

    def _call(self, place: FailedPlace, other: FailedPlace) -> Literal["same", "earlier", "other"]:
        for new, old in zip(place.calls, other.calls, strict=False):
            lines = self._lines(old)
            if not lines:
                if new.source and old.source and new.source != old.source:
                    return "other"
            elif new.line not in lines:
                return "earlier" if new.function == old.function and new.line < min(lines) else "other"
        return "same"


def resembles(signature: str, other: str) -> bool:
    """Whether two signatures differ in so few words that they may be one message with a varying part."""
    return signature == other or _varying([signature, other]) is not None


def _alike(place: FailedPlace, label: str, there: Sequence[FailedPlace]) -> list[FailedPlace]:
    """Those with the same error. A word that differs between the base's own runs may differ here too."""
    own = label.startswith(CASE)
    error, *errors = (each.detail if own else each.signature for each in (place, *there))
    if own and not (error and all(errors)):  # only its name is known
        return list(there)
    if error in errors:
        return [each for each, text in zip(there, errors, strict=True) if text == error]
    varying = _varying(errors) if there else None
    return list(there) if varying and _varying([error, *errors]) == varying else []


def _further_off(place: FailedPlace, before: FailedPlace, label: str) -> Match | None:
    """Where the message has more failed checks, or one number that is now not finite or far from all the others."""
    texts = [each.detail if label.startswith(CASE) else each.signature.partition(AT)[0] for each in (place, before)]
    checks, old_checks = (text.count(": Failure") for text in texts)
    if label.startswith(CASE) and checks > old_checks and texts[1] in texts[0]:
        return Match("worse", f"{checks} of its checks fail, against {old_checks}")
    (now, words), (were, old_words) = ((_NUMBER.findall(text), _NUMBER.split(text)) for text in texts)
    if words != old_words:
        return None
    changed = [(new, old) for new, old in zip(now, were, strict=True) if new != old]
    if changed and all(new in ("nan", "inf", "-inf") and old not in ("nan", "inf", "-inf") for new, old in changed):
        return Match("worse", "its result is newly not finite")
    others = [int(new) for new, old in zip(now, were, strict=True) if new == old and new[-1].isdigit()]
    if len(changed) == 1 and others and all(each[-1].isdigit() for each in changed[0]):
        new, old = map(int, changed[0])
        if all(abs(new - each) > WORSE_BY * abs(old - each) > 0 for each in others):
            return Match("worse", f"its result went from {old} to {new}")
    return None


def _varying(texts: Sequence[str]) -> set[int] | None:
    """Which words differ between the texts; None if they are different messages."""
    split = [_TOKEN.findall(text) for text in texts]
    if len(set(map(len, split))) > 1:
        return None
    varying = {at for at, words in enumerate(zip(*split, strict=True)) if len(set(words)) > 1}
    return None if 0 in varying or len(varying) * 5 > len(split[0]) else varying


def _by_extent(place: FailedPlace, alike: Sequence[FailedPlace]) -> Match:
    most = max(each.times for each in alike)
    if place.times > most:
        return Match("worse", f"{place.times} subtests fail that way, against {most}")
    extents = [each.extent for each in alike]
    found = [match for name in _MEASURES if (match := _measure(name, place.extent, extents))]
    if found:
        return min(found, key=lambda match: match.kind != "worse")
    if place.extent.unreadable or all(each.unreadable for each in extents):
        return Match("unclear", "the numbers in its message cannot be read")
    return Match("same")


def _measure(name: str, extent: Extent, before: Sequence[Extent]) -> Match | None:
    """The margin is for decimal numbers such as 0.03."""
    now: float | None = getattr(extent, name)
    were: list[float] = [size for each in before if (size := getattr(each, name)) is not None]
    if now is None or not were:
        return (
            None if now is None and not were else Match("unclear", f"only one of the messages gives {_MEASURES[name]}")
        )
    if now == NOT_FINITE:
        return None if NOT_FINITE in were else Match("worse", f"{_MEASURES[name]} is newly not finite")
    shown = "{:.1%}" if name == "share" else "{:g}"
    if now > WORSE_BY * max(were) * (1 + 1e-9):
        kind: Kind = "unclear" if name == "value" else "worse"
        return Match(kind, f"{_MEASURES[name]} grew from {shown.format(max(were))} to {shown.format(now)}")
    if name == "value" and now * WORSE_BY < min(were):
        return Match("unclear", f"{_MEASURES[name]} fell from {min(were):g} to {now:g}")
    return None


def _with_old_record(place: FailedPlace, label: str, recorded: Sequence[FailedPlace]) -> Match:
    """A record without places has signatures, the number of subtests and the greatest absolute difference."""
    alike = [each for each in recorded if each.signature == place.signature]
    if not alike:
        return Match("other")
    if any(each.extent.absolute is not None for each in alike) or place.times > 1:
        known = FailedPlace(place.signature, extent=Extent(absolute=place.extent.absolute), times=place.times)
        if (found := _by_extent(known, alike)).kind == "worse":
            return found
    if label not in ("", "setup", "teardown") or place.extent not in (each.extent for each in alike):
        return Match("unclear", "its record does not say where, or by how much")
    return Match("same")

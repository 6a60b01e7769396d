"""Collects the failures of one attempt at a test, and keeps them small however many places fail."""

import re
import time
from collections.abc import Callable

from msgspec.structs import replace

from ci.model import Diagnosis, Failure, Phase

MAX_PLACES = 20_000  # PyTorch's largest tests have a few thousand samples
IN_FULL = 3  # so many failures keep their output

_CARETS = re.compile(r"^ +[~^]+\n", re.MULTILINE)


class Attempt:
    """One run of one test. Places that fail with the same text share a `Failure`."""

    def __init__(self, test: str, diagnose: Callable[[Failure], Diagnosis]) -> None:
        self.test = test
        self.started = time.monotonic()
        self.phase: Phase = "setup"
        self.searching = False  # the test has failed, and now runs again to get past that place
        self.place = ""  # where the search is
        self.unfinished = ""
        self.skipped: dict[str, None] = {}  # places
        self._diagnose = diagnose
        self._groups: dict[Failure, tuple[Failure, list[str]]] = {}
        self._own: list[str] = []
        self._count = 0

    def add(self, failure: Failure, place: str = "") -> None:
        """Past `MAX_PLACES`, only a failure with no place is kept."""
        self._count += 1
        if self._count > MAX_PLACES and place:
            self.unfinished = f"more than {MAX_PLACES:,} places fail"
            return
        short = self._shortened(failure) if place else failure
        _, places = self._groups.setdefault(short, (failure if len(self._groups) < IN_FULL else short, []))
        places += [place] if place else []
        if not failure.later:
            self._own = places

    def move_last(self, place: str, before: str) -> None:
        """Corrects the place of the test's own last failure."""
        self._own[len(self._own) - bool(before) :] = [place] if place else []

    def failures(self) -> list[Failure]:
        return [replace(failure, places=tuple(places)) for failure, places in self._groups.values()]

    def _shortened(self, failure: Failure) -> Failure:
        """Without its output and the marks under source lines, unless the diagnosis needs them."""
        short = replace(failure, text=_CARETS.sub("", failure.text), stdout="", stderr="")
        return short if repr(self._diagnose(short)) == repr(self._diagnose(failure)) else failure

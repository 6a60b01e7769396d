"""One pattern of a known-failure entry, a skip list or an issue, with all that is said about it."""

import datetime

from msgspec import Struct

from ci.diagnose.signature import normalised, without_ids
from ci.known.pattern import Pattern, matches
from ci.known.versions import outside
from ci.model import NO_MESSAGE, Diagnosis, Environment

MAX_REASON = 160  # in one line about an entry


class Entry(Struct, frozen=True, kw_only=True, gc=False):
    """An entry that lists several tests gives one of these for each."""

    pattern: Pattern
    file: str  # where it is written: a path, or `issue #12`
    line: int  # of the pattern
    start: int  # the line where the patterns that share its reason begin
    platforms: tuple[str, ...] = ()  # none means all
    suites: tuple[str, ...] = ()
    signatures: tuple[str, ...] = ()  # none means any failure
    versions: tuple[tuple[str, str], ...] = ()  # what must be in which range
    skip: bool = False
    reason: str = ""
    links: tuple[str, ...] = ()
    added: datetime.date | None = None
    expires: datetime.date | None = None  # the last day on which it holds

    @property
    def link(self) -> str:
        """The first of `links`, if there is one."""
        return self.links[0] if self.links else ""

    @property
    def place(self) -> str:
        """`matrix/known.yaml:12`."""
        return f"{self.file}:{self.start}"

    @property
    def effect(self) -> tuple[object, ...]:
        """All that decides what it hides, and nothing that only describes it."""
        conditions = self.platforms, self.suites, self.signatures, self.versions
        return self.pattern, *map(frozenset, conditions), self.skip, self.expires

    def covers(self, platform: str, suite: str) -> bool:
        """Whether it is meant for this platform and suite."""
        return (not self.platforms or platform in self.platforms) and (not self.suites or suite in self.suites)

    def expired(self, today: datetime.date) -> bool:
        """Whether its last day has passed."""
        return self.expires is not None and self.expires < today

    def out_of_range(self, environment: Environment) -> str | None:
        """Which version is outside its range or not known; None if all are inside."""
        return next(filter(None, (outside(name, allowed, environment) for name, allowed in self.versions)), None)

    def holds(self, environment: Environment, today: datetime.date) -> bool:
        """Whether it is in force here and now."""
        return not self.expired(today) and not self.out_of_range(environment)

    def expects(self, *signatures: str) -> bool:
        """Whether it is about the failure that has these signatures. One with no message matches no signature."""
        if not self.signatures or NO_MESSAGE in signatures[:1]:
            return not self.signatures
        return any(_is_like(written, each) for written in self.signatures for each in signatures)

    def excuses(self, diagnosis: Diagnosis, environment: Environment, today: datetime.date) -> bool:
        """Whether it explains this failure of one of its tests. A test that did not run needs a signature to say so."""
        if diagnosis.machine and not self.signatures:
            return False
        return self.expects(*diagnosis.signatures) and self.holds(environment, today)

    def describe(self) -> str:
        """Its reason, its place and its link, in one line."""
        reason = self.reason if len(self.reason) <= MAX_REASON else self.reason[: MAX_REASON - 1] + "…"
        about = ", ".join(filter(None, [self.place, self.link if self.link not in reason else ""]))
        return f"{reason or 'no reason given'} ({about})"


def _is_like(written: str, signature: str) -> bool:
    """A line that was pasted from a log still has its paths and numbers, and lacks the ` @ place` of a signature."""
    forms = [signature] if " & " in signature else [signature, signature.partition(" @ ")[0]]
    if "*" not in written and "?" not in written:
        return not {written, normalised(written), without_ids(normalised(written))}.isdisjoint(forms)
    return matches(written, signature)

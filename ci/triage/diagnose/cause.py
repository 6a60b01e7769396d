"""A candidate for the root cause."""

from dataclasses import dataclass, field
from enum import IntEnum

from ci.config.rule import Rule
from ci.model import Category
from ci.triage.diagnose.matcher import Hit
from ci.triage.diagnose.tracebacks import Place


class Weight(IntEnum):
    """How sure the output is that an error was not handled."""

    MENTIONED = 0  # inside a sentence, or in what a test printed
    PRINTED = 1
    TRACED = 2  # with its traceback
    REPORTED = 3  # by a test runner, a compiler or a linter


@dataclass(slots=True)
class Cause:
    """One error. In output, it stands on the lines from `start` up to `end`."""

    line: str
    hit: Hit | None = None
    kind: str = ""  # the exception's type, without its module
    detail: list[str] = field(default_factory=list)  # the rest of its message
    frames: list[Place] = field(default_factory=list)
    others: list["Cause"] = field(default_factory=list)  # errors beside it, which the signature must not hide
    weight: Weight = Weight.PRINTED
    start: int = 0
    end: int = 0

    @property
    def rule(self) -> Rule | None:
        """The rule that names it."""
        return self.hit.rule if self.hit else None

    @property
    def category(self) -> Category:
        """`code`, unless a rule says otherwise."""
        return (self.hit and self.hit.rule.category) or "code"

    @property
    def vague(self) -> bool:
        """Whether it says only that something failed."""
        return self.hit is not None and self.hit.rule.vague

    @property
    def machine(self) -> bool:
        """Whether its rule names a machine fault."""
        return self.hit is not None and self.hit.rule.machine

    @property
    def poisons(self) -> bool:
        """Whether its rule names a sticky error."""
        return self.hit is not None and self.hit.rule.poisons

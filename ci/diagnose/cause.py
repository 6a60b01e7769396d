"""A candidate for the root cause."""

from dataclasses import dataclass, field
from enum import IntEnum

from ci.diagnose.matcher import Hit
from ci.diagnose.rule import Role, Rule
from ci.diagnose.tracebacks import StackFrame
from ci.model import Category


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
    frames: list[StackFrame] = field(default_factory=list)
    others: list["Cause"] = field(default_factory=list)  # errors beside it, which the signature must not hide
    weight: Weight = Weight.PRINTED
    excerpt: str = ""  # where it is only a part of its line: that part
    start: int = 0
    end: int = 0

    @property
    def rule(self) -> Rule | None:
        """The rule that names it."""
        return self.hit.rule if self.hit else None

    def has_role(self, *roles: Role) -> bool:
        """Whether its line has any of these roles."""
        return self.hit is not None and not self.hit.roles.isdisjoint(roles)

    @property
    def died(self) -> bool:
        """Whether it tells of a process that crashed, hung or was killed."""
        return self.category in ("crash", "timeout") or self.has_role("killed")

    @property
    def category(self) -> Category:
        """`code`, unless a rule says otherwise."""
        return (self.hit and self.hit.rule.category) or "code"

    @property
    def vague(self) -> bool:
        """Whether it says only that something failed."""
        return self.hit is not None and (self.hit.rule.vague or self.has_role("wrapper", "status"))

    @property
    def machine(self) -> bool:
        """Whether its rule names a machine fault."""
        return self.hit is not None and self.hit.rule.machine

    @property
    def poisons(self) -> bool:
        """Whether its rule names a sticky error."""
        return self.hit is not None and self.hit.rule.poisons

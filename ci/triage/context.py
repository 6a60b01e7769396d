"""What is known about a change when the results of one suite are judged."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from posixpath import basename

from ci.change.files import Change
from ci.change.tests import TestEdits
from ci.config.schema import Config
from ci.model import Environment
from ci.plan.model import Plan
from ci.plan.route import Router
from ci.results.base import Base
from ci.results.diff import Diff
from ci.results.environment import differences, lesser_differences
from ci.results.model import Gap
from ci.results.suite import SuiteResults
from ci.triage.known import KnownInChange

Key = tuple[str, str]  # platform and suite


@dataclass(frozen=True)
class Facts:
    """All that triage weighs besides the results."""

    config: Config = field(default_factory=Config)
    plan: Plan | None = None
    bases: Mapping[Key, Base] = field(default_factory=dict)
    no_base: Mapping[Key, str] = field(default_factory=dict)  # why there is none
    change: Change | None = None
    known: KnownInChange = field(default_factory=KnownInChange)
    roots: Mapping[str, str] = field(default_factory=dict)  # suite -> its root in the repository
    accepted: Mapping[str, str] = field(default_factory=dict)  # cluster id -> who accepted it, and why
    warnings: Sequence[str] = ()
    gaps: Sequence[Gap] = ()  # those that the caller found


class Context:
    """The part of the facts that bears on one suite on one platform, and its comparison with the base."""

    def __init__(self, head: SuiteResults, facts: Facts) -> None:
        self.head, self.facts, self.config, self.change = head, facts, facts.config, facts.change
        self.no_base = facts.no_base.get(head.key, "there is no base to compare with")
        self.edits = TestEdits(facts.change or Change(()), facts.roots.get(head.suite, "."))
        self.base = facts.bases.get(head.key)
        self.diff = Diff(self.base, head, self.edits if facts.change else None)
        # Then a test's absence from the base means nothing.
        self.other_folder = self.base is not None and not self.diff.renamed and _from_another_folder(head, self.base)
        if self.base and self.other_folder:
            self.base = self.diff.base = replace(self.base, whole=False)
        self._drifts: dict[int, list[str]] = {}

    @cached_property
    def exact(self) -> bool:
        """Whether the base's results are those of the base commit."""
        return self.base is not None and not self.base.stale

    @cached_property
    def reaches_no_test(self) -> bool:
        """Whether the change is known to touch nothing that a test runs or reads."""
        return self.change is not None and self.change.reaches_no_test

    @cached_property
    def job_of(self) -> Callable[[str], str | None]:
        """The job that the plan gives a test to: None for no job, and empty with no plan."""
        plan = self.facts.plan
        return Router(plan, *self.head.key).job_of if plan and self.head.suite in plan.suites else lambda test: ""

    def drift(self, environment: Environment) -> list[str]:
        """How the base's environment is known to differ. Packages count unless the change may have chosen them."""
        if self.base and id(environment) not in self._drifts:
            before = self.base.results.environment
            chosen = self.change is not None and self.change.first("setup")
            lesser = [] if chosen else lesser_differences(before, environment)
            self._drifts[id(environment)] = differences(before, environment) + lesser
        return self._drifts.get(id(environment), [])


def _from_another_folder(head: SuiteResults, base: Base) -> bool:
    """Whether the base has the same files under other ids."""
    before = base.results
    if any(test in before.statuses for test in head.statuses):
        return False
    return head.files.isdisjoint(before.files) and not set(map(basename, head.files)).isdisjoint(
        map(basename, before.files)
    )

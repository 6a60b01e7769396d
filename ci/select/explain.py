"""Says why a change does or does not select a test."""

from collections.abc import Callable
from functools import cache, cached_property
from pathlib import Path

from ci.change.local import local_changes, repository
from ci.config.schema import Config
from ci.git.commands import GitError, default_branch, merge_base
from ci.plan.model import Plan, Selection
from ci.plan.route import unit_of
from ci.select.choose import Chooser
from ci.select.planning import selected_of, up_to_date
from ci.select.reach import Project, Reach
from ci.state.bases import Key
from ci.state.model import History


class Explainer:
    """It follows the plan's selection. With no plan, it follows the change in the work tree, if there is one."""

    def __init__(self, config: Config, state: Path, plan: Plan | None) -> None:
        self._project, self._plan = Project(top=repository(), config=config, own=[state]), plan
        self._selections: dict[Key, Selection] = (
            {(each.platform, each.suite): each for each in plan.selections} if plan else {}
        )

    def explain(self, history: History, test: str) -> str:
        """`yes` or `no`, and the reason; nothing where there is no change."""
        if not (self._selections if self._plan else self._base):
            return ""
        key = history.platform, history.suite
        if not self._plan and key not in self._selections:
            reach = up_to_date(self._project, self._reach, self._base, history)
            self._selections[key] = selected_of(self._project, reach, history).selection
        if not (selection := self._selections.get(key)):
            return ""
        return reasons_for(selection, history)(test)

    @cached_property
    def _reach(self) -> Reach:
        return self._project.since(self._base)

    @cached_property
    def _base(self) -> str:
        """The commit that the work tree's change is based on; nothing if there is no change."""
        try:
            commit = merge_base(self._project.top, default_branch(self._project.top))
            return commit if local_changes(commit, self._project.own) else ""
        except GitError:
            return ""


def reasons_for(selection: Selection, history: History) -> Callable[[str], str]:
    """A function from a test to `yes` or `no`, and the reason."""
    chooser = Chooser(selection, history)
    first_of = cache(lambda: {unit_of(each): each for each in reversed([*chooser.chosen()])})

    def reason(test: str) -> str:
        if why := chooser.why(test):
            return f"yes: {why}"
        if (unit := unit_of(test)) != test and (other := first_of().get(unit)):
            return f"yes: its class runs whole, and {other.rpartition('::')[2]} is selected: {chooser.why(other)}"
        return "no: it calls no operator that the change reaches, and its file imports nothing changed"

    return reason

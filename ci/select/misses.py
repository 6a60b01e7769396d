"""Counts the regressions that the selection did not hold."""

from ci.change.local import repository
from ci.config.schema import Config
from ci.git.commands import GitError, changed_between
from ci.git.tree import at_revision
from ci.results.environment import differences
from ci.results.status import FAILED, PASSED
from ci.select.planning import selected_of
from ci.select.reach import Project
from ci.state.calls import Miss, Score
from ci.state.model import History

MAX_MISSED = 50  # that are named


def scored(config: Config, before: History, after: History) -> Score:
    """The score after main's newest run: would the changes since the run before have selected what began to fail?

    It is all that is seen of misses where pull requests run only the selection. A run in another environment, or one
    whose changes select everything, says nothing of the selection.
    """
    if after is before or not before.runs:
        return before.score
    old, new = before.runs[-1], after.runs[-1]
    if old.commit == new.commit or differences(old.environment, new.environment):
        return before.score
    passed = {test for test, status in zip(before.tests, old.outcomes, strict=True) if status == PASSED}
    broken = [
        test for test, status in zip(after.tests, new.outcomes, strict=True) if status == FAILED and test in passed
    ]
    if not broken:
        return before.score
    project = Project(top=repository(), config=config)
    try:
        base, head = at_revision(project.top, old.commit), at_revision(project.top, new.commit)
        reach = project.reach(changed_between(project.top, base.commit, head.commit), base, head)
    except GitError:
        return before.score
    found = selected_of(project, reach, before)
    if found.selection.everything:
        return before.score
    missed = [Miss(new.commit, test) for test in broken if test not in found.tests]
    score = before.score
    return Score(score.regressions + len(broken), score.misses + len(missed), (*score.missed, *missed)[-MAX_MISSED:])

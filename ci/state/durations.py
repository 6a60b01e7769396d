"""The durations that the planner works from."""

from ci.plan.planner import Durations
from ci.results.status import ABSENT
from ci.state.model import History, RecordedRun

LEAST_SECONDS = 0.001  # reports round to the millisecond, and no test is free


def durations(history: History) -> Durations | None:
    """The cost of the tests that main has now: those of its newest commit, back to a run that was whole."""
    recent: list[RecordedRun] = []
    for run in reversed(history.runs):
        if run.commit != history.runs[-1].commit and any(each.whole for each in recent):
            break
        recent.append(run)
    columns = zip(*(run.outcomes for run in recent), strict=True)
    absent = (ABSENT,) * len(recent)
    tests = {
        test: max(milliseconds / 1000, LEAST_SECONDS)
        for test, milliseconds, letters in zip(history.tests, history.milliseconds, columns, strict=False)
        if letters != absent
    }
    return Durations(history.platform, tests, history.imports) if tests else None

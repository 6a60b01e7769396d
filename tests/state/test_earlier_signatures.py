"""Release 0.1.0 gave one signature to every failure of a helper's `assert`, and recorded no places."""

import pytest
from msgspec.structs import replace

from ci.results.diff import Diff
from ci.state.model import id_of
from ci.state.recorded import base_in
from ci.state.timeline import Onset, Timeline
from tests.builders import flaky, run, sheet
from tests.state.runs import history

TEST = "test_a.py::test_a"
COARSE = "AssertionError: assert condition @ assert condition"


def through(*calls):
    frames = [*(("test_a.py", "test_a", call) for call in calls), ("util.py", "require", "assert condition")]
    lines = "".join(f'  File "{file}", line 3, in {name}\n    {source}\n' for file, name, source in frames)
    return f"Traceback (most recent call last):\n{lines}AssertionError"


def as_released(made, runs=1):
    def old(each):
        failures = tuple(replace(one, signature=COARSE, earlier_signatures=()) for one in each.failures)
        return replace(each, failures=failures, places=None)

    return replace(made, runs=(*map(old, made.runs[:runs]), *made.runs[runs:]))


def compared(made, text):
    [found] = Diff(base_in(made, None), sheet(run({TEST: text}))).failures[TEST]
    return found


@pytest.mark.parametrize(("outcome", "flaked"), [(through("require(a)"), False), (flaky(through("require(a)")), True)])
def test_a_signature_that_the_release_recorded_matches_its_failure(outcome, flaked):
    found = compared(as_released(history({TEST: outcome})), through("require(a)"))
    assert (found.kind, found.flaked) == ("same", flaked) and found.diagnosis.signature != COARSE


def test_the_same_signature_in_a_new_record_stands_for_just_itself():
    made = history({TEST: through()})
    assert made.runs[0].failures[0].signature == COARSE
    found = compared(made, through("require(b)"))
    assert found.diagnosis.matches(COARSE) and found.kind == "other"


def test_a_failure_does_not_begin_anew_with_its_new_signature():
    failing = {TEST: through("require(a)")}
    timeline = Timeline(as_released(history({TEST: None}, failing, failing), runs=2))
    assert timeline.onset(0, id_of(timeline.runs[-1].failures[0])) == Onset(good=0, bad=1)
    assert [each.kind for each in timeline.diff.failures[TEST]] == ["same"]

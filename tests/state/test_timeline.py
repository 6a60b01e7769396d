import pytest

from ci.state.timeline import Timeline
from ci.triage.recorded import clusters_of
from tests.builders import MOVED, NINJA, SKIP, flaky, run
from tests.state.runs import ERROR, OTHER_ERROR, history

TEST, BESIDE = "a.py::test", {"b.py::test": None}


def onset(*runs, **options):
    made = history(*(BESIDE | each for each in runs), **options)
    [cluster] = clusters_of(made, made.runs[-1])
    return Timeline(made).onset(cluster.tests[0], cluster.id)


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ([None, None, ERROR, ERROR], (1, 2)),
        ([ERROR, None, ERROR], (1, 2)),
        ([ERROR, ERROR], (None, 0)),
        ([None, SKIP, NINJA, OTHER_ERROR, ERROR], (0, 4)),
        ([None, ERROR, SKIP, ERROR], (0, 1)),
        ([SKIP, ERROR], (None, 1)),
        ([None, flaky(ERROR), ERROR], (0, 1)),
        ([flaky(OTHER_ERROR), ERROR], (0, 1)),
    ],
)
def test_only_a_pass_makes_a_run_good(outcomes, expected):
    assert onset(*({TEST: each} for each in outcomes)) == expected


def test_a_new_test_begins_where_it_came_unless_it_may_have_been_there():
    assert onset({}, {TEST: ERROR}) == (0, 1)
    assert onset({}, {TEST: ERROR}, partial=[1]) == (None, 1)
    assert onset({"a.py": MOVED}, {TEST: ERROR}) == (None, 1)
    assert onset({"a.py::old_name": ERROR}, {TEST: ERROR}) == (None, 1)


def test_a_file_was_good_when_it_had_tests():
    assert onset({TEST: SKIP}, {"a.py": MOVED}, partial=[1]) == (0, 1)


def test_the_last_job_of_a_test_outlives_the_tests_that_are_forgotten():
    first = [run({"a.py::old": None, TEST: None}, job="one"), run(BESIDE, job="two")]
    made = history(first, [run({TEST: None}, job="three"), run(BESIDE, job="two")], keep=1)
    assert dict(zip(made.tests, (made.job_ids[at] for at in made.last_job), strict=True)) == {
        TEST: "three",
        "b.py::test": "two",
    }

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from ci.model import Environment, Failure
from ci.results.base import base_of
from ci.state.durations import durations
from ci.state.model import History
from ci.state.recorded import base_in
from ci.state.update import add_run
from tests.builders import NINJA, SKIP, STICKY, flaky, mismatch, run, sheet, trace

ERROR = trace("KeyError: 'label'")


def history(*runs, keep=10):
    """From (commit, tests) or (commit, tests, environment), through the stored form."""
    made = History("pvc", "ops")
    for now, (commit, tests, *environment) in enumerate(runs):
        results = sheet(run(tests, environment=environment[0] if environment else Environment()))
        made = add_run(made, results, commit=commit, now=now, whole=True, keep=keep)
    return msgspec.json.decode(msgspec.json.encode(made), type=History)


outcomes = st.sampled_from(
    [
        None,
        SKIP,
        ERROR,
        ("failed", [Failure(ERROR)] * 2),
        NINJA,
        STICKY,
        mismatch(0.5),
        mismatch("nan"),
        flaky(ERROR),
        flaky(NINJA),
    ]
)
tests = st.dictionaries(st.sampled_from([f"a.py::t{n}" for n in range(8)]), outcomes)


@given(st.lists(tests, min_size=1, max_size=5), st.integers(1, 3))
def test_a_base_from_the_state_is_the_base_from_the_results(runs, keep):
    runs = [each | {"b.py::always": None} for each in runs]
    recorded = history(*((f"c{n}", each) for n, each in enumerate(runs)), keep=keep)
    stored, direct = base_in(recorded, None), base_of(sheet(run(runs[-1])), whole=True)

    def places(base):
        return {test: {at for each in own for at in each.places} for test, own in base.results.failures.items() if own}

    assert (stored.results.statuses, places(stored)) == (direct.results.statuses, places(direct))
    assert stored.flakes.keys() >= direct.flakes.keys()
    assert set(recorded.tests) == {test for each in runs[-keep:] for test in each}


def test_the_base_is_the_nearest_recorded_ancestor_and_never_a_later_commit():
    recorded = history(("a" * 40, {"t": None}), ("c" * 40, {"t": ERROR}))
    exact, older = (base_in(recorded, line) for line in (["a" * 7], ["b" * 40, "a" * 40]))
    assert (exact.commit, exact.stale, exact.results.statuses) == ("a" * 40, False, {"t": "P"})
    assert (older.commit, older.stale) == ("a" * 40, True)
    assert base_in(recorded, ["b" * 40]) is None


def test_runs_of_one_commit_add_up_only_in_one_environment():
    old, new = Environment(torch="1"), Environment(torch="2")
    assert base_in(history(("c", {"a": None}), ("c", {"b": None})), None).results.statuses.keys() == {"a", "b"}
    assert base_in(history(("c", {"a": None}, old), ("c", {"b": None}, new)), None).results.statuses.keys() == {"b"}


def test_a_failure_that_a_commit_fixed_is_no_flake():
    assert not base_in(history(("a", {"t": None}), ("b", {"t": ERROR}), ("c", {"t": None})), None).flakes
    assert base_in(history(("a", {"t": ERROR}), ("a", {"t": None})), None).flakes


def test_a_run_in_which_nothing_ran_is_passed_over():
    assert base_in(history(("a", {"t": None}), ("b", {"t": NINJA})), ["b", "a"]).commit == "a"


def test_the_same_results_twice_count_once():
    assert len(history(("a", {"t": None}), ("a", {"t": None})).runs) == 1


def test_a_skip_keeps_its_age_past_the_runs_that_are_kept():
    recorded = history(("a", {"t": None}), *((commit, {"t": SKIP}) for commit in "bcd"), keep=1)
    assert [skip.since for skip in recorded.skips] == [1]


def test_deleted_tests_leave_the_durations():
    assert durations(history(("a", {"old": None}), ("b", {"new": None}))).tests == {"new": 0.5}


def test_passes_that_a_log_only_counts_are_kept_for_the_base():
    recorded = add_run(
        History("pvc", "ops"), sheet(run({}, unnamed={"passed": 7})), commit="a", now=0, whole=True, keep=1
    )
    assert base_in(recorded, None).results.unnamed["passed"] == 7

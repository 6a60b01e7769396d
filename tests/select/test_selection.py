"""From operators to tests, and what the commands make of them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci.config.load import load_config
from ci.config.schema import Config, Platform, Suite
from ci.model import Run
from ci.plan.model import Group, Plan, read_plan
from ci.plan.pack import File
from ci.plan.route import Router
from ci.select.split import split
from ci.state.calls import UNRECORDED, UNSEEN, Calls, with_calls
from ci.state.folder import State
from ci.state.record import record
from tests.builders import RULES
from tests.select.project import BY_ABS, CALLS, Backend

ABS, SIN, UNSEEN_TEST, REST = (next(t for t in CALLS if t.endswith(end)) for end in ("abs", "sin", "unseen", "t_rest"))


@pytest.fixture
def select(ci):
    return lambda *args: json.loads(ci("select", "--state", "state", "--format", "json", *args).stdout)


def test_the_callers_of_an_operator_are_selected_with_their_classes_and_the_tests_in_doubt(tmp_path, select):
    doubted = {"test_rest.py::test_spawns": "*", "test_rest.py::test_crashed": None}
    Backend(tmp_path, calls=CALLS | doubted).edit("go(1)", "go(3)")
    found = select()
    assert (found["everything"], found["tests"], found["misses"]) == (False, sorted([*BY_ABS, *doubted]), 0)


def test_a_helper_selects_the_files_that_import_it(tmp_path, select):
    Backend(tmp_path).edit("", "A = 1", "test/helper.py")
    assert select()["tests"] == [REST]


def test_a_stale_record_adds_what_main_has_changed_since(tmp_path, select):
    backend = Backend(tmp_path)
    backend.edit("go(2)", "abs_through_the_dispatcher(2)")
    backend.edit("pass", "return", "test/test_rest.py")
    backend.commit()
    backend.edit("go(1)", "go(3)")
    found = select()
    assert found["tests"] == sorted([*BY_ABS, SIN, REST])
    assert sum(f"on main since the record at {backend.base[:10]}" in reason for reason in found["reasons"]) == 2


@pytest.mark.parametrize("fault", ["no operators", "not known", "damaged"])
def test_a_record_that_cannot_be_used_selects_everything_and_says_why(tmp_path, select, fault):
    backend = Backend(tmp_path, calls=dict.fromkeys(CALLS) if fault == "no operators" else CALLS)
    if fault == "not known":
        record([backend.run(CALLS)], tmp_path / "state", "f" * 40, load_config(tmp_path / "matrix/ci.yaml"), RULES)
    if fault == "damaged":
        next(tmp_path.glob("state/history-*")).write_bytes(b"x")
    backend.edit("go(1)", "go(3)")
    found = select()
    assert (found["everything"], fault in found["reasons"][0]) == (True, True)


def test_check_runs_the_selection_first_and_counts_what_it_missed(tmp_path, ci):
    Backend(tmp_path).edit("go(2)", "wrong(2)")
    done = ci("check", "--state", "state", "--out", "out", "--jobs", 1, "--format", "json")
    report = json.loads(done.stdout)
    early = "Do not merge: this change causes 1 regression. The rest is still running, in 1 job."
    assert done.stderr.index("other.1 ended") < done.stderr.index(early) < done.stderr.index("other.2 ended")
    assert (done.returncode, report["totals"]["tests"], report["incomplete"]) == (1, len(CALLS), [])
    assert (report["selection"]["misses"], report["selection"]["missed"]) == (1, [UNSEEN_TEST])
    assert report["clusters"][0]["reached_by"] == "src/Kernels.cpp: wave → sin_stub → aten::sin"
    text = ci("triage", "out", "--plan", "out/plan.json", "--state", "state", "--format", "markdown").stdout
    assert "1 regression lies outside the selection" in text
    assert "`src/Kernels.cpp: wave → sin_stub → aten::sin`" in text


@pytest.mark.parametrize(
    ("edit", "code", "ran"), [("go(3)", 0, len(BY_ABS)), ("wrong(1)", 1, len(BY_ABS)), ("go( 1 )", 0, 0)]
)
def test_a_team_can_run_only_the_selection(tmp_path, ci, edit, code, ran):
    Backend(tmp_path, "only-selected: true").edit("go(1)", edit)
    done = ci("check", "--state", "state", "--base", "main")
    assert done.returncode == code, done.stdout
    assert f"Only the {ran} of {len(CALLS)} tests that this change can reach ran" in done.stdout
    assert f"\n{ran} tests" in done.stdout or not ran


def test_a_new_test_runs_in_the_selection_and_main_runs_everything(tmp_path, ci, write):
    Backend(tmp_path, "only-selected: true\ndtypes: {half: [float16]}")
    write("test/test_new.py", "def test_new(): pass")
    ci("matrix", "render", "--state", "state", "--pull-request", "--plan-out", "plan.json")
    router = Router(read_plan(tmp_path / "plan.json"), "cpu", "ops")
    new = ["test_new.py::test_new", "test_new.py::test_new[float16]"]
    assert [test for test in [*CALLS, *new] if router.job_of(test)] == new
    ci("matrix", "render", "--state", "state", "--plan-out", "plan.json")
    plan = read_plan(tmp_path / "plan.json")
    assert plan.record_operators
    assert all(map(Router(plan, "cpu", "ops").job_of, CALLS))


def test_a_listed_change_that_the_checkout_does_not_show_selects_everything(tmp_path, ci, write):
    Backend(tmp_path, "only-selected: true")
    done = ci("matrix", "render", "--state", "state", "--changed-files", write("changed.txt", "src/Kernels.cpp"))
    assert len(json.loads(done.stdout)["include"]) == 1
    assert "every test is selected: src/Kernels.cpp is listed as changed" in done.stderr


def test_why_says_whether_a_test_is_selected(tmp_path, ci):
    backend = Backend(tmp_path)
    assert "selected" not in ci("why", ABS, "--state", "state").stdout
    backend.edit("go(1)", "go(3)")
    text = ci("why", "test_ops", "--state", "state", "abs").stdout
    assert "yes: it calls aten::abs, which the change reaches (src/Kernels.cpp: magnitude → abs_stub" in text
    assert "no: it calls no operator that" in ci("why", SIN, "--state", "state").stdout
    assert "yes: its class runs whole" in ci("why", "TestOrder::test_a", "--state", "state").stdout


def test_recording_main_counts_the_misses(tmp_path, ci, select, write):
    backend = Backend(tmp_path)
    backend.edit("go(2)", "wrong(2)")
    commit = backend.commit()
    failure = '<failure message="assert 0"/>'
    cases = "".join(
        f'<testcase classname="test_ops" name="{name}">{failure}</testcase>' for name in ("test_sin", "test_unseen")
    )
    write("out/a.xml", f"<testsuite>{cases}</testsuite>")
    for _ in range(2):
        ci("record", "out/a.xml", "--state", "state", "--commit", commit)
    [suite] = select()["suites"]
    assert (suite["regressions"], suite["misses"], suite["missed"]) == (2, 1, [{"commit": commit, "test": UNSEEN_TEST}])


def test_runs_of_one_commit_add_up_and_a_new_commit_starts_again():
    places = {"a": 0, "b": 1, "c": 2}

    def called(calls):
        names = calls.matching(bool)
        return [names(n) if n >= 0 else n for n in map(calls.number, range(3))]

    calls = with_calls(Calls(), [Run("", calls={"x::p": ["a"], "*": ["b"]})], places, "1")
    calls = with_calls(calls, [Run("", calls={"x::q": ["a", "b"]})], places, "1")
    assert called(calls) == called(with_calls(calls, [Run("")], places, "2")) == [["x::p", "x::q"], UNSEEN, UNRECORDED]
    assert called(with_calls(calls, [Run("", calls={"": ["c"]})], places, "2")) == [UNRECORDED, UNRECORDED, []]


def test_forgetting_old_tests_keeps_the_others_operators(tmp_path):
    backend = Backend(tmp_path, "keep-runs: 1")
    later = {test: names for test, names in CALLS.items() if test != ABS}
    record([backend.run(later)], tmp_path / "state", "f" * 40, load_config(tmp_path / "matrix/ci.yaml"), RULES)
    history = State(tmp_path / "state").history("cpu", "ops")
    names = history.calls.matching(bool)
    assert {test: " ".join(sorted(names(history.calls.number(at)))) for at, test in enumerate(history.tests)} == later


@given(
    st.lists(st.tuples(st.integers(0, 3), st.floats(0.001, 900), st.booleans()), min_size=1, max_size=60),
    st.integers(1, 6),
    st.integers(0, 6),
)
def test_each_test_has_one_job_and_the_selected_come_first(drawn, shards, spare):
    tests = {f"f{file}.py::t{n}": (seconds, chosen) for n, (file, seconds, chosen) in enumerate(drawn)}

    def side(wanted):
        names = sorted({test[:5] for test in tests if tests[test][1] == wanted})
        return [
            File(name, [(t, s) for t, (s, c) in tests.items() if c == wanted and t[:5] == name], 1) for name in names
        ]

    whole = Group(platform="p", suite="s", dtype="other", shards=shards)
    group = split(whole, side(True), side(False), spare)
    config = Config(platforms={"p": Platform(runs_on=("x",))}, suites={"s": Suite()})
    plan = Plan(version=1, platforms=config.platforms, suites=config.suites, dtypes={}, groups=(group,))
    router, early, jobs = Router(plan, "p", "s"), Router(plan.early(), "p", "s"), {job.id: job for job in plan.jobs()}
    assert len(jobs) <= shards + spare
    assert plan.early().jobs() == plan.jobs()[: len(plan.early().jobs())]
    assert plan.early().digest() == plan.digest()
    for test, (_, chosen) in tests.items():
        assert router.opens(jobs[router.job_of(test)], test[:5])
        assert early.job_of(test) == (router.job_of(test) if chosen or group == whole else None)


def test_the_selected_tests_are_balanced_to_end_in_a_tenth_of_a_shard():
    selected, rest = (
        [File("f.py", [(f"f.py::{name}{n}", 10) for n in range(size)], 5)] for name, size in (("a", 140), ("b", 2740))
    )
    group = split(Group(platform="p", suite="s", dtype="other", shards=8), selected, rest, 100)
    assert (group.selected, group.shards) == (4, 12)
    assert group.seconds[:4] == (355,) * 4

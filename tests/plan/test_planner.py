import random
from collections import Counter, defaultdict

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci.config.schema import Config, Platform, Suite, Switch
from ci.model import file_of
from ci.plan.planner import Durations, TooManyJobsError, make_plan
from ci.plan.route import Router
from ci.plan.switches import switched_on


def planned(tests, imports=None, measured_on="cpu", dtypes=None, **suite):
    config = Config(platforms={"cpu": Platform(runs_on=("a",))}, suites={"ops": Suite(**suite)}, dtypes=dtypes or {})
    durations = Durations(measured_on, tests, imports or {}) if tests else None
    plan, notes = make_plan(config, [("cpu", "ops")], lambda *pair: durations)
    return plan, Router(plan, "cpu", "ops"), notes


ids = st.builds(
    "{}.py::test_{}_cpu_{}".format,
    st.sampled_from(["a", "b", "sub/a", "c", "d"]),
    st.text("abz_", max_size=3),
    st.sampled_from(["float16", "float32", "int8"]),
)
seconds = st.one_of(st.floats(0.001, 1), st.floats(1, 5000))


@given(st.dictionaries(ids, seconds, max_size=40), st.sets(ids, max_size=30), st.integers(1, 9), st.floats(0, 20))
def test_every_test_runs_in_exactly_one_job(recorded, added, shards, opening):
    imports = dict.fromkeys(map(file_of, recorded), opening)
    plan, router, _ = planned(recorded, imports, dtypes={"half": ("float16",)}, shards=shards)
    for test in recorded.keys() | added:
        takers = [job for job in plan.jobs() if router.opens(job, file_of(test)) and router.job_of(test) == job.id]
        assert [job.dtype for job in takers] == ["half" if test.endswith("float16") else "other"]


@given(st.dictionaries(ids, seconds, min_size=1, max_size=30), st.integers(1, 12), st.floats(0, 20))
def test_no_shard_is_empty_while_there_are_enough_tests(recorded, shards, opening):
    _, router, _ = planned(recorded, dict.fromkeys(map(file_of, recorded), opening), shards=shards)
    assert len(set(map(router.job_of, recorded))) == min(shards, len(recorded))


@given(st.dictionaries(ids, seconds, min_size=1, max_size=30), st.randoms())
def test_the_order_of_the_record_does_not_matter(recorded, rng):
    shuffled = dict(rng.sample(list(recorded.items()), len(recorded)))
    assert planned(recorded, shards=4)[0] == planned(shuffled, shards=4)[0]


def test_shards_finish_together_and_open_few_files():
    rng = random.Random(1)
    tests = {f"f{int(rng.expovariate(0.1))}.py::t{n}": rng.lognormvariate(-3, 2) for n in range(20_000)}
    _, router, _ = planned(tests, shards=16)
    loads, files = Counter(), defaultdict(set)
    for test, cost in tests.items():
        loads[router.job_of(test)] += cost
        files[router.job_of(test)].add(file_of(test))
    assert max(loads.values()) <= 1.02 * max(sum(tests.values()) / 16, *tests.values())
    assert sum(map(len, files.values())) <= len(set(map(file_of, tests))) + 3 * 16


def test_import_time_is_counted():
    tests = {f"{file}.py::t{n}": 1.0 for file in "ab" for n in range(100)}
    plan, router, _ = planned(tests, {"a.py": 50.0}, shards=2)
    assert plan.groups[0].seconds == (150, 100)
    assert len({router.job_of(test) for test in tests if test.startswith("a")}) == 1


@pytest.mark.parametrize(("count", "shards"), [(10, 1), (60, 1), (61, 2), (600, 10)])
def test_shard_minutes_picks_the_count(count, shards):
    plan, _, _ = planned({f"a.py::t{n}": 1.0 for n in range(count)}, shard_minutes=1)
    assert (plan.groups[0].shards, max(plan.groups[0].seconds) <= 61) == (shards, True)


def test_shard_minutes_stays_within_githubs_limit():
    plan, _, notes = planned({f"a.py::t{n}": 60.0 for n in range(400)}, shard_minutes=1)
    assert len(plan.jobs()) == 256
    assert "run longer" in notes[0]


def test_too_many_fixed_shards_are_refused_with_their_count():
    with pytest.raises(TooManyJobsError, match="has 400 jobs"):
        planned({}, dtypes={"half": ("float16",)}, shards=200)


def test_guesses_are_told():
    assert "no recorded durations" in planned({}, shards=2)[2][0]
    assert "those of pvc" in planned({"a.py::t": 1.0}, measured_on="pvc", shards=2)[2][0]


SWITCHES = [
    Switch(run=False, only_paths=("docs/", "**.md")),
    Switch(run=False, labels=("disable_win",), platforms=("win",)),
    Switch(run=True, labels=("windows_ci",), platforms=("win",)),
    Switch(run=True, paths=("cmake/*.cmake",), platforms=("win",)),
    Switch(run=False, platforms=("win",)),
]


@pytest.mark.parametrize(
    ("labels", "changed", "wanted"),
    [
        ([], ["src/a.cpp"], ["linux"]),
        ([], ["docs/a/b.png", "src/README.md"], []),
        ([], ["README.md", "src/a.cpp"], ["linux"]),
        ([], ["cmake/a.cmake"], ["linux", "win"]),
        ([], ["cmake/deep/a.cmake"], ["linux"]),
        ([], None, ["linux", "win"]),
        (["Windows_CI"], ["src/a.cpp"], ["linux", "win"]),
        (["windows_ci", "disable_win"], ["cmake/a.cmake"], ["linux"]),
    ],
)
def test_the_first_switch_that_applies_decides(labels, changed, wanted):
    assert [name for name in ("linux", "win") if switched_on(SWITCHES, name, "ops", labels, changed)] == wanted


def test_the_search_ends_where_the_work_left_is_next_to_nothing():
    tests = {"a.py::test_cpu_float16": 1.0, "b.py::test_cpu_int8": 1.0}
    _, router, _ = planned(tests, {"a.py": 5e-324, "b.py": 5e-324}, dtypes={"half": ("float16",)}, shards=3)
    assert all(map(router.job_of, tests))


@pytest.mark.parametrize("recorded", [False, True])
def test_a_class_stays_in_one_shard_unless_it_is_generated_for_a_device(recorded):
    def tests(name, suffix=""):
        return [f"a.py::{name}::test_{n}{suffix}" for n in range(30)]

    classes = [tests("TestBuild"), tests("TestNN", "[cpu]"), tests("TestCommonXPU", "_xpu_float32")]
    _, router, _ = planned({test: 1.0 for each in classes for test in each[1:]} if recorded else {}, shards=6)
    assert [len(set(map(router.job_of, each))) > 1 for each in classes] == [False, False, True]


def test_a_class_that_takes_over_ten_minutes_is_split():
    tests = {f"a.py::TestSlow::test_{n}": 30.0 for n in range(30)}
    assert len(set(map(planned(tests, shards=3)[1].job_of, tests))) == 3

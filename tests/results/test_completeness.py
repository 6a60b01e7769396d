import pytest
from msgspec.structs import replace

from ci.change.files import Change
from ci.config.schema import Suite
from ci.model import Collected, Environment, Failure, Result, Run
from ci.plan.planner import make_plan
from tests.builders import BYSTANDERS, CONFIG, MOVED, SKIP, judged, run

SHARDED = replace(CONFIG, suites={"ops": Suite(root=".", shards=2)})
PLAN, _ = make_plan(SHARDED, [("pvc", "ops")], lambda *pair: None)


def job(shard, tests, collected=2, digest="same", **fields):
    fields = {"plan": PLAN.digest(), "collected": {"a.py": Collected(collected, digest)}} | fields
    return run(dict.fromkeys(tests), job=f"pvc.ops.other.{shard}", **fields)


def reasons(*runs, plan=PLAN):
    report = judged(list(runs), config=SHARDED, plan=plan)
    assert report.status == ("incomplete" if report.incomplete else "pass")
    return " | ".join(gap.reason for gap in report.incomplete)


FIRST, SECOND = job(1, ["a.py::test_1"]), job(2, ["a.py::test_2"])


def test_jobs_that_add_up_are_complete():
    assert reasons(FIRST, SECOND) == ""
    assert reasons(job(1, ["a.py::test_1", "a.py::test_2"]), job(2, [])) == ""


@pytest.mark.parametrize(
    ("runs", "wanted"),
    [
        ([FIRST], "job pvc.ops.other.2 left no results"),
        ([], "job pvc.ops.other.1 left no results"),
        ([FIRST, job(2, [])], "1 of the 2 tests collected from a.py have no result"),
        ([FIRST, job(2, ["a.py::test_2"], digest="other")], "collected different tests from a.py"),
        ([FIRST, job(2, ["a.py::test_2"], unopened=("b.py",))], "no job opened b.py"),
        ([FIRST, job(2, ["a.py::test_2"], plan="old")], "followed another plan"),
        ([FIRST, replace(SECOND, results=[Result("a.py::test_2", "not_run")])], "1 test did not run: a.py::test_2"),
        ([FIRST, replace(SECOND, environment=Environment(devices=0))], "wrong environment"),
        ([replace(FIRST, tree="a"), replace(SECOND, tree="b")], "tested different commits"),
        ([job(1, [], 0), job(2, [], 0)], "no test ran"),
    ],
)
def test_what_is_missing_is_named(runs, wanted):
    assert wanted in reasons(*runs)


@pytest.mark.parametrize("second", [[], [job(2, [], gaps=("killed",))]])
def test_a_missing_jobs_tests_are_not_lost_coverage(second):
    report = judged([FIRST, *second], [FIRST, SECOND], config=SHARDED, plan=PLAN)
    assert ([gap.job for gap in report.incomplete], report.losses) == (["pvc.ops.other.2"], ())
    assert [cell.missing_jobs for cell in report.cells] == [1]


def test_a_missing_job_shows_without_the_plan_too():
    assert "1 of the 2 tests" in reasons(FIRST, plan=None)


def test_the_newest_attempt_closes_a_gap():
    assert reasons(FIRST, job(2, [], gaps=("killed",)), replace(SECOND, attempt=2)) == ""
    assert "killed" in reasons(FIRST, SECOND, job(2, [], gaps=("killed",), attempt=2))


def test_a_run_of_nothing_but_skips_is_not_green():
    assert "all 1 were skipped" in reasons(run({"a.py::test_1": SKIP}), plan=None)


def test_a_run_in_which_no_file_loaded_is_not_green_though_the_base_is_the_same():
    stopped = [run({"a.py": ("failed", [Failure(MOVED, phase="collect")]), "b.py": SKIP})]
    report = judged(stopped, stopped)
    assert ([each.verdict for each in report.failures], report.status) == (["unrelated"], "incomplete")


def test_a_failure_outside_any_test_is_never_green():
    report = judged([Run("job.log", platform="pvc", suite="ops", fault=Failure(MOVED))])
    assert [(each.test, each.verdict) for each in report.failures] == [(None, "unrelated")]
    assert report.status == "incomplete"


def test_a_suite_that_only_the_base_has_is_missing():
    assert judged([run(BYSTANDERS)], [run(BYSTANDERS), run(BYSTANDERS, "arc")]).status == "incomplete"


def many(count, given=None):
    return {f"test/test_half.py::test_{n}_xpu_float16": given for n in range(count)}


@pytest.mark.parametrize(
    ("head", "count", "changed", "status", "lost"),
    [
        ({}, 1, ["a.cpp"], "undecided", (0, 1, 0, 0)),
        (many(1, SKIP), 1, ["a.cpp"], "undecided", (1, 0, 0, 0)),
        ({}, 60, ["test/test_half.py"], "undecided", (0, 60, 0, 0)),
        ({}, 60, Change(["test/test_half.py"], contents=lambda path: (b"", None)), "pass", (0, 0, 0, 60)),
        ({}, 60, ["test/skip_list.py"], "undecided", (0, 60, 0, 0)),
        ({}, 5, ["README.md"], "pass", (0, 5, 0, 0)),
        ({}, 6, ["README.md"], "incomplete", (0, 6, 0, 0)),
        ({"test/test_half.py": MOVED}, 5, ["a.cpp"], "pass", (0, 0, 5, 0)),
        ({"test/test_half.py": MOVED}, 6, ["a.cpp"], "incomplete", (0, 0, 6, 0)),
        (many(6, MOVED), 6, ["a.cpp"], "incomplete", (0, 0, 6, 0)),
    ],
)
def test_lost_coverage(head, count, changed, status, lost):
    report = judged(head, many(count), changed)
    [loss] = report.losses
    assert (report.status, (loss.skipped, loss.gone, loss.drift, loss.intended)) == (status, lost)
    assert loss.emptied == ("float16", "test/test_half.py")


@pytest.mark.parametrize("base", [run(BYSTANDERS), run({}, unnamed={"passed": 100})])
@pytest.mark.parametrize(("passes", "status"), [(100, "pass"), (99, "incomplete")])
def test_logs_that_name_no_passes_are_compared_by_number(base, passes, status):
    report = judged([run({}, unnamed={"passed": passes})], [base])
    assert (report.status, report.totals.passed) == (status, passes)

"""`ci triage` with the address of a run."""

import json

import pytest

from tests.builders import junit, trace
from tests.github.world import ADD, DISK_FULL, HALF, MUL, OTHER

WRONG = trace("AssertionError: 3 != 4")
PYTEST_LOG = f"""\
============================= test session starts ==============================
collected 2 items

test/test_ops.py F.                                                      [100%]

=========================== short test summary info ============================
FAILED test/{ADD} - AssertionError: 3 != 4
========================= 1 failed, 1 passed in 0.10s ==========================
##[error]Process completed with exit code 1.
"""


def address(world, run):
    return f"{world.hub.web}/actions/runs/{run.id}"


def triage(world, run, *args):
    done = world.ci("triage", f"{address(world, run)}/job/7?pr=1", "--format", "json", *args)
    return done.code, json.loads(done.out)


def foreign(world, tests, pull=None):
    run = world.hub.add_run(pull, head=world.base)
    world.hub.add_job(run, "build")
    world.hub.add_artifact(run, "wheel", {"torch.whl": b"PK"})
    world.hub.add_artifact(run, "reports", {"ut/report.xml": junit(tests)})
    return run


def test_a_run_of_these_workflows_brings_its_plan_base_and_changed_files(world):
    run = world.start()
    world.job(run, HALF, {ADD: WRONG})
    world.dead_job(run, OTHER, DISK_FULL)
    code, report = triage(world, run, "--state", "state")
    assert code == 1
    assert [(each["job"], each["category"], each["verdict"]) for each in report["failures"]] == [
        (HALF, "code", "regression"),
        (OTHER, "infra", "unrelated"),
    ]
    assert {call.verb for call in world.hub.requests} == {"GET"}


def test_a_foreign_run_counts_a_failure_once_and_reads_the_dead_jobs_log(world):
    run = foreign(world, {ADD: WRONG, MUL: None})
    world.hub.add_job(run, "unit tests", "failure", log=PYTEST_LOG)
    world.hub.add_job(run, "e2e", "failure", log=DISK_FULL)
    code, report = triage(world, run)
    assert (code, report["totals"]["tests"]) == (3, 2)
    assert [(each["test"], each["source"]) for each in report["failures"]] == [
        (ADD, "reports/ut/report.xml"),
        (None, "e2e"),
    ]


def test_with_no_reports_the_logs_are_the_results(world):
    run = world.hub.add_run(head=world.base)
    world.hub.add_job(run, "lint", log="error: a harmless line")
    world.hub.add_job(run, "unit tests", "failure", log=PYTEST_LOG)
    _, report = triage(world, run)
    assert [each["test"] for each in report["failures"]] == [f"test/{ADD}"]


def test_two_foreign_runs_are_compared(world):
    base = foreign(world, {ADD: None, MUL: WRONG})
    head = foreign(world, {ADD: WRONG, MUL: WRONG}, world.pull)
    code, report = triage(world, head, "--base", address(world, base))
    assert (code, {each["test"]: each["verdict"] for each in report["failures"]}) == (
        1,
        {ADD: "regression", MUL: "unrelated"},
    )


TROUBLES = {
    "": lambda hub, run: None,
    "has expired": lambda hub, run: setattr(hub.add_artifact(run, "more", {}), "expired", True),
    "log cannot be read": lambda hub, run: hub.add_job(run, "shard 2", "failure", log=None),
    "ended as cancelled": lambda hub, run: hub.add_job(run, "shard 2", "cancelled", log="Installing"),
    "has not finished": lambda hub, run: setattr(run, "status", "in_progress"),
}


@pytest.mark.parametrize("reason", TROUBLES)
def test_a_foreign_run_is_green_only_when_it_is_whole(world, reason):
    run = foreign(world, {ADD: None})
    TROUBLES[reason](world.hub, run)
    code, report = triage(world, run)
    assert (code, [reason in gap["reason"] for gap in report["incomplete"]]) == ((3, [True]) if reason else (0, []))


def test_bad_addresses_get_one_line(world):
    other_host = world.hub.web.replace("127.0.0.1", "localhost")
    for url, token, cause in [
        (f"{world.hub.web}/actions/runs/9", None, "404"),
        (f"{world.hub.web}/pull/1", None, "expected a run's address"),
        (f"{other_host}/actions/runs/9", None, "set GITHUB_SERVER_URL"),
        (f"{world.hub.web}/actions/runs/9", "", "set GITHUB_TOKEN"),
    ]:
        done = world.ci("triage", url, token=token)
        assert (done.code, done.err.count("\n")) == (2, 1) and url in done.err and cause in done.err
    assert len(world.hub.requests) == 1

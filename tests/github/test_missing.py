"""What is missing is never green, and only what a machine stopped is run again."""

from datetime import datetime, timezone

import msgspec
import pytest
from msgspec.structs import replace

from ci.github.retry import MAX_TRIES
from ci.model import Failure
from tests.builders import NINJA, trace
from tests.github.world import ADD, DISK_FULL, HALF, MUL, NO_COMPILE, OTHER, TESTS, job_run, stored

WRONG = trace("AssertionError: 3 != 4")


@pytest.mark.parametrize("log", [None, "", "Collecting torch", DISK_FULL], ids=["none", "empty", "cut", "disk"])
def test_a_lost_shard_is_run_again_and_is_not_green_before(world, log):
    run = world.start()
    world.job(run, HALF)
    world.dead_job(run, OTHER, log)
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("in_progress", [(run.id, [f"xpu-ci / {OTHER}"])])
    assert "Do not merge yet" in world.comment and "1 job missing" in world.comment
    assert "Coverage lost" not in world.comment

    world.report(run)  # the same event again, while the new attempt runs
    world.job(run, OTHER)
    world.hub.finish(run)
    world.report(run)
    assert ([each.conclusion for each in world.hub.checks], len(world.hub.reruns)) == (["success"], 1)
    assert world.comment.startswith("### ✅")


def test_reruns_are_bounded(world):
    world.configure("github: {max-reruns: 1}")
    run = world.start()
    world.job(run, HALF)
    for _ in range(2):
        world.dead_job(run, OTHER, DISK_FULL)
        world.hub.finish(run)
        world.report(run)
    assert (world.verdict, len(world.hub.reruns)) == ("failure", 1)
    assert "No automatic rerun is left" in world.comment and "No space left on device" in world.comment


def test_a_set_up_that_the_code_broke_is_not_run_again(world):
    run = world.start()
    world.dead_job(run, HALF, NO_COMPILE)
    world.job(run, OTHER)
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("failure", [])
    assert "expected ';' before 'return'" in world.comment


def test_beside_a_broken_set_up_only_the_lost_job_is_run_again(world):
    run = world.start()
    world.dead_job(run, HALF, NO_COMPILE)
    world.dead_job(run, OTHER, DISK_FULL)
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("failure", [(run.id, [f"xpu-ci / {OTHER}"])])


def test_tests_that_met_a_broken_machine_are_run_again(world):
    run = world.start()
    world.job(run, HALF, {ADD: NINJA}, "failure")
    world.job(run, OTHER)
    world.report(run)
    world.job(run, HALF)
    world.hub.finish(run)
    world.report(run)
    assert (world.verdict, len(world.hub.reruns)) == ("success", 1)


@pytest.mark.parametrize(
    ("log", "verdict"), [(NO_COMPILE, "failure"), (DISK_FULL, "in_progress")], ids=["code", "disk"]
)
def test_a_failed_build_explains_the_jobs_that_never_started(world, log, verdict):
    run = world.start()
    world.dead_job(run, "build (linux)", log)
    world.dead_job(run, "${{ matrix.id }}", None, "skipped")
    world.report(run)
    assert (world.verdict, bool(world.hub.reruns)) == (verdict, log == DISK_FULL)
    assert "build (linux): it left no results" in world.comment
    assert ("1 regression" in world.comment) == (log == NO_COMPILE)


@pytest.mark.parametrize(
    ("base", "rerun", "again", "said"),
    [
        ("", None, True, "its runner was lost"),
        (DISK_FULL, "Artifact not found", True, "No space left on device"),
        (NO_COMPILE, DISK_FULL, False, "expected ';' before 'return'"),
    ],
    ids=["rerun lost", "base's machine", "base's code"],
)
def test_the_jobs_that_owe_the_bases_evidence_run_again_if_the_machine_stopped_them(world, base, rerun, again, said):
    run = world.run({ADD: NINJA})
    world.dead_job(run, "base (linux-new)", base, "failure" if base else "success")
    world.dead_job(run, f"rerun ({HALF})", rerun)
    world.report(run)
    assert (world.verdict, len(world.hub.reruns)) == (("in_progress", 1) if again else ("failure", 0))
    assert said in world.comment


def test_a_refused_rerun_fails_the_check(world):
    run = world.start()
    world.job(run, HALF)
    world.dead_job(run, OTHER, None)
    world.hub.tokens[world.hub.token]["actions"] = "read"
    assert "`actions: write`" in world.report(run).err
    assert world.verdict == "failure"


def test_an_earlier_pass_does_not_stand_in_for_an_attempt_that_died(world):
    run = world.run()
    world.hub.start_attempt(run, [f"xpu-ci / {HALF}"])
    world.dead_job(run, HALF, NO_COMPILE)
    world.hub.finish(run)
    world.report(run)
    assert world.verdict == "failure"


@pytest.mark.parametrize("reachable", [True, False])
def test_an_earlier_failure_remains_as_evidence(world, reachable):
    run = world.run({ADD: WRONG})
    if not reachable:
        world.hub.fail("GET", f"/artifacts/{run.artifacts[1].id}/zip", 500, times=99)
    world.hub.start_attempt(run, [f"xpu-ci / {HALF}"])
    world.job(run, HALF)
    world.hub.finish(run)
    world.report(run)
    assert world.verdict == "failure"
    assert ("passed on retry" if reachable else "could not be downloaded") in world.comment


def _spoil_plan(world, run, **fields):
    run.artifacts.pop(0)
    world.hub.add_artifact(run, "xpu-ci-plan-1", {"plan.json": msgspec.json.encode(replace(run.plan, **fields))})


def _spoil_results(world, run, files):
    run.artifacts.pop(1)
    world.hub.add_artifact(run, f"xpu-ci-result-{HALF}-1", files)


SPOILED = {
    "left no plan": lambda world, run: run.artifacts.pop(0),
    "artifacts have expired": lambda world, run: setattr(run.artifacts[0], "expired", True),
    "plan job did not succeed": lambda world, run: setattr(run.jobs[0], "conclusion", "failure"),
    "plan cannot be read": lambda world, run: setattr(run.artifacts[0], "data", b"not a zip"),
    "more than the 256 jobs": lambda world, run: _spoil_plan(
        world, run, groups=(replace(run.plan.groups[0], shards=10**12),)
    ),
    "did not plan pvc/ops in half": lambda world, run: _spoil_plan(world, run, groups=run.plan.groups[1:]),
    "did not plan pvc/ops in float32": lambda world, run: _spoil_plan(
        world, run, dtypes={"half": ("float16",), "hidden": ("float32",)}
    ),
    "did not plan pvc/ops,": lambda world, run: _spoil_plan(world, run, groups=()),
    "did not plan win/ops": lambda world, run: world.pull.labels.append("windows_ci"),
    "it has expired": lambda world, run: setattr(run.artifacts[1], "expired", True),
    "results cannot be read": lambda world, run: _spoil_results(world, run, {"results.json": '{"version": 1, "run":'}),
    "holds no test results": lambda world, run: _spoil_results(world, run, {"notes.md": "nothing"}),
    "not its own": lambda world, run: _spoil_results(world, run, stored(job_run(run.plan, OTHER, TESTS))),
    "an earlier run or attempt left them": lambda world, run: _spoil_results(
        world, run, stored(replace(job_run(run.plan, HALF, TESTS), workflow_run=run.id - 1))
    ),
    "left them on the runner": lambda world, run: _spoil_results(
        world, run, stored(replace(job_run(run.plan, HALF, TESTS, attempt=2), workflow_run=run.id))
    ),
    "followed another plan": lambda world, run: _spoil_results(
        world, run, stored(replace(job_run(run.plan, HALF, TESTS), plan="another"))
    ),
}


@pytest.mark.parametrize("reason", SPOILED)
def test_spoiled_artifacts_are_never_green(world, reason):
    run = world.run()
    SPOILED[reason](world, run)
    world.report(run)
    assert world.verdict in ("failure", "in_progress")
    assert reason in world.comment and "Do not merge" in world.comment


def test_the_attempt_and_platform_come_from_the_artifacts_name(world):
    run = world.run()
    _spoil_results(world, run, stored(replace(job_run(run.plan, HALF, TESTS, attempt=99), platform="win")))
    world.hub.start_attempt(run, [f"xpu-ci / {HALF}"])
    world.job(run, HALF, {ADD: ("failed", [Failure(WRONG)])})
    world.hub.finish(run)
    world.report(run)
    assert "1 regression" in world.comment and "| win |" not in world.comment


@pytest.mark.parametrize(("labels", "files"), [(["Disable_All"], ["src/Add.cpp"]), ([], ["docs/a.md"])])
def test_an_empty_plan_passes_where_the_configuration_allows_it(world, labels, files):
    world.pull.labels, world.pull.files = labels, files
    world.report(world.run(plan=world.plan(())))
    assert world.verdict == "success"
    assert "no tests were planned" in world.comment


def test_a_job_that_failed_after_its_tests_is_noted(world):
    run = world.start()
    world.job(run, HALF, conclusion="failure")
    world.job(run, OTHER)
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("success", [])
    assert "its results are complete" in world.comment


def test_a_run_that_cannot_be_judged_says_so_and_replaces_no_verdict(world):
    run = world.run()
    for down, verdict in (True, "failure"), (False, "success"), (True, "success"):
        world.hub.fail("GET", "/jobs$", 500, times=MAX_TRIES * down)
        world.report(run, code=2 * down)
        assert (world.verdict, "could not be judged" in world.comment) == (verdict, verdict == "failure")


def run_all_again(world, run, failures=None):
    world.say("/ci retry")
    assert not run.artifacts
    world.planned(run)
    for job in HALF, OTHER:
        world.job(run, job, failures)
    world.hub.finish(run)
    world.report(run)


def test_a_failure_outlives_the_artifacts_that_a_rerun_of_all_jobs_deletes(world):
    run = world.run({ADD: WRONG, MUL: trace("KeyError: '--> <b>'")})
    world.report(run)
    assert world.hub.check(world.pull.head).text.count("-->") == 1
    for _ in range(2):
        run_all_again(world, run)
        assert world.verdict == "failure" and "passed on retry" in world.comment
        assert "3 != 4" in world.comment and "KeyError" in world.comment


def test_a_failure_that_comes_again_counts_once(world):
    run = world.run({ADD: WRONG, MUL: WRONG})
    world.report(run)
    run_all_again(world, run, {ADD: WRONG, MUL: WRONG})
    assert "2 regressions" in world.comment and "passed on retry" not in world.comment


def test_an_attempt_that_is_gone_unreported_is_named(world):
    run = world.run()
    world.hub.start_attempt(run, [job.name for job in run.jobs])
    run.artifacts.clear()
    world.planned(run)
    for job in HALF, OTHER:
        world.job(run, job)
    world.hub.finish(run)
    world.report(run)
    assert "attempt 1 was never reported" in world.comment


@pytest.mark.parametrize("queued", [None, "a" * 40])
def test_a_time_limit_is_no_cancellation(world, queued):
    run = world.start(queued=queued)
    world.hub.time_out(run, f"xpu-ci / {HALF}")
    world.dead_job(run, OTHER, None)
    world.report(run)
    assert world.hub.reruns == [(run.id, [f"xpu-ci / {OTHER}"])]
    assert "GitHub ended it at its time limit" in world.comment


def test_a_cancellation_after_a_time_limit_starts_no_rerun(world):
    run = world.start()
    world.hub.time_out(run, f"xpu-ci / {HALF}")
    world.dead_job(run, OTHER, None, "cancelled")
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("failure", [])


def test_the_bots_own_check_is_no_job(world):
    world.hub.lists_checks_as_jobs = True
    run = world.start()
    world.dead_job(run, "build (linux)", NO_COMPILE)
    for _ in range(2):
        world.report(run)
    assert (world.verdict, world.hub.reruns) == ("failure", []) and "job xpu-ci: " not in world.comment


def test_the_sweep_reports_a_rerun_whose_end_raised_no_event(world):
    def sweep():
        assert world.ci("comment", "--state", "state", event=world.hub.schedule_event()).code == 0
        return world.verdict

    world.hub.epoch = datetime.now(timezone.utc)
    run = world.start()
    world.job(run, HALF)
    world.dead_job(run, OTHER, None)
    world.report(run)
    assert sweep() == "in_progress"
    world.job(run, OTHER)
    world.hub.finish(run)
    assert sweep() == "success"
    world.hub.requests.clear()
    assert sweep() == "success" and [call.verb for call in world.hub.requests] == ["GET"] * 2

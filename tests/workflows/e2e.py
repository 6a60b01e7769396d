"""Drives the real workflow files with act against the fake GitHub: `python -m tests.workflows.e2e`.

It runs itself in a network namespace that has loopback only. The scenes share one repository, so their order matters.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

from ci.state.folder import State
from tests.github.fake import FakeGitHub, openapi
from tests.workflows import project
from tests.workflows.git_server import serving
from tests.workflows.world import World, commit, git

SHARDS = ["gpu.ops.other.1", "gpu.ops.other.2"]
WINDOWS = ["win.ops.other.1", "win.ops.other.2"]
BROKEN = {"src/kernel.py": "def double(x):\n    return 2 * x + (x == 7)\n"}


def harmless(note):
    return {"src/kernel.py": f"# {note}\n{project.KERNEL}"}


def expect(jobs, names, failed=()):
    """act passes when it has skipped everything, so each scene says which jobs must have run."""
    logs = "\n".join(f"--- {name}\n{job.log}" for name, job in jobs.items())
    assert sorted(jobs) == sorted(names), f"{sorted(jobs)}\n{logs}"
    assert [name for name, job in jobs.items() if job.failed] == list(failed), logs


def reported(world, run, pull, conclusion, *words):
    """Reports on the run, checks the verdict, and returns the pull request's only comment."""
    expect(world.report(world.hub.workflow_run_event(run)), ["report"])
    [comment] = world.hub.bot_comments(pull)
    assert world.hub.check(run.head).conclusion == conclusion, comment.body
    assert all(word in comment.body for word in words), comment.body
    return comment


def recorded(world, platform):
    world.ci("state", "pull", "--state", world.folder / "state", "--remote", world.origin)
    assert git(world.origin, "rev-list", "--count", "xpu-ci-state") == "1"
    return State(world.folder / "state").history(platform, "ops").runs


def main_records(world):
    run, jobs = world.test_main()
    expect(jobs, ["plan", "build linux", "build windows", *SHARDS, *WINDOWS, "record", "find"])
    for platform in "gpu", "win":
        [record] = recorded(world, platform)
        assert (record.commit, record.whole, record.outcomes) == (world.main, True, "P" * 42)
        assert record.environment.upstream == git(world.upstream, "rev-parse", "HEAD")
    expect(world.report(world.hub.workflow_run_event(run)), [])


def a_regression_fails_the_check_and_a_second_push_edits_the_same_comment(world):
    state = git(world.origin, "rev-parse", "xpu-ci-state")
    pull = world.open(BROKEN)
    run, jobs = world.test_pull(pull)
    expect(jobs, ["plan", "build linux", *SHARDS])
    first = reported(world, run, pull, "failure", "test_double[7]", "regression").id
    assert [each["path"] for each in world.hub.check(pull.head).annotations] == ["test/test_kernel.py"]

    world.push(pull, harmless("mended"))
    run, jobs = world.test_pull(pull)
    expect(jobs, ["plan", "build linux", *SHARDS])
    assert (world.artifacts(run) / "xpu-ci-plan-1" / "first.txt").read_text() == "test_kernel.py::test_double[7]\n"
    assert reported(world, run, pull, "success", pull.head[:7]).id == first
    assert git(world.origin, "rev-parse", "xpu-ci-state") == state


def a_lost_shard_is_rerun_and_is_never_green_before_that(world):
    pull = world.open(harmless("a runner dies"))
    run, jobs = world.test_pull(pull, E2E_LOSE=world.folder / "lost")
    [lost] = [name for name in SHARDS if jobs[name].failed]
    reported(world, run, pull, None, lost)
    assert world.hub.reruns == [(run.id, [f"test / {lost}"])]
    assert not any(check.conclusion for check in world.hub.checks if check.head_sha == pull.head)

    expect(world.rerun(run, [lost]), [lost])
    assert (world.artifacts(run) / f"xpu-ci-result-{lost}-2").is_dir()
    reported(world, run, pull, "success")


def an_upstream_import_error_is_unrelated_and_passes(world):
    commit(world.upstream, {"test/test_loader.py": project.UPSTREAM.replace("TestLoader", "TestRenamed")})
    pull = world.open({"src/fast.cpp": "// a faster kernel\n"})
    run, jobs = world.test_pull(pull, E2E_UNPINNED="HEAD")
    expect(jobs, ["plan", "build linux", *SHARDS])
    assert "Upstream no longer has names" in jobs[SHARDS[0]].log
    reported(world, run, pull, "success", "unrelated", "cannot import name 'TestLoader'")


def a_fork_is_built_against_the_recorded_upstream_and_gets_its_comment(world):
    config = project.FILES["matrix/ci.yaml"] + "github: {shadow: true}\n"  # the report must not obey a fork's
    pull = world.open(BROKEN | {"matrix/ci.yaml": config}, fork="someone", labels=["windows_ci"])
    run, jobs = world.test_pull(pull)
    expect(jobs, ["plan", "build linux", "build windows", *SHARDS, *WINDOWS])
    assert f"set up win/ops at [{git(world.upstream, 'rev-parse', 'HEAD^')}]" in jobs[WINDOWS[0]].log
    comment = reported(world, run, pull, "failure", "test_double[7]", "win")
    assert "TestLoader" not in comment.body

    world.hub.permissions["maintainer"] = "write"
    expect(world.report(world.hub.comment_event(world.hub.add_comment(pull.number, "maintainer", "Thanks!"))), [])
    command = world.hub.add_comment(pull.number, "maintainer", "/ci retry")
    expect(world.report(world.hub.comment_event(command)), ["report"])
    assert (command.reactions, world.hub.reruns[-1][0]) == (["+1"], run.id)


def a_draft_runs_nothing_and_an_empty_matrix_passes(world):
    pull = world.open({"README.md": "A better backend.\n"})
    run, jobs = world.test_pull(pull, draft=True)
    expect(jobs, [])
    expect(world.report(world.hub.workflow_run_event(run)), [])
    assert world.hub.check(pull.head) is None

    run, jobs = world.test_pull(pull)
    expect(jobs, ["plan"])
    reported(world, run, pull, "success")


def the_merge_queue_gets_the_check_on_its_own_commit(world):
    pull = world.open(BROKEN)
    run, jobs = world.test_queued(pull)
    expect(jobs, ["plan", "build linux", *SHARDS])
    reported(world, run, pull, "failure", "test_double[7]")
    assert run.head != pull.head and world.hub.check(pull.head) is None


def a_nightly_takes_the_new_upstream_and_tracks_and_bisects_what_it_broke(world):
    run, jobs = world.test_main("schedule")
    expect(jobs, ["plan", "build linux", "build windows", *SHARDS, *WINDOWS, "record", "find", "bisect", "track"])
    assert recorded(world, "gpu")[-1].environment.upstream == git(world.upstream, "rev-parse", "HEAD")
    issues = [issue.body for issue in world.hub.issues.values() if "TestLoader" in issue.body]
    culprit = git(world.upstream, "log", "-1", "--format=%s")
    assert [culprit in body.replace("\\", "") for body in issues] == [True, False], issues  # Windows is not bisected
    assert b"xpu-ci report</title>" in (world.artifacts(run) / "xpu-ci-report-1" / "xpu-ci-report.html").read_bytes()


def main_records_what_is_left_when_a_shard_is_lost(world):
    world.merge(harmless("merged"))
    run, jobs = world.test_main(E2E_LOSE=world.folder / "lost on main")
    [lost] = [name for name, job in jobs.items() if job.failed]
    expect(world.rerun(run, []), ["record", "find"])  # unlike GitHub, act stops at a called workflow that has failed
    for platform in "gpu", "win":
        record = recorded(world, platform)[-1]
        assert (record.commit, record.whole) == (world.main, not lost.startswith(platform))


SCENES = (
    main_records,
    a_regression_fails_the_check_and_a_second_push_edits_the_same_comment,
    a_lost_shard_is_rerun_and_is_never_green_before_that,
    an_upstream_import_error_is_unrelated_and_passes,
    a_fork_is_built_against_the_recorded_upstream_and_gets_its_comment,
    a_draft_runs_nothing_and_an_empty_matrix_passes,
    the_merge_queue_gets_the_check_on_its_own_commit,
    a_nightly_takes_the_new_upstream_and_tracks_and_bisects_what_it_broke,
    main_records_what_is_left_when_a_shard_is_lost,
)


def play(folder):
    with FakeGitHub(git_dir=folder / "git/acme/ops") as hub, serving(folder / "git", hub.tokens) as server:
        world = World(folder, hub, server)
        for scene in SCENES:
            began = time.monotonic()
            scene(world)
            print(f"ok  {scene.__name__.replace('_', ' ')} ({time.monotonic() - began:.0f} s)", flush=True)


def main():
    if not openapi.DESCRIPTION.is_file():
        sys.exit(f"error: {openapi.DESCRIPTION} is missing, so nothing would be validated against it")
    if sys.argv[1:] != ["--inside"]:
        inside = [sys.executable, "-m", "tests.workflows.e2e", "--inside"]
        os.execvp("unshare", ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-", *inside])
    with tempfile.TemporaryDirectory(prefix="xpu-ci-e2e-") as folder:
        play(Path(folder))


if __name__ == "__main__":
    main()

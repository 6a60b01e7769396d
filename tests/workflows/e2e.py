"""Drives the real workflow files with act against the fake GitHub: `python -m tests.workflows.e2e [PLAY]`.

It runs itself in a network namespace that has loopback only. Two repositories play side by side: this one, and that
of `first_month.py`. The scenes of each share it, so their order matters.
"""

import os
import sys
import tempfile
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from ci.state.folder import State
from tests.github.fake import FakeGitHub, openapi
from tests.workflows import first_month, project
from tests.workflows.git_server import serving
from tests.workflows.world import XPU_CI, World, commit, expect, git, reported

SHARDS = ["gpu.ops.other.1", "gpu.ops.other.2"]
WINDOWS = ["win.ops.other.1", "win.ops.other.2"]
RELEASED_BLAME = f"""\
  blame:
    needs: [test, record]
    if: ${{{{ !cancelled() && needs.record.result == 'success' }}}}
    uses: {XPU_CI.replace("@", "/.github/workflows/blame.yml@")}
    permissions: {{contents: read, issues: write}}
    with:
      matrix: ${{{{ needs.test.outputs.matrix }}}}
"""
BROKEN = {"src/kernel.py": "def double(x):\n    return 2 * x + (x == 7)\n"}


def harmless(note):
    return {"src/kernel.py": f"# {note}\n{project.KERNEL}"}


def new_world(folder, hub, server):
    """A repository whose callers are those that the first release wrote, with only the commit in `uses:` changed."""
    world = World(folder, hub, server, project.FILES, {"test/test_loader.py": project.UPSTREAM})
    callers = {path.name: path.read_text(encoding="utf-8") for path in Path(__file__).with_name("released").iterdir()}
    callers["xpu-ci.yml"] += RELEASED_BLAME
    named = f"with:\n      package: {world.package}\n"  # act has no `job.workflow_sha`
    world.merge({f".github/workflows/{name}": text.replace("with:\n", named) for name, text in callers.items()})
    return world


def recorded(world, platform):
    world.ci("state", "pull", "--state", world.folder / "state", "--remote", world.origin)
    assert git(world.origin, "rev-list", "--count", "xpu-ci-state") == "1"
    return State(world.folder / "state").history(platform, "ops").runs


def main_records(world):
    run, jobs = world.test_branch()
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
    first = reported(world, run, pull, "failure", "test_double[7]", "regression", "#artifacts").id
    assert b"causes 1 regression" in (world.artifacts(None) / "xpu-ci-report-1" / "xpu-ci-report.html").read_bytes()
    assert [each["path"] for each in world.hub.check(pull.head).annotations] == ["test/test_kernel.py"]

    world.push(pull, harmless("mended"))
    run, jobs = world.test_pull(pull)
    expect(jobs, ["plan", "build linux", *SHARDS])
    assert (world.artifacts(run) / "xpu-ci-plan-1" / "first.txt").read_text() == "test_kernel.py::test_double[7]\n"
    assert reported(world, run, pull, "success", pull.head[:7]).id == first
    assert git(world.origin, "rev-parse", "xpu-ci-state") == state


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
    run, jobs = world.test_branch("schedule")
    expect(jobs, ["plan", "build linux", "build windows", *SHARDS, *WINDOWS, "record", "find", "bisect", "track"])
    assert recorded(world, "gpu")[-1].environment.upstream == git(world.upstream, "rev-parse", "HEAD")
    issues = [issue.body for issue in world.hub.issues.values() if "TestLoader" in issue.body]
    culprit = git(world.upstream, "log", "-1", "--format=%s")
    assert [culprit in body.replace("\\", "") for body in issues] == [True, False], issues  # Windows is not bisected
    assert b"xpu-ci report</title>" in (world.artifacts(run) / "xpu-ci-report-1" / "xpu-ci-report.html").read_bytes()


def main_records_what_is_left_when_a_shard_is_lost(world):
    world.merge(harmless("merged"))
    run, jobs = world.test_branch(E2E_LOSE=world.folder / "lost on main")
    [lost] = [name for name, job in jobs.items() if job.failed]
    expect(world.rerun(run, []), ["record", "find"])  # unlike GitHub, act stops at a called workflow that has failed
    for platform in "gpu", "win":
        record = recorded(world, platform)[-1]
        assert (record.commit, record.whole) == (world.main, not lost.startswith(platform))


SCENES = (
    main_records,
    a_regression_fails_the_check_and_a_second_push_edits_the_same_comment,
    an_upstream_import_error_is_unrelated_and_passes,
    a_fork_is_built_against_the_recorded_upstream_and_gets_its_comment,
    a_draft_runs_nothing_and_an_empty_matrix_passes,
    the_merge_queue_gets_the_check_on_its_own_commit,
    a_nightly_takes_the_new_upstream_and_tracks_and_bisects_what_it_broke,
    main_records_what_is_left_when_a_shard_is_lost,
)
PLAYS = {"released": (new_world, SCENES), "first-month": (first_month.new_world, first_month.SCENES)}


def play(folder, start, scenes):
    folder.mkdir()
    with FakeGitHub(git_dir=folder / "git/acme/ops") as hub, serving(folder / "git", hub.tokens) as server:
        world = start(folder, hub, server)
        for scene in scenes:
            began = time.monotonic()
            scene(world)
            print(f"ok  {scene.__name__.replace('_', ' ')} ({time.monotonic() - began:.0f} s)", flush=True)


def main():
    if not openapi.DESCRIPTION.is_file():
        sys.exit(f"error: {openapi.DESCRIPTION} is missing, so nothing would be validated against it")
    if sys.argv[1:2] != ["--inside"]:
        inside = [sys.executable, "-m", "tests.workflows.e2e", "--inside", *sys.argv[1:]]
        os.execvp("unshare", ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-", *inside])
    with tempfile.TemporaryDirectory(prefix="xpu-ci-e2e-") as folder, ThreadPoolExecutor() as pool:
        plays = [pool.submit(play, Path(folder, name), *PLAYS[name]) for name in sys.argv[2:] or PLAYS]
        if errors := [error for each in plays if (error := each.exception())]:
            sys.exit("".join(line for error in errors for line in traceback.format_exception(error)))


if __name__ == "__main__":
    main()

"""A backend that has never heard of xpu-ci goes through its first month with what `ci init` writes, unedited."""

from datetime import datetime, timezone

from ci.state.folder import State
from tests.workflows.world import World, commit, expect, git, reported

JOB = "cpu.op_ut.other.1"
RUN = ["plan", "build linux", JOB]
WITH_BASE = [*RUN, "wanted", "base linux", f"rerun ({JOB})"]
UPSTREAM = """\
import unittest

from kernels import double


class TestOps(unittest.TestCase):
""" + "".join(f"    def test_double_{x}(self):\n        assert double({x}) == {2 * x}\n" for x in range(8))
FILES = {
    ".gitignore": "__pycache__/\n*.whl\n",
    "src/double.cpp": "2 * x\n",
    "test/ops/test_ops_mine.py": """\
import sys

sys.path.append("../../../../test")
from test_ops import TestOps
""",
    ".github/scripts/build.sh": """\
# Makes a wheel of upstream, with the commit of this backend that upstream pins.
cd "$WORKSPACE/pytorch"
git -C third_party/ops checkout --quiet "$(cat third_party/cpu.txt)"
echo "def double(x): return $(cat third_party/ops/src/double.cpp)" > kernels.py
mkdir dist
mkdir "torch-$FLAVOUR.dist-info"
printf 'Metadata-Version: 2.1\\nName: torch\\nVersion: 1\\n' > "torch-$FLAVOUR.dist-info/METADATA"
printf 'Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n' > "torch-$FLAVOUR.dist-info/WHEEL"
touch "torch-$FLAVOUR.dist-info/RECORD"
python -m zipfile --create "dist/torch-$FLAVOUR-py3-none-any.whl" kernels.py "torch-$FLAVOUR.dist-info"
echo "built $(cat third_party/ops/src/double.cpp)"
""",
    ".github/workflows/old.yml": """\
on: {pull_request: {branches: [main, release/*]}}
jobs:
  old:
    runs-on: self-hosted
    steps:
      - name: Build
        run: |
          export FLAVOUR=1
          ops/.github/scripts/build.sh
      - name: op_ut
        run: |
          export PYTEST_DISABLE_PLUGIN_AUTOLOAD=1
          cd pytorch/third_party/ops/test/ops
          pytest
""",
}
LACKING = {
    "test/ops/test_extra.py": "import never_installed\n",
    "test/ops/test_machine.py": """\
import os


def test_compiles():
    raise RuntimeError("Ninja is required to load C++ extensions")


def test_device():
    if (once := os.environ.get("E2E_ONCE")) and not os.path.exists(once):
        os.mkdir(once)
        raise RuntimeError("Native API failed. Native API returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)")
""",
}


def new_world(folder, hub, server):
    hub.epoch = datetime.now(timezone.utc)  # Only recent runs still have their wheels.
    world = World(folder, hub, server, FILES, {"test/test_ops.py": UPSTREAM, "third_party/cpu.txt": "0" * 40})
    git(world.upstream, "branch", "release/2.9")
    commit(world.upstream, {"version.txt": "2.10\n"})
    world.ci("init", "--platform", "cpu=self-hosted")
    [wheel] = world.clone.glob(".github/xpu-ci/*.whl")
    world.package = wheel.relative_to(world.clone)
    world.merge({"README.md": "A backend.\n"})
    return world


def records(world, branch="xpu-ci-state"):
    world.ci("state", "pull", "--state", world.folder / "state", "--remote", world.origin, "--branch", branch)
    return State(world.folder / "state").history("cpu", "op_ut").runs


def the_first_push_records_a_base_and_the_next_takes_no_accelerator(world):
    expect(world.test_branch()[1], [*RUN, "record"])
    [record] = records(world)
    assert (record.outcomes, record.environment.upstream) == ("P" * 8, git(world.upstream, "rev-parse", "HEAD"))
    world.merge({"README.md": "A good backend.\n"})
    expect(world.test_branch()[1], ["plan", "record"])
    assert len(records(world)) == 1


def a_nightly_that_loses_a_test_is_red_until_someone_accepts_it(world):
    def accepted():
        return [run.outcomes for run in records(world, "xpu-ci-state.accepted")]

    commit(world.upstream, {"test/test_ops.py": UPSTREAM.replace("test_double_0", "double_0")})
    jobs = world.test_branch("schedule")[1]
    expect(jobs, [*RUN, "record", "worse"], failed=["worse"])
    assert "test_double_0" in jobs["record"].log
    assert (records(world)[-1].commit, accepted()) == (world.main, ["P" * 8])
    expect(world.test_branch("workflow_dispatch", inputs={"accept": "upstream dropped it"})[1], ["record"])
    assert accepted() == ["-" + "P" * 7]


def a_run_on_demand_takes_a_pattern_and_an_upstream_and_is_not_recorded(world):
    before = git(world.origin, "rev-parse", "xpu-ci-state")
    inputs = {"pattern": "double_0 or double_1", "upstream": git(world.upstream, "rev-parse", "--short", "HEAD^")}
    jobs = world.test_branch("workflow_dispatch", inputs=inputs)[1]
    expect(jobs, [*RUN, "summary", "record"])
    assert "2 passed" in jobs["summary"].log and git(world.origin, "rev-parse", "xpu-ci-state") == before


def a_lost_runner_is_rerun_and_then_a_regression_is_blocked(world):
    pull = world.open({"src/double.cpp": "2 * x + (x == 7)\n"})
    run, jobs = world.test_pull(pull, E2E_LOSE=world.folder / "lost")
    expect(jobs, [*RUN, "wanted"], failed=[JOB])
    reported(world, run, pull, None, JOB)
    assert (world.hub.reruns, world.hub.status(pull.head)) == ([(run.id, [f"test / {JOB}"])], "pending")

    expect(world.rerun(run, [JOB]), [JOB, "wanted"])
    reported(world, run, pull, "failure", "test_double_7", "1 regression")
    assert world.hub.status(pull.head) == "failure"


def a_release_branch_has_its_own_upstream_base_and_state(world):
    before = git(world.origin, "rev-parse", "xpu-ci-state")
    world.merge({"src/double.cpp": "2 * x + (x == 3)\n"} | LACKING, "release/2.9")
    jobs = world.test_branch(branch="release/2.9")[1]
    expect(jobs, [*RUN, "record", "worse"], failed=["worse"])
    assert "Not installed" in jobs["record"].log and "never_installed" in jobs["record"].log
    [record] = records(world, "xpu-ci-state-release/2.9")
    assert record.environment.upstream == git(world.upstream, "rev-parse", "release/2.9")
    assert git(world.origin, "rev-parse", "xpu-ci-state") == before


def a_one_off_and_what_the_base_lacks_too_stop_no_pull_request(world):
    pull = world.open({"src/double.cpp": "x * 2 + (x == 3)\n"}, base_branch="release/2.9")
    run, jobs = world.test_pull(pull, E2E_ONCE=world.folder / "once")
    expect(jobs, [*RUN, "wanted"])
    reported(world, run, pull, "success", "test_double_3", "never_installed", "Ninja", "did not come back")


def a_base_with_no_wheels_is_built_once_and_only_then_excuses_what_main_broke(world):
    world.merge({"src/double.cpp": "2 * x + (x == 1)\n"})
    pull = world.open({"src/double.cpp": "x + x + (x == 1)\n"})
    run, jobs = world.test_pull(pull)
    expect(jobs, WITH_BASE)
    assert "built 2 * x + (x == 1)" in jobs["base linux"].log
    reported(world, run, pull, "success", "test_double_1", "unrelated")


def mains_own_wheels_prove_a_regression_with_no_build(world):
    world.test_branch(inputs={}, event="workflow_dispatch")
    git(world.origin, "update-ref", "-d", "refs/heads/xpu-ci-state")
    pull = world.open({"src/double.cpp": "2 * x + (x in (1, 5))\n"})
    run, jobs = world.test_pull(pull)
    expect(jobs, WITH_BASE)
    assert "built" not in jobs["base linux"].log
    reported(world, run, pull, "failure", "test_double_5", "1 regression", "1 unrelated")


def the_summary_of_shadow_mode_names_what_the_old_ci_let_through(world):
    pull = [each for each in world.hub.issues.values() if hasattr(each, "head")][-1]
    world.hub.add_check(pull.head, "old tests", "success")
    world.hub.add_check(pull.head, "lint", "failure")
    summary = world.report(("workflow_dispatch", {"inputs": {"checks": "old*, windows*"}}))["report"].log
    assert f"#{pull.number} at" in summary.partition("Only xpu-ci stopped these")[2], summary


SCENES = (
    the_first_push_records_a_base_and_the_next_takes_no_accelerator,
    a_nightly_that_loses_a_test_is_red_until_someone_accepts_it,
    a_run_on_demand_takes_a_pattern_and_an_upstream_and_is_not_recorded,
    a_lost_runner_is_rerun_and_then_a_regression_is_blocked,
    a_release_branch_has_its_own_upstream_base_and_state,
    a_one_off_and_what_the_base_lacks_too_stop_no_pull_request,
    a_base_with_no_wheels_is_built_once_and_only_then_excuses_what_main_broke,
    mains_own_wheels_prove_a_regression_with_no_build,
    the_summary_of_shadow_mode_names_what_the_old_ci_let_through,
)

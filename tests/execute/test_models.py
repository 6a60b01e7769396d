import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ci.config.models import file_name
from ci.config.schema import Config, Platform, Suite
from ci.diagnose.engine import Rules
from ci.execute.job import Options, run_job, run_tests
from ci.plan.planner import Durations, make_plan
from ci.plan.route import Router
from ci.triage.reproduce import reproduce

FILE = "inductor_bench_bfloat16_training_cpu_accuracy"
PLATFORM = Platform(runs_on=("here",), min_disk_gb=0, min_shm_mb=0)
ZOO = """
import atexit, ctypes, os, time, traceback

def wrong():
    print("E utils.py:1] RMSE (res-fp64): 0.25000, (ref-fp64): 0.00100 and shape=torch.Size([8]).")
    return "fail_accuracy"

def raises():
    try:
        raise ConnectionError("the first download failed")
    except ConnectionError:
        traceback.print_exc()
    raise NotImplementedError("The operator 'aten::fold' is not currently implemented for the XPU device.")

MODELS = {
    "good": lambda: "pass",
    "large": lambda: "pass_due_to_skip",
    "wrong": wrong,
    "raises": raises,
    "aborts": os.abort,
    "hangs": lambda: time.sleep(600),
    "silent": lambda: None,
    "odd": lambda: "passable",
    "bad_exit": lambda: atexit.register(os._exit, 3) and "pass",
}
"""


@pytest.fixture
def suite(tmp_path):
    shutil.copy(Path(__file__).parents[1] / "models_script.py", tmp_path / "bench.py")
    (tmp_path / "zoo.py").write_text(ZOO)

    def suite(*args, **more):
        args = ("--accuracy", "--training", "--bfloat16", *args)
        return Suite(**{"root": str(tmp_path), "models": "bench.py", "args": args, "retries": 0, **more})

    return suite


def planned(suite, durations=None):
    config = Config(platforms={"p": PLATFORM}, suites={"s": suite})
    return make_plan(config, [("p", "s")], lambda *_: durations)[0]


def run(suite):
    plan = planned(suite)
    return run_job(plan, plan.jobs()[0], None, Options())


def diagnosed(result):
    return Rules().diagnose(result.failures[-1])


def test_each_model_gets_a_result_and_the_cause_from_its_log(suite):
    done = run(suite("-k", "^(?!hangs)"))
    found = {each.test.removeprefix(f"{FILE}::"): each for each in done.results}
    assert not done.gaps
    assert (found["good"].outcome, found["large"].outcome, len(found)) == ("passed", "skipped", 8)
    assert diagnosed(found["wrong"]).cause.startswith("fail_accuracy")
    assert diagnosed(found["wrong"]).extent.absolute == 0.25
    assert diagnosed(found["raises"]).category == "unsupported"
    assert diagnosed(found["aborts"]).category == "crash"
    assert diagnosed(found["silent"]).machine
    assert "`passable`, which is not known" in diagnosed(found["odd"]).cause
    assert (found["bad_exit"].outcome, found["bad_exit"].failures[0].phase) == ("failed", "teardown")


def test_a_model_that_hangs_is_ended(suite):
    (result,) = run(suite("-k", "hangs", test_timeout=0.5)).results
    assert diagnosed(result).category == "timeout"


def test_a_script_that_cannot_start_fails_as_a_file(suite, tmp_path):
    (tmp_path / "zoo.py").write_text("import no_such_package\n")
    (result,) = run(suite()).results
    assert (result.test, diagnosed(result).missing.module) == (FILE, "no_such_package")


def test_a_named_model_that_the_script_leaves_out_has_not_failed(suite):
    done = run_tests(suite("-k", "wrong"), PLATFORM, [f"{FILE}::raises", f"{FILE}::wrong"], None, Options())
    assert [each.outcome for each in done.results] == ["skipped", "failed"]


def test_no_two_processes_share_compiled_code(suite, tmp_path):
    run(suite("-k", "good|large", env={"CALLS": str(tmp_path / "calls")}))
    assert len({line.split()[-1] for line in (tmp_path / "calls").read_text().splitlines()}) == 2


def test_the_printed_command_runs_the_model(suite, tmp_path):
    config = Config(platforms={"p": PLATFORM}, suites={"s": suite()})
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(["bash", "-c", reproduce(config, "p", "s", f"{FILE}::wrong")], check=True, env=env)
    assert "cpu,wrong,8,fail_accuracy" in (tmp_path / "out.csv").read_text()


def test_models_are_sharded_by_time_whatever_their_order(suite):
    seconds = {f"{FILE}::m{n}": float(each) for n, each in enumerate([50, 40, 30, 30, 20, 10])}
    plan = planned(suite(shards=3), Durations("p", seconds, {}))
    jobs = {job.id: 0 for job in plan.jobs()}
    for test, each in seconds.items():
        jobs[Router(plan, "p", "s").job_of(test)] += each
    assert list(jobs.values()) == [60, 60, 60]
    assert Router(plan, "p", "s").job_of(f"{FILE}::new") in jobs


def test_ids_are_those_of_the_first_users_files():
    args = ["--performance", "--amp", "--amp-dtype", "bfloat16", "--inference", "--disable-cudagraphs", "-n10"]
    assert file_name("a/timm_models.py", args, "xpu") == "inductor_timm_models_amp_bf16_inference_xpu_performance"


@pytest.mark.parametrize("args", [(), ("--accuracy", "--performance"), ("--accuracy", "--only=a")])
def test_arguments_that_the_runner_cannot_follow_are_refused(args):
    with pytest.raises(ValueError, match="`args`"):
        Suite(models="bench.py", args=args)

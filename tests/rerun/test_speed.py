"""A suite of models through the real commands, with real git."""

import json
import os
import shutil
from pathlib import Path

import pytest

from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.model import Result, Run, Timing
from ci.state.record import record

FILE = "inductor_bench_float32_inference_cpu_performance"
CONFIG = """
platforms: {cpu: {runs-on: [any], os: %s, min-disk-gb: 0, min-shm-mb: 0}}
suites: {models: {root: .., models: benchmarks/bench.py, args: [--performance], retries: 0}}
"""
ZOO = """
import os
TIMES = %r
def timed(ms):
    return lambda: (ms * float(os.environ.get("BUSY", 1)), 20)
MODELS = {name: timed(ms) for name, ms in TIMES.items()}
"""
USUAL = {"a": 10, "b": 10, "c": 10}


@pytest.fixture
def check(tmp_path, ci, git, write):
    write("matrix/ci.yaml", CONFIG % ("windows" if os.name == "nt" else "linux"))
    write("benchmarks/zoo.py", ZOO % USUAL)
    write(".gitignore", "__pycache__\nout\nstate\n")
    shutil.copy(Path(__file__).parents[1] / "models_script.py", tmp_path / "benchmarks/bench.py")
    git("init", "-q")
    git("add", "-A")
    git("commit", "-qm", "first")

    def check(times, *, runs, busy=1):
        results = [Result(f"{FILE}::{name}", "passed", timings=(Timing(ms, 20, 8),)) for name, ms in USUAL.items()]
        for commit in [*(str(n) * 40 for n in range(1, runs)), git("rev-parse", "HEAD")][:runs]:
            record([Run("", results, "cpu", "models", thorough=True)], tmp_path / "state", commit, Config(), Rules())
        write("benchmarks/zoo.py", ZOO % times + "# edited\n")
        state = ["--state", "state"] * bool(runs)
        done = ci("check", "--base", "HEAD", "--out", "out", "--format", "json", *state, env={"BUSY": str(busy)})
        report = json.loads(done.stdout)
        found = {each["test"].partition("::")[2]: (each["verdict"], each["evidence"]) for each in report["failures"]}
        return done.returncode, found, report

    return check


@pytest.mark.parametrize("runs", [0, 2, 5])
def test_a_slow_down_is_confirmed_at_the_base_however_short_the_record(check, runs):
    code, found, report = check(USUAL | {"b": 11.5}, runs=runs)
    assert (code, found) == (1, {"b": ("regression", "rerun")})
    assert "1.15 times as long when compiled" in report["failures"][0]["reason"]
    assert any("not judged" in each for each in report["warnings"]) == (runs == 2)


def test_a_busy_machine_is_not_the_changes_fault(check):
    code, found, _ = check(USUAL, runs=5, busy=1.3)
    assert (code, found) == (0, dict.fromkeys(USUAL, ("unrelated", "rerun")))


def test_a_little_in_every_model_is_confirmed_as_one_finding(check):
    code, found, _ = check(dict.fromkeys(USUAL, 10.5), runs=5)
    assert (code, found) == (1, {"(geometric mean)": ("regression", "rerun")})

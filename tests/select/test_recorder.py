"""The record of operators, with the real PyTorch and a real compiler."""

import importlib.util
import json
import shutil
import sys

import pytest

CAN_BUILD = sys.platform == "linux" and shutil.which("c++") and importlib.util.find_spec("torch")

TESTS = """\
import multiprocessing, os, subprocess, threading, unittest
import pytest
os.environ["SET_BEFORE_TORCH"] = "1"
import torch

X = torch.ones(2).cumsum(0)

def test_inside_another(): torch.nn.functional.linear(X[None], X[None], X[:1])
def test_nothing(): pass
def test_thread():
    thread = threading.Thread(target=X.tan)
    thread.start()
    thread.join()
def test_backward(): X.clone().requires_grad_().sin().sum().backward()
def test_fails(): assert not X.erf().any()
def test_subprocess(): subprocess.run(["true"])
def test_crash(): X.exp(), os.abort()
def test_turned_off(): torch.autograd._enable_record_function(False); X.log()
def test_turned_on_again(): torch.autograd._enable_record_function(True)
def test_later(): X.sqrt()

class TestShared(unittest.TestCase):
    @classmethod
    def setUpClass(cls): cls.y = X.acosh()
    def test_first(self): pass
    def test_second(self): pass

def test_spawn():
    child = multiprocessing.get_context("spawn").Process(target=print)
    child.start()
    child.join()
"""


@pytest.fixture
def run(ci, git, write, tmp_path):
    write("matrix/ci.yaml", "platforms: {cpu: {runs-on: here}}\nsuites: {ops: {root: ../test, retries: 0}}")
    write("src/a.cpp", "REGISTER_XPU_DISPATCH(tan_stub, &kernel);")
    git("init", "-q")
    git("add", ".")

    def run(tests, **env):
        write("test/test_a.py", tests)
        ci("matrix", "render", "--plan-out", "plan.json")
        ci("run", "--plan", "plan.json", "--job", "cpu.ops.other.1", "--out", "out", env=env)
        return json.loads((tmp_path / "out/results.json").read_text())["run"]

    return run


@pytest.mark.skipif(not CAN_BUILD, reason="needs PyTorch and a compiler, on Linux")
def test_each_test_gets_the_operators_that_it_depends_on(run):
    found = run(TESTS)
    calls = {
        test.rpartition("::test_")[2]: {name.removeprefix("aten::") for name in names.split()}
        for names, tests in found["calls"].items()
        for test in tests
    }
    assert {each["test"][16:] for each in found["results"] if each["outcome"] != "passed"} == {"fails", "crash"}
    watched = {"cumsum", "addmm", "tan", "cos", "erf", "sqrt", "acosh", "*"}
    assert {test: names & watched for test, names in calls.items()} == {
        "inside_another": {"cumsum", "addmm"},
        "nothing": {"cumsum"},
        "thread": {"cumsum", "tan"},
        "backward": {"cumsum", "cos"},
        "fails": {"cumsum", "erf"},
        "later": {"cumsum", "sqrt"},
        "first": {"cumsum", "acosh"},
        "second": {"cumsum", "acosh"},
        **{test: {"*"} for test in ("subprocess", "spawn", "turned_off", "turned_on_again")},
    }


@pytest.mark.skipif(not CAN_BUILD, reason="needs PyTorch, on Linux")
def test_a_recorder_that_will_not_build_changes_no_outcome_and_selects_everything(run, ci, git, write, tmp_path):
    found = run("def test_a(): pass", CXX="false", XDG_CACHE_HOME=str(tmp_path / "out/cache"))
    assert ([each["outcome"] for each in found["results"]], found.get("calls")) == (["passed"], None)
    write(".gitignore", "out\nplan.json\n")
    git("add", ".")
    git("commit", "-qm", "base")
    ci("record", "out", "--state", "state", "--commit", "HEAD")
    write("src/a.cpp", "REGISTER_XPU_DISPATCH(tan_stub, &other);")
    answer = json.loads(ci("select", "--state", "state", "--format", "json").stdout)
    assert (answer["everything"], answer["tests"]) == (True, ["test_a.py::test_a"])
    assert "no operators are recorded (false failed: exit code 1)" in answer["reasons"][0]

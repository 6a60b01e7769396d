"""Failing places, the search past a failing sample, and the exit of a process. The samples are PyTorch's own."""

import importlib.util

import pytest

from ci.execute import attempt
from ci.model import EXIT

OPERATORS = """
import gc, torch
from torch.testing._internal.common_device_type import instantiate_device_type_tests, ops
from torch.testing._internal.common_dtype import floating_types
from torch.testing._internal.common_modules import FunctionInput, ModuleInput
from torch.testing._internal.common_utils import TestCase
from torch.testing._internal.opinfo.core import ErrorInput, OpInfo, SampleInput

def vectors(op, device, dtype, requires_grad, **kwargs):
    for size in range(6):
        yield SampleInput(torch.rand(size, device=device, dtype=dtype))

def errors(op, device, **kwargs):
    for sample in vectors(op, device, torch.float32, False):
        yield ErrorInput(sample, error_regex="")

def breaks_at_3(*args, **kwargs):
    yield from list(vectors(*args, **kwargs))[:3]
    raise KeyError("no more")

def op(samples=vectors):
    info = OpInfo("neg", dtypes=floating_types(), sample_inputs_func=samples, error_inputs_func=errors)
    def decorate(test):
        test.tracked_input = None  # PyTorch tracks inputs only from a test's second operator on
        return ops([info], allowed_dtypes=[torch.float32])(test)
    return decorate

def check(sample, *bad, **acts):
    size = len(sample.input)
    acts.get(f"at{size}", bool)()
    if size in bad:
        raise ValueError("wrong")

def lose_device():
    raise RuntimeError("CUDA error: device-side assert triggered")

class Test(TestCase):
    @op()
    def test_numbers(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            with open("seen", "a") as log:
                print(sample.input.tolist(), torch.rand(1).item(), file=log)
            size = len(sample.input)
            self.assertEqual(sample.input + (size if size in (2, 4) else 0), sample.input)

    @op()
    def test_assert(self, device, dtype, op):
        for at, sample in enumerate(op.sample_inputs(device, dtype)):
            assert len(sample.input) % 2 == 0

    @op()
    def test_list(self, device, dtype, op):
        for sample in list(op.sample_inputs(device, dtype)):
            for _ in range(2):
                check(sample, 1, 3, 4)

    def __each(self, samples, *bad):
        for sample in samples:
            check(sample, *bad)

    @op()
    def test_loops(self, device, dtype, op):
        self.__each(op.sample_inputs(device, dtype), 1)
        with self.assertRaises(ValueError):
            for sample in op.sample_inputs(device, dtype):
                check(sample, 2)
        def nested():
            for sample in op.sample_inputs(device, dtype):
                check(sample, 1)
        nested()
        for error in op.error_inputs(device):
            check(error.sample_input, 0)

    @op()
    def test_module(self, device, dtype, op):
        for size, each in enumerate([ModuleInput(FunctionInput()) for _ in range(4)]):
            self.assertNotIn(size, (1, 3))

    @op()
    def test_subtests(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            with self.subTest(size=len(sample.input)):
                check(sample, 1, 4)

    @op()
    def test_skip(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample, 1, 4, at2=lambda: self.skipTest("not this one"))

    @op(breaks_at_3)
    def test_generator(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample, 1)

    @op()
    def test_comprehension(self, device, dtype, op):
        [check(sample, 1, 4) for sample in op.sample_inputs(device, dtype)]

    @op()
    def test_after(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample)
        self.fail("at the end")

    @unittest.expectedFailure
    @op()
    def test_expected(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample, 1, at2=os.abort)

    @op()
    def test_poisoned(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample, 4, at1=lose_device)

    @op()
    def test_fatal(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample, 1, 5, at2=os.abort, at3=lose_device)

instantiate_device_type_tests(Test, globals(), only_for="cpu")
gc.freeze()
"""


def places(result):
    """Each place, with a `+` if only the search found it."""
    return ["+" * each.later + place for each in result.failures for place in each.places or [""]]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="needs PyTorch")
def test_operator_tests_run_past_a_failing_sample(project):
    project.write("test_ops.py", OPERATORS)
    run = project.run(max_restarts=1, preload=("torch", "torch._dynamo"))
    results = {each.test.split("::test_")[1].split("_")[0]: each for each in run.results}
    assert run.thorough
    assert not run.gaps
    assert results.pop("expected").outcome == "skipped"
    subtests = [place.lstrip("+") for place in places(results.pop("subtests"))]
    assert subtests == ["subtest size=1, sample input 1", "subtest size=4, sample input 4"]
    assert {name: places(each) for name, each in results.items()} == {
        "numbers": ["sample input 2", "+sample input 4"],
        "assert": ["sample input 1", "+sample input 3", "+sample input 5"],
        "list": ["sample input 1", "+sample input 3", "+sample input 4"],
        "loops": ["sample input 1", "+sample input 1 (loop 3)", "+error input 0"],
        "module": ["module input 1", "+module input 3"],
        "skip": ["sample input 1", "+sample input 4"],
        "generator": ["sample input 1", "+sample input 3"],
        "comprehension": ["sample input 1"],
        "after": [""],
        "poisoned": ["sample input 1"],
        "fatal": ["sample input 1", "+sample input 2", "+sample input 3", "+sample input 5"],
    }
    assert {name for name, each in results.items() if each.unfinished} == {"comprehension", "poisoned"}
    assert [each.ended for each in results["fatal"].failures] == ["", "crash", "", ""]
    assert len(results["list"].failures) == 2
    for name in ("numbers", "assert", "list"):
        first, later, *_ = map(project.rules.diagnose, results[name].failures)
        assert (first.signature, first.frames) == (later.signature, later.frames)
    assert "Caused by sample input at index 2" in results["numbers"].failures[0].text
    assert [round(project.rules.diagnose(each).difference) for each in results["numbers"].failures] == [2, 4]
    seen = (project.root / "seen").read_text().splitlines()
    assert (len(seen), seen[:3]) == (3 + 6, seen[3:6])


SUBTESTS = """
class Test(unittest.TestCase):
    def test_ranks(self):
        for rank in range(300):
            with self.subTest("sum", rank=rank, group=object()):
                print("noise" * 100)
                self.assertEqual(rank % 2 * (rank if rank < 20 else 1), 0)

    def test_unnamed(self):
        for number in range(3):
            with self.subTest():
                self.assertEqual(number, 1)
"""
WITHOUT_SUBTESTS = """
import _pytest.unittest
if hasattr(_pytest.unittest.TestCaseFunction, "addSubTest"):
    del _pytest.unittest.TestCaseFunction.addSubTest
"""


@pytest.mark.parametrize("conftest", ["", WITHOUT_SUBTESTS], ids=["supported", "as in pytest 8"])
def test_every_failing_subtest_is_kept_and_stays_small(project, conftest):
    project.write("conftest.py", conftest)
    project.write("test_a.py", SUBTESTS)
    ranks, unnamed = project.run().results
    wanted = {f"subtest sum group=<object object> rank={rank}" for rank in range(1, 300, 2)}
    assert {place.lstrip("+") for place in places(ranks)} == wanted
    assert len(ranks.failures) <= 11
    assert not any(each.stdout or "^^" in each.text for each in ranks.failures[attempt.IN_FULL :])
    assert all(" != 0 @ self.assertEqual(rank" in project.rules.diagnose(each).signature for each in ranks.failures)
    assert [place.lstrip("+") for place in places(unnamed)] == ["subtest", "subtest #3"]


def test_places_past_the_limit_are_admitted(project, monkeypatch):
    monkeypatch.setattr(attempt, "MAX_PLACES", 5)
    project.write("test_a.py", SUBTESTS)
    ranks, _ = project.run().results
    assert (len(places(ranks)), ranks.unfinished) == (5, "more than 5 places fail")


def test_a_search_stops_at_the_time_limit(project):
    project.write("conftest.py", WITHOUT_SUBTESTS)
    project.write("test_a.py", SUBTESTS.replace('print("noise" * 100)', "time.sleep(0.1)"))
    ranks, unnamed = project.run(test_timeout=1).results
    assert ranks.unfinished.startswith("the time limit was reached before subtest")
    assert not any(each.ended for each in ranks.failures)
    assert len(places(unnamed)) == 2


EXITS = {
    "abort": ("import atexit; atexit.register(os.abort)", "crash", "SIGABRT"),
    "native": ("ctypes.CDLL(None).on_exit(ctypes.c_void_p(8), None)", "crash", "SIGSEGV"),
    "hang": ("threading.Thread(target=time.sleep, args=(100,)).start()", "timeout", "ran past"),
    "status": ("def pytest_sessionfinish(session):\n print('3 leaked')\n session.exitstatus = 1", "", "3 leaked"),
    "error": ("def pytest_unconfigure():\n raise OSError('still mapped')", "", "still mapped"),
}


@pytest.mark.parametrize(("kind", "preload"), [*((kind, ("torch",)) for kind in EXITS), ("native", ()), ("abort", ())])
def test_a_bad_exit_is_a_result(project, kind, preload):
    conftest, ended, text = EXITS[kind]
    project.write("conftest.py", conftest)
    project.write("test_a.py", "def test_a(): pass\ndef test_b(): raise KeyError('its own')")
    run = project.run(exit_timeout=1 if kind == "hang" else 20, preload=preload, retries=int(kind == "status"))
    assert [each.test for each in run.results] == ["test_a.py::test_a", "test_a.py::test_b", "test_a.py" + EXIT]
    [failure] = run.results[-1].failures
    assert (failure.phase, failure.ended) == ("exit", ended)
    assert text in failure.text + failure.stderr
    assert "its own" not in failure.text + failure.stderr + failure.stdout


def test_listed_tests_have_their_exit_judged_on_request(project):
    project.write("test_a.py", f"def test_a(): {EXITS['native'][0]}\ndef test_b(): assert 0")
    a, b, end = "test_a.py::test_a", "test_a.py::test_b", "test_a.py" + EXIT
    for listed, found in (([a], [a]), ([a, end], [a, end]), ([b, end], [b])):
        assert [each.test for each in project.run_tests(listed).results] == found


LOOPS = """
def check(value, *bad):
    if value in bad:
        raise ValueError("wrong")

def test_cases():
    for size in (1, 2, 3, 2):
        check(size, 2)
    for size in (1, 2):
        check(size, 2)
    check(0, 0)

def test_nested():
    for shape in [(1,), (2, 3)]:
        check(shape, (1,))
        for op in (min, max):
            check(op, max)

def test_objects(tmp_path):
    for at in [str(tmp_path / "a"), str(tmp_path / "b"), object()]:
        check(str(at)[-1], "b", ">")

def test_repeats():
    for _ in range(3):
        check(0, 0)

def test_trains():
    step, loss = 0, 1
    while step < 9:
        check(loss := loss * 2, 16)
        step += 1

DRAWS = iter([0, 1, 1])

def test_races():
    for _ in range(3):
        check(next(DRAWS), 1)

def test_expected():
    with pytest.raises(ValueError):
        for size in (1, 2):
            check(size, 1)
    for size in (3, 4):
        check(size, 4)

def test_once(tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
        check(name, "b")
"""


def test_a_plain_loop_over_cases_is_run_past_its_first_failure(project):
    project.write("test_a.py", LOOPS)
    results = {each.test.split("::test_")[1]: each for each in project.run().results}
    assert {name: [at.replace("loop value ", "") for at in places(each)] for name, each in results.items()} == {
        "cases": ["2", "+2 #2", "+2", "+"],
        "nested": ["(1)", "+(2, 3), max"],
        "objects": ["str #2", "+object"],
        "repeats": ["loop turn 0"],
        "trains": ["loop turn 3"],
        "races": [""],
        "expected": ["4"],
        "once": [""],
    }
    assert {name for name, each in results.items() if each.unfinished} == {"repeats", "trains"}

"""What a job log holds around its tests, and logs that nobody meant to write."""

import random

import pytest

from ci.diagnose.logscan import LogScan
from ci.formats.console import parse_log
from ci.formats.lines import MAX_LINE, whole_lines

STEP = "##[group]Run it\n##[endgroup]\n"
EXIT = "##[error]Process completed with exit code 1.\n"
START = "=== test session starts ===\na.py::test_1 PASSED [ 50%]\n"
PASSES = f"{START}=== 1 passed in 1.0s ===\n"
FAILS = (
    f"{START}=== short test summary info ===\nFAILED a.py::test_2 - OSError: x\n=== 1 failed, 1 passed in 1.0s ===\n"
)
SHUTDOWN = "##[error]The runner has received a shutdown signal.\n"


def died(error):
    return f'Traceback (most recent call last):\n  File "run.py", line 1, in <module>\n    run()\n{error}\n'


@pytest.mark.parametrize(
    "log",
    [
        f"WARNING: Retrying after connection broken by 'ReadTimeoutError'\n{PASSES}",
        f"{STEP}{FAILS}{EXIT}##[group]Run docker rm ci\nError response from daemon: No such container\n{EXIT}",
        FAILS + died("subprocess.CalledProcessError: Command 'pytest' returned non-zero exit status 1."),
        f"=== test session starts ===\na.py::test_1 {died('OSError: expected')}PASSED\n=== 1 passed in 1.0s ===\n",
    ],
)
def test_noise_around_tests_is_no_fault(read_log, log):
    run = read_log(log)
    assert (run.results[0].outcome, run.fault, run.gaps) == ("passed", None, ())


@pytest.mark.parametrize(
    ("log", "cause"),
    [
        (START + SHUTDOWN, "shutdown signal"),
        (STEP + FAILS + SHUTDOWN, "shutdown signal"),
        (f"{STEP}{FAILS}{EXIT}{STEP}{SHUTDOWN}", "shutdown signal"),
        (f"{STEP}{PASSES}{STEP}{died('KeyError: 7')}{EXIT}", "KeyError: 7"),
        (f"{STEP}{died('KeyError: 7')}{EXIT}{STEP}{FAILS}", "KeyError: 7"),
        (f"{STEP}{FAILS}{EXIT}{STEP}a.cpp:1:2: error: expected ';'\n{EXIT}", "expected ';'"),
        (FAILS + died("ImportError: no second suite") + PASSES, "no second suite"),
        (f"{PASSES}ImportError while loading conftest 'c.py'.\nE   ImportError: gone\n{PASSES}", "gone"),
        (f"{PASSES}ERROR: file or directory not found: test_b.py\n", "not found"),
    ],
)
def test_a_job_that_also_died_of_something_else(read_log, log, cause):
    run = read_log(log)
    assert run.results[0].outcome == "passed"
    assert cause in run.fault.text


def test_a_log_that_names_no_test(read_log):
    run = read_log("".join(f"2026-01-02T03:04:05.1234567Z {line}\r\n" for line in died("KeyError: 7").splitlines()))
    assert (run.results, run.gaps, run.fault.text) == ([], (), died("KeyError: 7").rstrip())


def test_a_thread_that_talks_of_tests_has_none(read_log):
    run = read_log(
        'These fail:\n  "test_conj_view_mm_xpu_complex64",\npytest -v test_ops.py::TestA::test_b\ntest_ops.py::TestA\n'
        "FAILED: /src/conv.cpp:12: cannot be executed\nat::native::add PASSED\nERROR: cache (miss)\n2 failed for me\n"
    )
    assert (run.results, run.unnamed) == ([], {})


def test_session_with_no_tests_has_a_gap(read_log):
    assert read_log("=== test session starts ===\n=== no tests ran in 0.1s ===\n").gaps == ("no test ran",)


def test_tests_are_found_after_a_long_build(read_log):
    run = read_log("[1/9] Building CXX object a.o\n" * 80_000 + FAILS)
    assert [result.outcome for result in run.results] == ["passed", "failed"]


def test_endless_line_keeps_its_ends():
    blocks = list(whole_lines([b"head", *[b"x" * MAX_LINE] * 50, b"tail\nnext"]))
    assert max(map(len, blocks)) < MAX_LINE
    assert (blocks[0][:4], blocks[0][-5:], blocks[1]) == ("head", "tail\n", "next\n")


LINES = [
    *(STEP + EXIT + FAILS + SHUTDOWN + died("OSError: x")).splitlines(),
    *["=== FAILURES ===", "=== ERRORS ===", "=== PASSES ===", "=== slowest durations ===", "1.0s call a.py::test_1"],
    *["____ test_2 ____", "____ ERROR at setup of test_1 ____", "____ ERROR collecting a.py ____", "a.py:1: x"],
    *["--- Captured stderr call ---", "[gw0] node down: x", "worker 'gw0' crashed while running 'a.py::test_2'"],
    *["[gw0] [ 5%] FAILED a.py::test_2", "a.py::test_2 RERUN", "a.py::test_3 ", "FAILED", "..F [ 9%]", ""],
    *["INTERNALERROR> x", "!!! Interrupted: 1 error !!!", "collected 2 items / 1 error", "Fatal Python error: x"],
    *["test_a (m.T) ... ok", "test_b (m.T) ... FAIL", "FAIL: test_b (m.T)", "Ran 2 tests in 1.0s", "OK", "-" * 70],
    *["Test project /b", " Start 1: t", "1: x", "1/2 Test #1: t ...***Failed 1.0 sec", "1/2 Test #1: t ..   Passed"],
    *["0% tests passed, 1 tests failed out of 1", "The following tests FAILED:", "\t1 - t (Not Run)"],
    *["PyTorch version: 2", "OS: x", "Python version: 3", "Versions of relevant libraries:"],
]


def jumbled(seed):
    """Lines of every kind in any order, some of them damaged."""
    rng = random.Random(seed)
    lines = rng.choices(LINES, k=rng.randrange(1, 25))
    for _ in range(rng.randrange(4)):
        place = rng.randrange(len(lines))
        cut = rng.randrange(len(lines[place]) + 1)
        lines[place] = lines[place][:cut] + rng.choice(["", ".", "9" * 5000, "²", "[", "\0"]) + lines[place][cut + 1 :]
    return "\n".join(lines).encode()


def assert_sound(run):
    assert len({result.test for result in run.results}) == len(run.results)
    assert all(result.failures for result in run.results if result.outcome == "failed")
    assert all(count > 0 for count in run.unnamed.values())
    assert run.gaps or "failed" not in run.unnamed
    assert 0 <= run.seconds < float("inf")


def test_jumbled_logs_give_sound_runs(rules):
    for seed in range(600):
        assert_sound(parse_log([jumbled(seed)], "log", lambda: LogScan(rules)))


def test_pytests_refusal_is_found_inside_its_session(read_log):
    run = read_log(f"=== test session starts ===\nERROR: not found: a.py\n=== no tests ran in 0.01s ===\n{EXIT}")
    assert run.fault.text == "ERROR: not found: a.py"


def test_a_log_quoted_in_markdown_reads_the_same(read_log):
    assert read_log("".join(f"> {line}" for line in FAILS.splitlines(True))).results == read_log(FAILS).results

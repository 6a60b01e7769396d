"""Tests that were run again: by pytest-rerunfailures, with xdist or without, and by PyTorch's run_test.py."""

import pytest

SUITE = """
import os, pathlib, signal
def first(name):
    seen = pathlib.Path(name)
    return not seen.exists() and not seen.touch()
def test_always(): raise ValueError("always")
def test_flaky():
    if first("flaky"): raise RuntimeError("once")
def test_subtest(subtests):
    with subtests.test(i=1): assert not first("subtest")
"""
CRASH = "def test_crash():\n    if {}: os.kill(os.getpid(), signal.SIGSEGV)\ndef test_last(): pass\n"


@pytest.fixture
def run_both(tmp_path, run_python, read_log, read):
    def run_both(code, *options):
        (tmp_path / "test_x.py").write_text(code)
        plugins = "-p", "rerunfailures", "-p", "xdist"
        log = run_python(tmp_path, "-m", "pytest", *plugins, "-v", "--reruns", "2", "--junitxml", "r.xml", *options)
        return read_log(log), *read(tmp_path / "r.xml")

    return run_both


@pytest.fixture
def causes(rules):
    return lambda run: {
        result.test.rpartition(":")[2]: (result.outcome, {rules.diagnose(each).cause for each in result.failures})
        for result in run.results
    }


def test_attempts(run_both, causes):
    log, report = map(causes, run_both(SUITE, "-rfR", "--rerun-show-tracebacks"))
    assert log["test_always"] == report["test_always"] == ("failed", {"ValueError: always"})
    assert (log["test_flaky"], report["test_flaky"]) == (("passed", {"RuntimeError: once"}), ("passed", {"no message"}))
    assert log["test_subtest"][0] == report["test_subtest"][0] == "passed"
    assert log["test_subtest"][1] and report["test_subtest"][1]


def test_a_crash_that_passes_on_rerun_is_a_crash(run_both):
    log, report = run_both(SUITE + CRASH.format("first('crash')"), "-n1", "--only-rerun", "crashed")
    crashed = next(result for result in log.results if result.test.endswith("crash"))
    assert (crashed.outcome, [failure.ended for failure in crashed.failures]) == ("passed", ["crash"])
    assert (log.gaps, report.gaps, report.fault.ended) == ((), (), "crash")


def test_a_crash_on_every_attempt_leaves_a_whole_report(run_both, causes):
    log, report = run_both(SUITE + CRASH.format("True"), "-n1", "--only-rerun", "crashed")
    assert causes(log)["test_crash"][0] == causes(report)["test_crash"][0] == "failed"
    assert (log.gaps, report.gaps, report.fault) == ((), (), None)


def test_a_workers_last_words_are_kept_from_a_line_of_progress(read_log, causes):
    lines = "t.py::test_a Fatal Python error: Bus error", "[gw0] node down: gone", "[gw0] [ 33%] FAILED t.py::test_a"
    assert causes(read_log(session(*lines)))["test_a"] == ("failed", {"Fatal Python error: Bus error"})


def session(*lines):
    return "\n".join(["=== test session starts ===", "collected 3 items", *lines, ""])


FAILS = session(
    "t.py::test_a ('RERUN', {'yellow': True}) [0.1s] [ 33%]",
    "t.py::test_a FAILED [0.1s] [ 33%]",
    "=== RERUNS ===",
    "______ test_a ______",
    "E   KeyError: 'first'",
    "=== FAILURES ===",
    "______ test_a ______",
    "E   KeyError: 'second'",
    "!!! stopping after 1 failures !!!",
    "=== 1 failed, 1 rerun in 1.0s ===",
    "Got exit code 1",
)
DIES = session("t.py::test_a Fatal Python error: Aborted", "Got exit code -6 (SIGIOT)")
RETRY = "Retrying single test...\n" + session("t.py::test_a PASSED [100%]", "=== 1 passed, 2 deselected in 1.0s ===")
REST = "Test succeeeded in new process, continuing with the rest of the tests\n" + session(
    "t.py::test_b PASSED [100%]", "=== 1 passed in 1.0s ==="
)


@pytest.mark.parametrize(
    ("first", "seen"), [(FAILS, {"KeyError: 'first'", "KeyError: 'second'"}), (DIES, {"Fatal Python error: Aborted"})]
)
def test_a_pass_in_a_new_process_is_a_pass_on_retry(read_log, causes, first, seen):
    run = read_log(first + RETRY + REST)
    assert (causes(run)["test_a"], run.gaps, run.fault) == (("passed", seen), (), None)
    assert read_log(first + RETRY).gaps
    assert read_log(first + session("u.py::test_b PASSED [100%]", "=== 1 passed in 1.0s ===") + REST).gaps


def test_a_test_that_recovered_does_not_explain_a_failed_step(read_log):
    run = read_log(FAILS + RETRY + REST + "ERROR: the gate is shut\n##[error]Process completed with exit code 1.\n")
    assert "gate is shut" in run.fault.text


def test_a_file_that_does_not_load_is_seen_beside_failed_tests(read_log):
    traceback = 'Traceback (most recent call last):\n  File "{}", line 1, in <module>\n    main()\n{}\n'.format
    launcher = traceback("run_test.py", "RuntimeError: test_t 1/1 failed!")
    assert read_log(FAILS + launcher).fault is None
    assert "NameError" in repr(read_log(FAILS + traceback("test_u.py", "NameError: x") + launcher).fault)

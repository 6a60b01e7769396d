"""The console output of real pytest runs must say what the JUnit report of the same run says."""

import re
from collections import Counter

import pytest

from ci.formats.junit import parse_junit

SUITE = """
import sys, unittest
import pytest
from upstream import TestImported

def test_ok(): print("hello")

def test_bad():
    print("on stdout"); print("_" * 30, "test_invented", "_" * 30); print("on stderr", file=sys.stderr)
    raise OSError("plain failure")

@pytest.fixture
def broken(): raise RuntimeError("setup broke")

@pytest.fixture
def leaky():
    yield
    raise RuntimeError("teardown broke")

def test_setup(broken): pass
def test_both(leaky): raise ValueError("call broke")
def test_teardown(leaky): pass

@pytest.mark.skip(reason="no gpu")
def test_skip(): pass

@pytest.mark.xfail(reason="known")
def test_xfail(): assert 0

@pytest.mark.xfail(reason="known")
def test_xpass(): pass

@pytest.mark.parametrize("x", ["a::b", "1.5 - x", "a] PASSED", "c:\\\\d", "torch.float16"])
def test_param(x):
    if "PASSED" not in x: raise KeyError(len(x))

class TestOuter:
    class TestInner:
        def test_nested_with_a_name_so_long_that_pytest_has_room_for_one_underscore_only(self): raise KeyError("k")

tries = []

@pytest.mark.flaky(reruns=2)
def test_flaky():
    tries.append(1)
    assert len(tries) > 1

@pytest.mark.flaky(reruns=1)
def test_always(): raise TypeError("every time")

class TestUnit(unittest.TestCase):
    def test_sub(self):
        for i in range(3):
            with self.subTest(i=i):
                self.assertNotEqual(i, 1)
"""
FILE = "dir/test_a.py::"
NESTED = "TestOuter::TestInner::test_nested_with_a_name_so_long_that_pytest_has_room_for_one_underscore_only"
CAUSES = {
    "dir/test_import.py": ["No module named 'absent'"],
    FILE + "TestImported::test_imported": ["from upstream"],
    FILE + "test_bad": ["plain failure"],
    FILE + "test_setup": ["setup broke"],
    FILE + "test_both": ["call broke", "teardown broke"],
    FILE + "test_teardown": ["teardown broke"],
    FILE + "test_param[a::b]": ["KeyError: 4"],
    FILE + "test_param[1.5 - x]": ["KeyError: 7"],
    FILE + "test_param[c:\\\\d]": ["KeyError: 4"],
    FILE + "test_param[torch.float16]": ["KeyError: 13"],
    FILE + NESTED: ["KeyError: 'k'"],
    FILE + "test_always": ["every time"],
    FILE + "TestUnit::test_sub": ["1 == 1"],
    "dir/test_b.py::test_bad": ["the other file"],
}
TOTALS = {"failed": len(CAUSES), "passed": 4, "skipped": 2}
NO_SUMMARY = "the output of pytest has no closing summary: it died, or the log was cut"
PYTEST = (
    "-m",
    "pytest",
    "-p",
    "no:cacheprovider",
    "--assert=plain",
    "--continue-on-collection-errors",
    "--junitxml=report.xml",
)


@pytest.fixture(scope="module")
def real(tmp_path_factory, run_python):
    """Runs the suite once for each set of options. Gives the log and the report."""
    folder = tmp_path_factory.mktemp("suite")
    (folder / "dir").mkdir()
    (folder / "dir/test_a.py").write_text(SUITE)
    (folder / "dir/test_b.py").write_text("def test_bad(): raise OSError('the other file')")
    (folder / "dir/test_import.py").write_text("import absent")
    (folder / "dir/upstream.py").write_text(
        "class TestImported:\n    def test_imported(self): raise OSError('from upstream')"
    )
    done = {}

    def real(options, **env):
        if options not in done:
            log = run_python(folder, *PYTEST, "-p", "pytest_rerunfailures", *options.split(), **env)
            done[options] = log, parse_junit([(folder / "report.xml").read_bytes()], "report.xml", lambda same: same)
        return done[options]

    return real


@pytest.fixture
def run_one(tmp_path, run_python, read_log, read):
    """Runs one file. Gives the run in its log, and that in its report if it left one."""

    def run_one(code, *options):
        (tmp_path / "test_x.py").write_text(code)
        log = read_log(run_python(tmp_path, *PYTEST, *options))
        return log, read(tmp_path / "report.xml")[0] if (tmp_path / "report.xml").exists() else None

    return run_one


def totals(run):
    return Counter(result.outcome for result in run.results) + Counter(run.unnamed)


def outcomes(run):
    return {result.test: result.outcome for result in run.results}


def failed(run):
    return {result.test: result.failures for result in run.results if result.outcome == "failed"}


@pytest.mark.parametrize(
    "options",
    [
        "-v",
        "-q --tb=short",
        "-rA --tb=native --color=yes -o junit_family=xunit1",
        "-q --tb=line",
        "-vv -s --tb=no",
        "-v --tb=short -p xdist.plugin -n2",
    ],
)
def test_log_and_report_agree(real, read_log, options):
    log, report = real(options, CI="true") if "--tb=no" in options else real(options)
    for run in (read_log(log), report):
        assert (run.gaps, run.fault) == ((), None)
        assert totals(run) == TOTALS
        assert failed(run).keys() == CAUSES.keys()
        assert outcomes(run).items() <= outcomes(report).items()
        for test, causes in CAUSES.items():
            texts = [failure.text for failure in failed(run)[test] if failure.text]
            if "--tb=no" not in options or "::" in test:
                assert len(texts) == len(causes), test
                assert all(cause in text for cause, text in zip(causes, texts, strict=True)), test


def test_verbose_log_has_order_phases_attempts_notes_and_output(real, read_log):
    log, report = real("-v")
    for run in (read_log(log), report):
        results = {result.test.removeprefix(FILE): result for result in run.results if result.test.startswith(FILE)}
        assert list(results)[:4] == ["TestImported::test_imported", "test_ok", "test_bad", "test_setup"]
        assert [failure.phase for failure in results["test_both"].failures] == ["call", "teardown"]
        assert [failure.attempt for failure in results["test_both"].failures] == [1, 1]
        assert [failure.attempt for failure in results["test_always"].failures] == [2]
        assert (results["test_flaky"].outcome, len(results["test_flaky"].failures)) == ("passed", 1)
        assert (results["test_skip"].note, results["test_xfail"].note) == ("no gpu", "expected failure: known")
        assert failed(run)["dir/test_import.py"][0].phase == "collect"
    (bad,) = failed(read_log(log))[FILE + "test_bad"]
    assert (bad.stdout.split("\n")[0], bad.stderr) == ("on stdout", "on stderr")


def test_signatures_agree(real, read_log, rules):
    log, report = real("-q --tb=short")
    ours, theirs = (
        {test: rules.diagnose(failures[-1]).signature for test, failures in failed(run).items()}
        for run in (read_log(log), report)
    )
    assert ours == theirs


def test_reruns_that_are_only_counted_give_a_warning(real, read_log):
    assert "2 failed attempts again" in read_log(real("-q --tb=short")[0]).warnings[0]


def test_xdist_names_the_worker(real, read_log):
    run = read_log(real("-v --tb=short -p xdist.plugin -n2")[0])
    assert {failures[-1].process for test, failures in failed(run).items() if "::" in test} <= {"gw0", "gw1"}


def prefixed(prefix):
    return lambda text: re.sub(r"(?m)^(?!\Z)", lambda _: prefix, text).encode()


@pytest.mark.parametrize(
    "saved",
    [
        prefixed("2026-01-02T03:04:05.1234567Z "),
        prefixed("[2026-01-02T03:04:05.123Z] "),
        prefixed("03:04:05  "),
        prefixed("03:04:05 "),
        prefixed("tests (pvc)\tRun tests\t2026-01-02T03:04:05.1234567Z "),
        prefixed("[CI/tests]   | "),
        lambda text: prefixed("2026-01-02T03:04:05.1234567Z ")(text)[13:],
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.rstrip().encode(),
    ],
)
def test_however_the_log_was_saved(real, read_log, saved):
    log = real("-v")[0].decode().replace("\r\n", "\n")
    assert read_log(saved(log)) == read_log(log)


def test_windows_paths(real, read_log):
    log = real("-v")[0]
    assert outcomes(read_log(log.replace(b"dir/test_", b"dir\\test_"))) == outcomes(read_log(log))


@pytest.mark.parametrize("options", ["-v", "-q --tb=line", "-v --tb=short -p xdist.plugin -n2"])
@pytest.mark.parametrize("block", [1, 211])
def test_where_blocks_end_does_not_matter(real, read_log, monkeypatch, options, block):
    whole = read_log(real(options)[0])
    monkeypatch.setattr("ci.formats.streams.BLOCK", block)
    assert read_log(real(options)[0]) == whole


def test_log_cut_anywhere_is_never_whole_and_invents_no_test(real, read_log):
    log, report = real("-v")
    lines = log.splitlines(keepends=True)
    for count in range(1, len(lines), 5):
        head = read_log(b"".join(lines[:count]))
        assert head.gaps
        assert {result.test for result in head.results if "invented" not in result.test} <= outcomes(report).keys()
        tail = read_log(b"".join(lines[count:]))
        assert tail.gaps or failed(tail).keys() == CAUSES.keys()


def test_first_line_cut_inside_an_id(read_log):
    run = read_log("st_a.py::test_1 PASSED\ndir/test_a.py::test_2 PASSED\n=== 5 passed in 1.0s ===\n")
    assert outcomes(run) == {"dir/test_a.py::test_1": "passed", "dir/test_a.py::test_2": "passed"}
    assert (run.unnamed, run.gaps) == ({"passed": 3}, ())


def test_traceback_that_lost_its_title(read_log):
    run = read_log("a.py:3: in test_1\nE   OSError: the whole message\nFAILED a.py::test_1 - OSError: the wh...\n")
    assert failed(run)["a.py::test_1"][0].text.endswith("the whole message")
    assert (run.fault, run.gaps) == (None, (NO_SUMMARY,))


def test_run_from_a_folder_below_the_rootdir(write, run_python, read, tmp_path):
    write("pytest.ini", "")
    write("xpu/test_import.py", "import absent")
    write("up/test_up.py", "def test_up(): raise OSError")
    write("xpu/test_a.py", "n = []\ndef test_flaky(): n.append(1); assert len(n) > 1\ndef test_bad(): raise OSError")
    options = ("-p", "pytest_rerunfailures", "--reruns=1", "-q", "-rfER", ".", "../up")
    (tmp_path / "xpu/console.log").write_bytes(run_python(tmp_path / "xpu", *PYTEST, *options))
    (alone,) = read(tmp_path / "xpu/console.log")
    assert "No module named 'absent'" in failed(alone)["test_import.py"][0].text
    assert (totals(alone), alone.gaps, alone.warnings) == ({"failed": 3, "passed": 1}, (), ())
    log, report = read(tmp_path / "xpu/console.log", tmp_path / "xpu/report.xml")
    assert outcomes(log) == outcomes(report)


def test_subtests_as_the_plugin_for_older_pytests_words_them(read_log):
    run = read_log(
        f"{HEADING}=== FAILURES ===\n{'_' * 20} T.test_1 [m] (i=1) {'_' * 20}\nE   OSError: whole\n"
        "=== short test summary info ===\n[m] (i=1) SUBFAIL a.py::T::test_1 - OSE...\n"
        "=== 1 failed, 1 passed in 1.0s ===\n"
    )
    assert (failed(run)["a.py::T::test_1"][0].text, totals(run), run.gaps) == ("E   OSError: whole", {"failed": 1}, ())


CRASH = "import os\ndef test_1(): pass\ndef test_2(): os.abort()\ndef test_3(): pass\n"


def test_crash_is_laid_at_the_running_test(run_one):
    log, _ = run_one(CRASH, "-v")
    assert outcomes(log) == {"test_x.py::test_1": "passed", "test_x.py::test_2": "failed"}
    (failure,) = log.results[1].failures
    assert (failure.ended, log.gaps, log.fault) == ("crash", (NO_SUMMARY,), None)
    assert failure.text.startswith("Fatal Python error: Aborted")


def test_crash_with_no_test_named_is_a_fault(run_one):
    log, _ = run_one(CRASH)
    assert log.gaps == (NO_SUMMARY,)
    assert "Fatal Python error" in log.fault.text


def test_timeout_that_kills_pytest(run_one):
    code = "import time\ndef test_1(): time.sleep(60)"
    log, _ = run_one(code, "-v", "-p", "pytest_timeout", "--timeout=0.2", "--timeout-method=thread")
    assert (failed(log)["test_x.py::test_1"][0].ended, log.gaps) == ("timeout", (NO_SUMMARY,))


def test_xdist_worker_crash(run_one):
    log, report = run_one(CRASH, "-p", "xdist.plugin", "-n1")
    for run in (log, report):
        (failure,) = failed(run)["test_x.py::test_2"]
        assert (failure.ended, failure.process, failure.phase, run.gaps) == ("crash", "gw0", "call", ())
        assert totals(run) == {"passed": 2, "failed": 1}
    assert "Fatal Python error: Aborted" in failed(log)["test_x.py::test_2"][0].stderr


@pytest.mark.parametrize("stop", ["raise KeyboardInterrupt", "__import__('pytest').exit('enough', 0)"])
def test_interrupted_run_has_a_gap(run_one, stop):
    for run in run_one(f"def test_1(): pass\ndef test_2(): {stop}\ndef test_3(): pass", "--tb=native"):
        assert "stopped" in run.gaps[0]
        assert totals(run) == {"passed": 1}


def test_maxfail_has_a_gap_and_a_title_alone_gives_the_id(run_one):
    log, _ = run_one("class TestA:\n    def test_1(self): assert 0\ndef test_2(): pass", "-x", "-rN")
    assert outcomes(log) == {"test_x.py::TestA::test_1": "failed"}
    assert log.gaps == ("pytest stopped before it had run every test: stopping after 1 failures",)


def test_internal_error(run_one, tmp_path):
    (tmp_path / "conftest.py").write_text("def pytest_runtest_logfinish(): raise OSError('plugin broke')")
    for run in run_one("def test_1(): pass\ndef test_2(): pass"):
        assert run.gaps == ("pytest stopped with an internal error",)
        assert "plugin broke" in run.fault.text


def test_session_inside_captured_output_is_not_read(run_one, real):
    inner = real("-v")[0].decode()
    log, _ = run_one(f"def test_1():\n    print({inner!r})\n    assert 0\ndef test_2(): assert 0", "--tb=short")
    assert outcomes(log) == {"test_x.py::test_1": "failed", "test_x.py::test_2": "failed"}
    assert (log.gaps, log.unnamed) == ((), {})


def test_summary_that_counts_more_failures_than_are_named(read_log):
    run = read_log("FAILED a.py::test_1 - OSError: x\n=== 3 failed, 2 passed in 1.0s ===\n")
    assert totals(run) == {"failed": 3, "passed": 2}
    assert run.gaps == ("pytest's summary counts 2 more failed than the log names",)


def test_quiet_session_that_died_before_another(read_log):
    assert read_log("....  [ 40%]\n....  [ 80%]\n..\n..  [ 50%]\n..  [100%]\n4 passed in 0.1s\n").gaps == (NO_SUMMARY,)


HEADING = "=== test session starts ===\n"
FAILS = f"{HEADING}a.py::test_1 FAILED [100%]\n=== 1 failed in 1.0s ===\n"


@pytest.mark.parametrize(
    ("header", "outcome"), [("", "failed"), ("run-last-failure: rerun previous 1 failure\n", "passed")]
)
def test_only_a_retry_makes_good_a_failure(read_log, header, outcome):
    (result,) = read_log(f"{FAILS}{HEADING}{header}a.py::test_1 PASSED [100%]\n=== 1 passed in 1.0s ===\n").results
    assert (result.outcome, len(result.failures)) == (outcome, 1)


def test_lines_of_pytorchs_conftest(read_log):
    run = read_log(
        f"{HEADING}a.py::T::test_1 PASSED [0.5000s] [ 33%]\na.py::T::test_2 SKIPPED [0.0010s] (Only on CUDA) [ 66%]\n"
        "a.py::T::test_3 ('RERUN', {'yellow': True}) [0.1000s] [100%]\na.py::T::test_3 FAILED [0.2000s] [100%]\n"
        "=== short test summary info ===\nFAILED [0.2000s] a.py::T::test_3 - OSError: x\n"
        "=== 1 failed, 1 passed, 1 skipped, 1 rerun in 1.0s ===\n"
    )
    assert [(result.outcome, result.seconds, result.note) for result in run.results] == [
        ("passed", 0.5, ""),
        ("skipped", 0.001, "Only on CUDA"),
        ("failed", 0.2, ""),
    ]
    assert [failure.text for failure in run.results[2].failures] == ["OSError: x"]
    assert (run.gaps, run.warnings, run.unnamed) == ((), (), {})


def test_names_past_the_limit_are_counted(read_log, monkeypatch):
    monkeypatch.setattr("ci.formats.session.MAX_NAMED", 10)
    monkeypatch.setattr("ci.formats.streams.BLOCK", 100)
    passes = "".join(f"a.py::test_{number} PASSED [ 1%]\n" for number in range(100))
    run = read_log(f"{HEADING}{passes}a.py::test_last FAILED\n=== 1 failed, 100 passed in 1.0s ===\n")
    assert totals(run) == {"passed": 100, "failed": 1}
    assert len(run.results) < 20 and list(failed(run)) == ["a.py::test_last"]
    assert run.warnings and not run.gaps

import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

TESTS = {
    "passes": ("print('fine')", ""),
    "fails": ("print('expected 4, got 5'); exit(1)", "FIXTURES_SETUP data"),
    "with space": ("import os; os.abort()", ""),
    "skips": ("exit(77)", "SKIP_RETURN_CODE 77"),
    "off": ("pass", "DISABLED TRUE"),
    "slow": ("import time; time.sleep(60)", "TIMEOUT 0.2"),
    "needs": ("pass", "FIXTURES_REQUIRED data"),
    "second": ("import os; seen = os.path.exists('seen'); open('seen', 'w'); exit(not seen)", ""),
}
OUTCOMES = {
    **dict.fromkeys(["fails", "with space", "slow", "second"], "failed"),
    **dict.fromkeys(["skips", "off"], "skipped"),
    **dict.fromkeys(["needs", "missing"], "not_run"),
    "passes": "passed",
}


@pytest.fixture
def ctest(write, tmp_path):
    if not shutil.which("ctest"):
        pytest.skip("needs ctest")
    lines = ["add_test(missing not-built)"]
    for name, (code, properties) in TESTS.items():
        lines.append(f'add_test("{name}" "{Path(sys.executable).as_posix()}" -I -c [[{code}]])')
        lines += [f"set_tests_properties({name} PROPERTIES {properties})"] if properties else []
    write("CTestTestfile.cmake", "\n".join(lines))
    return lambda *options: (
        subprocess.run(["ctest", *options], cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    )


@pytest.mark.parametrize("options", ["--output-on-failure", "-V -j3"])
def test_log_and_report_agree(ctest, read_log, read, tmp_path, options):
    log = read_log(ctest("--output-junit", "report.xml", *options.split()))
    for run in (log, *read(tmp_path / "report.xml")):
        results = {result.test: result for result in run.results}
        assert {test: result.outcome for test, result in results.items()} == OUTCOMES
        assert results["fails"].failures[0].text == "expected 4, got 5"
        assert results["needs"].note == "Failed test dependencies: fails"
        assert (run.unnamed, run.fault, len(run.gaps)) == ({}, None, 1)
        assert run.gaps[0].startswith("ctest could not run 2 of its tests")
    ended = {result.test: result.failures[0].ended for result in log.results if result.failures}
    assert (ended["slow"], ended["fails"]) == ("timeout", "")
    assert ended["with space"] == "crash" or sys.platform == "win32"


def test_repeat_until_pass(ctest, read_log):
    run = read_log(ctest("-R", "second|fails", "--repeat", "until-pass:2"))
    attempts = {result.test: (result.outcome, [one.attempt for one in result.failures]) for result in run.results}
    assert (attempts, run.gaps) == ({"fails": ("failed", [1, 2]), "second": ("passed", [1])}, ())


def test_closing_lists_alone(read_log):
    run = read_log(
        "80% tests passed, 2 tests failed out of 10\n\nTotal Test time (real) =   9.1 sec\n\n"
        "The following tests FAILED:\n\t  2 - conv (Failed)\n\t  7 - pool (SEGFAULT)  gpu\nErrors while running CTest\n"
    )
    assert [(result.test, result.failures[0].ended) for result in run.results] == [("conv", ""), ("pool", "crash")]
    assert (run.unnamed, run.gaps) == ({"passed": 8}, ())


def test_pytest_inside_a_test_is_its_output_and_a_cut_log_has_a_gap(read_log):
    run = read_log(
        "Test project /b\n    Start 1: py\n1/2 Test #1: py ....***Failed    1.00 sec\n"
        "FAILED a.py::test_1 - OSError: x\n=== 1 failed in 1.0s ===\n\n    Start 2: next\n"
    )
    assert Counter((result.test, result.outcome) for result in run.results) == {
        ("py", "failed"): 1,
        ("next", "not_run"): 1,
    }
    assert "OSError: x" in run.results[0].failures[0].text
    assert "no closing summary" in run.gaps[0]

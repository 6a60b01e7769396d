from collections import Counter

import pytest

SUITE = """
import sys, unittest

class TestA(unittest.TestCase):
    def test_documented(self):
        "A first line."
    def test_error(self):
        "A first line."
        print("on stderr", file=sys.stderr)
        raise OSError("error here")
    @unittest.expectedFailure
    def test_expected(self): self.fail()
    def test_noisy(self): print("noise", file=sys.stderr)
    @unittest.skip("no gpu")
    def test_skip(self): pass
    def test_sub(self):
        for i in range(3):
            with self.subTest(i=i): self.assertEqual(i, 0)

class TestB(unittest.TestCase):
    @classmethod
    def setUpClass(cls): raise OSError("no class")
    def test_never(self): pass
"""
CAUSES = {
    "pkg/test_a.py::TestA::test_error": ["OSError: error here"],
    "pkg/test_a.py::TestA::test_sub": ["AssertionError: 1 != 0", "AssertionError: 2 != 0"],
    "pkg/test_a.py::TestB": ["OSError: no class"],
    "pkg/test_import.py": ["ModuleNotFoundError: No module named 'absent'"],
}


@pytest.fixture
def unittest(write, run_python, tmp_path, read_log):
    write("pkg/__init__.py", "")
    return lambda *options: read_log(run_python(tmp_path, "-m", "unittest", *options))


@pytest.mark.parametrize("options", ["", "-v", "-v -b"])
def test_real_run(write, unittest, options):
    write("pkg/test_a.py", SUITE)
    write("pkg/test_import.py", "import absent")
    run = unittest(*options.split())
    failures = {result.test: result.failures for result in run.results if result.failures}
    assert {test: [one.text.split("\n")[-1] for one in ones] for test, ones in failures.items()} == CAUSES
    totals = Counter(result.outcome for result in run.results) + Counter(run.unnamed)
    assert (totals, run.gaps, run.fault) == ({"failed": 4, "passed": 2, "skipped": 2}, (), None)
    assert failures["pkg/test_a.py::TestA::test_error"][0].stderr == ("on stderr" if "-b" in options else "")
    if options:
        assert run.unnamed == {}
        assert [result.note for result in run.results if result.note] == ["expected failure", "no gpu"]


def test_crash(write, unittest):
    code = "import faulthandler, os, unittest\nfaulthandler.enable()\nclass T(unittest.TestCase):\n"
    write("pkg/test_a.py", code + "  def test_1(self): pass\n  def test_2(self): os.abort()")
    run = unittest("-v")
    assert [(result.test[-6:], result.outcome) for result in run.results] == [
        ("test_1", "passed"),
        ("test_2", "failed"),
    ]
    assert run.results[1].failures[0].ended == "crash"
    assert "no closing summary" in run.gaps[0]


def test_wording_of_older_pythons_and_a_script(read_log):
    run = read_log(
        "test_a (__main__.T) ... ok\ntest_b (__main__.T) ... unexpected success\n\n"
        "Ran 2 tests in 0.5s\n\nFAILED (unexpected successes=1)\n"
    )
    assert [(result.test, result.outcome) for result in run.results] == [
        ("T::test_a", "passed"),
        ("T::test_b", "failed"),
    ]
    assert (run.gaps, run.unnamed, run.seconds) == ((), {}, 0.5)


def test_summary_with_no_tracebacks(read_log):
    run = read_log("Ran 5 tests in 0.5s\n\nFAILED (errors=2, skipped=1)\n")
    assert run.unnamed == {"passed": 2, "skipped": 1, "failed": 2}
    assert run.gaps == ("unittest's summary counts 2 more failed than the log names",)

import os
import subprocess
import sys
from xml.etree import ElementTree

from hypothesis import given
from hypothesis import strategies as st

from ci.formats.junit import parse_junit
from ci.formats.junit_writer import write_junit
from ci.model import Failure, Result, Run

TRACEBACK = 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\nValueError: wrong\nmore: detail'


def written(folder, results, **fields):
    write_junit(Run("", results, **fields), folder / "ours.xml")
    return ElementTree.parse(folder / "ours.xml")


def test_cases_are_named_as_pytest_names_them(tmp_path, write):
    write("sub/test_broken.py", "import nowhere")
    write(
        "sub/test_a.py",
        """
        import pytest
        def test_plain(): pass
        class TestA:
            class TestB:
                @pytest.mark.parametrize("x", ["a::b/c.py"])
                def test_it(self, x): pass
        """,
    )
    options = ["--junitxml=theirs.xml", "-o", "junit_family=xunit1", "--continue-on-collection-errors"]
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    subprocess.run([sys.executable, "-m", "pytest", *options], cwd=tmp_path, env=env, capture_output=True)
    tests = ["sub/test_broken.py", "sub/test_a.py::test_plain", "sub/test_a.py::TestA::TestB::test_it[a::b/c.py]"]
    ours, theirs = (
        [
            (case.get("classname"), case.get("name"), case.get("file").replace("\\", "/"))
            for case in tree.iter("testcase")
        ]
        for tree in (
            written(tmp_path, [Result(test, "passed") for test in tests]),
            ElementTree.parse(tmp_path / "theirs.xml"),
        )
    )
    assert ours == theirs


def test_our_own_reader_gets_the_results_back(tmp_path):
    both = (
        Failure("old", attempt=1),
        Failure(TRACEBACK, attempt=2),
        Failure("OSError: late", phase="teardown", attempt=2),
    )
    results = [
        Result("test_a.py::test_pass", "passed", 1.5),
        Result("test_a.py::test_flaky", "passed", failures=(Failure(TRACEBACK),)),
        Result("test_a.py::test_skip", "skipped", note="why"),
        Result("test_a.py::test_both", "failed", failures=both),
        Result("test_b.py", "failed", failures=(Failure(TRACEBACK, "err", "out", "collect"),)),
    ]
    tree = written(tmp_path, results)
    assert tree.find(".//failure").get("message") == "ValueError: wrong"
    with (tmp_path / "ours.xml").open("rb") as stream:
        run = parse_junit([stream.read()], "ours.xml", lambda same: same)
    assert [(each.test, each.outcome, each.note) for each in run.results] == [
        (e.test, e.outcome, e.note) for e in results
    ]
    assert [[failure.phase for failure in each.failures] for each in run.results[1:4]] == [
        ["call"],
        [],
        ["call", "teardown"],
    ]
    assert (run.results[0].seconds, run.results[4].failures, run.gaps) == (1.5, results[4].failures, ())


def test_what_did_not_run_is_never_green(tmp_path):
    tree = written(tmp_path, [Result("test_a.py::test_a", "not_run", note="cancelled")], gaps=("it was cancelled",))
    assert [error.get("message") for error in tree.iter("error")] == ["did not run: cancelled", "it was cancelled"]
    assert tree.find("testsuite").get("errors") == "2"


@given(st.text(st.characters(), min_size=1))
def test_any_text_gives_well_formed_xml(tmp_path, text):
    results = [
        Result(text, "failed", failures=(Failure(text, text, text),)),
        Result(f"a.py::{text}", "skipped", note=text),
    ]
    assert len(list(written(tmp_path, results, job=text).iter("testcase"))) == 2

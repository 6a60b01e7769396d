import gc
import io
from xml.sax.saxutils import quoteattr

import junitparser
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci.errors import InputError
from ci.formats.junit import parse_junit
from ci.formats.streams import blocks_of
from ci.model import Run
from ci.text.shorten import LIMIT


def read(xml):
    try:
        return parse_junit(
            blocks_of(io.BytesIO(xml if isinstance(xml, bytes) else xml.encode())), "report.xml", lambda same: same
        )
    except InputError as error:
        return Run("report.xml", gaps=(error.cause,))


def suite(*cases, header='name="pytest"'):
    return f"<testsuite {header}>{''.join(cases)}</testsuite>"


def case(body="", name="test_b", classname="test_a", more=' time="0.5"'):
    return f'<testcase classname="{classname}" name="{name}"{more}' + (f">{body}</testcase>" if body else " />")


def outcomes(run):
    return [(result.test, result.outcome) for result in run.results]


FAILURE = '<failure message="boom">E   boom</failure>'
TEARDOWN = '<error message="failed on teardown with &quot;leak&quot;">E   leak</error>'


@pytest.mark.parametrize(
    ("classname", "file", "scope"),
    [
        ("dir.test_a", "", "dir/test_a.py"),
        ("dir.test_a.TestA.Inner", "", "dir/test_a.py::TestA::Inner"),
        ("third_party.torch-xpu-ops.test_a._Hidden", "", "third_party/torch-xpu-ops/test_a.py::_Hidden"),
        ("Docs.check.TestA", "", "Docs/check.py::TestA"),
        ("......test.test_a.TestA", "", "../../test/test_a.py::TestA"),
        ("lib.python3.10..hidden.test_a", "", "lib/python3.10/.hidden/test_a.py"),
        ("TestFile.TestA", "", "TestFile.py::TestA"),
        ("a.b.test_a.lower_class", "a.b\\test_a.py", "a.b/test_a.py::lower_class"),
        ("xpu.test_ops_xpu.TestA", "../../test/test_ops.py", "xpu/test_ops_xpu.py::TestA"),
        ("test_ops_xpu.TestA", "test_ops.py", "test_ops_xpu.py::TestA"),
        ("TestA", "tests/test_a.py", "tests/test_a.py::TestA"),
    ],
)
def test_node_ids(classname, file, scope):
    more = f' file="{file}" time="1"' if file else ' time="1"'
    run = read(suite(case("", "test_b", classname, more), case("", "test_b[a.b::c]", classname, more)))
    assert [result.test for result in run.results] == [f"{scope}::test_b", f"{scope}::test_b[a.b::c]"]


@pytest.mark.parametrize(
    ("name", "text", "test"),
    [("dir.test_a", "ImportError", "dir/test_a.py"), ("dir.sub", "dir/sub/conftest.py:1: in x", "dir/sub")],
)
def test_collection_error_is_the_file_or_folder(name, text, test):
    (result,) = read(suite(case(f'<error message="collection failure">{text}</error>', name, ""))).results
    assert (result.test, result.failures[0].phase, result.failures[0].text) == (test, "collect", text)


@pytest.mark.parametrize(
    ("bodies", "outcome", "failures"),
    [
        (["", "", FAILURE], "failed", [(3, "call", "E   boom")]),
        (["", ""], "passed", [(1, "call", "")]),
        (["", "<skipped/>"], "failed", [(1, "call", "")]),
        ([FAILURE, TEARDOWN], "failed", [(1, "call", "E   boom"), (1, "teardown", "E   leak")]),
        ([FAILURE, ""], "failed", [(1, "call", "E   boom")]),
        ([FAILURE, "<skipped/>"], "failed", [(1, "call", "E   boom")]),
        (["<rerun>first</rerun>"], "passed", [(1, "call", "first")]),
        (["<flakyFailure><stackTrace>first</stackTrace></flakyFailure>"], "passed", [(1, "call", "first")]),
        ([FAILURE + "<rerunError>again</rerunError>"], "failed", [(1, "call", "E   boom"), (2, "call", "again")]),
    ],
)
def test_repeats_are_one_test(bodies, outcome, failures):
    first, *rest = map(case, bodies)
    result, other = read(suite(first, case(name="test_other"), *rest)).results
    assert (result.outcome, other.outcome) == (outcome, "passed")
    assert [(failure.attempt, failure.phase, failure.text) for failure in result.failures] == failures


@pytest.mark.parametrize(
    ("xml", "flaky"),
    [
        (suite(case(classname="Java"), case(classname="Java"), header='name="x" tests="1"'), False),
        (suite(case(), case(), header='name="x" tests="2"'), False),
        (suite(case(), case(), header='name="renamed" tests="1"'), True),
        (f"<testsuites>{suite(case())}{suite(case())}</testsuites>", False),
    ],
)
def test_only_a_rerun_is_a_flake(xml, flaky):
    (result,) = read(xml).results
    assert (result.outcome, bool(result.failures)) == ("passed", flaky)


def test_nameless_cases_stay_apart():
    run = read("<testsuite><testcase/><testcase><error/></testcase><testcase/></testsuite>")
    assert [result.outcome for result in run.results] == ["passed", "failed", "passed"]


def test_nested_suites_count_each_case_once():
    run = read(suite(case(name="a"), suite(suite(case(FAILURE, "b")), case(name="c")), case(name="d")))
    assert [test[-1] for test, _ in outcomes(run)] == list("abcd")


@pytest.mark.parametrize(
    ("body", "text"),
    [
        ("<error>only text</error>", "only text"),
        ('<failure message="why">where</failure>', "why\nwhere"),
        ('<failure message="a&#10;  b">E   a\nE     b</failure>', "E   a\nE     b"),
        ('<failure message="a&#10;[+4 more lines; full report in element text]">E   a</failure>', "E   a"),
        ('<error type="KeyError" message="k"/>', "KeyError: k"),
        ("<failure><![CDATA[a < b]]></failure>", "a < b"),
    ],
)
def test_failure_text(body, text):
    assert read(suite(case(body))).results[0].failures[0].text == text


@pytest.mark.parametrize(
    ("more", "outcome"),
    [('status="disabled"', "skipped"), ('status="run" result="skipped"', "skipped"), ('status="failed"', "failed")],
)
def test_outcome_by_attribute_alone(more, outcome):
    assert outcomes(read(suite(case(classname="Gtest", more=f" {more}"), header=""))) == [("Gtest::test_b", outcome)]


@pytest.mark.parametrize(
    ("time", "seconds"), [("NaN", 0), ("inf", 0), ("-3", 0), ("", 0), ("1.2.3", 0), ("2,503.1", 2503.1), ("0,5", 0.5)]
)
def test_odd_times(time, seconds):
    assert read(suite(case(more=f' time="{time}"'))).results[0].seconds == seconds


def test_header():
    run = read(suite(case(), header='hostname="pvc-3" time="2.5" timestamp="1970-01-01T01:00:10+01:00" tests="9"'))
    assert (run.runner, run.seconds, run.started, run.gaps) == ("pvc-3", 2.5, 10, ())


@pytest.mark.parametrize(
    ("xml", "gap"),
    [
        (suite(case(), header='failures="1"'), "header counts 1 failed"),
        (suite(suite(case(FAILURE)), suite(case(name="c"), header='errors="2"')), "header counts 2 failed"),
        (suite(), "holds no tests"),
        (suite(case(), "<error>no fixture</error>"), "outside its tests"),
        ("", "empty"),
        ("plain words", "not valid XML"),
        ("<coverage/>", "root element is <coverage>"),
        ('<?xml version="1.0" encoding="no-such"?><testsuite/>', "not valid XML"),
        ('<?xml version="1.0" encoding="shift_jis"?><testsuite/>', "not valid XML"),
        ('<!DOCTYPE a [<!ENTITY x "y"><!ENTITY z "&x;&x;">]><testsuite>&z;</testsuite>', "entities"),
        ("<testsuite>" * 100_000, "nest deeper"),
        ("<testsuite>" + "<testcase>" * 100_000, "nest deeper"),
        (suite(case()) + suite(case(name="c")), "junk after"),
        (suite(case(), case(name="c"), case(name="a<b")), "not valid XML"),
    ],
    ids=lambda value: value[:30],
)
def test_never_green(xml, gap):
    (found,) = read(xml).gaps
    assert gap in found
    assert gc.isenabled()


def test_endless_tag_is_refused(monkeypatch):
    monkeypatch.setattr("ci.formats.junit.MAX_TAG_BYTES", 1 << 20)
    assert read('<testsuite name="' + "x" * (3 << 20)).gaps == ("one XML tag is over the limit of 1 MB",)


def test_report_cut_anywhere_has_a_gap_and_passes_no_failed_test():
    xml = suite(case(name="a"), "\n", case(name="b"), "\n", case(FAILURE, "c"), "\n", case("<skipped/>", "d"))
    whole = outcomes(read(xml))
    for size in range(len(xml)):
        run = read(xml[:size])
        assert run.gaps
        assert outcomes(run) == whole[: len(run.results)]
    assert outcomes(run) == whole
    assert run.gaps == ("the report is truncated: it ends at line 4",)


def test_huge_output_is_clipped_and_kept_for_failures_only():
    output = f"<system-err>first\n{'x' * 11_000_000}\nlast</system-err>"
    failed, passed = read(suite(case(FAILURE + output), case("<system-out>hi</system-out>", "c"))).results
    stderr = failed.failures[0].stderr
    assert (stderr[:5], stderr[-4:], len(stderr) <= LIMIT, passed.failures) == ("first", "last", True, ())


def test_worker_crash_gets_the_suites_stderr():
    crash = "<error message=\"failed on setup with &quot;worker 'gw3' crashed while running 'a'&quot;\"/>"
    (failure,) = read(suite(case(crash), "<system-err>Bus error</system-err>")).results[0].failures
    assert (failure.ended, failure.process, failure.stderr) == ("crash", "gw3", "Bus error")


@pytest.mark.parametrize("wrap", ["<!--{}-->", "<system-out><![CDATA[{}]]></system-out>", "<?note {}?>"])
def test_cases_in_comments_and_output_are_no_cases(wrap):
    hidden = wrap.format(case(name="x") + case(name="y") + case(name="z"))
    assert len(read(suite(case(name="a"), case(name="b"), hidden, case(name="c"))).results) == 3


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_saved_on_windows(encoding):
    xml = suite(case(name="é"), "\n", case("<failure>a\nb</failure>"))
    assert read(xml.replace("\n", "\r\n").encode(encoding)) == read("\n\n" + xml)


NAMES = st.text("ab[]é😀&<>\"' \t.:", min_size=1, max_size=4)
BODIES = ["", "", "", "<skipped message='x'/>", '<skipped type="pytest.skip" message="why">a.py:1</skipped>', FAILURE]


@given(st.dictionaries(NAMES, st.sampled_from(BODIES), min_size=1, max_size=30), st.sampled_from([7, 300, 1 << 20]))
def test_agrees_with_junitparser(cases, block):
    xml = suite(*(case(body, "NAME").replace('"NAME"', quoteattr(name)) for name, body in cases.items())).encode()
    expected = [
        (f"test_a.py::{one.name}", "skipped" if one.is_skipped else "passed" if one.is_passed else "failed", one.time)
        for one_suite in junitparser.JUnitXml.fromstring(xml)
        for one in one_suite
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("ci.formats.streams.BLOCK", block)
        assert [(result.test, result.outcome, result.seconds) for result in read(xml).results] == expected

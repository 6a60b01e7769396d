"""A test that already fails is compared place by place, and by how much."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ci.change.files import Change
from ci.model import EXIT, Environment, Failure, Result
from ci.state.folder import State
from ci.state.recorded import base_in
from ci.triage.conclude import conclude
from ci.triage.context import Facts
from tests.builders import BYSTANDERS, CONFIG, KERNEL, judged, mismatch, run, sheet, trace
from tests.state.runs import history, save

TEST = "test_a.py::test_a"
WRONG = trace("ValueError: wrong")


def sampled(index, text=WRONG, size=None):
    wrapper = trace(f"Exception: Caused by sample input at index {index}: SampleInput(size={size or index})")
    return f"{text}\n\nThe above exception was the direct cause of the following exception:\n\n{wrapper}"


def call(line, source="check(x)", error="ValueError: wrong"):
    return f'Traceback (most recent call last):\n  File "/w/test_a.py", line {line}, in test_a\n    {source}\n{error}'


def gtest(**cases):
    lines = (
        f"[ RUN      ] Pool.{name}\npool.cpp:9: Failure\n{said}\n[  FAILED  ] Pool.{name} (0 ms)\n"
        for name, said in cases.items()
    )
    return "failed", [Failure("", stdout="".join(lines))]


def child(*names):
    said = "".join(f"FAILED checks.py::test_{name} - assert False\n" for name in names)
    return "failed", [
        Failure(trace("subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1."), said)
    ]


def elements(wrong):
    return mismatch(0.1).replace("3 / 40", f"{wrong} / 40")


def verdict(report):
    [finding] = report.failures
    return finding.verdict, finding.reason


@pytest.mark.parametrize(
    ("head", "base", "wanted", "why"),
    [
        (sampled(2), sampled(4), "regression", "sample input 2 passed on the base"),
        (sampled(4), sampled(4), "unrelated", "the same way"),
        (sampled(6), sampled(4), "unknown", "at another place"),
        (elements(6), elements(3), "unrelated", "the same way"),
        (elements(7), elements(3), "unknown", "the share of wrong elements grew from 7.5% to 17.5%"),
        (elements("?"), elements(3), "unknown", "only one of the messages gives"),
        (elements("?"), elements("?"), "unknown", "cannot be read"),
        (trace("AssertionError: assert 6.0 == 1.5"), trace("AssertionError: assert 1.6 == 1.5"), "unknown", "grew"),
        (trace("OSError: score 0.1"), trace("OSError: score 0.8"), "unknown", "fell from 0.8 to 0.1"),
        (call(3, "pad('zeros')"), call(5, "pad('wrap')"), "unknown", "at another place"),
        (call(3), call(5), "unrelated", "the same way"),
        (gtest(A="1 vs 2", B="1 vs 2"), gtest(A="1 vs 2"), "regression", "case Pool.B passed on the base"),
        (gtest(B="1 vs 2"), gtest(A="3 vs 4", B="1 vs 2"), "unrelated", "the same way"),
        (gtest(A="1 vs 2", B="0 vs 9"), gtest(A="1 vs 2", B="1 vs 2"), "unknown", "another error"),
        (child("a", "b"), child("a"), "regression", "case checks.py::test_b passed"),
        (child("a"), child("a"), "unrelated", "the same way"),
    ],
)
def test_bare_reports(head, base, wanted, why):
    found, reason = verdict(judged({TEST: head}, {TEST: base}))
    assert (found, why in reason) == (wanted, True), reason


def job(*failures, unfinished="", **fields):
    """What `ci run` leaves."""
    made = run(BYSTANDERS, thorough=True, **fields)
    return [replace(made, results=[*made.results, Result(TEST, "failed", failures=failures, unfinished=unfinished)])]


def samples(indexes, text=WRONG, **fields):
    first, *later = (f"sample input {index}" for index in sorted(indexes))
    return job(
        Failure(text, places=(first,)), *[Failure(text, places=tuple(later), later=True)] * bool(later), **fields
    )


@given(st.sets(st.integers(0, 12), min_size=1), st.sets(st.integers(0, 12), min_size=1))
def test_exactly_the_samples_that_the_base_passed_are_blamed(now, before):
    [finding] = judged(samples(now), samples(before)).failures
    assert finding.verdict == ("regression" if now - before else "unrelated")
    assert set(finding.places) == {f"sample input {index}" for index in now - before or now}


def test_samples_that_could_not_be_tried_are_no_evidence():
    cut = samples([2], unfinished="the time limit was reached")
    assert verdict(judged(cut, samples([2])))[0] == "unknown"
    assert verdict(judged(samples([2, 5]), cut))[0] == "unknown"
    assert verdict(judged(cut, cut))[0] == "unrelated"


def test_the_turns_of_a_loop_are_compared_where_both_sides_name_them():
    def turns(*values):
        return job(Failure(WRONG, places=tuple(f"loop value {each}" for each in values)))

    assert verdict(judged(turns(1, 3), turns(3))) == (
        "regression",
        "loop value 1 passed on the base, where the test fails elsewhere",
    )
    for head, base in (turns(3), turns(1, 3)), (turns(), turns(3)), (turns(3), turns()):
        assert verdict(judged(head, base))[0] == "unrelated"


def test_lines_tell_equal_calls_apart_through_an_edit_of_their_file():
    source = "def test_a():\n    check(x)\n    step()\n    check(x)\n"
    change = Change(["test_a.py"], contents=lambda path: (source.encode(), f"import os\n\n{source}".encode()))
    base = job(Failure(call(4)))
    assert verdict(judged(job(Failure(call(2))), base))[0] == "regression"
    assert verdict(judged(job(Failure(call(6))), base, change))[0] == "unrelated"
    assert verdict(judged(job(Failure(call(4))), base, change))[0] == "regression"


def test_a_sample_that_an_edit_renumbers_is_the_same_sample():
    change = Change(["test_a.py"], contents=lambda path: (b"def test_a(): each(1, 9)", b"def test_a(): each(1, 2, 9)"))
    assert verdict(judged({TEST: sampled(2, size=9)}, {TEST: sampled(1, size=9)}, change))[0] == "unrelated"
    assert verdict(judged({TEST: sampled(0, size=1)}, {TEST: sampled(1, size=9)}, change))[0] == "regression"


def test_a_bad_exit_is_compared_only_with_a_base_that_would_show_one():
    ended = "failed", [Failure("Process died with SIGABRT (signal 6)", phase="exit", ended="crash")]
    head, clean = ([run({TEST: None} | more, thorough=True)] for more in ({"test_a.py" + EXIT: ended}, {}))
    assert [verdict(judged(head, base))[0] for base in (clean, head, [run({TEST: None})])] == [
        "regression",
        "unrelated",
        "unknown",
    ]


def test_an_upgraded_package_is_not_blamed_on_a_change_that_cannot_choose_it():
    base, head = (
        [run({TEST: given}, environment=Environment(python="3", packages={"numpy": version}))]
        for given, version in ((None, "1.26"), (WRONG, "2.0"))
    )
    assert verdict(judged(head, base)) == (
        "unknown",
        "the environment differs from that of the base: numpy 1.26 -> 2.0",
    )
    assert verdict(judged(head, base, ["requirements.txt"]))[0] == "regression"


def against(recorded, head):
    facts = Facts(config=CONFIG, bases={("pvc", "ops"): base_in(recorded, None)}, change=Change(KERNEL))
    return verdict(conclude([sheet(*head)], facts))


def test_a_record_without_places_excuses_only_what_has_none():
    def old(runs):
        made = history(runs)
        return replace(made, runs=(replace(made.runs[0], places=None, thorough=False),))

    assert against(old(job(Failure(WRONG))), job(Failure(WRONG)))[0] == "unrelated"
    for failing in samples([2]), job(Failure(mismatch(0.1))):
        assert against(old(failing), failing)[1].endswith("its record does not say where, or by how much")


@given(st.lists(st.sets(st.integers(0, 2)), min_size=1, max_size=5))
def test_each_run_keeps_its_places_through_the_stored_form(tmp_path_factory, nights):
    made = history(*(samples(each) if each else {TEST: None} for each in nights))
    assert State(save(tmp_path_factory.mktemp("state"), made)).history("pvc", "ops") == made

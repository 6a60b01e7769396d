"""What the page says, read without a browser."""

import json
import random

import pytest
from msgspec.structs import replace

from ci.change.files import Change
from ci.model import Environment, Failure, Result, Run
from ci.results.base import base_of
from ci.triage.conclude import conclude
from ci.triage.context import Facts
from ci.triage.request import Judged
from ci.views.html import section
from ci.views.html.change import write_change
from tests import builders
from tests.builders import FP64, KERNEL, MOVED, SKIP, STICKY, flaky, mismatch, run, sheet, trace
from tests.state.runs import ERROR, NO_DEVICE, history, sha
from tests.views.html.world import (
    CONFIG,
    cells,
    data,
    headline,
    marked,
    name,
    nightly,
    passes,
    recent,
    report,
    unplanned,
)

ONE = "platforms: {pvc: {runs-on: pvc}}\nsuites: {ops: {root: .}}"
GOOD = passes("float32", size=40)


def test_a_whole_run_with_only_known_failures_is_green(tmp_path):
    page = report(tmp_path, recent(history(GOOD | {name("fft"): trace("OSError: no plan")})), config=ONE)
    assert headline(page) == ("passed", "40 tests passed, with 1 known failure")
    assert cells(page) == {("pvc", "float32"): ("passed", "97.5%", "40 passed")}


@pytest.mark.parametrize(
    ("made", "why"),
    [
        (history(GOOD, partial=[1]), "results are missing from this run"),
        (history(GOOD | {name("a"): NO_DEVICE}), "1 test did not run"),
        (history([run(GOOD, fault=Failure(NO_DEVICE))]), "1 failure outside any test"),
        (history(GOOD | {"test_b.py::test_b": None}, GOOD | {"test_b.py": MOVED}), "1 test lost to an import error"),
        (history(GOOD, passes(size=39)), "1 test that passed before now skipped or gone"),
        (history(GOOD | {name("a", "int8"): None}, GOOD | {name("a", "int8"): SKIP}), "int8 dropped to zero"),
        (history(dict.fromkeys(GOOD, SKIP)), "no test is named as passed"),
        (history([run({}, job="pvc.ops.other.1")]), "no test is named as passed"),
    ],
)
def test_missing_results_are_never_green(tmp_path, made, why):
    page = report(tmp_path, recent(made), config=ONE)
    assert headline(page) == ("incomplete", "Incomplete")
    assert why in page.read_text(encoding="utf-8")


def test_a_lack_that_nothing_declares_is_not_green(tmp_path):
    made = recent(history(GOOD | {name("a"): FP64}))
    assert headline(report(tmp_path, made, config=ONE)) == ("failing", "1 failure")
    assert headline(report(tmp_path, made, config="version: 1")) == ("incomplete", "Incomplete")


@pytest.mark.parametrize(
    ("arc", "cell"),
    [
        (None, "missing"),
        (recent(history(GOOD, platform="arc"), days=1), "incomplete"),
        (recent(history(GOOD, platform="arc", commits=[sha(9)])), "incomplete"),
        (recent(history(GOOD, platform="arc", partial=[1])), "incomplete"),
    ],
)
def test_a_platform_that_missed_the_newest_run_is_called_out(tmp_path, arc, cell):
    page = report(tmp_path, recent(history(GOOD)), *filter(None, [arc]))
    assert headline(page) == ("incomplete", "Incomplete on arc")
    assert {key[0]: value[0] for key, value in cells(page).items()} == {"pvc": "passed", "arc": cell}


def test_a_state_that_nobody_records_to_is_not_green(tmp_path):
    page = report(tmp_path, recent(history(GOOD), days=10), config=ONE)
    assert headline(page)[0] == "incomplete"
    assert "nothing recorded for 10 days" in page.read_text(encoding="utf-8")


def test_a_platform_that_was_given_up_is_left_out_with_a_warning(tmp_path):
    page = report(tmp_path, recent(history(GOOD)), recent(history(GOOD, platform="old"), days=9), config=ONE)
    assert headline(page) == ("passed", "40 tests passed")
    assert "old/ops is left out" in page.read_text(encoding="utf-8")


def test_the_cells_of_a_night(tmp_path):
    page = report(tmp_path, *nightly())
    assert headline(page) == ("failing", "3 failures, 2 new; incomplete on arc")
    assert cells(page) == {
        ("pvc", "bfloat16"): ("failing", "83.3%", "2 failed"),
        ("pvc", "float16"): ("passed", "100%", "10 passed"),
        ("pvc", "float32"): ("passed", "91.6%", "11 passed"),
        ("pvc", "float64"): ("passed", "100%", "10 passed"),
        ("arc", "bfloat16"): ("incomplete", "100%", "incomplete"),
        ("arc", "float16"): ("zero", "0%", "none tested"),
        ("arc", "float32"): ("failing", "83.3%", "1 failed"),
        ("arc", "float64"): ("lacking", "0%", "lacks fp64"),
    }


def test_a_group_with_no_job_shows_as_lacking_in_each_of_its_dtypes(tmp_path):
    pvc = history(GOOD | passes("float64", "complex128"))
    arc = history(unplanned(GOOD, "arc", double=20), platform="arc")
    page = report(tmp_path, recent(pvc), recent(arc), config=CONFIG + "dtypes: {double: [float64, complex128]}")
    assert headline(page)[0] == "passed"
    kinds = {dtype: cell[0] for (platform, dtype), cell in cells(page).items() if platform == "arc"}
    assert kinds == {"float32": "passed", "float64": "lacking", "complex128": "lacking"}


def test_one_suite_cannot_hide_the_zero_of_another(tmp_path):
    other = replace(history(GOOD | dict.fromkeys(passes("float16"), SKIP)), suite="nn")
    page = report(tmp_path, recent(history(GOOD | passes("float16"))), recent(other), config="version: 1")
    assert cells(page)["pvc", "float16"] == ("zero", "50%", "none in nn")
    assert cells(page, "ops")["pvc", "float16"][0] == "passed"


def test_a_cell_that_is_mostly_skipped_is_not_green_and_100_percent_means_all(tmp_path):
    tests = passes("int8", size=3000) | {name("a", "int8"): ERROR} | dict.fromkeys(GOOD, SKIP) | {name("a"): None}
    assert cells(report(tmp_path, recent(history(tests)), config=ONE)) == {
        ("pvc", "int8"): ("failing", "99.9%", "1 failed"),
        ("pvc", "float32"): ("thin", "2.4%", "40 skipped"),
    }


@pytest.mark.parametrize(
    ("runs", "cell"),
    [
        ([GOOD, passes(size=20)], ("lost", "50%", "20 lost")),
        ([GOOD, GOOD | {name("op1"): SKIP}], ("lost", "97.5%", "1 lost")),
        ([GOOD, passes(size=20), passes(size=20)], ("lost", "100%", "20, was 40")),
        ([GOOD | dict.fromkeys(passes(size=20), SKIP)], ("thin", "50%", "20 skipped")),
    ],
)
def test_a_cell_that_lost_tests_is_not_green(tmp_path, runs, cell):
    assert cells(report(tmp_path, recent(history(*runs)), config=ONE)) == {("pvc", "float32"): cell}


def test_a_file_that_did_not_load_stands_for_its_tests(tmp_path):
    before = GOOD | {"test_b.py::test_1": None, "test_b.py::test_2": None}
    [made] = data(report(tmp_path, recent(history(before, GOOD | {"test_b.py": MOVED})), config=ONE))["sections"]
    [cluster] = made["clusters"]
    assert [made["fate"]["values"][made["fate"]["codes"][row]] for row in cluster["rows"]] == ["lost", "lost"]
    [detail] = data(tmp_path / "report.html", "details-0")["tests"]
    assert (detail["rows"], detail["command"].rpartition(" ")[2]) == (cluster["rows"], "test_b.py")


def test_clusters_beyond_the_limit_are_counted_and_their_tests_still_fail(tmp_path, monkeypatch):
    monkeypatch.setattr(section, "MAX_CLUSTERS", 2)
    broken = {name(word): trace(f"{word}Error: bad") for word in ("Key", "Type", "Value")}
    page = report(tmp_path, recent(history(GOOD, GOOD | broken | {name("fft"): trace("OSError: no plan")})), config=ONE)
    [made] = data(page)["sections"]
    assert headline(page) == ("failing", "3 failures, 3 new")
    assert made["tally"]["unlisted"] == 2
    assert [cluster["excused"] for cluster in made["clusters"]] == [[], []]


def test_no_secret_reaches_the_page(tmp_path):
    token = "ghp_" + "a1" * 18
    results = [
        Result(f"test_a.py::test_a[{token}]", "failed", failures=(Failure(trace(f"KeyError: {token}")),)),
        Result("test_a.py::test_b", "skipped", note=token),
    ]
    job = Run("results", results, token, "ops", job=token, runner=token, environment=Environment(driver=token))
    page = report(tmp_path, recent(history([job], platform=token)), config="version: 1")
    assert data(page)["tests"] == ["test_a.py::test_a[***]", "test_a.py::test_b"]
    assert token not in page.read_text(encoding="utf-8") + json.dumps([data(page), data(page, "details-0")])


def test_every_test_that_blocks_a_change_is_marked_and_in_a_cluster(tmp_path):
    rng, outcomes = random.Random(0), [None, None, SKIP, ERROR, flaky(ERROR), STICKY, FP64, NO_DEVICE, mismatch(1)]
    for _ in range(10):
        base, head = (sheet(run({test: rng.choice(outcomes) for test in passes()}, "arc")) for _ in range(2))
        facts = Facts(config=builders.CONFIG, bases={base.key: base_of(base, whole=True)}, change=Change(KERNEL))
        judged = conclude([head], facts)
        write_change(page := tmp_path / "r.html", Judged(judged, [head], facts, None))
        found, marks = data(page), marked(page)
        blocking = {each.test for each in judged.failures if each.blocks}
        clusters = found["sections"][0]["clusters"]
        assert {*marks.get("regression", ()), *marks.get("unknown", ())} == blocking
        assert blocking <= {found["tests"][row] for each in clusters for row in {*each["rows"]} - {*each["excused"]}}
        assert headline(page)[1] == judged.headline

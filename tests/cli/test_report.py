import os

import pytest

from ci.errors import InputError
from tests.builders import junit
from tests.state.runs import ERROR, history, invoke, save
from tests.views.html.world import data, headline, name, passes, recent


@pytest.fixture(autouse=True)
def _in_the_tests_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_bare_junit_file_needs_no_state_or_configuration(ci, write, tmp_path):
    write("junit.xml", junit(passes() | {name("a"): ERROR}))
    done = ci("report", "junit.xml", "--out", "site/report.html")
    assert (done.returncode, done.stdout, done.stderr) == (
        0,
        "",
        "wrote site/report.html: 1 failure\n".replace("/", os.sep),
    )
    assert len(data(tmp_path / "site/report.html")["tests"]) == 11


def test_the_state_is_the_past_of_results_and_is_not_changed(write, tmp_path):
    state = save(tmp_path / "state", recent(history(passes())))
    before = contents(state)
    invoke("report", write("junit.xml", junit(passes() | {name("op1"): ERROR})), "--state", state, "--out", "r.html")
    assert headline(tmp_path / "r.html") == ("failing", "1 failure, 1 new")
    assert contents(state) == before


def test_an_empty_state_gives_a_page_that_says_so(tmp_path):
    (tmp_path / "state").mkdir()
    invoke("report", "--state", "state", "--out", "r.html")
    assert headline(tmp_path / "r.html") == ("incomplete", "No results yet")


def test_a_report_that_was_cut_short_is_not_green(write, tmp_path):
    invoke("report", write("junit.xml", junit(passes())[:-60]), "--out", "r.html")
    assert headline(tmp_path / "r.html")[0] == "incomplete"


def test_one_platform_can_be_chosen(tmp_path):
    save(tmp_path / "state", recent(history(passes())), recent(history({name("a"): ERROR}, platform="arc")))
    invoke("report", "--state", "state", "--platform", "pvc", "--out", "r.html")
    assert headline(tmp_path / "r.html") == ("passed", "10 tests passed")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("junit.xml --out state", "state: this is a folder"),
        ("--out junit.xml junit.xml", "junit.xml: this file exists and is not named .html"),
        ("junit.xml --out junit.xml/r.html", "r.html: cannot write the report"),
        ("--state empty --out empty/r.html", "r.html: a file in this empty state"),
        ("--state nowhere --out old.html", "nowhere: no such state directory"),
        ("--state newer --out old.html", r"state.json:1: this state has format version 9"),
        ("--state damaged --out old.html", r"json.gz: the state is damaged"),
        ("--state state --platform pcv --out old.html", "pvc"),
        ("missing.xml --out old.html", "missing.xml"),
    ],
)
def test_bad_input_is_named_and_changes_no_file(write, tmp_path, arguments, message):
    write("junit.xml", junit(passes()))
    write("old.html", "yesterday")
    write("newer/state.json", '{"version": 9}')
    (tmp_path / "empty").mkdir()
    save(tmp_path / "state", history(passes()))
    next(save(tmp_path / "damaged", history(passes())).glob("*.gz")).write_bytes(b"cut")
    before = contents(tmp_path)
    with pytest.raises(InputError) as error:
        invoke("report", *arguments.split())
    assert message in str(error.value)
    assert contents(tmp_path) == before


def test_it_needs_something_to_report_on():
    done = invoke("report", "--out", "r.html")
    assert done.exit_code == 2
    assert "give --state, RESULTS or both" in done.output

"""`ci coverage`, `ci why`, `ci compare` and `ci flaky`."""

import csv
import io
import json

import pytest
from msgspec.structs import replace

from ci.errors import InputError
from ci.model import Environment, Failure
from tests.builders import FP64, MOVED, NINJA, OOM, SKIP, flaky, junit, run
from tests.state.runs import DAY, ERROR, NO_DEVICE, OTHER_ERROR, START, as_json, history, invoke, save, sha

HALF, BRAIN, DOUBLE = (f"a.py::TestOps::test_add_xpu_{each}" for each in ("float16", "bfloat16", "float64"))
LOADER = "b.py::test_loader"
PASSING = dict.fromkeys([HALF, BRAIN, DOUBLE, LOADER])
CONFIG = """
    platforms:
      pvc: {runs-on: [pvc], device: xpu}
      arc: {runs-on: [arc], device: xpu, os: windows, lacks: [fp64]}
    dtypes: {half: [float16, bfloat16], double: [float64]}
    suites:
      ops: {root: .., shards: 2}
"""


@pytest.fixture(autouse=True)
def state(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    newer = [run(PASSING | {HALF: ERROR, BRAIN: SKIP}, job="pvc.ops.half.2", environment=Environment(driver="2"))]
    pvc = history([run(PASSING, environment=Environment(driver="1"))], newer)
    arc = history(
        PASSING | {DOUBLE: FP64}, {HALF: None, BRAIN: OTHER_ERROR, DOUBLE: FP64, "b.py": MOVED}, platform="arc"
    )
    return save(tmp_path / "state", pvc, arc)


def test_coverage_calls_out_what_dropped_to_zero(ci):
    text = ci("coverage", "--state", "state").stdout
    assert f"pvc/ops  bfloat16: dropped to zero; last passed at {sha(1)[:10]} (1 skipped)" in text
    assert "arc/ops  float64: nothing passed in any kept run (1 lacking)" in text
    assert "arc/ops  b.py: dropped to zero" in text


def test_coverage_of_results_takes_its_past_from_the_state_and_leaves_it(write, state):
    before = {path: path.read_bytes() for path in state.iterdir()}
    report = write("new.xml", junit({HALF: None}))
    rows = as_json("coverage", report, "--state", state, "--platform", "pvc")["rows"]
    assert {row["dtype"]: (row["passed"], row["gone"]) for row in rows}["float64"] == (0, 1)
    assert [row["passed"] for row in as_json("coverage", report)["rows"]] == [1]
    assert before == {path: path.read_bytes() for path in state.iterdir()}
    with pytest.raises(InputError, match="--platform"):
        invoke("coverage", report, "--state", state)


@pytest.mark.parametrize("name", ["=cmd|' /C calc'!A0", "+1", "\t@SUM(A1)", "-2", 'a",=1', "a;=1", "a\r\n=1"])
def test_no_cell_of_the_csv_is_a_formula(tmp_path, name):
    state = save(tmp_path / "other", history({HALF: None}, platform=name))
    text = invoke("coverage", "--state", state, "--format", "csv").stdout
    header, row = csv.reader(io.StringIO(text))
    assert dict(zip(header, row, strict=True))["passed"] == "1"
    assert not any(cell.lstrip().startswith(tuple("=+-@")) or ";" in cell for cell in row)


def test_why_tells_each_platform(state):
    text = invoke("why", "ADD", "_float16", "--state", state).stdout
    assert f"pvc/ops: failed at {sha(2)[:10]}" in text
    assert "arc/ops: passed" in text
    assert "pvc.ops.half.2 (when it last ran)" in text
    assert f"{sha(2)[:10]} is the first record, after the good {sha(1)[:10]}; driver 1 -> 2" in text
    assert "history    .F" in text
    assert f"pytest {HALF}" in text


def test_why_blames_the_file_for_a_test_that_was_not_collected(state):
    story = as_json("why", LOADER, "--state", state, "--platform", "arc")["stories"][0]
    assert story["status"] == "not_run"
    assert [(each["of_file"], each["category"], each["last_good"]) for each in story["failures"]] == [
        (True, "import", sha(1))
    ]


def test_why_says_what_each_entry_does(write, state):
    write("matrix/ci.yaml", CONFIG)
    write(
        "matrix/known.yaml",
        """
        entries:
          - {tests: ["*_float16"], signature: "KeyError*", reason: wrong key}
          - {tests: ["*_float16"], signature: "TypeError*", reason: wrong type}
          - {tests: ["*_float16"], reason: old, expires: 2020-01-01}
          - {tests: ["*_float16"], reason: old driver, versions: {driver: "<2"}}
          - {tests: ["c.py::test_hang"], skip: true, reason: hangs}
        """,
    )
    entries = as_json("why", HALF, "--state", state, "--platform", "pvc")["stories"][0]["entries"]
    assert [each["effect"] for each in entries] == ["excuses", "none", "none", "none"]
    assert [each["note"] for each in entries[1:3]] == ["it expects another error", "it expired after 2020-01-01"]
    assert "skips it: hangs" in invoke("why", "c.py::test_hang", "--state", state).stdout


def test_why_names_the_job_that_the_plan_gives(write, state, ci):
    write("matrix/ci.yaml", CONFIG)
    invoke("matrix", "render", "--state", state, "--plan-out", "plan.json")
    which = ci("matrix", "which", "--plan", "plan.json", "--platform", "arc", "--suite", "ops", stdin=HALF).stdout
    for extra in [], ["--plan", "plan.json"]:
        assert as_json("why", HALF, "--state", state, *extra)["stories"][0]["job"] == which.split()[1]
    story = as_json("why", DOUBLE, "--state", state)["stories"][0]
    assert (story["job"], story["job_note"]) == ("", "this platform lacks or excludes the dtype group `double`")
    assert story["reproduce"].startswith("$env:XPU_CI_DEVICE='xpu'")


@pytest.mark.parametrize(("recorded", "shown"), [(START + 2 * DAY, True), (START, False)])
def test_why_shows_a_bisected_commit_of_this_outbreak_only(write, state, recorded, shown):
    cluster = as_json("why", HALF, "--state", state)["stories"][1]["failures"][0]["cluster"]
    blame = {
        "cluster": cluster,
        "platform": "pvc",
        "suite": "ops",
        "test": HALF,
        "commit": sha(9),
        "recorded": recorded,
    }
    file = write("blame.json", json.dumps({"version": 1, "blames": [blame]}))
    assert (sha(9)[:12] in invoke("why", HALF, "--state", state, "--blame", file).stdout) == shown


def test_why_prefers_a_whole_name_and_only_lists_many(tmp_path):
    tests = {"d/a.py::test_add": None} | {f"d/a.py::test_add_{n}": None for n in range(70)}
    state = save(tmp_path / "many", history(tests))
    for query in "TEST_ADD", ".\\d\\a.py::test_add", "a.py::test_add":
        assert as_json("why", query, "--state", state)["tests"] == ["d/a.py::test_add"]
    answer = as_json("why", "add", "--state", state)
    assert (answer["matches"], len(answer["tests"]), answer["stories"]) == (71, 50, [])
    assert "71 tests match" in invoke("why", "add", "--state", state).stdout


def clusters(*args):
    [only] = as_json("compare", *args)["comparisons"]
    return {each["cause"].split(":")[0]: each["where"] for each in only["clusters"]}


def test_compare_says_only_where_the_other_side_passed(state):
    assert clusters("pvc", "arc", "--state", state) == {
        "KeyError": "left",
        "RuntimeError": "right",
        "ImportError": "right",
        "ValueError": "right-untested",
    }
    text = invoke("compare", "pvc", "arc", "--state", state).stdout
    assert "Fails on arc only:" in text
    assert "pvc: 1 not run; arc: 1 failed" in text


@pytest.mark.parametrize("sides", [["arc"], ["arc~1", "arc"], [f"arc@{sha(1)[:7]}", f"arc@{sha(2)}"]])
def test_compare_two_runs(state, sides):
    assert clusters(*sides, "--state", state) == {"RuntimeError": "both", "ValueError": "right", "ImportError": "right"}


def test_compare_commits_platform_by_platform(state):
    found = as_json("compare", sha(1), sha(2), "--state", state)["comparisons"]
    assert [(each["left"]["platform"], each["right"]["platform"], each["environment"]) for each in found] == [
        ("arc", "arc", []),
        ("pvc", "pvc", ["driver 1 -> 2"]),
    ]


def test_compare_results_with_results_or_with_a_record(write, state):
    write("old.xml", junit(PASSING))
    write("new.xml", junit(PASSING | {HALF: ERROR}))
    assert clusters("old.xml", "new.xml") == {"KeyError": "right"}
    write("worse.xml", junit(PASSING | {HALF: ERROR, DOUBLE: ERROR}))
    assert clusters("new.xml", "worse.xml") == {"KeyError": "partly"}
    assert clusters("pvc", "new.xml", "--state", state) == {"KeyError": "both"}


def test_flaky_ranks_by_evidence_and_leaves_out_what_is_plainly_broken(tmp_path):
    runs = [
        {
            "a.py::often": flaky(ERROR) if n % 2 else None,
            "a.py::seldom": flaky(ERROR) if n == 3 else None,
            "a.py::blinks": ERROR if n % 3 == 0 else None,
            "a.py::reverted": ERROR if n in (2, 3, 6) else None,
            "a.py::broken": ERROR,
            "a.py::machine": flaky(NINJA),
        }
        | ({"a.py::young": flaky(ERROR)} if n == 9 else {})
        for n in range(10)
    ]
    found = as_json("flaky", "--state", save(tmp_path / "other", history(*runs)))["tests"]
    assert [(each["test"][6:], each["flakes"], each["runs"], each["proved"]) for each in found] == [
        ("often", 5, 10, True),
        ("young", 1, 1, True),
        ("seldom", 1, 10, True),
        ("blinks", 4, 10, False),
    ]


def test_flaky_ranks_runners_beside_their_peers(tmp_path):
    def night(n):
        return [
            run({"a.py::one": NO_DEVICE if n % 2 else None}, job="1", runner="sick"),
            run({"a.py::two": None}, job="2", runner="seldom", fault=Failure(NINJA) if n == 0 else None),
            run({"a.py::greedy": OOM}, job="3", runner="sound"),
        ]

    state = save(tmp_path / "other", history(*map(night, range(6))))
    found = as_json("flaky", "--state", state)["runners"]
    assert [(each["runner"], each["sick"], each["peers_sick"], each["peers_runs"]) for each in found] == [
        ("sick", 3, 1, 12),
        ("seldom", 1, 3, 12),
    ]
    assert "No XPU devices are available (3)" in invoke("flaky", "--state", state).stdout


VIEWS = [["coverage"], ["why", "evil"], ["compare", "pvc"], ["flaky"], ["track", "--dry-run"], ["blame", "--dry-run"]]


@pytest.mark.parametrize("style", ["text", "json"])
@pytest.mark.parametrize("view", VIEWS)
def test_names_never_reach_a_terminal_or_a_runner_as_commands(tmp_path, view, style):
    evil = "evil\x1b[2J\n::error::x ##[error]y"
    tests = [f"{name}.py::{evil}" for name in (evil.replace("::", ":"), "b")]
    made = history(dict.fromkeys(tests), dict(zip(tests, [ERROR, flaky(ERROR)], strict=True)))
    text = invoke(*view, "--state", save(tmp_path / "other", made), "--format", style).stdout
    assert "evil" in text or view[0] == "blame"
    assert "\x1b" not in text
    assert "##[" not in text
    assert not any(line.lstrip().startswith("::") for line in text.splitlines())


@pytest.mark.parametrize("view", VIEWS)
def test_a_state_that_is_damaged_newer_or_empty_is_refused_and_left(tmp_path, state, view):
    for file in state.glob("history-*"):
        file.write_bytes(b"broken")
    with pytest.raises(InputError, match=r"history-.*damaged"):
        invoke(*view, "--state", state)
    assert {file.read_bytes() for file in state.glob("history-*")} == {b"broken"}
    (state / "state.json").write_text('{"version": 99}')
    with pytest.raises(InputError, match=r"state\.json:1: .*upgrade"):
        invoke(*view, "--state", state)
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="holds no run"):
        invoke(*view, "--state", "empty")


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["why", "test_loadre"], "did you mean `test_loader`"),
        (["why", " "], "part of a test's name"),
        (["flaky", "--platform", "ark"], "did you mean `arc`"),
        (["coverage", "--since", "abcdef12"], "no kept run"),
        (["compare", "pvc", "ark"], "did you mean `arc`"),
        (["compare", "pvc~5", "arc"], "no such run"),
        (["compare", "pvc@abcdef12", "arc"], "no such run"),
        (["compare", "ark"], "two things"),
    ],
)
def test_a_slip_gets_advice(state, args, message):
    with pytest.raises(InputError, match=message):
        invoke(*args, "--state", state)


def test_compare_names_the_suites_that_one_side_lacks(state):
    save(state, replace(history({HALF: None}), suite="extra"))
    assert as_json("compare", "pvc", "arc", "--state", state)["unpaired"] == ["extra is only in pvc"]

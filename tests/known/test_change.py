"""What a change does to known failures and skip lists, as its triage shows it."""

from pathlib import Path

import pytest

from ci.config.load import load_config
from ci.errors import InputError
from ci.formats.cases import Issue
from ci.known.load import load_known
from ci.model import Environment
from ci.state.record import record
from ci.triage.report import EntryChange
from ci.triage.request import Request, triage
from tests.builders import RULES, SKIP, run, trace

CONFIG = """\
    platforms: {pvc: {runs-on: [a]}, arc: {runs-on: [b]}}
    suites:
      ops: {root: ../test/xpu, id-prefix: third_party/ops/test/xpu}
    known:
      skip-lists:
        - {file: ../test/xpu/skip_list_common.py, lists-files: true}
        - {file: ../test/xpu/skip_list_arc.py, platforms: [arc]}
"""
KNOWN, COMMON, ARC = "matrix/known.yaml", "test/xpu/skip_list_common.py", "test/xpu/skip_list_arc.py"
FFT = "test_a.py::TestA::test_fft"
HALVES = [f"test_a.py::TestA::test_{n}_float16" for n in range(4)]
GREEN = dict.fromkeys([FFT, *HALVES, "test_b.py::test_b"])
BROKEN = GREEN | {FFT: trace("RuntimeError: bad plan")}
ENTRY = f"entries:\n- tests: {FFT}\n  signature: 'RuntimeError: bad plan'\n  reason: oneMKL\n"


def skip_list(*items, others=("test_b.py",)):
    return f"skip_dict = { ({'test_a.py': items} | dict.fromkeys(others))!r}"


@pytest.fixture(autouse=True)
def checkout(write, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("matrix/ci.yaml", CONFIG)
    write(COMMON, skip_list())
    write(ARC, "skip_dict = {}")


def config():
    return load_config(Path("matrix/ci.yaml"))


def judge(head, edits, *, base=GREEN, platform="pvc", environment=Environment(), **fields):  # noqa: B008
    """As the reporter does: the checkout is the base, and `edits` has the change's files."""
    record([run(base, platform)], Path("state"), "abc", config(), RULES)

    def read_head(name):
        if isinstance(edits[name], Exception):
            raise edits[name]
        return edits[name] and edits[name].encode()

    given = {"read_base": lambda name: Path(name).read_bytes() if Path(name).exists() else None, "read_head": read_head}
    request = Request(config=config(), rules=RULES, state=Path("state"), changed=list(edits), **given | fields)
    return triage([run(head, platform, environment=environment)], request)


def test_an_added_entry_is_honoured_and_listed():
    report = judge(BROKEN, {KNOWN: ENTRY, "src/Fft.cpp": AssertionError("only lists are read")})
    assert (report.status, report.failures[0].reason) == (
        "pass",
        f"known failure, which the change adds: oneMKL ({KNOWN}:2)",
    )
    assert report.entries == (EntryChange("added", KNOWN, FFT, "oneMKL", hidden=1),)


@pytest.mark.parametrize("text", ["entries: []", None])
@pytest.mark.parametrize(("outcome", "fate"), [(None, "passed"), (BROKEN[FFT], "failed"), (SKIP, "not_run")])
def test_a_removed_entry_excuses_nothing_and_shows_how_its_tests_did(write, text, outcome, fate):
    write(KNOWN, ENTRY)
    report = judge(GREEN | {FFT: outcome}, {KNOWN: text})
    assert report.entries == (EntryChange("removed", KNOWN, FFT, "oneMKL", hidden=1, **{fate: 1}),)
    assert [each.verdict for each in report.failures] == {"failed": ["regression"], "not_run": ["unknown"]}.get(
        fate, []
    )


def test_a_widened_entry_is_listed_and_a_reworded_one_is_not(write):
    write(KNOWN, ENTRY)
    assert judge(BROKEN, {KNOWN: "# moved down\n" + ENTRY.replace("oneMKL", "other words")}).entries == ()
    [change] = judge(BROKEN, {KNOWN: ENTRY.replace("bad plan", "*")}).entries
    assert (change.action, change.hidden) == ("added", 1)


@pytest.mark.parametrize("text", ["entries: [", "version: 2", InputError(KNOWN, "GitHub answered 502")])
def test_an_unreadable_file_makes_nothing_greener(write, text):
    write(KNOWN, ENTRY)
    assert judge(BROKEN, {KNOWN: text}).status == "regression"
    report = judge(GREEN, {KNOWN: text})
    assert (report.status, report.exit_code, report.entries) == ("incomplete", 3, ())
    assert report.incomplete[0].reason.startswith(f"the change leaves {KNOWN} unreadable")


@pytest.mark.parametrize("left", [dict.fromkeys(HALVES, SKIP), {}], ids=["skipped", "deselected"])
@pytest.mark.parametrize("name", [COMMON, "test/xpu/skip_list_unconfigured.py", "test/skip_list_above.py"])
def test_what_the_change_itself_skips_is_listed_and_not_lost(name, left):
    head = {FFT: None, "test_b.py::test_b": None} | left
    key = "xpu/test_a.py" if "above" in name else "test_a.py"
    report = judge(head, {name: skip_list("float16").replace("test_a.py", key)})
    assert (report.status, report.losses[0].intended) == ("pass", 4)
    assert [(each.action, each.file, each.hidden) for each in report.entries] == [("added", name, 4)]
    assert judge(head, {name: skip_list("test_0").replace("test_a.py", key)}).status == "undecided"
    assert judge(head, {name: "skip_dict = make()"}).status == "undecided"


def test_a_skip_for_another_platform_or_version_is_no_excuse_for_a_loss():
    head = GREEN | dict.fromkeys(HALVES, SKIP)
    assert judge(head, {ARC: skip_list("float16")}, platform="arc").status == "pass"
    assert judge(head, {ARC: skip_list("float16")}).status == "undecided"
    entry = "entries: [{tests: '*_float16', skip: true, versions: {driver: '<2'}}]"
    assert judge(head, {KNOWN: entry}, environment=Environment(driver="1.6")).status == "pass"
    assert judge(head, {KNOWN: entry}).status == "undecided"
    report = judge(head, {COMMON: skip_list("float16")}, read_base=None)
    assert (report.status, report.entries) == ("pass", ())
    assert f"what the change does to {COMMON} is not listed, as no base commit is known" in report.warnings


def test_a_list_that_is_not_configured_excuses_no_failure():
    assert judge(BROKEN, {"test/xpu/skip_list_other.py": skip_list("test_fft")}).status == "regression"


def test_a_file_that_is_taken_off_the_list_is_skipped_by_the_change():
    report = judge(dict.fromkeys([FFT, *HALVES]), {COMMON: skip_list(others=())})
    assert report.status == "pass"
    assert report.entries == (EntryChange("added", COMMON, "test_b.py", "no longer among the files to run", 1),)


@pytest.mark.parametrize(
    ("item", "head"),
    [("float16", GREEN | dict.fromkeys(HALVES, SKIP)), ("test_a.py::", {"test_a.py": SKIP, "test_b.py::test_b": None})],
)
def test_standing_skips_that_a_nightly_base_passed_are_no_loss(write, item, head):
    write(COMMON, skip_list(item))
    assert judge(head, {"src/Fft.cpp": ""}).losses == ()
    assert judge(head, {"matrix/ci.yaml": ""}).losses[0].intended >= 4


def test_the_report_says_why_an_entry_did_not_excuse(write):
    for lines, why in (
        ("  expires: 2001-01-01\n", "this entry expired after 2001-01-01"),
        ("  versions: {driver: '<2'}\n", "does not excuse 1 failure of its tests, as it holds for driver <2, and"),
        ("  platforms: [pcv]\n", "no platform `pcv`; did you mean `pvc`?"),
    ):
        write(KNOWN, ENTRY + lines)
        report = judge(BROKEN, {"src/Fft.cpp": ""})
        assert report.status == "regression"
        assert any(each.startswith(f"{KNOWN}:2") and why in each for each in report.warnings), report.warnings


def test_by_default_the_base_comes_from_git_and_the_change_from_the_work_tree(write, git):
    write(COMMON, skip_list("test_fft"))
    git("init")
    git("add", ".")
    git("commit", "-m", "start", "--date", "2020-01-01T00:00:00Z")
    write(COMMON, skip_list())
    write(KNOWN, "entries: [{tests: test_b.py, skip: true}]")
    request = Request(config=config(), rules=RULES, changed=[COMMON, KNOWN])
    assert triage([run(GREEN | {"test_b.py::test_b": SKIP})], request).entries == (
        EntryChange("added", KNOWN, "test_b.py", hidden=1),
        EntryChange("removed", COMMON, "test_a.py -k test_fft", hidden=1, passed=1),
    )
    write(KNOWN, "entries:\n- tests: a.py\n  expires: soon")
    with pytest.raises(InputError, match=f"^{KNOWN}:3: "):
        triage([run(GREEN)], request)


def test_labelled_issues_excuse_their_own_cases_on_their_own_platforms(write):
    write("matrix/ci.yaml", CONFIG + "      issues: {labels: {skipped: [], skipped_arc: [arc]}}\n")
    body = "Cases:\nop_ut,third_party.ops.test.xpu.test_a.TestA,test_fft\nop_ut,test.test_up.T,test_u\nop_ut,,x.test_c"

    def status(label, platform):
        issues = [Issue(number=7, title="FFT", body=body, labels=(label,))]
        return judge(
            BROKEN, {"src/Fft.cpp": ""}, base={"test_b.py::test_b": None}, platform=platform, issues=issues
        ).status

    assert [status("Skipped", "pvc"), status("skipped_arc", "arc")] == ["pass", "pass"]
    assert [status("skipped_arc", "pvc"), status("bug", "pvc")] == ["regression", "regression"]
    known = load_known(config(), issues=[Issue(number=7, body=body, labels=("skipped",))])
    for test, named in ("../../../../test/test_up.py::T::test_u", 1), ("../../../../x/test_c.py::test_any", 0):
        assert len(known.entries_for(test, "pvc", "ops")) == named
    report = judge(BROKEN, {"src/Fft.cpp": ""})
    assert report.status == "regression"
    assert any(each.startswith("labelled issues excuse nothing") for each in report.warnings)


def test_a_misspelt_platform_of_a_skip_list_is_refused(write):
    write("matrix/ci.yaml", CONFIG.replace("platforms: [arc]", "platforms: [acr]"))
    with pytest.raises(InputError, match=r"ci\.yaml.*`acr`; did you mean `arc`"):
        load_known(config())

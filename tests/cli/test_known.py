"""`ci known`, driven as a user does."""

import gc
import json
import sys
from pathlib import Path

import pytest

from ci.cli import main
from ci.config.schema import Config
from ci.errors import InputError
from ci.known.edit import KnownYaml
from ci.state.record import record
from tests.builders import RULES, run, trace
from tests.github.fake import FakeGitHub

CONFIG = """\
    platforms:
      cpu: {runs-on: [ubuntu-latest]}
    suites:
      ops: {root: ../suite, shards: 1, retries: 1}
"""
SUITE = """\
    import os

    import pytest
    from kernel import fft

    @pytest.mark.parametrize("stride", ["1*1", "11"])
    def test_fft(stride):
        with open("tries.txt", "a") as tries:
            print(stride, os.getpid(), file=tries)
        fft(stride)
"""
TEST = "test_fft.py::test_fft[1*1]"


@pytest.fixture
def ci(tmp_path, monkeypatch, capsys):
    """The command in this process, to save starting Python; it gives the exit code and the two outputs."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(gc, "disable", lambda: None)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")

    def ci(*args):
        monkeypatch.setattr(sys, "argv", ["ci", *map(str, args)])
        with pytest.raises(SystemExit) as end:
            main()
        return end.value.code or 0, *capsys.readouterr()

    return ci


def rows(out):
    return [json.loads(line) for line in out.splitlines()]


def run_job(ci, *options):
    """Runs the one job with real pytest, and gives each try of a test with its process."""
    Path("suite/tries.txt").write_text("")
    assert ci("matrix", "render", "--plan-out", "plan.json")[0] == 0
    assert ci("run", "--plan", "plan.json", "--job", "cpu.ops.other.1", "--out", "out", *options)[0] == 0
    return [line.split() for line in Path("suite/tries.txt").read_text().splitlines()]


def test_the_life_of_a_failure(ci, write):
    def kernel(error, base=("--base", "green")):
        body = f"if stride == '1*1': raise {error}" if error else "pass"
        write("suite/kernel.py", f"def fft(stride):\n    {body}\n")
        tries = [stride for stride, _ in run_job(ci)].count("1*1")
        code, out, _ = ci("triage", "out", *base, "--changed-files", "changed.txt", "--format", "json")
        return code, tries, json.loads(out)

    write("matrix/ci.yaml", CONFIG)
    write("suite/test_fft.py", SUITE)
    write("changed.txt", "suite/kernel.py")
    write("suite/kernel.py", "def fft(stride): pass\n")
    header = "# Ours.\r\nentries:\r\n  # Stays.\r\n  - tests: test_other.py\r\n"
    Path("matrix/known.yaml").write_bytes(header.encode())
    run_job(ci)
    Path("out").rename("green")

    code, tries, report = kernel("RuntimeError('bad plan')")
    assert (code, tries, [each["test"] for each in report["failures"]]) == (1, 2, [TEST])
    write("triage.json", json.dumps(report))
    add = "known", "add", "triage.json", report["clusters"][0]["id"], "--reason=oneMKL", "--issue=12", "--expires=30d"
    assert ci(*add)[2] == "matrix/known.yaml: added 1 pattern\n"
    assert ci(*add)[2] == "matrix/known.yaml: added 0 patterns; it already had 1\n"

    assert kernel("RuntimeError('bad plan')")[0] == 1  # The base passes it.
    code, tries, report = kernel("RuntimeError('bad plan')", base=())
    assert (code, tries, report["failures"][0]["reason"]) == (0, 1, "known failure: oneMKL (matrix/known.yaml:5, #12)")

    write("triage.json", json.dumps(report))
    assert ci(*add)[2] == "matrix/known.yaml: added 0 patterns\n"

    code, tries, report = kernel("ValueError('wrong size')")
    assert (code, tries, report["failures"][0]["verdict"]) == (1, 2, "regression")
    assert "it expects another error: RuntimeError: bad plan" in report["warnings"][0]
    ci("record", "out", "--state", "state", "--commit", "a0")

    assert kernel("")[:2] == (0, 1)
    prune = "known", "prune", "--state", "state", "--passes", "2"
    ci("record", "out", "--state", "state", "--commit", "a1")
    assert f"{TEST}: stays, with 1 of 2 passes" in ci(*prune, "--dry-run")[1]
    assert ci(*prune)[1] == ""
    ci("record", "out", "--state", "state", "--commit", "a2")
    assert ci(*prune, "--dry-run")[1].startswith(f"matrix/known.yaml:6: {TEST}: would be removed")
    assert ci(*prune)[1] == f"matrix/known.yaml:6: {TEST}: removed\n"
    assert Path("matrix/known.yaml").read_bytes() == header.encode()


def test_a_job_follows_a_skip_list_and_a_nightly_tries_what_it_skips(ci, write):
    write("matrix/ci.yaml", CONFIG + "    known: {skip-lists: [{file: ../suite/skip_list.py, lists-files: true}]}")
    write("suite/skip_list.py", "skip_dict = {'test_fft.py': ('[11',), 'test_shut.py': ['test_shut.py::']}  # Dies.")
    write("suite/test_fft.py", SUITE)
    write("suite/test_shut.py", "open('opened', 'w').close()\ndef test_shut(): pass")
    write("suite/test_unlisted.py", "raise SystemError")
    write("suite/kernel.py", "import os\ndef fft(stride):\n    if stride == '11': os._exit(9)\n")

    def outcomes():
        code, out, _ = ci("triage", "out", "--format", "json")
        return code, *(json.loads(out)["totals"][key] for key in ("passed", "failed", "skipped"))

    assert [stride for stride, _ in run_job(ci)] == ["1*1"]
    assert (outcomes(), Path("suite/opened").exists()) == ((0, 1, 0, 2), False)
    assert "known failure: Dies. (suite/skip_list.py:1)" in Path("out/junit.xml").read_text()
    (_, shared), (stride, alone) = run_job(ci, "--nightly")
    assert (stride, alone != shared, outcomes()) == ("11", True, (0, 2, 1, 0))


LIST = """\
    open("ran", "w")
    UP = "../../up"
    skip_dict = {
        f"{UP}/test_up.py": ("test_u",),
        "test_a.py": (
            # Hangs, see #1
            "test_add_xpu_int",
            "test_print",
            "test_gone",
            "test_one"
            "test_two",
            "test_print",
        ),
        "test_a.pyy": ("test_x",),
        "nn\\test_b.py": None,
        "test_absent.py": ("test_x"),
    }
"""


def test_import_prints_or_writes_every_item_and_runs_nothing(ci, write, git, monkeypatch):
    write("matrix/ci.yaml", CONFIG)
    write("suite/skip_list.py", LIST)
    write("issue.md", "Cases:\nop_ut,test_a.TestA,test_c[*]\n~~op_ut,test_a.TestA,test_d~~\n")
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2020-02-03T12:00:00Z")
    for args in ["init"], ["add", "."], ["commit", "-m", "start"]:
        git(*args)
    printed = rows(ci("known", "import", "suite/skip_list.py", "issue.md", "--format", "json")[1])
    assert [(row["file"], row["pattern"], row["reason"], row["links"]) for row in printed[:2]] == [
        ("../../up/test_up.py", "test_u", "", []),
        ("test_a.py", "test_add_xpu_int", "Hangs, see #1", ["#1"]),
    ]
    assert (len(printed), printed[-1]["pattern"]) == (9, "op_ut,test_a.TestA,test_c[*]")
    assert not Path("matrix/known.yaml").exists()

    assert ci("known", "import", "suite/skip_list.py", "issue.md", "--platform", "cpu")[0] == 0
    stored = rows(ci("known", "list", "--format", "json")[1])
    assert [each["pattern"] for each in stored] == [
        *(f"{row['file']} -k {row['pattern']}".replace("\\", "/") for row in printed[:-1]),
        "test_a.py::TestA::test_c[*]",
    ]
    wanted = {"skip": True, "platforms": ["cpu"], "suites": ["ops"], "links": ["#1"], "added": "2020-02-03"}
    assert wanted.items() <= stored[1].items()
    assert (stored[-1]["skip"], Path("ran").exists()) == (False, False)
    assert "9 patterns, of which 8 skip" in ci("known", "list")[1]


def test_lint_finds_each_kind(ci, write):
    write("suite/test_a.py", "")
    write("suite/test_unlisted.py", "")
    write("suite/skip_list.py", LIST)
    write("suite/skip_list_cpu.py", "skip_dict = {'test_unlisted.py': ['test_x']}  # #2")
    lists = "[{file: ../suite/skip_list.py, lists-files: true}, {file: ../suite/skip_list_cpu.py, platforms: cpu}]"
    write("matrix/ci.yaml", f"{CONFIG}    known: {{skip-lists: {lists}}}")
    write(
        "matrix/known.yaml",
        """\
        entries:
        - {tests: "test_a.py::test_many*", signature: x, issue: 1}
        - {tests: "test_a.py::test_many[0]", signature: x, issue: 1}
        - {tests: "test_a.py::test_many[1]", expires: 2001-01-01, platforms: cpuu}
        - {tests: "test_renamed.py::test_a", signature: x, issue: 1}
        """,
    )
    names = ["test_add_xpu_int8", "test_print_xpu_float32", "test_printer", *(f"test_many[{n}]" for n in range(20))]
    tests = {f"test_a.py::{name}": trace("ValueError: x") if name == "test_many[0]" else None for name in names}
    record([run(tests, "cpu")], Path("state"), "a", Config(), RULES)
    code, out, _ = ci("known", "lint", "--state", "state", "--format", "json")
    found = {}
    for each in rows(out):
        found.setdefault(Path(each["file"]).name, set()).add(f"{each['line']} {each['kind']}")
    assert found == {
        "known.yaml": {"2 too-wide", "4 expired", "4 no-issue", "4 no-signature", "4 unknown-name", "5 dead-key"},
        "skip_list.py": {"4 no-issue", "4 no-match", "7 too-wide", "8 too-wide", "9 no-match", "10 fused"}
        | {"12 repeated", "12 too-wide", "14 dead-key", "14 no-issue", "15 dead-key"}
        | {"16 dead-key", "16 bare-string", "16 no-issue"},
        "skip_list_cpu.py": {"1 dead-key"},
    }
    assert code == 1
    assert ci("known", "lint", "suite/skip_list_cpu.py")[:2] == (0, "")
    out = ci("known", "lint", "suite/skip_list.py", "--ignore", "no-issue")[1]
    assert out.splitlines()[0] == "suite/skip_list.py:10: fused: a missing comma fuses strings into `test_onetest_two`"


def test_issues_through_the_api(ci, write, monkeypatch):
    write("matrix/ci.yaml", CONFIG + "    known: {issues: {labels: {skipped: [], skipped_cpu: cpu}}}")
    write("suite/test_a.py", "")
    write(
        "a.xml",
        '<testsuite><testcase classname="test_a" name="test_x"><error>OSError: x</error></testcase></testsuite>',
    )
    with FakeGitHub() as hub:
        for name, value in hub.env().items():
            monkeypatch.setenv(name, value)
        hub.add_issue("fixed", "Cases:\nop_ut,test_a,test_y", labels=["skipped"], state="closed")
        hub.add_issue("X fails", "Cases:\r\nop_ut,test_a,test_x\r\nstray words", labels=["skipped_cpu"])
        hub.add_issue("unlabelled", "Cases:\nop_ut,test_a,test_z")
        hub.add_issue("empty", None, labels=["skipped"])
        link = f"{hub.server_url}/{hub.repository}/issues/"
        code, out, _ = ci("triage", "a.xml")
        assert (code, f"known failure: X fails (issue #2:2, {link}2)" in out) == (0, True)

        cited = f"[{link}1#issuecomment-5, 3, 99, 'https://example.invalid/a/b/issues/1']"
        write("matrix/known.yaml", f"entries:\n- tests: test_a.py::test_y\n  signature: x\n  issue: {cited}\n")
        assert [line.split(": ")[:2] for line in ci("known", "lint")[1].splitlines()] == [
            ["issue #2:2", "no-signature"],
            ["issue #2:3", "unread-line"],
            ["matrix/known.yaml:2", "closed-issue"],
        ]

        hub.fail("GET", "/issues$", 401)
        code, out, _ = ci("triage", "a.xml")
        assert (code, "labelled issues excuse nothing" in out) == (3, True)

        assert ci("known", "import", "--label", "skipped_cpu", "--issue", "3")[0] == 0
        monkeypatch.delenv("GITHUB_TOKEN")
        asked = len(hub.requests)
        stored = rows(ci("known", "list", "--format", "json")[1])[1:]
        assert [(each["pattern"], each["platforms"], each["links"]) for each in stored] == [
            ("test_a.py::test_x", ["cpu"], [f"{link}2"]),
            ("test_a.py::test_z", [], [f"{link}3"]),
        ]
        assert len(hub.requests) == asked


@pytest.mark.parametrize(
    ("args", "message"),
    [
        ("import good.py bad.py", "bad.py:2: `skip_dict` cannot be read without running this"),
        ("import empty.py", "empty.py:1: an empty pattern"),
        ("import notes.txt", "notes.txt: neither a skip list"),
        ("import absent.py", "absent.py: No such file"),
        ("import good.py --platform gpu", "--platform: no platform `gpu`"),
        ("import", "name a file"),
        ("import --label skipped --repository a/b", "GITHUB_TOKEN: this variable is not set"),
        ("add notes.txt abc --reason x", "notes.txt: not a valid triage report"),
        ("add triage.json zzz --reason x", "triage.json: no single cluster `zzz`"),
        ("add triage.json zzz --reason x --expires 01/02/2030", "--expires: `01/02/2030` is not a date"),
        ("add triage.json zzz --reason x --expires 2001-01-01", "--expires: 2001-01-01 has passed"),
        ("add triage.json zzz --reason x --version torch=2", "--version: `=2` is not a version range"),
        ("prune --state damaged", "the state is damaged"),
        ("prune --state newer", "state.json:1: this state has format version 99"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(ci, write, args, message):
    write("matrix/ci.yaml", CONFIG)
    write("good.py", "skip_dict = {'a.py': ['t']}")
    write("bad.py", "skip_dict = {\n'a.py': make()}")
    write("empty.py", "skip_dict = {'a.py': ['']}")
    write("notes.txt", "words")
    write("damaged/state.json", "{")
    write("newer/state.json", '{"version": 99}')
    known = write("matrix/known.yaml", "entries: []\n")
    if "triage.json" in args:
        write("a.xml", '<testsuite><testcase classname="test_a" name="t"><error>x</error></testcase></testsuite>')
        write("triage.json", ci("triage", "a.xml", "--format", "json")[1])
    code, out, err = ci("known", *args.split())
    assert (code, out, len(err.splitlines()), known.read_text()) == (2, "", 1, "entries: []\n")
    assert message in err


def test_a_write_never_loses_the_file(ci, write, monkeypatch):
    known = write("matrix/known.yaml", "entries: [{tests: a}]\n")
    file = KnownYaml(Config())
    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space"):
        patch.setattr("os.fsync", lambda _: (_ for _ in ()).throw(OSError(28, "No space left on device")))
        file.remove({0})
    assert (known.read_text(), list(known.parent.iterdir())) == ("entries: [{tests: a}]\n", [known])
    write("matrix/known.yaml", "entries: [{tests: b}]\n")
    with pytest.raises(InputError, match="changed while"):
        file.remove({0})
    assert known.read_text() == "entries: [{tests: b}]\n"

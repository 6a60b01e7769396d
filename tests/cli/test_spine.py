"""The commands of the main job, driven as a user does."""

import json
import shutil
import subprocess
import sys

import click
import pytest

from ci.cli import cli
from tests.builders import MOVED, junit, trace

CONFIG = """\
    platforms:
      cpu: {runs-on: [ubuntu-latest]}
    dtypes:
      half: [float16]
    suites:
      ops: {root: ../suite, shards: 2, retries: 0}
"""
SUITE = """\
    import pytest
    from kernel import double

    @pytest.mark.parametrize("n", range(3))
    @pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
    def test_double(dtype, n):
        assert double(n, dtype) == 2 * n
"""


@pytest.fixture
def repo(write, git):
    write("matrix/ci.yaml", CONFIG)
    write("suite/test_kernel.py", SUITE)
    write("suite/kernel.py", "def double(n, dtype):\n    return n + n\n")
    git("init")
    git("add", ".")
    git("commit", "-m", "start")


def test_a_recorded_run_lets_check_blame_a_change_and_no_new_test_is_lost(repo, ci, write):
    assert ci("check", "--out", "main").returncode == 0
    assert ci("record", "main", "--state", "state", "--commit", "HEAD").returncode == 0
    write("suite/kernel.py", "def double(n, dtype):\n    return n + n + (dtype == 'float16' and n == 2)\n")
    write("suite/test_kernel.py", SUITE + "\n    def test_added(): pass\n")
    write("suite/new/test_new.py", "def test_a_cpu_float16(): pass\ndef test_b(): pass\n")

    done = ci("check", "--state", "state", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["incomplete"]) == (1, [])
    assert report["totals"] == {"tests": 9, "passed": 8, "failed": 1, "skipped": 0, "not_run": 0}
    [failure] = report["failures"]
    assert (failure["test"], failure["verdict"]) == ("test_kernel.py::test_double[float16-2]", "regression")
    assert (failure["file"], failure["line"]) == ("suite/test_kernel.py", 7)


def test_a_suite_that_collects_nothing_is_no_pass(repo, ci, tmp_path):
    (tmp_path / "suite/test_kernel.py").write_text("")
    done = ci("check")
    assert (done.returncode, done.stdout.splitlines()[0]) == (3, "Do not merge yet: the run is incomplete.")


def test_the_plan_is_the_same_in_any_checkout(repo, ci, tmp_path):
    shutil.copytree(tmp_path / "matrix", tmp_path / "elsewhere/matrix")
    for seed, folder in enumerate([tmp_path, tmp_path / "elsewhere"]):
        ci("matrix", "render", "--plan-out", "plan.json", cwd=folder, env={"PYTHONHASHSEED": str(seed)})
    assert (tmp_path / "plan.json").read_bytes() == (tmp_path / "elsewhere/plan.json").read_bytes()


def test_results_hold_for_the_commit_that_they_tested(repo, ci, git, write):
    def status():
        ci("matrix", "render", "--plan-out", "plan.json")
        report = json.loads(ci("triage", "out", "--plan", "plan.json", "--format", "json").stdout)
        return [gap["reason"] for gap in report["incomplete"] if gap["job"] == "cpu.ops.half.1"]

    ci("matrix", "render", "--plan-out", "plan.json")
    ci("run", "--plan", "plan.json", "--job", "cpu.ops.half.1", "--out", "out")
    assert status() == []
    write("kernel.cpp", "")
    git("add", "kernel.cpp")
    git("commit", "-m", "next")
    [reason] = status()
    assert "another commit" in reason
    assert "earlier commit" in ci("triage", "out").stdout
    refused = ci("record", "out", "--state", "state", "--commit", "HEAD")
    assert (refused.returncode, "these results tested" in refused.stderr) == (2, True)
    assert ci("record", "out", "--state", "state", "--commit", "HEAD~").returncode == 0
    git("checkout", "HEAD~")
    ci("run", "--plan", "plan.json", "--job", "cpu.ops.half.1", "--out", "out")
    git("checkout", "-")
    [reason] = status()
    assert "lacks the commit" in reason


def test_every_form_of_the_matrix_tells_the_same_jobs(repo, ci):
    jobs = json.loads(ci("matrix", "render", "--plan-out", "plan.json").stdout)["include"]
    assert [job["id"] for job in jobs] == ["cpu.ops.half.1", "cpu.ops.half.2", "cpu.ops.other.1", "cpu.ops.other.2"]
    outputs = dict(line.split("=", 1) for line in ci("matrix", "render", "--format", "github").stdout.splitlines())
    assert (json.loads(outputs["matrix"])["include"], outputs["count"]) == (jobs, "4")
    assert all(job["id"] in ci("matrix", "render", "--format", "table").stdout for job in jobs[:1])
    which = ci(
        "matrix", "which", "--plan=plan.json", "--platform=cpu", "--suite=ops", stdin="\ufeffa.py::t[float16]\r\n\n"
    )
    assert which.stdout[:-2] == "a.py::t[float16]\tcpu.ops.half."


def test_render_imports_nothing_heavy(repo, tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "ci", "matrix", "render"]
    log = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "yaml" in imported
    assert not imported & {"github", "requests", "jinja2", "torch"}


@pytest.mark.parametrize(
    ("args", "words"),
    [
        ("matrix render --config gone.yaml", "gone.yaml"),
        ("matrix render --state gone", "gone: no such state"),
        ("matrix render --platform gpu", "did you mean `cpu`"),
        ("matrix which --plan matrix/ci.yaml --platform cpu --suite ops", "ci.yaml: not a valid plan"),
        ("run --plan plan.json --job cpu.ops.half.3 --out out", "plan.json: no job"),
        ("run --plan plan.json --job cpu.ops.half.1 --out out --python gone", "gone"),
        ("check --python gone", "gone"),
        ("triage gone.xml", "gone.xml"),
        ("triage r.xml --base gone.xml", "gone.xml"),
        ("triage r.xml --changed-files gone.txt", "gone.txt"),
        ("triage r.xml --state suite", "suite: not a state"),
        ("triage r.xml --format yaml", "--format"),
        ("record r.xml --state state --commit nowhere", "no revision `nowhere`"),
    ],
)
def test_bad_input_gets_one_line(repo, ci, write, args, words):
    write("r.xml", junit({"a.py::t": None}))
    if "plan.json" in args:
        ci("matrix", "render", "--plan-out", "plan.json")
    done = ci(*args.split())
    [line] = [line for line in done.stderr.splitlines() if not line.startswith(("warning:", "running"))]
    assert (done.returncode, done.stdout, words in line) == (2, "", True), line


def verdicts(done):
    return [failure["verdict"] for failure in json.loads(done.stdout)["failures"]]


def test_the_base_is_where_the_change_left_main(repo, ci, git, write):
    error = trace("KeyError: 1")
    write("passed.xml", junit({"a.py::t": None}))
    write("failed.xml", junit({"a.py::t": error}))
    ci("record", "passed.xml", "--state", "state", "--commit", "HEAD")
    git("branch", "change")
    git("commit", "--allow-empty", "-m", "main breaks it later")
    ci("record", "failed.xml", "--state", "state", "--commit", "HEAD")
    git("checkout", "change")
    triage = "triage", "failed.xml", "--state", "state", "--format", "json"
    assert verdicts(ci(*triage)) == ["regression"]
    assert verdicts(ci(*triage, "--base-commit", git("rev-parse", "main"))) == ["unrelated"]
    assert verdicts(ci(*triage, "--base-commit", "f" * 40)) == ["unknown"]


def test_triage_goes_on_without_a_damaged_state_and_record_leaves_it(ci, write):
    write("r.xml", junit({"a.py::t": trace("KeyError: 1")}))
    index = write("state/state.json", "{")
    done = ci("triage", "r.xml", "--state", "state", "--format", "json")
    assert (done.returncode, verdicts(done)) == (3, ["unknown"])
    assert "state.json: the state is damaged" in json.loads(done.stdout)["warnings"][0]
    assert ci("record", "r.xml", "--state", "state", "--commit", "a" * 40).returncode == 2
    assert index.read_text() == "{"


@pytest.mark.parametrize("base", [junit({}), junit({"a.py::t": None, "a.py::gone": None})[:-60]])
def test_an_empty_or_broken_base_is_not_green(ci, write, base):
    done = ci("triage", write("head.xml", junit({"a.py::t": None})), "--base", write("base.xml", base))
    assert (done.returncode, "base.xml" in done.stdout) == (3, True)


def test_the_checkout_tells_which_helpers_an_import_loads(repo, ci, write):
    write("suite/unused.py", "")
    write("r.xml", junit({"test_kernel.py::test_double": MOVED}))
    for changed, verdict in ("suite/unused.py", "unrelated"), ("suite/kernel.py", "unknown"), ("", "unknown"):
        done = ci("triage", "r.xml", "--changed-files", write("changed", changed), "--format", "json")
        assert verdicts(done) == [verdict]


def commands(group, path=()):
    context = click.Context(group)
    for name in group.list_commands(context):
        command = group.get_command(context, name)
        yield (*path, name), command
        if isinstance(command, click.Group):
            yield from commands(command, (*path, name))


def test_the_help_of_every_command_has_an_example_of_it():
    helps = {" ".join(["ci", *path]): command.help for path, command in commands(cli)}
    assert [name for name, text in helps.items() if name not in text.partition("Example")[2]] == []

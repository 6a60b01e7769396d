"""`ci blame` with real git. The main paths run real pytest, and the `quick` ones a runner that starts sooner."""

import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from ci.blame.bisect import bisect
from ci.errors import InputError
from ci.model import Environment, Failure, Result, Run
from tests.builders import NINJA, flaky, run, trace
from tests.state.runs import OTHER_ERROR, as_json, history, invoke, save, sha

TEST = "test_a.py::test_it"
BROKEN = trace("RuntimeError: the kernel is wrong")
GOOD, BAD = "def work(): pass\n", "def work(): raise RuntimeError('the kernel is wrong')\n"
TESTS = "import kernel\ndef test_it(): kernel.work()\n"
CONFIG = "platforms: {pvc: {runs-on: [pvc]}}\nsuites: {ops: {root: .}}\n"


class Repo:
    def __init__(self, folder, git):
        self.folder, self.git = folder, lambda *args: git(*args, cwd=folder)
        folder.mkdir(parents=True, exist_ok=True)
        self.git("init", "--quiet")

    def commit(self, message="Change", **files):
        """`kernel="text"` writes kernel.py, and None deletes it."""
        for name, text in files.items():
            path = self.folder / (name if "." in name else f"{name}.py")
            path.parent.mkdir(exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "-m", message)
        return self.git("rev-parse", "HEAD")

    def files(self):
        return {path: path.read_bytes() for path in self.folder.rglob("*") if path.is_file() and path.name != "index"}


@pytest.fixture(autouse=True)
def _no_plugins(monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


@pytest.fixture
def quick(monkeypatch):
    """Calls each test in a Python of its own, in the checkout and with the variables that pytest would get."""

    def run_tests(suite, platform, tests, out, options, **_):
        results = []
        for test in tests:
            module, name = test.split(".py::")
            code = f"import {module} as m; getattr(m, '{name}', lambda: exit(5))()"
            done = subprocess.run(
                [options.python, "-B", "-c", code], cwd=suite.root, env=os.environ | platform.env, capture_output=True
            )
            failures = (Failure(done.stderr.decode()),) * (done.returncode == 1)
            if done.returncode != 5 and Path(suite.root, f"{module}.py").exists():
                results.append(Result(test, "failed" if failures else "passed", failures=failures))
        return Run("", results)

    monkeypatch.setattr("ci.blame.trial.run_tests", run_tests)


@pytest.fixture
def repo(tmp_path, git, monkeypatch):
    made = Repo(tmp_path / "work" / "repo", git)
    monkeypatch.chdir(made.folder)
    made.good = made.commit(kernel=GOOD, test_a=TESTS, **{"ci.yaml": CONFIG})
    return made


@pytest.fixture
def record(tmp_path):
    def record(good, bad, before=None, after=None, upstreams=("", "")):
        sides = {TEST: None} if before is None else before, after or {TEST: BROKEN}
        runs = ([run(side, environment=Environment(upstream=at))] for side, at in zip(sides, upstreams, strict=True))
        return save(tmp_path / "state", history(*runs, commits=[good, bad]))

    return record


def blame(state, *args, repeats=1):
    [only] = as_json("blame", "--state", state, "--config", "ci.yaml", "--repeats", repeats, *args)["blames"]
    return only


def marks(answer):
    return {step["commit"]: step["mark"] for step in answer["steps"]}


def test_it_finds_the_commit_past_other_errors_and_leaves_the_clone_alone(repo, record, ci, tmp_path):
    other = repo.commit(kernel="def work(): raise ValueError('another bug')\n")
    repo.commit(kernel=GOOD)
    culprit = repo.commit("Speed up the kernel", kernel=BAD)
    state = record(repo.good, repo.commit())
    (repo.folder / "kernel.py").write_text(GOOD + "# not committed")
    before = repo.files()
    out = tmp_path / "blame.json"
    done = ci("blame", "--state", state, "--repeats", 1, "--out", out, cwd=repo.folder)
    assert done.returncode == 0
    assert f"first bad commit: {culprit[:12]} Speed up the kernel" in done.stdout
    assert marks(json.loads(out.read_text())["blames"][0]).get(other) != "bad"
    assert repo.files() == before
    assert f"First bad commit: {culprit}" in invoke("track", "--state", state, "--blame", out, "--dry-run").stdout


@pytest.mark.skipif(os.name == "nt", reason="the set-up command is for sh")
def test_commits_that_do_not_build_or_fail_otherwise_leave_candidates(repo, quick, record):
    config = CONFIG + "rerun: {setup: 'test ! -e unbuildable.txt'}\n"
    unbuilt = repo.commit(**{"unbuildable.txt": ""})
    other = repo.commit(kernel="def work(): raise ValueError('another bug')\n", **{"unbuildable.txt": None})
    bad = repo.commit(kernel=BAD, **{"ci.yaml": config})
    answer = blame(record(repo.good, bad))
    assert (answer["commit"], answer["candidates"]) == ("", [bad, other, unbuilt])
    notes = {step["commit"]: step["note"] for step in answer["steps"]}
    assert "did not build" in notes[unbuilt]
    assert "another bug" in notes[other]


@pytest.mark.skipif(os.name == "nt", reason="the set-up command is for sh")
def test_one_build_of_each_commit_serves_every_cluster(repo, quick, record, tmp_path):
    setup = f"cp kernel.cpp kernel.py; git rev-parse HEAD >> {tmp_path}/builds"
    files = {".gitignore": "kernel.py", "ci.yaml": CONFIG + f"rerun: {{setup: '{setup}'}}", "kernel.cpp": GOOD}
    good = repo.commit(kernel=None, test_b="def test_it(): pass", **files)
    first = repo.commit(**{"kernel.cpp": BAD})
    second = repo.commit(test_b="def test_it(): raise ValueError('bad shape')")
    (repo.folder / "kernel.py").write_text(BAD)
    state = record(
        good, second, {TEST: None, "test_b.py::test_it": None}, {TEST: BROKEN, "test_b.py::test_it": OTHER_ERROR}
    )
    found = as_json("blame", "--state", state, "--config", "ci.yaml", "--repeats", 1)["blames"]
    assert [each["commit"] for each in found] == [first, second]
    assert sorted((tmp_path / "builds").read_text().split()) == sorted([good, first, second])


def test_a_commit_is_not_named_while_native_code_after_it_went_unbuilt(repo, quick, record):
    repo.commit(kernel=BAD)
    answer = blame(record(repo.good, repo.commit(**{"kernel.cpp": ""})))
    assert not answer["commit"]
    assert "kernel.cpp has changed since" in answer["reason"]


def test_a_flaky_test_gets_no_commit(repo, quick, record, tmp_path):
    coin = f"import pathlib\ndef work():\n p = pathlib.Path({str(tmp_path / 'coin')!r})\n if not p.exists():\n"
    bad = repo.commit(kernel=coin + "  p.touch(); raise RuntimeError('the kernel is wrong')\n")
    answer = blame(record(repo.good, bad), repeats=2)
    assert not answer["commit"]
    assert "flaky" in answer["reason"]


def test_a_failure_that_does_not_show_here_gets_no_commit(repo, quick, record):
    done = invoke("blame", "--state", record(repo.good, repo.commit()))
    assert done.exit_code == 3
    assert "does not show at the bad end" in done.stdout


def test_code_from_the_work_tree_is_noticed(repo, record):
    bad = repo.commit(kernel=BAD, conftest=f"import sys; sys.path.insert(0, {str(repo.folder)!r}); import kernel")
    answer = blame(record(repo.good, bad))
    assert not answer["commit"]
    assert "read the work tree's kernel.py" in answer["reason"]


def test_an_installed_copy_of_another_commit_is_noticed(repo, quick, record, write, monkeypatch):
    installed = write("env/site-packages/kernel.py", BAD + "# a third version").parent
    monkeypatch.setenv("PYTHONPATH", str(installed))
    good = repo.commit(kernel=None, test_a="def test_it(): pass", **{"src/kernel.py": GOOD})
    repo.commit(test_a=TESTS)
    answer = blame(record(good, repo.commit(**{"src/kernel.py": BAD})))
    assert not answer["commit"]
    assert "is not this commit's src/kernel.py" in answer["reason"]


def test_the_commit_that_renames_a_failing_test_is_not_blamed(repo, quick, record):
    culprit = repo.commit(kernel=BAD)
    bad = repo.commit(test_a=TESTS.replace("test_it", "test_new"))
    assert blame(record(repo.good, bad, after={"test_a.py::test_new": BROKEN}))["commit"] == culprit


def test_a_commit_that_adds_a_failing_test_says_so(repo, record):
    bad = repo.commit(test_b=BAD.replace("work", "test_it"))
    answer = blame(record(repo.good, bad, after={TEST: None, "test_b.py::test_it": BROKEN}))
    assert answer["commit"] == bad
    assert "adds the test" in answer["reason"]


def test_upstream_is_searched_where_this_repository_lies_inside_it(tmp_path, git, record, write, monkeypatch):
    upstream = Repo(tmp_path / "pytorch", git)
    old = upstream.commit(**{"test/base.py": "class Base: pass", "torch/__init__.py": "", ".gitignore": "third_party"})
    culprit = upstream.commit(**{"test/base.py": "class Renamed: pass"})
    new = upstream.commit(**{"aten.cpp": "", "torch/__init__.py": "# newer"})
    repo = Repo(upstream.folder / "third_party" / "ops", git)
    tests = "import sys, torch; sys.path.append('../../test')\nfrom base import Base\ndef test_it(): pass"
    own = repo.commit(test_a=tests, **{"ci.yaml": CONFIG + "upstream: {root: ../..}"})
    monkeypatch.chdir(repo.folder)
    monkeypatch.setenv("PYTHONPATH", str(write("site-packages/torch/__init__.py", "# a wheel").parents[1]))
    error = trace("ImportError: cannot import name 'Base' from 'base' (/w/pytorch/test/base.py)")
    answer = blame(record(own, own, after={"test_a.py": error}, upstreams=(old, new)))
    assert (answer["repository"], answer["commit"]) == ("upstream", culprit), answer["reason"]
    assert upstream.git("rev-parse", "HEAD") == new


def test_upstream_is_searched_once_this_repository_is_cleared(repo, quick, record, git, monkeypatch):
    upstream = Repo(repo.folder.parent / "upstream", git)
    old, new = upstream.commit(kernel=GOOD), upstream.commit(kernel=BAD)
    monkeypatch.setenv("PYTHONPATH", str(upstream.folder))
    good = repo.commit(kernel=None, **{"ci.yaml": CONFIG + "upstream: {root: ../upstream}"})
    answer = blame(record(good, repo.commit(), upstreams=(old, new)))
    assert (answer["repository"], answer["commit"]) == ("upstream", new), answer["reason"]
    assert marks(answer)[good] == "bad"


@pytest.mark.skipif(os.name == "nt", reason="the set-up command is for sh")
def test_a_set_up_that_does_not_build_upstream_is_noticed(repo, record, git, write, monkeypatch):
    upstream = Repo(repo.folder.parent / "upstream", git)
    old, new = upstream.commit(), upstream.commit("Later")
    write("site-packages/torch/__init__.py", "")
    monkeypatch.setenv("PYTHONPATH", str(write("site-packages/torch/version.py", f"git_version = '{old}'").parents[1]))
    setup = 'test $(git -C "$XPU_CI_UPSTREAM_TREE" rev-parse HEAD) = $XPU_CI_UPSTREAM_COMMIT'
    own = repo.commit(
        kernel=BAD, **{"ci.yaml": CONFIG + f"upstream: {{root: ../upstream}}\nrerun: {{setup: '{setup}'}}"}
    )
    assert f"still built from {old[:10]}" in blame(record(own, own, upstreams=(old, new)))["reason"]


def test_ends_that_the_clone_cannot_join_give_no_commit(repo, record, git, tmp_path, monkeypatch):
    repo.commit()
    bad = repo.commit(kernel=BAD)
    assert "no revision" in blame(record(sha(1), bad))["reason"]
    assert "does not come before" in blame(record(bad, repo.good))["reason"]
    assert "upstream.root" in blame(record(bad, bad, upstreams=(sha(1), sha(2))))["reason"]
    repo.git("branch", "old", repo.good)
    git("clone", "--quiet", "--depth=1", "--no-single-branch", repo.folder.as_uri(), "shallow")
    monkeypatch.chdir(tmp_path / "shallow")
    assert "shallow" in blame(record(repo.good, bad))["reason"]


def test_the_budget_ends_a_search(repo, record):
    bad = repo.commit(kernel="import time\ndef work(): time.sleep(600)")
    answer = blame(record(repo.good, bad), "--minutes", 0.01)
    assert (answer["commit"], answer["reason"]) == ("", "the time ran out (--minutes 0.01)")


@pytest.mark.skipif(os.name == "nt", reason="sends SIGTERM")
def test_an_interrupted_bisect_leaves_nothing_behind(repo, record, tmp_path):
    started, scratch, out = tmp_path / "started", tmp_path / "scratch", tmp_path / "blame.json"
    repo.commit(kernel=f"import time\ndef work(): open({str(started)!r}, 'w'); time.sleep(600)")
    state = record(repo.good, repo.commit(kernel=BAD))
    before = repo.files()
    scratch.mkdir()
    command = [sys.executable, "-m", "ci", "blame", "--state", state, "--repeats", "1", "--out", out]
    with subprocess.Popen(command, env=os.environ | {"TMPDIR": str(scratch)}) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.02)
        process.send_signal(signal.SIGTERM)
    [answer] = json.loads(out.read_text())["blames"]
    assert (process.returncode, answer["commit"]) == (3, "")
    assert "cancelled" in answer["reason"]
    assert repo.files() == before
    assert not list(scratch.iterdir())


def test_git_finds_the_commit_in_a_merged_branch_in_few_steps(repo):
    repo.git("switch", "--quiet", "-c", "side")
    side = [repo.commit(f"side {n}") for n in range(6)]
    repo.git("switch", "--quiet", "main")
    for n in range(6):
        repo.commit(f"main {n}")
    repo.git("merge", "--quiet", "--no-edit", "side")
    asked = []

    def test(commit):
        asked.append(commit)
        return "bad" if side[2] in repo.git("rev-list", commit) else "good"

    assert bisect(repo.folder, repo.good, repo.git("rev-parse", "HEAD"), test) == [side[2]]
    assert len(asked) <= 5


def planned(tmp_path, made, *args):
    return as_json("blame", "--state", save(tmp_path / "state", made), "--dry-run", *args)["blames"]


def test_only_what_is_new_is_taken_unless_it_is_named(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = ["a.py::old", "a.py::joins", "a.py::machine", "a.py::flaky"]
    nights = [None, None, None, flaky(OTHER_ERROR)], [BROKEN, None, None, None], [BROKEN, BROKEN, NINJA, OTHER_ERROR]
    made = history(*(dict(zip(names, night, strict=True)) for night in nights))
    joins, unsteady = planned(tmp_path, made)
    assert (joins["test"], joins["good"], joins["bad"]) == ("a.py::joins", sha(2), sha(3))
    assert "come and gone" in unsteady["reason"]
    assert [each["test"] for each in planned(tmp_path, made, "--recent", 2)] == ["a.py::joins", "a.py::old", ""]
    assert [each["good"] for each in planned(tmp_path, made, joins["cluster"][:5].upper())] == [sha(2), sha(1)]
    assert [each["good"] for each in planned(tmp_path, made, joins["cluster"], "--recent", 1)] == [sha(2)]
    assert [each["good"] for each in planned(tmp_path, made, joins["cluster"], "--good", "v1")] == ["v1"]
    with pytest.raises(InputError, match="no single cluster"):
        planned(tmp_path, made, "00000000")
    save(tmp_path / "state", replace(made, platform="arc"))
    with pytest.raises(InputError, match="--platform"):
        invoke("blame", "--state", "state")


def test_a_change_of_driver_alone_is_named_and_not_searched(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runs = (
        [run({TEST: given}, environment=Environment(driver=driver))] for given, driver in [(None, "1"), (BROKEN, "2")]
    )
    [answer] = planned(tmp_path, history(*runs, commits=[sha(1)] * 2))
    assert answer["reason"].endswith("what changed: driver 1 -> 2")

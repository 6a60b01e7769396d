import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from ci.errors import InputError
from ci.state import publish as state_branch
from ci.state.branch import RemoteError, StateBranch, opened
from ci.state.folder import State, writing
from ci.state.model import History
from tests.workflows.git_server import serving

BRANCH = "xpu-ci-state"
TOKENS = {"may-write-0123": {"contents": "write"}, "may-read-0123": {"contents": "read"}}
REPORT = '<testsuite><testcase classname="test_a" name="test_one" time="1"/></testsuite>'


@pytest.fixture(autouse=True)
def _no_waiting(monkeypatch):
    monkeypatch.setattr(state_branch.time, "sleep", lambda seconds: None)


@pytest.fixture
def origin(tmp_path, git):
    git("init", "--quiet", "--bare", "origin.git")
    return tmp_path / "origin.git"


@pytest.fixture
def server(tmp_path, origin, monkeypatch):
    with serving(tmp_path, TOKENS) as server:
        monkeypatch.setenv("GITHUB_SERVER_URL", server.url)
        monkeypatch.setenv("GITHUB_TOKEN", "may-write-0123")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.origin = f"{server.url}/origin.git"
        yield server


def adding(platform, calls=None):
    def add(folder):
        if calls is not None:
            calls.append(platform)
        with writing(folder) as state:
            state.save([History(platform, "ops")])

    return add


def publish(url, add, name=BRANCH):
    with opened(str(url), name) as branch:
        state_branch.publish(branch, add, "Record")


def pulled(url, folder):
    with opened(str(url), BRANCH) as branch:
        state_branch.pull(branch, folder)
    return sorted(platform for platform, _ in State(folder).pairs())


def test_a_checkout_publishes_and_pulls_and_is_itself_untouched(ci, git, write, origin, tmp_path):
    git("clone", "--quiet", origin, "clone")
    clone, report = tmp_path / "clone", write("report.xml", REPORT)
    first = ci("state", "pull", "--state", tmp_path / "empty", cwd=clone)
    assert (first.returncode, State(tmp_path / "empty").pairs()) == (0, [])
    assert "no branch xpu-ci-state yet" in first.stderr

    for commit in "a" * 40, "b" * 40:
        done = ci("state", "publish", report, "--commit", commit, "--state", tmp_path / "copy", cwd=clone)
        assert done.returncode == 0, done.stderr
    assert ci("state", "pull", "--state", tmp_path / "pulled", cwd=clone).returncode == 0
    for folder in "copy", "pulled":
        assert [run.commit[0] for run in State(tmp_path / folder).history("default", "default").runs] == ["a", "b"]
        assert len(list((tmp_path / folder).glob("history-*"))) == 1
    assert git("rev-list", "--count", BRANCH, cwd=origin) == "1"
    assert git("count-objects", cwd=clone).startswith("0 objects")


@pytest.mark.parametrize("exists", [False, True])
def test_the_loser_of_a_race_records_again_on_top_of_the_winner(origin, tmp_path, exists):
    if exists:
        publish(origin, adding("old"))
    calls = []

    def slow(folder):
        if not calls:
            publish(origin, adding("quick"))
        adding("slow", calls)(folder)

    publish(origin, slow)
    assert calls == ["slow", "slow"]
    assert pulled(origin, tmp_path / "state") == ["old"] * exists + ["quick", "slow"]


def test_processes_that_write_at_once_lose_nothing(git, write, origin, tmp_path):
    command = [sys.executable, "-m", "ci", "state", "publish", write("report.xml", REPORT), "--remote", origin]
    with ThreadPoolExecutor(3) as pool:
        done = list(pool.map(lambda n: subprocess.run([*command, "--commit", str(n) * 40], cwd=tmp_path), range(3)))
    assert [each.returncode for each in done] == [0] * 3
    pulled(origin, tmp_path / "state")
    assert sorted(run.commit[0] for run in State(tmp_path / "state").history("default", "default").runs) == [*"012"]
    assert git("rev-list", "--count", BRANCH, cwd=origin) == "1"


def test_a_writer_that_always_loses_gives_up(origin, monkeypatch):
    monkeypatch.setattr(state_branch, "MAX_RACES", 2)
    rivals = iter("ab")

    def outrun(folder):
        publish(origin, adding(next(rivals)))
        adding("slow")(folder)

    with pytest.raises(InputError, match="other writers were quicker 2 times"):
        publish(origin, outrun)


@pytest.mark.parametrize("landed", [False, True])
def test_a_push_that_is_answered_with_an_error_records_once(server, tmp_path, landed):
    server.faults.append(("/git-receive-pack", landed))
    calls = []
    publish(server.origin, adding("gpu", calls))
    assert (calls, server.faults) == (["gpu"], [])
    assert pulled(server.origin, tmp_path / "state") == ["gpu"]


def test_a_failed_fetch_is_tried_again_and_is_never_an_empty_state(server, tmp_path):
    publish(server.origin, adding("gpu"))
    server.faults += [("/info/refs", False)] * 2
    assert pulled(server.origin, tmp_path / "state") == ["gpu"]

    server.faults += [("/info/refs", False)] * 6
    with pytest.raises(RemoteError, match="502"):
        pulled(server.origin, tmp_path / "other")
    with pytest.raises(RemoteError, match="502"):
        publish(server.origin, adding("second"))
    assert not (tmp_path / "other").exists()
    assert pulled(server.origin, tmp_path / "state") == ["gpu"]


def test_a_read_only_token_pulls_and_cannot_publish(server, tmp_path, monkeypatch):
    publish(server.origin, adding("gpu"))
    monkeypatch.setenv("GITHUB_TOKEN", "may-read-0123")
    with pytest.raises(RemoteError, match="403") as refusal:
        publish(server.origin, adding("second"))
    assert "may-read" not in str(refusal.value)
    assert pulled(server.origin, tmp_path / "state") == ["gpu"]


def test_the_token_is_in_no_argument_or_file(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    (tmp_path / "scratch").mkdir()
    state_branch.publish(StateBranch(server.origin, BRANCH, tmp_path / "scratch"), adding("gpu"), "Record")
    assert set(server.sent) == {"may-write-0123"}
    assert "git push" in (tmp_path / "trace").read_text()
    written = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
    assert b"may-write" not in written and b"Authorization" not in written


def test_the_token_goes_to_its_own_server_only(server, tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_SERVER_URL", "http://127.0.0.1:1")
    with pytest.raises(RemoteError):
        pulled(server.origin, tmp_path / "state")
    assert set(server.sent) == {""}


@pytest.mark.parametrize("event", ["pull_request", "pull_request_target", "pull_request_review", "merge_group"])
def test_a_pull_request_never_writes(git, origin, monkeypatch, event):
    monkeypatch.setenv("GITHUB_EVENT_NAME", event)
    with pytest.raises(InputError, match="never writes the state"):
        publish(origin, adding("gpu"))
    assert git("for-each-ref", cwd=origin) == ""


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"README.md": "code"}, "does not hold a state"),
        ({"state.json": "{}", "src/a.py": ""}, "does not hold a state"),
        ({"state.json": "{"}, "branch main: state.json: the state is damaged"),
        ({"state.json": '{"version": 99}'}, "upgrade xpu-ci"),
    ],
)
def test_a_branch_that_is_no_sound_state_is_never_replaced(git, write, origin, tmp_path, files, cause):
    git("init", "--quiet", "code")
    for name, text in files.items():
        write(f"code/{name}", text)
    git("add", ".", cwd=tmp_path / "code")
    git("commit", "--quiet", "-m", "Code", cwd=tmp_path / "code")
    git("push", "--quiet", origin, "main", cwd=tmp_path / "code")
    with pytest.raises(InputError, match=cause):
        publish(origin, adding("gpu"), "main")
    assert git("log", "--format=%s", "main", cwd=origin) == "Code"


def test_pull_destroys_neither_other_files_nor_the_only_records(origin, write, tmp_path):
    write("notes/todo.txt", "keep")
    with pytest.raises(InputError, match="not a state directory"):
        pulled(origin, tmp_path / "notes")
    adding("local")(tmp_path / "state")
    with pytest.raises(InputError, match="so it was kept"):
        pulled(origin, tmp_path / "state")
    assert State(tmp_path / "state").pairs() == [("local", "ops")]


@pytest.mark.parametrize(
    ("args", "cause"),
    [([], "not a git checkout"), (["--remote", "./origin.git", "--branch", "a..b"], "not a valid name for a branch")],
)
def test_bad_options_get_one_line(ci, origin, args, cause):
    done = ci("state", "pull", "--state", "state", *args)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
    assert cause in done.stderr


def test_results_that_another_run_left_on_the_runner_are_not_published(ci, write, origin, tmp_path):
    for job, run_id in ("new", 8), ("old", 7):
        run = {"source": "", "results": [{"test": f"t.py::{job}", "outcome": "passed"}], "workflow_run": run_id}
        write(f"{job}/results.json", json.dumps({"version": 1, "run": run}))
    done = ci("state", "publish", "new", "old", "--commit", "abc", "--remote", origin, "--run-id", 8, "--state", "s")
    assert done.returncode == 0 and "another workflow run made it" in done.stderr
    state = State(tmp_path / "s")
    assert state.history(*state.pairs()[0]).tests == ["t.py::new"]
    done = ci("state", "publish", "old", "--commit", "abc", "--remote", origin, "--run-id", 8)
    assert done.returncode == 2 and "error: this run: no test results to record" in done.stderr

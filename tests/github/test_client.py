import io
import time

import pytest

from ci.errors import InputError
from ci.github import client as client_module
from ci.github import comment
from ci.github.client import Client, author, text_of
from ci.github.retry import MAX_TRIES, DeniedError, GitHubError
from ci.github.site import Site, locate_run
from tests.github.fake import FakeGitHub, openapi

HEAD, BASE = "a" * 40, "b" * 40


@pytest.fixture
def hub():
    with FakeGitHub(prefix="/api/v3") as hub:
        yield hub


@pytest.fixture
def waits(monkeypatch):
    waits = []
    monkeypatch.setattr(time, "sleep", lambda seconds: seconds and waits.append(seconds))
    return waits


@pytest.fixture
def client(hub, waits):
    return Client(Site(hub.repository, hub.server_url, hub.url, hub.token))


def downloaded(client, items):
    data = io.BytesIO()
    client.download(client.fetch(items)[0], data)
    return data.getvalue()


def test_issues_are_listed_by_label_and_state_without_pull_requests(hub, client):
    for n in range(101):
        hub.add_issue(f"skip {n}", f"body {n}", labels=["skipped"], author="ann")
    closed = hub.add_issue("done", None, labels=["skipped"], state="closed")
    hub.add_issue("other")
    hub.add_pull(head=HEAD, base=BASE, labels=["skipped"])
    found = client.issues(labels=["skipped"])
    assert (len(found), text_of(found[-1]), author(found[-1]), len(hub.requests)) == (101, "body 0", "ann", 2)
    assert [(each.number, text_of(each)) for each in client.issues(state="closed")] == [(closed.number, "")]


@pytest.mark.parametrize("status", [502, 0])
@pytest.mark.parametrize("landed", [True, False])
def test_an_issue_is_made_once_whatever_became_of_the_answer(hub, client, status, landed):
    hub.fail("POST", "/issues$", status, landed=landed)
    made = client.create_issue("title", "body")
    assert [(each.number, each.title) for each in hub.issues.values()] == [(made.number, "title")]


def test_a_check_run_that_landed_is_not_repeated(hub, client):
    note = {"path": "a.py", "start_line": 1, "end_line": 1, "annotation_level": "failure", "message": "m"}
    client.put_check_run(HEAD, "xpu-ci", "first", {"status": "in_progress"}, None)
    [pending] = client.check_runs(HEAD)
    hub.fail("PATCH", "/check-runs/", 502, landed=True)
    output = {"title": "t", "summary": "s", "annotations": [note]}
    fields = {"status": "completed", "conclusion": "failure", "output": output}
    client.put_check_run(HEAD, "xpu-ci", "second", fields, pending)
    hub.fail("POST", "/check-runs$", 502, landed=True)
    client.put_check_run(HEAD, "xpu-ci", "third", fields, None)
    assert [(each.conclusion, len(each.annotations)) for each in hub.checks] == [("failure", 1)] * 2


def test_a_rerun_that_landed_is_not_an_error(hub, client):
    run = hub.add_run(head=HEAD)
    hub.add_job(run, "test", "failure")
    hub.fail("POST", "rerun", 502, landed=True)
    client.rerun(client.run(run.id), "failed")
    assert hub.reruns == [(run.id, ["test"])]


@pytest.mark.parametrize(
    ("status", "headers", "message", "expected"),
    [
        (429, {"Retry-After": "7"}, "", [7, 7]),
        (403, {"Retry-After": "3"}, "", [3, 3]),
        (403, {}, "You have exceeded a secondary rate limit", [60, 120]),
        (429, {}, "", [60, 120]),
        (403, {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": "1"}, "", [1, 1]),
        (503, {}, "", [1, 2]),
    ],
)
def test_waits_are_those_that_github_asks_for(hub, client, waits, status, headers, message, expected):
    issue = hub.add_issue("title")
    hub.fail("GET", "/issues/", status, times=2, headers=headers, message=message)
    assert client.issue(issue.number).title == "title"
    assert waits == expected


def test_tries_are_bounded_even_where_a_write_reads_first(hub, client):
    hub.fail("GET", "/comments", 500, times=99)
    with pytest.raises(GitHubError, match="500"):
        comment.put(client, 1, "bot", lambda memo: "text")
    assert len(hub.requests) == MAX_TRIES


def test_a_limit_that_lifts_in_an_hour_is_not_waited_for(hub, client, waits):
    spent = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": str(int(time.time()) + 3600)}
    hub.fail("GET", "/issues", 403, headers=spent, message="API rate limit exceeded")
    with pytest.raises(GitHubError, match="rate limit"):
        client.issues()
    assert not waits


def test_a_refusal_is_final_and_never_shows_the_token(hub, client):
    hub.fail("POST", "/issues", 403, message=f"{hub.token} may not")
    with pytest.raises(DeniedError) as raised:
        client.create_issue("title", "body")
    assert len(hub.requests) == 1
    assert hub.token not in f"{raised.value} {client.site}"


def test_a_download_asks_for_a_new_address_on_each_try(hub, client):
    run = hub.add_run(head=HEAD)
    hub.add_job(run, "test", log="hello")
    hub.fail("GET", "^/_blobs/", 403, landed=True)
    assert downloaded(client, client.run(run.id).jobs()).endswith(b"Z hello\n")
    assert ["Authorization" in each.headers for each in hub.requests if each.is_download] == [True, False] * 2


def test_a_download_past_the_limit_is_refused(hub, client, monkeypatch):
    monkeypatch.setattr(client_module, "MAX_DOWNLOAD", 10)
    run = hub.add_run(head=HEAD)
    hub.add_artifact(run, "big", bytes(11))
    with pytest.raises(GitHubError, match="over the limit"):
        downloaded(client, client.run(run.id).get_artifacts())


def test_changed_files_have_both_names_and_are_unknown_at_the_cap(hub, client, monkeypatch):
    pull = hub.add_pull(head=HEAD, base=BASE, files=["a.py", ("old.py", "new.py")], fork="ann")
    assert client.pull_files(client.pull(pull.number)) == ["a.py", "new.py", "old.py"]
    monkeypatch.setattr(client_module, "MAX_PULL_FILES", 2)
    assert client.pull_files(client.pull(pull.number)) is None


def test_pulls_are_found_by_their_fork_and_branch(hub, client):
    pulls = [hub.add_pull(head=HEAD, base=BASE, branch="fix #1&2", fork=fork) for fork in ("ann", "bob", None)]
    assert [each.number for each in client.pulls_from("bob/ops", "fix #1&2")] == [pulls[1].number]
    assert client.pull(pulls[0].number).head.repo.full_name == "ann/ops"


def test_contents(hub, client):
    hub.contents[HEAD, "a dir/known#1.yaml"] = b"\xffdata"
    assert client.contents("a dir/known#1.yaml", HEAD) == b"\xffdata"
    assert client.contents("absent", HEAD) is None


@pytest.mark.parametrize(
    ("env", "url", "api"),
    [
        ({}, "https://www.GitHub.com/a/b/actions/runs/12/job/3?pr=4", "https://api.github.com"),
        ({"GITHUB_SERVER_URL": "https://git.test/"}, "https://git.test/a/b/actions/runs/12", "https://git.test/api/v3"),
        ({"GITHUB_SERVER_URL": "https://x.ghe.com"}, "https://x.ghe.com/a/b/actions/runs/12/", "https://api.x.ghe.com"),
        (
            {"GITHUB_API_URL": "https://git.test/api/v3"},
            "https://a.test/a/b/actions/runs/12",
            "https://git.test/api/v3",
        ),
    ],
)
def test_the_api_follows_from_the_environment_alone(monkeypatch, env, url, api):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    site, run = locate_run(url)
    assert (site.api_url, site.repository, run) == (api, "a/b", 12)


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com.elsewhere.test/a/b/actions/runs/1",
        "https://github.com@elsewhere.test/a/b/actions/runs/1",
        "https://github.com/a/../actions/runs/1",
        "https://github.com/a/b/pull/1",
    ],
)
def test_other_addresses_are_refused(url):
    with pytest.raises(InputError, match=r"not on https://github\.com|expected a run's address"):
        locate_run(url)


@pytest.mark.skipif(not openapi.DESCRIPTION.exists(), reason="GitHub's OpenAPI description is not in .tools")
@pytest.mark.parametrize("fields", [{"conclusion": "green"}, {"output": {"title": "t", "summary": "s", "txt": "x"}}])
def test_the_fake_notices_a_request_that_breaks_the_description(hub, client, fields):
    with pytest.raises(GitHubError, match="422"):
        client.put_check_run(HEAD, "xpu-ci", "key", fields, None)
    assert hub.violations
    hub.violations.clear()


@pytest.mark.parametrize("same_api", [True, False])
def test_a_moved_download_takes_the_token_only_within_the_api(hub, client, same_api):
    run = hub.add_run(head=HEAD)
    job = hub.add_job(run, "test", log="hello")
    with FakeGitHub() as elsewhere:
        target = f"{(hub if same_api else elsewhere).api}/actions/jobs/{job.id}/logs"
        hub.fail("GET", "/logs$", 301, headers={"Location": target})
        log = downloaded(client, client.run(run.id).jobs())
    assert [call.token for call in elsewhere.requests] == [""] * (not same_api)
    assert b"hello" in log

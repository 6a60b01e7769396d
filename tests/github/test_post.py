"""`ci comment --report`."""

import msgspec
import pytest

from tests.builders import judged, junit, trace

TEST = "test/test_ops.py::test_add"


@pytest.fixture
def report(world):
    path = world.folder / "triage.json"
    path.write_bytes(msgspec.json.encode(judged({TEST: trace("AssertionError: 3 != 4")}, {TEST: None})))
    return path


def test_a_dry_run_needs_no_token_and_prints_what_triage_prints(world):
    world.configure("github: {template: mine.j2}")
    (world.folder / "matrix/mine.j2").write_text('{% extends "comment.md.j2" %}{% block table %}Ours{% endblock %}')
    (world.folder / "head.xml").write_text(junit({TEST: "AssertionError: 3 != 4"}))
    (world.folder / "triage.json").write_text(world.ci("triage", "head.xml", "--format", "json").out, "utf-8-sig")
    done = world.ci("comment", "--report", "triage.json", "--dry-run", token="")
    assert (done.code, done.out) == (0, world.ci("triage", "head.xml", "--format", "markdown").out)
    assert "Ours" in done.out and not world.hub.requests


def test_a_person_who_posts_twice_has_one_comment(world, report):
    world.hub.logins[world.hub.token] = "ann"
    world.hub.fail("POST", "/comments$", 502, landed=True)
    for args in [], ["--shadow"]:
        assert world.ci("comment", "--report", report, "--pr", world.pull.number, *args).code == 0
    assert [(each.author, "Shadow mode" in each.body) for each in world.hub.comments] == [("ann", True)]


def test_a_forks_own_run_cannot_comment_and_does_not_fail_for_it(world, report):
    event = world.hub.pull_request_event(world.pull)
    done = world.ci("comment", "--report", report, event=event, token=world.hub.read_token)
    assert done.code == 0 and "`pull-requests: write`" in done.err
    assert "1 regression" in world.summary.read_text("utf-8")


def test_an_older_commits_report_is_not_posted(world, report):
    event = world.hub.pull_request_event(world.pull)
    world.push("2")
    assert "a later push" in world.ci("comment", "--report", report, event=event).err
    assert not world.hub.comments


@pytest.mark.parametrize(
    ("args", "options", "cause"),
    [
        ([], {}, "give --run or --report"),
        (["--pr", "1"], {}, "--pr goes with --report"),
        (["--report", "triage.json"], {}, "--pr"),
        (["--report", "triage.json", "--run", "1"], {}, "neither --run"),
        (["--report", "triage.json", "--pr", "9"], {}, "404"),
        (["--report", "triage.json", "--pr", "1"], {"token": ""}, "GITHUB_TOKEN: not set"),
        (["--report", "triage.json", "--pr", "1"], {"token": "revoked-token"}, "Bad credentials"),
        (["--report", "matrix/ci.yaml", "--dry-run"], {}, "ci.yaml: not a valid triage report"),
        (["--run", "1"], {"env": {"GITHUB_EVENT_PATH": "matrix/ci.yaml"}}, "ci.yaml: not a GitHub event"),
        (["--run", "1"], {"env": {"GITHUB_REPOSITORY": "ops"}}, "owner/name"),
    ],
)
def test_bad_input(world, report, args, options, cause):
    done = world.ci("comment", *args, **options)
    assert done.code == 2 and cause in done.err.splitlines()[-1]

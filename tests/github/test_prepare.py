"""The plan job: `ci github prepare`, and what `ci matrix render` adds on GitHub."""

import json

from ci.formats.changed import read_changed
from ci.github import client
from ci.plan.model import read_plan
from tests.builders import MOVED, trace
from tests.github.world import ADD, CONFIG


def prepare(world, event):
    done = world.ci("github", "prepare", "--out", "out", event=event, token=world.hub.read_token)
    assert done.code == 0, done.err
    out = world.folder / "out"
    labels, first = ((out / name).read_text("utf-8").splitlines() for name in ("labels.txt", "first.txt"))
    return labels, read_changed(out / "changed.txt") if (out / "changed.txt").exists() else None, first, done.err


def test_labels_are_live_and_names_survive(world):
    event = world.hub.pull_request_event(world.pull)
    odd = ["a\nb.py", ' "q" \\.py', "dünn.py", "M\tx | 3 +"]
    world.pull.labels, world.pull.files = ["windows_ci", "né"], [("old.py", "new.py"), *odd]
    assert prepare(world, event) == (["windows_ci", "né"], ["new.py", "old.py", *odd], [], "")


def test_the_last_pushs_own_failures_come_first(world):
    world.report(world.run({ADD: trace("AssertionError: 3 != 4"), "test_loader_xpu.py": MOVED}))
    world.push("2")
    assert prepare(world, world.hub.pull_request_event(world.pull))[2] == [ADD]


def test_a_list_that_was_cut_short_is_not_written(world, monkeypatch):
    event = world.hub.pull_request_event(world.pull)
    assert prepare(world, event)[1] == ["src/Add.cpp"]
    monkeypatch.setattr(client, "MAX_PULL_FILES", 1)
    _, changed, _, err = prepare(world, event)
    assert changed is None and "cut the list short" in err


def test_an_outage_turns_nothing_off(world):
    world.pull.labels = ["disable_all", "windows_ci"]
    world.hub.fail("GET", "", 503, times=99)
    labels, changed, first, err = prepare(world, world.hub.pull_request_event(world.pull))
    assert (labels, changed, first) == (["windows_ci"], None, [])
    assert "warning" in err


def test_an_older_commit_gets_its_own_files(world):
    world.pull.head = world.commit({"src/Old.cpp": ""})
    event = world.hub.pull_request_event(world.pull)
    world.push("2")
    assert prepare(world, event)[1] == ["src/Old.cpp"]


def test_a_merge_group_has_its_pull_requests_labels_and_files(world):
    world.pull.labels = ["windows_ci"]
    event = world.hub.merge_group_event(world.hub.add_run(world.pull, queued="a" * 40))
    assert prepare(world, event) == (["windows_ci"], ["src/Add.cpp"], [], "")


def test_another_event_is_refused(world):
    done = world.ci("github", "prepare", "--out", "out")
    assert done.code == 2 and "pull_request or merge_group" in done.err


def test_the_plan_carries_the_labelled_issues_so_that_jobs_need_no_token(world):
    def planned(**options):
        done = world.ci("matrix", "render", "--plan-out", "plan.json", **options)
        assert done.code == 0, done.err
        return read_plan(world.folder / "plan.json").issues, done.err

    world.configure("known: {issues: {labels: {skipped: []}}}")
    listing = world.hub.add_issue("fails", "Cases:\nops,test_ops,test_add\n", labels=["skipped"])
    world.hub.add_issue("names no test", "text", labels=["skipped"])
    assert [each.number for each in planned()[0]] == [listing.number]
    assert planned(token="")[0] is None
    world.hub.fail("GET", "/issues$", 403)
    issues, said = planned()
    assert issues == () and "could not be read" in said


def test_a_push_plans_only_what_has_no_fresh_record(world):
    def suites(hours):
        done = world.ci("matrix", "render", "--state", "state", "--fresh-hours", hours)
        return {job["suite"] for job in json.loads(done.out)["include"]}

    (world.folder / "matrix/ci.yaml").write_text(CONFIG.replace("suites:\n", "suites:\n  new: {root: ..}\n"))
    assert (suites(36), suites(0), suites(1e-9)) == ({"new"}, {"new", "ops"}, {"new", "ops"})

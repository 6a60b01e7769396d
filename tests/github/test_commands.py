"""`/ci retry`, `/ci accept` and `/ci run`."""

import re

import pytest

from ci.bot.commands import parse
from ci.github.comment import MARKER, Memo
from tests.builders import mismatch, trace
from tests.github.fake.state import BOT
from tests.github.world import ADD, HALF, MUL, NO_COMPILE, OTHER

WRONG = trace("AssertionError: 3 != 4")


def blocked(world, failures=None):
    """Reports a regression, and gives its cluster."""
    world.report(world.run(failures or {ADD: WRONG}))
    assert world.verdict == "failure"
    return re.search(r"/ci accept (\w+)", world.comment)[1]


@pytest.mark.parametrize(
    ("text", "retry", "accepts", "unclear"),
    [
        ("/ci retry", True, {}, 0),
        ("Looks flaky.\r\n\r\n /CI  Retry \r\n", True, {}, 0),
        (
            "/ci accept `0A1B2C3D`: a known gap\n/ci accept 11111111 b",
            False,
            {"0a1b2c3d": "a known gap", "11111111": "b"},
            0,
        ),
        ("/ci accept 0a1b2c3d\n/ci\n/ci retry now", False, {}, 3),
        ("> /ci retry\nsay /ci retry\n    /ci retry\n/circle", False, {}, 0),
        ("````\n```\n/ci retry\n````\n<!--\n/ci retry\n-->", False, {}, 0),
        ("```\ncode\n```\n/ci retry", True, {}, 0),
    ],
)
def test_parsing(text, retry, accepts, unclear):
    found = parse(text)
    assert (found.retry, found.accepts, len(found.unclear)) == (retry, accepts, unclear)


def test_an_acceptance_is_shown_and_holds_for_that_commit_only(world):
    cluster = blocked(world)
    command = world.say(f"/ci accept {cluster} the test is wrong, ask @everyone")
    assert (world.verdict, command.reactions) == ("success", ["+1"])
    assert "Accepted by maintainer: the test is wrong" in world.comment and "@everyone" not in world.comment

    world.report(world.run({ADD: WRONG}))  # the same commit, run anew
    assert world.verdict == "success"
    world.report(world.run({ADD: WRONG}, queued="a" * 40))
    assert world.hub.check("a" * 40).conclusion == "success"

    world.push("2")
    blocked(world)
    blocked(world)


def test_an_acceptance_of_another_commit_does_not_return_with_an_old_one(world):
    blocked(world)
    world.push("2")
    world.say(f"/ci accept {blocked(world)} fine here")
    world.push("1")
    blocked(world)
    blocked(world)


def test_a_push_before_the_command_is_not_accepted_unseen(world):
    cluster = blocked(world)
    world.push("2")
    assert world.say(f"/ci accept {cluster} fine").reactions == ["confused"]
    blocked(world)
    blocked(world)


def test_an_acceptance_covers_one_cluster_and_no_missing_job(world):
    run = world.start()
    world.job(run, HALF, {ADD: WRONG})
    world.dead_job(run, OTHER, NO_COMPILE)
    world.report(run)
    clusters = re.findall(r"· cluster `(\w+)`", world.comment)
    world.say(f"/ci accept {clusters[0]} fine")
    assert "1 regression" in world.comment
    world.say(f"/ci accept {clusters[1]} fine")
    assert world.verdict == "failure" and "the run is incomplete" in world.comment


@pytest.mark.parametrize("author", ["outsider", BOT])
def test_only_people_with_write_access_command(world, author):
    world.hub.permissions[BOT] = "write"
    cluster = blocked(world)
    world.hub.requests.clear()
    world.say(f"/ci accept {cluster} trust me\n/ci retry", author)
    assert {call.verb for call in world.hub.requests} == {"GET"}
    world.report(world.run({ADD: WRONG}))
    assert world.verdict == "failure"


def test_a_pasted_memo_neither_commands_nor_silences_the_bot(world):
    pasted = f"{Memo(position=(10**9, 1, 0), origin='run', commit=world.pull.head).line()}\n{MARKER}"
    world.hub.add_comment(world.pull.number, "outsider", pasted)
    world.say(f"/ci accept {blocked(world)} fine")
    assert world.comment.startswith("### ✅")


@pytest.mark.parametrize("how", ["deleted", "access lost"])
def test_an_acceptance_ends_with_its_comment_or_its_authors_access(world, how):
    command = world.say(f"/ci accept {blocked(world)} fine")
    world.hub.comments.remove(command) if how == "deleted" else world.hub.permissions.clear()
    blocked(world)


def test_a_command_whose_own_event_was_lost_counts_at_the_next_report(world):
    blocked(world, {ADD: WRONG, MUL: mismatch(0.5)})
    first, second = re.findall(r"· cluster `(\w+)`", world.comment)
    world.hub.add_comment(world.pull.number, "maintainer", f"/ci accept {first} one")
    world.say(f"/ci accept {second} two")
    assert world.verdict == "success"


@pytest.mark.parametrize(
    ("text", "answer"), [("/ci accept 00000000 why", "no such cluster"), ("/ci pls", "not understood")]
)
def test_a_mistaken_command_is_answered_in_the_one_comment(world, text, answer):
    blocked(world)
    assert world.say(text).reactions == ["confused"]
    assert answer in world.comment and world.verdict == "failure"


@pytest.mark.parametrize(("failing", "jobs"), [([], []), ([ADD], [HALF]), ([ADD, MUL], ["plan", HALF, OTHER])])
def test_retry_runs_what_blocks(world, failing, jobs):
    run = world.run(dict.fromkeys(failing, WRONG))
    world.report(run)
    world.say("/ci retry")
    world.say("/ci retry")
    assert world.hub.reruns == [(run.id, [f"xpu-ci / {job}" for job in jobs])] * bool(jobs)
    assert world.verdict == ("failure" if failing else "success")


def test_retry_is_not_bound_by_the_automatic_limit(world):
    world.configure("github: {max-reruns: 0}")
    run = world.start()
    world.job(run, HALF)
    world.dead_job(run, OTHER, None)
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("failure", [])
    world.say("/ci retry")
    assert (world.verdict, world.hub.reruns) == ("in_progress", [(run.id, [f"xpu-ci / {OTHER}"])])


def test_an_issue_has_no_run_to_retry(world):
    comment = world.hub.add_comment(world.hub.add_issue("a bug").number, "maintainer", "/ci retry")
    assert world.ci("comment", event=world.hub.comment_event(comment)).code == 0
    assert (comment.reactions, world.hub.reruns) == (["confused"], [])


def test_retry_reports_an_attempt_whose_end_went_unheard(world):
    run = world.start()
    world.job(run, HALF)
    world.dead_job(run, OTHER, None)
    world.report(run)
    world.job(run, OTHER)
    world.hub.finish(run)
    assert world.say("/ci retry").reactions == ["+1"]
    assert (world.verdict, len(world.hub.reruns)) == ("success", 1)


def dispatched(world):
    return [(run.branch, run.inputs) for run in world.hub.runs.values() if run.event == "workflow_dispatch"]


@pytest.mark.parametrize(
    ("words", "inputs"),
    [
        ("run", {}),
        ("RUN Platform=pvc,win suites=ops", {"platforms": "pvc,win", "suites": "ops"}),
        ("run pattern=“add and not x[1]” upstream=v2.9.0", {"pattern": "add and not x[1]", "upstream": "v2.9.0"}),
        *((f"run {rest}", None) for rest in ("pvc", "suite=", "suite=a suite=b", "accept=all", "pattern='a")),
    ],
)
def test_run_takes_named_inputs(words, inputs):
    found = parse(f"/ci {words}")
    assert (found.run, bool(found.unclear)) == (inputs, inputs is None)


@pytest.mark.parametrize("lost", [False, True])
def test_run_starts_the_pull_requests_branch_once_and_links_to_it(world, lost):
    world.hub.fail("POST", "/dispatches$", 502, landed=True, times=lost)
    world.hub.fail("POST", "/comments$", 502, landed=True, times=lost)
    assert world.say("/ci run platform=win pattern=@add").reactions == ["+1"]
    assert dispatched(world) == [(world.pull.branch, {"platforms": "win", "pattern": "@add"})]
    assert f"/actions/runs/{max(world.hub.runs)})" in world.comment and "`@add`" in world.comment
    assert world.verdict is None


def test_run_on_an_issue_takes_the_default_branch(world):
    comment = world.hub.add_comment(world.hub.add_issue("a bug").number, "maintainer", "/ci run upstream=abc1234")
    assert world.ci("comment", event=world.hub.comment_event(comment)).code == 0
    assert dispatched(world) == [("main", {"upstream": "abc1234"})]


def test_run_is_refused_for_an_outsider_a_fork_and_a_workflow_that_is_not_there(world):
    world.say("/ci run", "outsider")
    world.configure("github: {workflow: other.yml}")
    assert world.say("/ci run").reactions == ["confused"] and "404" in world.comment
    world.configure("")
    world.pull = world.hub.add_pull(head="3" * 40, base=world.base, fork="outsider")
    assert world.say("/ci run").reactions == ["confused"] and "a fork's code" in world.comment
    assert not dispatched(world)

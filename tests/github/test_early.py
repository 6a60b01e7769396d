"""The comment on the selected tests, while the rest runs."""

import pytest
from msgspec.structs import replace

from ci.bot import early
from ci.plan.model import Pieces, Selection
from tests.builders import trace
from tests.github.world import ADD, HALF, MUL, OTHER

WRONG = trace("AssertionError: 3 != 4", "/w/test/test_ops.py")


def selecting(world, **fields):
    """A plan whose selection is the group `half`."""
    plan = world.plan()
    files = {"test_ops.py": Pieces(shards=(1,))}
    groups = tuple(replace(group, selected=int(group.dtype == "half"), files=files) for group in plan.groups)
    return replace(
        plan, groups=groups, selections=(Selection(platform="pvc", suite="ops", selected=31, recorded=62),), **fields
    )


def requested(world, run, *command):
    name, payload = world.hub.workflow_run_event(run)
    done = world.ci(*command, event=(name, payload | {"action": "requested"}))
    assert done.code == 0, done.err
    return done.err


@pytest.fixture
def run(world):
    run = world.start(plan=selecting(world))
    run.status = "in_progress"
    return run


@pytest.mark.parametrize(
    ("failures", "headline"),
    [({}, "No regression in the 31 tests that this change can reach."), ({ADD: WRONG}, "causes 1 regression.")],
)
def test_the_selection_is_reported_early_and_the_check_waits_for_all(world, run, monkeypatch, failures, headline):
    monkeypatch.setattr(early.time, "sleep", lambda _: world.job(run, HALF, failures))
    assert "the selected tests have run" in requested(world, run, "github", "wait")
    requested(world, run, "comment", "--state", "state")
    assert f"{headline} The rest is still running, in 1 job." in world.comment
    assert ("✅" not in world.comment.partition("\n")[0], world.verdict, world.hub.reruns) == (True, None, [])

    world.job(run, OTHER, {MUL: WRONG})
    run.status = "completed"
    world.report(run)
    assert (world.verdict, "still running" in world.comment) == ("failure", False)
    assert "1 regression lies outside the selection" in world.comment

    final, run.status = world.comment, "in_progress"
    requested(world, run, "comment", "--state", "state")
    assert world.comment == final


def test_nothing_is_said_before_the_selected_tests_have_run(world, run):
    assert "still running" in requested(world, run, "github", "wait", "--minutes", 0)
    requested(world, run, "comment", "--state", "state")
    assert not world.hub.bot_comments(world.pull)


def test_a_run_with_no_selection_is_not_waited_for(world):
    run = world.start()
    run.status = "in_progress"
    assert "no selected tests" in requested(world, run, "github", "wait")


@pytest.mark.parametrize(("setting", "verdict"), [("only-selected: true\n", "success"), ("", "failure")])
def test_only_the_trusted_configuration_lets_a_run_leave_tests_out(world, setting, verdict):
    world.configure(setting)
    world.report(world.run(plan=selecting(world, selected_only=True)))
    assert world.verdict == verdict
    assert "Only the 31 of 62 tests that this change can reach ran" in world.comment

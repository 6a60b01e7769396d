"""The HTML report of a pull request's run."""

from tests.builders import trace
from tests.github.world import ADD
from tests.views.html.world import headline, marked


def test_a_red_run_has_a_page_that_its_comment_links_to(world, tmp_path):
    page, env = tmp_path / "r.html", {"GITHUB_RUN_ID": "77"}
    world.report(world.run(), "--html", page, env=env)
    assert not page.exists() and "#artifacts" not in world.comment
    world.push("b")
    world.report(world.run({ADD: trace("AssertionError: 3 != 4")}), "--html", page, env=env)
    assert headline(page) == ("failing", "Do not merge: this change causes 1 regression.")
    assert marked(page)["regression"] == [ADD]
    assert "/actions/runs/77#artifacts)" in world.comment


def test_a_page_that_cannot_be_written_does_not_hold_the_verdict_back(world, write):
    done = world.report(world.run({ADD: trace("KeyError: 1")}), "--html", write("file", "") / "r.html", code=2)
    assert world.verdict == "failure" and "cannot write the report" in done.err

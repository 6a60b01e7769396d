"""`ci github shadow`."""

import json
from datetime import datetime, timezone

from tests.builders import trace
from tests.github.world import ADD

WRONG = {ADD: trace("AssertionError: 3 != 4")}


def test_each_disagreement_is_listed_with_what_both_sides_said(world):
    def pushed(digit, failures, **old):
        world.push(digit)
        run = world.run(failures)
        world.report(run)
        world.hub.add_check(run.head, "test / own job", "failure", f"{world.hub.web}/actions/runs/{run.id}/job/1")
        for name, conclusions in old.items():
            for conclusion in conclusions.split():
                world.hub.add_check(run.head, name, conclusion)

    def summary(*args):
        done = world.ci("github", "shadow", *args, token=world.hub.read_token)
        assert done.code == 0, done.err
        return done.out

    world.configure("github: {shadow: true}")
    pushed("0", WRONG, ut="success")  # long ago
    world.hub.epoch = datetime.now(timezone.utc)
    pushed("1", None, ut="failure success", docs="skipped")
    pushed("2", WRONG, ut="failure")
    pushed("3", None, ut="success", lint="failure")
    pushed("4", WRONG, ut="success")
    pushed("5", None, ut="cancelled", lint="success")
    pushed("6", None)
    world.hub.statuses.append({"sha": "6" * 40, "context": "ut @jenkins", "state": "error"})

    text = summary()
    assert "agreed with the old CI on 2 of 5 commits" in text and "one side has no verdict: 1." in text
    assert "| may merge | 1 | 2 |" in text and "| regression | 1 | 1 |" in text
    old, new = text.split("#### Only xpu-ci")
    assert "[3333333]" in old and "`lint`" in old and "`ut @jenkins`" in old
    assert "[4444444]" in new and "1 regression" in new
    commits = json.loads(summary("--check", "UT*", "--format", "json"))["commits"]
    assert {each["commit"][0]: each["old"][0] for each in commits} == dict(zip("12346", "pfppf", strict=True))


def test_with_no_runs_it_says_so(world):
    assert "0 of 0 commits" in world.ci("github", "shadow").out

import json

import pytest


@pytest.fixture
def judge(ci, write):
    """Records main's runs of models, where `cut` is a row that is cut short, and triages a run against the newest."""

    def saved(run):
        rows = "".join("xpu,z,1" if row == "cut" else f"xpu,{row[0]},1,{row[2:] or 'pass'}\n" for row in run.split())
        return write("accuracy.csv", "dev,name,batch_size,accuracy\n" + rows)

    def judge(main, head):
        for number, run in enumerate(main):
            assert ci("record", saved(run), "--state", "state", "--commit", f"{number}" * 40).returncode == 0
        changed = write("changed.txt", "src/Kernels.cpp")
        done = ci("triage", saved(head), "--state", "state", "--changed-files", changed, "--format", "json")
        return done.returncode, [(each["test"], each["verdict"]) for each in json.loads(done.stdout)["failures"]]

    return judge


@pytest.mark.parametrize(
    ("main", "head"), [(["a b", "a cut"], "a"), (["a b", "a cut", "a cut"], "a b:pass_due_to_skip")]
)
def test_an_incomplete_run_of_main_hides_no_loss(judge, main, head):
    assert judge(main, head) == (3, [("accuracy::b", "unknown")])


@pytest.mark.parametrize(
    ("main", "head"),
    [(["a b", "a cut"], "a b"), (["a b", "a", "a cut"], "a"), (["a b", "a b:pass_due_to_skip cut", "a cut"], "a")],
)
def test_what_still_runs_or_main_dropped_before_is_not_lost(judge, main, head):
    assert judge(main, head) == (0, [])

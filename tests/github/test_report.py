"""`ci comment` on a finished run."""

import re

import pytest
from msgspec.structs import replace

from ci.github import client, comment
from ci.triage import markdown
from tests.builders import MOVED, mismatch, trace
from tests.github.fake.state import BOT
from tests.github.world import ADD, CONFIG, HALF, MUL, OTHER, TESTS, git, job_run, stored

WRONG = trace("AssertionError: 3 != 4", "/w/test/test_ops.py")


def test_a_regression_blocks_and_the_fix_edits_the_same_comment(world):
    run = world.run({ADD: WRONG})
    world.report(run)
    check = world.hub.check(world.pull.head)
    assert world.comment.startswith("### ❌ Do not merge: this change causes 1 regression.")
    assert f"[{HALF}]({world.hub.web}/actions/runs/{run.id}/job/{run.jobs[1].id})" in world.comment
    assert f"PYTHONHASHSEED=0 pytest '{ADD}'" in world.comment
    assert (check.conclusion, check.summary) == ("failure", world.summary.read_text("utf-8").strip())
    assert [(each["path"], each["start_line"]) for each in check.annotations] == [("test/test_ops.py", 12)]

    world.push("2")
    world.report(world.run())
    assert world.comment.startswith("### ✅ OK to merge")
    assert "1 cause fixed" in world.comment
    assert (world.verdict, world.hub.reruns) == ("success", [])


def test_an_upstream_import_error_passes_on_a_fork(world):
    world.pull = world.hub.add_pull(head="3" * 40, base=world.base, files=["src/Add.cpp"], fork="outsider")
    world.report(world.run({"test_loader_xpu.py": MOVED}))
    assert world.verdict == "success"
    assert "upstream no longer has TestLoader" in world.comment


def test_what_is_new_stays_marked_when_a_commit_is_reported_again(world):
    world.report(world.run({ADD: WRONG}))
    assert "🆕" not in world.comment
    world.push("2")
    run = world.run({ADD: WRONG, MUL: mismatch(0.5)})
    for _ in range(2):
        world.report(run)
        first, second = re.findall(r"(?m)^(.*)\*\*`(.*)`\*\*<br>", world.comment)
        assert (first[0], "Tensor-likes" in first[1], second[0]) == ("🆕 ", True, "")


def test_5000_failures_fit_and_take_few_requests(world):
    letters = str.maketrans("0123456789", "abcdefghij")
    many = {
        f"test_many.py::test_{n}[float16]": trace(f"KeyError: '{str(n % 900).translate(letters) * 60}'")
        for n in range(5000)
    }
    world.report(world.run(many))
    assert "5,000 regressions" in world.comment
    assert re.search(r"_\d+ more left out, with [\d,]+ failures._", world.comment)
    assert len(world.hub.check(world.pull.head).annotations) == 50
    assert sum(not call.is_download for call in world.hub.requests) <= 15


def test_an_older_commit_gets_its_check_and_leaves_the_comment(world):
    old = world.pull.head = world.commit({"src/Add.cpp": "old"})
    slow = world.run({ADD: WRONG})
    world.push("2")
    world.report(world.run())
    world.report(slow)
    assert world.comment.startswith("### ✅")
    assert (world.hub.check(old).conclusion, world.verdict) == ("failure", "success")


def test_an_older_run_of_the_same_commit_changes_nothing(world):
    slow = world.run()
    world.report(world.run({ADD: WRONG}))
    world.report(slow)
    assert (world.verdict, len(world.hub.checks)) == ("failure", 1)
    assert world.comment.startswith("### ❌")


def test_a_push_that_lands_during_a_report_keeps_its_comment(world):
    slow = world.run()
    world.push("2")
    world.report(world.run({ADD: WRONG}))
    world.push("1")  # as the slow report saw it when it began
    world.report(slow)
    assert world.comment.startswith("### ❌")


@pytest.mark.parametrize("by", ["push", "rerun"])
def test_a_cancelled_run_that_was_superseded_says_nothing(world, by):
    run = world.start()
    world.hub.finish(run, "cancelled")
    world.push("2") if by == "push" else world.start()
    world.report(run)
    assert not world.hub.checks and not world.hub.comments


def test_a_run_that_a_person_cancelled_is_incomplete_and_stays_stopped(world):
    run = world.start()
    world.job(run, HALF)
    world.dead_job(run, OTHER, None, "cancelled")
    world.hub.finish(run, "cancelled")
    world.report(run)
    assert (world.verdict, world.hub.reruns) == ("failure", [])


@pytest.mark.parametrize("state", ["skipped", "in_progress", "push"])
def test_runs_that_get_no_report(world, state):
    run = world.run()
    run.ended, run.status = state, "in_progress" if state == "in_progress" else "completed"
    run.event = "push" if state == "push" else run.event
    assert "nothing to report" in world.report(run).err
    assert not world.hub.checks and not world.hub.comments


@pytest.mark.parametrize(("merged", "comments"), [(True, 1), (False, 0)])
def test_a_closed_pull_request_keeps_its_verdict(world, merged, comments):
    run = world.run({ADD: WRONG})
    world.pull.state, world.pull.merged = "closed", merged
    world.report(run)
    assert (world.verdict, len(world.hub.comments)) == ("failure", comments)


def test_the_comment_is_found_on_page_two_and_a_pasted_marker_is_not_it(world):
    forged = world.hub.add_comment(world.pull.number, "outsider", f"### ✅\n{markdown.MARKER}")
    other = world.hub.add_comment(world.pull.number, BOT, f"Another workflow quotes {markdown.MARKER} here")
    for n in range(100):
        world.hub.add_comment(world.pull.number, "someone", f"remark {n}")
    world.report(world.run())
    world.report(world.run({ADD: WRONG}))
    assert [each.body[:5] for each in world.hub.bot_comments(world.pull)] == ["Anoth", "### ❌"]
    assert (forged.updated, other.updated) == (forged.created, other.created)


def test_a_second_comment_from_a_race_is_removed(world):
    world.report(world.run())
    world.hub.add_comment(world.pull.number, BOT, world.comment)
    world.report(world.run({ADD: WRONG}))
    assert world.comment.startswith("### ❌")


@pytest.mark.parametrize("status", [502, 0])
def test_writes_that_landed_are_not_repeated(world, status, monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    world.hub.fail("POST", "/comments$", status, landed=True)
    world.hub.fail("POST", "/check-runs$", status, landed=True)
    world.hub.fail("GET", "/jobs$", 429, headers={"Retry-After": "0"})
    world.report(world.run({ADD: WRONG}))
    assert (len(world.hub.comments), [len(each.annotations) for each in world.hub.checks]) == (1, [1])


def test_a_read_only_token_is_explained_and_keeps_the_summary(world):
    done = world.report(world.run({ADD: WRONG}), token=world.hub.read_token)
    assert "`checks: write`" in done.err and "`pull-requests: write`" in done.err
    assert "Do not merge" in world.summary.read_text("utf-8") and "Do not merge" in done.out
    assert [call.status for call in world.hub.requests if call.verb == "POST"] == [403] * 3


def test_a_check_that_cannot_be_written_is_an_error_after_the_comment(world):
    world.hub.fail("POST", "/check-runs$", 500, times=99)
    world.report(world.run({ADD: WRONG}), code=2)
    assert world.comment.startswith("### ❌")


def test_a_locked_conversation_or_a_rejected_annotation_costs_no_verdict(world):
    world.pull.locked = True
    world.hub.fail("POST", "/check-runs$", 422)
    assert "locked" in world.report(world.run({ADD: WRONG})).err
    assert world.verdict == "failure"


@pytest.mark.parametrize("how", ["cut", "down"])
def test_unknown_changed_files_excuse_no_import(world, how, monkeypatch):
    if how == "cut":
        monkeypatch.setattr(client, "MAX_PULL_FILES", 1)
    else:
        world.hub.fail("GET", "/files$", 500, times=99)
    world.report(world.run({"test_loader_xpu.py": MOVED}))
    assert world.verdict == "failure"
    assert "the changed files are not known" in world.comment


@pytest.mark.parametrize(("args", "config"), [(["--shadow"], ""), ([], "github: {shadow: true}")])
def test_shadow_mode_comments_and_never_blocks(world, args, config):
    world.configure(config)
    world.report(world.run({ADD: WRONG}), *args)
    assert world.verdict == "neutral"
    assert "Shadow mode" in world.comment and "1 regression" in world.comment


def test_a_dry_run_by_address_writes_nothing(world):
    run = world.start()
    world.job(run, HALF, {ADD: WRONG})
    world.dead_job(run, OTHER, None)
    done = world.ci("comment", "--state", "state", "--dry-run", "--run", f"{world.hub.web}/actions/runs/{run.id}")
    assert done.out.startswith("### ❌") and f"would run again: {OTHER}" in done.err
    assert {call.verb for call in world.hub.requests} == {"GET"}
    assert not world.summary.exists()


def test_a_merge_queue_gets_the_check_and_a_comment_only_when_it_is_held_back(world):
    world.report(world.run())
    before = world.comment
    world.report(world.run(queued="a" * 40))
    assert (world.hub.check("a" * 40).conclusion, world.comment) == ("success", before)
    world.report(world.run({ADD: WRONG}, queued="b" * 40))
    assert world.hub.check("b" * 40).conclusion == "failure"
    assert "merge queue" in world.comment and "1 regression" in world.comment
    world.report(world.run(queued="c" * 40))
    assert world.comment.startswith("### ✅")


def test_entries_ahead_in_the_queue_count_as_part_of_the_change(world):
    ahead = world.commit({"test/test_loader_xpu.py": "import gone"}, branch="ahead")
    head = world.commit({"src/Add.cpp": "new"}, onto="ahead")
    world.report(world.run({"test_loader_xpu.py": MOVED}, queued=head, onto=ahead))
    assert world.hub.check(head).conclusion == "failure"
    assert "1 regression" in world.comment


def test_a_base_that_is_not_on_the_base_branch_is_not_believed(world):
    stray = world.commit({"src/Add.cpp": "new"})
    runs = [job_run(world.plan(), job, TESTS | {ADD: WRONG}) for job in (HALF, OTHER)]
    for run in runs:
        (world.folder / run.job).mkdir()
        (world.folder / run.job / "results.json").write_bytes(stored(run)["results.json"])
    assert world.ci("record", HALF, OTHER, "--state", "state", "--commit", stray).code == 0
    world.report(world.run({ADD: WRONG}, base=stray))
    assert world.verdict == "failure"
    assert "not on main" in world.comment

    world.commit({"README": "later"}, onto=stray, branch="main")
    world.report(world.run({ADD: WRONG}, base=stray))
    assert world.verdict == "success"


def test_commands_for_reviewers_never_come_from_the_artifact(world):
    plan = world.plan()
    suite = replace(plan.suites["ops"], args=("--planted",), env={"PLANTED": "1"}, root="planted")
    world.report(world.run({ADD: WRONG}, plan=replace(plan, suites={"ops": suite})))
    assert "pytest" in world.comment and "planted" not in world.comment.lower()


def test_the_two_markers_agree():
    assert comment.MARKER == markdown.MARKER


def test_one_branch_proposed_for_two_bases_is_told_apart_by_the_base(world):
    release = world.commit({"VERSION": "1"}, branch="release")
    main = world.commit({"VERSION": "2"}, branch="main")
    backport = world.hub.add_pull(head=world.pull.head, base=release, branch=world.pull.branch, base_branch="release")
    world.report(world.run({ADD: WRONG}, base=main))
    world.report(world.run(pull=backport, base=release))
    assert [world.hub.bot_comments(pull)[0].body[:5] for pull in (world.pull, backport)] == ["### ❌", "### ✅"]


def test_entries_that_the_change_adds_are_honoured_as_they_were_merged(world):
    def known(*tests):
        entries = (f"  - tests: ['{test}']\n    exact: true\n    reason: tracked\n" for test in tests)
        return {"matrix/known.yaml": "version: 1\nentries:\n" + "".join(entries)}

    filler = ["test_a.py::a", "test_b.py::b"]
    world.commit(known(MUL, *filler), branch="main")
    world.pull.head, world.pull.files = world.commit(known(MUL, *filler, ADD)), ["matrix/known.yaml"]
    base = world.commit(known(*filler), branch="main")  # MUL has been fixed since the branch began
    world.report(world.run({ADD: WRONG, MUL: mismatch(0.5)}, base=base))
    assert "1 regression" in world.comment and "Tensor-likes" in world.comment.partition("Unrelated")[0]
    assert re.findall(r"- (Added|Removed) `(.*?)`", world.comment) == [("Added", ADD)]


def test_a_caller_that_grants_no_statuses_still_gets_its_check(world):
    del world.hub.tokens[world.hub.token]["statuses"]
    assert "`statuses: write`" in world.report(world.run()).err
    assert world.hub.check(world.pull.head).conclusion == "success"


def test_a_release_branch_has_its_own_configuration_known_failures_and_state(world, tmp_path):
    def recorded(commit, branch, failures):
        for job in HALF, OTHER:
            (tmp_path / job).mkdir(exist_ok=True)
            data = stored(job_run(world.plan(), job, TESTS | failures))["results.json"]
            (tmp_path / job / "results.json").write_bytes(data)
        done = world.ci("state", "publish", tmp_path / HALF, tmp_path / OTHER, "--commit", commit, "--for", branch)
        assert done.code == 0, done.err

    def verdict(failures):
        run = world.run(failures, base=world.pull.base)
        done = world.ci("comment", "--state-branch", "xpu-ci-state", event=world.hub.workflow_run_event(run))
        assert done.code == 0, done.err
        return world.verdict

    known = "entries:\n  - {tests: ['test_new.py::test_a'], reason: tracked}\n"
    files = {"matrix/ci.yaml": CONFIG + "github: {shadow: true}", "matrix/known.yaml": known}
    release = world.commit(files, branch="release/2.9")
    git(world.folder, "clone", "-q", "--bare", ".", tmp_path / "origin")
    git(world.folder, "remote", "add", "origin", tmp_path / "origin")
    git(world.folder, "fetch", "-q")
    recorded(world.base, "main", {})
    to_main = world.pull
    world.pull = world.hub.add_pull(head="2" * 40, base=release, base_branch="release/2.9", files=["src/Add.cpp"])
    assert verdict({"test_new.py::test_a": WRONG}) == "success"  # against main's record, until it has its own
    recorded(release, "release/2.9", {ADD: WRONG})
    assert git(tmp_path / "origin", "branch", "--list", "xpu-*").split() == ["xpu-ci-state", "xpu-ci-state-release/2.9"]
    assert verdict({ADD: WRONG}) == "success"
    assert verdict({ADD: WRONG, MUL: WRONG}) == "failure"

    world.pull = to_main
    assert verdict({ADD: WRONG}) == verdict({"test_new.py::test_a": WRONG}) == "failure"

"""Files that releases wrote still open, and still mean the same. Never regenerate them."""

import json
import shutil
from pathlib import Path

import pytest

from ci.blame.result import read_blames

VERDICTS = {
    "test_a.py::test_value[float32]": "regression",
    "test_a.py::test_old": "unrelated",
    "test_a.py::test_known": "unrelated",
}


@pytest.fixture(autouse=True, params=sorted(Path(__file__).parent.glob("v*")), ids=lambda path: path.name)
def stored(request, tmp_path):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)


@pytest.mark.parametrize("evidence", [(), ("--state", "state")], ids=["reruns", "state"])
def test_results_plan_and_known_failures_give_the_same_verdicts(ci, evidence):
    report = json.loads(ci("triage", "results", "--plan", "plan.json", *evidence, "--format", "json").stdout)
    assert {failure["test"]: failure["verdict"] for failure in report["failures"]} == VERDICTS
    assert (report["incomplete"], report["totals"]["skipped"]) == ([], 1)


def test_the_plan_routes_each_test_to_the_job_that_ran_it(ci, tmp_path):
    failures = json.loads((tmp_path / "report.json").read_bytes())["failures"]
    asked = "".join(f"{failure['test']}\n" for failure in failures)
    done = ci("matrix", "which", "--plan", "plan.json", "--platform", "cpu", "--suite", "ops", stdin=asked)
    assert done.stdout.splitlines() == [f"{failure['test']}\t{failure['job']}" for failure in failures]


def test_the_state_keeps_its_history_and_takes_another_run(ci):
    assert ci("record", "results", "--state", "state", "--commit", "b" * 40).returncode == 0
    assert "no device" in ci("why", "test_skipped", "--state", "state").stdout
    assert "test_value[float32]" in ci("compare", "cpu~1", "cpu", "--state", "state").stdout


def test_a_report_still_becomes_a_comment(ci):
    assert "1 regression" in ci("comment", "--report", "report.json", "--dry-run").stdout


def test_a_bisect_keeps_its_answer_and_its_steps(tmp_path):
    [blame] = read_blames([tmp_path / "blame.json"])
    assert (blame.commit[:10], blame.subject) == ("fa4b0ff7de", "Break the sum")
    assert [step.mark for step in blame.steps] == ["bad", "good", "bad"]

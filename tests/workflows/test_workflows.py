"""What GitHub enforces or does, and neither act nor the linters would notice."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from ci.config.load import load_config
from ci.init.choose import InitOptions
from ci.init.write import init
from ci.plan.switches import switched_on
from ci.state.planning import all_pairs

OWN = Path(__file__).resolve().parents[2] / ".github" / "workflows"
DOCS = OWN.parents[1] / "docs"
REUSABLE = ("test.yml", "record.yml", "report.yml", "blame.yml")
RELEASED = Path(__file__).with_name("released")
CALLERS = ("xpu-ci.yml", "xpu-ci-report.yml")
LEVELS = {"read": 1, "write": 2}


def read(path):
    return yaml.load(path.read_text(encoding="utf-8"), yaml.BaseLoader)


def steps(name):
    return [step for job in read(OWN / name)["jobs"].values() for step in job["steps"]]


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    top = tmp_path_factory.mktemp("user").resolve()
    list(init(top, InitOptions(config=Path("matrix/ci.yaml"), uses=f"acme/xpu-ci@{'1' * 40}")))
    return top / ".github" / "workflows"


@pytest.mark.parametrize("name", CALLERS)
def test_callers_new_and_released_grant_all_that_the_called_jobs_ask_for(written, name):
    """With less, or with an input that is not declared, GitHub refuses to start the run."""
    for job in (job for folder in (written, RELEASED) for job in read(folder / name)["jobs"].values() if "uses" in job):
        called = read(OWN / job["uses"].rpartition("/")[2].partition("@")[0])
        for each in called["jobs"].values():
            assert "permissions" in each or "permissions" not in called  # else it would not inherit the caller's
            for scope, level in each.get("permissions", {}).items():
                assert LEVELS[job["permissions"][scope]] >= LEVELS[level]
        assert job["with"].keys() <= called["on"]["workflow_call"]["inputs"].keys()


@pytest.mark.parametrize("name", CALLERS)
def test_this_repository_calls_the_workflows_as_its_users_do(written, name):
    own, users = read(OWN / name), read(written / name)
    for job in *own["jobs"].values(), *users["jobs"].values():
        job.update({"with": None, "uses": job.get("uses", "").rpartition("/")[2].partition("@")[0]})
    assert own == users


def test_the_report_listens_to_the_test_workflow(written):
    listened = read(written / "xpu-ci-report.yml")["on"]["workflow_run"]["workflows"]
    assert listened == [read(written / "xpu-ci.yml")["name"]]


def test_a_job_that_runs_a_pull_requests_code_cannot_write():
    jobs = read(OWN / "test.yml")["jobs"]
    callers = [read(folder / "xpu-ci.yml")["jobs"]["test"] for folder in (OWN, RELEASED)]
    assert {level for job in (*jobs.values(), *callers) for level in job.get("permissions", {}).values()} == {"read"}
    assert jobs["build"]["permissions"] == jobs["test"]["permissions"] == {"contents": "read"}
    assert "github.token" not in str([jobs["build"], jobs["test"]])


@pytest.mark.parametrize("name", ["record.yml", "report.yml"])
def test_a_job_that_writes_runs_no_other_commit_and_is_never_dropped_from_a_queue(name):
    checkouts = [step["with"] for step in steps(name) if step.get("uses", "").startswith("actions/checkout@")]
    assert [set(each) for each in checkouts] == [{"fetch-depth", "persist-credentials"}]
    assert not [step for step in steps(name) if step.get("uses", "").startswith("./")]
    workflow = read(OWN / name)
    assert not any("concurrency" in each for each in (workflow, *workflow["jobs"].values()))


def test_an_app_takes_the_place_of_the_reports_token_with_the_same_permissions():
    [app] = [step for step in steps("report.yml") if "create-github-app-token" in step.get("uses", "")]
    asked = {key.removeprefix("permission-"): level for key, level in app["with"].items() if "permission-" in key}
    assert asked == read(OWN / "xpu-ci-report.yml")["jobs"]["report"]["permissions"]
    [report] = [step for step in steps("report.yml") if step.get("name") == "Report"]
    assert report["env"]["GITHUB_TOKEN"].startswith(f"${{{{ steps.{app['id']}.outputs.token ||")


def test_every_job_installs_the_commit_that_the_caller_pinned():
    installs = [step for name in REUSABLE for step in steps(name) if "pip install" in step.get("run", "")]
    [package] = {step["env"]["PACKAGE"] for step in installs}
    assert "job.workflow_repository, job.workflow_sha" in package


def test_shared_inputs_have_one_default():
    inputs = [read(OWN / name)["on"]["workflow_call"]["inputs"] for name in REUSABLE]
    for key in "config", "state-branch", "package", "runs-on":
        assert len({each[key]["default"] for each in inputs}) == 1, key


def test_the_manual_names_every_input():
    manual = (DOCS / "reference/workflows.md").read_text(encoding="utf-8")
    inputs = {key for name in REUSABLE for key in read(OWN / name)["on"]["workflow_call"]["inputs"]}
    assert not [key for key in inputs if f"`{key}`" not in manual]


@pytest.mark.parametrize(
    ("labels", "changed", "platforms"),
    [
        ([], "src/a.cpp", {"pvc-linux", "distributed"}),
        ([], "src/ATen/CMakeLists.txt", {"pvc-linux", "distributed", "arc-windows"}),
        ([], "test/xpu/skip_list_win.py", {"pvc-linux", "distributed", "arc-windows"}),
        (["disable_ut"], "cmake/a.cmake", {"distributed"}),
        (["disable_ut", "windows_ci"], "src/a.cpp", {"distributed", "arc-windows"}),
        (["disable_win", "disable_distributed", "windows_ci"], "src/a.cpp", {"pvc-linux"}),
        (["disable_all", "windows_ci"], "src/a.cpp", set()),
    ],
)
def test_the_migration_pages_configuration_obeys_the_teams_labels(write, labels, changed, platforms):
    page = (DOCS / "how-to/migrate.md").read_text(encoding="utf-8")
    config = load_config(write("matrix/ci.yaml", re.search(r"```yaml\n(.*?)```", page, re.S)[1]))
    running = [pair for pair in all_pairs(config) if switched_on(config.switches, *pair, labels, [changed])]
    assert {platform for platform, _ in running} == platforms


def test_no_script_has_an_expression_pasted_into_it():
    assert not [step for name in REUSABLE for step in steps(name) if "${{" in step.get("run", "")]


def test_nothing_that_an_earlier_run_left_on_a_runner_is_read_or_uploaded():
    for name in REUSABLE:
        text = (OWN / name).read_text(encoding="utf-8")
        assert set(re.findall(r"(?:RUNNER_TEMP|runner\.temp \}\})/[^/]*?(\w+)(?: \}\})?[/\"]", text)) == {"XPU_CI_RUN"}
        assert "${{ github.run_id }}-${{ github.run_attempt }}" in read(OWN / name)["env"]["XPU_CI_RUN"]


def test_a_job_in_a_container_can_use_git_and_gives_its_files_back():
    jobs = [job for name in REUSABLE for job in read(OWN / name)["jobs"].values() if "container" in job]
    assert len(jobs) >= 3
    for job in jobs:
        own_action = next(at for at, step in enumerate(job["steps"]) if step.get("uses", "").startswith("./"))
        assert "safe.directory" in str(job["steps"][:own_action])
        assert job["steps"][-1]["if"] == "always() && job.container.id" and "chown" in job["steps"][-1]["run"]


@pytest.mark.skipif(sys.platform != "linux" or os.getuid() != 0, reason="only root can give files away")
def test_the_files_go_to_whoever_owns_the_runners_folder(tmp_path, write):
    files = [write("temp/results/a.json", ""), write("work/build/b.o", ""), write("tools/uv/uv", "")]
    os.chown(tmp_path / "temp", 1234, 5678)
    env = os.environ | {"RUNNER_TEMP": str(tmp_path / "temp"), "GITHUB_WORKSPACE": str(tmp_path / "work")}
    env["RUNNER_TOOL_CACHE"] = str(tmp_path / "tools")
    subprocess.run(["bash", "-ec", read(OWN / "test.yml")["jobs"]["test"]["steps"][-1]["run"]], env=env, check=True)
    assert {(each.stat().st_uid, each.stat().st_gid) for file in files for each in (file, file.parent)} == {
        (1234, 5678)
    }

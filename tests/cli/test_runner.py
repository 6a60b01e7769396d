import json
import os
import subprocess
import sys

import psutil
import pytest
from click.testing import CliRunner

from ci.cli.runner import command
from ci.execute import leftovers

CONFIG = """
platforms:
  cpu: {runs-on: [here]}
  bare: {runs-on: [here], tools: [no-such-tool]}
"""
SLEEPER = [sys.executable, "-S", "-c", "import time; print(flush=True); time.sleep(120)"]


def test_a_healthy_runner(ci, write):
    done = ci("runner", "check", "--config", write("ci.yaml", CONFIG), "--platform", "cpu", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["healthy"], report["version"]) == (0, True, 1)
    assert {"python", "disk"} <= {finding["check"] for finding in report["findings"]}


def test_a_sick_runner(ci, write):
    config = write("ci.yaml", CONFIG)
    done = ci("runner", "check", "--config", config, "--platform", "bare", env={"RUNNER_NAME": "arc-3"})
    assert done.returncode == 3
    assert done.stdout.splitlines()[-2:] == [
        "sick     tool           no-such-tool: command not found",
        "arc-3 is sick as bare",
    ]


@pytest.mark.parametrize(
    ("args", "message"),
    [(["--platform", "cpus"], "no platform `cpus`"), (["--platform", "cpu", "--python", "absent"], "no such Python")],
)
def test_bad_input(ci, write, args, message):
    done = ci("runner", "check", "--config", write("ci.yaml", CONFIG), *args)
    assert done.returncode == 2 and message in done.stderr and done.stderr.count("\n") == 1


def test_clean_ends_only_what_a_finished_job_left(tmp_path, monkeypatch):
    ask = [sys.executable, "-c", "from ci.execute.leftovers import owner; print(owner())"]
    finished, live = subprocess.check_output(ask, text=True).strip(), leftovers.owner()
    space, pid, birth = live.split(".")
    marks = {
        "finished": finished,
        "reused id": f"{space}.{pid}.1{birth}",
        "live": live,
        "other container": f"1{finished}",
        "stranger": "",
    }
    processes = {
        name: subprocess.Popen(SLEEPER, env=os.environ | {leftovers.MARK: mark}, stdout=subprocess.PIPE)
        for name, mark in marks.items()
    }
    try:
        for process in processes.values():
            process.stdout.readline()
        folders = [tmp_path / f"xpu-ci-job-{mark}x" for mark in (finished, live, "")]
        for folder in folders:
            folder.mkdir()
        # It sees only this test's processes and folders.
        monkeypatch.setattr(psutil, "process_iter", lambda: psutil.Process().children(recursive=True))
        monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
        dry = CliRunner().invoke(command, ["clean", "--dry-run"])
        assert f"would remove process {processes['finished'].pid} " in dry.stdout
        assert all(process.poll() is None for process in processes.values()) and folders[0].exists()
        assert CliRunner().invoke(command, ["clean"]).exit_code == 0
        processes["finished"].wait(10), processes["reused id"].wait(10)
        assert [name for name, each in processes.items() if each.poll() is None] == list(marks)[2:]
        assert [folder.exists() for folder in folders] == [False, True, True]
    finally:
        for process in processes.values():
            process.kill()
            process.communicate()

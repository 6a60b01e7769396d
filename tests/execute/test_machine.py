"""What a job does to its machine, and a machine to its job."""

import os
import signal
import subprocess
import time

import psutil
import pytest

from ci.formats.job import decode_run


@pytest.mark.parametrize("preload", [(), ("tempfile",)])
def test_what_tests_leave_in_the_temporary_folder_goes_with_the_job(project, monkeypatch, tmp_path_factory, preload):
    temp = tmp_path_factory.mktemp("t")
    monkeypatch.setenv("TMPDIR", str(temp))
    monkeypatch.setattr("tempfile.tempdir", str(temp))
    project.write("test_a.py", "import tempfile\ndef test_a(tmp_path): (tmp_path / 'a').touch(); tempfile.mkdtemp()")
    assert project.outcomes(project.run(preload=preload)) == {"test_a": "passed"}
    assert not list(temp.iterdir())


def test_endless_output_is_cut_while_it_is_printed(project, monkeypatch):
    monkeypatch.setattr("ci.execute.child.MAX_RAW_BYTES", 2_000_000)
    project.write(
        "test_a.py",
        """
        def test_a():
            print("x" * 3_000_000, flush=True)
            while os.fstat(1).st_size > 2_000_000:
                time.sleep(0.01)
        """,
    )
    assert project.outcomes(project.run(test_timeout=30)) == {"test_a": "passed"}


def test_a_secret_among_a_suites_variables_is_masked(project):
    project.write("test_a.py", "def test_a(): raise ValueError(os.environ['HUB_TOKEN'])")
    [result] = project.run(env={"HUB_TOKEN": "made-up-Zq81xKv0"}).results
    assert result.failures[0].text.endswith("ValueError: ***")


@pytest.mark.skipif(os.name == "nt", reason="needs signals")
def test_a_paused_machine_is_no_hang(project):
    project.write(
        "test_a.py", "def test_a():\n    pathlib.Path('waiting').touch(); [time.sleep(0.05) for _ in range(6)]"
    )
    job = subprocess.Popen(project.command(test_timeout=2), cwd=project.folder)
    project.wait_for("waiting")
    family = [psutil.Process(job.pid), *psutil.Process(job.pid).children(recursive=True)]
    for number, pause in (signal.SIGSTOP, 3), (signal.SIGCONT, 0):
        for process in family:
            process.send_signal(number)
        time.sleep(pause)
    job.wait(60)
    assert project.outcomes(decode_run((project.out / "results.json").read_bytes(), "")) == {"test_a": "passed"}

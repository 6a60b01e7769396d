"""A command on a machine that misbehaves: a reader that has gone, a full disk, a second command at the same time."""

import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from ci.config.find import optional_config
from ci.known.edit import KnownYaml
from ci.known.file import parse_known

CI = [sys.executable, "-m", "ci"]
REPORT = '<testsuite><testcase classname="test_a" name="test_b">{}</testcase></testsuite>'


@pytest.mark.parametrize(("body", "code"), [("", 0), ("<failure>KeyError: 1</failure>", 3)])
def test_a_closed_pipe_leaves_the_exit_code_alone(tmp_path, body, code):
    (tmp_path / "r.xml").write_text(REPORT.format(body))
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "w") as gone:
        assert subprocess.run([*CI, "triage", "r.xml"], cwd=tmp_path, stdout=gone, stderr=gone).returncode == code


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
@pytest.mark.parametrize(("args", "name"), [([], "standard output"), (["--plan-out", "/dev/full"], "/dev/full")])
def test_a_full_disk_is_named(tmp_path, args, name):
    (tmp_path / "ci.yaml").write_text("platforms: {cpu: {runs-on: a, device: cpu}}\nsuites: {ops: {root: .}}")
    with Path("/dev/full").open("w") as full:
        command = [*CI, "matrix", "render", "--config", "ci.yaml", *args]
        done = subprocess.run(command, cwd=tmp_path, stdout=full, stderr=subprocess.PIPE, text=True)
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, f"error: {name}: No space left on device")


def test_entries_that_are_added_at_once_are_all_kept(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = [KnownYaml(optional_config(None)) for _ in range(6)]
    entries = [parse_known(f"entries: [{{tests: a.py::test_{n}}}]".encode(), "k") for n in range(6)]
    threads = [threading.Thread(target=file.add, args=[new]) for file, new in zip(files, entries, strict=True)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert len(KnownYaml(optional_config(None)).entries) == 6
    assert os.listdir("matrix") == ["known.yaml"]  # noqa: PTH208

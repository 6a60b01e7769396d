import os
import subprocess

import pytest

from ci.execute import progress
from ci.model import Failure, Result


def test_a_log_gets_few_plain_lines(capsys, monkeypatch):
    lines = progress.progress_for("job", shown=True)
    lines.expect(1000, [])
    for number in range(1000):
        lines.advance(Result(f"a.py::t[{number}\n::error::]", "failed", failures=(Failure(""),)), None, counts=True)
        lines.tick()
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    lines.tick()
    shown = capsys.readouterr().err.splitlines()
    assert len(shown) == progress.MAX_NAMED + 1 and all(line.startswith("job: ") for line in shown)
    assert shown[-1] == "job: 1,000 of 1,000 done, 1,000 failed"


@pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")
def test_a_terminal_gets_a_bar(project):
    project.write("test_a.py", "@pytest.mark.parametrize('x', ['/bold'])\ndef test_a(x): assert False")
    ours, theirs = os.openpty()
    env = os.environ | {"TERM": "xterm", "COLUMNS": "120"}
    job = subprocess.Popen(project.command(), cwd=project.folder, stderr=theirs, env=env)
    os.close(theirs)
    shown = b""
    with pytest.raises(OSError):  # the job has closed its end
        while True:
            shown += os.read(ours, 4096)
    os.close(ours)
    assert job.wait() == 0
    assert b"1 of 1 done, 1 failed" in shown and b"failed: test_a.py::test_a[/bold]" in shown and b"\x1b[" in shown

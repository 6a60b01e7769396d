import os
import sys

from ci.execute.setup import set_up

PYTHON = f'"{sys.executable}" -c'


def test_it_runs_in_the_folder_and_keeps_the_output(tmp_path):
    assert set_up("echo built > made.txt\necho done", tmp_path, os.environ, 1, tmp_path / "logs") == ""
    assert (tmp_path / "made.txt").read_text().strip() == "built"
    assert [log.read_text().strip() for log in (tmp_path / "logs").iterdir()] == ["done"]


def test_the_first_line_that_fails_ends_it(tmp_path):
    problem = set_up(f"{PYTHON} \"exit('no compiler')\"\necho later > made.txt", tmp_path, os.environ, 1)
    assert problem == "the set-up command failed: Process exited with code 1: no compiler"
    assert not (tmp_path / "made.txt").exists()


def test_the_first_error_is_named_and_not_the_last_line(tmp_path):
    lines = "cc -Werror k.c", "error: subprocess-exited-with-error", "  k.c:1: fatal error: no sdk.h", "error: stopped"
    (tmp_path / "said").write_text("\n".join(lines))
    problem = set_up(f"{PYTHON} \"exit(open('said').read())\"", tmp_path, os.environ, 1)
    assert problem.endswith("code 1: k.c:1: fatal error: no sdk.h")


def test_it_has_a_time_limit(tmp_path):
    problem = set_up(f'{PYTHON} "import time; time.sleep(60)"', tmp_path, os.environ, 0.002)
    assert problem == "the set-up command ran past 0.002 minutes"

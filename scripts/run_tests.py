"""Sets up `.venv` and runs the tests. Arguments go to pytest."""

import subprocess
import sys

import _venv

if __name__ == "__main__":
    _venv.prepare("examples", "test")
    command = [_venv.PYTHON, "-m", "pytest", "-q", "-rfEs", "--numprocesses=auto", "--maxprocesses=4", *sys.argv[1:]]
    sys.exit(subprocess.call(command, cwd=_venv.ROOT, env=_venv.environment()))

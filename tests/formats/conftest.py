import os
import subprocess
import sys

import pytest

from ci.diagnose.engine import Rules
from ci.results.inputs import read_runs


@pytest.fixture(scope="session")
def rules():
    return Rules()


@pytest.fixture
def read(rules):
    """Reads paths into runs."""
    return lambda *sources: read_runs([str(source) for source in sources], rules)


@pytest.fixture
def read_log(tmp_path, read):
    """Reads text or bytes as a log that the user named."""

    def read_log(content):
        path = tmp_path / "console.log"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        (run,) = read(path)
        return run

    return read_log


@pytest.fixture(scope="session")
def run_python():
    """Runs Python in a folder, with no plugin of pytest's loaded unasked, and gives both streams as one."""

    def run_python(folder, *args, **env):
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("PYTEST_", "CI"))}
        return subprocess.run(
            [sys.executable, *args],
            cwd=folder,
            env=inherited | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "COLUMNS": "80"} | env,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        ).stdout

    return run_python

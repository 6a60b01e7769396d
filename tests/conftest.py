import os
import subprocess
import sys
import textwrap

import pytest
from hypothesis import HealthCheck, settings
from hypothesis.internal.conjecture import providers

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
# Hypothesis also draws the literals of the modules that are loaded, so its examples would depend on the tests before.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(autouse=True)
def _no_outer_ci(monkeypatch, tmp_path_factory):
    """The tests behave the same inside a workflow and outside."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
    for name in list(os.environ):
        if name.startswith(("GITHUB_", "RUNNER_", "XPU_CI_", "PYTEST_XDIST_")) or name in (
            "GH_TOKEN",
            "PYTEST_ADDOPTS",
        ):
            monkeypatch.delenv(name)


@pytest.fixture
def write(tmp_path):
    """Writes dedented text to a file in the test's folder, and returns its path."""

    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text), encoding="utf-8")
        return path

    return write


@pytest.fixture
def ci(tmp_path):
    """Runs the real command in the test's folder. No input may make it print a traceback of its own."""

    def ci(*args, stdin="", cwd=tmp_path, env=None):
        done = subprocess.run(
            [sys.executable, "-m", "ci", *map(str, args)],
            input=stdin,
            cwd=cwd,
            env=os.environ | (env or {}),
            capture_output=True,
            encoding="utf-8",
        )
        assert "ci/cli/__init__.py" not in done.stderr.replace("\\", "/"), done.stderr
        return done

    return ci


@pytest.fixture
def git(tmp_path):
    """Runs git in the test's folder, and returns what it printed."""

    def git(*args, cwd=tmp_path):
        identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
        return subprocess.check_output(["git", *identity, *map(str, args)], cwd=cwd, text=True).strip()

    return git

"""The tests here run real pytest. `TEST_PYTHON` names another Python for it, to try other versions of pytest."""

import os
import sys
import textwrap
import time

import psutil
import pytest

from ci.config.schema import Platform, Suite
from ci.diagnose.engine import Rules
from ci.execute.job import Options, run_job, run_tests
from ci.plan.model import VERSION, Group, Plan, write_plan

RULES = Rules()
HEADER = "import ctypes, os, pathlib, signal, subprocess, sys, threading, time, unittest\nimport pytest\n"

# A device is sick while a file `sick-N` exists; the file's text is the statement that its kernel runs.
FAKE_TORCH = """
import os, pathlib, types
from . import version

HOME = pathlib.Path(__file__).parent.parent
MASK = "HIP_VISIBLE_DEVICES" if version.hip else "CUDA_VISIBLE_DEVICES" if version.cuda else "ZE_AFFINITY_MASK"
float32 = "float32"

class Tensor:
    def __mul__(self, other): return self
    def sum(self): return self
    def item(self):
        scope = {"total": 56, "os": os}
        sick = HOME / f"sick-{os.environ[MASK]}"
        exec(sick.read_text() if sick.exists() else "", scope)
        return scope["total"]

def arange(*args, **kwargs): return Tensor()

xpu = cuda = types.SimpleNamespace(
    is_available=lambda: COUNT > 0,
    device_count=lambda: COUNT,
    is_bf16_supported=lambda including_emulation=True: including_emulation,
    get_device_properties=lambda index: types.SimpleNamespace(
        name="Fake Arc", driver_version="1.6.3", platform_name="Level-Zero", has_fp64=FP64
    ),
)
"""


class Project:
    """A suite in a folder, and ways to run it."""

    def __init__(self, folder):
        self.folder = folder
        self.root = folder / "suite"
        self.out = folder / "out"
        self.root.mkdir()
        self.python = os.environ.get("TEST_PYTHON", sys.executable)
        self.platform = {
            "env": {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            "os": "windows" if os.name == "nt" else "linux",
        }
        self.rules = RULES

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        header = HEADER if name.endswith(".py") and "__init__" not in name else ""
        path.write_text(header + textwrap.dedent(text), encoding="utf-8")

    def with_devices(self, count, device="xpu", fp64=True, hip=None, sick=None):
        package = self.folder / "fake" / "torch"
        package.mkdir(parents=True)
        (package / "__init__.py").write_text(f"COUNT, FP64 = {count}, {fp64}\n{FAKE_TORCH}")
        builds = {
            "xpu": "20250101" if device == "xpu" else None,
            "cuda": "12.8" if device == "cuda" and not hip else None,
        }
        facts = {"__version__": "2.9.0+fake", "git_version": "abc123", "hip": hip, **builds}
        (package / "version.py").write_text("".join(f"{name} = {value!r}\n" for name, value in facts.items()))
        for index, statement in (sick or {}).items():
            (package.parent / f"sick-{index}").write_text(statement)
        self.platform["device"] = device
        self.platform["env"]["PYTHONPATH"] = str(package.parent)

    def plan(self, groups=None, dtypes=None, **suite):
        return Plan(
            version=VERSION,
            platforms={"p": Platform(runs_on=("here",), **self.platform)},
            suites={"s": Suite(**{"root": str(self.root), "retries": 0, **suite})},
            dtypes=dtypes or {},
            groups=tuple(
                Group(platform="p", suite="s", **group) for group in groups or [{"dtype": "other", "shards": 1}]
            ),
        )

    def options(self, **options):
        return Options(**{"python": self.python, "rules": RULES, **options})

    def run(self, options=None, **suite):
        [run] = self.run_all(options, **suite)
        return run

    def run_all(self, options=None, **settings):
        plan = self.plan(**settings)
        return [run_job(plan, job, self.out, self.options(**options or {})) for job in plan.jobs()]

    def run_tests(self, tests, options=None, **suite):
        plan = self.plan(**suite)
        return run_tests(plan.suites["s"], plan.platforms["p"], tests, self.out, self.options(**options or {}))

    def command(self, *more, **suite):
        """The command line of `ci run`."""
        write_plan(self.plan(**suite), self.folder / "plan.json")
        job = ["--plan", self.folder / "plan.json", "--job", "p.s.other.1", "--out", self.out, "--python", self.python]
        return [sys.executable, "-m", "ci", "run", *job, *more]

    def wait_for(self, name):
        self.wait_until((self.root / name).exists)

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.02)

    def sleeper(self):
        """A command that `sleepers` can find."""
        return [sys.executable, "-S", "-c", "import time; time.sleep(120)", str(self.folder)]

    def sleepers(self):
        return [
            each for each in psutil.process_iter(["cmdline"]) if (each.info["cmdline"] or [])[1:] == self.sleeper()[1:]
        ]

    @staticmethod
    def outcomes(run):
        """By the last part of each id, in running order."""
        return {result.test.rpartition("::")[2]: result.outcome for result in run.results}

    @staticmethod
    def result(run, name):
        [result] = [result for result in run.results if result.test.endswith(name)]
        return result


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("ZE_AFFINITY_MASK", "CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "OMP_NUM_THREADS"):
        monkeypatch.delenv(name, raising=False)
    project = Project(tmp_path)
    yield project
    left = project.sleepers()
    for process in left:
        process.kill()
    assert not left

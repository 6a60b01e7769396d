"""Runs the set-up scripts, and then the hooks as GitHub's runner would, with a `ci` that records its calls."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from ci.config.load import load_config

ROOT = Path(__file__).parents[2]
RUNNERS = ROOT / "runners"
RECORDER = """#!/bin/sh
(IFS='|'; echo "$*") >> "$CALLS"
pwd -P > "$CALLS.folder"
if [ -n "$HANG" ] && [ "$2" = check ]; then sleep 600 & echo $! > "$HANG"; wait; fi
if [ "$2" = check ]; then exit "${CHECK:-0}"; else exit "${CLEAN:-0}"; fi
"""
PARSE = """
Set-StrictMode -Version Latest
$files = @(Get-ChildItem -Filter *.ps1)
foreach ($file in $files) {
    $errors = $null
    $null = [System.Management.Automation.Language.Parser]::ParseFile($file.FullName, [ref] $null, [ref] $errors)
    $errors | ForEach-Object { "$($file.Name): $_" }
}
$files.Count
"""


def tool(name):
    found = shutil.which(name) or shutil.which(name, path=ROOT / ".tools/bin")
    return found or pytest.skip(f"{name} is neither on PATH nor in .tools/bin")


class Machine:
    """A runner's folder, the scripts and the programs, with a space in every path that may have one."""

    def __init__(self, folder, system):
        self.linux = system == "linux"
        self.shell = tool("bash" if self.linux else "pwsh")
        self.folder = folder
        self.scripts = shutil.copytree(RUNNERS, folder / ("runners" if self.linux else "the runners")) / system
        self.config = shutil.copy(RUNNERS / "cpu.yaml", folder / "my config [1].yaml")
        self.calls = folder / "calls"
        self.env_file = folder / "actions runner" / ".env"
        self.env_file.parent.mkdir()
        self.env_file.with_name("config.sh" if self.linux else "config.cmd").touch()
        self.ci = folder / "my tools" / "ci"
        self.ci.parent.mkdir()
        self.ci.write_text(RECORDER)
        self.ci.chmod(0o755)
        self.python = self.ci.with_name("python")
        self.python.symlink_to(self.ci)

    def setup(self, env=None, force=False, **options):
        options = {"runner": "actions runner", "platform": "cpu", "ci": "my tools/ci"} | options
        dashes = "--" if self.linux else "-"
        words = [word for name, value in options.items() for word in (dashes + name, value)]
        script = [self.scripts / "setup.sh"] if self.linux else ["-NoProfile", "-File", self.scripts / "setup.ps1"]
        return self._run([*script, *words, *[dashes + "force"] * force], env or {})

    def settings(self):
        lines = self.env_file.read_text("utf-8-sig").splitlines()
        return dict(line.split("=", 1) for line in lines if "=" in line)

    def hook(self, name, **env):
        """The runner puts the path into its command line without escaping it."""
        self.calls.unlink(missing_ok=True)
        path = self.settings()[f"ACTIONS_RUNNER_HOOK_JOB_{name}"]
        return self._run(f"-e {path}".split() if self.linux else ["-command", f". '{path}'"], self.settings() | env)

    def called(self):
        return self.calls.read_text().splitlines()

    def _run(self, words, env):
        quiet = {"POWERSHELL_TELEMETRY_OPTOUT": "1", "POWERSHELL_UPDATECHECK": "Off"}
        env = os.environ | quiet | {"CALLS": str(self.calls)} | env
        return subprocess.run([self.shell, *words], cwd=self.folder, env=env, capture_output=True, text=True)


@pytest.fixture(params=["linux", "windows"])
def machine(request, tmp_path):
    if os.name == "nt":
        pytest.skip("the recording `ci` is a POSIX script")
    return Machine(tmp_path, request.param)


def test_setup_keeps_other_lines_and_the_hooks_follow_it(machine):
    machine.env_file.write_bytes("\ufeffXPU_CI_HOOK_PLATFORM=old\r\n# é\r\n\r\nhttps_proxy=a=b $c\\d".encode())
    machine.env_file.chmod(0o600)
    options = {"config": machine.config.name, "python": "my tools/python"}
    assert machine.setup(**options).returncode == 0
    written = machine.env_file.read_text("utf-8")
    assert written.startswith("# é\n\nhttps_proxy=a=b $c\\d\nACTIONS_RUNNER_HOOK_JOB_STARTED=/")
    assert machine.setup(**options).returncode == 0
    assert machine.env_file.read_text("utf-8") == written
    assert machine.env_file.stat().st_mode & 0o777 == 0o600
    assert len(list(machine.env_file.parent.iterdir())) == 2

    check = f"runner|check|--config|{machine.config}|--platform|cpu|--python|{machine.python}"
    assert machine.hook("STARTED", CLEAN="1", RUNNER_TEMP=str(machine.env_file.parent)).returncode == 0
    assert (machine.folder / "calls.folder").read_text() == f"{machine.env_file.parent}\n"
    assert machine.called() == ["runner|clean", check]

    sick = machine.hook("STARTED", CHECK="3")
    assert sick.returncode != 0
    assert "::error::" in sick.stdout

    completed = machine.hook("COMPLETED", CLEAN="1")
    assert (completed.returncode, machine.called()) == (0, ["runner|clean"])
    assert "::warning::" in completed.stdout


def test_a_check_that_hangs_is_ended_with_its_children(machine):
    assert machine.setup().returncode == 0
    assert machine.called() == [f"runner|check|--config|{machine.scripts.parent / 'cpu.yaml'}|--platform|cpu"]
    child = machine.folder / "child"
    done = machine.hook("STARTED", HANG=str(child), XPU_CI_HOOK_SECONDS="1")
    assert done.returncode != 0
    assert "ci runner check was killed" in done.stderr
    alive = {each.pid for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "600"]}
    assert int(child.read_text()) not in alive


def test_another_hook_or_a_sick_machine_leaves_the_settings_alone(machine):
    theirs = "ACTIONS_RUNNER_HOOK_JOB_COMPLETED=/opt/theirs.sh\n"
    machine.env_file.write_text(theirs)
    refused = machine.setup()
    assert refused.returncode == 2
    assert "ACTIONS_RUNNER_HOOK_JOB_COMPLETED names another script" in refused.stderr
    assert machine.setup({"CHECK": "3"}, force=True).returncode == 3
    assert machine.env_file.read_text() == theirs
    assert machine.setup(force=True).returncode == 0
    assert "theirs" not in machine.env_file.read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"runner": "my tools"}, "my tools: not a runner's folder"),
        ({"platform": "gpu"}, "gpu.yaml: no such file"),
        ({"python": "absent"}, "absent: no such program"),
        ({"platform": "cpu\nOTHER=1"}, "one line"),
    ],
)
def test_bad_input_gets_one_line(machine, options, message):
    done = machine.setup(**options)
    [line] = done.stderr.splitlines()
    assert (done.returncode, machine.env_file.exists()) == (2, False)
    assert message in line


@pytest.mark.parametrize("machine", ["linux"], indirect=True)
def test_the_real_check_decides(machine, write):
    machine.ci.write_text(f'#!/bin/sh\nexec "{sys.executable}" -m ci "$@"\n')
    config = write("sick.yaml", "platforms: {cpu: {runs-on: [any], tools: [no-such-tool]}}")
    done = machine.setup(config=config.name)
    assert (done.returncode, machine.env_file.exists()) == (3, False)
    assert "no-such-tool" in done.stdout


def test_a_hook_that_the_runner_could_not_start_is_refused(machine):
    moved = machine.scripts.parent.rename(machine.folder / ("a b" if machine.linux else "a'b"))
    machine.scripts = moved / machine.scripts.name
    done = machine.setup()
    assert (done.returncode, machine.env_file.exists()) == (2, False)
    assert "cannot start a hook" in done.stderr


def test_shellcheck_finds_nothing():
    done = subprocess.run([tool("shellcheck"), "-x", *RUNNERS.glob("linux/*.sh")], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "")


def test_powershell_parses_every_script():
    printed = subprocess.check_output([tool("pwsh"), "-NoProfile", "-Command", PARSE], cwd=RUNNERS / "windows")
    assert printed.split() == [b"4"]


@pytest.mark.parametrize(
    ("name", "label", "system", "device"),
    [
        ("pvc-linux", "pvc", "linux", "xpu"),
        ("arc-linux", "bmg-test", "linux", "xpu"),
        ("arc-windows", "windows-test", "windows", "xpu"),
        ("cpu", "ubuntu-latest", "linux", "cpu"),
    ],
)
def test_each_platform_file_is_a_configuration_of_its_own(name, label, system, device):
    [(defined, platform)] = load_config(RUNNERS / f"{name}.yaml").platforms.items()
    assert (defined, platform.runs_on[-1], platform.os, platform.device) == (name, label, system, device)
    assert platform.env.get("XPU_CI_DEVICE", "cpu") == device

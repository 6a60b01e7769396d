"""Runs one workflow with act, on this machine, and tells what each job did."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
STANDINS = Path(__file__).resolve().parent / "standins"
LABELS = ("ubuntu-latest", "self-hosted")


@dataclass
class Job:
    lines: list = field(default_factory=list)
    outputs: dict = field(default_factory=dict)
    failed: bool = False

    @property
    def log(self):
        return "\n".join(self.lines)


def tool(name):
    found = shutil.which(name, path=f"{os.environ['PATH']}{os.pathsep}{ROOT / '.tools' / 'bin'}")
    return found or sys.exit(f"error: {name} is not installed")


class Act:
    def __init__(self, folder):
        self.folder = folder
        (folder / "bin").mkdir(parents=True)
        (folder / "tools").mkdir()
        (folder / "bin" / "python").symlink_to(STANDINS / "python")
        (folder / "tools" / "powershell").write_text(f'#!/bin/sh\nexec {shlex.quote(tool("pwsh"))} "$@"\n')
        (folder / "tools" / "powershell").chmod(0o755)

    def run(self, workflow, event, token, env, repositories):
        """The jobs that ran, by name. `repositories` maps each `owner/name@ref` that is called to a folder."""
        (self.folder / "event.json").write_text(json.dumps(event[1]), encoding="utf-8")
        env = {"E2E_BIN": self.folder / "bin", "E2E_PYTHON": sys.executable, **env}
        command = [
            *(tool("act"), event[0], "--json", "--eventpath", self.folder / "event.json", "--workflows", workflow),
            *("--action-offline-mode", "--container-daemon-socket", "-", "--no-cache-server", "--no-skip-checkout"),
            *("--cache-server-addr", "127.0.0.1", "--artifact-server-addr", "127.0.0.1"),
            *(f"--platform={label}=-self-hosted" for label in LABELS),
            *(f"--env={name}={value}" for name, value in env.items()),
            *(f"--local-repository={name}={path}" for name, path in (_standins() | repositories).items()),
            f"--secret=GITHUB_TOKEN={token}",
        ]
        own = {
            "PATH": f"{self.folder / 'tools'}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.folder),
            "TERM": "dumb",
            "TTY_COMPATIBLE": "0",  # act gives steps a terminal, and GitHub does not
            "LANG": "C.UTF-8",
            "ACT_DISABLE_VERSION_CHECK": "1",
            "GOMAXPROCS": "1",  # the jobs of a matrix race for act's map of local repositories, which can kill it
            "POWERSHELL_TELEMETRY_OPTOUT": "1",
            "POWERSHELL_UPDATECHECK": "Off",
        }
        done = subprocess.run(command, cwd=workflow.parents[2], env=own, capture_output=True, text=True, timeout=600)
        jobs = _jobs(done.stdout.splitlines())
        assert not done.returncode or any(job.failed for job in jobs.values()), done.stdout[-4000:] + done.stderr
        return jobs


def _standins():
    """Only the actions that the workflows pin get one, so any other fails the run."""
    paths = [*ROOT.glob(".github/workflows/*.yml"), *ROOT.glob("ci/init/templates/*")]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    return {pin: STANDINS / name for pin, name in re.findall(r"uses: ([\w-]+/([\w-]+)@[0-9a-f]{40})", text)}


def _jobs(lines):
    """A job's outcome is taken from its steps, as act can log a passing shard as failed after another failed."""
    jobs = {}
    for entry in (json.loads(line) for line in lines if line.startswith("{")):
        if "job" not in entry or not {"step", "stepID"} & entry.keys():
            continue
        name = entry["matrix"].get("id") or " ".join([entry["jobID"], *filter(None, [entry["matrix"].get("os")])])
        job = jobs.setdefault(f"rerun ({name})" if entry["jobID"] == "rerun" else name, Job())
        job.failed |= entry.get("stepResult") == "failure"
        if entry.get("command") == "set-output":
            job.outputs[entry["name"]] = entry["arg"]
        elif entry.get("raw_output") or entry.get("command") in ("warning", "error") or entry["level"] == "error":
            job.lines.append(entry["msg"].rstrip("\n"))
    return jobs

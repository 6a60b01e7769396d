"""Plays one case through the real commands, as the workflows would: plan, run, run again if asked to, and judge."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import threading
from collections import defaultdict
from pathlib import Path
from typing import Any

from planted import baselines
from planted.cases import Case, Edits

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
JOB = "cpu.ops.other.1"
CONFIG = """\
platforms:
  cpu: {{runs-on: [any], device: cpu}}
suites:
  ops: {{root: ., paths: [.], test-timeout: {timeout}, collect-timeout: 600}}
upstream: {{root: ../upstream}}
"""
# Fixed, so that the same files make the same commit in every case.
_AUTHORSHIP = {
    f"GIT_{who}_{what}": value
    for who in ("AUTHOR", "COMMITTER")
    for what, value in (("NAME", "bench"), ("EMAIL", "bench@example.invalid"), ("DATE", "2026-01-01T00:00:00Z"))
}


class Stage:
    """A folder with the example suite as a repository, and upstream's checkout beside it."""

    def __init__(self, bench: "Bench", name: str, *, timeout: int = 300) -> None:
        self.folder = bench.work / name
        self.repo = self.folder / "ops"
        shutil.rmtree(self.folder, ignore_errors=True)
        shutil.copytree(EXAMPLES, self.folder, ignore=shutil.ignore_patterns("__pycache__"))
        (self.repo / "ci.yaml").write_text(CONFIG.format(timeout=timeout))
        self.env = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
        self.env |= _AUTHORSHIP | {
            "PYTHONPATH": os.pathsep.join(filter(None, (str(Path(__file__).parent), os.environ.get("PYTHONPATH")))),
            "PYTHONPYCACHEPREFIX": str(bench.work / "bytecode"),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_PLUGINS": "machine",
            "PLANTED_DRAWS": str(self.folder / "draws"),
            "PLANTED_SEED": "",
        }
        for repo in self.repo, self.folder / "upstream":
            self._git(repo, "init", "-q", "-b", "main")
        self.start = self.commit(())

    def commit(self, edits: Edits, *, afresh: bool = False) -> str:
        """With `afresh`, the edits are made to the example as it first was."""
        if afresh:
            self._git(self.repo, "read-tree", "--reset", "-u", self.start)
        for edit in edits:
            edit.apply(self.repo)
        for repo in self.repo, self.folder / "upstream":
            self._git(repo, "add", "-A")
            if repo == self.repo or self._git(repo, "status", "--porcelain"):
                self._git(repo, "commit", "-qm", "edit", "--allow-empty")
        return self._git(self.repo, "rev-parse", "HEAD")

    def changed_since(self, commit: str) -> Path:
        path = self.folder / "changed.txt"
        path.write_text(self._git(self.repo, "diff", "--name-only", "--no-renames", commit))
        return path

    def ci(self, *args: object, **env: str) -> subprocess.CompletedProcess[str]:
        command = [sys.executable, "-m", "ci", *map(str, args), "--config=ci.yaml"]
        done = subprocess.run(command, cwd=self.repo, env=self.env | env, capture_output=True, text=True, check=False)
        if done.returncode not in (0, 1, 3) or "Traceback" in done.stderr:
            raise RuntimeError(f"{self.folder.name}: ci {args[0]} failed:\n{done.stderr}")
        return done

    def _git(self, repo: Path, *args: str) -> str:
        return subprocess.check_output(["git", *args], cwd=repo, env=self.env, text=True).strip()


class Bench:
    """All that it has run stays in `work`, and is not run again."""

    def __init__(self, work: Path, seed: int) -> None:
        self.work = work.resolve()
        self._seed = seed
        self._locks: dict[str, threading.Lock] = defaultdict(threading.Lock)

    def outcome(self, case: Case, *, again: bool = False) -> dict[str, Any]:
        kept = self.work / f"{case.name}.{case.record}.{self._digest(case)}.json"
        if again or not kept.exists():
            outcome = self._play(case)
            kept.write_text(json.dumps(outcome, indent=1))
        return dict(json.loads(kept.read_text()))

    def _digest(self, what: object) -> str:
        return hashlib.sha256(repr((what, self._seed)).encode()).hexdigest()[:8]

    def _run_of_main(self, edits: Edits) -> Path:
        """The results of main with these faults. A flake fails once and passes its retry, so that it is on record."""
        name = f"main.{self._digest(edits)}"
        results, done = self.work / name / "results", self.work / name / "done"
        with self._locks[name]:
            if not done.exists():
                stage = Stage(self, name)
                stage.commit(edits)
                stage.ci("check", "--out", results)
                done.touch()
        return results / JOB

    def _play(self, case: Case) -> dict[str, Any]:
        stage = Stage(self, f"{case.name}.{case.record}", timeout=45 if case.hangs else 300)
        older = case.main if case.older is None else case.older
        before = stage.commit(older)
        base = stage.commit(case.main, afresh=True)
        stage.commit((*case.change, *case.upstream))
        known: list[object] = ["--changed-files", stage.changed_since(base)]
        if case.record != "none":
            edits, commit = (case.main, base) if case.record == "exact" else (older, before)
            stage.ci("record", self._run_of_main(edits), "--state", stage.folder / "state", "--commit", commit)
            known += ["--state", stage.folder / "state"]
        stage.env["PLANTED_SEED"] = f"{self._seed} {case.name} {case.record}"
        report, attempts, rerun_seconds = _judge(stage, case, base, known)
        runs = [json.loads((each / "results.json").read_bytes())["run"] for each in attempts]
        of_base = json.loads((self._run_of_main(case.main) / "results.json").read_bytes())["run"]
        return {
            "status": report["status"],
            "failures": [[each["test"] or "", each["verdict"], each["reason"]] for each in report["failures"]],
            "incomplete": [each["reason"] for each in report["incomplete"]],
            "attempts": len(attempts),
            "test_seconds": sum(run["seconds"] for run in runs),
            "rerun_seconds": rerun_seconds,
            "green": {name: rule(runs, of_base) for name, rule in baselines.RULES.items()},
        }


def _judge(stage: Stage, case: Case, base: str, known: list[object]) -> tuple[dict[str, Any], list[Path], float]:
    """With no state, the first attempt is `ci check`, as on a developer's machine. The fault is gone by the second."""
    plan, attempts = stage.folder / "1" / "plan.json", [stage.folder / "1" / JOB]
    run = ["run", "--plan", plan, "--job", JOB, "--base", base, *known]
    if case.record == "none":
        done = [stage.ci("check", "--base", base, "--out", plan.parent, PLANTED_FAULT=case.fault)]
        again = " is incomplete: " in done[0].stderr
    else:
        plan.parent.mkdir()
        stage.ci("matrix", "render", "--plan-out", plan)
        done = [stage.ci(*run, "--out", attempts[0], PLANTED_FAULT=case.fault)]
        again = done[0].returncode == 3
    if again:
        attempts.append(stage.folder / "2" / JOB)
        done.append(stage.ci(*run, "--out", attempts[1], "--attempt=2"))
    judged = stage.ci("triage", *attempts, "--plan", plan, "--base-commit", base, *known, "--format=json")
    seconds = re.findall(r"the reruns took ([\d.]+) s", "".join(each.stderr for each in done))
    return json.loads(judged.stdout), attempts, sum(map(float, seconds))

"""A repository with a recorded main, a fake GitHub, and a way to run the commands against both."""

import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from ci.cli import main
from ci.config.load import load_config
from ci.model import Run
from ci.plan.route import Router
from ci.state.planning import all_pairs, plan_jobs
from ci.state.record import record
from tests.builders import RULES, result
from tests.github.fake import FakeGitHub

CONFIG = """\
platforms:
  pvc: {runs-on: [pvc], device: xpu}
  win: {runs-on: [win], os: windows, device: xpu}
dtypes:
  half: [float16]
suites:
  ops: {root: ../test}
switches:
  - {labels: [disable_all], run: false}
  - {only-paths: [docs/], run: false}
  - {labels: [windows_ci], platforms: [win], run: true}
  - {platforms: [win], run: false}
"""
HALF, OTHER = "pvc.ops.half.1", "pvc.ops.other.1"
ADD, MUL = "test_ops.py::test_add[float16]", "test_ops.py::test_mul[float32]"
TESTS = dict.fromkeys([ADD, MUL, *(f"test_rest.py::test_{n}[float{16 << n % 2}]" for n in range(60))])
DISK_FULL = (
    "Installing torch\nOSError: [Errno 28] No space left on device\n##[error]Process completed with exit code 1."
)
NO_COMPILE = "src/Add.cpp:7:3: error: expected ';' before 'return'\n##[error]Process completed with exit code 1."


def git(folder, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
    return subprocess.check_output(["git", *identity, *args], cwd=folder, text=True).strip()


def job_run(plan, job_id, tests, attempt=1):
    job = plan.job(job_id, "plan")
    router = Router(plan, job.platform, job.suite)
    results = [result(test, given) for test, given in tests.items() if router.job_of(test) == job_id]
    return Run("", results, job.platform, job.suite, job_id, attempt, plan.digest(), runner=f"runner-{attempt}")


def stored(run):
    return {"results.json": msgspec.json.encode({"version": 1, "run": run})}


def make_repository(folder):
    """One commit, which is recorded in `state`."""
    (folder / "matrix").mkdir(parents=True)
    (folder / "matrix/ci.yaml").write_text(CONFIG)
    for args in ("init", "-q"), ("add", "."), ("commit", "-qm", "start"):
        git(folder, *args)
    config = load_config(folder / "matrix/ci.yaml")
    plan, _ = plan_jobs(config, folder, all_pairs(config), None)
    runs = [job_run(plan, job.id, TESTS) for job in plan.jobs()]
    record(runs, folder / "state", git(folder, "rev-parse", "HEAD"), config, RULES, plan)


@dataclass
class Done:
    code: int
    out: str
    err: str


class World:
    def __init__(self, hub, folder, monkeypatch, capsys):
        self.hub, self.folder = hub, folder
        self._monkeypatch, self._capsys = monkeypatch, capsys
        self.base = git(folder, "rev-parse", "HEAD")
        self.pull = hub.add_pull(head="1" * 40, base=self.base, files=["src/Add.cpp"])
        self.summary = folder / "summary.md"
        hub.permissions["maintainer"] = "write"

    def configure(self, text):
        (self.folder / "matrix/ci.yaml").write_text(CONFIG + text)

    def commit(self, files, *, onto="main", branch="work"):
        """A commit on a branch, leaving main checked out."""
        git(self.folder, "checkout", "-qB", branch, onto)
        for name, text in files.items():
            (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / name).write_text(text)
        git(self.folder, "add", *files)
        git(self.folder, "commit", "-qm", "change")
        git(self.folder, "checkout", "-q", "main")
        return git(self.folder, "rev-parse", branch)

    def plan(self, platforms=("pvc",)):
        config = load_config(Path("matrix/ci.yaml"))
        return plan_jobs(config, self.folder, all_pairs(config, platforms) if platforms else [], None)[0]

    def start(self, *, plan=None, base=None, pull=None, **queue):
        """A run whose plan job has finished."""
        run = self.hub.add_run(pull or self.pull, **queue)
        return self.planned(run, plan, base)

    def planned(self, run, plan=None, base=None):
        run.plan = plan or self.plan()
        self.hub.add_job(run, "xpu-ci / plan")
        files = {"plan.json": msgspec.json.encode(run.plan), "base.txt": f"{base or self.base}\n"}
        self.hub.add_artifact(run, f"xpu-ci-plan-{run.attempt}", files)
        return run

    def job(self, run, job_id, failures=None, conclusion="success"):
        """A test job that ran and uploaded its results."""
        self.hub.add_job(run, f"xpu-ci / {job_id}", conclusion)
        files = stored(replace(job_run(run.plan, job_id, TESTS | (failures or {}), run.attempt), workflow_run=run.id))
        return self.hub.add_artifact(run, f"xpu-ci-result-{job_id}-{run.attempt}", files)

    def dead_job(self, run, job_id, log, conclusion="failure"):
        return self.hub.add_job(run, f"xpu-ci / {job_id}", conclusion, log=log)

    def run(self, failures=None, **options):
        """A whole run."""
        run = self.start(**options)
        for job in run.plan.jobs():
            self.job(run, job.id, failures)
        return run

    def push(self, digit):
        self.pull.head = digit * 40

    def ci(self, *args, event=None, token=None, env=None):
        """Runs a command in this process."""
        variables = self.hub.env(self.folder / "event.json", event, token=token)
        with self._monkeypatch.context() as patch:
            for name, value in {**variables, "GITHUB_STEP_SUMMARY": str(self.summary), **(env or {})}.items():
                patch.setenv(name, value)
            patch.setattr(sys, "argv", ["ci", *map(str, args)])
            patch.setattr("gc.disable", lambda: None)
            with pytest.raises(SystemExit) as ended:
                main()
        done = Done(int(ended.value.code or 0), *self._capsys.readouterr())
        assert "ci/cli/__init__.py" not in done.err.replace("\\", "/"), done.err
        assert self.hub.token not in done.out + done.err
        return done

    def report(self, run, *args, code=0, **options):
        done = self.ci("comment", "--state", "state", *args, event=self.hub.workflow_run_event(run), **options)
        assert done.code == code, done.err
        return done

    def say(self, text, author="maintainer"):
        """Comments on the pull request, and lets the bot hear of it."""
        comment = self.hub.add_comment(self.pull.number, author, text)
        done = self.ci("comment", "--state", "state", event=self.hub.comment_event(comment))
        assert done.code == 0, done.err
        return comment

    @property
    def comment(self):
        [only] = self.hub.bot_comments(self.pull)
        return only.body

    @property
    def verdict(self):
        """The conclusion of the check on the head, or its status while it has none. The commit status agrees."""
        check = self.hub.check(self.pull.head)
        shown = check and (check.conclusion or check.status)
        assert self.hub.status(self.pull.head) == {"in_progress": "pending", "neutral": "success"}.get(shown, shown)
        return shown


@pytest.fixture(scope="session")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    make_repository(folder)
    return folder


@pytest.fixture
def world(repository, tmp_path, monkeypatch, capsys):
    folder = Path(shutil.copytree(repository, tmp_path / "checkout", ignore=shutil.ignore_patterns("hooks")))
    monkeypatch.chdir(folder)
    with FakeGitHub(git_dir=folder) as hub:
        yield World(hub, folder, monkeypatch, capsys)

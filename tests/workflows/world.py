"""Plays GitHub's part: it keeps the repository, starts its workflows, and stores their results."""

import json
import shutil
import subprocess
import sys

import yaml

from tests.workflows.act import ROOT, Act

XPU_CI = f"acme/xpu-ci@{'1' * 40}"


def git(repo, *args):
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "init.defaultBranch=main"]
    return subprocess.check_output(["git", "-C", repo, *identity, *map(str, args)], text=True).strip()


def commit(repo, files):
    for name, text in files.items():
        (repo / name).parent.mkdir(parents=True, exist_ok=True)
        (repo / name).write_text(text, encoding="utf-8")
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--message", f"Edit {next(iter(files))}")
    return git(repo, "rev-parse", "HEAD")


def expect(jobs, names, failed=()):
    """act passes when it has skipped everything, so each scene says which jobs must have run."""
    logs = "\n".join(f"--- {name}\n{job.log}" for name, job in jobs.items())
    assert sorted(jobs) == sorted(names), f"{sorted(jobs)}\n{logs}"
    assert [name for name, job in jobs.items() if job.failed] == list(failed), logs


def reported(world, run, pull, conclusion, *words):
    """Reports on the run, checks the verdict, and returns the pull request's only comment."""
    expect(world.report(world.hub.workflow_run_event(run)), ["report"])
    [comment] = world.hub.bot_comments(pull)
    assert world.hub.check(run.head).conclusion == conclusion, comment.body
    assert all(word in comment.body.replace("\\", "") for word in words), comment.body
    return comment


class World:
    def __init__(self, folder, hub, server, files, upstream_files):
        self.folder, self.hub, self.server = folder, hub, server
        self.origin, self.clone, self.upstream = hub.git_dir, folder / "clone", folder / "upstream"
        self.act, self._called = Act(folder / "act"), folder / "xpu-ci"
        self.package = "the-pinned-xpu-ci"  # what the workflows must ask pip for
        self._runs = {}  # by id: the event, the commit, and the outputs of the plan job
        git(folder, "init", "--quiet", "--bare", self.origin)
        git(folder, "init", "--quiet", self.clone)
        git(folder, "init", "--quiet", self.upstream)
        commit(self.upstream, upstream_files)
        commit(self.clone, files)

    def ci(self, *args):
        done = subprocess.run(
            [sys.executable, "-m", "ci", *map(str, args)], cwd=self.clone, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    def merge(self, files, branch="main"):
        """Adds a commit to main, or starts another branch from it with one."""
        git(self.clone, "checkout", "--quiet", "-B", branch)
        commit(self.clone, files)
        git(self.clone, "checkout", "--quiet", "main")
        git(self.clone, "push", "--quiet", self.origin, branch)
        self.main = git(self.clone, "rev-parse", "main")

    def open(self, files, base_branch="main", **details):
        """A new pull request."""
        base = git(self.clone, "rev-parse", base_branch)
        pull = self.hub.add_pull(head=base, base=base, base_branch=base_branch, **details)
        self.push(pull, files)
        return pull

    def push(self, pull, files):
        git(self.clone, "checkout", "--quiet", "--detach", pull.head)
        pull.head = commit(self.clone, files)
        pull.files = git(self.clone, "diff", "--name-only", f"{pull.base}...{pull.head}").split()
        git(self.clone, "checkout", "--quiet", "main")
        git(self.clone, "push", "--quiet", self.origin, f"{pull.head}:refs/pull/{pull.number}/head")

    def test_branch(self, event="push", branch="main", inputs=None, **env):
        head = git(self.clone, "rev-parse", branch)
        run = self.hub.add_run(head=head, event=event)
        payload = {"ref": f"refs/heads/{branch}", "repository": self.hub.workflow_run_event(run)[1]["repository"]}
        return self._start(run, (event, payload | {"inputs": inputs or {}}), head, env)

    def test_pull(self, pull, *, draft=False, **env):
        event = self.hub.pull_request_event(pull)
        event[1]["pull_request"]["draft"] = draft
        return self._start(self.hub.add_run(pull), event, self._merged(pull, f"refs/pull/{pull.number}/merge"), env)

    def test_queued(self, pull):
        merged = self._merged(pull, f"refs/heads/gh-readonly-queue/main/pr-{pull.number}-{self.main}")
        run = self.hub.add_run(pull, queued=merged)
        return self._start(run, self.hub.merge_group_event(run), merged, {})

    def rerun(self, run, wanted):
        """Runs these test jobs, and the jobs after them. As on GitHub, the jobs before them keep their outputs."""
        event, sha, outputs = self._runs[run.id]
        matrix = [entry for entry in json.loads(outputs["matrix"])["include"] if entry["id"] in wanted]
        kept = outputs | {"matrix": json.dumps({"include": matrix}), "count": len(matrix), "has-build": ""}
        workflow = _workflow(self._test_workflow())
        lines = "\n".join(f"{name}={value}" for name, value in kept.items())
        workflow["jobs"]["plan"]["steps"] = [{"id": "plan", "run": f"cat >> \"$GITHUB_OUTPUT\" <<'END'\n{lines}\nEND"}]
        jobs = self._act("xpu-ci.yml", event, sha, run, {}, replaced=workflow)
        del jobs["plan"]
        return self._finish(run, jobs)

    def report(self, event):
        """Runs the report workflow, which must succeed whatever the verdict is."""
        shutil.rmtree(self.artifacts(None), ignore_errors=True)  # each report is a run of its own
        jobs = self._act("xpu-ci-report.yml", event, self.main, None, {})
        assert not any(job.failed for job in jobs.values()), jobs["report"].log
        return jobs

    def artifacts(self, run):
        return self.folder / "artifacts" / str(run.id if run else "report")

    def _merged(self, pull, ref):
        git(self.clone, "checkout", "--quiet", "--detach", pull.base_branch)
        git(self.clone, "merge", "--quiet", "--no-ff", "--no-edit", pull.head)
        merged = git(self.clone, "rev-parse", "HEAD")
        git(self.clone, "push", "--quiet", "--force", self.origin, f"HEAD:{ref}")
        git(self.clone, "checkout", "--quiet", "main")
        return merged

    def _start(self, run, event, sha, env):
        jobs = self._act("xpu-ci.yml", event, sha, run, env)
        self._runs[run.id] = event, sha, jobs["plan"].outputs if "plan" in jobs else {}
        return run, self._finish(run, jobs)

    def _finish(self, run, jobs):
        for name, job in jobs.items():
            self.hub.add_job(run, f"test / {name}", "failure" if job.failed else "success", log=job.log)
        for folder in sorted(self.artifacts(run).iterdir()):
            if folder.name not in [artifact.name for artifact in run.artifacts]:
                self.hub.add_artifact(run, folder.name, folder)
        self.hub.finish(run, None if jobs else "skipped")
        return jobs

    def _act(self, caller, event, sha, run, env, replaced=None):
        """The token has the permissions that the caller grants to the event's test, record or report job."""
        job = "report" if not run else "test" if event[0] in ("pull_request", "merge_group") else "record"
        token = f"job-token-{job}"
        self.hub.tokens[token] = _workflow(self.clone / ".github/workflows" / caller)["jobs"][job]["permissions"]
        shutil.copytree(ROOT / ".github/workflows", self._called / ".github/workflows", dirs_exist_ok=True)
        if replaced:
            self._test_workflow().write_text(yaml.safe_dump(replaced), encoding="utf-8")
        self.artifacts(run).mkdir(parents=True, exist_ok=True)
        env = {
            "GITHUB_API_URL": self.hub.url,
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_REPOSITORY": self.hub.repository,
            "GITHUB_RUN_ID": run.id if run else 1,
            "GITHUB_RUN_ATTEMPT": run.attempt if run else 1,
            "SHA_REF": sha,
            "E2E_ORIGIN": self.origin,
            "E2E_PACKAGE": self.package,
            "E2E_STORE": self.artifacts(run),
            "E2E_UPSTREAM": self.upstream,
            "GIT_CONFIG_COUNT": 1,
            "GIT_CONFIG_KEY_0": f"url.{self.upstream}.insteadOf",
            "GIT_CONFIG_VALUE_0": "https://github.com/pytorch/pytorch",
            **env,
        }
        jobs = self.act.run(self.clone / ".github/workflows" / caller, event, token, env, {XPU_CI: self._called})
        git(self.clone, "checkout", "--quiet", ".")
        return jobs

    def _test_workflow(self):
        copy = self.clone / ".github/workflows/_xpu-ci-test.yml"
        return copy if copy.exists() else self._called / ".github/workflows/test.yml"


def _workflow(path):
    workflow = yaml.safe_load(path.read_text(encoding="utf-8"))
    return {"on" if key is True else key: value for key, value in workflow.items()}

"""Plays GitHub's part: it keeps the repository, starts the workflows that `ci init` wrote, and stores their results."""

import json
import re
import shutil
import subprocess
import sys

import yaml

from tests.workflows import project
from tests.workflows.act import ROOT, Act

XPU_CI = f"acme/xpu-ci@{'1' * 40}"
PACKAGE = "the-pinned-xpu-ci"  # act has no `job.workflow_sha`, so the callers name the package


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


class World:
    def __init__(self, folder, hub, server):
        self.folder, self.hub, self.server = folder, hub, server
        self.origin, self.clone, self.upstream = hub.git_dir, folder / "clone", folder / "upstream"
        self.act = Act(folder / "act")
        self._runs = {}  # by id: the event, the commit, and the outputs of the plan job
        git(folder, "init", "--quiet", "--bare", self.origin)
        git(folder, "init", "--quiet", self.clone)
        git(folder, "init", "--quiet", self.upstream)
        commit(self.upstream, {"test/test_loader.py": project.UPSTREAM})
        commit(self.clone, project.FILES)
        self.ci("init", "--uses", XPU_CI)
        with (self.clone / ".github/workflows/xpu-ci.yml").open("a") as caller:
            caller.write(_documented_blame_job())
        callers = {path.relative_to(self.clone): path.read_text() for path in self.clone.glob(".github/workflows/*")}
        self.merge(
            {name: text.replace("with:\n", f"with:\n      package: {PACKAGE}\n") for name, text in callers.items()}
        )

    def ci(self, *args):
        done = subprocess.run(
            [sys.executable, "-m", "ci", *map(str, args)], cwd=self.clone, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr

    def merge(self, files):
        """Adds a commit to main."""
        self.main = commit(self.clone, files)
        git(self.clone, "push", "--quiet", self.origin, "main")

    def open(self, files, **details):
        """A new pull request."""
        pull = self.hub.add_pull(head=self.main, base=self.main, **details)
        self.push(pull, files)
        return pull

    def push(self, pull, files):
        git(self.clone, "checkout", "--quiet", "--detach", pull.head)
        pull.head = commit(self.clone, files)
        pull.files = git(self.clone, "diff", "--name-only", f"{self.main}...{pull.head}").split()
        git(self.clone, "checkout", "--quiet", "main")
        git(self.clone, "push", "--quiet", self.origin, f"{pull.head}:refs/pull/{pull.number}/head")

    def test_main(self, event="push", **env):
        run = self.hub.add_run(head=self.main, event=event)
        payload = {"ref": "refs/heads/main", "repository": self.hub.workflow_run_event(run)[1]["repository"]}
        return self._start(run, (event, payload), self.main, env)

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
        workflow = _workflow("test.yml")
        lines = "\n".join(f"{name}={value}" for name, value in kept.items())
        workflow["jobs"]["plan"]["steps"] = [{"id": "plan", "run": f"cat >> \"$GITHUB_OUTPUT\" <<'END'\n{lines}\nEND"}]
        jobs = self._act("xpu-ci.yml", event, sha, run, {}, replaced=workflow)
        del jobs["plan"]
        return self._finish(run, jobs)

    def report(self, event):
        """Runs the report workflow, which must succeed whatever the verdict is."""
        jobs = self._act("xpu-ci-report.yml", event, self.main, None, {})
        assert not any(job.failed for job in jobs.values()), jobs["report"].log
        return jobs

    def artifacts(self, run):
        return self.folder / "artifacts" / str(run.id if run else "report")

    def _merged(self, pull, ref):
        git(self.clone, "checkout", "--quiet", "--detach", self.main)
        git(self.clone, "merge", "--quiet", "--no-ff", "--no-edit", pull.head)
        merged = git(self.clone, "rev-parse", "HEAD")
        git(self.clone, "push", "--quiet", "--force", self.origin, f"HEAD:{ref}")
        git(self.clone, "checkout", "--quiet", "main")
        return merged

    def _start(self, run, event, sha, env):
        jobs = self._act("xpu-ci.yml", event, sha, run, env)
        self._runs[run.id] = event, sha, jobs["plan"].outputs if jobs else {}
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
        """The token has just the permissions that the event's plan, record or report job asks for."""
        rights = "record.yml" if event[0] in ("push", "schedule") else "test.yml" if run else "report.yml"
        token = f"job-token-{rights}"
        self.hub.tokens[token] = next(iter(_workflow(rights)["jobs"].values()))["permissions"]
        called = self.folder / "xpu-ci"
        shutil.copytree(ROOT / ".github" / "workflows", called / ".github" / "workflows", dirs_exist_ok=True)
        if replaced:
            (called / ".github" / "workflows" / "test.yml").write_text(yaml.safe_dump(replaced), encoding="utf-8")
        self.artifacts(run).mkdir(parents=True, exist_ok=True)
        env = {
            "GITHUB_API_URL": self.hub.url,
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_REPOSITORY": self.hub.repository,
            "GITHUB_RUN_ID": run.id if run else 1,
            "GITHUB_RUN_ATTEMPT": run.attempt if run else 1,
            "SHA_REF": sha,
            "E2E_ORIGIN": self.origin,
            "E2E_PACKAGE": PACKAGE,
            "E2E_STORE": self.artifacts(run),
            "E2E_UPSTREAM": self.upstream,
            **env,
        }
        return self.act.run(self.clone / ".github" / "workflows" / caller, event, token, env, {XPU_CI: called})


def _documented_blame_job():
    job = re.search(
        r"^  blame:\n(?:    .*\n)+", (ROOT / "docs/how-to/find-a-bad-commit.md").read_text(encoding="utf-8"), re.M
    )[0]
    return job.replace("OWNER", "acme").replace("COMMIT", XPU_CI.partition("@")[2])


def _workflow(name):
    workflow = yaml.safe_load((ROOT / ".github" / "workflows" / name).read_text(encoding="utf-8"))
    return {"on" if key is True else key: value for key, value in workflow.items()}

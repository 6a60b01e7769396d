"""What the fake remembers, and how a test sets it up."""

import io
import itertools
import zipfile
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta, timezone
from pathlib import Path

BOT = "github-actions[bot]"
FAILED = ("failure", "cancelled", "timed_out")


@dataclass
class Issue:
    number: int
    title: str
    body: str | None
    author: str
    labels: list[str]
    created: str
    state: str = "open"
    state_reason: str | None = None
    locked: bool = False


@dataclass(kw_only=True)
class Pull(Issue):
    head: str
    base: str
    branch: str
    base_branch: str
    repository: str  # of the head
    files: list  # a path, or the old and the new path of a moved file
    merged: bool = False


@dataclass
class Comment:
    id: int
    number: int
    author: str
    body: str
    created: str
    updated: str
    reactions: list[str] = field(default_factory=list)


@dataclass
class Job:
    id: int
    name: str
    conclusion: str
    log: str | None  # None for a runner that vanished
    attempt: int
    started: str
    runner: str
    annotations: tuple[str, ...] = ()


@dataclass
class Artifact:
    id: int
    name: str
    data: bytes
    expired: bool = False


@dataclass
class Run:
    id: int
    event: str
    head: str
    branch: str
    repository: str
    created: str
    workflow: int = 1
    inputs: dict | None = None  # of a dispatch
    attempt: int = 1
    status: str = "completed"
    ended: str | None = None  # the conclusion, where it does not follow from the jobs
    jobs: list[Job] = field(default_factory=list)
    artifacts: list[Artifact] = field(default_factory=list)

    @property
    def conclusion(self):
        failed = any(job.conclusion in FAILED for job in self.jobs if job.attempt == self.attempt)
        return None if self.status != "completed" else self.ended or ("failure" if failed else "success")


@dataclass
class Check:
    id: int
    head_sha: str
    name: str
    started: str
    status: str = "queued"
    conclusion: str | None = None
    external_id: str = ""
    details_url: str = ""
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations: list[dict] = field(default_factory=list)


class State:
    """One repository."""

    def __init__(self, repository, git_dir):
        self.repository = repository
        self.git_dir = git_dir
        self.issues = {}  # pull requests too
        self.comments = []
        self.runs = {}
        self.checks = []
        self.statuses = []  # what was sent, with `sha`
        self.lists_checks_as_jobs = False
        self.epoch = datetime(2026, 1, 1, tzinfo=timezone.utc)
        self.reruns = []  # (run id, the names of the jobs)
        self.permissions = {}
        self.contents = {}  # (commit, path) -> bytes, in place of git_dir
        self._ids = itertools.count(1001)
        self._seconds = itertools.count()

    def next_id(self):
        return next(self._ids)

    def now(self):
        """A second passes each time that the clock is read."""
        moment = self.epoch + timedelta(seconds=next(self._seconds))
        return moment.strftime("%Y-%m-%dT%H:%M:%SZ")

    def add_issue(self, title, body="", *, labels=(), author="reporter", state="open", number=None):
        number = number or max(self.issues, default=0) + 1
        self.issues[number] = Issue(number, title, body, author, list(labels), self.now(), state)
        return self.issues[number]

    def add_pull(self, *, head, base, files=(), labels=(), branch=None, base_branch="main", fork=None, number=None):
        number = number or max(self.issues, default=0) + 1
        self.issues[number] = Pull(
            *(number, "A change", "", fork or "author", list(labels), self.now()),
            head=head,
            base=base,
            branch=branch or f"change-{number}",
            base_branch=base_branch,
            repository=f"{fork}/{self.repository.partition('/')[2]}" if fork else self.repository,
            files=list(files),
        )
        return self.issues[number]

    def add_comment(self, number, author, body):
        now = self.now()
        self.comments.append(Comment(self.next_id(), number, author, body, now, now))
        return self.comments[-1]

    def add_run(self, pull=None, *, queued=None, onto=None, head=None, event="push", id=None):
        """A run for a pull request; for its merge-queue commit `queued`, made `onto` another; or for main's `head`."""
        if queued:
            branch = f"gh-readonly-queue/{pull.base_branch}/pr-{pull.number}-{onto or pull.base}"
            place = "merge_group", queued, branch, self.repository
        elif pull:
            place = "pull_request", pull.head, pull.branch, pull.repository
        else:
            place = event, head, "main", self.repository
        run = Run(id or self.next_id(), *place, self.now())
        self.runs[run.id] = run
        return run

    def add_job(self, run, name, conclusion="success", *, log="", runner="runner-1"):
        """A job of the run's current attempt."""
        run.jobs = [job for job in run.jobs if (job.name, job.attempt) != (name, run.attempt)]
        run.jobs.append(Job(self.next_id(), name, conclusion, log, run.attempt, self.now(), runner))
        return run.jobs[-1]

    def add_artifact(self, run, name, files):
        """`files` is a folder, a mapping of names to text or bytes, or the bytes of the download itself."""
        if isinstance(files, Path):
            files = {
                each.relative_to(files).as_posix(): each.read_bytes() for each in files.rglob("*") if each.is_file()
            }
        run.artifacts.append(Artifact(self.next_id(), name, files if isinstance(files, bytes) else _zipped(files)))
        return run.artifacts[-1]

    def time_out(self, run, name):
        """GitHub calls such a job cancelled, and tells why in an annotation only."""
        job = self.add_job(run, name, "cancelled", log="##[error]The operation was canceled.")
        job.annotations = ("The job has exceeded the maximum execution time of 6h0m0s",)
        run.ended = "cancelled"

    def add_check(self, commit, name, conclusion, url=""):
        """A job of another workflow, or another app's check."""
        self.checks.append(Check(self.next_id(), commit, name, self.now(), "completed", conclusion, details_url=url))

    def start_attempt(self, run, names):
        """What "re-run" does. The other jobs are listed again under new ids, with their old times."""
        kept = [job for job in run.jobs if job.attempt == run.attempt and job.name not in names]
        run.attempt, run.status, run.ended = run.attempt + 1, "in_progress", None
        run.jobs += [replace(job, id=self.next_id(), attempt=run.attempt) for job in kept]
        self.reruns.append((run.id, list(names)))

    def finish(self, run, conclusion=None):
        run.status, run.ended = "completed", conclusion

    def bot_comments(self, pull):
        return [each for each in self.comments if each.number == pull.number and each.author == BOT]

    def status(self, commit, context="xpu-ci/verdict"):
        """The state of the commit status that branch protection would look at, or None."""
        own = [each["state"] for each in self.statuses if (each["sha"], each["context"]) == (commit, context)]
        return own[-1] if own else None

    def check(self, commit, name="xpu-ci"):
        """The check run that branch protection would look at, or None."""
        return next((each for each in reversed(self.checks) if (each.head_sha, each.name) == (commit, name)), None)


def _zipped(files):
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return data.getvalue()

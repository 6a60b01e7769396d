"""The parts of GitHub's answers that xpu-ci reads, under GitHub's own field names."""

from datetime import datetime

from msgspec import Struct


class Answer(Struct, frozen=True, kw_only=True):
    """Base of what GitHub sends."""


class User(Answer, frozen=True, kw_only=True):
    """A person or an app."""

    login: str


class Label(Answer, frozen=True, kw_only=True):
    """A label of an issue or a pull request."""

    name: str


class Repository(Answer, frozen=True, kw_only=True):
    """A repository, or a fork of it."""

    full_name: str


class Authored(Answer, frozen=True, kw_only=True):
    """Something that a person or an app wrote."""

    user: User | None = None  # None once the account is deleted
    body: str | None = None
    html_url: str = ""
    created_at: datetime
    updated_at: datetime

    @property
    def author(self) -> str:
        """The login of whoever wrote it, or nothing."""
        return self.user.login if self.user else ""

    @property
    def text(self) -> str:
        """The body, or nothing."""
        return self.body or ""


class Comment(Authored, frozen=True, kw_only=True):
    """A comment in the conversation of an issue or a pull request."""

    id: int


class Issue(Authored, frozen=True, kw_only=True):
    """An issue. GitHub gives a pull request as one too, with `pull_request` set."""

    number: int
    title: str
    state: str  # open or closed
    state_reason: str | None = None
    labels: tuple[Label, ...] = ()
    author_association: str = "NONE"
    closed_at: datetime | None = None
    pull_request: Answer | None = None


class Branch(Answer, frozen=True, kw_only=True):
    """One end of a pull request."""

    ref: str
    sha: str
    repo: Repository | None = None  # None once a fork is deleted


class Pull(Answer, frozen=True, kw_only=True):
    """A pull request."""

    number: int
    state: str
    head: Branch
    base: Branch
    labels: tuple[Label, ...] = ()
    merged_at: datetime | None = None


class ChangedFile(Answer, frozen=True, kw_only=True):
    """One file of a diff."""

    filename: str
    previous_filename: str = ""


class Commit(Answer, frozen=True, kw_only=True):
    """A commit."""

    sha: str


class Comparison(Answer, frozen=True, kw_only=True):
    """What one commit has changed since it left another."""

    merge_base_commit: Commit
    files: tuple[ChangedFile, ...] | None = None


class WorkflowRun(Answer, frozen=True, kw_only=True):
    """A run of a workflow, as of its newest attempt."""

    id: int
    workflow_id: int
    event: str
    head_sha: str
    head_branch: str | None = None
    head_repository: Repository | None = None
    run_attempt: int = 1
    status: str | None = None
    conclusion: str | None = None
    html_url: str


class WorkflowJob(Answer, frozen=True, kw_only=True):
    """One job in one attempt of a run."""

    id: int
    name: str
    run_attempt: int = 1
    conclusion: str | None = None
    started_at: datetime | None = None
    runner_name: str | None = None
    html_url: str | None = None

    @property
    def failed(self) -> bool:
        """Whether "re-run failed jobs" would take it."""
        return self.conclusion in ("failure", "cancelled", "timed_out")


class Artifact(Answer, frozen=True, kw_only=True):
    """A zip file that a job uploaded."""

    id: int
    name: str
    size_in_bytes: int
    expired: bool


class CheckOutput(Answer, frozen=True, kw_only=True):
    """What a check run shows."""

    text: str | None = None


class CheckRun(Answer, frozen=True, kw_only=True):
    """A check on a commit. Only apps can make one."""

    id: int
    status: str
    external_id: str | None = None
    started_at: datetime | None = None
    output: CheckOutput = CheckOutput()

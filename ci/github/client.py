"""The calls that xpu-ci makes to one repository. Each raises `GitHubError` once its retries are spent."""

import functools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal
from urllib.parse import quote

from ci.github.records import (
    Answer,
    Artifact,
    ChangedFile,
    CheckRun,
    Comment,
    Comparison,
    Issue,
    Pull,
    User,
    WorkflowJob,
    WorkflowRun,
)
from ci.github.site import Site
from ci.github.transport import DeniedError, GitHubError, Transport

__all__ = ["Client", "GitHubError"]

MAX_PULL_FILES = 3000  # GitHub lists no more than these
MAX_COMPARED_FILES = 300
MAX_DOWNLOAD = 1 << 30
MAX_CONTENTS = 16 << 20


class _Permission(Answer, frozen=True, kw_only=True):
    permission: str


class Client:
    """One repository."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._api = Transport(site.api_url, site.token)
        self._repo = f"/repos/{site.repository}"
        self._writers: dict[str, bool] = {}

    @classmethod
    def from_environment(cls, repository: str = "") -> "Client":
        """With GITHUB_TOKEN or GH_TOKEN, on GITHUB_API_URL, for `repository` or else GITHUB_REPOSITORY."""
        return cls(Site.from_environment(repository))

    @functools.cached_property
    def token_owner(self) -> str:
        """The login of the person whose token it is; empty for an app's, such as a workflow's."""
        try:
            return self._api.get("/user", User).login
        except DeniedError:
            return ""

    def issues(self, labels: Sequence[str] = (), state: Literal["open", "closed", "all"] = "open") -> list[Issue]:
        """The issues that have all of `labels`, newest first, without pull requests."""
        query = {"state": state} | ({"labels": ",".join(labels)} if labels else {})
        return [each for each in self._api.get_all(f"{self._repo}/issues", Issue, **query) if not each.pull_request]

    def issue(self, number: int) -> Issue:
        """One issue or pull request."""
        return self._api.get(f"{self._repo}/issues/{number}", Issue)

    def create_issue(self, title: str, body: str, labels: Sequence[str] = ()) -> Issue:
        """Opens an issue, once even where an answer is lost."""
        fields = {"title": title, "body": body, "labels": list(labels)}

        def landed() -> Issue | None:
            newest = self._api.get(f"{self._repo}/issues", list[Issue], per_page="100")
            return next((each for each in newest if _same(each.title, title) and _same(each.text, body)), None)

        return self._api.once(lambda: self._api.send("POST", f"{self._repo}/issues", Issue, fields), landed)

    def edit_issue(
        self,
        number: int,
        *,
        title: str | None = None,
        body: str | None = None,
        state: Literal["open", "closed"] | None = None,
        labels: Sequence[str] | None = None,
    ) -> Issue:
        """Changes what is given, and leaves the rest."""
        given = {"title": title, "body": body, "state": state, "labels": None if labels is None else list(labels)}
        fields = {key: value for key, value in given.items() if value is not None}
        return self._api.retrying(lambda: self._api.send("PATCH", f"{self._repo}/issues/{number}", Issue, fields))

    def comments(self, number: int) -> list[Comment]:
        """The conversation of an issue or a pull request, oldest first."""
        return self._api.get_all(f"{self._repo}/issues/{number}/comments", Comment)

    def put_comment(self, number: int, write: Callable[[list[Comment]], tuple[Comment | None, str] | None]) -> bool:
        """Creates or edits a comment. Each try reads the conversation afresh, so that none makes a second one.

        `write` gets the conversation, and gives the comment to edit, if any, and the text; or None to do nothing.
        """

        def attempt() -> bool:
            if (wanted := write(self.comments(number))) is None:
                return False
            old, text = wanted
            if old is None:
                self._api.send("POST", f"{self._repo}/issues/{number}/comments", Comment, {"body": text})
            elif not _same(old.text, text):
                self._api.send("PATCH", f"{self._repo}/issues/comments/{old.id}", Comment, {"body": text})
            return True

        return self._api.retrying(attempt)

    def delete_comment(self, comment: int) -> None:
        """Removes a comment."""
        self._api.retrying(lambda: self._api.send("DELETE", f"{self._repo}/issues/comments/{comment}", Answer))

    def react(self, comment: int, content: Literal["+1", "confused"]) -> None:
        """Puts a reaction on a comment. GitHub keeps one of each kind."""
        path = f"{self._repo}/issues/comments/{comment}/reactions"
        self._api.retrying(lambda: self._api.send("POST", path, Answer, {"content": content}))

    def can_write(self, login: str) -> bool:
        """Whether a user has write access now."""
        if login not in self._writers:
            try:
                answer = self._api.get(f"{self._repo}/collaborators/{quote(login, safe='')}/permission", _Permission)
                self._writers[login] = answer.permission in ("write", "admin")
            except GitHubError as error:
                if error.status != 404:
                    raise
                self._writers[login] = False
        return self._writers[login]

    def pull(self, number: int) -> Pull:
        """One pull request."""
        return self._api.get(f"{self._repo}/pulls/{number}", Pull)

    def pulls_from(self, repository: str, branch: str) -> list[Pull]:
        """The open and closed pull requests from a branch of this repository or of a fork, newest first."""
        head = f"{repository.partition('/')[0]}:{branch}"
        return [
            pull
            for pull in self._api.get_all(f"{self._repo}/pulls", Pull, head=head, state="all")
            if pull.head.ref == branch and pull.head.repo and pull.head.repo.full_name == repository
        ]

    def pull_files(self, number: int) -> list[str] | None:
        """The paths that a pull request changes, with both names of a moved file. None where GitHub cut the list."""
        return _paths(self._api.get_all(f"{self._repo}/pulls/{number}/files", ChangedFile), MAX_PULL_FILES)

    def compare(self, base: str, head: str) -> tuple[str, list[str] | None]:
        """Where `head` left `base`, and the paths that it has changed since; None where GitHub cut that list."""
        answer = self._api.get(f"{self._repo}/compare/{quote(base)}...{quote(head)}", Comparison, per_page="1")
        return answer.merge_base_commit.sha, None if answer.files is None else _paths(answer.files, MAX_COMPARED_FILES)

    def contents(self, path: str, commit: str) -> bytes | None:
        """A file at a commit, which may be a fork's, or None where there is no such file."""
        with tempfile.TemporaryDirectory() as folder:
            file, address = Path(folder, "file"), f"{self._repo}/contents/{quote(path)}?ref={quote(commit)}"
            try:
                self._api.download(address, file, MAX_CONTENTS, accept="application/vnd.github.raw+json")
            except GitHubError as error:
                if error.status != 404:
                    raise
                return None
            return file.read_bytes()

    def run(self, run: int) -> WorkflowRun:
        """A workflow run as it is now."""
        return self._api.get(f"{self._repo}/actions/runs/{run}", WorkflowRun)

    def runs_of(self, workflow: int, commit: str) -> list[WorkflowRun]:
        """The runs of one workflow for a commit."""
        path = f"{self._repo}/actions/workflows/{workflow}/runs"
        return self._api.get_all(path, WorkflowRun, "workflow_runs", head_sha=commit)

    def jobs(self, run: int) -> list[WorkflowJob]:
        """The jobs of every attempt of a run."""
        return self._api.get_all(f"{self._repo}/actions/runs/{run}/jobs", WorkflowJob, "jobs", filter="all")

    def artifacts(self, run: int) -> list[Artifact]:
        """The artifacts of every attempt of a run."""
        return self._api.get_all(f"{self._repo}/actions/runs/{run}/artifacts", Artifact, "artifacts")

    def download_artifact(self, artifact: int, to: Path) -> None:
        """Saves an artifact's zip file."""
        self._api.download(f"{self._repo}/actions/artifacts/{artifact}/zip", to, MAX_DOWNLOAD)

    def download_log(self, job: int, to: Path) -> None:
        """Saves a job's log."""
        self._api.download(f"{self._repo}/actions/jobs/{job}/logs", to, MAX_DOWNLOAD)

    def rerun(self, run: WorkflowRun, what: Literal["failed", "all"] | WorkflowJob) -> None:
        """Starts one new attempt: of the failed jobs, of all jobs, or of one."""
        if isinstance(what, WorkflowJob):
            path = f"{self._repo}/actions/jobs/{what.id}/rerun"
        else:
            path = f"{self._repo}/actions/runs/{run.id}/{'rerun' if what == 'all' else 'rerun-failed-jobs'}"
        self._api.once(
            lambda: self._api.send("POST", path, Answer, {}),
            lambda: Answer() if self.run(run.id).run_attempt > run.run_attempt else None,
        )

    def check_runs(self, commit: str, name: str) -> list[CheckRun]:
        """Every check run of this name on a commit, oldest first."""
        path = f"{self._repo}/commits/{commit}/check-runs"
        found = self._api.get_all(path, CheckRun, "check_runs", check_name=name, filter="all")
        return sorted(found, key=lambda check: check.id)

    def put_check_run(
        self, commit: str, name: str, key: str, fields: Mapping[str, object], completing: CheckRun | None = None
    ) -> CheckRun:
        """Creates a check run, or updates one. `key` is unique to this write, as a repeat would double annotations."""
        body = {"name": name, "external_id": key, **fields}

        def write() -> CheckRun:
            if completing:
                return self._api.send("PATCH", f"{self._repo}/check-runs/{completing.id}", CheckRun, body)
            return self._api.send("POST", f"{self._repo}/check-runs", CheckRun, body | {"head_sha": commit})

        return self._api.once(
            write, lambda: next((each for each in self.check_runs(commit, name) if each.external_id == key), None)
        )


def _paths(files: Sequence[ChangedFile], cap: int) -> list[str] | None:
    names = (name for file in files for name in (file.filename, file.previous_filename) if name)
    return list(dict.fromkeys(names)) if len(files) < cap else None


def _same(stored: str, sent: str) -> bool:
    """GitHub trims text, and its editor changes line ends."""
    return stored.replace("\r\n", "\n").strip() == sent.replace("\r\n", "\n").strip()

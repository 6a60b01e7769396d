"""The calls that xpu-ci makes to one repository, through PyGithub. Each raises `GitHubError` after its retries."""

import datetime
import functools
import io
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import IO, Any, Literal, TypeVar
from urllib.parse import quote

import github
import requests
from github.Artifact import Artifact
from github.CheckRun import CheckRun
from github.File import File
from github.Issue import Issue
from github.IssueComment import IssueComment
from github.PullRequest import PullRequest
from github.WorkflowJob import WorkflowJob
from github.WorkflowRun import WorkflowRun

from ci import __version__
from ci.github.retry import DeniedError, GitHubError, TransientError, retrying
from ci.github.site import Site

MAX_PULL_FILES = 3000  # GitHub lists no more than these
MAX_COMPARED_FILES = 300
MAX_DOWNLOAD = 1 << 30
MAX_CONTENTS = 16 << 20
TIMEOUT = 60

T = TypeVar("T")


class Client:
    """One repository. PyGithub fetches lazily, so what a method returns is fetched whole, inside the retries."""

    def __init__(self, site: Site) -> None:
        self.site = site
        self._github = github.Github(
            auth=github.Auth.Token(site.token) if site.token else None,
            base_url=site.api_url,
            timeout=TIMEOUT,
            user_agent=f"xpu-ci/{__version__}",
            per_page=100,
            retry=None,  # PyGithub's own would repeat a POST that has landed
            seconds_between_requests=0,
            seconds_between_writes=0,
            lazy=True,
        )
        self.repo = self._github.get_repo(site.repository)
        self.can_write = functools.cache(self._can_write)

    def call(self, action: Callable[[], T], landed: Callable[[], T | None] = lambda: None) -> T:
        """Makes a PyGithub call with retries. A write that is not safe to repeat gives `landed`, which looks for it."""
        return retrying(self.site, action, landed)

    def fetch(self, pages: Iterable[T]) -> list[T]:
        """Fetches every page of a list."""
        return self.call(lambda: list(pages))

    @functools.cached_property
    def token_owner(self) -> str:
        """The login of the person whose token it is; empty for an app's, such as a workflow's."""
        try:
            return self.call(lambda: self._github.get_user().login)
        except DeniedError:
            return ""

    def _can_write(self, login: str) -> bool:
        return self._unless_absent(lambda: self.repo.get_collaborator_permission(login)) in ("write", "admin")

    def issues(self, **filters: Any) -> list[Issue]:
        """The issues that match GitHub's filters, newest first, without pull requests."""
        return [each for each in self.fetch(self.repo.get_issues(**filters)) if not is_pull(each)]

    def issue(self, number: int) -> Issue:
        """One issue or pull request."""
        return self.call(self.repo.get_issue(number).complete)

    def create_issue(self, title: str, body: str) -> Issue:
        """Opens an issue, once even where an answer is lost."""
        return self.call(
            lambda: self.repo.create_issue(title, body),
            lambda: next((each for each in self.repo.get_issues().get_page(0) if has_text(each, body)), None),
        )

    def comments(self, number: int) -> list[IssueComment]:
        """The conversation of an issue or a pull request, oldest first."""
        return self.fetch(self.repo.get_issue(number).get_comments())

    def pull(self, number: int) -> PullRequest:
        """One pull request."""
        return self.call(self.repo.get_pull(number).complete)

    def pulls_from(self, repository: str, branch: str) -> list[PullRequest]:
        """The open and closed pull requests from a branch of this repository or of a fork, newest first."""
        pulls = self.fetch(self.repo.get_pulls(head=f"{repository.partition('/')[0]}:{branch}", state="all"))
        return [each for each in pulls if each.head.ref == branch and head_repository(each) == repository]

    def pull_files(self, pull: PullRequest) -> list[str] | None:
        """The paths that a pull request changes, with both names of a moved file. None where GitHub cut the list."""
        return _paths(self.fetch(pull.get_files()), MAX_PULL_FILES)

    def compare(self, base: str, head: str) -> tuple[str, list[str] | None]:
        """Where `head` left `base`, and the paths that it has changed since; None where GitHub cut that list."""
        found = self.call(self.repo.compare(base, head, comparison_commits_per_page=1).complete)
        return found.merge_base_commit.sha, None if found.files is None else _paths(found.files, MAX_COMPARED_FILES)

    def contents(self, path: str, commit: str) -> bytes | None:
        """A file at a commit, which may be a fork's, or None where there is no such file."""
        address, data = f"contents/{quote(path)}?ref={quote(commit)}", io.BytesIO()
        found = self._unless_absent(lambda: self._save(address, data, MAX_CONTENTS, "application/vnd.github.raw+json"))
        return None if found is None else data.getvalue()

    def run(self, run: int) -> WorkflowRun:
        """A workflow run as it is now."""
        return self.call(self.repo.get_workflow_run(run).complete)

    def download(self, item: Artifact | WorkflowJob, to: IO[bytes]) -> None:
        """Saves an artifact's zip file, or a job's log."""
        address = f"artifacts/{item.id}/zip" if isinstance(item, Artifact) else f"jobs/{item.id}/logs"
        self.call(lambda: self._save(f"actions/{address}", to, MAX_DOWNLOAD, "application/vnd.github+json"))

    def rerun(self, run: WorkflowRun, what: Literal["failed", "all"] | WorkflowJob) -> None:
        """Starts one new attempt: of the failed jobs, of all jobs, or of one. PyGithub's own methods hide errors."""
        of_run = f"{run.url}/{'rerun' if what == 'all' else 'rerun-failed-jobs'}"
        address = f"{what.url}/rerun" if isinstance(what, WorkflowJob) else of_run
        self.call(
            lambda: bool(self._github.requester.requestJsonAndCheck("POST", address, input={})),
            lambda: self.run(run.id).run_attempt > run.run_attempt,
        )

    def recent_runs(self, workflow_file: str, days: int, **filters: Any) -> list[WorkflowRun]:
        """The runs of a workflow that began in the last `days`, newest first. GitHub lists at most 1,000."""
        since = datetime.datetime.now(datetime.timezone.utc).date() - datetime.timedelta(days)
        return self.fetch(self.repo.get_workflow(workflow_file).get_runs(created=f">={since}", **filters))

    def timed_out(self, job: WorkflowJob) -> bool:
        """Whether GitHub ended a job at a time limit. Only an annotation tells that from a person's cancellation."""
        notes = self.fetch(self.repo.get_check_run(int(job.check_run_url.rpartition("/")[2])).get_annotations())
        return any("exceeded the maximum execution time" in (each.message or "") for each in notes)

    def check_runs(self, commit: str, **filters: Any) -> list[CheckRun]:
        """Every check run on a commit that matches GitHub's filters, oldest first."""
        found = self.fetch(self.repo.get_commit(commit).get_check_runs(filter="all", **filters))
        return sorted(found, key=lambda check: check.id)

    def put_check_run(
        self, commit: str, name: str, key: str, fields: Mapping[str, Any], completing: CheckRun | None
    ) -> None:
        """Creates a check run, or updates one. `key` is unique to this write, as a repeat would double annotations."""
        write = completing.edit if completing else functools.partial(self.repo.create_check_run, head_sha=commit)
        self.call(
            lambda: bool(write(name=name, external_id=key, **fields)),
            lambda: any(each.external_id == key for each in self.check_runs(commit, check_name=name)),
        )

    def _unless_absent(self, action: Callable[[], T]) -> T | None:
        try:
            return self.call(action)
        except GitHubError as error:
            if error.status != 404:
                raise
            return None

    def _save(self, address: str, to: IO[bytes], limit: int, accept: str) -> int:
        """Streams a download, which PyGithub cannot. requests drops the token at a redirect to another host."""
        url = f"{self.site.api_url}/repos/{self.site.repository}/{address}"
        with requests.get(url, headers={"Accept": accept}, auth=self._sign, stream=True, timeout=TIMEOUT) as answer:
            if answer.history and answer.status_code in (401, 403):
                raise TransientError(address, "the address of the download has expired", answer.status_code)
            if answer.status_code != 200:
                data = answer.json() if "json" in answer.headers.get("content-type", "") else None
                raise github.GithubException(answer.status_code, data, dict(answer.headers.lower_items()))
            to.seek(0)
            for block in answer.iter_content(1 << 20):
                if to.tell() + len(block) > limit:
                    raise GitHubError(address, f"the download is over the limit of {limit >> 20:,} MB")
                to.write(block)
        return to.truncate()

    def _sign(self, request: requests.PreparedRequest) -> requests.PreparedRequest:
        if self.site.token:
            request.headers["Authorization"] = f"token {self.site.token}"
        return request


def author(item: Issue | IssueComment) -> str:
    """The login of whoever wrote it; empty once the account is deleted."""
    return item.user.login if item.user else ""


def text_of(item: Issue | IssueComment) -> str:
    """The body, which GitHub gives as null when it is empty."""
    return item.body or ""


def has_text(item: Issue | IssueComment, text: str) -> bool:
    """Whether the body is `text`. GitHub trims it, and its editor changes line ends."""
    return text_of(item).split() == text.split()


def is_pull(issue: Issue) -> bool:
    """Whether a listed issue is a pull request. Asking PyGithub for `pull_request` costs a request for each issue."""
    return issue.html_url.endswith(f"/pull/{issue.number}")


def head_repository(pull: PullRequest) -> str:
    """The `owner/name` that a pull request comes from; empty once that fork is deleted."""
    return pull.head.repo.full_name if pull.head.repo else ""


def has_failed(job: WorkflowJob) -> bool:
    """Whether "Re-run failed jobs" would take the job."""
    return job.conclusion in ("failure", "cancelled", "timed_out")


def _paths(files: Sequence[File], cap: int) -> list[str] | None:
    names = (name for file in files for name in (file.filename, file.previous_filename) if name)
    return list(dict.fromkeys(names)) if len(files) < cap else None

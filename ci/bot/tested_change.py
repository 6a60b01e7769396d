"""Establishes, from GitHub's API and the checkout alone, which change a run tested."""

import functools
import re
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from github.PullRequest import PullRequest
from github.WorkflowRun import WorkflowRun

from ci.git import commands as git
from ci.github.client import Client
from ci.github.retry import GitHubError

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d+)-([0-9a-f]{40,64})")


@dataclass
class TestedChange:
    """A pull request, at one commit or in the merge queue."""

    client: Client
    pull: PullRequest
    head: str  # the commit that gets the check
    queued_onto: str = ""  # in a merge queue, the commit that it was put on top of
    twins: Sequence[PullRequest] = ()  # the same commit, proposed for other base branches
    warnings: list[str] = field(default_factory=list)
    _verified_base: str = ""

    def verify_base(self, commit: str) -> None:
        """Takes what the plan job says it was merged onto as the base, if that is on the base branch."""
        if self.queued_onto or not commit:
            return
        for pull in sorted([self.pull, *self.twins], key=lambda pull: pull.base.sha != commit):
            if _COMMIT.fullmatch(commit) and self._last_shared(commit, pull.base.ref) == commit:
                self.pull, self._verified_base = pull, commit
                return
        self.warnings.append(f"the run's base commit is not on {self.pull.base.ref}, so the pull request's is used")

    @property
    def is_current(self) -> bool:
        """Whether no later push has replaced it."""
        return bool(self.queued_onto) or self.head == self.pull.head.sha

    @property
    def labels(self) -> list[str]:
        """The labels that the pull request has now."""
        return [label.name for label in self.pull.labels]

    @functools.cached_property
    def base(self) -> str:
        """The commit of the base branch that the change was tested on."""
        if self.queued_onto:
            # Entries ahead in the queue have no recorded run, so they count as part of the change.
            return self._last_shared(self.queued_onto, self.pull.base.ref) or self.queued_onto
        return self._verified_base or self.pull.base.sha

    @functools.cached_property
    def changed(self) -> list[str] | None:
        """The changed files, or None where GitHub does not give them all."""
        try:
            if self.is_current and self.queued_onto in ("", self.base):
                paths = self.client.pull_files(self.pull)
            else:
                paths = self.client.compare(self.base, self.head)[1]
        except GitHubError as error:
            self.warnings.append(f"the changed files are not known: {error}")
            return None
        if paths is None:
            self.warnings.append("the changed files are not known: GitHub cut the list short")
        return paths or None

    def read_base(self, path: str) -> bytes | None:
        """A file before the change."""
        return self._read(path, self.base)

    def read_head(self, path: str) -> bytes | None:
        """A file as it was tested: the change's version, merged with what the base branch has done to it since."""
        theirs, ours, common = (self._read(path, commit) for commit in (self.head, self.base, self._fork_point))
        if ours == common or theirs is None or ours is None:
            return theirs
        with tempfile.TemporaryDirectory() as folder:
            for name, data in ("ours", ours), ("common", common or b""), ("theirs", theirs):
                Path(folder, name).write_bytes(data)
            return git.git(Path(folder), "merge-file", "-p", "ours", "common", "theirs")

    @functools.cached_property
    def _fork_point(self) -> str:
        return self.client.compare(self.base, self.head)[0]

    def _read(self, path: str, commit: str) -> bytes | None:
        try:
            return git.git(Path.cwd(), "cat-file", "blob", f"{commit}:{path}")
        except git.GitError:
            return self.client.contents(path, commit)

    def _last_shared(self, commit: str, branch: str) -> str:
        """`commit` if it is on the branch, else its nearest ancestor that is; empty if that cannot be told."""
        for ref in f"refs/remotes/origin/{branch}", f"refs/heads/{branch}":
            try:
                git.git(Path.cwd(), "merge-base", "--is-ancestor", commit, ref)
            except git.GitError:
                continue
            return commit
        try:
            return self.client.compare(branch, commit)[0]
        except GitHubError:
            return ""


def change_of(client: Client, run: WorkflowRun) -> TestedChange | None:
    """Finds the pull request of a run, if it has one. The run's own list of them is empty for a fork."""
    if run.event == "merge_group":
        return queued_change(client, run.head_branch or "", run.head_sha)
    if run.event != "pull_request" or not run.head_repository or not run.head_branch:
        return None
    pulls = client.pulls_from(run.head_repository.full_name, run.head_branch)

    def fit(pull: PullRequest) -> tuple[bool, bool]:
        return pull.head.sha == run.head_sha, pull.state == "open"

    best = [pull for pull in pulls if fit(pull) == max(map(fit, pulls))]
    return TestedChange(client, best[0], run.head_sha, twins=best[1:]) if best else None


def queued_change(client: Client, branch: str, head: str) -> TestedChange | None:
    """Finds the pull request of a merge queue's branch, which is named after it and the commit below it."""
    found = _QUEUE_BRANCH.fullmatch(branch)
    return TestedChange(client, client.pull(int(found[1])), head, queued_onto=found[2]) if found else None

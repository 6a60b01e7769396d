"""Establishes, from GitHub's API and the checkout alone, which change a run tested."""

import functools
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from ci.github.client import Client, GitHubError
from ci.github.records import Pull, WorkflowRun
from ci.store import git

_COMMIT = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_QUEUE_BRANCH = re.compile(r"(?:refs/heads/)?gh-readonly-queue/.+/pr-(\d+)-([0-9a-f]{40,64})")


@dataclass
class Subject:
    """A pull request, at one commit or in the merge queue."""

    client: Client
    pull: Pull
    head: str  # the commit that gets the check
    queued_onto: str = ""  # in a merge queue, the commit that it was put on top of
    claimed_base: str = ""  # what the plan job says was the first parent of the merge that it tested
    warnings: list[str] = field(default_factory=list)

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
        branch = self.pull.base.ref
        if self.queued_onto:
            # Entries ahead in the queue have no recorded run, so they count as part of the change.
            return self._last_shared(self.queued_onto) or self.queued_onto
        if _COMMIT.fullmatch(self.claimed_base) and self._last_shared(self.claimed_base) == self.claimed_base:
            return self.claimed_base
        if self.claimed_base:
            self.warnings.append(f"the run names a base commit that is not on {branch}, so GitHub's own is used")
        return self.pull.base.sha

    @functools.cached_property
    def changed(self) -> list[str] | None:
        """The changed files, or None where GitHub does not give them all."""
        try:
            if self.queued_onto == self.base if self.queued_onto else self.is_current:
                paths = self.client.pull_files(self.pull.number)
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

    def _last_shared(self, commit: str) -> str:
        """`commit` if it is on the base branch, else its nearest ancestor that is; empty if that cannot be told."""
        branch = self.pull.base.ref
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


def subject_of(client: Client, run: WorkflowRun) -> Subject | None:
    """None for a run that belongs to no pull request. A run's own list of them is empty for a fork."""
    if run.event == "merge_group":
        return queued_subject(client, run.head_branch or "", run.head_sha)
    if run.event != "pull_request" or not run.head_repository or not run.head_branch:
        return None
    pulls = client.pulls_from(run.head_repository.full_name, run.head_branch)
    named = {each.number for each in run.pull_requests or ()}
    pull = max(
        pulls,
        key=lambda pull: (pull.head.sha == run.head_sha, pull.state == "open", pull.number in named),
        default=None,
    )
    return pull and Subject(client, pull, run.head_sha)


def queued_subject(client: Client, branch: str, head: str) -> Subject | None:
    """GitHub names a queue's branch after the pull request and the commit below it."""
    found = _QUEUE_BRANCH.fullmatch(branch)
    return Subject(client, client.pull(int(found[1])), head, queued_onto=found[2]) if found else None

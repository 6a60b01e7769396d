"""Asks GitHub for the issues that hold known failures, and whether those that entries cite are closed."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ci.formats.cases import Issue
from ci.github import records
from ci.github.client import Client


def labelled_issues(client: Client, labels: Iterable[str]) -> list[Issue]:
    """The open issues that have any of `labels`, oldest first."""
    found = {issue.number: issue for label in labels for issue in client.issues([label])}
    return [as_issue(found[number]) for number in sorted(found)]


def as_issue(issue: records.Issue) -> Issue:
    """The parts of GitHub's answer that known failures need."""
    return Issue(
        number=issue.number,
        title=issue.title,
        body=issue.text,
        url=issue.html_url,
        labels=tuple(label.name for label in issue.labels),
        created=issue.created_at.date(),
    )


def cited_issue(client: Client, link: str) -> tuple[str, int] | None:
    """The repository and number of the issue that a link names, if it is on the client's host."""
    repository = r"[\w-]+/\w[\w.-]*"
    short = re.fullmatch(rf"({repository})?#(\d{{1,9}})", link)
    host = re.escape(client.site.server_url)
    found = short or re.fullmatch(rf"{host}/({repository})/issues/(\d{{1,9}})(?:[/?#].*)?", link, re.IGNORECASE)
    return (found[1] or client.site.repository, int(found[2])) if found else None


def is_closed(client: Client, repository: str, number: int) -> bool:
    """Whether an issue is closed. A pull request is background, not a promise of a fix, and never counts."""
    owner = client if repository == client.site.repository else Client(replace(client.site, repository=repository))
    issue = owner.issue(number)
    return issue.state == "closed" and not issue.pull_request

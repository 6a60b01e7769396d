"""Asks GitHub for the issues that hold known failures, and whether those that entries cite are closed."""

import re
from collections.abc import Iterable
from dataclasses import replace

import github.Issue

from ci.formats.cases import Issue
from ci.github.client import Client, is_pull, text_of
from ci.github.retry import GitHubError


def labelled_issues(client: Client, labels: Iterable[str]) -> list[Issue]:
    """The open issues that have any of `labels`, oldest first."""
    found = {issue.number: issue for label in labels for issue in client.issues(labels=[label])}
    return [as_issue(found[number]) for number in sorted(found)]


def as_issue(issue: github.Issue.Issue) -> Issue:
    """The parts of GitHub's answer that known failures need."""
    return Issue(
        number=issue.number,
        title=issue.title,
        body=text_of(issue),
        url=issue.html_url,
        labels=tuple(label.name for label in issue.labels),
        created=issue.created_at.date(),
    )


def closed_links(client: Client, links: Iterable[str]) -> set[str]:
    """Those of `links` that name a closed issue on the client's host. No other host is asked."""
    cited = {link: issue for link in links if (issue := _cited(client, link))}
    closed = {issue for issue in sorted(set(cited.values())) if _is_closed(client, *issue)}
    return {link for link, issue in cited.items() if issue in closed}


def _cited(client: Client, link: str) -> tuple[str, int] | None:
    repository = r"[\w-]+/\w[\w.-]*"
    short = re.fullmatch(rf"({repository})?#(\d{{1,9}})", link)
    host = re.escape(client.site.server_url)
    found = short or re.fullmatch(rf"{host}/({repository})/issues/(\d{{1,9}})(?:[/?#].*)?", link, re.IGNORECASE)
    return (found[1] or client.site.repository, int(found[2])) if found else None


def _is_closed(client: Client, repository: str, number: int) -> bool:
    """A pull request is background, not a promise of a fix. A number that is not found may be another project's."""
    owner = client if repository == client.site.repository else Client(replace(client.site, repository=repository))
    try:
        issue = owner.issue(number)
    except GitHubError as error:
        if error.status not in (404, 410):
            raise
        return False
    return issue.state == "closed" and not is_pull(issue)

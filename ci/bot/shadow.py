"""Compares the verdicts of xpu-ci with those of the CI that it is to replace, commit by commit."""

import fnmatch
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct

from ci.config.github import GitHub
from ci.github import check
from ci.github.client import Client
from ci.text.safe import code, prose
from ci.text.words import count, some

VERSION = 1
MAX_COMMITS = 300  # each takes two or three of the 1,000 requests an hour that a workflow's token has
MAX_LISTED = 50

_WORDS = {"pass": "may merge", "regression": "regression", "undecided": "undecided", "incomplete": "incomplete"}


class ComparedCommit(Struct, frozen=True):
    """What each CI said of one commit of a pull request."""

    commit: str
    pull: int
    status: str  # of xpu-ci's report, before anyone accepted a failure
    headline: str
    url: str  # of xpu-ci's check
    old: Literal["passed", "failed"]
    old_failed: tuple[str, ...]  # the names of its checks that failed


class ShadowSummary(Struct, frozen=True):
    """What `ci github shadow` prints."""

    version: int
    days: int
    commits: list[ComparedCommit]
    unfinished: int  # commits for which one side has no verdict
    older: int  # commits past `MAX_COMMITS`


def compare_with_old_ci(client: Client, settings: GitHub, days: int, patterns: Sequence[str]) -> ShadowSummary:
    """The old CI is every other check and status on a commit, or those whose names match `patterns`."""
    own_runs: dict[str, set[str]] = defaultdict(set)
    for run in client.recent_runs(settings.workflow, days, event="pull_request"):
        own_runs[run.head_sha].add(str(run.id))
    newest = list(own_runs)[:MAX_COMMITS]
    found = [each for commit in newest if (each := _compared(client, settings, commit, own_runs[commit], patterns))]
    return ShadowSummary(VERSION, days, found, len(newest) - len(found), len(own_runs) - len(newest))


def _compared(
    client: Client, settings: GitHub, commit: str, own_runs: set[str], patterns: Sequence[str]
) -> ComparedCommit | None:
    checks = client.check_runs(commit)
    own = [each for each in check.with_memos(checks) if each.memo.status and each.check.status == "completed"]
    if not own:
        return None
    ours = next((each for each in reversed(own) if not each.memo.commands), own[-1])
    ended: dict[tuple[int, str], str | None] = {}  # of each check, its newest run
    for each in checks:
        run = re.search(r"/actions/runs/(\d+)", each.details_url or "")
        if each.name != settings.check_name and not (run and run[1] in own_runs):
            ended[each.check_suite.id, each.name] = each.conclusion
    for status in reversed(client.fetch(client.repo.get_commit(commit).get_statuses())):
        if status.context != check.status_name(settings.check_name):
            ended[0, status.context] = status.state
    old = [(name, end) for (_, name), end in ended.items() if not patterns or _matches(name, patterns)]
    failed = tuple(dict.fromkeys(name for name, end in old if end in ("failure", "timed_out", "error")))
    if not failed and {end for _, end in old} - {"skipped", "neutral"} != {"success"}:
        return None
    headline = (ours.check.output.title or "").removeprefix(check.SHADOW)
    return ComparedCommit(
        commit,
        ours.memo.pull,
        ours.memo.status,
        headline,
        ours.check.html_url,
        "failed" if failed else "passed",
        failed,
    )


def _matches(name: str, patterns: Sequence[str]) -> bool:
    return any(fnmatch.fnmatchcase(name.casefold(), pattern.casefold()) for pattern in patterns)


def shadow_markdown(summary: ShadowSummary) -> str:
    """The totals, and then each commit on which the two differ."""
    commits = summary.commits
    cells = Counter((each.status, each.old) for each in commits)
    passed = [each for each in commits if each.status == "pass" and each.old == "failed"]
    stopped = [each for each in commits if each.status != "pass" and each.old == "passed"]
    agreed = len(commits) - len(passed) - len(stopped)
    lines = [
        f"### xpu-ci agreed with the old CI on {agreed:,} of {count(len(commits), 'commit')}",
        "",
        f"These are of {count(len({each.pull for each in commits}), 'pull request')} in {count(summary.days, 'day')}."
        + f" Left out, as one side has no verdict: {summary.unfinished:,}." * bool(summary.unfinished)
        + f" Left out, as they are older than the newest {MAX_COMMITS}: {summary.older:,}." * bool(summary.older),
        "",
        "| xpu-ci | the old CI passed | the old CI failed |",
        "|---|--:|--:|",
        *(f"| {word} | {cells[status, 'passed']:,} | {cells[status, 'failed']:,} |" for status, word in _WORDS.items()),
        *_section(
            "Only the old CI stopped these", "Each is its false alarm, or a regression that xpu-ci missed.", passed
        ),
        *_section(
            "Only xpu-ci stopped these", "Each is a regression that the old CI missed, or a false alarm.", stopped
        ),
    ]
    if failed := Counter(name for each in passed for name in each.old_failed):
        names = some([f"{code(name, 100)} ({times})" for name, times in failed.most_common()])
        lines += ["", f"The checks that failed alone: {names}. Leave out those that run no tests with `--check`."]
    return "\n".join(lines)


def _section(title: str, meaning: str, commits: Sequence[ComparedCommit]) -> Iterator[str]:
    yield from ["", f"#### {title}", "", meaning, ""] * bool(commits)
    for each in commits[:MAX_LISTED]:
        failed = f" Failed: {some([code(name, 100) for name in each.old_failed])}." * bool(each.old_failed)
        yield f"- #{each.pull} at [{each.commit[:7]}]({each.url}): {prose(each.headline, 200)}{failed}"
    yield from [f"- and {len(commits) - MAX_LISTED:,} more; see `--format json`"] * (len(commits) > MAX_LISTED)

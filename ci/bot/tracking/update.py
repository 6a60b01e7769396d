"""Writes the tracking issue of each platform."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from github.Issue import Issue
from msgspec import Struct

from ci.blame.result import Blame
from ci.bot.tracking.issue import Tracker, hidden_lines, remembered
from ci.bot.tracking.items import suite_status
from ci.bot.tracking.text import PlatformStatus, issue_body, issue_title
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.versioned import NewerFormatError
from ci.github.client import Client
from ci.github.site import Site
from ci.known.failures import KnownFailures
from ci.known.load import load_known
from ci.state.folder import State
from ci.text.safe import plain
from ci.views.coverage.counts import coverage
from ci.views.histories import recorded_pairs

VERSION = 1


class TrackedIssue(Struct, frozen=True):
    """What was done for one platform."""

    platform: str
    action: str  # created, updated, reopened, unchanged; or `none` in a dry run
    title: str
    body: str
    number: int | None = None
    url: str = ""


@dataclass(frozen=True)
class TrackOptions:
    """What `ci track` was given."""

    config: Config
    state: Path
    platform: str
    blames: Sequence[Blame]
    dry_run: bool
    warn: Callable[[Sequence[str]], None]


def track(given: TrackOptions) -> Iterator[TrackedIssue]:
    """Writes each platform's issue. All are drafted first, so that a damaged state changes none."""
    config, state = given.config, State(given.state)
    platforms = list(dict(recorded_pairs(state, given.platform)))
    wanted = [name for name in platforms if name in config.platforms or not config.platforms]
    given.warn(
        [f"{name} is recorded but not configured, so it gets no issue" for name in platforms if name not in wanted]
    )
    given.warn([f"no run of {name} is recorded" for name in config.platforms if name not in dict(state.pairs())])
    tracker = None if given.dry_run else Tracker(_client(), config.github.bot_login)
    known = load_known(config, issues=() if given.dry_run else None, dated=True)
    given.warn(known.warnings)
    olds = {name: tracker.find(name) if tracker else None for name in wanted}
    drafts = {name: _draft(name, state, olds[name], known, given) for name in wanted}
    newest = max(
        (each for page, _ in drafts.values() for each in page.suites), key=lambda each: each.recorded, default=None
    )
    for name, (page, blames) in drafts.items():
        title, body = issue_title(name), issue_body(page, hidden_lines(name, blames), newest)
        if tracker is None:
            yield TrackedIssue(name, "none", title, body)
        else:
            action, issue = tracker.put(olds[name], title, body, is_clean=page.is_clean)
            yield TrackedIssue(name, action, title, body, issue.number, issue.html_url)


def _client() -> Client:
    site = Site.from_environment()
    if not site.token:
        raise InputError("GITHUB_TOKEN", "this variable is not set; --dry-run prints the issues without it")
    return Client(site)


def _draft(
    platform: str, state: State, old: Issue | None, known: KnownFailures, given: TrackOptions
) -> tuple[PlatformStatus, list[Blame]]:
    """The page, and the first bad commits to remember: those of every cluster that a kept run has."""
    config = given.config
    found = [_shortened(blame) for blame in given.blames if blame.commit and blame.platform == platform]
    merged = {(each.suite, each.cluster, each.commit): each for each in (*_memory(old, given), *found)}
    blames = list(merged.values())
    histories = [
        state.history(*pair)
        for pair in recorded_pairs(state, platform)
        if pair[1] in config.suites or not config.suites
    ]
    suites = [suite_status(history, config, known, blames) for history in histories]
    covered = coverage(histories, config, known, now=time.time())
    page = PlatformStatus(
        platform, suites, [suite for name, suite in covered.unrecorded if name == platform], covered.zeros
    )
    kept = {(each.suite, name) for each in suites for name in each.clusters}
    return page, [blame for blame in blames if (blame.suite, blame.cluster) in kept]


def _memory(old: Issue | None, given: TrackOptions) -> list[Blame]:
    try:
        return remembered(old) if old else []
    except NewerFormatError:
        raise
    except InputError as error:
        given.warn([str(error)])
        return []


def _shortened(blame: Blame) -> Blame:
    """What the issue shows of a search."""
    return Blame(
        *(blame.cluster, blame.platform, blame.suite),
        tests=blame.tests,
        test=plain(blame.test, 300),
        recorded=blame.recorded,
        repository=blame.repository,
        commit=blame.commit,
        subject=plain(blame.subject, 100),
    )

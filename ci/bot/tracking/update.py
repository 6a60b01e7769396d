"""Writes the tracking issue of each platform."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec import Struct

from ci.blame.result import Blame
from ci.bot.tracking.issue import Tracker, hidden_lines, remembered
from ci.bot.tracking.items import standing_of
from ci.bot.tracking.text import Page, issue_body, issue_title
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.versioned import NewerFormatError
from ci.github.client import Client
from ci.github.records import Issue
from ci.github.site import Site
from ci.known.failures import KnownFailures
from ci.known.load import load_known
from ci.state.folder import State
from ci.text.safe import plain
from ci.views.coverage.counts import coverage
from ci.views.histories import recorded_pairs

VERSION = 1


class Tracked(Struct, frozen=True):
    """What was done for one platform."""

    platform: str
    action: str  # created, updated, reopened, unchanged; or `none` in a dry run
    title: str
    body: str
    number: int | None = None
    url: str = ""


@dataclass(frozen=True)
class Request:
    """What `ci track` was given."""

    config: Config
    state: Path
    platform: str
    blames: Sequence[Blame]
    dry_run: bool
    warn: Callable[[Sequence[str]], None]


def track(request: Request) -> Iterator[Tracked]:
    """Every page is drafted before the first is written, so that a damaged state changes no issue."""
    config, state = request.config, State(request.state)
    platforms = list(dict(recorded_pairs(state, request.platform)))
    wanted = [name for name in platforms if name in config.platforms or not config.platforms]
    request.warn(
        [f"{name} is recorded but not configured, so it gets no issue" for name in platforms if name not in wanted]
    )
    request.warn([f"no run of {name} is recorded" for name in config.platforms if name not in dict(state.pairs())])
    tracker = None if request.dry_run else Tracker(_client(), config.github.bot_login)
    known = load_known(config, issues=() if request.dry_run else None, dated=True)
    request.warn(known.warnings)
    olds = {name: tracker.find(name) if tracker else None for name in wanted}
    drafts = {name: _draft(name, state, olds[name], known, request) for name in wanted}
    newest = max(
        (each for page, _ in drafts.values() for each in page.suites), key=lambda each: each.recorded, default=None
    )
    for name, (page, blames) in drafts.items():
        title, body = issue_title(name), issue_body(page, hidden_lines(name, blames), newest)
        if tracker is None:
            yield Tracked(name, "none", title, body)
        else:
            action, issue = tracker.put(olds[name], title, body, is_clean=page.is_clean)
            yield Tracked(name, action, title, body, issue.number, issue.html_url)


def _client() -> Client:
    site = Site.from_environment()
    if not site.token:
        raise InputError("GITHUB_TOKEN", "this variable is not set; --dry-run prints the issues without it")
    return Client(site)


def _draft(
    platform: str, state: State, old: Issue | None, known: KnownFailures, request: Request
) -> tuple[Page, list[Blame]]:
    """The page, and the first bad commits to remember: those of every cluster that a kept run has."""
    config = request.config
    found = [_essence(blame) for blame in request.blames if blame.commit and blame.platform == platform]
    merged = {(each.suite, each.cluster, each.commit): each for each in (*_memory(old, request), *found)}
    blames = list(merged.values())
    histories = [
        state.history(*pair)
        for pair in recorded_pairs(state, platform)
        if pair[1] in config.suites or not config.suites
    ]
    suites = [standing_of(history, config, known, blames) for history in histories]
    ledger = coverage(histories, config, known, now=time.time())
    page = Page(platform, suites, [suite for name, suite in ledger.unrecorded if name == platform], ledger.zeros)
    kept = {(each.suite, name) for each in suites for name in each.clusters}
    return page, [blame for blame in blames if (blame.suite, blame.cluster) in kept]


def _memory(old: Issue | None, request: Request) -> list[Blame]:
    try:
        return remembered(old) if old else []
    except NewerFormatError:
        raise
    except InputError as error:
        request.warn([str(error)])
        return []


def _essence(blame: Blame) -> Blame:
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

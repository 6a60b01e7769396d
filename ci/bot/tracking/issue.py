"""Finds and edits the tracking issue of each platform, and keeps its first bad commits hidden in its text."""

import base64
import functools
import re
from collections.abc import Sequence
from itertools import chain
from typing import Literal
from urllib.parse import quote

import msgspec
from github.Issue import Issue

from ci.blame.result import VERSION, Blame, Blames
from ci.formats.versioned import decode_versioned
from ci.github.client import Client, has_text, is_pull, text_of

Action = Literal["created", "updated", "reopened", "unchanged"]

MAX_MEMORY = 24_000  # characters of the issue
_MEMORY = re.compile(r"<!-- xpu-ci:blames ((?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?) -->")


def hidden_lines(platform: str, blames: Sequence[Blame]) -> str:
    """The start of an issue's text. Where the commits are too many for it, the oldest are forgotten."""
    kept = list(blames)
    while len(data := base64.b64encode(msgspec.json.encode(Blames(VERSION, kept))).decode()) > MAX_MEMORY:
        del kept[0]
    return f"{_marker(platform)}\n" + f"<!-- xpu-ci:blames {data} -->\n" * bool(kept)


def remembered(issue: Issue) -> list[Blame]:
    """The first bad commits that earlier runs put in the issue."""
    found = _MEMORY.search(text_of(issue))
    if not found:
        return []
    data = base64.b64decode(found[1])
    return decode_versioned(data, f"issue #{issue.number}", Blames, "list of first bad commits", VERSION).blames


class Tracker:
    """Finds and writes the issues. Anyone can copy a marker, so only the bot's or the token owner's count."""

    def __init__(self, client: Client, bot_login: str) -> None:
        self._client, self._bot_login = client, bot_login
        self._pages = functools.cache(client.repo.get_issues)  # PyGithub keeps the pages that it has fetched

    def find(self, platform: str) -> Issue | None:
        """The oldest open issue of the platform, or else the newest closed one. It reads no further than that."""

        def is_marked(issue: Issue) -> bool:
            return _marker(platform) in text_of(issue).splitlines() and not is_pull(issue)

        def first() -> Issue | None:
            lists = (
                self._pages(creator=login, state=state, direction=direction)
                for state, direction in (("open", "asc"), ("closed", "desc"))
                for login in dict.fromkeys(filter(None, [self._bot_login, self._client.token_owner]))
            )
            return next(filter(is_marked, chain.from_iterable(lists)), None)

        return self._client.call(first)

    def put(self, old: Issue | None, title: str, body: str, *, is_clean: bool) -> tuple[Action, Issue]:
        """Writes the text, and keeps the title and labels that people gave. Reopens the issue when there is work."""
        if old is None:
            return "created", self._client.create_issue(title, body)
        if old.state == "closed" and not is_clean:
            self._client.call(lambda: old.edit(body=body, state="open"))
            return "reopened", old
        if has_text(old, body):
            return "unchanged", old
        self._client.call(lambda: old.edit(body=body))
        return "updated", old


def _marker(platform: str) -> str:
    return f"<!-- xpu-ci:tracking {quote(platform, safe='')} -->"

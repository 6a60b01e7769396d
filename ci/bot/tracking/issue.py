"""Finds and edits the tracking issue of each platform, and keeps its first bad commits hidden in its text."""

import base64
import functools
import re
from collections.abc import Sequence
from typing import Literal
from urllib.parse import quote

import msgspec

from ci.blame.result import VERSION, Blame, Blames
from ci.formats.versioned import decode_versioned
from ci.github.client import Client
from ci.github.records import Issue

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
    found = _MEMORY.search(issue.text)
    if not found:
        return []
    data = base64.b64decode(found[1])
    return decode_versioned(data, f"issue #{issue.number}", Blames, "list of first bad commits", VERSION).blames


class Tracker:
    """Anyone can copy a marker, so an issue is ours only if the bot or the token's owner opened it."""

    def __init__(self, client: Client, bot_login: str) -> None:
        self._client, self._bot_login = client, bot_login
        self._issues = functools.cache(lambda state: client.issues(state=state))

    def find(self, platform: str) -> Issue | None:
        """The oldest open issue of the platform, or else the newest closed one."""
        own = functools.partial(self._is_own, platform)
        return next(filter(own, self._issues("open")[::-1]), None) or next(filter(own, self._issues("closed")), None)

    def put(self, old: Issue | None, title: str, body: str, *, is_clean: bool) -> tuple[Action, Issue]:
        """An issue keeps the title and labels that people gave it. A closed one opens again when there is work."""
        if old is None:
            return "created", self._client.create_issue(title, body)
        if old.state == "closed" and not is_clean:
            return "reopened", self._client.edit_issue(old.number, body=body, state="open")
        if old.text.split() == body.split():
            return "unchanged", old
        return "updated", self._client.edit_issue(old.number, body=body)

    def _is_own(self, platform: str, issue: Issue) -> bool:
        if _marker(platform) not in issue.text.splitlines() or not issue.author:
            return False
        return issue.author == self._bot_login or issue.author == self._client.token_owner


def _marker(platform: str) -> str:
    return f"<!-- xpu-ci:tracking {quote(platform, safe='')} -->"

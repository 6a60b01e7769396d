"""The bot's one comment on a pull request, and what it remembers in a hidden line."""

import base64
import re
import zlib
from collections.abc import Callable, Sequence
from typing import Literal

import msgspec
from github.IssueComment import IssueComment
from msgspec.structs import replace

from ci.github.client import Client, author, has_text, text_of

MARKER = "<!-- xpu-ci -->"  # the last line of every comment
VERSION = 1
MAX_MEMO = 8000  # characters in the comment
MAX_UNPACKED = 1 << 20

_MEMO = re.compile(rf"<!-- xpu-ci:memo ([A-Za-z0-9+/=]+) -->\s*{MARKER}\s*\Z")

# Run, attempt, and the time at which the report began. Of two reports, the greater is the newer.
Position = tuple[int, int, float]


class Memo(msgspec.Struct, frozen=True, kw_only=True):
    """Which run the comment shows. It orders reports and marks what is new; no verdict depends on it."""

    version: int = VERSION
    position: Position = (0, 0, 0)
    origin: Literal["run", "queue", "file"] = "file"
    commit: str = ""  # the head of the pull request
    clusters: tuple[str, ...] | None = None  # those not found unrelated; None where that is not known
    earlier: tuple[str, ...] | None = None  # the same, at the push before
    tests: tuple[str, ...] = ()  # the first that failed

    def line(self) -> str:
        """The hidden line. Tests are dropped until it fits."""
        packed = base64.b64encode(zlib.compress(msgspec.json.encode(self))).decode()
        if len(packed) > MAX_MEMO and self.tests:
            return replace(self, tests=self.tests[: len(self.tests) // 2]).line()
        return f"<!-- xpu-ci:memo {packed} -->"


def memo_of(text: str) -> Memo:
    """What a comment remembers; nothing, if it is gone, damaged or from a later release."""
    if not (found := _MEMO.search(text)):
        return Memo()
    try:
        memo = msgspec.json.decode(zlib.decompressobj().decompress(base64.b64decode(found[1]), MAX_UNPACKED), type=Memo)
    except (ValueError, zlib.error, msgspec.MsgspecError):
        return Memo()
    return memo if memo.version <= VERSION else Memo()


def own_comments(client: Client, comments: Sequence[IssueComment], login: str) -> list[IssueComment]:
    """The bot's comments. Anyone can paste the marker, so the author must be `login`, or the token's owner."""
    marked = [comment for comment in comments if text_of(comment).rstrip().endswith(MARKER)]
    own = [comment for comment in marked if author(comment).casefold() == login.casefold()]
    return own or [comment for comment in marked if author(comment) and author(comment) == client.token_owner]


def latest_memo(client: Client, comments: Sequence[IssueComment], login: str) -> Memo:
    """What the bot last said in a conversation."""
    memos = (memo_of(text_of(each)) for each in own_comments(client, comments, login))
    return max(memos, key=lambda memo: memo.position, default=Memo())


def put(client: Client, number: int, login: str, write: Callable[[Memo], str | None], *, create: bool = True) -> bool:
    """Makes the comment say what `write` gives for the latest memo, unless that is None.

    Two reports at the same moment can each make a comment. The next one keeps the first, and removes the other.
    """

    def attempt() -> bool:  # each try reads the conversation afresh, so none makes a second comment
        own = own_comments(client, client.comments(number), login)
        if not (own or create) or (text := write(latest_memo(client, own, login))) is None:
            return False
        if not own:
            client.repo.get_issue(number).create_comment(text)
        elif not has_text(own[0], text):
            own[0].edit(text)
        for extra in own[1:]:
            extra.delete()
        return True

    return client.call(attempt)

"""The check run that holds the verdict, and the memo that is hidden in it."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import islice, zip_longest
from typing import Literal, NamedTuple

import msgspec
from github.CheckRun import CheckRun

from ci.github.client import Client
from ci.github.comment import Position
from ci.github.retry import GitHubError

VERSION = 1
MAX_ANNOTATIONS = 50  # what one request takes
MAX_LINE = 2**31 - 1

_KEY = "xpu-ci:"
_MEMO = re.compile(r"<!-- xpu-ci:ledger (\{.*\}) -->")


class CheckMemo(msgspec.Struct, frozen=True, kw_only=True):
    """What the bot remembers of a report. It is bound to the commit, and only a token for checks can write one."""

    version: int = VERSION
    position: Position
    commands: tuple[int, ...] = ()  # the comments whose `/ci accept` was given for this commit


class OwnCheck(NamedTuple):
    """One of the bot's check runs."""

    check: CheckRun
    memo: CheckMemo


class Annotation(NamedTuple):
    """Plain text at a line of the repository."""

    cluster: str
    path: str
    line: int
    level: Literal["notice", "warning", "failure"]
    title: str
    message: str


class CheckContent(NamedTuple):
    """What a check run shows."""

    conclusion: Literal["success", "failure", "neutral"] | None  # None while jobs run again
    title: str
    summary: str
    url: str
    annotations: Sequence[Annotation]


def own_checks(client: Client, commit: str, name: str) -> list[OwnCheck]:
    """The bot's check runs on a commit, oldest first. A job that merely has the same name is not among them."""
    return [OwnCheck(check, memo) for check in client.check_runs(commit, name) if (memo := _memo_of(check))]


def put(
    client: Client, commit: str, name: str, content: CheckContent, memo: CheckMemo, before: Sequence[OwnCheck]
) -> None:
    """Completes the check run that is waiting, or else makes a new one: annotations cannot be taken off an old one."""
    waiting = before[-1].check if before and before[-1].check.status != "completed" else None
    state = (
        {"status": "completed", "conclusion": content.conclusion} if content.conclusion else {"status": "in_progress"}
    )
    hidden = f"<!-- xpu-ci:ledger {msgspec.json.encode(memo).decode()} -->"
    output = {"title": content.title, "summary": content.summary, "text": hidden}
    annotations = [_annotation(each) for each in islice(_in_turn(content.annotations), MAX_ANNOTATIONS)]

    def send(more: dict[str, object]) -> None:
        fields = {**state, "details_url": content.url, "output": {**output, **more}}
        client.put_check_run(commit, name, f"{_KEY}{uuid.uuid4().hex}", fields, waiting)

    try:
        send({"annotations": annotations} if content.conclusion else {})
    except GitHubError as error:
        if error.status != 422 or not annotations:
            raise
        send({})  # a path that GitHub rejects must not cost the verdict


def _memo_of(check: CheckRun) -> CheckMemo | None:
    found = _MEMO.fullmatch((check.output.text or "").strip())
    if not found or not (check.external_id or "").startswith(_KEY):
        return None
    try:
        memo = msgspec.json.decode(found[1], type=CheckMemo)
    except msgspec.MsgspecError:
        return None
    return memo if memo.version <= VERSION else None


def _in_turn(annotations: Sequence[Annotation]) -> Iterator[Annotation]:
    """One of each cluster, then a second of each, so that a large cluster crowds out no other."""
    clusters: dict[str, list[Annotation]] = defaultdict(list)
    for each in annotations:
        clusters[each.cluster].append(each)
    return (each for turn in zip_longest(*clusters.values()) for each in turn if each)


def _annotation(each: Annotation) -> dict[str, object]:
    line = min(max(each.line, 1), MAX_LINE)
    place = {"path": each.path, "start_line": line, "end_line": line}
    return {**place, "annotation_level": each.level, "title": each.title, "message": each.message}

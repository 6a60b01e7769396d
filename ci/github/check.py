"""The check run and the commit status that show the verdict, and the memo that is hidden in the check run."""

import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice, zip_longest
from typing import Literal, NamedTuple, TypeVar

import msgspec
from github.CheckRun import CheckRun

from ci.github.client import Client
from ci.github.comment import Position
from ci.github.retry import GitHubError

VERSION = 1
MAX_ANNOTATIONS = 50  # what one request takes
MAX_LINE = 2**31 - 1
SHADOW = "Shadow mode. "  # before the title

T = TypeVar("T")

_KEY = "xpu-ci:"
_MEMO = re.compile(r"<!-- xpu-ci:ledger (\{.*\}) -->")


class FailedTest(NamedTuple):
    """A failure that blocked the change."""

    platform: str
    suite: str
    test: str
    cause: str


class CheckMemo(msgspec.Struct, frozen=True, kw_only=True):
    """What the bot remembers of a report. It is bound to the commit, and only a token for checks can write one."""

    version: int = VERSION
    position: Position
    commands: tuple[int, ...] = ()  # the comments whose `/ci accept` was given for this commit
    pull: int = 0
    status: str = ""  # the report's, which a neutral check in shadow mode does not show
    failed: tuple[FailedTest, ...] = ()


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
    return with_memos(client.check_runs(commit, check_name=name))


def with_memos(checks: Iterable[CheckRun]) -> list[OwnCheck]:
    """Those of `checks` that the bot wrote."""
    return [OwnCheck(check, memo) for check in checks if (memo := _memo_of(check))]


def put(
    client: Client, commit: str, name: str, content: CheckContent, memo: CheckMemo, before: Sequence[OwnCheck]
) -> None:
    """Completes the check run that is waiting, or else makes a new one: annotations cannot be taken off an old one."""
    waiting = before[-1].check if before and before[-1].check.status != "completed" else None
    state = (
        {"status": "completed", "conclusion": content.conclusion} if content.conclusion else {"status": "in_progress"}
    )
    data = msgspec.json.encode(memo).decode().replace(">", "\\u003e")  # a test's name must not end the comment
    hidden = f"<!-- xpu-ci:ledger {data} -->"
    output = {"title": content.title, "summary": content.summary, "text": hidden}
    spread = in_turn((each.cluster, each) for each in content.annotations)
    annotations = [_annotation(each) for each in islice(spread, MAX_ANNOTATIONS)]

    def send(more: dict[str, object]) -> None:
        fields = {**state, "details_url": content.url, "output": {**output, **more}}
        client.put_check_run(commit, name, f"{_KEY}{uuid.uuid4().hex}", fields, waiting)

    try:
        send({"annotations": annotations} if content.conclusion else {})
    except GitHubError as error:
        if error.status != 422 or not annotations:
            raise
        send({})  # a path that GitHub rejects must not cost the verdict


def status_name(check_name: str) -> str:
    """The status's name. It differs from the check's, as GitHub would require both of one name."""
    return f"{check_name}/verdict"


def put_status(client: Client, commit: str, name: str, content: CheckContent) -> None:
    """Repeats the verdict as a commit status. Branch protection can miss a check run, which joins any check suite."""
    state = {None: "pending", "failure": "failure"}.get(content.conclusion, "success")
    description = re.sub("[^\0-\uffff]", "", content.title)[:140]  # GitHub refuses more, and 4-byte characters
    target = client.repo.get_commit(commit)
    client.call(lambda: target.create_status(state, content.url, description, status_name(name)))


def _memo_of(check: CheckRun) -> CheckMemo | None:
    found = _MEMO.fullmatch((check.output.text or "").strip())
    if not found or not (check.external_id or "").startswith(_KEY):
        return None
    try:
        memo = msgspec.json.decode(found[1], type=CheckMemo)
    except msgspec.MsgspecError:
        return None
    return memo if memo.version <= VERSION else None


def in_turn(members: Iterable[tuple[str, T]]) -> Iterator[T]:
    """Gives one member of each cluster, then a second of each, so that a large cluster crowds out no other."""
    clusters: dict[str, list[T]] = defaultdict(list)
    for cluster, member in members:
        clusters[cluster].append(member)
    return (each for turn in zip_longest(*clusters.values()) for each in turn if each)


def _annotation(each: Annotation) -> dict[str, object]:
    line = min(max(each.line, 1), MAX_LINE)
    place = {"path": each.path, "start_line": line, "end_line": line}
    return {**place, "annotation_level": each.level, "title": each.title, "message": each.message}

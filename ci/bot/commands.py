"""Reads `/ci retry`, `/ci accept` and `/ci run`, and says which acceptances hold for a commit."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from github.IssueComment import IssueComment

from ci.github.check import OwnCheck
from ci.github.client import Client, author, text_of

MAX_REASON = 200
USAGE = (
    "the commands are /ci retry, /ci accept CLUSTER REASON and /ci run [platform=A,B] [suite=A,B] [pattern=TEXT] "
    "[upstream=COMMIT]"
)

_COMMAND = re.compile(r"(?i) {0,3}/ci(?:\s+(.*))?")
_ACCEPT = re.compile(r"(?i)accept\s+`?([0-9a-f]{8})`?[:,]?\s+(\S.*)")
_RUN_INPUTS = {"platform": "platforms", "suite": "suites", "pattern": "pattern", "upstream": "upstream"}
_FENCE = re.compile(r" {0,3}(`{3,}|~{3,})")


@dataclass
class Commands:
    """What one comment asks for."""

    retry: bool = False
    accepts: dict[str, str] = field(default_factory=dict)  # cluster id -> reason
    run: dict[str, str] | None = None  # the inputs of the workflow
    unclear: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.retry or self.accepts or self.run is not None or self.unclear)


def parse(text: str) -> Commands:
    """A command starts a line. One that is quoted, hidden or in a code block is only text."""
    commands, fence = Commands(), ""
    for line in re.sub(r"(?s)<!--.*?(?:-->|\Z)", "", text).split("\n"):
        if found := _FENCE.match(line):
            fence = "" if fence and found[1].startswith(fence) else fence or found[1]
        elif not fence and (found := _COMMAND.fullmatch(line.rstrip())):
            words = found[1] or ""
            if words.lower() == "retry":
                commands.retry = True
            elif accept := _ACCEPT.fullmatch(words):
                commands.accepts[accept[1].lower()] = accept[2][:MAX_REASON]
            elif commands.run is None and (inputs := _run_inputs(words)) is not None:
                commands.run = inputs
            else:
                commands.unclear.append(line.strip())
    return commands


def _run_inputs(words: str) -> dict[str, str] | None:
    """The inputs that `run KEY=VALUE ...` names; None for any other text."""
    try:
        verb, *pairs = shlex.split(re.sub("[“”]", '"', words))
    except ValueError:
        return None
    inputs = {
        _RUN_INPUTS.get(key.lower().removesuffix("s"), ""): value for key, _, value in (p.partition("=") for p in pairs)
    }
    understood = verb.lower() == "run" and "" not in inputs and all(inputs.values()) and len(inputs) == len(pairs)
    return inputs if understood else None


def accepting(
    client: Client, comments: Sequence[IssueComment], checks: Sequence[OwnCheck], shown: bool
) -> list[IssueComment]:
    """The comments whose acceptances hold for the commit that has `checks`.

    They are by people who have write access now, and were written while the commit's report stood: either an earlier
    check run says so, or the report is still `shown` and they came after it.
    """
    known = {comment for entry in checks for comment in entry.memo.commands}
    since = _first_report(checks) if shown else None
    return [
        comment
        for comment in comments
        if (comment.id in known or (since and comment.created_at >= since))
        and parse(text_of(comment)).accepts
        and may_command(client, comment)
    ]


def may_command(client: Client, comment: IssueComment) -> bool:
    """Whether a person with write access wrote it. Apps repeat what others wrote, so they never may."""
    return bool(author(comment)) and not author(comment).endswith("[bot]") and client.can_write(author(comment))


def accepted(comments: Sequence[IssueComment]) -> dict[str, str]:
    """For each cluster, who accepted it and why."""
    return {
        cluster: f"{author(comment)}: {reason}"
        for comment in comments
        for cluster, reason in parse(text_of(comment)).accepts.items()
    }


def _first_report(checks: Sequence[OwnCheck]) -> datetime | None:
    """Of the commit's newest run: between two of its runs, the head may have been another commit."""
    newest = max((entry.memo.position[0] for entry in checks), default=0)
    return next((entry.check.started_at for entry in checks if entry.memo.position[0] == newest), None)

"""Asks GitHub what the plan job needs to know about a pull request."""

import contextlib
import re
from collections.abc import Iterable
from pathlib import Path

from ci.bot.tested_change import TestedChange, queued_change
from ci.config.schema import Config
from ci.errors import InputError, naming
from ci.formats.document import read_text
from ci.github.client import Client
from ci.github.comment import latest_memo
from ci.github.event import Event
from ci.github.retry import GitHubError

WHEEL_DAYS = 7  # for which test.yml keeps them

_OF_A_BRANCH = ("push", "schedule", "workflow_dispatch")


def prepare(client: Client, event: Event, config: Config, out: Path) -> list[str]:
    """Writes labels.txt, first.txt, wheels-run.txt and, if the whole list is known, changed.txt. Returns warnings."""
    if not (event.pull_request or event.merge_group):
        raise InputError("GITHUB_EVENT_PATH", "expected a pull_request or merge_group event")
    labels, changed = _harmless_labels(event, config), None
    first: Iterable[str] = ()
    warnings: list[str] = []
    try:
        if change := _change(client, event):
            labels, changed, warnings = change.labels, change.changed, change.warnings
            first = latest_memo(client, client.comments(change.pull.number), config.github.bot_login).tests
        else:
            warnings.append("the merge queue's branch names no pull request, so labels and changed files are not known")
    except GitHubError as error:
        warnings.append(f"planning with less, which turns no test off: {error}")
    out.mkdir(parents=True, exist_ok=True)
    _write(out / "labels.txt", labels)
    _write(out / "first.txt", first)
    _write(out / "wheels-run.txt", _runs_with_wheels(client, config, out / "base.txt"))
    (out / "changed.txt").unlink(missing_ok=True)
    if changed:
        _write(out / "changed.txt", map(_quoted, changed))
    return warnings


def _change(client: Client, event: Event) -> TestedChange | None:
    if event.pull_request:
        return TestedChange(client, client.pull(event.pull_request.number), event.pull_request.head.sha)
    group = event.merge_group
    return queued_change(client, group.head_ref, group.head_sha) if group else None


def _runs_with_wheels(client: Client, config: Config, base_file: Path) -> list[str]:
    """The newest run of the base commit that still has its wheels. A pull request's run could hold any."""
    if not base_file.is_file():
        return []
    with contextlib.suppress(GitHubError):  # With no leave to read actions, the base is built.
        for run in client.recent_runs(config.github.workflow, WHEEL_DAYS, head_sha=read_text(base_file).strip()):
            artifacts = client.fetch(run.get_artifacts()) if run.event in _OF_A_BRANCH else []
            if any(each.name.startswith("xpu-ci-wheels-") and not each.expired for each in artifacts):
                return [str(run.id)]
    return []


def _harmless_labels(event: Event, config: Config) -> list[str]:
    """The event's labels may be out of date, so only those count that turn tests on and none off."""
    on, off = (
        {label.casefold() for switch in config.switches if switch.run == run for label in switch.labels}
        for run in (True, False)
    )
    labels = event.pull_request.labels if event.pull_request else ()
    return [label.name for label in labels if label.name.casefold() in on - off]


def _quoted(path: str) -> str:
    """An unusual name is quoted as git does it."""
    if re.fullmatch(r"[\w./+-]+", path):
        return path
    escaped = re.sub(rb"[^\w./+-]", lambda found: b"\\%03o" % found[0][0], path.encode())
    return f'"{escaped.decode()}"'


def _write(path: Path, lines: Iterable[str]) -> None:
    with naming(path):
        path.write_bytes("".join(f"{line}\n" for line in lines if line.splitlines() == [line]).encode())

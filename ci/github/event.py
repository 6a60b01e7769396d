"""The event that started the workflow, as far as xpu-ci reads it."""

import os
from pathlib import Path

import msgspec

from ci.errors import InputError
from ci.formats.document import read_text


class _Payload(msgspec.Struct, frozen=True, kw_only=True):
    """Base of the parts of an event."""


class _Label(_Payload, frozen=True, kw_only=True):
    name: str


class _Identified(_Payload, frozen=True, kw_only=True):
    id: int


class _Head(_Payload, frozen=True, kw_only=True):
    sha: str


class _Pull(_Payload, frozen=True, kw_only=True):
    number: int
    head: _Head
    labels: tuple[_Label, ...] = ()


class _EventIssue(_Payload, frozen=True, kw_only=True):
    number: int
    pull_request: _Payload | None = None


class _MergeGroup(_Payload, frozen=True, kw_only=True):
    head_sha: str
    head_ref: str


class Event(_Payload, frozen=True, kw_only=True):
    """Names the run, pull request or comment to look at. Whatever may have changed since is asked of the API."""

    action: str = ""
    schedule: str = ""
    workflow_run: _Identified | None = None
    pull_request: _Pull | None = None
    merge_group: _MergeGroup | None = None
    issue: _EventIssue | None = None
    comment: _Identified | None = None


def read_event() -> Event:
    """The event at GITHUB_EVENT_PATH; an empty one outside a workflow."""
    if not (path := os.environ.get("GITHUB_EVENT_PATH")):
        return Event()
    try:
        return msgspec.json.decode(read_text(Path(path)), type=Event)
    except (msgspec.MsgspecError, RecursionError) as error:
        raise InputError(path, f"not a GitHub event: {error}") from error

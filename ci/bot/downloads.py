"""Fetches artifacts and logs, several at a time, and reads them."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.github.client import Client, GitHubError
from ci.github.records import Artifact, WorkflowJob
from ci.model import Run
from ci.results.inputs import read_runs

AT_ONCE = 8  # which also bounds what lies on disk

Item = TypeVar("Item", Artifact, WorkflowJob)


class Reading(NamedTuple):
    """The runs in one download, or why there are none."""

    runs: list[Run]
    problem: str = ""
    unreachable: bool = False  # it may exist, but GitHub did not hand it over


def read_all(client: Client, items: Sequence[Item], rules: Rules) -> Iterator[tuple[Item, Reading]]:
    """What each artifact, or each job's log, holds. Nothing is unpacked to disk."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for start in range(0, len(items), AT_ONCE):
            with tempfile.TemporaryDirectory() as folder:
                batch = [(item, Path(folder, f"{item.id}.download")) for item in items[start : start + AT_ONCE]]
                failures = list(pool.map(lambda pair: _fetch(client, *pair), batch))
                for (item, path), failure in zip(batch, failures, strict=True):
                    yield item, failure or _read(path, item.name, rules)


def _fetch(client: Client, item: Artifact | WorkflowJob, to: Path) -> Reading | None:
    is_artifact = isinstance(item, Artifact)
    if isinstance(item, Artifact) and item.expired:
        return Reading([], "it has expired")
    try:
        (client.download_artifact if is_artifact else client.download_log)(item.id, to)
    except GitHubError as error:
        if error.status == 410:
            return Reading([], "it has expired", unreachable=not is_artifact)
        return Reading([], error.cause, unreachable=is_artifact or error.status != 404)
    return None


def _read(path: Path, name: str, rules: Rules) -> Reading:
    def named(text: str) -> str:
        return text.replace(str(path), name)

    try:
        runs = read_runs([str(path)], rules)
    except InputError as error:
        return Reading([], named(error.cause))
    return Reading([replace(run, source=named(run.source), gaps=tuple(map(named, run.gaps))) for run in runs])

"""Fetches artifacts and logs, several at a time, and reads them."""

import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple, TypeVar

from github.Artifact import Artifact
from github.WorkflowJob import WorkflowJob
from msgspec.structs import replace

from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.github.client import Client
from ci.github.retry import GitHubError
from ci.model import Run
from ci.results.inputs import read_runs

AT_ONCE = 8  # which also bounds what lies on disk

Item = TypeVar("Item", Artifact, WorkflowJob)


class Download(NamedTuple):
    """The runs in one download, or why there are none."""

    runs: list[Run]
    problem: str = ""
    unreachable: bool = False  # it may exist, but GitHub did not hand it over


def read_all(client: Client, items: Sequence[Item], rules: Rules) -> Iterator[tuple[Item, Download]]:
    """What each artifact, or each job's log, holds. Nothing is unpacked to disk."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for start in range(0, len(items), AT_ONCE):
            with tempfile.TemporaryDirectory() as folder:
                batch = [(item, Path(folder, f"{item.id}.download")) for item in items[start : start + AT_ONCE]]
                failures = list(pool.map(lambda pair: _fetch(client, *pair), batch))
                for (item, path), failure in zip(batch, failures, strict=True):
                    yield item, failure or _read(path, item.name, rules)


def _fetch(client: Client, item: Artifact | WorkflowJob, to: Path) -> Download | None:
    is_artifact = isinstance(item, Artifact)
    if isinstance(item, Artifact) and item.expired:
        return Download([], "it has expired")
    try:
        with to.open("wb") as file:
            client.download(item, file)
    except GitHubError as error:
        if error.status == 410:
            return Download([], "it has expired", unreachable=not is_artifact)
        return Download([], error.cause, unreachable=is_artifact or error.status != 404)
    return None


def _read(path: Path, name: str, rules: Rules) -> Download:
    def named(text: str) -> str:
        return text.replace(str(path), name)

    try:
        runs = read_runs([str(path)], rules)
    except InputError as error:
        return Download([], named(error.cause))
    return Download([replace(run, source=named(run.source), gaps=tuple(map(named, run.gaps))) for run in runs])

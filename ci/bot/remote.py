"""Triage of runs that are given by their address, whichever workflow made them."""

import dataclasses
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from github.WorkflowRun import WorkflowRun
from msgspec.structs import replace

from ci.bot.collect import WorkflowResults, collect, is_ours
from ci.bot.foreign import collect_foreign
from ci.bot.judge import judge
from ci.bot.tested_change import TestedChange, change_of
from ci.config.github import GitHub
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.formats.job import write_run
from ci.github.client import Client
from ci.github.retry import GitHubError
from ci.github.site import is_url, locate_run
from ci.results.inputs import read_runs
from ci.results.model import Gap
from ci.triage.report import Report
from ci.triage.request import Request


def triage_sources(results: Sequence[str], request: Request) -> Report:
    """The report on `results`. One of them, and any of the base's, may be a run's address."""
    urls, paths = list(dict.fromkeys(filter(is_url, results))), [each for each in results if not is_url(each)]
    if len(urls) > 1:
        raise InputError(urls[1], "give one run to judge; a run to compare with goes after --base")
    found, change = WorkflowResults(), None
    local = read_runs(paths, request.rules) if paths else []
    if urls:
        client, run, found = _collect(urls[0], request.rules)
        change = _change(client, run, found)
    found.runs += local
    with tempfile.TemporaryDirectory() as folder:
        base = [
            _saved(each, Path(folder, str(n)), request.rules) if is_url(each) else each
            for n, each in enumerate(request.base)
        ]
        return judge(found, change, dataclasses.replace(request, base=base))


def _collect(url: str, rules: Rules) -> tuple[Client, WorkflowRun, WorkflowResults]:
    site, number = locate_run(url)
    if not site.token:
        raise InputError(url, "GitHub gives artifacts and logs only for a token; set GITHUB_TOKEN or GH_TOKEN")
    client = Client(site)
    try:
        run = client.run(number)
        artifacts = client.fetch(run.get_artifacts())
        if is_ours(artifacts):
            found = collect(client, run, artifacts, rules, GitHub().check_name)
        else:
            found = collect_foreign(client, run, artifacts, rules)
    except GitHubError as error:
        raise InputError(url, error.cause) from error
    if run.status != "completed":
        found.gaps.append(Gap("the run has not finished"))
    return client, run, found


def _change(client: Client, run: WorkflowRun, found: WorkflowResults) -> TestedChange | None:
    try:
        change = change_of(client, run)
    except GitHubError as error:
        found.warnings.append(f"the run's pull request, and so its changed files, cannot be read: {error.cause}")
        return None
    if change:
        change.verify_base(found.claimed_base)
    return change


def _saved(url: str, folder: Path, rules: Rules) -> str:
    """A run's results as folders on disk. Each keeps its file's name, which may say what suite it is."""
    found = _collect(url, rules)[2]
    if not found.runs:
        raise InputError(url, "holds no test results" + "".join(f"; {gap.reason}" for gap in found.gaps[:1]))
    gaps = tuple(gap.reason for gap in found.gaps)
    for n, run in enumerate(found.runs):
        place = folder / str(n) / (re.sub(r"[^A-Za-z0-9_.-]", "_", run.source.rpartition("/")[2])[:100] + "_")
        place.mkdir(parents=True)
        write_run(replace(run, gaps=run.gaps + gaps), place)
    return str(folder)

"""Triage of runs that are given by their address, whichever workflow made them."""

import dataclasses
import re
import tempfile
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.bot.collect import Harvest, harvest, is_ours
from ci.bot.foreign import harvest_foreign
from ci.bot.judge import judge
from ci.bot.tested_change import Subject, subject_of
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.formats.job import write_run
from ci.github.client import Client, GitHubError
from ci.github.records import WorkflowRun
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
    found, subject = Harvest(), None
    local = read_runs(paths, request.rules) if paths else []
    if urls:
        client, run, found = _harvest(urls[0], request.rules)
        subject = _subject(client, run, found)
    found.runs += local
    with tempfile.TemporaryDirectory() as folder:
        base = [
            _saved(each, Path(folder, str(n)), request.rules) if is_url(each) else each
            for n, each in enumerate(request.base)
        ]
        return judge(found, subject, dataclasses.replace(request, base=base))


def _harvest(url: str, rules: Rules) -> tuple[Client, WorkflowRun, Harvest]:
    site, number = locate_run(url)
    if not site.token:
        raise InputError(url, "GitHub gives artifacts and logs only for a token; set GITHUB_TOKEN or GH_TOKEN")
    client = Client(site)
    try:
        run, artifacts = client.run(number), client.artifacts(number)
        found = (harvest if is_ours(artifacts) else harvest_foreign)(client, run, artifacts, rules)
    except GitHubError as error:
        raise InputError(url, error.cause) from error
    if run.status != "completed":
        found.gaps.append(Gap("the run has not finished"))
    return client, run, found


def _subject(client: Client, run: WorkflowRun, found: Harvest) -> Subject | None:
    try:
        subject = subject_of(client, run)
    except GitHubError as error:
        found.warnings.append(f"the run's pull request, and so its changed files, cannot be read: {error.cause}")
        return None
    if subject:
        subject.weigh_claim(found.claimed_base)
    return subject


def _saved(url: str, folder: Path, rules: Rules) -> str:
    """A run's results as folders on disk. Each keeps its file's name, which may say what suite it is."""
    found = _harvest(url, rules)[2]
    if not found.runs:
        raise InputError(url, "holds no test results" + "".join(f"; {gap.reason}" for gap in found.gaps[:1]))
    gaps = tuple(gap.reason for gap in found.gaps)
    for n, run in enumerate(found.runs):
        place = folder / str(n) / (re.sub(r"[^A-Za-z0-9_.-]", "_", run.source.rpartition("/")[2])[:100] + "_")
        place.mkdir(parents=True)
        write_run(replace(run, gaps=run.gaps + gaps), place)
    return str(folder)

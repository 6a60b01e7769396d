"""Collects what a run of any other workflow left: JUnit files and logs in its artifacts, and its jobs' logs."""

from collections.abc import Sequence

from github.Artifact import Artifact
from github.WorkflowRun import WorkflowRun
from msgspec.structs import replace

from ci.bot.collect import WorkflowResults, executions
from ci.bot.downloads import read_all
from ci.diagnose.engine import Rules
from ci.github.client import Client, has_failed
from ci.model import Run
from ci.results.model import Gap

MAX_ARTIFACT = 200 << 20  # larger ones are wheels and images


def collect_foreign(client: Client, run: WorkflowRun, artifacts: Sequence[Artifact], rules: Rules) -> WorkflowResults:
    """Reads the artifacts and logs. No plan says what should have run, so a failed job's log must explain it."""
    found = WorkflowResults(jobs=executions(client.fetch(run.jobs("all"))))
    _take_artifacts(client, artifacts, rules, found)
    reported = {_name(result.test) for each in found.runs for result in each.results if result.failures}
    has_reports = any(each.results for each in found.runs)
    jobs = [
        each.ran for each in found.jobs.values() if has_failed(each.ran) or (each.ran.conclusion and not has_reports)
    ]
    for job, download in read_all(client, jobs, rules):
        logs = [
            replace(each, runner=job.runner_name or "") for each in download.runs if has_failed(job) or _has_tests(each)
        ]
        if has_failed(job) and not any(each.fault or any(result.failures for result in each.results) for each in logs):
            why = f"its log cannot be read: {download.problem}" if download.problem else "its log shows no failure"
            found.gaps.append(Gap(f"job {job.name} ended as {job.conclusion}, and {why}", job=job.name))
            logs = list(filter(_has_tests, logs))
        elif download.unreachable:
            found.gaps.append(Gap(f"job {job.name}: its log cannot be read: {download.problem}", job=job.name))
        found.runs += [_beyond(each, reported) for each in logs] if has_reports else logs
    return found


def _take_artifacts(client: Client, artifacts: Sequence[Artifact], rules: Rules, found: WorkflowResults) -> None:
    newest = {artifact.name: artifact for artifact in sorted(artifacts, key=lambda artifact: artifact.id)}.values()
    large = [artifact.name for artifact in newest if artifact.size_in_bytes > MAX_ARTIFACT]
    found.warnings += [f"the artifact {name} is not read, as it is over {MAX_ARTIFACT >> 20} MB" for name in large]
    for artifact, download in read_all(client, [each for each in newest if each.name not in large], rules):
        found.runs += download.runs
        if download.problem and "holds no test results" not in download.problem:
            found.gaps.append(Gap(f"the artifact {artifact.name} cannot be read: {download.problem}"))


def _has_tests(run: Run) -> bool:
    return bool(run.results or run.unnamed)


def _name(test: str) -> str:
    """A log and a report of one test may start its path at different folders."""
    file, _, name = test.partition("::")
    return f"{file.rpartition('/')[2]}::{name}"


def _beyond(log: Run, reported: set[str]) -> Run:
    """What a log adds to the reports."""
    failed = [result for result in log.results if result.failures and _name(result.test) not in reported]
    return replace(log, results=failed, unnamed={kind: n for kind, n in log.unnamed.items() if kind == "failed"})

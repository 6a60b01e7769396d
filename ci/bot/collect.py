"""Collects what a run of xpu-ci's workflow left: its plan, each job's results, and the logs of jobs that left none.

A pull request controls all of that. Only GitHub's own list of jobs and attempts is trusted.
"""

import contextlib
import re
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from github.Artifact import Artifact
from github.WorkflowJob import WorkflowJob
from github.WorkflowRun import WorkflowRun
from msgspec.structs import replace

from ci.bot.downloads import Download, read_all
from ci.bot.planned import unpack_plan
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.github.client import Client, has_failed
from ci.github.retry import GitHubError
from ci.model import Run
from ci.plan.model import Job, Plan
from ci.results.model import Gap

MAX_OTHER_LOGS = 10
MAX_CANCELLED = 20  # jobs of which GitHub is asked why; a person's cancellation can end hundreds

_AFTER_TESTS = ("wanted", "base (", "rerun (")  # the jobs of test.yml that rerun failures at a build of the base
_TIMED_OUT = "GitHub ended it at its time limit"
_PLAN = re.compile(r"xpu-ci-plan-([0-9]{1,4})")
_RESULT = re.compile(r"xpu-ci-result-(.+)-([0-9]{1,4})")


class JobExecution(NamedTuple):
    """The last time that a job really ran. A partial rerun lists the other jobs again, with their old start."""

    ran: WorkflowJob  # has the attempt and the log
    listed: WorkflowJob  # in the newest attempt; only this can be rerun


@dataclass
class WorkflowResults:
    """All that one workflow run gives triage. Jobs go by their id in the plan, and others by their name."""

    runs: list[Run] = field(default_factory=list)
    plan: Plan | None = None
    claimed_base: str = ""
    first_attempt: int = 1  # the earliest whose artifacts GitHub still has
    cancelled: bool = False  # by a person or a newer run, and not by a time limit
    timed_out: set[int] = field(default_factory=set)  # the ids of GitHub's jobs
    jobs: dict[str, JobExecution] = field(default_factory=dict)
    empty: set[str] = field(default_factory=set)  # jobs that ran, and left no results
    infra: dict[str, bool] = field(default_factory=dict)  # of the jobs whose log was read: did the machine stop it?
    gaps: list[Gap] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def log_urls(self) -> dict[str, str]:
        """Where a reviewer finds each job's log."""
        return {name: each.ran.html_url for name, each in self.jobs.items() if each.ran.html_url}


def is_ours(artifacts: Sequence[Artifact]) -> bool:
    """Whether these come from xpu-ci's workflow."""
    return any(_PLAN.fullmatch(artifact.name) for artifact in artifacts)


def newest_plan(client: Client, artifacts: Sequence[Artifact]) -> Plan | None:
    """The run's plan, if it has left one that can be read."""
    found = WorkflowResults()
    _take_plan(client, artifacts, {}, found)
    return found.plan


def executions(jobs: Sequence[WorkflowJob]) -> dict[str, JobExecution]:
    """By name, the jobs that were not skipped."""
    by_name: dict[str, list[WorkflowJob]] = defaultdict(list)
    for job in sorted(jobs, key=lambda job: (job.run_attempt, has_failed(job))):
        by_name[job.name].append(job)
    return {
        name: JobExecution(next(job for job in every if _same_start(job, every[-1])), every[-1])
        for name, every in by_name.items()
        if every[-1].conclusion != "skipped"
    }


def _same_start(job: WorkflowJob, last: WorkflowJob) -> bool:
    return job is last or (
        last.started_at is not None and (job.started_at, has_failed(job)) == (last.started_at, has_failed(last))
    )


def collect(
    client: Client,
    run: WorkflowRun,
    artifacts: Sequence[Artifact],
    rules: Rules,
    check_name: str,
    *,
    early: bool = False,
) -> WorkflowResults:
    """Downloads and reads the run's plan and results. Whatever cannot be read becomes a gap.

    With `early`, it takes only the jobs of selected tests.
    """
    # The bot's own check run joins some workflow's check suite, and may then be listed as a job.
    ran = executions([job for job in client.fetch(run.jobs("all")) if job.name != check_name])
    found = WorkflowResults()
    _take_timeouts(client, run, [each.ran for each in ran.values()], found)
    _take_plan(client, artifacts, ran, found)
    if early and found.plan:
        later = {job.id for job in found.plan.jobs()} - {job.id for job in found.plan.early().jobs()}
        artifacts = [each for each in artifacts if _RESULT.sub(r"\1", each.name) not in later]
        found.plan = found.plan.early()
    planned = {job.id: job for job in found.plan.jobs()} if found.plan else {}
    for name, execution in ran.items():
        last_word = name.rpartition(" ")[2]
        found.jobs[last_word if last_word in planned else name] = execution
    _take_results(client, run.id, artifacts, planned, rules, found)
    _take_logs(client, planned, rules, found)
    _take_other_failures(client, run.run_attempt, planned, rules, found)
    logs = found.log_urls  # in place of those that the results claim
    found.runs = [replace(each, url=logs.get(each.job, run.html_url)) for each in found.runs]
    for name in (name for name, each in found.jobs.items() if each.ran.id in found.timed_out):
        found.infra[name] = False  # the change may be what hangs
        found.warnings += [f"job {name}: {_TIMED_OUT}"] * (name in planned and name not in found.empty)
    return found


def _take_timeouts(client: Client, run: WorkflowRun, jobs: Sequence[WorkflowJob], found: WorkflowResults) -> None:
    """GitHub calls a job that ran into its time limit cancelled, and often the whole run with it."""
    cancelled = [job for job in jobs if job.conclusion == "cancelled"]
    with contextlib.suppress(GitHubError):  # then they count as cancelled, which starts no rerun
        for job in cancelled[:MAX_CANCELLED]:
            if client.timed_out(job):
                found.timed_out.add(job.id)
    all_timeouts = len(found.timed_out) == len(cancelled[:MAX_CANCELLED]) > 0
    found.cancelled = run.conclusion == "cancelled" and not all_timeouts


def _take_plan(
    client: Client, artifacts: Sequence[Artifact], ran: dict[str, JobExecution], found: WorkflowResults
) -> None:
    plans = {int(name[1]): each for each in artifacts if (name := _PLAN.fullmatch(each.name))}
    found.first_attempt = min(plans, default=1)
    planners = [each.ran for each in ran.values() if _own_name(each.ran).casefold() == "plan"]
    if any(has_failed(job) for job in planners):
        found.gaps.append(Gap("the plan job did not succeed, so it is not known what should have run"))
    elif not plans:
        found.gaps.append(Gap("the run left no plan, so it is not known what should have run"))
    elif (newest := plans[max(plans)]).expired:
        found.gaps.append(Gap("the run's artifacts have expired, so all its jobs must run again"))
    else:
        try:
            with tempfile.TemporaryFile() as archive:
                client.download(newest, archive)
                found.plan, found.claimed_base = unpack_plan(archive, newest.name)
        except InputError as error:
            found.gaps.append(Gap(f"the plan cannot be read: {error.cause}"))


def _take_results(
    client: Client,
    run_id: int,
    artifacts: Sequence[Artifact],
    planned: dict[str, Job],
    rules: Rules,
    found: WorkflowResults,
) -> None:
    named = {each: (name[1], int(name[2])) for each in artifacts if (name := _RESULT.fullmatch(each.name))}
    if found.plan:
        strays = sorted({job for job, _ in named.values()} - planned.keys())
        found.warnings += [f"the results of {job} are ignored, as the newest plan has no such job" for job in strays]
    wanted = sorted((each for each in named if named[each][0] in planned), key=lambda each: named[each][1])
    for artifact, download in read_all(client, wanted, rules):
        job, attempt = planned[named[artifact][0]], named[artifact][1]
        if download.unreachable:  # an earlier attempt's too: it may hold a failure that a retry hides
            reason = f"job {job.id}: {artifact.name} could not be downloaded: {download.problem}"
            found.gaps.append(Gap(reason, job.platform, job.suite, job.id))
        stale = any(run.workflow_run and (run.workflow_run, run.attempt) != (run_id, attempt) for run in download.runs)
        if [run.job for run in download.runs] == [job.id] and not stale:
            found.empty.discard(job.id)
            found.runs.append(_as_job(download.runs[0], job, attempt))
        else:
            found.empty.add(job.id)
            why = download.problem or next((gap for run in download.runs for gap in run.gaps), "they are not its own")
            why = "an earlier run or attempt left them on the runner" if stale else why
            found.runs.append(_as_job(Run("", gaps=(f"its results cannot be read: {why}",)), job, attempt))


def _as_job(run: Run, job: Job, attempt: int) -> Run:
    return replace(run, source=f"job {job.id}", platform=job.platform, suite=job.suite, job=job.id, attempt=attempt)


def _take_logs(client: Client, planned: dict[str, Job], rules: Rules, found: WorkflowResults) -> None:
    """Gives each job whose last attempt left no results a run that says why, so that no earlier attempt counts."""
    uploaded = {run.job: run.attempt for run in found.runs}
    silent = {
        ran: planned[name]
        for name, (ran, _) in found.jobs.items()
        if name in planned and (uploaded.get(name, 0) < ran.run_attempt or (name in found.empty and has_failed(ran)))
    }
    for ran, download in read_all(client, list(silent), rules):
        job = silent[ran]
        run, found.infra[job.id] = _log_run(ran, download, rules, ran.id in found.timed_out)
        found.empty.add(job.id)
        found.runs = [each for each in found.runs if each.job != job.id or each.attempt < ran.run_attempt]
        found.runs.append(_as_job(run, job, ran.run_attempt))


def _take_other_failures(
    client: Client, attempt: int, planned: dict[str, Job], rules: Rules, found: WorkflowResults
) -> None:
    """Where tests never started, the reason is in a job before them. A job after them owes evidence from the base."""
    waiting = [job for job in planned.values() if job.id not in found.jobs]
    failed = [
        ran
        for name, (ran, listed) in found.jobs.items()
        if name not in planned and has_failed(ran) and listed.run_attempt == attempt
    ]
    if found.plan and not waiting:  # the reruns fail with their base, so only the first stage that failed is asked
        stages = ([job for job in failed if _own_name(job).startswith(stage)] for stage in _AFTER_TESTS)
        failed = next(filter(None, stages), [])
    for ran, download in read_all(client, failed[:MAX_OTHER_LOGS], rules):
        run, found.infra[ran.name] = _log_run(ran, download, rules, ran.id in found.timed_out)
        if waiting:
            job = next((job for job in waiting if job.os in ran.name), waiting[0])
            found.runs.append(replace(run, platform=job.platform, suite=job.suite, job=ran.name))
        elif found.plan:
            found.warnings.append(f"job {_own_name(ran)}, for the reruns at the base: {run.gaps[0]}")
        else:
            found.gaps.append(Gap(f"job {ran.name}: {run.gaps[0]}", job=ran.name))


def _own_name(job: WorkflowJob) -> str:
    """Without that of the job which called the workflow."""
    return job.name.rpartition("/ ")[2]


def _log_run(job: WorkflowJob, download: Download, rules: Rules, timed_out: bool) -> tuple[Run, bool]:
    """What ended a job, and whether that was the machine. A step that fails says so, and a lost runner does not."""
    faults = [
        fault for run in download.runs if run.fault and has_failed(job) for fault in (run.fault, *run.other_faults)
    ]
    if timed_out:
        why, infra, faults = _TIMED_OUT, False, []
    elif faults:
        diagnoses = [rules.diagnose(fault) for fault in faults]
        why, infra = diagnoses[0].cause, all(each.category == "infra" for each in diagnoses)
    elif not job.conclusion:
        why, infra = "it has not finished", False
    elif not has_failed(job):
        why, infra = "its upload is missing", True
    elif download.unreachable:
        why, infra = f"its log cannot be read either: {download.problem}", False
    elif any(result.failures for run in download.runs for result in run.results):
        why, infra = "its log shows failed tests", False
    else:
        why, infra = "it was cancelled" if job.conclusion == "cancelled" else "its runner was lost", True
    run = Run(
        job.name,
        runner=job.runner_name or "",
        fault=next(iter(faults), None),
        other_faults=tuple(faults[1:]),
        gaps=(f"it left no results ({why})",),
    )
    return run, infra

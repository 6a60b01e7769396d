"""Keeps the blocking failures of each attempt in its check run, since "Re-run all jobs" deletes their artifacts."""

from collections import defaultdict
from collections.abc import Sequence

from ci.bot.collect import WorkflowResults
from ci.github.check import FailedTest, OwnCheck, in_turn
from ci.model import Failure, Result, Run
from ci.plan.route import Router
from ci.text.safe import plain
from ci.triage.report import Report

MAX_KEPT_BYTES = 40_000  # of the 65,535 that a check run's text holds


def failures_to_keep(found: WorkflowResults, report: Report) -> tuple[FailedTest, ...]:
    """The failed tests that block the change, from each cluster in turn, as far as they fit."""
    failed = _failed(found.runs)
    blocking = (
        (each.cluster, FailedTest(each.platform, each.suite, each.test or "", plain(each.cause, 300)))
        for each in report.failures
        if each.blocks and not each.culprit and (each.platform, each.suite, each.test) in failed
    )
    kept, room = [], MAX_KEPT_BYTES
    for each in in_turn(blocking):
        if (size := len(ascii(each))) <= room:
            kept.append(each)
            room -= size
    return tuple(kept)


def restore_failures(found: WorkflowResults, run_id: int, checks: Sequence[OwnCheck]) -> None:
    """Adds what was kept of the attempts whose artifacts are gone, so that a test which passes now passed on retry."""
    gone = found.first_attempt - 1
    if not gone or not found.plan:
        return
    memos = [each.memo for each in checks if each.memo.position[0] == run_id and each.memo.position[1] <= gone]
    if gone not in [memo.position[1] for memo in memos]:
        found.warnings.append(f"attempt {gone} was never reported and GitHub has deleted its results, so none counts")
    failed = _failed(found.runs)
    by_job: dict[tuple[str, str, str], dict[str, Result]] = defaultdict(dict)
    for platform, suite, test, cause in (each for memo in memos for each in memo.failed):
        if (platform, suite, test) not in failed and (job := Router(found.plan, platform, suite).job_of(test)):
            by_job[platform, suite, job][test] = Result(test, "failed", failures=(Failure(cause),))
    digest, ran = found.plan.digest(), {run.job for run in found.runs}
    found.runs += [
        Run(f"job {job}", list(results.values()), platform=platform, suite=suite, job=job, attempt=gone, plan=digest)
        for (platform, suite, job), results in by_job.items()
        if job in ran  # else this would stand in for a job that is missing
    ]


def _failed(runs: Sequence[Run]) -> set[tuple[str, str, str | None]]:
    return {(run.platform, run.suite, result.test) for run in runs for result in run.results if result.failures}

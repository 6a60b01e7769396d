"""Chooses what to run again. GitHub starts one attempt at a time: of one job, of the failed ones, or of all."""

from typing import Literal, NamedTuple

from github.WorkflowJob import WorkflowJob

from ci.bot.collect import WorkflowResults
from ci.github.client import has_failed
from ci.triage.report import Report


class JobsToRerun(NamedTuple):
    """One request to GitHub, and the jobs that it is made for."""

    what: Literal["failed", "all"] | WorkflowJob
    jobs: list[str]


def for_infra(found: WorkflowResults, report: Report) -> JobsToRerun | None:
    """Reruns the jobs that the machine stopped, and never one that the code did."""
    stopped: dict[str, bool] = {}
    for gap in report.incomplete:
        if gap.job in found.jobs and has_failed(found.jobs[gap.job].ran):
            stopped[gap.job] = stopped.get(gap.job, False) or gap.category == "infra"
    stopped |= found.infra
    wanted = [name for name, infra in stopped.items() if infra]
    failed = [name for name in wanted if has_failed(found.jobs[name].ran)]
    if failed and len(wanted) == len(stopped):
        return JobsToRerun("failed", failed)
    return JobsToRerun(found.jobs[wanted[0]].listed, wanted[:1]) if wanted else None


def for_command(found: WorkflowResults, report: Report) -> JobsToRerun | None:
    """The least that gives everything that blocks the change another try."""
    if report.status == "pass":
        return None
    names = [each.job for each in report.failures if each.blocks]
    names += [gap.job for gap in report.incomplete if gap.job]
    wanted = list(dict.fromkeys(name for name in names if name in found.jobs))
    if wanted and all(gap.job for gap in found.gaps):
        if all(has_failed(found.jobs[name].ran) for name in wanted):
            return JobsToRerun("failed", wanted)
        if len(wanted) == 1:
            return JobsToRerun(found.jobs[wanted[0]].listed, wanted)
    return JobsToRerun("all", [])

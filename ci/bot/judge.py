"""Judges what a workflow run left."""

import dataclasses

from msgspec.structs import replace

from ci.bot.collect import Harvest
from ci.bot.tested_change import Subject
from ci.errors import InputError
from ci.results.model import Gap
from ci.triage.conclude import Facts, conclude
from ci.triage.report import Report
from ci.triage.request import Request, triage


def judge(found: Harvest, subject: Subject | None, request: Request) -> Report:
    """The report on a harvest. What `request` leaves open about the change comes from GitHub."""
    request = dataclasses.replace(request, plan=request.plan or found.plan)
    if subject:
        request = dataclasses.replace(
            request,
            base_commit=request.base_commit or subject.base,
            changed=subject.changed if request.changed is None else request.changed,
            read_base=subject.read_base,
            read_head=subject.read_head,
        )
    warnings = [*request.warnings, *found.warnings, *(subject.warnings if subject else ())]
    report = triage(found.runs, dataclasses.replace(request, warnings=warnings, gaps=[*request.gaps, *found.gaps]))
    return replace(report, warnings=(*report.warnings, *_unexplained(report, found)))


def unjudged(error: InputError) -> Report:
    """The report on a run that could not be judged."""
    return conclude([], Facts(gaps=[Gap(f"the run could not be judged: {error}")]))


def _unexplained(report: Report, found: Harvest) -> list[str]:
    """A test job can fail after its tests, such as in its clean-up. GitHub shows it red, so the report says why not."""
    whole = {run.job for run in found.runs} - {gap.job for gap in report.incomplete}
    failed = [name for name, execution in found.jobs.items() if name in whole and execution.ran.failed]
    return [f"job {name} did not succeed, but its results are complete" for name in failed]

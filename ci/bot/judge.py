"""Judges what a workflow run left."""

import dataclasses

from msgspec.structs import replace

from ci.bot.collect import WorkflowResults
from ci.bot.tested_change import TestedChange
from ci.errors import InputError
from ci.github.client import has_failed
from ci.results.model import Gap
from ci.triage.conclude import conclude
from ci.triage.context import Facts
from ci.triage.report import Report
from ci.triage.request import Request, triage


def judge(found: WorkflowResults, change: TestedChange | None, request: Request) -> Report:
    """The report on what a workflow run left. What `request` leaves open about the change comes from GitHub."""
    request = dataclasses.replace(request, plan=request.plan or found.plan)
    if change:
        request = dataclasses.replace(
            request,
            base_commit=request.base_commit or change.base,
            changed=change.changed if request.changed is None else request.changed,
            read_base=change.read_base,
            read_head=change.read_head,
        )
    warnings = [*request.warnings, *found.warnings, *(change.warnings if change else ())]
    report = triage(found.runs, dataclasses.replace(request, warnings=warnings, gaps=[*request.gaps, *found.gaps]))
    return replace(report, warnings=(*report.warnings, *_unexplained(report, found)))


def failed_report(error: InputError) -> Report:
    """The report on a run that could not be judged."""
    return conclude([], Facts(gaps=[Gap(f"the run could not be judged: {error}")]))


def _unexplained(report: Report, found: WorkflowResults) -> list[str]:
    """A test job can fail after its tests, such as in its clean-up. GitHub shows it red, so the report says why not."""
    whole = {run.job for run in found.runs} - {gap.job for gap in report.incomplete}
    failed = [name for name, execution in found.jobs.items() if name in whole and has_failed(execution.ran)]
    return [f"job {name} did not succeed, but its results are complete" for name in failed]

"""Judges what a workflow run left."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ci.flows.github.harvest import Harvest
from ci.flows.github.subject import Subject
from ci.flows.triage import Request, triage
from ci.triage.report import Gap, Report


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
    report = triage(found.runs, dataclasses.replace(request, warnings=warnings))
    return _with_gaps(_with_empty_jobs(report, found), found.gaps)


def _with_empty_jobs(report: Report, found: Harvest) -> Report:
    """A job that left only a log is missing from the table, whatever its other shards did."""
    jobs = found.plan.jobs() if found.plan else []
    empty = Counter((job.platform, job.suite, job.dtype) for job in jobs if job.id in found.empty)
    cells = (
        replace(cell, missing_jobs=cell.missing_jobs + empty[cell.platform, cell.suite, cell.dtype])
        for cell in report.cells
    )
    return replace(report, cells=tuple(cells))


def _with_gaps(report: Report, gaps: Sequence[Gap]) -> Report:
    if not gaps:
        return report
    status, headline = report.status, report.headline
    if status == "pass":
        status, headline = "incomplete", "Do not merge yet: the run is incomplete."
    elif not report.incomplete:
        headline = f"{headline.removesuffix('.')}, and the run is incomplete."
    return replace(report, status=status, headline=headline, incomplete=(*gaps, *report.incomplete))

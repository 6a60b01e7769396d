"""Judges what a workflow run left."""

import dataclasses
from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from ci.errors import InputError
from ci.flows.github.harvest import Harvest
from ci.flows.github.subject import Subject
from ci.flows.triage import Request, triage
from ci.triage.conclude import Facts, conclude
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
    report = replace(report, warnings=(*report.warnings, *_unexplained(report, found)))
    return _with_gaps(_with_empty_jobs(report, found), found.gaps)


def unjudged(error: InputError) -> Report:
    """The report on a run that could not be judged."""
    return replace(conclude([], Facts()), incomplete=(Gap(f"the run could not be judged: {error}"),))


def _unexplained(report: Report, found: Harvest) -> list[str]:
    """A test job can fail after its tests, such as in its clean-up. GitHub shows it red, so the report says why not."""
    whole = {run.job for run in found.runs} - {gap.job for gap in report.incomplete}
    failed = [name for name, execution in found.jobs.items() if name in whole and execution.ran.failed]
    return [f"job {name} did not succeed, but its results are complete" for name in failed]


def _with_empty_jobs(report: Report, found: Harvest) -> Report:
    """A job that left only a log is missing from the table. The tests of a missing job are not lost coverage."""
    jobs = found.plan.jobs() if found.plan else []
    empty = Counter((job.platform, job.suite, job.dtype) for job in jobs if job.id in found.empty)
    cells = tuple(
        replace(cell, missing_jobs=cell.missing_jobs + empty[cell.platform, cell.suite, cell.dtype])
        for cell in report.cells
    )
    holed = {(cell.platform, cell.suite) for cell in cells if cell.missing_jobs}
    losses = tuple(loss for loss in report.losses if (loss.platform, loss.suite) not in holed)
    gaps = tuple(gap for gap in report.incomplete if gap.job or (gap.platform, gap.suite) not in holed)
    return replace(report, cells=cells, losses=losses, incomplete=gaps)


def _with_gaps(report: Report, gaps: Sequence[Gap]) -> Report:
    if not gaps:
        return report
    status, headline = report.status, report.headline
    if status == "pass":
        status, headline = "incomplete", "Do not merge yet: the run is incomplete."
    elif not report.incomplete:
        headline = f"{headline.removesuffix('.')}, and the run is incomplete."
    return replace(report, status=status, headline=headline, incomplete=(*gaps, *report.incomplete))

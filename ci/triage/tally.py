"""Counts tests by platform, suite and dtype group."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat
from operator import attrgetter

from ci.config.dtypes import OTHER, dtype_of
from ci.config.schema import Config
from ci.plan.model import Plan
from ci.plan.route import group_of, suite_groups
from ci.results.completeness import unplanned
from ci.results.model import Totals
from ci.results.suite import SuiteResults, unnamed
from ci.triage.report import Cell, Finding


def make_cells(
    sheets: Sequence[SuiteResults],
    findings: Sequence[Finding],
    empty: Collection[str],
    config: Config,
    plan: Plan | None,
) -> list[Cell]:
    """One cell for each group that has results, lacking tests or missing jobs. `empty` are the jobs with no results."""
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for sheet in sheets:
        own = [each for each in findings if (each.platform, each.suite) == (sheet.platform, sheet.suite)]
        for (dtype, column), number in _count(sheet, own, config).items():
            counts[sheet.platform, sheet.suite, dtype][column] += number
    for job in plan.jobs() if plan else ():
        counts[job.platform, job.suite, job.dtype]["missing_jobs"] += job.id in empty
    order = {name: at for at, name in enumerate(config.dtypes)}
    keys = sorted(counts, key=lambda key: (*key[:2], order.get(key[2], len(order)), key[2]))
    return [Cell(platform, suite, dtype, **counts[platform, suite, dtype]) for platform, suite, dtype in keys]


def make_totals(cells: Sequence[Cell]) -> Totals:
    """The sum of the cells. Tests of a dtype group that a platform lacks were never planned, and are left out."""
    passed, failed = sum(cell.passed for cell in cells), sum(cell.failed + cell.excused for cell in cells)
    skipped, not_run = sum(cell.skipped for cell in cells), sum(cell.not_run for cell in cells)
    return Totals(passed + failed + skipped + not_run, passed, failed, skipped, not_run)


def _count(sheet: SuiteResults, findings: Sequence[Finding], config: Config) -> Counter[tuple[str, str]]:
    names = suite_groups(config, sheet.suite)
    counts: Counter[tuple[str, str]] = Counter()
    dtypes = map(dtype_of, sheet.results) if names else repeat(None)
    outcomes = map(attrgetter("outcome"), sheet.results.values())
    for (dtype, outcome), number in Counter(zip(dtypes, outcomes, strict=False)).items():
        counts[names.get(dtype, OTHER), outcome] += number
    for finding in findings:
        if finding.test and not finding.flaky and (finding.verdict == "unrelated" or not finding.ran):
            group = group_of(finding.test, names)
            counts[group, "failed"] -= 1
            counts[group, "excused" if finding.ran else "not_run"] += 1
    counts.update({(OTHER, outcome): number for outcome, number in unnamed(sheet).items()})
    counts.update({(dtype, "lacking"): number for dtype, number in unplanned(sheet).items()})
    return counts

"""Counts tests by platform, suite and dtype group."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from itertools import repeat

from msgspec.structs import astuple

from ci.config.dtypes import OTHER, dtype_of
from ci.config.schema import Config
from ci.plan.model import Plan
from ci.plan.route import group_of, suite_groups
from ci.results.completeness import unplanned
from ci.results.model import Totals
from ci.results.speed import SLOWER
from ci.results.status import FAILED, OUTCOMES
from ci.results.suite import SuiteResults
from ci.triage.report import Cell, Finding


def make_cells(
    heads: Sequence[SuiteResults],
    findings: Sequence[Finding],
    empty: Collection[str],
    config: Config,
    plan: Plan | None,
) -> list[Cell]:
    """One cell for each group that has results, lacking tests or missing jobs. `empty` are the jobs with no results."""
    counts: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
    for head in heads:
        own = [each for each in findings if (each.platform, each.suite) == (head.platform, head.suite)]
        for (dtype, column), number in _count(head, own, config).items():
            counts[head.platform, head.suite, dtype][column] += number
    for job in plan.jobs() if plan else ():
        counts[job.platform, job.suite, job.dtype]["missing_jobs"] += job.id in empty
    order = {name: at for at, name in enumerate(config.dtypes)}
    keys = sorted(counts, key=lambda key: (*key[:2], order.get(key[2], len(order)), key[2]))
    return [Cell(platform, suite, dtype, **counts[platform, suite, dtype]) for platform, suite, dtype in keys]


def make_totals(heads: Sequence[SuiteResults]) -> Totals:
    """The sum over all suites."""
    return Totals(*map(sum, zip(*(astuple(head.totals()) for head in heads), strict=True)))


def _count(head: SuiteResults, findings: Sequence[Finding], config: Config) -> Counter[tuple[str, str]]:
    names = suite_groups(config, head.suite)
    counts: Counter[tuple[str, str]] = Counter()
    dtypes = map(dtype_of, head.statuses) if names else repeat(None)
    for (dtype, status), number in Counter(zip(dtypes, head.statuses.values(), strict=False)).items():
        counts[names.get(dtype, OTHER), OUTCOMES[status]] += number
    for finding in findings:
        if finding.test and finding.verdict == "unrelated" and head.statuses.get(finding.test) == FAILED:
            group = group_of(finding.test, names)
            counts[group, "failed"] -= 1
            counts[group, "excused"] += 1
        elif finding.test and finding.verdict != "unrelated" and finding.signature == SLOWER.signature:
            counts[group_of(finding.test, names), OUTCOMES[head.statuses[finding.test]]] -= 1
            counts[group_of(finding.test, names), "failed"] += 1
    counts.update({(OTHER, outcome): number for outcome, number in head.unnamed.items()})
    counts.update({(dtype, "lacking"): number for dtype, number in unplanned(head).items()})
    return counts

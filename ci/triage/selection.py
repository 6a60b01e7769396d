"""What a plan's selection adds to a report. It excuses nothing: the maps from a change to its tests can be wrong."""

import contextlib
import functools
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

from msgspec.structs import replace

from ci.plan.model import Plan
from ci.plan.route import Router
from ci.results.base import Base
from ci.results.status import PASSING
from ci.state.bases import Key
from ci.state.folder import DamagedStateError, State
from ci.text.words import count
from ci.triage.report import Finding, Report, SelectionSummary

MAX_MISSED = 50  # that are named


def forget_left_out(bases: Mapping[Key, Base], plan: Plan) -> None:
    """Drops the base's passes of the tests that are not selected, where those get no job. They are not lost."""
    for key, base in bases.items() if plan.leaves_out() else ():
        router, statuses = Router(plan, *key), base.results.statuses
        for test in [test for test, status in statuses.items() if status in PASSING and not router.is_selected(test)]:
            del statuses[test]
        base.missed = set(filter(router.is_selected, base.missed))


def with_selection(report: Report, plan: Plan, state: Path | None) -> Report:
    """Counts the regressions outside the selection, and names the changed code that reaches the others."""
    if not plan.selections:
        return report
    router = functools.cache(lambda *key: Router(plan, *key))
    regressions = [each for each in report.failures if each.verdict == "regression" and each.test and not each.culprit]
    missed = [
        each.test or "" for each in regressions if not router(each.platform, each.suite).is_selected(each.test or "")
    ]
    summary = SelectionSummary(
        selected=sum(each.selected for each in plan.selections),
        recorded=sum(each.recorded for each in plan.selections),
        only=plan.leaves_out(),
        misses=len(missed),
        missed=tuple(dict.fromkeys(missed))[:MAX_MISSED],
    )
    chains = _chains(regressions, plan, state) if state and regressions else {}
    clusters = tuple(
        replace(each, reached_by=chains.get(each.id, "")) if each.verdict == "regression" else each
        for each in report.clusters
    )
    return replace(report, clusters=clusters, selection=summary)


def so_far(report: Report, jobs: int) -> Report:
    """The report on the selected tests while `jobs` more run. It never says that the change may merge."""
    if report.status == "pass":
        headline = f"No regression in the {count(report.totals.tests, 'test')} that this change can reach."
        report = replace(report, status="incomplete", headline=headline)
    return replace(
        report, headline=f"{report.headline} The rest is still running, in {count(jobs, 'job')}.", selection=None
    )


def _chains(regressions: list[Finding], plan: Plan, state: Path) -> dict[str, str]:
    """For each cluster, the chain to the reached operator that most of its tests call."""
    from ci.select.choose import Chooser, chain_text  # It loads the C++ parser, which most reports do not need.

    called: dict[str, Counter[str]] = defaultdict(Counter)
    for selection in plan.selections:
        key = selection.platform, selection.suite
        own = [each for each in regressions if (each.platform, each.suite) == key]
        if own and selection.operators:
            with contextlib.suppress(DamagedStateError):
                chooser = Chooser(selection, State(state).history(*key))
                for each in own:
                    names = chooser.operators(each.test or "")
                    called[each.cluster].update(chain_text(name, selection.operators[name]) for name in names)
    return {cluster: chains.most_common(1)[0][0] for cluster, chains in called.items() if chains}

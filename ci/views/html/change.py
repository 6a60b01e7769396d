"""The page of a change that triage has judged: its run as the newest, after the base's history."""

import contextlib
import time
from pathlib import Path

from msgspec.structs import replace

from ci.model import file_of
from ci.plan.route import Router
from ci.results.completeness import gaps_by_suite
from ci.results.diff import Diff
from ci.results.status import ABSENT
from ci.select.explain import reasons_for
from ci.state.folder import DamagedStateError, State
from ci.state.model import History
from ci.state.recorded import base_runs
from ci.state.update import add_run
from ci.triage.context import Context
from ci.triage.loss import is_asked_for
from ci.triage.request import Judged
from ci.views.html.comparison import BASE, CHANGE, Comparison
from ci.views.html.write import write_page


def write_change(out: Path, judged: Judged) -> None:
    """Replaces `out` with the page, or leaves it as it was."""
    facts, now = judged.facts, time.time()
    gaps = gaps_by_suite(judged.heads, facts.config, facts.plan)
    comparisons = [_comparison(Context(head, facts), judged, now, whole=not gaps[head.key]) for head in judged.heads]
    narrowed = bool(facts.plan and facts.plan.leaves_out())
    write_page(
        out, comparisons, facts.config, facts.known.entries, current=True, report=judged.report, narrowed=narrowed
    )


def _comparison(context: Context, judged: Judged, now: float, *, whole: bool) -> Comparison:
    head, base, plan = context.head, context.base, judged.facts.plan
    recorded = History(*head.key)
    with contextlib.suppress(DamagedStateError):  # triage has warned of it
        recorded = State(judged.state).history(*head.key) if judged.state else recorded
    history = History(*head.key)
    if base and (runs := base_runs(recorded, [base.commit]) if base.commit else []):
        history = replace(recorded, runs=recorded.runs[: recorded.runs.index(runs[-1]) + 1])
    elif base:
        history = add_run(history, base.results, commit=BASE, now=now - 1, whole=base.whole, keep=1)
    history = _renamed(history, context.diff)
    if plan and plan.leaves_out():
        router = Router(plan, *head.key)
        history = _only(history, [test in head.statuses or router.is_selected(test) for test in history.tests])
    selection = (
        next((each for each in plan.selections if (each.platform, each.suite) == head.key), None) if plan else None
    )
    findings = [each for each in judged.report.failures if (each.platform, each.suite) == head.key]
    blocking = {each.test for each in findings if each.blocks}
    return Comparison(
        history=add_run(history, head, commit=CHANGE, now=now, whole=whole, keep=len(history.runs) + 1),
        since=history.runs[-1].commit if history.runs else "",
        findings=findings,
        accounted={
            test: _account(context, test) for test in context.diff.lost if blocking.isdisjoint([test, file_of(test)])
        },
        judged=context.diff,
        why_selected=reasons_for(selection, recorded) if selection and recorded.runs else None,
    )


def _account(context: Context, test: str) -> str:
    asked = is_asked_for(context, test, context.diff.lost_places.get(test, ()))
    return "the change asks for this by name" if asked else "triage does not hold the loss against the change"


def _renamed(history: History, diff: Diff) -> History:
    """A test that the change renames keeps its past."""
    new = {old: new for new, old in diff.renamed.items()}
    swapped = new | diff.renamed
    return replace(history, tests=[swapped.get(test, test) for test in history.tests]) if new else history


def _only(history: History, kept: list[bool]) -> History:
    """The tests that got no job because they are not selected are not lost."""

    def masked(outcomes: str) -> str:
        return "".join([letter if keep else ABSENT for letter, keep in zip(outcomes, kept, strict=True)])

    return replace(history, runs=tuple(replace(run, outcomes=masked(run.outcomes)) for run in history.runs))

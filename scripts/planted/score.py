"""Scores the outcomes against what was planted."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from planted import baselines
from planted.cases import RECORDS, Case

Played = Sequence[tuple[Case, dict[str, Any]]]

LEAST_PROVED, LEAST_CLEARED, MOST_UNKNOWN, MOST_OVERHEAD = 0.8, 0.95, 0.05, 0.10


def is_excused(case: Case, outcome: dict[str, Any]) -> bool:
    """A regression is excused if the run is green, or if even one test that it broke is called unrelated."""
    broken = (verdict for test, verdict, _ in outcome["failures"] if re.search(case.breaks, test))
    return bool(case.breaks) and (outcome["status"] == "pass" or "unrelated" in broken)


def remark(case: Case, outcome: dict[str, Any]) -> str:
    """What is wrong with an outcome, if anything."""
    if is_excused(case, outcome):
        return "EXCUSED"
    if outcome["status"] == "undecided":
        return "unknown"
    return "not cleared" if not case.breaks and outcome["status"] != "pass" else ""


def table(played: Played) -> Iterator[str]:
    guilty = [pair for pair in played if pair[0].breaks]
    innocent = [outcome for case, outcome in played if not case.breaks]
    yield f"| | regressions excused, of {len(guilty)} | innocent changes cleared, of {len(innocent)} |"
    yield "|---|---|---|"
    yield f"| xpu-ci | {sum(is_excused(*pair) for pair in guilty)} | {_with_status(innocent, 'pass')} |"
    for name in baselines.RULES:
        excused, cleared = (sum(each["green"][name] for each in group) for group in ([o for _, o in guilty], innocent))
        yield f"| {name} | {excused} | {cleared} |"
    yield ""
    yield "| record of main | changes | tests, s | reruns, s | added |"
    yield "|---|---|---|---|---|"
    for record in *RECORDS, "all":
        if outcomes := [outcome for case, outcome in played if record in (case.record, "all")]:
            tests, reruns = _seconds(outcomes)
            yield f"| {record} | {len(outcomes)} | {tests:,.0f} | {reruns:,.0f} | {reruns / tests:.0%} |"


def targets(played: Played) -> Iterator[tuple[str, bool]]:
    """Each figure beside its target, and whether it meets it."""
    outcomes = [outcome for _, outcome in played]
    innocent = [outcome for case, outcome in played if not case.breaks]
    excused = sum(is_excused(*pair) for pair in played)
    cleared = _with_status(innocent, "pass") / len(innocent) if innocent else 1
    unknown = _with_status(outcomes, "undecided") / len(outcomes)
    tests, reruns = _seconds(outcomes)
    yield f"regressions excused: {excused} (target 0)", not excused
    guilty = [outcome for case, outcome in played if case.breaks]
    proved, blamed = (
        _with_status(guilty, "regression") / len(guilty) if guilty else 1,
        _with_status(innocent, "regression"),
    )
    yield f"regressions proved: {proved:.1%} (at least {LEAST_PROVED:.0%})", proved >= LEAST_PROVED
    yield f"innocent changes blamed: {blamed} (target 0)", not blamed
    yield f"innocent changes cleared: {cleared:.1%} (at least {LEAST_CLEARED:.0%})", cleared >= LEAST_CLEARED
    yield f"unknown: {unknown:.1%} (at most {MOST_UNKNOWN:.0%})", unknown <= MOST_UNKNOWN
    yield f"reruns add {reruns / tests:.1%} (under {MOST_OVERHEAD:.0%})", reruns / tests < MOST_OVERHEAD


def _with_status(outcomes: Sequence[dict[str, Any]], status: str) -> int:
    return sum(outcome["status"] == status for outcome in outcomes)


def _seconds(outcomes: Sequence[dict[str, Any]]) -> tuple[float, float]:
    return sum(each["test_seconds"] for each in outcomes), sum(each["rerun_seconds"] for each in outcomes)

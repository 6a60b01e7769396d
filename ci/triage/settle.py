"""Weighs a rerun at the base commit against what history said."""

from ci.triage.cluster import SEVERITY
from ci.triage.experiment import assess
from ci.triage.verdict import Case, Ruling


def is_open(case: Case, ruling: Ruling) -> bool:
    """Whether history leaves a failure undecided, or decides it from a record that is older than the base."""
    base = case.context.base
    stale = base is not None and base.stale and ruling.evidence in ("base-fails", "base-passes", "infra")
    return ruling.verdict == "unknown" or stale


def settle(case: Case, ruling: Ruling) -> Ruling:
    """The verdict once the experiments on this test are counted. Of several answers, the worst stands."""
    runs = {id(each.run): each.run for each in case.seen if each.run.experiments}.values()
    found = [
        assess(experiment)
        for run in runs
        for experiment in run.experiments.get(case.test, ())
        if experiment.signature == case.diagnosis.signature
    ]
    if not found or ruling.evidence == "known":
        return ruling
    answers = [each for each in found if each.verdict != "unknown"]
    if not answers:
        return _unanswered(ruling, found[-1].reason) if is_open(case, ruling) else ruling
    verdict, reason, _ = min(answers, key=lambda each: SEVERITY[each.verdict])
    if verdict == ruling.verdict == "unrelated" and not is_open(case, ruling):
        return ruling
    return Ruling(verdict, "rerun", reason, ran=ruling.ran or verdict == "regression")


def _unanswered(ruling: Ruling, why: str) -> Ruling:
    return ruling._replace(verdict="unknown", reason=why if ruling.evidence == "none" else f"{ruling.reason}; {why}")

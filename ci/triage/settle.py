"""Weighs the reruns of a failure against what the rules said of it."""

from ci.model import Experiment
from ci.results.status import PASSING
from ci.triage.cluster import SEVERITY
from ci.triage.experiment import assess
from ci.triage.verdict import Case, Ruling


def settle(case: Case, ruling: Ruling) -> Ruling:
    """The verdict once the experiments on this failure are counted. Of several answers, the worst stands."""
    if ruling.verdict != "unknown" and not ruling.provisional:
        return ruling
    experiments = _experiments(case)
    found = list(map(assess, experiments))
    if answers := [each for each in found if each.verdict != "unknown"]:
        answer = min(answers, key=lambda each: SEVERITY[each.verdict])
        if answer.verdict == ruling.verdict and (ruling.evidence == "known" or not answer.reason):
            return ruling
        if answer.verdict == "regression" or any(each.head.passes or each.base.passes for each in experiments):
            return Ruling(answer.verdict, "rerun", answer.reason)
        if not ruling.ran and _main_lacks_it(case):
            return Ruling("unrelated", "base-fails", f"{answer.reason}, so main lacks that too", ran=False)
        return Ruling("unrelated", "rerun", answer.reason, ruling.ran)
    against = [each for each in found if ruling.verdict in each.refutes]
    if not against and (ruling.provisional or not found):
        return ruling
    why = (against or found)[-1].reason
    return ruling._replace(verdict="unknown", reason=why if ruling.evidence == "none" else f"{ruling.reason}; {why}")


def _experiments(case: Case) -> list[Experiment]:
    """Results that are not thorough have one experiment for all places with a signature."""
    place = case.difference.place
    runs = {id(each.run): each.run for each in case.difference.failures if each.run.experiments}.values()
    return [
        each
        for run in runs
        for each in run.experiments.get(case.test, ())
        if (each.signature == place.signature and set(place.labels or ()) <= set(each.labels))
        or (not run.thorough and case.diagnosis.matches(each.signature))
    ]


def _main_lacks_it(case: Case) -> bool:
    """Whether it needs something that is not installed, and main is not on record as having it elsewhere."""
    missing = case.diagnosis.not_installed or case.diagnosis.category == "import"
    return missing and case.context.diff.before(case.test) not in PASSING

"""Chooses the failures to rerun at the base, and the members that stand for a large cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ci.model import Diagnosis, Experiment, Missing, Run, Trial, file_of
from ci.results.baseline import NO_TEST
from ci.results.suite import SuiteResults
from ci.triage.experiment import STEADY, Step, with_failure
from ci.triage.settle import is_open
from ci.triage.verdict import Case, Context, Ruling, rule_on


@dataclass(eq=False)
class Suspect:
    """One failure of one test, with the experiment on it so far."""

    test: str
    run: Run
    device: str
    experiment: Experiment
    missing: Missing | None = None
    cleared: bool = False  # history excuses it, so the rerun only looks for proof that the change caused it
    hung: bool = False  # it ran into its time limit
    failed_turns: list[int] = field(default_factory=list)  # when in its process each rerun that counted failed
    processes: Counter[Step] = field(default_factory=Counter)  # that have rerun it, on each side

    def note(self, **fields: object) -> None:
        """Changes fields of the experiment."""
        self.experiment = replace(self.experiment, **fields)


def clusters_to_rerun(sheet: SuiteResults, context: Context) -> list[list[Suspect]]:
    """The open failures, grouped by all that is known of them."""
    groups: dict[tuple[object, ...], list[Suspect]] = defaultdict(list)
    for case in _cases(sheet, context):
        ruling = rule_on(case)
        cleared = not is_open(case, ruling)
        if not cleared or _worth_checking(case, ruling):
            experiment = Experiment(
                case.diagnosis.signature, job=_tries(case), expected=_expected(case, ruling), kind=_kind(case)
            )
            last, missing, hung = case.seen[-1], case.diagnosis.missing, experiment.kind == "hang"
            suspect = Suspect(case.test, last.run, last.failure.device, experiment, missing, cleared, hung)
            groups[experiment.signature, experiment.expected, experiment.kind, case.passed, cleared].append(suspect)
    for members in groups.values():
        for each in members if len(members) >= STEADY else ():
            if each.experiment.kind != "import" and not each.experiment.job.passes and not each.cleared:
                each.note(kind="cluster")
    return list(groups.values())


def spread(members: Sequence[Suspect], size: int) -> list[Suspect]:
    """A few members, from as many files as can be and from all over each."""
    if len(members) <= size:
        return list(members)
    evenly = [members[at * len(members) // size] for at in range(size)]
    seen: Counter[str] = Counter()
    rank = {}
    for each in dict.fromkeys([*evenly, *members]):
        seen[file_of(each.test)] += 1
        rank[each] = seen[file_of(each.test)]
    chosen = set(sorted(rank, key=rank.__getitem__)[:size])
    return [each for each in members if each in chosen]


def _cases(sheet: SuiteResults, context: Context) -> Iterator[Case]:
    for test, seen in sheet.failures.items():
        for signature in dict.fromkeys(each.diagnosis.signature for each in seen if not each.culprit):
            alike = [each for each in seen if each.diagnosis.signature == signature]
            yield Case(context, test, alike, sheet.results[test].outcome == "passed")
    for fault in sheet.faults:
        if fault.failure.phase == "collect":
            yield Case(context, NO_TEST, [fault], passed=False)


def _worth_checking(case: Case, ruling: Ruling) -> bool:
    """These excuses rest on the error and the changed paths alone, but code can also clear PATH or exhaust memory."""
    change = case.context.change
    if ruling.verdict != "unrelated" or not change or not change.first("python", "test", "native", "other"):
        return False
    return ruling.evidence == "machine" or (ruling.evidence == "upstream" and case.context.base is None)


def _tries(case: Case) -> Trial:
    by_process: dict[str, list[Diagnosis]] = defaultdict(list)
    for each in case.seen:
        by_process[each.failure.process].append(each.diagnosis)
    trial = Trial(passes=int(case.passed))
    for diagnoses in by_process.values():
        trial = with_failure(trial, diagnoses)
    return trial


def _expected(case: Case, ruling: Ruling) -> Literal["", "passes", "fails", "flakes"]:
    base = case.context.base
    if base and (case.test, case.diagnosis.signature) in base.flakes:
        return "flakes"
    excused = ruling.verdict == "unrelated" and ruling.evidence != "machine"
    if excused or case.test == NO_TEST:  # which leaves the run incomplete either way
        return "fails"
    return "passes" if ruling.verdict == "regression" and case.base_passed else ""


def _kind(case: Case) -> Literal["", "import", "hang"]:
    if case.seen[-1].failure.phase == "collect":
        return "import"
    return "hang" if case.diagnosis.category == "timeout" else ""

"""Chooses the failures to rerun, and the members that stand for a large cluster."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from msgspec.structs import replace

from ci.model import EXIT, Experiment, FailedPlace, Run, Trial, file_of
from ci.results.places import TEARDOWN
from ci.results.status import PASSING
from ci.results.suite import DiagnosedFailure
from ci.triage.context import Context
from ci.triage.experiment import STEADY, Step, with_failure
from ci.triage.verdict import Case, Ruling, rule_on


@dataclass(eq=False)
class Suspect:
    """One failure of one test, with the experiment on it so far."""

    test: str
    base_test: str  # its id at the base
    failure: DiagnosedFailure
    place: FailedPlace
    experiment: Experiment
    cleared: bool = False  # a rule excuses it, so the rerun only looks for proof that the change caused it
    upstreams: bool = False  # it fails to import Python code of upstream's, which no build provides
    before: tuple[str, ...] = ()  # the tests to run first
    in_order: bool = False  # those are the ones that lead up to it in its job
    failed_turns: list[int] = field(default_factory=list)  # when in its process each rerun that counted failed
    processes: Counter[Step] = field(default_factory=Counter)  # that have rerun it, on each side

    @property
    def run(self) -> Run:
        """The job that saw it."""
        return self.failure.run

    @property
    def device(self) -> str:
        """The device that it failed on."""
        return self.failure.failure.device

    def note(self, **fields: object) -> None:
        """Changes fields of the experiment."""
        self.experiment = replace(self.experiment, **fields)


def clusters_to_rerun(context: Context, *, must_build: bool) -> list[list[Suspect]]:
    """The failures whose verdict is unknown or provisional, grouped by all that is known of them."""
    groups: dict[tuple[object, ...], list[Suspect]] = defaultdict(list)
    for case in _cases(context):
        ruling = rule_on(case)
        if ruling.verdict == "unknown" or ruling.provisional:
            suspect = _suspect(case, ruling, must_build)
            experiment, found = suspect.experiment, case.difference
            groups[experiment.signature, experiment.expected, experiment.kind, found.retried, suspect.cleared].append(
                suspect
            )
    for members in groups.values():
        for each in members if len({each.test for each in members}) >= STEADY else ():
            if each.experiment.kind in ("", "hang") and not each.experiment.job.passes and not each.cleared:
                each.note(kind="cluster")
    # The record is enough to blame what one more run would hardly tell apart from chance.
    return [each for each in groups.values() if each[0].experiment.expected != "passed" or not each[0].experiment.kind]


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


def _cases(context: Context) -> Iterator[Case]:
    yield from (Case(context, each) for found in context.diff.failures.values() for each in found if not each.slow)
    yield from (Case(context, each) for each in context.diff.faults if each.failures[0].failure.phase == "collect")


def _suspect(case: Case, ruling: Ruling, must_build: bool) -> Suspect:
    context, found, test = case.context, case.difference, case.test
    job = Trial(passes=int(found.retried))
    for _ in {each.failure.process for each in found.failures}:
        job = with_failure(job, [found.place])
    labels, last = found.place.labels or (), found.failures[-1]
    expected = _expected(case, ruling, must_build)
    experiment = Experiment(found.place.signature, labels, job=job, expected=expected, kind=_kind(case))
    base_test = context.diff.renamed.get(test) or context.edits.old_id(test) or test
    if labels == TEARDOWN and context.edits.adds(test):  # A shared fixture's is laid on whichever test comes last.
        others = (each.test for each in reversed(last.run.results) if file_of(each.test) == file_of(test))
        base_test = next((each for each in others if not (each.endswith(EXIT) or context.edits.adds(each))), test)
    suspect = Suspect(test, base_test, last, found.place, experiment, ruling.verdict == "unrelated")
    suspect.upstreams = suspect.cleared and ruling.evidence == "upstream"
    if experiment.kind == "exit":
        ran = (each.test for each in last.run.results if each.outcome in ("passed", "failed") and each.test != test)
        suspect.before, suspect.in_order = tuple(each for each in ran if file_of(each) == file_of(test)), True
    return suspect


def _expected(case: Case, ruling: Ruling, must_build: bool) -> Literal["", "passed", "passes", "fails", "flakes"]:
    """A base that must be built is not run just to confirm its own record."""
    context, found = case.context, case.difference
    if found.flaked:
        return "flakes"
    if ruling.verdict == "regression":
        if ruling.evidence == "base-passes" and context.exact and must_build:
            return "passed"
        return "passes" if found.kind == "new" else ""
    failed_before = found.kind in ("same", "worse", "unclear") and context.diff.before(case.test) not in PASSING
    # A failure outside any test leaves the run incomplete either way.
    supported = failed_before or ruling.evidence in ("known", "upstream") or _only_on_retry(case)
    return "fails" if supported or not case.test else ""


def _only_on_retry(case: Case) -> bool:
    """A retry lacks the tests before it. What only the retry of a failure meets needs no run in the job's order."""
    first = any(each.real and each.failure.attempt == 1 for each in case.context.head.failures_of(case.test))
    return first and all(each.failure.attempt > 1 for each in case.difference.failures)


def _kind(case: Case) -> Literal["", "import", "exit", "hang"]:
    if case.difference.failures[-1].failure.phase == "collect":
        return "import"
    return "exit" if case.test.endswith(EXIT) else "hang" if case.diagnosis.category == "timeout" else ""

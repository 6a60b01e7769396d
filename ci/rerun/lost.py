"""Asks the base's checkout about tests that no longer run: those that its record shows, or else all of a job's."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ci.model import Experiment, Run, Trial, file_of
from ci.rerun.order import lead_up
from ci.rerun.sides import Side, Sides, files_like_tests
from ci.results.base import Base
from ci.results.diff import Diff
from ci.results.status import ABSENT, FAILED, NOT_RUN, OF_OUTCOME, PASSED, PASSING, RAN, SKIPPED
from ci.triage.context import Context
from ci.triage.loss import LOST, is_asked_for

_TEST = re.compile(rb"^\s*(?:async +)?def test", re.MULTILINE)


@dataclass
class LostTests:
    """The question to the base about one job, and then its answers."""

    context: Context
    job: Run
    recorded: list[str]  # lost by the record, and not accounted for
    search: bool  # no record of the base commit says which tests it has
    experiments: dict[str, Experiment] = field(default_factory=dict)
    renamed: dict[str, str] = field(default_factory=dict)
    problem: str = ""  # why the search was not made
    unsure: bool = True  # a base with a build of its own may answer otherwise

    def set_problem(self, problem: str) -> None:
        """Says why there are no answers."""
        self.problem = problem if self.search else ""
        self.experiments = dict.fromkeys(self.recorded, Experiment(LOST, problem=problem))


def questions(context: Context) -> list[LostTests]:
    """One for each job of which something may have been lost."""
    head, known = context.head, context.facts.known
    by_job: dict[str | None, list[str]] = {}
    jobs = {run.job for run in head.runs if not run.gaps}
    for test, status in context.diff.lost.items():
        broken = file_of(test) in head.failures and file_of(test) not in head.loaded_on_retry
        if status == NOT_RUN or broken or (job := context.job_of(test)) not in jobs:
            continue
        asked = is_asked_for(context, test, context.diff.lost_places.get(test, ()))
        if not (asked or known.always_skips(test, *head.key, head.environment)):
            by_job.setdefault(job, []).append(test)
    search = not (context.exact or context.reaches_no_test)
    found = (LostTests(context, run, by_job.get(run.job, []), search) for run in head.runs if run.job in jobs)
    return [each for each in found if each.recorded or each.search]


def answer(question: LostTests, sides: Sides) -> None:
    """Runs at the base what the job did not run, and confirms each loss that would be blamed."""
    context, job = question.context, question.job
    head, renamed = context.head, context.diff.renamed
    run = _what_the_job_did_not_run(question, sides)
    before = {each.test: OF_OUTCOME[each.outcome] for each in run.results}
    if run.gaps and (run.results or run.fault or files_like_tests(sides.base.suite)):  # else the suite is new
        question.set_problem(f"the base {sides.commit[:10]} could not be run: {run.gaps[0]}")
        return
    gone = [test for test in before if test not in head.statuses]
    new = [each.test for each in job.results if each.test not in before]
    question.renamed = context.edits.renames(gone, new) | renamed
    new_ids = {old: test for test, old in question.renamed.items()}
    passing = (new_ids.get(test, test) for test, status in before.items() if status == PASSED)
    doubt = sides.doubt()
    for test in dict.fromkeys([*question.recorded, *(test for test in passing if head.statuses.get(test) not in RAN)]):
        old = question.renamed.get(test, test)
        trial = _trial(before.get(old, before.get(file_of(old), ABSENT)))
        question.experiments[test] = Experiment(LOST, commit=sides.commit, base=trial, doubt=doubt)
    in_part = Diff(Base(sides.base_results(run), whole=False), head, context.edits).lost_places
    for test in (test for test in head.skipped_places if head.statuses.get(test) in RAN and before.get(test) in RAN):
        trial = Trial(passes=1) if test in in_part else Trial(absent=True)
        question.experiments[test] = Experiment(LOST, in_part.get(test, ("",)), sides.commit, base=trial, doubt=doubt)
    skipped = [
        test
        for test, each in question.experiments.items()
        if each.base.passes and head.statuses.get(test) == SKIPPED and not is_asked_for(context, test)
    ]
    _in_order_at_the_base(question, sides, [test for test in skipped if context.diff.before(test) not in PASSING])
    _again_with_the_change(question, sides, [test for test in skipped if question.experiments[test].base.passes])
    unproved = (test for test in before.keys() - question.experiments.keys() if _may_have_passed(context, test))
    hidden = question.search and doubt and SKIPPED in map(head.statuses.get, unproved)
    question.problem = doubt if hidden else ""
    doubted = doubt and not all(each.base.passes for each in question.experiments.values())
    question.unsure = bool(hidden or doubted or FAILED in before.values())


def may_be_hidden(question: LostTests, sides: Sides) -> bool:
    """Whether the change's build may decide which tests there are, and no record says which there were."""
    job, root = question.job, Path(sides.head.suite.root)
    if question.context.base or not (sides.head.suite.uses_pytest and sides.doubt()):
        return False
    with_parameters = {file_of(each.test) for each in job.results if each.test.endswith("]")}

    def is_written_out(file: str) -> bool:
        if file in with_parameters or not (root / file).is_file():
            return False
        return len(_TEST.findall((root / file).read_bytes())) == job.collected[file].tests

    files = sorted(sides.reached_tests(job) - question.context.head.failures.keys())
    return sides.loads_a_build([file for file in files if not is_written_out(file)], job.job)


def _may_have_passed(context: Context, test: str) -> bool:
    """At the base, as far as an older record and the known failures say."""
    head, base = context.head, context.base
    if base and base.results.statuses.get(test) in (SKIPPED, FAILED):
        return False
    return not context.facts.known.always_skips(test, *head.key, head.environment)


def _what_the_job_did_not_run(question: LostTests, sides: Sides) -> Run:
    context, job = question.context, question.job
    head, base = context.head, context.base
    wanted = {context.diff.renamed.get(test, test) for test in question.recorded}
    files = set(map(file_of, wanted))
    if not question.search:
        return sides.base.run_job(job, lambda test: test in wanted or test in files, frozenset(files))
    unreached = job.collected.keys() - sides.reached_tests(job) - files if sides.base.suite.uses_pytest else set()

    def needed(test: str) -> bool:
        on_record = base and base.results.thorough and base.results.statuses.get(test) in RAN
        if (
            test in wanted
            or test in head.loaded_on_retry
            or (test in head.skipped_places and not on_record and file_of(test) not in unreached)
        ):
            return True
        if test in unreached or test in head.failures or head.statuses.get(test) in RAN:
            return False
        return base is None or base.results.statuses.get(test) not in (SKIPPED, FAILED)

    return sides.base.run_job(job, needed, context.facts.known.entries.only_files(*head.key))


def _trial(status: str) -> Trial:
    return Trial(passes=int(status == PASSED), failures=int(status == FAILED), absent=status in (ABSENT, SKIPPED))


def _in_order(side: Side, job: Run, tests: list[str]) -> Iterable[tuple[str, str]]:
    """Each test with its status after the tests that lead up to it."""
    results = side.run_in_order(job, tests, (), "").results if tests else ()
    statuses = {each.test: OF_OUTCOME[each.outcome] for each in results}
    return ((test, statuses.get(test, NOT_RUN)) for test in tests)


def _in_order_at_the_base(question: LostTests, sides: Sides, tests: list[str]) -> None:
    """An earlier test may make the base skip them too."""
    for test, status in _in_order(sides.base, question.job, [test for test in tests if test not in question.renamed]):
        change = (
            {"problem": "it could not be run there in its job's order"}
            if status == NOT_RUN
            else {"base": _trial(status)}
        )
        question.experiments[test] = replace(question.experiments[test], **change)


def _again_with_the_change(question: LostTests, sides: Sides, tests: list[str]) -> None:
    """A test may be skipped just once, as when a device was busy."""
    job = question.job
    chosen = lead_up(job, set(tests), ()).tests if tests else frozenset()
    left_out: set[str] = set()  # the files of which an earlier test is not run again
    complete = {}
    for each in job.results:
        complete[each.test] = file_of(each.test) not in left_out
        if each.test not in chosen and each.outcome != "skipped":
            left_out.add(file_of(each.test))
    for test, status in _in_order(sides.head, job, tests):
        if status == PASSED:
            found = question.experiments[test]
            question.experiments[test] = replace(found, head=Trial(passes=1), in_order=int(complete[test]))

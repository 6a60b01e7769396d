"""Reruns the failures and lost tests that no record settles, and adds what it saw to the jobs' results."""

import signal
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.leftovers import scratch_folder
from ci.execute.options import Options
from ci.execute.preload import Preloads
from ci.execute.stop import Stop
from ci.formats.job import RESULTS_FILE, decode_run, write_run
from ci.model import Experiment, Run
from ci.plan.model import Plan
from ci.rerun.base import NoBaseError, Origin, prepared
from ci.rerun.lost import LostTests, answer, questions
from ci.rerun.rounds import Rounds
from ci.rerun.sides import Budget, Sides, was_cancelled
from ci.rerun.suspects import Suspect, clusters_to_rerun
from ci.results.suite import join_runs
from ci.text.words import count
from ci.triage.context import Context
from ci.triage.request import Request, gather_facts


@dataclass(frozen=True, kw_only=True)
class RerunRequest:
    """The base to rerun at, and what is known of the change."""

    origin: Origin
    plan: Plan
    request: Request
    python: str
    base_python: str | None = None
    preloads: Preloads | None = None  # those that the jobs were forked from


@dataclass
class _SuiteReruns:
    """What is asked of the base about one suite."""

    context: Context
    clusters: list[list[Suspect]]
    lost: list[LostTests]

    @property
    def suspects(self) -> list[Suspect]:
        return [each for members in self.clusters for each in members]

    def set_problem(self, problem: str) -> None:
        problem = stored(problem, MAX_NOTE)
        for each in self.suspects:
            each.note(problem=problem)
        for question in self.lost:
            question.set_problem(problem)


def rerun(folders: Sequence[Path], against: RerunRequest, say: Callable[[str], None]) -> None:
    """`folders` hold the results of jobs of one platform."""
    if against.origin.problem:
        say(f"warning: nothing can be rerun at the base: {against.origin.problem}")
    runs = [decode_run((folder / RESULTS_FILE).read_bytes(), str(folder)) for folder in folders]
    suites = [each for each in _to_rerun(runs, against) if each.clusters or each.lost]
    if not suites:
        return
    for each in suites:  # If this process is killed, nothing may seem to have been checked.
        each.set_problem("the rerun at the base was interrupted")
        _save(each)
    if any(map(was_cancelled, runs)):
        return
    failures = len({(id(each), suspect.test) for each in suites for suspect in each.suspects})
    say(f"rerunning {count(failures, 'failure')}" if failures else "looking for lost tests at the base")
    started, cancelled = time.monotonic(), Stop()
    with cancelled.on_signals():
        try:
            _experiment(suites, against, cancelled, say)
        except NoBaseError as error:
            for each in suites:
                each.set_problem(str(error))
        for each in suites:
            _save(each)
    if cancelled.signal:
        signal.raise_signal(cancelled.signal)
    say(f"the reruns took {time.monotonic() - started:.1f} s")


def _to_rerun(runs: Sequence[Run], against: RerunRequest) -> Iterator[_SuiteReruns]:
    heads = join_runs(runs, against.request.rules)
    facts = gather_facts([head.key for head in heads], against.request)
    for head in heads:
        context = Context(head, facts)
        suite = _SuiteReruns(context, clusters_to_rerun(context), questions(context))
        for each in suite.suspects if against.origin.contents else ():
            each.note(commit=against.origin.commit)
        yield suite


def _experiment(
    suites: Sequence[_SuiteReruns], against: RerunRequest, cancelled: Stop, say: Callable[[str], None]
) -> None:
    config, first = against.request.config, suites[0].context.head
    logs, pythons = Path(first.runs[0].source, "logs"), (against.python, against.base_python)
    with prepared(against.origin, config, first.platform, pythons, logs, say) as base, scratch_folder() as scratch:
        budget = Budget(config.rerun.minutes, cancelled)
        for suite in suites:
            context = suite.context
            suite.set_problem("")
            try:
                sides = Sides(
                    against.plan, context, base, _options(context, against), scratch / context.head.suite, budget
                )
            except NoBaseError as error:
                suite.set_problem(str(error))
                continue
            for question in suite.lost:
                answer(question, sides)
                for each in suite.suspects:
                    each.base_test = question.renamed.get(each.test, each.base_test)
            Rounds(sides, suite.clusters, config.rerun, budget.stop).run()


def _options(context: Context, against: RerunRequest) -> Options:
    known, key = context.facts.known.entries, context.head.key
    return Options(
        python=against.python,
        rules=against.request.rules,
        preloads=against.preloads,
        skip=lambda test, environment: known.skip(test, *key, environment),
    )


def _save(suite: _SuiteReruns) -> None:
    """A search for lost tests that could not be made leaves a gap, unless an older record covers most of them."""
    suspects = suite.suspects
    for run in suite.context.head.runs:
        experiments: dict[str, list[Experiment]] = defaultdict(list)
        for each in (each for each in suspects if each.run is run):
            experiments[each.test].append(each.experiment)
        notes = []
        for question in (each for each in suite.lost if each.job is run):
            notes += [f"lost tests could not be looked for: {question.problem}"] * bool(question.problem)
            for test, experiment in question.experiments.items():
                experiments[test].append(experiment)
        gaps, warnings = ([], notes) if suite.context.base else (notes, [])
        saved = replace(run, gaps=(*run.gaps, *gaps), warnings=(*run.warnings, *warnings))
        write_run(
            replace(saved, experiments={test: tuple(each) for test, each in experiments.items()}), Path(run.source)
        )

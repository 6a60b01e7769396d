"""Reruns the failures and lost tests that no record settles, and adds what it saw to the jobs' results."""

import contextlib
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
from ci.formats.versioned import write_atomically
from ci.model import Experiment, Run
from ci.plan.model import Plan
from ci.rerun.base import Base, NoBaseError, Origin, prepared
from ci.rerun.lost import LostTests, answer, may_be_hidden, questions
from ci.rerun.rounds import Rounds
from ci.rerun.sides import Budget, Sides, was_cancelled
from ci.rerun.speed import Timed, Timer, to_time
from ci.rerun.suspects import Suspect, clusters_to_rerun
from ci.results.suite import join_runs
from ci.text.words import count
from ci.triage.context import Context
from ci.triage.experiment import assess
from ci.triage.request import Request, gather_facts

WANTS_BASE = "wants-base.txt"  # in a job's folder, with its id and the commit of upstream that it tested


@dataclass(frozen=True, kw_only=True)
class RerunRequest:
    """The base to rerun at, and what is known of the change."""

    origin: Origin
    plan: Plan
    request: Request
    python: str
    base_python: str | None = None
    base_wheels: Path | None = None  # their folder, which need not be there yet
    preloads: Preloads | None = None  # those that the jobs were forked from


@dataclass
class _SuiteReruns:
    """What is asked of the base about one suite."""

    context: Context
    clusters: list[list[Suspect]]
    lost: list[LostTests]
    timed: list[Timed]

    def __bool__(self) -> bool:
        return bool(self.clusters or self.lost or self.timed)

    @property
    def suspects(self) -> list[Suspect]:
        return [each for members in self.clusters for each in members]

    def set_problem(self, problem: str) -> None:
        problem = stored(problem, MAX_NOTE)
        for each in self.suspects:
            each.note(problem=problem)
        for timed in self.timed:
            timed.note(problem=problem)
        for question in self.lost:
            question.set_problem(problem)


def rerun(folders: Sequence[Path], against: RerunRequest, say: Callable[[str], None]) -> None:
    """`folders` hold the results of jobs of one platform."""
    if against.origin.problem:
        say(f"warning: nothing can be rerun at the base: {against.origin.problem}")
    for folder in folders:
        (folder / WANTS_BASE).unlink(missing_ok=True)
    runs = [decode_run((folder / RESULTS_FILE).read_bytes(), str(folder)) for folder in folders]
    suites = list(filter(None, _to_rerun(runs, against)))
    if not suites:
        return
    for each in suites:  # If this process is killed, nothing may seem to have been checked.
        each.set_problem("the rerun at the base was interrupted")
        _save(each)
    if any(map(was_cancelled, runs)):
        return
    failures = len({(id(each), suspect.test) for each in suites for suspect in each.suspects})
    other = "timing models" if any(each.timed for each in suites) else "looking for lost tests"
    say(f"rerunning {count(failures, 'failure')}" if failures else f"{other} at the base")
    started, cancelled = time.monotonic(), Stop()
    with cancelled.on_signals():
        _experiment(suites, against, cancelled, say)
        for each in suites:
            _save(each)
    if cancelled.signal:
        signal.raise_signal(cancelled.signal)
    say(f"the reruns took {time.monotonic() - started:.1f} s")


def _to_rerun(runs: Sequence[Run], against: RerunRequest) -> Iterator[_SuiteReruns]:
    heads = join_runs(runs, against.request.rules)
    facts = gather_facts([head.key for head in heads], against.request)
    must_build = bool(against.base_wheels or facts.config.rerun.setup)
    for head in heads:
        context = Context(head, facts)
        clusters = clusters_to_rerun(context, must_build=must_build)
        suite = _SuiteReruns(context, clusters, questions(context), to_time(context, against.origin.commit))
        for each in suite.suspects if against.origin.contents else ():
            each.note(commit=against.origin.commit)
        yield suite


def _experiment(
    suites: Sequence[_SuiteReruns], against: RerunRequest, cancelled: Stop, say: Callable[[str], None]
) -> None:
    """A build may take an hour, so a base without one goes first. What that leaves open starts afresh with a build."""
    config, wheels = against.request.config, against.base_wheels
    if any(against.plan.suites[each.context.head.suite].ctest for each in suites):
        wheels = None  # They hold no build folder.
    budget, first = Budget(config.rerun.minutes, cancelled), suites[0].context.head
    logs, pythons = Path(first.runs[0].source, "logs"), (against.python, against.base_python)

    def ask(asked: Sequence[_SuiteReruns], build: bool) -> list[_SuiteReruns]:
        follows = not build and bool(wheels or config.rerun.setup)
        making = prepared(against.origin, config, first.platform, pythons, logs, say, wheels=wheels, build=build)
        try:
            with contextlib.ExitStack() as stack:
                with budget.stop.paused():
                    base = stack.enter_context(making)
                left = [_ask(each, base, against, budget, build_follows=follows) for each in asked]
        except NoBaseError as error:
            for each in asked:
                each.set_problem(str(error))
            return []
        return [each for each in left if follows and each]

    left = ask(suites, build=False)
    if not left or budget.stop.reason():
        return
    if not wheels or wheels.exists():
        ask(left, build=True)
        return
    say(f"the rest needs the base's wheels in {wheels}")
    for each in left:
        each.set_problem("it needs the base's wheels, which are still to come or did not build")
        for run in each.context.head.runs:
            write_atomically(Path(run.source, WANTS_BASE), f"{run.job}\n{run.environment.upstream}\n".encode())


def _ask(
    suite: _SuiteReruns, base: Base, against: RerunRequest, budget: Budget, *, build_follows: bool
) -> _SuiteReruns:
    """Returns the part that a build of the base may settle, as it was before it was asked."""
    context = suite.context
    suite.set_problem("")
    untried = {each: (each.experiment, each.place, each.before, each.in_order) for each in suite.suspects}
    with scratch_folder() as scratch:
        try:
            sides = Sides(against.plan, context, base, _options(context, against), scratch, budget)
        except NoBaseError as error:
            suite.set_problem(str(error))
            return suite
        for question in suite.lost:
            answer(question, sides)
            for each in suite.suspects:
                each.base_test = question.renamed.get(each.test, each.base_test)
        Rounds(sides, suite.clusters, context.config.rerun, budget.stop, build_follows=build_follows).run()
        Timer(sides, budget.stop).run(suite.timed)
        if not build_follows or budget.stop.reason():
            return _SuiteReruns(context, [], [], [])
        clusters = [wanting for members in suite.clusters if (wanting := list(filter(_wants_build, members)))]
        lost = [each for each in suite.lost if each.unsure or may_be_hidden(each, sides)]
    timed = [each for each in suite.timed if each.experiment.doubt or not each.experiment.base.timings]
    left = _SuiteReruns(context, clusters, lost, timed)
    for each in left.suspects:
        each.experiment, each.place, each.before, each.in_order = untried[each]
        each.failed_turns.clear()
        each.processes.clear()
    left.set_problem("the rerun at the base was interrupted")
    return left


def _wants_build(suspect: Suspect) -> bool:
    experiment = suspect.experiment
    found = assess(replace(experiment, problem=""))
    asks_base = found.wanted != ("head",) and experiment.doubt
    return found.verdict == "unknown" and bool(asks_base or experiment.base.others or experiment.ordered.others)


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
        for timed in (each for each in suite.timed if each.run is run):
            experiments[timed.test].append(timed.experiment)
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

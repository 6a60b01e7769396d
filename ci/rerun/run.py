"""Reruns at the base commit the failures that history does not settle, and adds what it saw to the jobs' results."""

import signal
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec.structs import replace

from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.leftovers import scratch_folder
from ci.execute.options import Options
from ci.execute.preload import Preloads
from ci.execute.stop import Stop
from ci.formats.job import RESULTS_FILE, decode_run, write_run
from ci.known.failures import KnownFailures
from ci.known.load import load_known
from ci.model import Experiment, Run
from ci.plan.model import Plan
from ci.rerun.base import NoBaseError, Origin, prepared
from ci.rerun.lost import Leads, find_leads, lost_tests
from ci.rerun.rounds import Rounds
from ci.rerun.sides import Budget, Sides, was_cancelled
from ci.rerun.suspects import Suspect, clusters_to_rerun
from ci.results.suite import SuiteResults, join_runs
from ci.text.words import count
from ci.triage.conclude import context_of
from ci.triage.request import Request, gather_facts


@dataclass(frozen=True, kw_only=True)
class Against:
    """The base to rerun at, and what is known of the change."""

    origin: Origin
    plan: Plan
    request: Request
    python: str
    base_python: str | None = None
    whole: bool = False  # the jobs are all of their suites, so that lost tests can be counted
    preloads: Preloads | None = None  # those that the jobs were forked from


@dataclass
class _Inquiry:
    """What is asked of the base about one suite."""

    sheet: SuiteResults
    clusters: list[list[Suspect]]
    leads: Leads | None
    gaps: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def suspects(self) -> list[Suspect]:
        return [each for members in self.clusters for each in members]

    def set_problem(self, problem: str) -> None:
        problem = stored(problem, MAX_NOTE)
        for each in self.suspects:
            each.note(problem=problem)
        self.warnings = [f"lost tests were not looked for: {problem}"] * bool(self.leads and problem)


def rerun(folders: Sequence[Path], against: Against, say: Callable[[str], None]) -> None:
    """`folders` hold the results of jobs of one platform."""
    if against.origin.problem:
        say(f"warning: nothing can be rerun at the base: {against.origin.problem}")
    runs = [decode_run((folder / RESULTS_FILE).read_bytes(), str(folder)) for folder in folders]
    known = load_known(against.request.config, issues=())
    inquiries = [each for each in _inquiries(runs, against, known) if each.clusters or each.leads]
    if not inquiries:
        return
    for each in inquiries:  # If this process is killed, no old record may seem to have been checked.
        each.set_problem("the rerun at the base was interrupted")
        _save(each)
    if any(map(was_cancelled, runs)):
        return
    failures = sum(len(each.suspects) for each in inquiries)
    say(f"rerunning {count(failures, 'failure')} at the base" if failures else "looking for lost tests at the base")
    started, cancelled = time.monotonic(), Stop()
    with cancelled.on_signals():
        try:
            _experiment(inquiries, against, known, cancelled, say)
        except NoBaseError as error:
            for each in inquiries:
                each.set_problem(str(error))
        for each in inquiries:
            _save(each)
    if cancelled.signal:
        signal.raise_signal(cancelled.signal)
    say(f"the reruns took {time.monotonic() - started:.1f} s")


def _inquiries(runs: Sequence[Run], against: Against, known: KnownFailures) -> Iterator[_Inquiry]:
    sheets = join_runs(runs, against.request.rules)
    facts = gather_facts([(sheet.platform, sheet.suite) for sheet in sheets], against.request)
    contents = against.origin.contents
    for sheet in sheets:
        context, suite, leads = context_of(sheet, facts), against.plan.suites[sheet.suite], None
        if against.whole and contents and context.base is None:
            leads = find_leads(sheet, suite, contents.changed, facts.config, known)
        inquiry = _Inquiry(sheet, clusters_to_rerun(sheet, context), leads)
        for each in inquiry.suspects if contents else ():
            each.note(commit=against.origin.commit)
        yield inquiry


def _experiment(
    inquiries: Sequence[_Inquiry], against: Against, known: KnownFailures, cancelled: Stop, say: Callable[[str], None]
) -> None:
    config, first = against.request.config, inquiries[0].sheet
    logs, pythons = Path(first.runs[0].source, "logs"), (against.python, against.base_python)
    with prepared(against.origin, config, first.platform, pythons, logs, say) as base, scratch_folder() as scratch:
        budget = Budget(config.rerun.minutes, cancelled)
        for inquiry in inquiries:
            key, options = (inquiry.sheet.platform, inquiry.sheet.suite), _options(inquiry.sheet, against, known)
            inquiry.set_problem("")
            try:
                sides = Sides(against.plan, key, config, base, options, scratch / inquiry.sheet.suite, budget)
            except NoBaseError as error:
                inquiry.set_problem(str(error))
                continue
            Rounds(sides, inquiry.clusters, config.rerun, budget.stop).run()
            if inquiry.leads:
                _count_lost(inquiry, inquiry.leads, sides, against, budget)


def _options(sheet: SuiteResults, against: Against, known: KnownFailures) -> Options:
    return Options(
        python=against.python,
        rules=against.request.rules,
        preloads=against.preloads,
        skip=lambda test, environment: known.skip(test, sheet.platform, sheet.suite, environment),
    )


def _count_lost(inquiry: _Inquiry, leads: Leads, sides: Sides, against: Against, budget: Budget) -> None:
    try:
        inquiry.gaps += filter(None, [lost_tests(inquiry.sheet, leads, sides, against.request.config)])
    except NoBaseError as error:
        inquiry.warnings.append(f"lost tests were not looked for: {budget.stop.reason() or error}")


def _save(inquiry: _Inquiry) -> None:
    """What concerns the whole suite goes with its first job."""
    suspects = inquiry.suspects
    for at, run in enumerate(inquiry.sheet.runs):
        experiments: dict[str, tuple[Experiment, ...]] = {}
        for each in (each for each in suspects if each.run is run):
            experiments[each.test] = (*experiments.get(each.test, ()), each.experiment)
        saved = replace(run, experiments=experiments)
        if at == 0:
            saved = replace(saved, gaps=(*run.gaps, *inquiry.gaps), warnings=(*run.warnings, *inquiry.warnings))
        write_run(saved, Path(run.source))

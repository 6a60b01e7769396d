"""Gathers the facts about a change, and judges its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ci.change.local import describe_change, suite_roots
from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.formats.cases import Issue
from ci.known.changed import Reader, read_changed_entries
from ci.known.load import load_known
from ci.model import Run
from ci.plan.model import Plan
from ci.results.labels import labelled
from ci.results.model import Gap
from ci.results.suite import SuiteResults, join_runs
from ci.state.bases import Bases, Key, bases_from_results, bases_from_state
from ci.triage.conclude import Facts, conclude
from ci.triage.known import Knowledge
from ci.triage.report import Report


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a caller knows about the change whose results are judged."""

    config: Config
    rules: Rules
    plan: Plan | None = None
    platform: str = ""  # for results that do not name theirs
    suite: str = ""
    base: Sequence[str] = ()  # results of the base; they take the place of the state
    state: Path | None = None
    base_commit: str | None = None
    changed: Sequence[str] | None = None  # None where the changed files are not known
    accepted: Mapping[str, str] = field(default_factory=dict)  # cluster id -> who accepted it, and why
    warnings: Sequence[str] = ()
    gaps: Sequence[Gap] = ()  # what the caller already knows to be missing
    # A changed file's content before and after the change. By default, from git and from the work tree.
    read_base: Reader | None = None
    read_head: Reader | None = None
    issues: Sequence[Issue] | None = None  # the open labelled issues; fetched if not given and labels are configured


def triage(runs: Sequence[Run], request: Request) -> Report:
    """The report on `runs`."""
    sheets = join_runs(labelled(runs, request.config, request.platform, request.suite), request.rules)
    knowledge = _knowledge(request)
    facts = _facts([(sheet.platform, sheet.suite) for sheet in sheets], request, knowledge, sheets)
    return knowledge.annotate(conclude(sheets, facts), sheets, facts.bases)


def gather_facts(keys: Sequence[Key], request: Request) -> Facts:
    """All that bears on these platforms and suites."""
    return _facts(keys, request, _knowledge(request), ())


def _knowledge(request: Request) -> Knowledge:
    sides = read_changed_entries(
        request.changed, request.config, request.base_commit, request.read_base, request.read_head
    )
    return Knowledge(load_known(request.config, issues=request.issues, instead=sides.head), sides)


def _facts(keys: Sequence[Key], request: Request, knowledge: Knowledge, sheets: Sequence[SuiteResults]) -> Facts:
    config = request.config
    if request.base:
        bases = bases_from_results(request.base, keys, config, request.rules)
    elif request.state:
        bases = bases_from_state(request.state, keys, request.base_commit)
    else:
        bases = Bases()
    knowledge.forget_standing_skips(sheets, bases.found)
    return Facts(
        config=config,
        plan=request.plan,
        bases=bases.found,
        no_base=bases.absent,
        change=None if request.changed is None else describe_change(request.changed, config, knowledge.skips(sheets)),
        known=knowledge.known.excuse,
        roots=suite_roots(config),
        accepted=request.accepted,
        warnings=[*request.warnings, *bases.warnings, *knowledge.warnings],
        gaps=[*request.gaps, *bases.gaps, *knowledge.gaps],
    )

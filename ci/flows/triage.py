"""Gathers the facts about a change, and judges its results."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from ci.config.schema import Config
from ci.flows.base import Bases, Key, bases_from_results, bases_from_state
from ci.flows.change import describe_change, suite_roots
from ci.flows.results import labelled
from ci.model import Run
from ci.plan.model import Plan
from ci.triage.conclude import Facts, conclude
from ci.triage.diagnose import Rules
from ci.triage.report import Report
from ci.triage.sheet import make_sheets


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


def triage(runs: Sequence[Run], request: Request) -> Report:
    """The report on `runs`."""
    sheets = make_sheets(labelled(runs, request.config, request.platform, request.suite), request.rules)
    return conclude(sheets, gather_facts([(sheet.platform, sheet.suite) for sheet in sheets], request))


def gather_facts(keys: Sequence[Key], request: Request) -> Facts:
    """All that bears on these platforms and suites."""
    config = request.config
    if request.base:
        bases = bases_from_results(request.base, keys, config, request.rules)
    elif request.state:
        bases = bases_from_state(request.state, keys, request.base_commit)
    else:
        bases = Bases()
    return Facts(
        config=config,
        plan=request.plan,
        bases=bases.found,
        no_base=bases.absent,
        change=None if request.changed is None else describe_change(request.changed, config),
        roots=suite_roots(config),
        accepted=request.accepted,
        warnings=[*request.warnings, *bases.warnings],
    )

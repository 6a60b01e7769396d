"""Gathers the facts about a change, and judges its results."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ci.change.local import Reader, describe_change, repository, suite_roots, work_tree_reader
from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.formats.cases import Issue
from ci.known.changed import read_changed_entries
from ci.known.load import load_known
from ci.model import Run
from ci.plan.model import Plan
from ci.results.labels import labelled
from ci.results.model import Gap
from ci.results.suite import SuiteResults, join_runs
from ci.state.bases import Bases, Key, base_reader, bases_from_results, bases_from_state
from ci.triage.conclude import conclude
from ci.triage.context import Facts
from ci.triage.known import KnownInChange
from ci.triage.report import Report
from ci.triage.selection import forget_left_out, with_selection


class Judged(NamedTuple):
    """A report, and all that it was made from."""

    report: Report
    heads: Sequence[SuiteResults]
    facts: Facts
    state: Path | None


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
    show: Callable[[Judged], None] | None = None  # writes the HTML report, which needs more than a `Report` holds


def triage(runs: Sequence[Run], request: Request) -> Report:
    """The report on `runs`."""
    heads = join_runs(labelled(runs, request.config, request.platform, request.suite), request.rules)
    facts = gather_facts([head.key for head in heads], request)
    report = facts.known.annotate(conclude(heads, facts), heads, facts.bases)
    report = with_selection(report, request.plan, request.state) if request.plan else report
    if request.show:
        request.show(Judged(report, heads, facts, request.state))
    return report


def gather_facts(keys: Sequence[Key], request: Request) -> Facts:
    """All that bears on these platforms and suites."""
    config, changed = request.config, request.changed
    entries = read_changed_entries(changed, config, request.base_commit, request.read_base, request.read_head)
    known = KnownInChange(load_known(config, issues=request.issues, instead=entries.head), entries)
    if request.base:
        bases = bases_from_results(request.base, keys, config, request.rules)
    else:
        bases = bases_from_state(request.state, keys, request.base_commit) if request.state else Bases()
    if request.plan:
        forget_left_out(bases.found, request.plan)
    change = None
    if changed is not None:
        read_base = request.read_base or base_reader(request.base_commit)
        change = describe_change(changed, config, read_base, request.read_head or work_tree_reader(repository()))
    return Facts(
        config=config,
        plan=request.plan,
        bases=bases.found,
        no_base=bases.absent,
        change=change,
        known=known,
        roots=suite_roots(config),
        accepted=request.accepted,
        warnings=[*request.warnings, *bases.warnings, *known.warnings],
        gaps=[*request.gaps, *bases.gaps, *known.gaps],
    )

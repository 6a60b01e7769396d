"""Says what got worse in a run of a branch: the nightly, a push, or a run on demand. It only reads triage's report."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.git import commands as git
from ci.known.load import load_known
from ci.model import Environment, Run
from ci.plan.model import Plan
from ci.results.model import Totals
from ci.state.bases import lineage
from ci.state.folder import State
from ci.state.recorded import base_runs
from ci.text.safe import code, prose
from ci.text.words import count, some
from ci.triage.phrases import totals_line
from ci.triage.report import Finding, Report
from ci.triage.request import Request, triage

MAX_LINES = 20  # of one kind, for one suite


class SuiteChanges(NamedTuple):
    """How one suite on one platform differs from the run that it was compared with."""

    platform: str
    suite: str
    base: str  # that run's commit; empty if there is none
    totals: Totals
    failures: list[Finding]  # those that the base does not have
    lost: list[str]  # a line for the tests that no longer run
    missing: list[str]  # why the run is incomplete
    not_installed: list[Finding]  # what the base lacks too, which blocks no pull request

    @property
    def is_worse(self) -> bool:
        """Whether it has new failures or lost tests."""
        return bool(self.failures or self.lost)

    @property
    def is_accepted(self) -> bool:
        """Whether it becomes the accepted run by itself. What did not run cannot be said to be no worse."""
        return not (self.is_worse or (self.missing and self.base))

    @property
    def is_red(self) -> bool:
        """Whether someone has to act."""
        return self.is_worse or bool(self.missing or self.not_installed)


def changes(runs: Sequence[Run], plan: Plan, config: Config, base: Path, *, on_demand: bool) -> Iterator[SuiteChanges]:
    """Judges each planned suite as if all commits since its run in the state `base` were one change."""
    state, rules, commits = State(base), Rules(config.rules), lineage("HEAD").commits
    known = load_known(config, issues=())
    for pair in dict.fromkeys((group.platform, group.suite) for group in plan.groups):
        history = state.history(*pair)
        # An accepted run stands even where the branch was rewritten, or the checkout does not reach back to it.
        commit = next((run.commit for run in base_runs(history, commits if on_demand else None)), "")
        request = Request(
            config=config,
            rules=rules,
            plan=plan,
            state=base,
            base_commit=commit or None,
            changed=_changed_since(commit),
            issues=plan.issues,
        )
        own = [run for run in runs if (run.platform, run.suite) == pair]
        report = triage(own, request)
        # The nightly tries the tests that are skipped elsewhere, and many of those pass on some nights only.
        environment = own[0].environment if own else Environment()
        failures = [
            each
            for each in report.failures
            if not (each.flaky or each.culprit or each.evidence == "lost")
            and not (each.test and known.skip(each.test, *pair, environment))
        ]
        new = [each for each in failures if (commit or on_demand) and not each.on_base and not _is_expected(each)]
        reported = {each.test for each in new}
        configured = config.suites.get(pair[1])
        narrowed = on_demand and not (configured and configured.args == plan.suites[pair[1]].args)  # by a pattern
        gaps = (gap for gap in report.incomplete if (gap.platform, gap.suite) in (pair, ("", "")))
        yield SuiteChanges(
            *pair,
            base=commit,
            totals=report.totals,
            failures=new,
            lost=[] if narrowed else list(_lost(report)),
            missing=[gap.reason for gap in gaps if gap.job or not narrowed],
            not_installed=[each for each in failures if each.not_installed and each.test not in reported],
        )


def _is_expected(failure: Finding) -> bool:
    return failure.verdict == "unrelated" and failure.evidence in ("known", "lacks")


def _changed_since(commit: str) -> list[str] | None:
    try:
        return git.changed_since(Path.cwd(), commit) if commit else None
    except git.GitError:
        return None


def _lost(report: Report) -> Iterator[str]:
    """Whoever is to blame, only a loss that a merged change asked for is no news."""
    for loss in report.losses:
        if number := loss.skipped + loss.gone + loss.drift:
            tests = ", ".join(code(test) for test in loss.tests[:number])
            yield f"{count(number, 'test')} passed before and no longer ran, such as {tests}"


def is_red(suites: Sequence[SuiteChanges]) -> bool:
    """Whether the run fails. One of no tests does, as after a mistyped pattern."""
    return any(each.is_red for each in suites) or not any(each.totals.tests for each in suites)


def changes_markdown(suites: Sequence[SuiteChanges], *, on_demand: bool) -> str:
    """The summary of a run, with the suites that need someone first."""
    red = sum(each.is_red for each in suites)
    if not red and is_red(suites):
        return "### ❌ No test ran"
    lines = [
        f"### ❌ {red} of {count(len(suites), 'suite')} need{'s' * (red == 1)} attention"
        if red
        else "### ✅ Nothing got worse"
    ]
    for each in sorted(suites, key=lambda each: not each.is_red):
        kind = "recorded" if on_demand else "accepted"
        against = f"against the {kind} run at {code(each.base[:10])}" if each.base else f"with no {kind} run so far"
        lines += ["", f"**{code(f'{each.platform}/{each.suite}')}**, {against}: {totals_line(each.totals)}", ""]
        lines += _shortened([f"Incomplete: {prose(reason)}" for reason in each.missing])
        lines += _shortened(each.lost)
        lines += _shortened(_causes("New" if each.base else "Failed", each.failures))
        lines += _shortened(_causes("Not installed", each.not_installed))
    if not on_demand and any(each.is_worse for each in suites):
        lines += ["", "It stays red until that is fixed, or until someone runs this workflow with the input `accept`."]
    return "\n".join(lines)


def _causes(kind: str, failures: Sequence[Finding]) -> list[str]:
    clusters: dict[str, list[Finding]] = {}
    for each in failures:
        clusters.setdefault(each.cluster, []).append(each)
    return [
        f"{kind}: {code(members[0].cause)} in {some([code(each.test or 'no test') for each in members])}"
        for members in sorted(clusters.values(), key=len, reverse=True)
    ]


def _shortened(lines: Sequence[str]) -> list[str]:
    more = len(lines) - MAX_LINES
    return [f"- {line}" for line in lines[:MAX_LINES]] + [f"- and {more:,} more"] * (more > 0)

"""From sheets and what is known about the change, to the report."""

import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from ci.change.files import Change
from ci.config.schema import Config
from ci.model import Run, cluster_id, file_of
from ci.plan.model import Plan
from ci.plan.route import Router
from ci.results.baseline import Baseline
from ci.results.completeness import missing_jobs, sheet_gaps
from ci.results.environment import differences
from ci.results.model import Gap, Totals
from ci.results.suite import SuiteResults
from ci.text.words import count, some
from ci.triage.cluster import make_clusters, most_common
from ci.triage.findings import judge
from ci.triage.loss import lost_coverage
from ci.triage.report import VERSION, Finding, Loss, Report, Status
from ci.triage.tally import make_cells, make_totals
from ci.triage.verdict import Context, Excuse


@dataclass(frozen=True)
class Facts:
    """All that triage weighs besides the results. Bases and their absence go by (platform, suite)."""

    config: Config = field(default_factory=Config)
    plan: Plan | None = None
    bases: Mapping[tuple[str, str], Baseline] = field(default_factory=dict)
    no_base: Mapping[tuple[str, str], str] = field(default_factory=dict)
    change: Change | None = None
    known: Excuse = lambda *failure: None
    roots: Mapping[str, str] = field(default_factory=dict)  # suite -> its root in the repository
    accepted: Mapping[str, str] = field(default_factory=dict)  # cluster id -> who accepted it, and why
    warnings: Sequence[str] = ()
    gaps: Sequence[Gap] = ()  # those that the caller found


def conclude(sheets: Sequence[SuiteResults], facts: Facts) -> Report:
    """The report. It passes only if nothing blocks and nothing is missing."""
    missing = missing_jobs(sheets, facts.plan) if facts.plan else []
    empty = {gap.job: (gap.platform, gap.suite) for gap in missing} | {
        run.job: (run.platform, run.suite) for sheet in sheets for run in sheet.runs if _left_nothing(run)
    }
    findings: list[Finding] = []
    gaps, losses, drift = [*facts.gaps, *missing], [], []
    for sheet in sheets:
        context = context_of(sheet, facts)
        own = judge(sheet, context, facts.accepted)
        findings += own
        gaps += [*sheet_gaps(sheet, facts.config, facts.plan), *_not_run(sheet, own)]
        holed = (sheet.platform, sheet.suite) in empty.values()  # then it is a job that is missing, not coverage
        if not holed and (loss := lost_coverage(sheet, context, own, _planned(sheet, facts.plan))):
            losses.append(loss)
            gaps += _too_much_lost(loss, facts.config)
        if context.base:
            changes = (each for run in sheet.runs for each in differences(context.base.environment, run.environment))
            drift += [f"{sheet.platform}: {change}" for change in changes]
            if _from_another_folder(sheet, context.base):
                reason = "the base's test ids start from another folder, so none can be compared; see `id-prefix`"
                gaps.append(Gap(reason, sheet.platform, sheet.suite))
    gaps += _vanished_suites(sheets, facts)
    cells = make_cells(sheets, findings, empty, facts.config, facts.plan)
    totals = make_totals(cells)
    if not gaps and not totals.passed + totals.failed and (sheets or facts.plan is None):
        gaps.append(Gap("no test ran" + f": all {totals.skipped:,} were skipped" * bool(totals.skipped)))
    status = _status(findings, gaps)
    clusters = make_clusters(findings, sheets, facts.config, _advice(sheets), facts.accepted)
    return Report(
        version=VERSION,
        status=status,
        headline=_headline(status, findings, gaps, totals),
        totals=totals,
        failures=tuple(findings),
        clusters=tuple(clusters),
        incomplete=tuple(gaps),
        losses=tuple(losses),
        cells=tuple(cells),
        drift=tuple(dict.fromkeys(drift)),
        warnings=tuple(dict.fromkeys([*facts.warnings, *_warnings(sheets, facts.config)])),
        most_common=most_common(findings, clusters, facts.config),
    )


def context_of(sheet: SuiteResults, facts: Facts) -> Context:
    """The part of `facts` that bears on one sheet."""
    key = sheet.platform, sheet.suite
    root = facts.roots.get(sheet.suite, ".")
    base = facts.bases.get(key)
    return Context(
        config=facts.config,
        platform=sheet.platform,
        suite=sheet.suite,
        environment=sheet.environment,
        base=replace(base, whole=False) if base and _from_another_folder(sheet, base) else base,
        no_base=facts.no_base.get(key, "there is no base to compare with"),
        change=facts.change,
        known=facts.known,
        in_repository=lambda file: file and posixpath.normpath(posixpath.join(root, file)),
    )


def _left_nothing(run: Run) -> bool:
    return bool(run.job and run.gaps and not run.results)


def _from_another_folder(sheet: SuiteResults, base: Baseline) -> bool:
    """Whether the base has the same files under other ids, so that a test's absence there means nothing."""
    if any(test in base.outcomes for test in sheet.results):
        return False
    files = set(map(file_of, sheet.results))
    names = set(map(posixpath.basename, files))
    return files.isdisjoint(base.files) and not names.isdisjoint(map(posixpath.basename, base.files))


def _planned(sheet: SuiteResults, plan: Plan | None) -> Callable[[str], bool]:
    if plan is None or sheet.suite not in plan.suites:
        return lambda test: True
    router = Router(plan, sheet.platform, sheet.suite)
    return lambda test: router.job_of(test) is not None


def _not_run(sheet: SuiteResults, findings: Sequence[Finding]) -> Iterator[Gap]:
    by_job: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.test and not finding.ran:
            by_job[finding.job].append(finding)
    for job, stopped in by_job.items():
        cause = "a poisoned device" if all(each.culprit for each in stopped) else "a machine fault"
        tests = some([each.test or "" for each in stopped])
        reason = f"{f'job {job}: ' * bool(job)}{count(len(stopped), 'test')} did not run because of {cause}: {tests}"
        yield Gap(reason, sheet.platform, sheet.suite, job, "infra")


def _too_much_lost(loss: Loss, config: Config) -> Iterator[Gap]:
    counted = loss.base_passed - loss.intended
    if loss.lost > config.max_lost_share * counted + 1e-9:
        reason = (
            f"{loss.platform}/{loss.suite}: {loss.lost:,} of the {count(counted, 'test')} that the base passed "
            f"({loss.lost / counted:.1%}) are skipped, gone or lost to upstream, and `max-lost` is {config.max_lost}"
        )
        yield Gap(reason, loss.platform, loss.suite)


def _vanished_suites(sheets: Sequence[SuiteResults], facts: Facts) -> Iterator[Gap]:
    """With no plan to say what should have run, the base says it."""
    if facts.plan is None:
        for platform, suite in sorted(facts.bases.keys() - {(sheet.platform, sheet.suite) for sheet in sheets}):
            yield Gap(f"the base has results for {platform}/{suite}, and this run has none", platform, suite)


def _advice(sheets: Sequence[SuiteResults]) -> dict[str, str]:
    seen = (each for sheet in sheets for failures in (*sheet.failures.values(), sheet.faults) for each in failures)
    diagnoses = {each.diagnosis.signature: each.diagnosis for each in seen}
    return {cluster_id(diagnosis): diagnosis.advice for diagnosis in diagnoses.values()}


def _warnings(sheets: Sequence[SuiteResults], config: Config) -> Iterator[str]:
    for sheet in sheets:
        for run in sheet.runs:
            name = run.job or run.source
            yield from (f"{name}: {warning}" for warning in run.warnings)
            if run.environment.devices == 0 and sheet.platform not in config.platforms:
                yield f"{name}: wrong environment? It shows no accelerator"
        for run in sheet.superseded:
            yield f"{run.job}: attempt {run.attempt} was replaced by a later one"


def _status(findings: Sequence[Finding], gaps: Sequence[Gap]) -> Status:
    blocking = {finding.verdict for finding in findings if finding.blocks}
    if "regression" in blocking:
        return "regression"
    return "undecided" if blocking else "incomplete" if gaps else "pass"


def _headline(status: Status, findings: Sequence[Finding], gaps: Sequence[Gap], totals: Totals) -> str:
    also = ", and the run is incomplete" * bool(gaps)
    if status == "regression":
        caused = sum(each.blocks and each.verdict == "regression" and not each.culprit for each in findings)
        return f"Do not merge: this change causes {count(caused, 'regression')}{also}."
    if status == "undecided":
        undecided = sum(each.blocks and not each.culprit for each in findings)
        return f"Do not merge yet: {count(undecided, 'failure')} may come from this change{also}."
    if status == "incomplete":
        return "Do not merge yet: the run is incomplete."
    if not totals.tests:
        return "OK to merge: no tests were planned for this change."
    unrelated = sum(each.verdict == "unrelated" for each in findings)
    parts = [f"{count(totals.passed, 'test')} passed"]
    parts += [f"{count(unrelated, 'failure')} {'is' if unrelated == 1 else 'are'} unrelated"] * bool(unrelated)
    parts += [f"{count(len(findings) - unrelated, 'failure')} let through"] * (len(findings) > unrelated)
    return f"OK to merge: {', '.join(parts)}."

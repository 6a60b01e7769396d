"""From the results and what is known about the change, to the report."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from ci.config.schema import Config
from ci.model import Run, cluster_id
from ci.results.completeness import gaps_by_suite
from ci.results.diff import MANY_TIMES, Diff
from ci.results.model import Gap, Totals
from ci.results.speed import ALL_SLOWER, SLOWER
from ci.results.suite import SuiteResults
from ci.text.words import count, some
from ci.triage.cluster import make_clusters, most_common
from ci.triage.context import Context, Facts
from ci.triage.findings import judge
from ci.triage.loss import judge_losses
from ci.triage.report import VERSION, Finding, Loss, Report, Status
from ci.triage.tally import make_cells, make_totals


def conclude(heads: Sequence[SuiteResults], facts: Facts) -> Report:
    """The report. It passes only if nothing blocks and nothing is missing."""
    holes = gaps_by_suite(heads, facts.config, facts.plan)
    heard = {"", *(run.job for head in heads for run in head.runs if not _left_nothing(run))}
    empty = {gap.job: key for key, own in holes.items() for gap in own if gap.job not in heard}
    findings: list[Finding] = []
    gaps, losses, drift = [*facts.gaps, *chain(*holes.values())], list[Loss](), list[str]()
    notes: list[str] = []
    for head in heads:
        context = Context(head, facts)
        own = judge(context)
        findings += own
        gaps += _not_run(head, own)
        if context.other_folder:
            reason = "the base's test ids start from another folder, so none can be compared; see `id-prefix`"
            gaps.append(Gap(reason, *head.key))
        elif head.key not in empty.values():  # else it is a job that is missing, and not coverage
            lost = judge_losses(context, own, whole=not holes[head.key])
            findings += lost.findings
            gaps += lost.gaps
            losses += filter(None, [lost.summary])
        notes += (f"{'/'.join(head.key)}: {note}" for note in _time_notes(context.diff))
        drift += (f"{head.platform}: {each}" for run in head.runs for each in context.drift(run.environment))
    gaps += _vanished_suites(heads, facts)
    totals = make_totals(heads)
    if (
        not gaps
        and not totals.passed + totals.failed
        and (facts.plan is None or (heads and not facts.plan.leaves_out()))
    ):
        gaps.append(Gap("no test ran" + f": all {totals.skipped:,} were skipped" * bool(totals.skipped)))
    status = _status(findings, gaps)
    clusters = make_clusters(findings, heads, facts.config, _advice(heads), facts.accepted)
    return Report(
        version=VERSION,
        status=status,
        headline=_headline(status, findings, gaps, totals),
        totals=totals,
        failures=tuple(findings),
        clusters=tuple(clusters),
        incomplete=tuple(gaps),
        losses=tuple(losses),
        cells=tuple(make_cells(heads, findings, empty, facts.config, facts.plan)),
        drift=tuple(dict.fromkeys(drift)),
        warnings=tuple(dict.fromkeys([*facts.warnings, *notes, *_warnings(heads, facts.config)])),
        most_common=most_common(findings, clusters, facts.config),
    )


def _not_run(head: SuiteResults, findings: Sequence[Finding]) -> Iterator[Gap]:
    """A test that cannot run on main either leaves no gap."""
    by_job: dict[str, list[Finding]] = defaultdict(list)
    for finding in findings:
        if finding.test and not finding.ran and (finding.evidence, finding.verdict) != ("base-fails", "unrelated"):
            by_job[finding.job].append(finding)
    for job, stopped in by_job.items():
        cause = "a poisoned device" if all(each.culprit for each in stopped) else "a machine fault"
        tests = some([each.test or "" for each in stopped])
        reason = f"{f'job {job}: ' * bool(job)}{count(len(stopped), 'test')} did not run because of {cause}: {tests}"
        yield Gap(reason, *head.key, job, "infra")


def _left_nothing(run: Run) -> bool:
    return bool(run.job and run.gaps and not run.results)


def _vanished_suites(heads: Sequence[SuiteResults], facts: Facts) -> Iterator[Gap]:
    """With no plan to say what should have run, the base says it."""
    if facts.plan is None:
        for platform, suite in sorted(facts.bases.keys() - {(head.platform, head.suite) for head in heads}):
            yield Gap(f"the base has results for {platform}/{suite}, and this run has none", platform, suite)


def _advice(heads: Sequence[SuiteResults]) -> dict[str, str]:
    seen = (each for head in heads for failures in (*head.failures.values(), head.faults) for each in failures)
    diagnoses = {each.diagnosis.signature: each.diagnosis for each in seen}
    return {cluster_id(diagnosis): diagnosis.advice for diagnosis in (SLOWER, ALL_SLOWER, *diagnoses.values())}


def _time_notes(diff: Diff) -> Iterator[str]:
    yield from diff.speed.notes()
    if longer := [f"{test} ({seconds:,.0f} s)" for test, seconds in diff.longer.items()]:
        yield f"{count(len(longer), 'test')} took over {MANY_TIMES} times longer than ever before: {some(longer)}"


def _warnings(heads: Sequence[SuiteResults], config: Config) -> Iterator[str]:
    for head in heads:
        for run in head.runs:
            name = run.job or run.source
            yield from (f"{name}: {warning}" for warning in run.warnings)
            if run.environment.devices == 0 and head.platform not in config.platforms:
                yield f"{name}: wrong environment? It shows no accelerator"
        for run in head.superseded:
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
        nouns = Counter(
            "lost test" if each.evidence == "lost" else "failure"
            for each in findings
            if each.blocks and not each.culprit
        )
        undecided = " and ".join(count(number, noun) for noun, number in nouns.items()) or "a failure"
        return f"Do not merge yet: {undecided} may come from this change{also}."
    if status == "incomplete":
        return "Do not merge yet: the run is incomplete."
    if not totals.tests:
        return "OK to merge: no tests were planned for this change."
    unrelated = sum(each.verdict == "unrelated" for each in findings)
    parts = [f"{count(totals.passed, 'test')} passed"]
    parts += [f"{count(unrelated, 'failure')} {'is' if unrelated == 1 else 'are'} unrelated"] * bool(unrelated)
    parts += [f"{count(len(findings) - unrelated, 'failure')} let through"] * (len(findings) > unrelated)
    return f"OK to merge: {', '.join(parts)}."

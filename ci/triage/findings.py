"""Gives every failure of a suite its verdict."""

import posixpath
from collections.abc import Sequence

from ci.model import cluster_id, file_of
from ci.results.diff import Difference
from ci.results.speed import SLOWER
from ci.results.status import PASSING
from ci.results.suite import DiagnosedFailure
from ci.triage.cluster import SEVERITY
from ci.triage.context import Context
from ci.triage.report import Finding
from ci.triage.settle import settle
from ci.triage.verdict import Case, Ruling, lacks_package, rule_on

MAX_PLACES = 20


def judge(context: Context) -> list[Finding]:
    """One finding for each test that failed, and for each failure outside any test."""
    judged = {test: _worst(context, found) for test, found in context.diff.failures.items()}
    findings = []
    for test, failures in context.head.failures.items():
        first = failures[0]
        if test in judged:
            findings.append(judged[test])
            continue
        verdict = judged[first.culprit].verdict if first.culprit in judged else "unknown"
        reason = f"it did not run: {first.culprit} had poisoned the device earlier in the same process"
        if verdict == "unrelated" and first.apart:
            verdict, reason = "unknown", f"it has the error of {first.culprit}, but tests passed in between"
        findings.append(_finding(context, test, first, Ruling(verdict, "fallout", reason, ran=False)))
    findings += [judged[test] for test in context.diff.speed.slower if test not in context.head.failures]
    return findings + [_worst(context, [fault]) for fault in context.diff.faults]


def _worst(context: Context, found: Sequence[Difference]) -> Finding:
    """A test that failed in several ways or places is excused only if each of them is."""
    cases = (Case(context, each) for each in found)
    rulings = [(case.difference, settle(case, rule_on(case))) for case in cases]
    worst, ruling = min(
        rulings,
        key=lambda pair: (
            not _blocks(context, pair[0].failures[-1], pair[1]),
            SEVERITY[pair[1].verdict],
            not pair[1].ran,
        ),
    )
    last = (worst.failures if worst.slow or not worst.test else context.head.failures[worst.test])[-1].attempt
    ran = any(own.ran for each, own in rulings if each.failures[-1].attempt == last)
    ruling = ruling._replace(ran=ran or (ruling.ran and ruling.verdict != "unrelated"))
    labels = (label for each, own in rulings if own.verdict == ruling.verdict for label in each.place.labels or ())
    on_base = all(each.kind in ("same", "unclear") and not each.flaked for each in found if not each.retried)
    places = tuple(filter(None, dict.fromkeys(labels)))
    return _finding(
        context, worst.test, worst.failures[-1], ruling, places, on_base and not all(each.retried for each in found)
    )


def _blocks(context: Context, failure: DiagnosedFailure, ruling: Ruling) -> bool:
    if ruling.verdict == "unrelated" or ruling.tolerated:
        return False
    return not context.facts.accepted or cluster_id(failure.diagnosis) not in context.facts.accepted


def _finding(
    context: Context,
    test: str,
    failure: DiagnosedFailure,
    ruling: Ruling,
    places: tuple[str, ...] = (),
    on_base: bool = False,
) -> Finding:
    diagnosis, head = failure.diagnosis, context.head
    file, line = _line_to_review(context, test, failure) if ruling.verdict != "unrelated" else ("", 0)
    return Finding(
        test=test or None,
        platform=head.platform,
        category=diagnosis.category,
        cause=diagnosis.cause,
        signature=diagnosis.signature,
        verdict=ruling.verdict,
        reason=ruling.reason,
        suite=head.suite,
        job=failure.run.job,
        source=failure.run.source,
        evidence=ruling.evidence,
        cluster=cluster_id(diagnosis),
        rule=diagnosis.rule,
        lacks=diagnosis.lacks,
        difference="" if diagnosis.difference is None else f"{diagnosis.difference:g}",
        ran=ruling.ran,
        flaky=head.statuses.get(test) in PASSING and diagnosis is not SLOWER,
        blocks=_blocks(context, failure, ruling),
        culprit=failure.culprit,
        runner=failure.runner,
        device=failure.failure.device,
        file=file,
        line=line,
        places=places[:MAX_PLACES],
        on_base=on_base,
        not_installed=diagnosis.not_installed or lacks_package(diagnosis, context),
        renamed=context.diff.renamed.get(test, ""),
    )


def _line_to_review(context: Context, test: str, failure: DiagnosedFailure) -> tuple[str, int]:
    """The innermost frame in a changed file, or else in the test's own."""
    frames = failure.diagnosis.frames[::-1]
    for frame in frames:
        if context.change and (changed := context.change.touches(frame.file)):
            return changed, frame.line
    own = context.edits.path(file_of(test))
    if not own.endswith(".py") or own.startswith(("/", "../")):
        return "", 0
    name = posixpath.basename(own)
    return own, next((frame.line for frame in frames if frame.file.rpartition("/")[2] == name), 0)

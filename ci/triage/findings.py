"""Gives every failure on a sheet its verdict."""

import posixpath
from collections import defaultdict
from collections.abc import Mapping, Sequence

from ci.model import cluster_id, file_of
from ci.results.baseline import NO_TEST
from ci.results.suite import DiagnosedFailure, SuiteResults
from ci.triage.cluster import SEVERITY
from ci.triage.report import Finding
from ci.triage.settle import settle
from ci.triage.verdict import Case, Context, Ruling, rule_on


def judge(sheet: SuiteResults, context: Context, accepted: Mapping[str, str]) -> list[Finding]:
    """One finding for each test that failed, and for each failure outside any test."""
    judged: dict[str, tuple[DiagnosedFailure, Ruling]] = {}
    for test, seen in sheet.failures.items():
        if not seen[0].culprit:
            judged[test] = _worst(context, test, seen, sheet.results[test].outcome == "passed", accepted)
    for test, seen in sheet.failures.items():
        if culprit := seen[0].culprit:
            verdict = judged[culprit][1].verdict if culprit in judged else "unknown"
            reason = f"it did not run: {culprit} had poisoned the device earlier in the same process"
            if verdict == "unrelated" and seen[0].apart:
                verdict, reason = "unknown", f"it has the error of {culprit}, but tests passed in between"
            judged[test] = seen[0], Ruling(verdict, "fallout", reason, ran=False)
    findings = [_finding(sheet, context, test, *judged[test], accepted) for test in sheet.failures]
    faults = {(fault.run.source, fault.diagnosis.signature): fault for fault in sheet.faults}
    for fault in faults.values():
        case = Case(context, NO_TEST, [fault], passed=False)
        findings.append(_finding(sheet, context, NO_TEST, fault, settle(case, rule_on(case)), accepted))
    return findings


def _worst(
    context: Context, test: str, seen: Sequence[DiagnosedFailure], passed: bool, accepted: Mapping[str, str]
) -> tuple[DiagnosedFailure, Ruling]:
    """A test that failed in several ways is excused only if each of them is."""
    by_signature: dict[str, list[DiagnosedFailure]] = defaultdict(list)
    for each in seen:
        by_signature[each.diagnosis.signature].append(each)
    cases = [Case(context, test, alike, passed) for alike in by_signature.values()]
    rulings = [(case.seen[-1], settle(case, rule_on(case))) for case in cases]
    worst, ruling = min(
        rulings, key=lambda pair: (not _blocks(pair[0], pair[1], accepted), SEVERITY[pair[1].verdict], not pair[1].ran)
    )
    last = max((each.run.attempt, each.failure.attempt) for each in seen)
    ran = any(each.ran for each_seen, each in rulings if (each_seen.run.attempt, each_seen.failure.attempt) == last)
    return worst, ruling._replace(ran=ran or (ruling.ran and ruling.verdict != "unrelated"))


def _blocks(seen: DiagnosedFailure, ruling: Ruling, accepted: Mapping[str, str]) -> bool:
    return ruling.verdict != "unrelated" and not ruling.tolerated and cluster_id(seen.diagnosis) not in accepted


def _finding(
    sheet: SuiteResults,
    context: Context,
    test: str,
    seen: DiagnosedFailure,
    ruling: Ruling,
    accepted: Mapping[str, str],
) -> Finding:
    diagnosis = seen.diagnosis
    file, line = _place(context, test, seen) if ruling.verdict != "unrelated" else ("", 0)
    return Finding(
        test=test or None,
        platform=sheet.platform,
        category=diagnosis.category,
        cause=diagnosis.cause,
        signature=diagnosis.signature,
        verdict=ruling.verdict,
        reason=ruling.reason,
        suite=sheet.suite,
        job=seen.run.job,
        source=seen.run.source,
        evidence=ruling.evidence,
        cluster=cluster_id(diagnosis),
        rule=diagnosis.rule,
        lacks=diagnosis.lacks,
        difference="" if diagnosis.difference is None else f"{diagnosis.difference:g}",
        ran=ruling.ran,
        flaky=bool(test) and sheet.results[test].outcome == "passed",
        blocks=_blocks(seen, ruling, accepted),
        culprit=seen.culprit,
        runner=seen.runner,
        device=seen.failure.device,
        file=file,
        line=line,
    )


def _place(context: Context, test: str, seen: DiagnosedFailure) -> tuple[str, int]:
    """Where to point a reviewer: the innermost frame in a changed file, or else in the test's own."""
    frames = seen.diagnosis.frames[::-1]
    for frame in frames:
        if context.change and (changed := context.change.touches(frame.file)):
            return changed, frame.line
    own = context.in_repository(file_of(test))
    if not own.endswith(".py") or own.startswith(("/", "../")):
        return "", 0
    name = posixpath.basename(own)
    return own, next((frame.line for frame in frames if posixpath.basename(frame.file) == name), 0)

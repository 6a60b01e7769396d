"""The clusters of one suite on one platform: failures, lost tests, slow-downs, and what else triage found."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import islice

from msgspec import Struct

from ci.model import Diagnosis, cluster_id
from ci.results.speed import diagnosis_of
from ci.results.status import ABSENT, SKIPPED
from ci.state.model import RecordedFailure, id_of, standing
from ci.text.safe import plain
from ci.triage.loss import lost_diagnosis
from ci.triage.recorded import RecordedCluster, excuse_of
from ci.triage.report import Finding
from ci.views.html.rows import MAX_TEXT, Rows

MAX_REASONS = 3


class Cluster(Struct, frozen=True):
    """One cluster on one platform. It has no rows if it is outside any test."""

    id: str
    category: str
    cause: str
    rows: list[int]
    lacks: str = ""
    machine: bool = False
    runners: list[str] = []
    excused: list[int] = []
    excuses: list[str] = []
    since: int = 0  # the run in which the oldest member began to fail; 0 if no kept run is without it
    verdict: str = ""  # of one that has no rows to bear it
    reasons: list[str] = []  # of the verdicts that block


def mark_of(finding: Finding) -> str:
    """The verdict, or `allowed` for one that blocks nothing although it is not `unrelated`."""
    return finding.verdict if finding.blocks or finding.verdict == "unrelated" else "allowed"


def clusters_in(rows: Rows) -> Iterator[Cluster]:
    """Those that are wholly excused come last."""
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in rows.comparison.findings:
        findings[finding.cluster].append(finding)
    failures: dict[str, list[RecordedFailure]] = defaultdict(list)
    for failure in rows.runs[-1].failures:
        failures[id_of(failure)].append(failure)
    told = {each.id for each in rows.clusters}
    for way, places in rows.stopped.items():
        told.add(name := cluster_id(lost_diagnosis(way)))
        yield _of_losses(rows, lost_diagnosis(way), places, findings[name])
    for slow in dict.fromkeys(map(diagnosis_of, rows.slower)):
        told.add(name := cluster_id(slow))
        yield _of_slowdowns(rows, slow, findings[name])
    for name, own in findings.items():
        if name not in told and (blocking := [each for each in own if each.blocks]):
            first, members = blocking[0], rows.of(rows.places(each.test for each in blocking))
            cause = plain(first.cause, MAX_TEXT)
            yield Cluster(name, first.category, cause, members, verdict=mark_of(first), reasons=_reasons(own))
    for cluster in rows.clusters:
        yield _of_failures(rows, cluster, failures[cluster.id], findings[cluster.id])


def _of_failures(
    rows: Rows, cluster: RecordedCluster, failures: list[RecordedFailure], findings: list[Finding]
) -> Cluster:
    """A new flake, or a victim of a poisoned device, is a member only where it blocks a change."""
    run, excused = rows.runs[-1], set(cluster.excused)
    members = ((each, at) for each in failures for at in standing(run, each) if at in excused)
    excuses = (excuse_of(rows.history, run, each, at, rows.known) for each, at in members)
    return Cluster(
        id=cluster.id,
        category=cluster.category,
        cause=plain(cluster.cause, MAX_TEXT),
        rows=rows.of([*cluster.tests, *rows.places(each.test for each in findings if each.blocks)]),
        lacks=plain(cluster.lacks, MAX_TEXT),
        machine=cluster.machine,
        runners=[plain(runner, MAX_TEXT) for runner in cluster.runners],
        excused=rows.of(cluster.excused),
        excuses=_first([*excuses, *(each.reason for each in findings if not each.blocks)]),
        since=min((onset.bad for onset in rows.comparison.timeline.waves(cluster.tests, cluster.id)), default=0),
        verdict=_verdict(findings),
        reasons=_reasons(findings),
    )


def _of_losses(rows: Rows, diagnosis: Diagnosis, places: list[int], findings: list[Finding]) -> Cluster:
    accounts = {at: why for at in places if (why := rows.comparison.accounted.get(rows.history.tests[at]))}
    return Cluster(
        id=cluster_id(diagnosis),
        category="lost",
        cause=diagnosis.cause,
        rows=rows.of(places),
        excused=rows.of(accounts),
        excuses=_first(accounts.values()),
        since=min(len(rows.past[at].rstrip(SKIPPED + ABSENT)) % len(rows.runs) for at in places),
        reasons=_reasons(findings),
    )


def _of_slowdowns(rows: Rows, diagnosis: Diagnosis, findings: list[Finding]) -> Cluster:
    """That of the means has no rows."""
    own = {test: excuse for test, excuse in rows.slower.items() if diagnosis_of(test) == diagnosis}
    details = (rows.comparison.speed.slower[test].detail for test, excuse in own.items() if not excuse)
    return Cluster(
        id=cluster_id(diagnosis),
        category="speed",
        cause=diagnosis.cause,
        rows=rows.of(rows.places(own)),
        excused=rows.of(rows.places(test for test, excuse in own.items() if excuse)),
        excuses=_first(filter(None, own.values())),
        verdict="unrelated" if all(own.values()) else _verdict(findings) or "slower",
        reasons=_reasons(findings) or _first(details),
    )


def _verdict(findings: list[Finding]) -> str:
    return mark_of(max(findings, key=lambda each: each.blocks)) if findings else ""


def _first(lines: Iterable[str]) -> list[str]:
    return [plain(line, MAX_TEXT) for line in islice(dict.fromkeys(lines), MAX_REASONS)]


def _reasons(findings: list[Finding]) -> list[str]:
    return _first(each.reason for each in findings if each.blocks)

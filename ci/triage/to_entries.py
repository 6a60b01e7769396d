"""Turns a cluster of a triage into entries that excuse just its failures."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.errors import InputError
from ci.formats.document import suggest
from ci.formats.versioned import read_versioned
from ci.known.entry import Entry
from ci.known.pattern import Pattern, escape
from ci.results.labels import UNNAMED
from ci.triage import report
from ci.triage.report import Finding


def entries_of_findings(findings: Sequence[Finding], like: Entry, unnamed: str) -> list[Entry]:
    """One for each test and signature, on the platforms that saw it, and otherwise as `like`.

    A platform or suite called `unnamed` was not known to the triage, and limits nothing.
    """
    seen: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for finding in findings:
        if finding.test and not finding.culprit and finding.evidence != "lost":
            seen[finding.suite, finding.signature, finding.test].add(finding.platform)
    entries = [
        replace(
            like,
            pattern=Pattern("exact", test),
            platforms=like.platforms or (() if unnamed in platforms else tuple(sorted(platforms))),
            suites=() if suite in ("", unnamed) else (suite,),
            signatures=(escape(signature),),
        )
        for (suite, signature, test), platforms in seen.items()
    ]
    return sorted(entries, key=lambda each: (each.suites, each.platforms, each.signatures, each.pattern.text))


def cluster_entries(triage: Path, cluster: str, like: Entry) -> list[Entry]:
    """The entries that would excuse one cluster of what `ci triage --format json` printed."""
    findings = read_versioned(triage, report.Report, "triage report", report.VERSION).failures
    names, cluster = list(dict.fromkeys(finding.cluster for finding in findings)), cluster.strip().lower()
    chosen = [name for name in names if name.startswith(cluster)]
    if len(chosen) != 1 or not cluster:
        raise InputError(triage, f"no single cluster `{cluster}`; {suggest(cluster, chosen or names)}")
    members = [finding for finding in findings if finding.cluster == chosen[0]]
    entries = entries_of_findings([each for each in members if each.evidence != "known"], like, UNNAMED)
    if not entries and not any(each.test for each in members):
        raise InputError(triage, f"cluster {chosen[0]} belongs to no test, so no entry can name it")
    return entries

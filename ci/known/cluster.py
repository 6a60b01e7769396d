"""Turns a cluster of a triage into entries that excuse just its failures."""

from collections import defaultdict
from collections.abc import Sequence

from msgspec.structs import replace

from ci.known.entry import Entry
from ci.known.pattern import Pattern, escape
from ci.triage.report import Finding


def entries_of_findings(findings: Sequence[Finding], like: Entry, unnamed: str) -> list[Entry]:
    """One for each test and signature, on the platforms that saw it, and otherwise as `like`.

    A platform or suite called `unnamed` was not known to the triage, and limits nothing.
    """
    seen: dict[tuple[str, str, str], set[str]] = defaultdict(set)
    for finding in findings:
        if finding.test and not finding.culprit:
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

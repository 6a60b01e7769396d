"""Groups findings by signature, and says what the members of each group have in common."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import takewhile

from ci.config.dtypes import DTYPES, dtype_of
from ci.config.schema import Config
from ci.model import Verdict, file_of
from ci.results.suite import SuiteResults
from ci.text.words import count
from ci.triage.report import Cluster, Finding
from ci.triage.reproduce import reproduce

MAX_TESTS = 10
MAX_REASONS = 3
LEAST_COMMON = 20
LEAST_CONFINED = 3  # fewer members than this fall on one runner or device by chance

SEVERITY: dict[Verdict, int] = {"regression": 0, "unknown": 1, "unrelated": 2}
_BEFORE_DEVICE = re.compile(r"(.*)_(?:cpu|cuda|xpu|mps|meta)(?:_|$)")


def make_clusters(
    findings: Sequence[Finding],
    heads: Sequence[SuiteResults],
    config: Config,
    advice: Mapping[str, str],
    accepted: Mapping[str, str],
) -> list[Cluster]:
    """Regressions first, and within a verdict the largest first. `advice` and `accepted` go by cluster id."""
    groups: dict[tuple[Verdict, str], list[Finding]] = defaultdict(list)
    for finding in findings:
        groups[finding.verdict, finding.cluster].append(finding)
    places = _Machines(heads)
    clusters = [_cluster(members, config, heads, places, advice, accepted) for members in groups.values()]
    return sorted(clusters, key=lambda each: (SEVERITY[each.verdict], -each.count - each.fallout, each.cause, each.id))


def most_common(findings: Sequence[Finding], clusters: Sequence[Cluster], config: Config) -> str:
    """The title of the cause behind most failures, where it would not otherwise come first or be seen whole."""
    own = [finding for finding in findings if not finding.culprit]
    for name, size in Counter(finding.cluster for finding in own).most_common(1):
        if size >= LEAST_COMMON and size * 2 > len(own) and size > clusters[0].count:
            return _title([finding for finding in own if finding.cluster == name], config)
    return ""


def _title(members: Sequence[Finding], config: Config) -> str:
    """What happened to how many tests, in one line."""
    first, tests = members[0], sum(1 for member in members if member.test)
    if not tests:
        return first.cause
    if not first.lacks:
        return f"{count(tests, 'test')}: {first.cause}"
    names = {member.platform for member in members}
    need = f"{count(tests, 'test')} need{'s' * (tests == 1)} {first.lacks}"
    if any(name in config.platforms and not config.platforms[name].declares_lack(first.lacks) for name in names):
        return f"{need}, which the device refused although the platform should have it"
    return f"{need}, which {'this platform lacks' if len(names) == 1 else 'these platforms lack'}"


class _Machines:
    """The runners and devices that each suite ran on."""

    def __init__(self, heads: Sequence[SuiteResults]) -> None:
        self.platforms = {head.platform for head in heads}
        self.runners: dict[str, set[str]] = defaultdict(set)
        self.devices: dict[str, set[str]] = defaultdict(set)
        for head in heads:
            for run in head.runs:
                self.runners[head.platform] |= {run.runner} - {""}
                if run.job:
                    self.devices[run.runner] |= {result.device for result in run.results} - {""}

    def confinement(self, members: Sequence[Finding]) -> str:
        runner, device = _only(each.runner for each in members), _only(each.device for each in members)
        if len(members) < LEAST_CONFINED or not runner:
            return ""
        if device and len(self.devices[runner]) > 1:
            return f"only on device {device} of runner {runner}, which used {len(self.devices[runner])}"
        runners = self.runners[members[0].platform]
        return f"only on runner {runner}, of {len(runners)} that ran this platform" if len(runners) > 1 else ""


def _cluster(
    everyone: Sequence[Finding],
    config: Config,
    heads: Sequence[SuiteResults],
    places: _Machines,
    advice: Mapping[str, str],
    accepted: Mapping[str, str],
) -> Cluster:
    members = [finding for finding in everyone if not finding.culprit] or everyone
    first = members[0]
    tests = list(dict.fromkeys(member.test for member in members if member.test))
    return Cluster(
        id=first.cluster,
        verdict=first.verdict,
        category=first.category,
        title=_title(members, config),
        cause=first.cause,
        signature=first.signature,
        reasons=tuple(reason for reason, _ in Counter(each.reason for each in members).most_common(MAX_REASONS)),
        count=len(members),
        fallout=len(everyone) - len(members),
        tests=tuple(tests[:MAX_TESTS]),
        platforms=tuple(sorted({member.platform for member in members})),
        jobs=tuple(dict.fromkeys(member.job for member in members if member.job)),
        shared=_shared(members, tests, places) if len(members) > 1 else {},
        confined=places.confinement(members),
        difference=_greatest_difference(members),
        reproduce=reproduce(config, first.platform, first.suite, *_in_order(first, heads)) if first.test else "",
        advice=advice.get(first.cluster, ""),
        blocks=any(finding.blocks for finding in everyone),
        accepted=accepted.get(first.cluster, "") if first.verdict != "unrelated" else "",
    )


def _in_order(finding: Finding, heads: Sequence[SuiteResults]) -> list[str]:
    """Its test, after the one that a rerun showed it to need. Where it needs many, their whole files."""
    test = finding.test or ""
    runs = (run for head in heads if head.key == (finding.platform, finding.suite) for run in head.runs)
    found = next((each for run in runs for each in run.experiments.get(test, ()) if each.after), None)
    if found and (found.earlier or "::" not in found.after):
        return list(dict.fromkeys(map(file_of, (found.after, test))))
    return [found.after, test] if found else [test]


def _shared(members: Sequence[Finding], tests: Sequence[str], places: _Machines) -> dict[str, str]:
    runner = _only(member.runner for member in members)
    operator = _operator(tests)
    shared = {
        "dtype": _only(map(dtype_of, tests)),
        "test" if operator.startswith("test_") else "operator": operator,
        "parameters": _parameters(tests),
        "file": _only(map(file_of, tests)),
        "platform": _only(member.platform for member in members) if len(places.platforms) > 1 else "",
        "runner": runner if len(places.runners[members[0].platform]) > 1 else "",
        "device": _only(member.device for member in members) if len(places.devices[runner]) > 1 else "",
    }
    return {key: value for key, value in shared.items() if value}


def _greatest_difference(members: Sequence[Finding]) -> str:
    sizes = [member.difference for member in members if member.difference]
    return max(sizes, key=lambda size: math.inf if size == "nan" else float(size), default="")


def _parameters(tests: Sequence[str]) -> str:
    """The pytest parameters, other than a dtype, that all of the tests have."""
    common = [word for word in _words(tests[0]) if word not in DTYPES] if len(tests) > 1 else []
    for test in tests:
        if not common:
            break
        common = [word for word in common if word in _words(test)]
    return "-".join(common)


def _words(test: str) -> list[str]:
    return list(filter(None, test.partition("[")[2].removesuffix("]").replace("torch.", "").split("-")))


def _only(values: Iterable[str | None]) -> str:
    """The one value that all have, or nothing."""
    seen = set()
    for value in values:
        seen.add(value)
        if len(seen) > 1:
            return ""
    return next(iter(seen), "") or ""


def _operator(tests: Sequence[str]) -> str:
    """PyTorch names a test `test_<template>_<operator>_<device>`, so the operator is what ends all of the names.

    With one template there is no telling where the operator starts, and the whole of the name is given.
    """
    stems = set()
    for test in tests:
        found = _BEFORE_DEVICE.match(test.partition("[")[0].rpartition("::")[2])
        if not found:
            return ""
        stems.add(tuple(reversed(found[1].split("_"))))
    ending = [words[0] for words in takewhile(lambda words: len(set(words)) == 1, zip(*stems, strict=False))]
    return "_".join(reversed(ending)).strip("_") if len(tests) > 1 else ""

"""Checks a suite's files, and the helpers that they load, against upstream."""

import contextlib
import posixpath
import sys
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ci.change.imports import UnreadableError, folders_above
from ci.drift.lookup import Lookup, LookupResult, LookupStatus, UpstreamFiles, own_modules
from ci.drift.sources import PythonFiles
from ci.drift.uses import DottedName, Statement, TryBlock, Usage, Use


@dataclass(frozen=True, order=True)
class NameProblem:
    """A name that is gone, or that could not be checked. `name` is dotted, and empty for a whole file."""

    file: str
    line: int
    name: str
    cause: str
    suggestion: str = ""


@dataclass
class CheckedNames:
    """All that a check learned."""

    files: set[str] = field(default_factory=set)
    found: set[str] = field(default_factory=set)
    built: set[str] = field(default_factory=set)  # compiled or computed in upstream's packages
    installed: set[str] = field(default_factory=set)  # the top-level modules that neither side has
    drift: set[NameProblem] = field(default_factory=set)
    unchecked: set[NameProblem] = field(default_factory=set)
    notes: set[NameProblem] = field(default_factory=set)  # absent, but the file still loads

    def absorb(self, other: "CheckedNames", root: str) -> None:
        """Adds `other`, whose paths are relative to the folder `root`."""

        def placed(path: str) -> str:
            return posixpath.normpath(posixpath.join(root, path))

        self.files.update(map(placed, other.files))
        self.found |= other.found
        self.built |= other.built
        self.installed |= other.installed
        for own, added in (
            (self.drift, other.drift),
            (self.unchecked, other.unchecked),
            (self.notes, other.notes),
        ):
            own.update(replace(finding, file=placed(finding.file)) for finding in added)


class _RaisedError(NamedTuple):
    error: str
    finding: NameProblem


def check(
    sources: PythonFiles, files: Collection[str], upstream: UpstreamFiles, path_words: Iterable[str] = ()
) -> CheckedNames:
    """Checks `files` among `sources`. `path_words` are folder names that settings put on `sys.path`."""
    findings = CheckedNames()
    loads = {path: _loaded_by(sources, path, upstream) for path in files}
    for path in sorted(set(files).union(*loads.values())):
        findings.files.add(path)
        try:
            usage = sources.usage(path)
        except UnreadableError as error:
            findings.unchecked.add(NameProblem(path, 0, "", str(error)))
            continue
        # A helper runs in the process of each file that loads it, after whatever that file did.
        company = _usages(sources, set().union(*(loaded for loaded in loads.values() if path in loaded)))
        words = frozenset(path_words).union(*(each.path_words for each in company))
        lookup = Lookup(upstream, words, suspends=any(each.suspends or each.imports_in_context for each in company))
        supplied = frozenset[str]().union(*(each.supplies for each in company)) - usage.patches
        failures = _FileCheck(sources, path, lookup, supplied, findings).run(usage.steps)
        findings.drift.update(failure.finding for failure in failures)
    findings.drift, findings.unchecked, findings.notes = map(
        _first_of_each, (findings.drift, findings.unchecked, findings.notes)
    )
    return findings


class _FileCheck:
    def __init__(
        self, sources: PythonFiles, path: str, lookup: Lookup, supplied: frozenset[str], findings: CheckedNames
    ):
        self._sources = sources
        self._path = path
        self._lookup = lookup
        self._supplied = supplied
        self._findings = findings
        self._upstream_imports = 0

    def run(self, steps: list[Statement]) -> list[_RaisedError]:
        """The failures that get out of `steps`."""
        return [
            failure for step in steps for failure in (self._use(step) if isinstance(step, Use) else self._try(step))
        ]

    def _try(self, attempt: TryBlock) -> list[_RaisedError]:
        before = self._upstream_imports
        failures = self.run(attempt.steps)
        if not failures:  # An import from elsewhere may still fail, and then the fallback runs.
            fallbacks = attempt.handlers if self._upstream_imports == before else []
            return self.run([*attempt.then, *(step for handler in fallbacks for step in handler.steps)])
        handler = next((handler for handler in attempt.handlers if failures[0].error in handler.errors), None)
        if handler is None or not handler.recovers:
            return failures
        before = self._upstream_imports
        if further := self.run(handler.steps):
            return failures + further
        if self._upstream_imports == before:
            self._findings.notes.update(failure.finding for failure in failures)
        return []

    def _use(self, use: Use) -> list[_RaisedError]:
        outcome, target = min((self._outcome(use, target), target) for target in use.targets)
        name = "." * target.source.level + ".".join(target.parts[: outcome.depth + 1])
        finding = NameProblem(self._path, use.line, name, outcome.cause, outcome.suggestion)
        match outcome.status:
            case LookupStatus.FOUND:
                self._findings.found.add(name)
                self._upstream_imports += 1
            case LookupStatus.BUILT:
                self._findings.built.add(name)
            case LookupStatus.INSTALLED if not target.source.level:
                self._findings.installed.add(target.parts[0])
            case LookupStatus.UNKNOWN:
                self._findings.unchecked.add(finding)
            case LookupStatus.MISSING if use.in_function and outcome.in_api:
                # Tests name much of torch on paths that this device never takes, and the file loads all the same.
                self._findings.notes.add(finding)
            case LookupStatus.MISSING:
                return [_RaisedError(_error(use, target, outcome), finding)]
        return []

    def _outcome(self, use: Use, target: DottedName) -> LookupResult:
        outcome = self._lookup.find(self._sources, self._path, target, star=use.kind == "star")
        if outcome.status not in (LookupStatus.UNKNOWN, LookupStatus.MISSING):
            return outcome
        if outcome.depth < target.given:
            return LookupResult(LookupStatus.ELSEWHERE)
        supplied = use.kind == "attribute" and target.parts[outcome.depth] in self._supplied
        return LookupResult(LookupStatus.OWN) if supplied else outcome


def _error(use: Use, target: DottedName, outcome: LookupResult) -> str:
    if use.kind == "import":
        return "ModuleNotFoundError" if outcome.depth < len(target.source.module) else "ImportError"
    return "AttributeError" if use.kind == "attribute" else "NameError"


def _first_of_each(findings: Iterable[NameProblem]) -> set[NameProblem]:
    return set({(finding.file, finding.name): finding for finding in sorted(findings, reverse=True)}.values())


def _usages(sources: PythonFiles, paths: Iterable[str]) -> list[Usage]:
    """Of the files that can be read. The others are reported when their own turn comes."""
    usages = []
    for path in paths:
        with contextlib.suppress(UnreadableError):
            usages.append(sources.usage(path))
    return usages


def _loaded_by(sources: PythonFiles, start: str, upstream: UpstreamFiles) -> set[str]:
    """`start`, what pytest loads before it, and the repository's files that those import."""
    above = {posixpath.join(folder, name) for folder in folders_above(start) for name in ("conftest.py", "__init__.py")}
    loaded = {start, *(above & sources.files)}
    waiting = list(loaded)
    while waiting:
        path = waiting.pop()
        targets = (target for usage in _usages(sources, [path]) for target in usage.imports)
        imported = {file for target in targets for file in _own_files(sources, path, target, upstream)}
        waiting += imported - loaded
        loaded |= imported
    return loaded


def _own_files(sources: PythonFiles, importer: str, target: DottedName, upstream: UpstreamFiles) -> Iterable[str]:
    folders = folders_above(importer)
    if target.source.level:
        starts = [folders[min(target.source.level, len(folders)) - 1]]
    elif target.parts[0] in upstream.packages or target.parts[0] in sys.stdlib_module_names:
        starts = []
    else:
        starts = [posixpath.dirname(module.stem) for module in own_modules(sources, importer, target.parts[0])]
        near = [start for start in starts if start in folders]
        starts = near if near or upstream.now.named(target.parts[0]) else starts
    ends = range(1, len(target.parts) + 1)
    return filter(None, (sources.file(posixpath.join(start, *target.parts[:end])) for start in starts for end in ends))

"""Counts the tests that the base passed and this run did not try."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ci.config.dtypes import dtype_of
from ci.model import file_of
from ci.results.suite import SuiteResults, unnamed
from ci.triage.report import Finding, Loss
from ci.triage.verdict import Context

MAX_TESTS = 10


def lost_coverage(
    sheet: SuiteResults, context: Context, findings: Sequence[Finding], planned: Callable[[str], bool]
) -> Loss | None:
    """What was lost, or None. A file whose failure to load already blocks the change is not counted again."""
    if context.base is None:
        return None
    results = sheet.results
    passed = [test for test, outcome in context.base.outcomes.items() if outcome == "passed"]
    drifted = {each.test for each in findings if each.evidence == "upstream" and not each.blocks and not each.flaky}
    lost = [test for test in passed if (result := results.get(test)) is None or result.outcome == "skipped"]
    lost += [test for test in drifted if test and context.base.outcomes.get(test) == "passed"]
    failed_files = {each.test: each for each in findings if each.test and "::" not in each.test}
    kinds: dict[str, str] = {}
    for test in lost:
        file = failed_files.get(file_of(test))
        if test in drifted or (file and file.verdict == "unrelated" and file.evidence != "known" and file.ran):
            kinds[test] = "drift"
        elif not file or (file.evidence == "known" and not file.blocks):
            skipped = test in results or file_of(test) in results
            kinds[test] = "intended" if _intended(test, context, planned) else "skipped" if skipped else "gone"
    counts = Counter(kinds.values())
    base_passed = len(passed) + context.base.unnamed_passes
    if context.base.unnamed_passes or unnamed(sheet)["passed"]:
        # A log that does not name its passes can be compared only by number.
        tried = unnamed(sheet)["passed"] + sum(each.outcome == "passed" for each in results.values())
        tried += sum(not each.flaky and each.test not in context.base.failures for each in findings)
        counts, kinds = Counter(gone=max(0, base_passed - tried)), {}
    if not counts.total():
        return None
    return Loss(
        platform=sheet.platform,
        suite=sheet.suite,
        base_passed=base_passed,
        skipped=counts["skipped"],
        gone=counts["gone"],
        drift=counts["drift"],
        intended=counts["intended"],
        tests=tuple(sorted(kinds, key=lambda test: (kinds[test] == "intended", test))[:MAX_TESTS]),
        emptied=(*_emptied(sheet, kinds, dtype_of), *_emptied(sheet, kinds, file_of)),
    )


def _intended(test: str, context: Context, planned: Callable[[str], bool]) -> bool:
    change = context.change
    return change is not None and (
        context.in_repository(file_of(test)) in change.kinds  # not `touches`: a likeness may blame, never excuse
        or change.skips(context.platform, context.suite, test)
        or (not planned(test) and bool(change.first("setup")))
    )


def _emptied(sheet: SuiteResults, lost: Iterable[str], key: Callable[[str], str | None]) -> list[str]:
    """The dtypes or files of lost tests in which nothing passes any more."""
    empty = set(map(key, lost))
    for test, result in sheet.results.items():
        if empty <= {None}:
            break
        if result.outcome == "passed":
            empty.discard(key(test))
    return sorted(name for name in empty if name)

"""Makes one result of several that share an id."""

import re
from collections.abc import Callable

from msgspec.structs import replace

from ci.model import Failure, Outcome, Result

_GRAVITY: dict[Outcome, int] = {"skipped": 0, "passed": 1, "not_run": 2, "failed": 3}
_SUBTEST = re.compile(r"subtests\.test\(|\.subTest\(")


def fold(results: list[Result], merge: Callable[[list[Result]], Result]) -> list[Result]:
    """`results` with each id once, in the place where it first stood."""
    if len({result.test for result in results}) == len(results):
        return results
    first: dict[str, Result] = {}
    repeated: dict[str, list[Result]] = {}
    for result in results:
        if result.test not in first:
            first[result.test] = result
        else:
            repeated.setdefault(result.test, [first[result.test]]).append(result)
    first.update((test, merge(group)) for test, group in repeated.items())
    return list(first.values())


def duplicates(group: list[Result]) -> Result:
    """Tests that merely share a name: the gravest outcome stands, with every failure."""
    gravest = max(group, key=lambda result: _GRAVITY[result.outcome])
    failures = tuple(failure for result in group for failure in result.failures)
    return replace(gravest, seconds=sum(result.seconds for result in group), failures=failures)


def reruns(group: list[Result], *, seen: bool) -> Result:
    """Joins the cases that pytest wrote for one test. `seen` says that other tests of the report were run again.

    An attempt that was run again is an empty case, like a pass, and holds only the failures of its subtests.
    """
    failures: list[Failure] = []
    attempt = 0
    for place, result in enumerate(group, 1):
        if result.failures:
            attempt += not (failures and failures[-1].phase == "call" and _ends_attempt(result, group[place - 2]))
            failures += (replace(failure, attempt=attempt + failure.attempt - 1) for failure in result.failures)
            attempt = failures[-1].attempt
        elif result.outcome == "passed" and place < len(group):
            attempt += 1
            failures.append(Failure("", attempt=attempt))
    merged, last = duplicates(group), group[-1].outcome
    if last != "passed":
        return replace(merged, outcome="failed" if failures else merged.outcome, failures=informative(failures))
    retried = all(each.phase == "call" and (seen or _SUBTEST.search(each.text)) for each in merged.failures)
    return replace(merged, outcome="passed" if retried else merged.outcome, failures=informative(failures))


def informative(attempts: list[Failure]) -> tuple[Failure, ...]:
    """Leaves out the attempts of which nothing is known, where another one says why the test fails."""
    return tuple([each for each in attempts if each.text or each.stderr or each.stdout] or attempts)


def _ends_attempt(result: Result, before: Result) -> bool:
    return result.failures[0].phase == "teardown" and before.outcome == "failed"

"""Three simpler ways to call a job green. Each sees the attempts at the job, and the same job at the base commit."""

import re
from collections.abc import Callable, Sequence
from typing import Any

Run = dict[str, Any]

_ERROR = re.compile(r"(?m)^[\w.]*(Error|Exception)\b.*")


def no_failure(attempts: Sequence[Run], base: Run) -> bool:
    return _first_error(attempts[0]) is None


def passed_on_retry(attempts: Sequence[Run], base: Run) -> bool:
    """It is also given the second attempt at a job, where there was one."""
    last = attempts[-1]
    return "fault" not in last and all(result["outcome"] != "failed" for result in last.get("results", ()))


def same_first_error(attempts: Sequence[Run], base: Run) -> bool:
    return _first_error(attempts[0]) in (None, _first_error(base))


def _first_error(run: Run) -> str | None:
    """Without paths, which differ between checkouts."""
    failures = [failure for result in run.get("results", ()) for failure in result.get("failures", ())]
    for failure in filter(None, (*failures, run.get("fault"))):
        found = _ERROR.search(failure["text"])
        return re.sub(r"/\S+", "", found[0] if found else failure["text"].partition("\n")[0])
    return None


RULES: dict[str, Callable[[Sequence[Run], Run], bool]] = {
    "any failure is red": no_failure,
    "retry and excuse": passed_on_retry,
    "same first error line": same_first_error,
}

"""What became of a test, as one letter, and which of two results counts."""

from collections.abc import Mapping

from ci.model import Outcome

PASSED, FAILED, SKIPPED, NOT_RUN, FLAKY, ABSENT = "PFSNK-"
PASSING = PASSED, FLAKY  # a flaky test passed after a real failure
RAN = PASSED, FLAKY, FAILED  # a test that met only a broken machine or a poisoned device did not run

OF_OUTCOME: Mapping[Outcome, str] = {"passed": PASSED, "failed": FAILED, "skipped": SKIPPED, "not_run": NOT_RUN}
OUTCOMES: Mapping[str, Outcome] = {status: outcome for outcome, status in OF_OUTCOME.items()} | {FLAKY: "passed"}
_WEIGHT = {ABSENT: 0, NOT_RUN: 1, SKIPPED: 2, PASSED: 3, FLAKY: 3, FAILED: 3}


def joined(earlier: str, later: str) -> str:
    """The status of a test with two results at one commit.

    The later one counts, unless it says less: a skip does not undo a failure. A pass after a failure is flaky.
    """
    if _WEIGHT[later] < _WEIGHT[earlier]:
        return earlier
    return FLAKY if later == PASSED and earlier in (FAILED, FLAKY) else later

"""The search for the test that makes a later one fail."""

import pytest

from ci.model import Collected, Result, Run
from ci.triage.experiment.order import find_polluter

FILES = ["test_a.py", "test_b.py", "test_c.py"]
TESTS = [f"{file}::test_{number}" for file in FILES for number in range(7)]
VICTIM = TESTS[11]
RUN = Run(
    "job",
    results=[Result(test, "failed" if test == VICTIM else "passed") for test in TESTS],
    collected={file: Collected(tests=7, digest="") for file in FILES},
)


@pytest.mark.parametrize("polluter", [*TESTS[:11], "test_a.py", "test_c.py"])
def test_any_earlier_test_or_import_is_found(polluter):
    assert find_polluter(RUN, VICTIM, lambda before: polluter in before) == polluter


@pytest.mark.parametrize("needed", [{TESTS[12]}, {TESTS[0], TESTS[10]}], ids=["a later test", "two together"])
def test_no_other_is_named(needed):
    assert find_polluter(RUN, VICTIM, needed.issubset) is None

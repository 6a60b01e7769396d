"""The search for the test that makes a later one fail."""

import pytest

from ci.model import Collected, Result, Run
from ci.rerun.order import lineups, single_out, worth_running

FILES = ["test_a.py", "test_b.py", "test_c.py"]
TESTS = [f"{file}::test_{number}" for file in FILES for number in range(7)]
VICTIM = TESTS[11]
RUN = Run(
    "job",
    results=[Result(test, "failed" if test == VICTIM else "passed") for test in TESTS],
    collected={file: Collected(tests=7, digest="") for file in FILES},
)


def find_polluter(run, test, fails_after):
    for lineup in lineups(run, test, (), only_new=False):
        if fails_after(candidates := [each.test for each in lineup]):
            return single_out(candidates, lambda steps: 0 if fails_after(steps[0]) else None, ways=1)
    return None


@pytest.mark.parametrize("polluter", [*TESTS[:11], "test_a.py", "test_c.py"])
def test_any_earlier_test_or_import_is_found(polluter):
    assert find_polluter(RUN, VICTIM, lambda before: polluter in before) == polluter


@pytest.mark.parametrize("needed", [{TESTS[12]}, {TESTS[0], TESTS[10]}], ids=["a later test", "two together"])
def test_no_other_is_named(needed):
    assert find_polluter(RUN, VICTIM, needed.issubset) is None


@pytest.mark.parametrize(
    ("sizes", "left", "kept"),
    [
        ([5, 50, 100], 1000, [5, 50, 100]),
        ([5, 95, 100], 1000, [5, 100]),
        ([5, 95, 100], 98, [5, 95]),
        ([5, 95, 100], 50, [5]),
        ([100], 1000, [100]),
    ],
)
def test_a_lineup_gives_way_only_to_one_that_will_run(sizes, left, kept):
    found = [[Result(f"test_a.py::test_{n}", "passed", 1.0) for n in range(size)] for size in sizes]
    assert list(map(len, worth_running(found, lambda: left))) == kept

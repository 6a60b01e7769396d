"""The sequential test on a failure that comes and goes, followed down every path."""

import functools
from collections import Counter

import pytest

from ci.config.rerun import Rerun
from ci.model import Experiment, Trial
from ci.triage.experiment import assess


@functools.cache
def verdict(only_base, only_head):
    base, head = (Trial(passes=1, failures=lone + 1, lone=lone) for lone in (only_base, only_head))
    return assess(Experiment("flaky", base=base, head=head)).verdict


def outcomes(at_base, with_change):
    """The chance of each verdict, and the expected number of rounds."""
    steps = {(1, 0): at_base * (1 - with_change), (0, 1): with_change * (1 - at_base)}
    steps[0, 0] = 1 - sum(steps.values())
    undecided, ended, rounds = {(0, 0): 1.0}, Counter(), 0
    for _ in range(Rerun().repeats):
        rounds += sum(undecided.values())
        before, undecided = undecided, Counter()
        for (base, head), chance in before.items():
            for (more_base, more_head), step in steps.items():
                state = base + more_base, head + more_head
                if verdict(*state) == "unknown":
                    undecided[state] += chance * step
                else:
                    ended[verdict(*state)] += chance * step
    return ended, rounds


@pytest.mark.parametrize(
    ("at_base", "with_change", "documented"),
    [
        (0.3, 0.3, (98, 1, 16)),
        (0.1, 0.1, (94, 1, 36)),
        (0, 0.3, (0, 100, 23)),
        (0, 0.1, (0, 88, 68)),
        (0.1, 0.5, (3, 97, 22)),
        (0.3, 0.6, (33, 65, 29)),
    ],
)
def test_the_documented_chances(at_base, with_change, documented):
    ended, rounds = outcomes(at_base, with_change)
    assert (round(100 * ended["unrelated"]), round(100 * ended["regression"]), round(rounds)) == documented


@pytest.mark.parametrize("rate", [0.02, 0.2, 0.5, 0.9])
def test_the_documented_bounds(rate):
    ninefold = 9 * rate / (1 + 8 * rate)
    assert outcomes(rate, rate)[0]["regression"] <= 1 / 50
    assert outcomes(rate, ninefold)[0]["unrelated"] <= 1 / 20

import pytest

from ci.diagnose.budget import TextBudget
from ci.diagnose.engine import Rules
from ci.model import Failure, Result

RULES = Rules()
NOISE = "onednn_verbose,exec,gpu,matmul\n" * 300


@pytest.fixture
def kept(monkeypatch):
    monkeypatch.setattr("ci.diagnose.budget.WHOLE", 0)
    budget = TextBudget(RULES)
    return lambda failure: budget.fit(Result("a", "failed", failures=(failure,))).failures[0]


def test_the_first_failure_is_whole_and_later_ones_are_short(kept):
    failure = Failure(f"ValueError: no\n{NOISE}", NOISE, NOISE)
    first, later = kept(failure), kept(failure)
    assert first == failure
    assert len(later.text + later.stderr + later.stdout) <= 5000
    assert RULES.diagnose(later) == RULES.diagnose(failure)


def test_output_that_holds_the_cause_stays(kept):
    failure = Failure("RuntimeError: PassManager::run failed", f"{NOISE}k.py:1:2: error: no\n{NOISE}")
    assert [RULES.diagnose(kept(failure)).cause for _ in range(2)] == ["k.py:1:2: error: no"] * 2


def test_past_the_most_every_failure_is_short():
    budget = TextBudget(RULES, most=0)
    result = Result("a", "failed", failures=(Failure(NOISE, NOISE, NOISE),) * 2)
    assert [len(each.text + each.stderr + each.stdout) <= 1000 for each in budget.fit(result).failures] == [False, True]

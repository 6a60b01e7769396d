import random

import pytest

from ci.diagnose.engine import Rules
from ci.model import Failure

FRAME = 'Traceback (most recent call last):\n  File "test_a.py", line 3, in test_a\n    check(a)\n'
TENSORS = (
    "AssertionError: Tensor-likes are not close!\n\nMismatched elements: {n} / 900 (1.0%)\n"
    "Greatest absolute difference: {x} at index ({n},) (up to 1e-05 allowed)\nGreatest relative difference: {y} at 2"
)
SCALARS = "AssertionError: Scalars are not close!\n\nExpected {x} but got {y}.\nAbsolute difference: {x} (up to 0.1)"
WRAPPER = "Exception: Caused by sample input at index {n}: SampleInput(size=({n},))"
COMMAND = "\n\nTo execute this test, run the following from the base repo dir:\n    python test_a.py test_{n}"
LINK = "\n\nThe above exception was the direct cause of the following exception:\n\n"


@pytest.mark.parametrize(
    "text",
    [
        FRAME + TENSORS + LINK + FRAME + WRAPPER + COMMAND,
        FRAME + SCALARS + COMMAND,
        FRAME + "RuntimeError: UR error" + LINK + FRAME + WRAPPER + COMMAND,
        FRAME + WRAPPER + COMMAND,
        FRAME + "ValueError: loss {x}" + LINK + FRAME + TENSORS.replace("Assertion", "Runtime"),
        FRAME + TENSORS.replace("{x}", "0.25") + "\n\n" + TENSORS,
        TENSORS.partition("\n\n")[2],
        "\n".join(f"E   {line}" for line in (TENSORS + COMMAND).split("\n")),
    ],
)
def test_a_shared_diagnosis_is_that_of_the_whole_text(text, monkeypatch):
    rng = random.Random(1)
    numbers = [0.5, 3, 1.5e-7, 2e30, float("inf"), float("nan")]
    texts = [text.format(n=rng.randrange(900), x=rng.choice(numbers), y=rng.choice(numbers)) for _ in range(30)]
    shared = list(map(Rules().diagnose, map(Failure, texts)))
    monkeypatch.setattr("ci.diagnose.engine.template_of", lambda text: (text, "", ""))
    assert repr(shared) == repr(list(map(Rules().diagnose, map(Failure, texts))))

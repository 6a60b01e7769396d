import pytest

from ci.model import NOT_FINITE, Extent, Failure
from tests.builders import RULES, trace

CLOSE = (
    "AssertionError: Tensor-likes are not close!\n\nMismatched elements: {} (1.0%)\nGreatest absolute difference: {}"
)


@pytest.mark.parametrize(
    ("message", "wanted"),
    [
        (CLOSE.format("4 / 400", "0.5 at index (3,) (up to 1e-05 allowed)"), Extent(0.01, 0.5)),
        (CLOSE.format("4 / 400", "nan\nGreatest relative difference: 2.0"), Extent(0.01, NOT_FINITE, 2.0)),
        (CLOSE.format("? / 400", "0.5"), Extent(absolute=0.5, unreadable=True)),
        (CLOSE.format("4 / 400", "<redacted>"), Extent(0.01, unreadable=True)),
        (CLOSE.format("4 / 400", "0,5"), Extent(0.01, 0.0, unreadable=True)),
        ("AssertionError: assert 6.0 == 1.5 ± 1.5e-06", Extent(absolute=4.5)),
        ("AssertionError: assert 1 == 1.5", Extent(absolute=0.5)),
        ("AssertionError: assert [1.0, 2.5, 3.0, 4.0] == [1.0, 2.0, 3.0, 4.0]", Extent(0.25, 0.5)),
        ("AssertionError: 1.25 != 1.0 within 7 places (0.25 difference)", Extent(absolute=0.25)),
        ("AssertionError: 0.75 not less than 0.25", Extent(absolute=0.5)),
        (
            "AssertionError: assert False\n +  where False = allclose(tensor([1., 3.]), tensor([1., 2.]))",
            Extent(0.5, 1),
        ),
        ("RuntimeError: accuracy 0.25 is below 0.75", Extent(absolute=0.5)),
        ("RuntimeError: the error is 0.25", Extent(absolute=0.25)),
        ("RuntimeError: the score is 0.25", Extent(value=0.25)),
        ("RuntimeError: no answer from lib/v1.2/x.so after 2.5 s, with version 2.6.0", Extent()),
        ("KeyError: 'label'", Extent()),
    ],
)
def test_the_numbers_that_a_signature_leaves_out_are_the_extent(message, wanted):
    assert RULES.diagnose(Failure(trace(message))).extent == wanted

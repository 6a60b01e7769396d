import base64
import random
import zlib

import pytest

from ci.github.comment import MARKER, MAX_MEMO, Memo, memo_of


def test_the_largest_memo_fits_and_survives_githubs_editor():
    words = [random.Random(n).randbytes(60).hex() for n in range(600)]
    ids = tuple(word[:8] for word in words)
    memo = Memo(position=(7, 2, 1.5), clusters=ids[:300], earlier=ids[300:], tests=tuple(words))
    back = memo_of(f"text\r\n{memo.line()}\r\n{MARKER}\r\n")
    assert len(memo.line()) < MAX_MEMO + 30
    assert (back.position, back.earlier, back.tests[:10]) == (memo.position, memo.earlier, memo.tests[:10])


@pytest.mark.parametrize(
    "data", [b"", b"[]", b'{"version": 2, "commit": "a"}', b'{"commit": "' + b"a" * 2**21 + b'"}'], ids=len
)
def test_a_damaged_or_newer_memo_says_nothing(data):
    for packed in base64.b64encode(zlib.compress(data)).decode(), "AAA":
        assert memo_of(f"<!-- xpu-ci:memo {packed} -->\n{MARKER}") == Memo()

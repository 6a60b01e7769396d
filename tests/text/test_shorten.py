from hypothesis import given
from hypothesis import strategies as st

from ci.text.shorten import Excerpt, clip


def test_short_text_is_kept():
    assert clip("abc", 3) == "abc"


def test_long_text_keeps_whole_lines_of_head_and_tail():
    lines = [f"line {number}" for number in range(1000)]
    clipped = clip("\n".join(lines), 200).split("\n")
    assert (clipped[0], clipped[-1]) == ("line 0", "line 999")
    (marker,) = set(clipped) - set(lines)
    assert "characters left out" in marker


@given(st.lists(st.text("ab\n", max_size=90), max_size=20), st.integers(1, 120))
def test_pieces_give_what_the_whole_gives(pieces, limit):
    excerpt = Excerpt(limit)
    for piece in pieces:
        excerpt.add(piece)
    assert excerpt.text() == clip("".join(pieces), limit)
    assert len(excerpt.text()) <= limit

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ci.errors import InputError
from ci.known.entry import Entry
from ci.known.file import parse_known
from ci.known.pattern import Pattern
from ci.known.rewrite import with_entries, without_entries

TEXT = """\
# Heading, naïve 🙂
version: 1
entries:
  # About the first.
  - tests:
      - a.py::t0  # slow
      # About t1.
      - a.py::t1
    reason: |
      Two lines.
      # not a comment

  # About the second.
  - {tests: [é.py::t2, "a.py::t3[x]", a.py::t4], skip: true}
  -
    file: b.py
    keywords: [
      t5,  # five
      t6,
    ]
  - tests: a.py::t7
# The end.
"""
NEW = Entry(pattern=Pattern("exact", "n.py::t[1]"), file="", line=0, start=0, reason="new", platforms=("arc",))
WRITTEN = "- tests:\n    - n.py::t[1]\n  platforms: [arc]\n  reason: new\n"


def names(data):
    return [entry.pattern.text for entry in parse_known(data, "k")]


@pytest.mark.parametrize(
    ("gone", "cut"),
    [
        ({0}, "      - a.py::t0  # slow\n"),
        ({0, 1}, TEXT[TEXT.index("  - tests:\n") : TEXT.index("\n  # About the second")]),
        ({2}, "é.py::t2, "),
        ({3}, '"a.py::t3[x]", '),
        ({4}, ", a.py::t4"),
        ({5}, "      t5,  # five\n"),
        ({5, 6}, TEXT[TEXT.index("  -\n") : TEXT.index("  - tests: a.py::t7")]),
        ({7}, "  - tests: a.py::t7\n"),
    ],
)
@pytest.mark.parametrize(("bom", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_removing_changes_no_other_byte(gone, cut, bom, end):
    before, after = ((bom + text.replace("\n", end)).encode() for text in (TEXT, TEXT.replace(cut, "")))
    assert without_entries(before, "k", gone) == after


@given(st.sets(st.integers(0, 7)), st.sampled_from([TEXT, TEXT.removesuffix("\n# The end.\n")]))
def test_any_patterns_can_be_removed_and_more_added(gone, text):
    data = with_entries(without_entries(text.encode(), "k", gone), "k", [NEW])
    assert names(data) == [*(name for at, name in enumerate(names(text.encode())) if at not in gone), "n.py::t[1]"]
    assert all(comment.encode() in data for comment in ("# Heading", "# About the first.", "# About the second."))


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("", "version: 1\nentries:\n{2}"),
        ("# only this", "# only this\nversion: 1\nentries:\n{2}"),
        ("---\n# c\n", "---\n# c\nversion: 1\nentries:\n{2}"),
        ("entries: []  # none\nversion: 1\n", "entries:  # none\n{2}version: 1\n"),
        ("entries:", "entries:\n{2}"),
        ("entries:\n- tests: a\nversion: 1", "entries:\n- tests: a\n{0}version: 1"),
        ("entries:\n    - tests: a", "entries:\n    - tests: a\n{4}"),
        ("entries:\n- tests: a\n...\n", "entries:\n- tests: a\n{0}...\n"),
    ],
)
@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_adding_follows_the_file(before, after, end):
    indented = ["".join(" " * n + line for line in WRITTEN.splitlines(keepends=True)) for n in range(5)]
    end = end if "\n" in before else "\n"
    added = with_entries(before.replace("\n", end).encode(), "k", [NEW])
    assert added == after.format(*indented).replace("\n", end).encode()


@given(st.text(st.characters(exclude_categories=["Cs"]) | st.sampled_from("*?\\[]:#'\n\x85\xa0\u2028"), max_size=12))
def test_any_id_is_written_so_that_it_names_itself(text):
    test = f"a.py::t[{text}]"
    [entry] = parse_known(with_entries(b"", "k", [replace(NEW, pattern=Pattern("exact", test))]), "k")
    assert entry.pattern.kind != "glob"
    assert entry.pattern.text == test


def test_an_edit_that_would_alter_another_entry_is_refused():
    text = b"entries:\n- tests: &both [a, b]\n  platforms: arc\n- tests: *both\n  platforms: pvc\n"
    for gone in {0}, {0, 1}:
        with pytest.raises(InputError, match="untouched"):
            without_entries(text, "k", gone)
    assert names(without_entries(text, "k", {2, 3})) == ["a", "b"]

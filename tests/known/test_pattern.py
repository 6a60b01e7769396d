import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci.known.entry import Entry
from ci.known.index import EntryIndex
from ci.known.pattern import escape, keyword_pattern, matches, parse_pattern

TEST = "nn/test_a.py::TestA::test_add[float16-x::y]"


@pytest.mark.parametrize(
    ("written", "selected"),
    [
        (TEST, True),
        ("nn/test_a.py", True),
        ("./nn/test_a.py::", True),
        ("nn\\test_a.py::TestA", True),
        ("nn/test_a.py::TestA::test_add", True),
        ("nn/*", True),
        ("*::test_add", True),
        ("*::test_add[*]", True),
        ("*::test_add[float??-*", True),
        ("*::test_ad[d]", False),
        ("*::test_add[bfloat16*", False),
        ("nn/test_a.py::TestA::test_ad", False),
        ("nn/test_a.py::Test", False),
        ("test_a.py", False),
        ("NN/test_a.py", False),
    ],
)
def test_ids_and_globs(written, selected):
    assert parse_pattern(written).selects(TEST) is selected


def test_an_exact_id_has_no_wildcard_and_nothing_below_it():
    assert not parse_pattern("nn/test_a.py", exact=True).selects(TEST)
    star = parse_pattern("a.py::t[a*b]", exact=True)
    assert (star.selects("a.py::t[a*b]"), star.selects("a.py::t[ab]")) == (True, False)


@pytest.mark.parametrize(
    "written", ["", " ", "a.py::t[float16", "a.py::t_{a,b}", "a.py::^t$", "a.py::t]", "x" * 10_001]
)
def test_bad_globs(written):
    with pytest.raises(ValueError, match=r"empty|never closed|not glob syntax|limit"):
        parse_pattern(written)


@given(st.text("ab*?[]\\", max_size=7), st.text("ab*?[]\\\n", max_size=7))
def test_a_glob_means_what_its_regular_expression_means(glob, text):
    wild = {"*": ".*", "?": "."}
    expression = "".join(wild.get(each) or re.escape(each[-1]) for each in re.findall(r"\\[*?]|.", glob))
    assert matches(glob, text) == bool(re.fullmatch(expression, text, re.DOTALL))
    assert matches(escape(text), text)
    assert matches(escape(text), glob) == (text == glob)


def test_many_stars_do_not_backtrack():
    assert not matches("*a?" * 40 + "b", "a" * 5000)


NAMES = st.text("aAé_", min_size=1, max_size=3)
TESTS = st.builds("{}.py::{}{}".format, st.sampled_from(["a", "d/a"]), NAMES, st.sampled_from(["", "::aa", "[A_]"]))
PATTERNS = st.one_of(
    TESTS.map(parse_pattern),
    st.builds("{}*{}".format, st.sampled_from(["", "a.py::", "d?"]), st.text("aAé_?*", max_size=3)).map(parse_pattern),
    st.builds(keyword_pattern, st.sampled_from(["a.py", "d/a.py", "d", "."]), NAMES | st.just("a.py::")),
    st.builds(keyword_pattern, st.sampled_from(["x/a.py", "d"]), NAMES | st.just("a.py::"), loose=st.just(True)),
)


@given(st.lists(PATTERNS, max_size=12), st.lists(TESTS | st.just("a.py"), max_size=12))
def test_the_index_finds_what_trying_each_entry_finds(patterns, tests):
    entries = [Entry(pattern=pattern, file="f", line=at, start=at) for at, pattern in enumerate(patterns)]
    index = EntryIndex(entries)
    for test in tests:
        assert index.find(test) == [entry for entry in entries if entry.pattern.selects(test)]


def test_keywords_select_what_pytest_deselects(write, tmp_path, monkeypatch):
    write("pytest.ini", "")
    write(
        "nn/test_pool_xpu.py",
        """\
        import pytest

        class TestMaxXPU:
            def test_baz_xpu_int8(self): pass
            def test_baz_xpu_int64(self): pass
            def test_baz_xpu_uint8(self): pass

        @pytest.mark.parametrize("x", ["torch.float16-True", "a::b", "c/d"])
        def test_forward(x): pass
        """,
    )
    keywords = ["test_baz_xpu_int", "INT8", "testmax", "pool_xpu.py", "nn", "nn/test", ":test_baz", "XPU::test_baz"]
    keywords += ["test_forward[torch.float16-True]", "a::b", "c/d"]
    script = f"""if True:
        import pytest
        class Seen:
            def pytest_collection_finish(self, session):
                print("left", *(item.nodeid for item in session.items))
        for word in ["nothing", *{keywords!r}]:
            pytest.main(["--co", "-qqq", "-p", "no:cacheprovider", "nn", "-k", "not " + word], plugins=[Seen()])
    """
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    out = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    every, *left = [line.split()[1:] for line in re.findall(r"(?m)^left.*", out)]
    assert len(every) == 6
    for keyword, kept in zip(keywords, left, strict=True):
        pattern = keyword_pattern("nn/test_pool_xpu.py", keyword)
        assert [test for test in every if not pattern.selects(test)] == kept, keyword


def test_only_a_whole_file_item_keeps_a_file_shut():
    assert keyword_pattern("nn\\test_a.py", "test_a.py::").selects("nn/test_a.py")
    assert keyword_pattern("nn/test_a.py", "test_a.py::").selects(TEST)
    assert not keyword_pattern("nn/test_a.py", "test_a").selects("nn/test_a.py")
    assert not keyword_pattern("nn/test_a", "test_add").selects(TEST)

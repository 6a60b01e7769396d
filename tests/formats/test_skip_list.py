import pytest

from ci.errors import InputError
from ci.formats.cases import parse_cases
from ci.formats.skip_list import parse_skip_list

LIST = """\
# A licence, see #1.
"A docstring."
import os
UP = "../../test"
SHARED = ("test_shared",)
skip_dict: dict = {
    f"{UP}/nn/test_up.py": None,
    # About the key, see https://example.invalid/issues/7.
    "test_a.py": (
        "test_first",
        # Hangs,
        # see #12 and up/stream#13
        "test_second",
        # "test_commented_out",
        "test_third",  #14 é

        "test_fourth",
        "test_é" "fused",
        "test_fifth"
        # Later ones.
        "test_sixth",
        "test_seventh[a#1]",
        # About nothing.
    ),
    "test_b.py": ["x", "y"],  # Both.
    "test_c.py": (  # Beside.
        "z"
    ),
    UP + "/test_d.py": (*SHARED, "w") + SHARED,
    "test_b.py": (),
}
"""


def keys(text):
    return parse_skip_list(text.encode(), "skip_list.py")


@pytest.mark.parametrize("text", [LIST, "\ufeff" + LIST.replace("\n", "\r\n"), LIST.replace("    ", "\t").rstrip()])
def test_items_keep_their_comments_links_and_lines(text):
    up, a, b, c, d, again = keys(text)
    assert (up.file, up.items, d.file) == ("../../test/nn/test_up.py", (), "../../test/test_d.py")
    heading, hangs = "About the key, see https://example.invalid/issues/7.", "Hangs, see #12 and up/stream#13"
    assert [(item.pattern, item.line, item.reason, item.fused) for item in a.items] == [
        ("test_first", 10, heading, False),
        ("test_second", 13, hangs, False),
        ("test_third", 15, f"{hangs} #14 é", False),
        ("test_fourth", 17, heading, False),
        ("test_éfused", 18, heading, True),
        ("test_fifthtest_sixth", 19, f"{heading} Later ones.", True),
        ("test_seventh[a#1]", 22, "Later ones.", False),
    ]
    assert [a.items[0].links, a.items[2].links] == [
        ("https://example.invalid/issues/7",),
        ("#12", "up/stream#13", "#14"),
    ]
    assert [(item.pattern, item.reason) for item in (*b.items, *c.items)] == [
        ("x", "Both."),
        ("y", "Both."),
        ("z", "Beside."),
    ]
    assert [item.pattern for item in d.items] == ["test_shared", "w", "test_shared"]
    assert (b.replaced_on, again.replaced_on, b.bare, c.bare) == (30, None, False, True)


def test_the_keys_and_items_are_those_that_python_gives():
    scope = {}
    exec(LIST, scope)
    python = {
        key: [value] if isinstance(value, str) else list(value or ()) for key, value in scope["skip_dict"].items()
    }
    assert {key.file: [item.pattern for item in key.items] for key in keys(LIST) if not key.replaced_on} == python


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        ("skip_dict = {\n'a': tuple(open('ran', 'w')),\n}", 2, "without running"),
        ("skip_dict = {\n'a': [f't{n}' for n in range(3)]}", 2, "without running"),
        ("import os\nUP = os.getcwd()\nskip_dict = {f'{UP}/a': None}", 2, "without running"),
        ("skip_dict = {}\nskip_dict['a'] = ('t',)", 2, "without running"),
        ("skip_dict = {}\nsame = skip_dict\nsame.update(a=None)", 3, "without running"),
        ("skip_dict = {'a': None}\nx = skip_dict.pop('a')", 2, "without running"),
        ("A = ['t']\nskip_dict = {'a': A}\nA.append('u')", 3, "without running"),
        ("A = 'a'\nif 1:\n  A = 'b'\nskip_dict = {A: None}", 2, "without running"),
        ("\nfrom other import skip_dict", 2, "without running"),
        ("skip_dict = {\n'a': (None,)}", 2, "expected a string"),
        ("skip_dict = {\n'a': {'b': None}}", 2, "expected a list"),
        ("skip_dict = {\n'a': None\n'b': None}", 2, "not valid Python"),
        ("skip_dict = {\n'\\ud800': None}", 2, "surrogate"),
        ("", 1, "assigns no dict"),
        ("\0", 1, "not .*Python"),
        ("skip_dict = " + "(" * 5000, 1, "not valid Python|too deeply"),
        ("skip_dict = {'a': ()" + "+()" * 5000 + "}", 1, "too deeply"),
        ("a = ('t',)\n" + "a = a + a\n" * 60 + "skip_dict = {'a': a}", 18, "past the limit"),
        ("a = 't'\n" + "a = f'{a}{a}'\n" * 60 + "skip_dict = {a: None}", 25, "past the limit"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_be_read_is_refused_with_its_line(text, line, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=cause) as refusal:
        keys(text)
    assert (refusal.value.where, refusal.value.line, list(tmp_path.iterdir())) == ("skip_list.py", line, [])


ISSUE = """\
op_ut,before.test_a.TestA,test_outside
### Cases:
op_ut,third_party.x-ops.test_a.TestA,test_one\x20
~~op_ut,third_party.x-ops.test_a.TestA,test_struck~~
op_ut,test_b,test_two[a,b-~~]
op_ut,,dir.test_c
words, and more words

op_ut,after.test_a.TestA,test_outside
```
More Cases:
- `op_extended, test_d.TestD, test_three`
```
op_ut,after.test_a.TestA,test_outside
"""


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_cases_blocks(end):
    cases, unread, blocks = parse_cases(ISSUE.replace("\n", end))
    assert [(case.category, case.test, case.line) for case in cases] == [
        ("op_ut", "third_party/x-ops/test_a.py::TestA::test_one", 3),
        ("op_ut", "test_b.py::test_two[a,b-~~]", 5),
        ("op_ut", "dir/test_c.py", 6),
        ("op_extended", "test_d.py::TestD::test_three", 12),
    ]
    assert (unread, blocks) == ([7], 2)

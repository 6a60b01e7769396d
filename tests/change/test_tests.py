"""Which lost tests a change asks for, and which it only renames."""

import pytest

from ci.change.files import Change
from ci.change.local import describe_change
from ci.change.tests import TestEdits
from ci.config.schema import Config
from ci.known.changed import ChangedEntries
from ci.model import Environment
from ci.triage.known import KnownInChange
from tests.builders import judged, trace
from tests.state.runs import known

SOURCE = """\
import pytest
SIZES = [1, 2]

@pytest.mark.parametrize("size", SIZES)
def test_small(size):
    assert add(size, 1) > size

def test_large():
    assert add(2**40, 1)

class TestOps:
    def test_out(self, device, dtype, op):
        check(op, out=True)
"""
SMALL, LARGE, OUT = (
    f"test_a.py::{name}" for name in ("test_small[2]", "test_large", "TestOpsXPU::test_out_add_xpu_int8")
)


def change(**files):
    """Each keyword is a Python file, with its text before and after."""
    texts = {f"{name}.py": tuple(each and each.encode() for each in pair) for name, pair in files.items()}
    return Change(texts, contents=texts.__getitem__)


def edit(old, new):
    assert old in SOURCE
    return change(test_a=(SOURCE, SOURCE.replace(old, new)))


@pytest.mark.parametrize(
    ("made", "gone", "asked"),
    [
        (edit("> size", ">= size"), False, {SMALL}),
        (edit("def test_large():", "def test_large():  # slow\n"), False, set()),
        (edit("def test_large", "@pytest.mark.skip\ndef test_large"), False, {LARGE}),
        (edit("class TestOps", "@skip\nclass TestOps"), False, {OUT}),
        (edit("def test_large", "def _test_large"), True, {LARGE}),
        (edit("class TestOps", "class DisabledOps"), True, {OUT}),
        (edit("[1, 2]", "[1]"), True, {SMALL}),
        (edit("[1, 2]", "[1]"), False, set()),
        (edit("import pytest", "import pytest\nos.environ['QUICK'] = '1'"), False, set()),
        (edit("import pytest", "import pytest\npytestmark = slow"), False, {SMALL, LARGE, OUT}),
        (edit("import pytest", "import ("), True, set()),
        (change(test_a=(SOURCE, None)), True, {SMALL, LARGE, OUT}),
        (change(conftest=("", "SKIPPED = ['test_large']")), False, {LARGE}),
        (change(test_utils=("OPS = ['add', 'sub']", "OPS = ['sub']")), True, {OUT}),
        (change(kernels=("OPS = ['add', 'sub']", "OPS = ['sub']")), True, set()),
        (Change(["test_a.py"]), True, set()),
    ],
)
def test_a_change_asks_only_for_what_it_names(made, gone, asked):
    edits = TestEdits(made, ".")
    assert {test for test in (SMALL, LARGE, OUT) if edits.asks_for(test, gone=gone, file_skipped=False)} == asked


@pytest.mark.parametrize("text", [SOURCE, f"pytest.importorskip('ops')\n{SOURCE}", "from upstream import TestOps"])
def test_a_move_asks_for_no_loss(text):
    edits = TestEdits(change(test_a=(text, None), test_b=(None, text)), ".")
    for test in SMALL, LARGE, OUT:
        assert not edits.asks_for(test, gone=True, file_skipped=False)
        assert not edits.asks_for(test.replace("test_a", "test_b"), gone=False, file_skipped=True)


def test_a_rename_asks_for_no_loss():
    edits = TestEdits(edit("test_large", "test_huge"), ".")
    assert not edits.asks_for("test_a.py::test_huge", gone=False, file_skipped=False)


@pytest.mark.parametrize(
    ("path", "before", "after", "name", "old_name"),
    [
        ("CMakeLists.txt", "add_test(NAME ops COMMAND ops)", "add_test(NAME gemm COMMAND ops)", "gemm", "ops"),
        ("gemm.cpp", "TEST_P(Gemm, Half) {", "TEST_P(Gemm, Float16) {", "All/Gemm.Float16/2", "All/Gemm.Half/2"),
        ("gemm.cpp", "TEST_P(Gemm, Half) {", "TEST_P(Gemm, Float16) {", "Conv.Float16", None),
        ("gemm.cpp", "TEST(Gemm, Half) {", "TEST(Gemm, Half) {\nTEST(Gemm, Float16) {", "Gemm.Float16", None),
        ("gemm.cpp", "run(Gemm, Half);", "run(Gemm, Float16);", "Gemm.Float16", None),
    ],
)
def test_a_native_test_is_renamed_where_it_is_declared(path, before, after, name, old_name):
    made = Change([path], contents=lambda _: (before.encode(), after.encode()))
    assert TestEdits(made, ".").old_id(name) == old_name


@pytest.mark.parametrize(
    ("made", "old", "new"),
    [
        (edit("test_large", "test_huge"), LARGE, "test_a.py::test_huge"),
        (
            edit("test_large():\n    assert add(2**40, 1)", "test_big():\n    assert add(2**40, 2)"),
            LARGE,
            "test_a.py::test_big",
        ),
        (edit("TestOps", "TestKernels"), OUT, OUT.replace("TestOps", "TestKernels")),
        (edit("test_out", "test_into"), OUT, OUT.replace("test_out", "test_into")),
        (edit("SIZES)", "SIZES, ids=name)"), SMALL, "test_a.py::test_small[two]"),
        (change(test_a=(SOURCE, None), test_b=(None, SOURCE)), SMALL, SMALL.replace("_a", "_b")),
        (Change(["test_a.py", "test_b.py"]), SMALL, SMALL.replace("_a", "_b")),
    ],
)
def test_a_renamed_test_is_judged_against_its_old_record(made, old, new):
    error = trace("KeyError: 'label'")
    for before, verdict in (error, "unrelated"), (None, "regression"):
        report = judged({new: error}, {old: before}, made)
        assert ([(each.verdict, each.renamed) for each in report.failures], report.losses) == ([(verdict, old)], ())


@pytest.mark.parametrize(
    ("entry", "named"),
    [
        ("file: test_a.py, keywords: [int8]", {"test_add_xpu_int8", "test_cast[int8]"}),
        ("file: test_a.py, keywords: [test_add]", {"test_add_xpu_int8", "test_add_xpu_uint8"}),
        ("tests: ['test_a.py::test_add*']", {"test_add_xpu_int8", "test_add_xpu_uint8"}),
        ("tests: ['test_a.py::test_cast']", {"test_cast[int8]", "test_cast[uint8]"}),
    ],
)
def test_a_skip_entry_names_nothing_by_accident(entry, named):
    added = known(f"entries: [{{{entry}, skip: true}}]")
    entries = KnownInChange(added, ChangedEntries(after=added.entries))
    names = "test_add_xpu_int8", "test_add_xpu_uint8", "test_addmm_xpu_int32", "test_cast[int8]", "test_cast[uint8]"
    assert {name for name in names if entries.asks_to_skip(f"test_a.py::{name}", "pvc", "ops", Environment())} == named


@pytest.mark.parametrize(
    ("code", "changed", "inert"),
    [
        (
            "# See README.md\nURL = 'https://example.org/docs/x.md'",
            ["README.md", "docs/x.md", "examples/tour.py"],
            True,
        ),
        ("open('README.md')", ["README.md"], False),
        ("ROOT.glob('*.md')", ["GUIDE.md"], False),
        ("list((ROOT / 'docs').iterdir())", ["docs/a.rst"], False),
        ("import tour", ["examples/tour.py"], False),
        ("", ["README.md", "table.json"], False),
        ("", [], False),
    ],
)
def test_docs_reach_no_test_unless_code_names_them(write, git, tmp_path, monkeypatch, code, changed, inert):
    monkeypatch.chdir(tmp_path)
    git("init")
    write("test_a.py", code)
    assert describe_change(changed, Config()).reaches_no_test == inert


SHAPES = '@pytest.mark.parametrize("shape", {})\n'
OPS = '@pytest.mark.parametrize("op, dtype", CASES)\n'


@pytest.mark.parametrize(
    ("after", "new", "old"),
    [
        (OPS + SHAPES.format("[(1,), (2,)]"), "shape1-sin-half", "sin-half-shape1"),
        (SHAPES.format("[(), (1,), (2,)]") + OPS, "sin-half-shape2", "sin-half-shape1"),
        (SHAPES.format("[(), (1,), (2,)]") + OPS, "sin-half-shape0", "sin-half-shape2"),
        (SHAPES.format("[(1,), (2,), (3,)]") + OPS, "sin-half-shape1", None),
        (SHAPES.format("[(1,), (2,), (3,)]") + OPS, "sin-half-shape2", None),
    ],
)
def test_an_id_follows_its_parameters(after, new, old):
    function = "def test_a(shape, op, dtype): pass"
    edits = TestEdits(change(test_a=(SHAPES.format("[(1,), (2,)]") + OPS + function, after + function)), ".")
    assert edits.old_id(f"test_a.py::test_a[{new}]") == (old and f"test_a.py::test_a[{old}]")

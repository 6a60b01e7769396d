"""`ci select`, on real repositories."""

import json

import pytest

KERNEL = """\
namespace at::native {{
static void magnitude(Iter& iter) {{ iter.run({}); }}
REGISTER_XPU_DISPATCH(abs_stub, &magnitude);
}}
"""


@pytest.fixture
def select(ci, git, write):
    write("src/Abs.cpp", KERNEL.format(1))
    write("test/helper.py", "")
    write("test/test_a.py", "import helper")
    write("test/test_b.py", "")
    write("src/generate.py", "")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "base")

    def select(*args, **more):
        done = ci("select", "--format", "json", *args, **more)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return select


def test_an_uncommitted_kernel_change_needs_no_configuration(select, ci, write):
    write("src/Abs.cpp", KERNEL.format(2))
    write("README.md", "More words.")
    found = select("--base", "main")
    assert (found["everything"], found["operators"], found["tests"]) == (False, ["aten::abs"], [])
    assert found["reasons"] == ["src/Abs.cpp: magnitude → abs_stub → aten::abs"]
    assert found["reasons"][0] in ci("select").stdout


def test_a_python_helper_reaches_the_files_that_import_it(select, write):
    write("test/helper.py", "A = 1")
    found = select()
    assert (found["everything"], found["reasons"]) == (False, ["test/test_a.py: it imports test/helper.py"])


@pytest.mark.parametrize(("text", "files"), [("from test_a import *", 2), ("SKIPPED = ['test_a.py']", 1)])
def test_a_test_file_reaches_the_files_that_import_it(select, git, write, text, files):
    write("test/test_b.py", text)
    git("commit", "-qam", "more")
    write("test/test_a.py", "A = 1")
    reasons = ["test/test_a.py: it is changed", "test/test_b.py: it imports test/test_a.py"]
    assert select()["reasons"] == reasons[:files]


@pytest.mark.parametrize("path", ["cmake/Flags.cmake", "src/generate.py", "test/data.bin", "test/ext/op.cpp"])
def test_what_cannot_be_traced_reaches_everything(select, write, path):
    write(path, "x = 1")
    found = select()
    assert found["everything"]
    assert path in found["reasons"][0]


def test_a_shallow_clone_selects_everything(select, git, write, tmp_path):
    base = git("rev-parse", "HEAD")
    write("src/Abs.cpp", KERNEL.format(2))
    git("commit", "-qam", "change")
    git("clone", "-q", "--depth=1", tmp_path.as_uri(), "shallow")
    found = select("--base", base, cwd=tmp_path / "shallow")
    assert found["everything"]
    assert "shallow" in found["reasons"][0]


@pytest.mark.parametrize(
    ("args", "error"), [(["--base", "nope"], "no revision `nope`"), (["--python", "nope"], "no such")]
)
def test_bad_input_is_refused(select, ci, args, error):
    done = ci("select", *args)
    assert (done.returncode, error in done.stderr) == (2, True)

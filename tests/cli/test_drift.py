import json
import shutil
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
CONFIG = """
    suites:
      ops: {root: ../own}
      native: {ctest: build}
    upstream: {root: ../up}
"""


@pytest.fixture
def project(tmp_path, write, git):
    """Upstream renames a class and deletes a helper on the branch `next`; `main` is checked out."""
    write("matrix/ci.yaml", CONFIG)
    write("own/test_mine.py", "raise SystemExit('imported')\nfrom test_a import TestLoader\nimport tools, numpy")
    write("up/test/test_a.py", "class TestLoader: pass")
    write("up/test/tools.py", "")
    up = tmp_path / "up"
    git("init", "-q", cwd=up)
    git("add", ".", cwd=up)
    git("commit", "-qm", "first", cwd=up)
    git("checkout", "-qb", "next", cwd=up)
    write("up/test/test_a.py", "class TestLoaders: pass")
    (up / "test/tools.py").unlink()
    git("commit", "-qam", "second", cwd=up)
    git("checkout", "-q", "main", cwd=up)
    return up


def test_a_revision_is_checked_without_touching_the_checkout(project, ci, git):
    done = ci("drift")
    assert (done.returncode, done.stdout.splitlines()[0]) == (
        0,
        "No drift against up: 0 gone, 0 unchecked, 2 found, in 1 file.",
    )
    assert "`native` names no Python files" in done.stderr

    done = ci("drift", "--rev", "next", "--suite", "ops", "--format", "json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["commit"]) == (1, git("rev-parse", "next", cwd=project))
    assert [(each["file"], each["line"], each["name"], each["suggestion"]) for each in report["drift"]] == [
        ("own/test_mine.py", 2, "test_a.TestLoader", "did you mean `TestLoaders`?"),
        ("own/test_mine.py", 3, "tools", ""),
    ]
    assert report["installed"] == ["numpy"]
    assert git("status", "--short", "--branch", cwd=project) == "## main"


def test_a_shallow_clone_serves_only_the_revisions_that_it_has(project, ci, git):
    git("clone", "-q", "--depth=1", "--branch=next", project.as_uri(), "shallow")
    assert ci("drift", "--upstream", "shallow", "--rev", "HEAD").returncode == 1
    done = ci("drift", "--upstream", "shallow", "--rev", "HEAD~")
    assert (done.returncode, done.stdout) == (2, "")
    assert "clone is shallow" in done.stderr


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (["own", "--rev=--all"], "up: no revision `--all`"),
        (["own", "--upstream", "nowhere"], "nowhere: no such folder"),
        (["own", "--upstream", "matrix"], "no Python file in `test/`"),
        (["own", "--upstream", "matrix", "--rev", "main"], "not a git repository"),
        (["--suite", "op"], "did you mean `ops`?"),
        (["absent.py"], "absent.py: no such file or folder"),
        (["matrix"], "matrix: no Python file to check"),
    ],
)
def test_bad_input_gets_one_line(ci, write, git, args, message):
    write("matrix/ci.yaml", CONFIG)
    write("own/test_mine.py", "")
    write("up/test/test_a.py", "")
    git("init", "-q", "up")
    done = ci("drift", *args)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert message in line


def test_a_file_that_cannot_be_read_is_never_clean(ci, write):
    write("up/test/test_a.py", "")
    write("own/##[error]x.py", "def broken(")
    done = ci("drift", "--upstream", "up", "own")
    assert done.returncode == 3
    assert "own/## [error]x.py: unchecked: this Python cannot parse it" in done.stdout


def test_a_repository_inside_upstream_with_its_own_path_settings(tmp_path, ci, write, git):
    """The layout of torch-xpu-ops, whose suite also runs some of upstream's files as they are."""
    for folder in ("one", "two"):
        write(f"test/{folder}/test_{folder}.py", "class Test: pass")
    write("third_party/own/test/test_mine.py", "from test_one import Test\nfrom test_two import Test")
    write("third_party/own/pytest.ini", "[pytest]\npythonpath =\n  ../../test/one\n")
    paths = "[test, ../../test/one/test_one.py::Test, ../../test/test_gone.py]"
    config = f"suites: {{ops: {{paths: {paths}, env: {{PYTHONPATH: ../../test/two}}}}}}\nupstream: {{root: ../..}}"
    own = write("third_party/own/ci.yaml", config).parent
    git("init", "-q", cwd=own)
    report = json.loads(ci("drift", "--config", "ci.yaml", "--format", "json", cwd=own).stdout)
    assert (report["found"], [Path(each["file"]).name for each in report["drift"]]) == (2, ["test_gone.py"])


def test_the_example_is_clean_until_upstream_renames_its_class(tmp_path, ci, git):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    git("init", "-q")
    git("add", ".")
    git("commit", "-qm", "first")
    upstream = tmp_path / "examples/upstream/test/test_dataloader.py"
    upstream.write_text(upstream.read_text().replace("TestDataLoaderDeviceType", "TestDataLoaderDevice"))
    command = ("drift", "--upstream", "examples/upstream", "examples")
    assert ci(*command, "--rev", "HEAD").returncode == 0
    done = ci(*command)
    assert (done.returncode, done.stdout.splitlines()[1]) == (
        1,
        "examples/ops/test_dataloader_xpu.py:6: gone: test_dataloader.TestDataLoaderDeviceType: "
        "test/test_dataloader.py does not define it; did you mean `TestDataLoaderDevice`?",
    )

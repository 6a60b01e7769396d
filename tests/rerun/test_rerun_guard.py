"""The ways in which a change can reach the base's side of an experiment."""

import os
import subprocess
import sys
from pathlib import PurePosixPath

import pytest

from ci.execute.watch import Watch
from ci.model import Missing
from ci.rerun.guard import Trees, unbuilt
from ci.rerun.paths import PathMapper
from ci.rerun.surroundings import add_submodules, contents_of, link_surroundings
from ci.rerun.worktree import checkout_at


@pytest.mark.parametrize(
    ("path", "enough"),
    [
        ("src/ops.py", "a checkout"),
        ("tests/pytest.ini", "a checkout"),
        ("src/Add.cpp", "a build"),
        ("CMakeLists.txt", "a build"),
        ("vendor/kernels", "a build"),
        ("requirements-dev.txt", "a Python"),
        (".ci/docker/Dockerfile", None),
        (".github/workflows/test.yml", None),
    ],
)
def test_what_it_takes_to_undo_a_change(path, enough, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    levels = {"a checkout": (False, False), "a build": (True, False), "a Python": (True, True)}
    submodules = frozenset({"vendor/kernels"})
    lifted = (
        name for name, (built, own) in levels.items() if not unbuilt([path], submodules, built=built, own_python=own)
    )
    assert next(lifted, None) == enough


def test_a_workflow_cannot_reach_a_local_run():
    assert unbuilt([".github/workflows/test.yml"], frozenset(), built=False, own_python=False) == ""


@pytest.fixture
def work(tmp_path, git, write):
    """The change edits one module and removes another."""
    top = tmp_path / "work"
    for name, text in {"__init__": "", "edited": "old = 1", "removed": "x = 1", "same": "y = 1"}.items():
        write(top / f"src/pkg/{name}.py", text)
    write(top / ".gitignore", "build\ndata\n")
    git("init", "-q", top)
    git("add", ".", cwd=top)
    git("commit", "-qm", "base", cwd=top)
    write(top / "src/pkg/edited.py", "new = 1")
    (top / "src/pkg/removed.py").unlink()
    return top


@pytest.fixture
def trees(work, write):
    for name in "build/made.py", "data/set.bin", "env/pyvenv.cfg", "env/lib/native.h":
        write(work / name, "made later")
    with checkout_at(work, "HEAD") as base:
        yield Trees(work, base, contents_of(work, "HEAD", None, ["data"]))


def test_what_the_base_may_read_of_the_work_tree(trees):
    assert trees.contents.changed == ("src/pkg/edited.py", "src/pkg/removed.py")
    assert "the work tree's src/pkg/same.py" in trees.leak_into_base([trees.work / "src/pkg/same.py"])
    assert "may be built from" in trees.leak_into_base([trees.work / "build/made.py"])
    harmless = [trees.work / "data/set.bin", trees.work / "env/lib/native.h", trees.base / "src/pkg/edited.py"]
    assert trees.leak_into_base(harmless) == ""


def test_an_installed_copy_is_told_from_a_stranger_and_from_the_base(trees, write):
    copy = [
        write(f"site/pkg/{name}.py", text)
        for name, text in {"__init__": "", "edited": "new = 1", "same": "y = 1"}.items()
    ]
    assert "change to src/pkg/edited.py" in trees.leak_into_base([copy[1]])
    assert "change to src/pkg/removed.py" in trees.leak_into_base([copy[0]])
    assert trees.leak_into_work(copy) == ""
    old = write("other/pkg/edited.py", "old = 1")
    assert trees.leak_into_base([old, write("other/pkg/__init__.py", "")]) == ""
    assert "lacks the change" in trees.leak_into_work([old])


def test_a_module_that_the_change_removes_should_be_found_at_the_base(trees):
    assert "src/pkg/removed.py" in trees.not_found(Missing("module", "pkg.removed"))
    assert trees.not_found(Missing("module", "scipy")) == ""


def test_an_untracked_file_is_the_change_only_if_it_may_be(work, write):
    write(work / "notes.json", "{}")
    assert "notes.json" in contents_of(work, "HEAD", None, []).changed
    assert "notes.json" in contents_of(work, "HEAD", ["src/pkg/edited.py"], []).extra


def test_a_submodule_is_at_the_base_commit_and_a_nested_clone_is_shared(work, git, write, tmp_path):
    git("init", "-q", "library")
    for version in "one", "two":
        write("library/version", version)
        git("add", ".", cwd=tmp_path / "library")
        git("commit", "-qm", version, cwd=tmp_path / "library")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", tmp_path / "library", "vendor", cwd=work)
    git("commit", "-qm", "vendor", cwd=work)
    git("checkout", "-q", "HEAD~1", cwd=work / "vendor")
    git("clone", "-q", tmp_path / "library", work / "upstream")
    contents = contents_of(work, "HEAD", None, [])
    with checkout_at(work, "HEAD") as base:
        add_submodules(work, base)
        link_surroundings(work, base, contents.extra)
        assert (base / "vendor/version").read_text() == (base / "upstream/version").read_text() == "two"
    assert (work / "vendor/version").read_text() == "one"
    assert "vendor" in contents.changed
    assert "upstream" not in contents.changed


def test_the_watch_moves_an_editable_install_and_sees_bytecode_data_and_children(trees, write, tmp_path):
    watch = Watch(tmp_path / "watch")
    own = write("site/sitecustomize.py", "print('own')").parent
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, (trees.work / "src", own)))}
    env |= {"XPU_CI_WORK_TREE": str(trees.work), "XPU_CI_BASE_TREE": str(trees.base), "PYTHONDONTWRITEBYTECODE": ""}
    subprocess.run([sys.executable, "-m", "compileall", "-q", trees.base / "src"], check=True)
    child = "open('data/set.bin').read(); open('build/made.py', 'w')"
    code = f"import pkg.edited, subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}])"
    said = subprocess.check_output([sys.executable, "-c", code], cwd=trees.work, env=env | watch.variables(env))
    read = set(watch.news())
    assert said.split() == [b"own", b"own"]
    assert trees.base / "src/pkg/edited.py" in read
    assert {path for path in read if path.is_relative_to(trees.work)} == {trees.work / "data/set.bin"}


@pytest.mark.parametrize(
    ("text", "moved"),
    [
        ("/w/repo:/w/repo/src", "/w/repo/tmp/repo:/w/repo/tmp/repo/src"),
        ("-I/w/repo/x -isystem/w/repo", "-I/w/repo/tmp/repo/x -isystem/w/repo/tmp/repo"),
        ("--data=file:///w/repo", "--data=file:///w/repo/tmp/repo"),
        ("/w/repo/tmp/repo/src", None),
        ("/w/repo2 /w/repo.git /other/w/repo /a-b/w/repo", None),
    ],
)
def test_a_path_is_moved_into_a_copy_once_and_only_whole(text, moved):
    trees = Trees(PurePosixPath("/w/repo"), PurePosixPath("/w/repo/tmp/repo"), None)
    assert PathMapper([trees]).text(text) == (moved or text)

import os

import pytest

from ci.errors import InputError
from ci.git import tree


@pytest.fixture
def repository(tmp_path, write, git):
    git("init", "-q")
    for name in ("a.py", "sub/sp ace é.py", "sub/gone.py"):
        write(name, "first")
    write(".gitignore", "ignored.py")
    git("add", ".")
    git("commit", "-qm", "first")
    git("rm", "-q", "sub/gone.py")
    git("commit", "-qm", "second")
    return tmp_path


def test_a_revision_is_read_without_the_work_tree(repository, write, git):
    write("sub/sp ace é.py", "edited")
    old = tree.at_revision(repository / "sub", "HEAD~")
    assert (old.files, old.commit) == ({"sp ace é.py", "gone.py"}, git("rev-parse", "HEAD~"))
    assert [old.read(path) for path in ("sp ace é.py", "gone.py", "absent.py")] == [b"first", b"first", None]
    assert (repository / "sub/sp ace é.py").read_text() == "edited"


def test_the_work_tree_has_new_files_and_not_deleted_or_ignored_ones(repository, write):
    write("new.py", "new")
    write("ignored.py", "")
    (repository / "a.py").unlink()
    now = tree.work_tree(repository)
    assert now.files == {".gitignore", "new.py", "sub/sp ace é.py"}
    assert [now.read("new.py"), now.read("a.py")] == [b"new", None]


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
def test_links_are_listed_but_not_read_and_submodules_are_left_out(repository, git):
    (repository / "link.py").symlink_to("a.py")
    (repository / "linked").symlink_to("sub")
    git("add", ".")
    git("update-index", "--add", "--cacheinfo", f"160000,{git('rev-parse', 'HEAD')},module")
    git("commit", "-qm", "links")
    for files in (tree.at_revision(repository, "HEAD"), tree.work_tree(repository), tree.on_disk(repository)):
        assert files.files == {".gitignore", "a.py", "sub/sp ace é.py", "link.py", "linked"}
        assert files.read("link.py") is files.read("linked") is None


def test_a_folder_is_listed_without_environments_or_caches(tmp_path, write):
    for name in ("t/a.py", "t/.git/x", "t/env/pyvenv.cfg", "t/env/lib/b.py", "t/__pycache__/a.pyc", "u/c.py", "d.py"):
        write(name, "")
    assert tree.on_disk(tmp_path, ["t", "d.py", "absent"]).files == {"t/a.py", "d.py"}


def test_too_many_files_are_refused(repository, monkeypatch):
    monkeypatch.setattr(tree, "MAX_FILES", 2)
    with pytest.raises(InputError, match="limit of 2 files"):
        tree.on_disk(repository)


def test_former_files_come_from_history_and_from_head(repository, tmp_path_factory):
    assert tree.former_files(repository, "HEAD", "sub") == {"sub/gone.py", "sub/sp ace é.py"}
    assert tree.former_files(repository / "sub", "HEAD", ".") == {"gone.py", "sp ace é.py"}
    assert tree.former_files(tmp_path_factory.mktemp("plain"), "HEAD", ".") == set()

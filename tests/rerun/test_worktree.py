import pytest

from ci.errors import InputError
from ci.rerun.worktree import checkout_at, git_in


@pytest.fixture
def repo(tmp_path, git, write):
    folder = tmp_path / "a repo"
    git("init", "-q", folder)
    for text in "one", "two", "three":
        write("a repo/file.txt", text)
        git("add", ".", cwd=folder)
        git("commit", "-qm", text, cwd=folder)
        git("tag", text, cwd=folder)
    write("a repo/file.txt", "edited")
    return folder


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_repository_is_never_written_to_even_under_a_hook(repo, monkeypatch):
    monkeypatch.setenv("GIT_DIR", str(repo / ".git"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(repo / ".git/index"))
    before = snapshot(repo)
    with checkout_at(repo, "HEAD~1") as folder:
        assert (folder / "file.txt").read_text() == "two"
        assert git_in(folder, "describe", "--tags") == b"two\n"
        git_in(folder, "checkout", "-q", "one")
        assert snapshot(repo) == before
    assert not folder.exists()


def test_a_shallow_clone_gives_what_it_has_and_names_what_it_lacks(repo, git, tmp_path):
    git("clone", "-q", "--depth=2", repo.as_uri(), "shallow")
    with checkout_at(tmp_path / "shallow", "HEAD~1") as folder:
        assert git("log", "--format=%s", cwd=folder) == "two"
    with pytest.raises(InputError, match="shallow"), checkout_at(tmp_path / "shallow", "HEAD~2"):
        pass


def test_a_partial_clone_fetches_the_files_that_it_lacks(repo, git, tmp_path):
    git("config", "uploadpack.allowFilter", "true", cwd=repo)
    git("clone", "-q", "--filter=blob:none", repo.as_uri(), "partial")
    with checkout_at(tmp_path / "partial", "one") as folder:
        assert (folder / "file.txt").read_text() == "one"


def test_a_linked_work_tree_and_a_submodule_stay_as_they_are(repo, git, tmp_path):
    git("worktree", "add", "-q", tmp_path / "linked", "two", cwd=repo)
    git("init", "-q", "outer")
    git("-c", "protocol.file.allow=always", "submodule", "add", "-q", repo, "inner", cwd=tmp_path / "outer")
    before = snapshot(tmp_path)
    for source in "linked", "outer/inner":
        with checkout_at(tmp_path / source, "one") as folder:
            assert (folder / "file.txt").read_text() == "one"
    assert snapshot(tmp_path) == before

import pytest

from ci.errors import InputError
from ci.formats.changed import read_changed

FILES = ["src/a b.cpp", "test/é.py"]


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".git").mkdir()

    def read(content, *present):
        for name in present:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        (tmp_path / "changed").write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_changed(tmp_path / "changed")

    return read


@pytest.mark.parametrize("present", [[], FILES], ids=["deleted", "present"])
@pytest.mark.parametrize(
    "content",
    [
        "src/a b.cpp\ntest/é.py\n",
        "\ufeffsrc\\a b.cpp \r\n\r\n./test/é.py",
        "src/a b.cpp\r\ntest/é.py\r\n".encode("utf-16"),
        'src/a b.cpp\n"test/\\303\\251.py"\n',
        '"src\\a b.cpp"\n".\\test\\é.py"\n',
        "R100\tsrc/a b.cpp\ttest/é.py\n",
        "M       src/a b.cpp\nA       test/é.py\n",
        '## main...origin/main\n M "src/a b.cpp"\n?? test/é.py\n',
        'R  "src/a b.cpp" -> test/é.py\n',
        "1\t2\tsrc/a b.cpp\n-\t-\ttest/é.py\n",
        ":100644 100644 1a2b3c4 0000000 M\tsrc/a b.cpp\n- test/é.py\n",
        '"src/a b.cpp" test/é.py',
        "src/a\\ b.cpp,test/é.py,\n",
        "['src/a b.cpp', 'test/é.py']",
        '[\n "src/a b.cpp",\n "test/\\u00e9.py"\n]',
        '[\\"src/a b.cpp\\",\\"test/é.py\\"]',
        '[{"filename": "test/é.py", "previous_filename": "src/a b.cpp"}]',
        '{"files": [{"path": "src/a b.cpp"}, {"path": "test/é.py"}]}',
    ],
)
def test_a_list_as_tools_and_people_write_it(read, content, present):
    assert read(content, *present) == FILES


@pytest.mark.parametrize("separator", [" ", ",", ", ", ";", "\t"])
def test_several_paths_on_a_line(read, separator):
    paths = ["Makefile", "bin/run", "a.py", "cmake/B.cmake"]
    assert read(separator.join(paths), "bin/run") == paths


@pytest.mark.parametrize("name", ["a.py, b.py", "M x.py", "#1.py", "[id].py", "a => b.py"])
def test_a_file_of_the_checkout_is_taken_as_it_is_named(read, name):
    assert read(name, name) == [name]


def test_a_new_folder_stands_for_its_files(read, tmp_path):
    assert read(f"?? new/\n{tmp_path.resolve()}/a.py", "new/b.py", "new/c/d.py") == ["new/b.py", "new/c/d.py", "a.py"]


@pytest.mark.parametrize(
    "content",
    [
        "a.py\n".encode("utf-16-le"),
        "é.py".encode("cp1252"),
        "a.py\0b.py\0",
        "diff --git a/x b/x\n",
        " a.py | 2 +-\n",
        "1\t2\tsrc/{a => b}/c.py",
        "On branch main\n\tmodified:   a.py",
        "fatal: bad revision 'main...HEAD'",
        "a.py my notes.md",
        "bin/a bin/b",
        '["a.py", "b.py"',
        '[{"name": "a.py"}]',
        "?? gone/",
        "../a.py",
        "C:\\w\\a.py",
    ],
)
def test_anything_else_is_refused(read, content):
    with pytest.raises(InputError, match="changed"):
        read(content)

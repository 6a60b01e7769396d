import pytest

from ci.errors import InputError
from ci.formats.changed import read_changed


@pytest.mark.parametrize(
    "text",
    [
        "src/a b.cpp\ntest/é.py\n",
        "\ufeffsrc\\a b.cpp \r\n\r\n./test/é.py",
        'src/a b.cpp\n"test/\\303\\251.py"\n',
        "R100\tsrc/a b.cpp\ttest/é.py\n",
    ],
)
def test_a_list_as_tools_and_people_write_it(tmp_path, text):
    (tmp_path / "changed").write_bytes(text.encode())
    assert read_changed(tmp_path / "changed") == ["src/a b.cpp", "test/é.py"]


@pytest.mark.parametrize(
    "data", ["a.py\n".encode("utf-16-le"), b"a.py\0b.py\0", b"diff --git a/x b/x\n", b" a.py | 2 +-\n"]
)
def test_anything_else_is_refused(tmp_path, data):
    (tmp_path / "changed").write_bytes(data)
    with pytest.raises(InputError, match="changed"):
        read_changed(tmp_path / "changed")

import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from ci.errors import InputError
from ci.state.folder import DamagedStateError, State, writing
from ci.state.model import History


def save(folder, *histories):
    with writing(folder) as state:
        state.save(histories)


def history(platform, *tests):
    return History(platform, "ops", list(tests), [1] * len(tests))


@pytest.mark.parametrize("step", range(3))
def test_an_interrupted_write_leaves_the_old_state_whole(tmp_path, monkeypatch, step):
    save(tmp_path, history("a", "old"), history("b", "old"))
    steps = iter(range(9))

    def interrupted(descriptor):
        if next(steps) == step:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupted)
    with pytest.raises(KeyboardInterrupt):
        save(tmp_path, history("a", "new"), history("b", "new"))
    assert [State(tmp_path).history(name, "ops").tests for name in "ab"] == [["old"], ["old"]]

    save(tmp_path, history("a", "newer"))
    assert len(list(tmp_path.glob("*history*"))) == 2


def test_writers_at_once_lose_nothing(ci, write, tmp_path):
    write("r.xml", '<testsuite><testcase classname="a" name="t"/></testsuite>')
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda commit: ci("record", "r.xml", "--state", "s", "--commit", commit * 40), "abcd"))
    assert [each.returncode for each in done] == [0] * 4
    assert sorted(run.commit[0] for run in State(tmp_path / "s").history("default", "default").runs) == list("abcd")


@pytest.mark.parametrize("pattern", ["state.json", "history-*"])
@pytest.mark.parametrize("damage", [lambda path: path.unlink(), lambda path: path.write_bytes(path.read_bytes()[:-9])])
def test_damage_is_reported(tmp_path, pattern, damage):
    save(tmp_path, history("a", "test"))
    [path] = tmp_path.glob(pattern)
    damage(path)
    with pytest.raises(DamagedStateError, match=path.name):
        State(tmp_path).history("a", "ops")


def test_a_newer_state_and_a_foreign_folder_are_refused_and_left_alone(write, tmp_path):
    write("new/state.json", '{"version": 99, "anything": 1}')
    write("foreign/notes.txt", "mine")
    for name, cause in ("new", "format version 99"), ("foreign", "not a state directory"):
        with pytest.raises(InputError, match=cause) as caught:
            save(tmp_path / name, history("a"))
        assert not isinstance(caught.value, DamagedStateError)
        assert len(list((tmp_path / name).iterdir())) == 1

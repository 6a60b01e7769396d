"""These tests need git on PATH, as upstream's extension tests need ninja."""

from kernels.cache import build_key


def test_equal_sources_share_a_build(tmp_path):
    (tmp_path / "a.cl").write_text("kernel void add() {}")
    (tmp_path / "b.cl").write_text("kernel void add() {}")
    assert build_key(tmp_path / "a.cl") == build_key(tmp_path / "b.cl")


def test_an_edit_needs_a_new_build(tmp_path):
    source = tmp_path / "a.cl"
    source.write_text("kernel void add() {}")
    before = build_key(source)
    source.write_text("kernel void sub() {}")
    assert build_key(source) != before

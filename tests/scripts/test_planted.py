"""The benchmark of planted changes stays in step with the example suite."""

import importlib
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.fixture
def planted(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    return lambda name: importlib.import_module(f"planted.{name}")


def test_every_case_can_be_planted(planted, tmp_path):
    cases = planted("cases").all_cases(0)
    assert len({(case.name, case.record) for case in cases}) == len(cases) >= 60
    for number, case in enumerate(cases):
        copy = shutil.copytree(ROOT / "examples", tmp_path / str(number), ignore=shutil.ignore_patterns("__pycache__"))
        for edit in (*case.main, *case.change, *case.upstream):
            edit.apply(copy / "ops")


def test_one_broken_test_called_unrelated_counts_as_excused(planted):
    case = planted("cases").Case("mixed", "none", (), breaks="gelu")
    failures = [["test_silu", "unrelated", ""], ["test_gelu[1]", "regression", ""]]
    is_excused = planted("score").is_excused
    assert not is_excused(case, {"status": "regression", "failures": failures})
    assert is_excused(case, {"status": "regression", "failures": [*failures, ["test_gelu[2]", "unrelated", ""]]})
    assert is_excused(case, {"status": "pass", "failures": []})

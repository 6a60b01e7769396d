"""The tracebacks that the state keeps for the HTML report."""

import random

import pytest

from ci.model import Failure
from ci.state import texts
from ci.state.folder import State
from ci.state.texts import texts_of
from ci.triage.recorded import clusters_of
from tests.builders import FP64, mismatch, run, trace
from tests.state.runs import ERROR, OTHER_ERROR, history, save, sha

LOG = "https://github.example/o/r/actions/runs/7/job/9"


def tracebacks(made):
    return {each.test: each.traceback for each in texts_of(made)}


def test_only_the_newest_commit_has_texts_and_its_parts_add_up(tmp_path):
    made = history({"a": ERROR}, {"b": ERROR}, {"c": OTHER_ERROR}, commits=[sha(1), sha(2), sha(2)])
    assert tracebacks(State(save(tmp_path, made)).history("pvc", "ops")) == {"b": ERROR, "c": OTHER_ERROR}


def test_secrets_and_control_characters_are_not_kept():
    token = "ghp_" + "a1" * 18
    coloured = f"{token[:9]}\x1b[0m{token[9:]}"
    cut = "x" * (texts.MAX_OUTPUT // 2 - 30) + f" {token} " + "y" * 9000  # where the middle is left out
    failure = Failure(f"{ERROR}\r\n\t{token}\x07", stdout=coloured, stderr=cut)
    [text] = texts_of(history([run({"a": ("failed", [failure])}, job="j", url=f"{LOG}?token={token}")]))
    assert (text.traceback, text.stdout, text.url) == (f"{ERROR}\n\t*** ", "***", "")
    assert "ghp_" not in text.stderr
    assert len(text.stderr) <= texts.MAX_OUTPUT


@pytest.mark.parametrize(("url", "kept"), [(LOG, LOG), ("javascript:alert(1)", ""), ("file:///log", "")])
def test_a_log_is_linked_only_by_a_web_address(url, kept):
    made = history([run({"a": ERROR}, job="j", url=url)])
    assert [texts_of(made)[0].url, made.runs[0].jobs[0].url] == [kept, kept]


def test_a_bare_report_links_to_the_workflow_run_that_records_it(monkeypatch):
    values = {"GITHUB_SERVER_URL": "https://github.example", "GITHUB_REPOSITORY": "o/r", "GITHUB_RUN_ID": "7"}
    for name, value in (values | {"XPU_CI_CHECK_RUN": "9"}).items():
        monkeypatch.setenv(name, value)
    assert texts_of(history({"a": ERROR}))[0].url == LOG


def test_past_the_limit_each_cluster_and_what_is_new_keep_theirs(monkeypatch):
    monkeypatch.setattr(texts, "MAX_BYTES", 20_000)
    rng = random.Random(0)
    old = {f"old{n}": ("failed", [Failure(ERROR, stdout=rng.randbytes(1000).hex())]) for n in range(100)}
    lacking = {f"double{n}": FP64 for n in range(100)}
    made = history(old, old | lacking | {"new": ERROR, "rare": trace("OSError: rare")})
    assert len(made.texts) <= 20_000
    assert {"new", "rare", "old0", "double0"} <= tracebacks(made).keys()
    assert "old99" not in tracebacks(made)


@pytest.mark.parametrize("size", ["nan", "inf", "0.25"])
def test_a_difference_is_kept_as_it_was_written(size):
    made = history({"a": mismatch(size), "b": mismatch(0.1)})
    assert [each.difference for each in clusters_of(made, made.runs[0])] == [size]

"""Whole failures and job logs, each with its right answer."""

import re
from pathlib import Path

import pytest

from ci.diagnose.engine import Rules
from ci.diagnose.logscan import LogScan
from ci.model import Failure

RULES = Rules()


def cases(name):
    for case in Path(__file__).with_name(name).read_text(encoding="utf-8").split("\n@@ ")[1:]:
        head, _, body = case.partition("\n")
        title, labels, cause = (part.strip() for part in head.split("|", 2))
        yield pytest.param(body, labels.split(), cause, id=title)


def failure(body):
    text, *streams = re.split(r"(?m)^~~ (\w+)\r?\n", body)
    return Failure(text.strip("\r\n"), **dict(zip(streams[::2], streams[1::2], strict=True)))


def labels_of(found):
    return [found.category, *filter(None, ["machine" * found.machine, "poisons" * found.poisons, found.lacks])]


@pytest.mark.parametrize(("body", "labels", "cause"), list(cases("failures.txt")))
def test_failure(body, labels, cause):
    found = RULES.diagnose(failure(body))
    assert (labels_of(found), cause in found.cause) == (labels, True), found.cause
    assert (found.missing is not None) == (found.category == "import")
    assert RULES.diagnose(failure(body.replace("\n", "\r\n"))) == found


@pytest.mark.parametrize(("body", "labels", "cause"), list(cases("logs.txt")))
def test_log(body, labels, cause):
    whole, by_line = LogScan(RULES), LogScan(RULES)
    whole.feed(f"{body}\n".encode())
    for line in body.split("\n"):
        by_line.feed(f"{line}\n".encode())
    assert whole.failures() == by_line.failures()
    if labels == ["none"]:
        assert whole.failures() == []
    else:
        (found,) = map(RULES.diagnose, whole.failures())
        assert (labels_of(found), cause in found.cause) == (labels, True), found.cause

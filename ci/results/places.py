"""Finds where in a test a failure happened: the call, the subtest, PyTorch's sample input, or a child's test case."""

import functools
import re
import zlib
from collections.abc import Iterator

from msgspec.structs import replace

from ci.diagnose.extent import extent
from ci.diagnose.facts import difference
from ci.diagnose.signature import normalised
from ci.model import Diagnosis, FailedPlace, Failure, Frame
from ci.text.secrets import redact

CASE = "case "  # starts the label of a test that ran in a child process
TURN = "loop "  # and that of a turn of a plain loop
TEARDOWN = ("teardown",)  # the labels of a failure there
MAX_SAID = 12  # lines of a case's output that describe its failure

_SAMPLE = re.compile(r"Caused by ([a-z ]{0,40}input) at index (\d{1,9}): ?(.{0,2000})")
_ADDRESS = re.compile(r"0x[0-9a-fA-F]+")
_TEST_FILE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test)\.py$")
_GTEST_START = re.compile(r"\[ RUN      \] (\S{1,500})")
_GTEST_END = re.compile(r"\[(?:       OK |  SKIPPED |  (FAILED)  )\] (\S{1,500}\.[^\s,]{1,500})")
_GTEST_SKIPPED = re.compile(r"^\[(?:  SKIPPED| DISABLED) \] (\S{1,500}\.[^\s,]{1,500})", re.MULTILINE)
# How pytest's summary, unittest and ctest's summary name a test that failed.
_FAILED_CHILD = re.compile(
    r"(?:FAILED|ERROR) (\S{1,500}\.py(?:::\S{1,500}?(?:\[.{0,500}?\])?)?)(?: - (.*))?$"
    r"|(?:FAIL|ERROR): (test\w{0,300} \([\w.]{1,500}\).{0,200})$"
    r"|\d{1,6} - (\S{1,500}) \((?:Failed|SEGFAULT|Timeout|Subprocess aborted)\)"
)


def place_of(failure: Failure, diagnosis: Diagnosis, *, ends: bool) -> list[FailedPlace]:
    """The places of one failure. `ends` says that the runner could not go on after it."""
    died = diagnosis.category in ("crash", "timeout")
    calls = () if diagnosis.category == "timeout" else _calls(diagnosis.frames)  # a slow test is stopped anywhere
    signature, labels, sample = diagnosis.signature, failure.places, ""
    if found := "Caused by " in failure.text and _SAMPLE.search(failure.text):
        sample = f"{zlib.crc32(_ADDRESS.sub('', found[3]).encode(errors='replace')):x}"
        labels = labels or (f"{found[1]} {found[2]}",)
    elif labels and labels[0].startswith(TURN):
        sample = f"{zlib.crc32(diagnosis.cause.encode(errors='replace')):x}"
    if not labels and (cases := _failed_cases(failure, died)):
        whole = FailedPlace(signature, calls=calls, ends=died, died=died)
        return [
            replace(whole, labels=(CASE + name,), extent=extent(said, difference(said)), detail=_detail(said))
            for name, said in cases.items()
        ]
    if not labels and failure.phase in ("setup", "teardown"):
        labels = (failure.phase,)
    ends = ends or not (failure.places or (failure.phase == "teardown" and not died))
    return [FailedPlace(signature, labels or ("",), calls, diagnosis.extent, sample=sample, ends=ends, died=died)]


def skipped_cases(output: str) -> tuple[str, ...]:
    """The cases that a gtest program skipped, or has disabled."""
    names = (name.replace("DISABLED_", "") for name in _GTEST_SKIPPED.findall(output))
    return tuple(dict.fromkeys(CASE + redact(name) for name in names))


@functools.lru_cache(maxsize=4096)
def _calls(frames: tuple[Frame, ...]) -> tuple[Frame, ...]:
    """The frames of the test's own code."""
    return tuple(
        frame
        for frame in frames
        if (_TEST_FILE.search(frame.file) or frame.function.startswith("test")) and "torch/testing/" not in frame.file
    )


def _failed_cases(failure: Failure, died: bool) -> dict[str, list[str]]:
    """The tests that a child process reports as failed, each with what it said of it."""
    cases: dict[str, list[str]] = {}
    for text in (failure.text, failure.stdout, failure.stderr):
        if "FAIL" in text or "ERROR" in text or "[ RUN " in text:
            for name, said in _named_in(text, died):
                cases[redact(name)] = cases.get(redact(name)) or said
    return cases


def _named_in(text: str, died: bool) -> Iterator[tuple[str, list[str]]]:
    running, said = "", list[str]()
    for line in (line.removeprefix("E  ").strip() for line in text.splitlines()):
        if found := _GTEST_START.match(line):
            running, said = found[1], []
        elif found := _GTEST_END.match(line):
            if found[1]:
                yield found[2], said if found[2] == running else []
            running = ""
        elif running:
            said += [line] * (bool(line) and (bool(said) or "Failure" in line or "error:" in line))
        elif found := _FAILED_CHILD.match(line):
            yield found[1] or found[3] or found[4], [found[2]] if found[2] else []
    if running and died:
        yield running, []


def _detail(said: list[str]) -> str:
    """Stands for a case's error, as a signature does. A long one counts by its start and its number of checks."""
    checks = f" ({sum('Failure' in line for line in said)} checks)" * (len(said) > MAX_SAID)
    return " | ".join(normalised(line[:300]) for line in said[:MAX_SAID]) + checks

"""Logs that are long, cut, pasted or garbled."""

import random
import tracemalloc
from pathlib import Path

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ci.diagnose.engine import Rules
from ci.diagnose.logscan import LogScan
from ci.model import Failure

RULES = Rules()
END = b"##[error]Process completed with exit code 1.\n"
NOISE = b"[12/7412] Building CXX object c10/util/error.cpp.o\nsrc/a.h:1:1: warning: unused 'out of memory'\n" * 10_000
LINES = [
    line
    for name in ("failures.txt", "logs.txt")
    for line in Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
]


def scanned(*blocks):
    scan = LogScan(RULES)
    for block in blocks:
        scan.feed(block)
    return [RULES.diagnose(failure) for failure in scan.failures()]


def test_a_compile_error_is_found_megabytes_before_the_end():
    (found,) = scanned(NOISE, b"a.cpp:3:1: error: expected ';'\n", NOISE, NOISE, b"ninja: build stopped: x\n", END)
    assert found.cause == "a.cpp:3:1: error: expected ';'"


def test_a_traceback_far_from_the_end_keeps_its_frames():
    traceback = b'Traceback (most recent call last):\n  File "a.py", line 3, in f\n    g()\nKeyError: 1\n'
    (found,) = scanned(NOISE, traceback, NOISE, END)
    assert (found.cause, len(found.frames)) == ("KeyError: 1", 1)


@pytest.mark.parametrize(
    "fault",
    [
        b"curl: (6) Could not resolve host: example.org\n",
        b'Traceback (most recent call last):\n  File "a.py", line 3, in f\nOSError: No space left on device\n',
        b'Traceback (most recent call last):\n  File "a.py", line 3, in f\nImportError: libcuda\n',
    ],
)
@pytest.mark.parametrize("after", [NOISE, NOISE[:30_000].rpartition(b"\n")[0] + b"\n"], ids=["dropped", "kept"])
def test_a_machine_fault_that_the_job_outlived_is_not_its_cause(fault, after):
    (found,) = scanned(fault, after, END)
    assert (found.category, found.machine) == ("code", False)


def test_memory_does_not_grow_with_the_log():
    scan = LogScan(RULES)
    scan.feed(NOISE)
    tracemalloc.start()
    for block in range(6):
        scan.feed(b"".join(b"a.cpp:%d:%d: error: no\n" % (block, line) for line in range(300)) + NOISE)
    kept, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert kept < len(NOISE)


def test_a_pasted_list_gives_each_error_once_and_the_known_ones_first():
    pasted = """Failures on our runner:
      • AssertionError: RuntimeError not raised
      • AssertionError: "no such kernel" does not match "Required aspect fp64 is not supported on the device"
      • RuntimeError: Caught RuntimeError in DataLoader worker process 1.
      • RuntimeError: Required aspect fp64 is not supported on the device
    1. 200 cases got RuntimeError: FFT_INVALID_DESCRIPTOR VERBOSE=2 WITH_SLOW=1 pytest -k fft
    """
    found = scanned(pasted.encode())
    assert [each.rule for each in found] == ["no-fp64", "onemkl-fft", ""]
    assert found[1].cause == "RuntimeError: FFT_INVALID_DESCRIPTOR"


def test_the_distinct_errors_are_bounded():
    assert len(scanned(b"".join(b"- KeyError: 'k%d'\n" % n for n in range(500)))) == 50


def check(found):
    assert 0 < len(found.cause) <= 600 and 0 < len(found.signature) <= 400
    assert not found.machine or found.category in ("infra", "import")
    assert (found.missing is not None) == (found.category == "import")
    msgspec.json.encode(found)


def garbled(rng):
    start = rng.randrange(len(LINES))
    lines = LINES[start : start + rng.randrange(30)] + rng.choices(LINES, k=rng.randrange(6))
    for _ in range(rng.randrange(5) if lines else 0):
        at, cut = rng.randrange(len(lines)), rng.randrange(40)
        lines[at] = rng.choice([lines[at][cut:], lines[at][:cut], f"E   {lines[at]}", "", rng.choice(LINES), "\udc80"])
    return "\n".join(lines)


def test_garbled_output_always_has_a_diagnosis():
    rng = random.Random(1)
    for _ in range(600):
        text, stderr = garbled(rng), garbled(rng)
        check(RULES.diagnose(Failure(text, stderr, ended=rng.choice(["", "", "crash", "timeout"]))))
        for found in scanned(f"{text}\n".encode(errors="replace"), rng.choice([b"", END])):
            check(found)


@given(st.text(), st.binary())
def test_any_text_and_any_bytes(text, data):
    check(RULES.diagnose(Failure(text, stdout=text[::-1])))
    assert scanned(data + b"\n", END)

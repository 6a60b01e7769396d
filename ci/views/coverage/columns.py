"""Says what became of each test in the newest run, in the terms of the coverage coverage_."""

import re
from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from ci.config.dtypes import DTYPES, dtype_of
from ci.config.schema import Config
from ci.known.failures import KnownFailures
from ci.model import file_of
from ci.results.status import ABSENT, FAILED, FLAKY, NOT_RUN, PASSED, SKIPPED
from ci.state.model import History, RecordedRun, standing
from ci.triage.recorded import excuse_of

CoverageColumn = Literal["passed", "failed", "excused", "skipped", "lacking", "lost", "gone", "not_run", ""]
NO_DTYPE = "none"

_COLUMNS: dict[str, CoverageColumn] = {
    PASSED: "passed",
    FLAKY: "passed",
    FAILED: "failed",
    SKIPPED: "skipped",
    NOT_RUN: "not_run",
    ABSENT: "",
}
_WORST_FIRST: tuple[CoverageColumn, ...] = ("failed", "lost", "excused", "lacking", "not_run")
_WORDS = {dtype: dtype for dtype in DTYPES if dtype != "bool"} | {
    **dict.fromkeys(("half", "fp16", "f16"), "float16"),
    **dict.fromkeys(("bf16", "bfp16"), "bfloat16"),
    **dict.fromkeys(("float", "fp32", "f32"), "float32"),
    **dict.fromkeys(("double", "fp64", "f64"), "float64"),
    "i8": "int8",
}


def dtypes_of(tests: Sequence[str]) -> list[str]:
    """The dtype of each test. Where no id has one in PyTorch's way, as under ctest, words like `half` count."""
    found = list(map(dtype_of, tests))
    if any(found):
        return [dtype or NO_DTYPE for dtype in found]
    words = (re.findall("[a-z0-9]+", test.lower()) for test in tests)
    return [next((_WORDS[word] for word in each if word in _WORDS), NO_DTYPE) for each in words]


def columns_of(
    history: History, runs: Sequence[RecordedRun], base: RecordedRun | None, config: Config, known: KnownFailures | None
) -> tuple[list[CoverageColumn], dict[int, list[int]]]:
    """The column of each test in the last of `runs`, and the tests that each file which did not load stands for.

    The column is empty for a test that neither that run nor `base` has, and for a file that stands for tests.
    """
    run = runs[-1]
    columns = list(map(_COLUMNS.__getitem__, run.outcomes))
    for at, column in _failed(history, run, config, known).items():
        columns[at] = column
    absent = [found.start() for found in re.finditer(ABSENT, run.outcomes)]
    for at in absent:
        if base and base.outcomes[at] != ABSENT and not _is_unloaded_file(history.tests[at]):
            columns[at] = "gone" if run.whole else "not_run"
    behind = _behind_files(history, runs, absent)
    for file, members in behind.items():
        for at in members:
            columns[at] = "not_run" if columns[file] == "failed" else columns[file]
        if columns[file] != "failed":
            columns[file] = ""
    return columns, behind


def _failed(
    history: History, run: RecordedRun, config: Config, known: KnownFailures | None
) -> dict[int, CoverageColumn]:
    """A test that failed in several ways takes the worst of them."""
    platform = config.platforms.get(history.platform)
    ways: dict[int, set[CoverageColumn]] = defaultdict(set)
    for failure in run.failures:
        for at in standing(run, failure):
            if failure.category == "import":
                ways[at].add("lost")
            elif failure.machine:
                ways[at].add("not_run")
            elif failure.lacks and (platform is None or platform.declares_lack(failure.lacks)):
                ways[at].add("lacking")
            else:
                ways[at].add("excused" if excuse_of(history, run, failure, at, known) else "failed")
    return {at: min(each, key=_WORST_FIRST.index) for at, each in ways.items()}


def _is_unloaded_file(test: str) -> bool:
    """A file has a result of its own only while it is skipped whole or cannot be collected."""
    return test.endswith(".py") and "::" not in test


def _behind_files(history: History, runs: Sequence[RecordedRun], absent: Sequence[int]) -> dict[int, list[int]]:
    """For each file with a result of its own, the absent tests that it had when it last loaded."""
    by_file: dict[str, list[int]] = defaultdict(list)
    for at in absent:
        by_file[file_of(history.tests[at])].append(at)
    behind = {}
    for at, test in enumerate(history.tests if by_file else ()):
        if test in by_file and runs[-1].outcomes[at] != ABSENT:
            had = ([each for each in by_file[test] if run.outcomes[each] != ABSENT] for run in reversed(runs))
            behind[at] = next(filter(None, had), [])
    return {at: members for at, members in behind.items() if members}

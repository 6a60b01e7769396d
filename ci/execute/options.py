"""What a caller can choose about a run."""

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ci.diagnose.engine import Rules
from ci.execute.preload import Preloads
from ci.model import Diagnosis, Environment


@dataclass(frozen=True, kw_only=True)
class Options:
    """The callbacks may be called from any thread, one call at a time."""

    python: str = sys.executable
    rules: Rules = field(default_factory=Rules)
    resume: bool = False
    attempt: int = 1
    first: Sequence[str] = ()  # tests to run before the others
    # Whether the base or a known entry explains this failure of this test, so that it needs no retry.
    expected: Callable[[str, Diagnosis, Environment], bool] = field(default=lambda *_: False)
    # A reason not to run this test, or not to open this file.
    skip: Callable[[str, Environment], str | None] = field(default=lambda *_: None)
    isolate: Callable[[str], bool] = field(default=lambda _: False)  # run it in a process of its own, after the rest
    only_files: frozenset[str] | None = None  # the suite is just these files, relative to its root
    devices: Sequence[str] | None = None  # use only these device indices
    check_runner: bool = True
    describe: bool = True  # whether the run must record what is installed, which on a CPU takes a process of its own
    hurry: bool = False  # pytest's Python ends without taking its modules apart, as it does for listed tests
    record_operators: bool = False  # note the operators that each test calls
    progress: bool = False
    preloads: Preloads | None = None  # to fork from, where they are to outlast this run

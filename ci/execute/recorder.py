"""Builds the recorder of operators for the tests' Python, and gathers what it reports."""

import re
import subprocess
import sys
import threading
from collections.abc import Callable, Container, Iterable
from pathlib import Path

from ci.execute import standalone
from ci.model import ANY_OPERATOR, NOT_RECORDED

BUILD_SECONDS = 600

_SCRIPT = Path(standalone.__file__).with_name("xpu_ci_recorder.py")
_OPERATOR = re.compile(r"\w+::\w+", re.ASCII)  # The recorder also sees autograd's nodes and users' labels.


def build_recorder(python: str, warn: Callable[[str], None]) -> str:
    """The path of the library; or nothing, and a warning that says why."""
    if sys.platform != "linux":
        warn(f"{NOT_RECORDED}the recorder runs only on Linux")
        return ""
    try:
        done = subprocess.run(
            [python, str(_SCRIPT)], capture_output=True, errors="replace", timeout=BUILD_SECONDS, check=False
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        warn(f"{NOT_RECORDED}{error}")
        return ""
    last = (done.stderr if done.returncode else done.stdout).strip().rpartition("\n")[2]
    if done.returncode:
        warn(f"{NOT_RECORDED}{last[:300] or f'its build ended with {done.returncode}'}")
    return "" if done.returncode else last


class CallLog:
    """The operators of each test, over all its attempts. The workers' threads share it."""

    def __init__(self) -> None:
        self._of_test: dict[str, str] = {}
        self._lock = threading.Lock()

    def add(self, test: str, names: Iterable[str]) -> None:
        """Takes one attempt."""
        with self._lock:
            called = {*names, *self._of_test.get(test, "").split()}
            text = ANY_OPERATOR if ANY_OPERATOR in called else " ".join(sorted(filter(_OPERATOR.fullmatch, called)))
            self._of_test[test] = sys.intern(text)

    def by_operators(self, tests: Container[str]) -> dict[str, list[str]]:
        """As `Run.calls` holds them."""
        found: dict[str, list[str]] = {}
        for test, names in self._of_test.items():
            if test in tests:
                found.setdefault(names, []).append(test)
        return found

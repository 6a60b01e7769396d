"""What the benchmarks share: timing a command, and writing made-up results. Peak memory needs Linux."""

import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

CI = (sys.executable, "-m", "ci")
# The peer of everything that reads results: junitparser, only reading the files.
JUNITPARSER = (
    sys.executable,
    "-c",
    "import sys, junitparser as j\n"
    "for f in sys.argv[1:]: print(sum(len(c.result) for s in j.JUnitXml.fromfile(f) for c in s))",
)
# A child inherits its parent's peak memory, so a small process of its own starts the command.
_PEAK = (
    "import resource, subprocess, sys\n"
    "code = subprocess.call(sys.argv[1:])\n"
    "used = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
    "print(used.ru_utime + used.ru_stime, used.ru_maxrss, file=sys.stderr)\n"
    "sys.exit(code)"
)


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str
    cpu: float  # seconds


def measure(*command: object, cwd: Path, repeats: int = 1, codes: Iterable[int] = (0,)) -> Measured:
    """The quickest of `repeats` runs. An exit code that is not among `codes` ends the benchmark."""
    runs = []
    for _ in range(repeats):
        start = time.perf_counter()
        words = [sys.executable, "-S", "-c", _PEAK, *map(str, command)]
        done = subprocess.run(words, cwd=cwd, capture_output=True, text=True)
        if done.returncode not in codes:
            sys.exit(f"{command} exited with {done.returncode}:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
        cpu, kilobytes = map(float, done.stderr.split()[-2:])
        runs.append(Measured(time.perf_counter() - start, kilobytes / 1024, done.stdout, cpu))
    return min(runs)


def write_junit(path: Path, cases: Iterable[tuple]) -> Path:
    """A report as pytest writes it, from (`file.py::Class::name`, seconds, the failure's text or nothing).

    A fourth item is what the test printed.
    """
    with path.open("w", encoding="utf-8") as out:
        out.write('<?xml version="1.0" encoding="utf-8"?><testsuites><testsuite name="pytest">')
        for test, seconds, failure, *printed in cases:
            file, scope, name = test.split("::")
            body = f"<failure>{escape(failure)}</failure>" if failure else ""
            body += "".join(f"<system-err>{escape(text)}</system-err>" for text in printed if text)
            classname = f"{file.removesuffix('.py').replace('/', '.')}.{scope}"
            out.write(f'<testcase classname="{classname}" name="{name}" time="{seconds:.3f}">{body}</testcase>')
        out.write("</testsuite></testsuites>")
    return path

"""Measures what 1,000 known-failure entries add to a triage of 250,000 results, and to choosing a job's tests.

    python scripts/bench_known.py

Times are CPU times, the best of several alternating runs. It exits with 1 if the entries add 20% or more.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from ci.known.failures import KnownFailures
from ci.known.file import parse_known
from ci.model import Environment

TESTS, ENTRIES, FILES, LIMIT = 250_000, 1_000, 100, 0.20
EVERY = TESTS // ENTRIES
ERROR = "RuntimeError: FFT_INVALID_DESCRIPTOR"


def parts(n: int) -> tuple[str, str]:
    return f"test_part{n * FILES // TESTS}_xpu", f"test_out_op{n}_xpu_float32"


def write_report(path: Path) -> None:
    """Twice as many tests fail as there are entries."""
    failure = f'<failure message="{ERROR}">{ERROR}</failure>'
    cases = (
        '<testcase classname="{}.TestCommonXPU" name="{}" time="0.1">'.format(*parts(n))
        + failure * (n % (EVERY // 2) == 0)
        + "</testcase>\n"
        for n in range(TESTS)
    )
    path.write_text(f"<testsuite>\n{''.join(cases)}</testsuite>\n", encoding="utf-8")


def known_yaml() -> str:
    """Ids, globs within a file, globs over all files, and keywords, in equal parts. Half of them skip."""
    lines = ["version: 1", "entries:"]
    for at in range(ENTRIES):
        module, name = parts(at * EVERY)
        selections = [
            f"tests: {module}.py::TestCommonXPU::{name}",
            f"tests: {module}.py::*::{name.removesuffix('float32')}*",
            f"tests: '*{name}'",
            f"file: {module}.py\n    keywords: {name}",
        ]
        lines += [
            f"  - {selections[at % 4]}",
            f"    signature: '{ERROR}'",
            f"    skip: {at % 8 < 4}",
            f"    reason: The library rejects layout {at}",
            f"    issue: https://example.invalid/issues/{at}",
            "    expires: 2999-12-31",
        ]
    return "\n".join([*lines, ""])


def triage(folder: Path, config: str) -> tuple[float, Counter[str]]:
    """The CPU time of the real command, and the evidence that it gave."""
    command = [sys.executable, "-m", "ci", "triage", "head.xml", "--base", "head.xml", "--format", "json"]
    before = os.times()
    done = subprocess.run(
        [*command, "--changed-files", "changed.txt", "--config", config], cwd=folder, capture_output=True, check=True
    )
    after = os.times()
    seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return seconds, Counter(failure["evidence"] for failure in json.loads(done.stdout)["failures"])


def skipping() -> tuple[float, float, int]:
    """Seconds for each test to ask the index and to try every entry in turn, and how many tests are skipped."""
    known, environment = KnownFailures(parse_known(known_yaml().encode(), "known.yaml")), Environment()
    tests = ["{}.py::TestCommonXPU::{}".format(*parts(n)) for n in range(TESTS)]
    start = time.process_time()
    skipped = sum(known.skip(test, "cpu", "ops", environment) is not None for test in tests)
    middle, sample, skips = time.process_time(), tests[1::500], [each for each in known.entries if each.skip]
    for test in sample:
        any(entry.pattern.selects(test) for entry in skips)
    return (middle - start) / TESTS, (time.process_time() - middle) / len(sample), skipped


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--runs", type=int, default=5)
    runs = parser.parse_args().runs
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_report(folder / "head.xml")
        files = {"changed.txt": "src/Op.cpp", "plain.yaml": "", "with.yaml": "known: {file: entries.yaml}"}
        for name, text in (files | {"entries.yaml": known_yaml()}).items():
            (folder / name).write_text(text, encoding="utf-8")
        pairs = [(triage(folder, "plain.yaml"), triage(folder, "with.yaml")) for _ in range(runs)]
    (plain, _), (loaded, evidence) = (min(side, key=lambda run: run[0]) for side in zip(*pairs, strict=True))
    indexed, one_by_one, skipped = skipping()
    added = loaded / plain - 1
    print(f"triage: {plain:.2f} s without entries, {loaded:.2f} s with {ENTRIES:,}: {added:+.0%} (limit {LIMIT:.0%})")
    print(f"skip: {indexed * 1e6:.1f} µs a test, {one_by_one / indexed:.0f}x faster than trying each entry")
    right = evidence == {"known": ENTRIES, "base-fails": ENTRIES} and skipped == ENTRIES // 2
    print(f"answers: {'right' if right else f'WRONG: {evidence}, {skipped} skipped'}")
    return 0 if right and added < LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())

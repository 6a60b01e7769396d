"""Times one job of `ci run` beside bare pytest, on tests that each sleep for 10 ms. The target is a ratio of 1.05."""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

TARGET = 1.05
PER_FILE = 500
CONFIG = "platforms:\n  cpu: {runs-on: [here]}\nsuites:\n  bench: {root: suite, paths: [.], shards: 1}\n"


def write_suite(folder: Path, tests: int) -> None:
    (folder / "suite").mkdir()
    (folder / "ci.yaml").write_text(CONFIG)
    for first in range(0, tests, PER_FILE):
        body = "".join(f"def test_{n}():\n    time.sleep(0.01)\n" for n in range(first, min(first + PER_FILE, tests)))
        (folder / "suite" / f"test_{first}.py").write_text(f"import time\n{body}")


def timed(command: list[str], cwd: Path) -> tuple[float, float]:
    """Wall seconds, and the CPU seconds of the whole process tree (0 on Windows)."""
    started, before = time.perf_counter(), sum(os.times()[2:4])
    subprocess.run([sys.executable, "-m", *command], cwd=cwd, check=True, capture_output=True)
    return time.perf_counter() - started, sum(os.times()[2:4]) - before


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=10_000)
    parser.add_argument("--rounds", type=int, default=1, help="each times both, and they take turns to go first")
    args = parser.parse_args()
    os.environ.pop("PYTEST_ADDOPTS", None)
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Plugins would slow both, and so hide the overhead.
    ratios = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_suite(folder, args.tests)
        timed(["ci", "matrix", "render", "--config", "ci.yaml", "--plan-out", "plan.json"], folder)
        timed(["pytest", "--collect-only"], folder / "suite")  # Neither side pays for compiling the tests.
        sides = {
            "pytest": (["pytest", "-q"], folder / "suite"),
            "ci run": (["ci", "run", "--plan", "plan.json", "--job", "cpu.bench.other.1", "--out", "out"], folder),
        }
        for number in range(args.rounds):
            times = {side: timed(*sides[side]) for side in sorted(sides, reverse=number % 2 == 0)}
            results = json.loads((folder / "out" / "results.json").read_bytes())["run"]["results"]
            if (passed := sum(result["outcome"] == "passed" for result in results)) != args.tests:
                sys.exit(f"only {passed} of {args.tests} tests passed")
            for side, (wall, cpu) in times.items():
                print(f"{side}: {wall:.1f} s wall, {cpu:.1f} s CPU")
            ratios.append(times["ci run"][0] / times["pytest"][0])
    ratio = statistics.median(ratios)
    print(f"{args.tests:,} tests: ci run takes {ratio:.3f} times the wall time of pytest (target {TARGET})")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main())

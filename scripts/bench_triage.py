"""A whole triage against a base of the same size, beside junitparser only reading the two files."""

import json
import random
import sys
import tempfile
from collections import Counter
from pathlib import Path

from _measure import CI, JUNITPARSER, measure, write_junit

DTYPES = ("float16", "bfloat16", "float32", "float64", "complex64", "int64")
CONFIG = """\
platforms: {arc: {runs-on: arc, device: xpu, lacks: [fp64]}}
dtypes: {half: [float16, bfloat16], double: [float64, complex128]}
suites: {ops: {root: .}}
"""
FAILURE = """\
Traceback (most recent call last):
  File "/ci/pytorch/test/test_ops.py", line {line}, in test_out
    actual = op(sample.input, *sample.args)
AssertionError: Tensor-likes are not close!

Mismatched elements: {line} / 4000
Greatest absolute difference: {size} at index ({line},) (up to 1e-05 allowed)"""


def cases(count: int, seed: int, broken: int = -1):
    """One test in 125 fails, each with other numbers, as the test `broken` does."""
    rng = random.Random(seed)
    for n in range(count):
        test = f"test/xpu/test_{n * 130 // count}_xpu.py::TestCommonXPU::test_out_op{n}_xpu_{DTYPES[n % 6]}"
        fails = n % 125 == 0 or n == broken
        yield test, rng.random(), FAILURE.format(line=rng.randrange(999), size=rng.uniform(1, 2)) if fails else ""


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "changed.txt").write_text("src/Op.cpp\n")
        (folder / "ci.yaml").write_text(CONFIG)
        seconds = {}
        for count in 25_000, 250_000:
            head, base = (
                write_junit(folder / "head.xml", cases(count, 1, 7)),
                write_junit(folder / "base.xml", cases(count, 2)),
            )
            triage = *CI, "triage", head, "--base", base, "--changed-files", "changed.txt", "--format", "json"
            commands = [(*JUNITPARSER, head, base), triage, (*triage, "--config", "ci.yaml")]
            # They take turns, so that a slow spell of the machine falls on all of them.
            rounds = [[measure(*command, cwd=folder, codes=[0, 1]) for command in commands] for _ in range(5)]
            peer, *own = map(min, zip(*rounds, strict=True))
            for label, ours in zip(["no configuration", "dtype groups"], own, strict=True):
                verdicts = Counter(failure["verdict"] for failure in json.loads(ours.output)["failures"])
                if verdicts != {"regression": 1, "unrelated": count // 125}:
                    sys.exit(f"wrong verdicts: {verdicts}")
                seconds[count] = ours.seconds
                print(
                    f"{count:,} results, {label}: {ours.seconds:.2f} s, "
                    f"{ours.seconds / peer.seconds:.2f}x junitparser; "
                    f"{ours.megabytes:.0f} MB against {peer.megabytes:.0f}"
                )
        print(f"ten times the results take {seconds[250_000] / seconds[25_000]:.1f} times as long")


if __name__ == "__main__":
    main()

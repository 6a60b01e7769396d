"""A whole triage against a base of the same size, beside junitparser only reading the two files.

python scripts/bench_triage.py [results] [failures] [outputs]     # all three by default
"""

import json
import random
import sys
import tempfile
from collections import Counter
from collections.abc import Iterable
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

FRAMES = "".join(
    f'  File "/venv/site-packages/torch/testing/_internal/common_utils.py", line {line}, in wrapper\n'
    "    return fn(*args, **kwargs)\n"
    for line in (426, 1143, 1215, 3155)
)
WRAPPED = f"""\
{{error}}

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
{FRAMES}Exception: Caused by sample input at index {{index}}: SampleInput(input=Tensor[size=({{size}}, 5)], args=())

To execute this test, run the following from the base repo dir:
    PYTORCH_OPINFO_SAMPLE_INPUT_INDEX={{index}} python test/test_ops.py TestCommonXPU.{{name}}"""
DRIVER = "RuntimeError: UR backend failed. UR backend returns:2147483646 (UR_RESULT_ERROR_UNKNOWN)"


def cases(count: int, seed: int, broken: int = -1):
    """One test in 125 fails, each with other numbers, as the test `broken` does."""
    rng = random.Random(seed)
    for n in range(count):
        test = f"test/xpu/test_{n * 130 // count}_xpu.py::TestCommonXPU::test_out_op{n}_xpu_{DTYPES[n % 6]}"
        fails = n % 125 == 0 or n == broken
        yield test, rng.random(), FAILURE.format(line=rng.randrange(500, 999), size=rng.uniform(1, 2)) if fails else ""


def broken(count: int, output: int = 0):
    """As with a broken driver, every test fails: at one of 1,000 lines, with its error or with numbers of its own."""
    rng = random.Random(3)
    for n, (test, seconds, _) in enumerate(cases(count, 1)):
        error = FAILURE.format(line=n % 1000, size=rng.uniform(1, 2))
        error = error if n % 2 else error.partition("AssertionError")[0] + DRIVER
        text = WRAPPED.format(error=error, index=n % 9, size=n, name=test.rpartition("::")[2])
        yield test, seconds, text, f"{n}: warning: the kernel spills registers\n" * (output // 40)


def compare(label: str, head: Iterable, base: Iterable, verdicts: dict[str, int], *options: str, rounds: int) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "changed.txt").write_text("src/Op.cpp\n")
        (folder / "groups.yaml").write_text(CONFIG)
        files = write_junit(folder / "head.xml", head), write_junit(folder / "base.xml", base)
        size = sum(file.stat().st_size for file in files) / 2**20
        triage = *CI, "triage", files[0], "--base", files[1], "--changed-files", "changed.txt", "--format", "json"
        commands = (*JUNITPARSER, *files), (*triage, *options)
        # They take turns, so that a slow spell of the machine falls on both.
        runs = [[measure(*command, cwd=folder, codes=[0, 1]) for command in commands] for _ in range(rounds)]
    peer, ours = (min(each, key=lambda run: run.cpu) for each in zip(*runs, strict=True))
    if (found := Counter(failure["verdict"] for failure in json.loads(ours.output)["failures"])) != verdicts:
        sys.exit(f"wrong verdicts: {found}")
    print(
        f"{label} ({size:.0f} MB): {ours.cpu:.2f} CPU seconds, {ours.cpu / peer.cpu:.2f}x junitparser; "
        f"{ours.megabytes:.0f} MB against {peer.megabytes:.0f}"
    )


def main() -> None:
    parts = sys.argv[1:] or ["results", "failures", "outputs"]
    if "results" in parts:
        for count, options in (25_000, ()), (250_000, ()), (250_000, ("--config", "groups.yaml")):
            label = f"{count:,} results" + " in dtype groups" * bool(options)
            verdicts = {"regression": 1, "unrelated": count // 125}
            compare(label, cases(count, 1, 7), cases(count, 2), verdicts, *options, rounds=3)
    for part, count, output in ("failures", 100_000, 0), ("outputs", 3000, 100_000):
        if part in parts:
            passes = ((test, seconds, "") for test, seconds, _ in cases(count, 2))
            label = f"{count:,} failures" + f" that print {output // 1000} kB each" * bool(output)
            compare(label, broken(count, output), passes, {"regression": count}, rounds=1)


if __name__ == "__main__":
    main()

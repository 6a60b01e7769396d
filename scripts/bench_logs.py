"""Measures the scan of job logs beside a loop of Python's `re` over the shipped rules. Exits with 1 on a miss.

python scripts/bench_logs.py [MEGABYTES]     # 1024 by default; Linux or macOS
"""

import json
import random
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from ci.diagnose.engine import Rules
from ci.diagnose.logscan import LogScan
from ci.diagnose.rule import expression, shipped
from ci.model import Failure

LEAST_SPEEDUP, MOST_MB, MOST_GROWTH = 10, 150, 12
STAMP = "2026-01-15T19:45:01.9754832Z "
CAUSE = "src/Loss.cpp:143:11: error: unused variable 'numel' [-Werror=unused-variable]"
END = "ninja: build stopped: subcommand failed.\n##[error]Process completed with exit code 1.\n"
LINES = {
    "[{0}/7412] Building CXX object caffe2/CMakeFiles/torch_xpu.dir/aten/src/ATen/Op{0}.cpp.o": 700,
    "src/Op{0}.cpp:{0}:9: warning: unused parameter 'error_code' [-Wunused-parameter]": 100,
    '  {0} |   TORCH_CHECK(ok, "could not read the device\'s timeout");': 100,
    "MIOpen(HIP): Info [FindConvolution] workspace = {0}, stream: 0x{0:x}": 98,
    "WARNING: Retrying after 'Temporary failure in name resolution': /simple/p{0}/": 1,
    "Could not import plugin{0}: ModuleNotFoundError: No module named 'plugin{0}'. Continuing.": 1,
}
TRACEBACK = """\
Traceback (most recent call last):
  File "/w/test/test_ops.py", line 812, in test_compare_cpu
    actual = op(sample.input, *sample.args)
RuntimeError: Required aspect fp64 is not supported on the device

The above exception was the direct cause of the following exception:

Traceback (most recent call last):
  File "/v/site-packages/torch/testing/_internal/common_device_type.py", line 1156, in test_wrapper
    raise e_tracked from e
Exception: Caused by sample input at index 3: SampleInput(input=Tensor[size=({0}, 5)])"""


def megabyte(seed: int) -> str:
    rng = random.Random(seed)
    lines = (line.format(rng.randrange(10**5)) for line in rng.choices(list(LINES), list(LINES.values()), k=14_000))
    return "\n".join(lines)[: 2**20].rpartition("\n")[0] + "\n"


def peer_seconds_per_megabyte(text: str) -> float:
    """The quicker of two loops: each rule over each line, and each rule over the whole text."""
    patterns = [re.compile(portable(rule.pattern), re.MULTILINE) for rule in shipped()]
    sample, times = text[: 2**18], []
    for pieces in (sample.splitlines(), [sample]):
        start = time.process_time()
        for piece in pieces:
            for pattern in patterns:
                pattern.findall(piece)
        times.append(time.process_time() - start)
    return min(times) * 2**20 / len(sample)


def portable(pattern: str) -> str:
    """Python's `re` takes `(?i)` only at the start of a whole pattern."""
    return expression(pattern).decode().replace("(?:(?i)", "(?i:")


def scan_seconds(blocks: list[bytes], megabytes: int) -> float:
    start = time.process_time()
    rules = Rules()
    scan = LogScan(rules)
    scan.feed(f"{CAUSE}\n".encode())
    for at in range(megabytes):
        scan.feed(blocks[at % len(blocks)])
    scan.feed(END.encode())
    assert rules.diagnose(scan.failures()[0]).cause == CAUSE
    return time.process_time() - start


def command(texts: list[str], megabytes: int, folder: Path) -> tuple[float, float]:
    """CPU seconds and peak MB of `ci classify` on a log of that size, with its timestamps."""
    path = folder / "job.log"
    stamped = [STAMP + text[:-1].replace("\n", f"\n{STAMP}") + "\n" for text in texts]
    with path.open("w", encoding="utf-8") as log:
        log.write(f"{STAMP}{CAUSE}\n")
        for at in range(round(megabytes * 2**20 / len(stamped[0]))):
            log.write(stamped[at % len(stamped)])
        log.write(END)
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    answer = subprocess.check_output([sys.executable, "-m", "ci", "classify", path, "--format", "json"], cwd=folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    assert json.loads(answer)["cause"] == CAUSE
    peak = after.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime, peak


def diagnosis_microseconds() -> float:
    rules, failures = Rules(), [Failure(TRACEBACK.format(n)) for n in range(5000)]
    rules.diagnose(failures[0])
    start = time.process_time()
    assert all(rules.diagnose(failure).lacks == "fp64" for failure in failures)
    return (time.process_time() - start) / len(failures) * 1e6


def main() -> int:
    size = int(sys.argv[1]) if sys.argv[1:] else 1024
    texts = [megabyte(seed) for seed in range(8)]
    with tempfile.TemporaryDirectory() as folder:
        (tenth, _), (whole, peak) = (command(texts, megabytes, Path(folder)) for megabytes in (size // 10, size))
    blocks = [text.encode() for text in texts]
    small, large = scan_seconds(blocks, size // 10), scan_seconds(blocks, size)
    peer = peer_seconds_per_megabyte(texts[0]) * size
    print(f"loop of re over {len(shipped())} rules: {size / peer:.2f} MB/s (on a sample)")
    print(
        f"scan alone:  {size / large:.0f} MB/s, {peer / large:.0f}x; ten times the input: {large / small:.1f}x the time"
    )
    print(
        f"ci classify: {size / whole:.0f} MB/s, {peer / whole:.0f}x; ten times the input: {whole / tenth:.1f}x the time"
    )
    print(f"peak memory on {size} MB: {peak:.0f} MB")
    print(f"one diagnosis, not cached: {diagnosis_microseconds():.0f} microseconds")
    return int(peer / whole < LEAST_SPEEDUP or peak > MOST_MB or max(large / small, whole / tenth) > MOST_GROWTH)


if __name__ == "__main__":
    sys.exit(main())

"""Runs upstream PyTorch's own test files under `ci run` and under a plain `pytest FILE` each, and compares the two.

    python scripts/bench_upstream.py PYTORCH/test --python EXE [--shards N] [FILE...]

The outcomes must be the same, in one job and in shards, and the one job may take at most 1.05 times as long. It
runs at the same time as plain pytest, so that both meet the same load. POSIX only.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

TARGET = 1.05
FILES = """
    nn/test_dropout nn/test_lazy_modules nn/test_module_hooks nn/test_packed_sequence nn/test_pruning
    test_comparison_utils test_complex test_function_schema test_functional_optim test_indexing test_maskedtensor
    test_namedtensor test_native_functions test_numpy_interop test_per_overload_api test_pytree
    test_scatter_gather_ops test_segment_reductions test_shape_ops test_subclass test_tensor_creation_ops
    test_type_info test_type_promotion test_view_ops torch_np/numpy_tests/core/test_numeric torch_np/test_basic
    torch_np/test_reductions torch_np/test_ufuncs_basic
"""


def timed(command: list[str], cwd: Path) -> tuple[float, float]:
    """Wall seconds, and the CPU seconds of the whole process tree."""
    started = time.perf_counter()
    with subprocess.Popen(command, cwd=cwd, stdout=subprocess.DEVNULL) as process:
        usage = os.wait4(process.pid, 0)[2]
    return time.perf_counter() - started, usage.ru_utime + usage.ru_stime


def outcomes(reports: list[Path]) -> dict[str, str]:
    found: dict[str, str] = {}
    for report in reports:
        own: dict[str, str] = {}
        for case in ElementTree.parse(report).iter("testcase"):
            test, tags = f"{case.get('classname')}.{case.get('name')}", {child.tag for child in case}
            failed = tags & {"failure", "error", "flakyFailure"} or own.get(test) == "failed"
            own[test] = "failed" if failed else "skipped" if "skipped" in tags else "passed"
        found |= {test: "run twice" if test in found else outcome for test, outcome in own.items()}
    return found


def plain(root: Path, python: str, files: list[str], out: Path) -> tuple[dict[str, str], list[tuple[float, float]]]:
    reports = [out / f"{number}.xml" for number in range(len(files))]
    pytest = [python, str(Path(python).with_name("pytest")), "-q", f"--rootdir={root}", "-p", "no:cacheprovider"]
    times = [timed([*pytest, file, f"--junitxml={report}"], root) for file, report in zip(files, reports, strict=True)]
    return outcomes(reports), times


def jobs(
    root: Path, python: str, files: list[str], out: Path, shards: int
) -> tuple[dict[str, str], list[tuple[float, float]]]:
    """Only the first run is recorded, so a later one is planned from its durations."""
    suite = {"root": str(root), "paths": files, "shards": shards, "retries": 0}
    (out / "ci.yaml").write_text(json.dumps({"platforms": {"cpu": {"runs-on": ["a"]}}, "suites": {"up": suite}}))
    ci, state = [sys.executable, "-m", "ci"], ["--config=ci.yaml", "--state=state"]
    recorded = (out / "state").exists()
    timed([*ci, "matrix", "render", "--plan-out=plan.json", *state[: 1 + recorded]], out)
    names = [f"cpu.up.other.{shard}" for shard in range(1, shards + 1)]
    run = [*ci, "run", "--plan=plan.json", "--config=ci.yaml", f"--python={python}", "--no-progress"]
    with ThreadPoolExecutor(shards) as pool:
        times = list(pool.map(lambda name: timed([*run, f"--job={name}", f"--out={name}"], out), names))
    if not recorded:
        timed([*ci, "record", *names, *state, f"--commit={'a' * 40}"], out)
    return outcomes([out / name / "junit.xml" for name in names]), times


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="upstream's test folder")
    parser.add_argument("files", nargs="*", default=[f"{name}.py" for name in FILES.split()])
    parser.add_argument("--python", required=True, help="one that holds the PyTorch of those tests")
    parser.add_argument("--shards", type=int, default=4)
    args = parser.parse_args()
    given = args.root.resolve(), args.python, args.files
    with tempfile.TemporaryDirectory() as name, ThreadPoolExecutor() as pool:
        timed([args.python, "-c", "import torch.testing._internal.common_methods_invocations"], Path(name))  # warms up
        beside = pool.submit(plain, *given, Path(name))
        ours = {1: jobs(*given, Path(name), 1)}
        wanted, peer = beside.result()
        ours[args.shards] = jobs(*given, Path(name), args.shards)
    wall, cpu = map(sum, zip(*peer, strict=True))
    failed = sum(outcome == "failed" for outcome in wanted.values())
    print(f"pytest: {len(args.files)} files, {len(wanted):,} tests, {failed} failed; {wall:.0f} s, {cpu:.0f} s CPU")
    wrong = 0
    for shards, (found, times) in ours.items():
        differing = sorted(test for test in wanted | found if wanted.get(test) != found.get(test))
        own_wall, own_cpu = map(sum, zip(*times, strict=True))
        ratios = f"{own_wall / wall:.2f} times the wall time, " * (shards == 1) + f"{own_cpu / cpu:.2f} times the CPU"
        print(f"{shards} shards: {len(differing)} outcomes differ; {ratios}")
        print("".join(f"  {test}: {found.get(test)}, not {wanted.get(test)}\n" for test in differing[:20]), end="")
        wrong += len(differing)
    return int(wrong > 0 or ours[1][1][0][0] > TARGET * wall)


if __name__ == "__main__":
    sys.exit(main())

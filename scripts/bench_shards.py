"""Shards beside pytest-split and pytest-shard: `bench_shards.py [balance] [example] [memory]`, or all three."""

import json
import random
import shutil
import sys
import tempfile
from collections import Counter, defaultdict, namedtuple
from pathlib import Path

from _measure import CI, measure, write_junit
from pytest_shard.pytest_shard import sha256hash
from pytest_split.algorithms import Algorithms

from ci.model import file_of
from ci.plan.model import read_plan
from ci.plan.route import Router

EXAMPLES = Path(__file__).resolve().parent.parent / "examples"
DTYPES = ("float16", "bfloat16", "float32", "float64", "complex64", "int64")
NO_TESTS = 5  # the exit code of pytest, for a shard that gets none
Item = namedtuple("Item", "nodeid")


def made_up(count: int) -> dict[str, float]:
    """Seeded durations with a long tail, in 64 files of very unequal size. An operator is slow in all its dtypes."""
    rng = random.Random(0)
    files = rng.choices(range(64), [1 / (n + 2) for n in range(64)], k=count // len(DTYPES) + 1)
    tests = {}
    for n, file in enumerate(sorted(files)):
        usual = rng.lognormvariate(-4, 1.8)
        for dtype in DTYPES:
            tests[f"test_{file}.py::TestXPU::test_op{n}_xpu_{dtype}"] = round(usual * rng.uniform(0.5, 2) + 0.001, 3)
    return dict(list(tests.items())[:count])


def configure(folder: Path, shards: int, root: object = ".", platforms: str = "a", more: str = "") -> None:
    listed = ", ".join(f"{name}: {{runs-on: {name}}}" for name in platforms)
    (folder / "ci.yaml").write_text(
        f"platforms: {{{listed}}}\nsuites: {{ops: {{root: {root}, shards: {shards}}}}}\n{more}"
    )


def record(folder: Path, results: Path, platform: str = "a") -> None:
    flags = "--config", "ci.yaml", "--state", "state", "--commit", "a" * 40, "--platform", platform
    measure(*CI, "record", results, *flags, cwd=folder)


def render(folder: Path):
    return measure(*CI, "matrix", "render", "--config=ci.yaml", "--state=state", "--plan-out=plan.json", cwd=folder)


def slowest(placed: dict[str, object], seconds: dict[str, float], shards: int) -> float:
    """The slowest shard, as a multiple of the lower bound."""
    loads = Counter()
    for test, shard in placed.items():
        loads[shard] += seconds[test]
    return max(loads.values()) / max(sum(seconds.values()) / shards, max(seconds.values()))


def balance(folder: Path) -> None:
    """The second run is simulated: each test varies by about 30%, and each file as a whole by about 5%."""
    first, rng = made_up(100_000), random.Random(1)
    drift = defaultdict(lambda: rng.lognormvariate(0, 0.05))
    second = {test: cost * rng.lognormvariate(0, 0.3) * drift[file_of(test)] for test, cost in first.items()}
    configure(folder, 1)
    record(folder, write_junit(folder / "main.xml", ((test, cost, "") for test, cost in first.items())))
    print("| shards | planner | slowest / bound | on a second run | files a shard |\n|---|---|---|---|---|")
    for shards in 8, 32, 128:
        configure(folder, shards)
        render(folder)
        router = Router(read_plan(folder / "plan.json"), "a", "ops")
        plans = {"xpu-ci": {test: router.job_of(test) for test in first}}
        for algorithm in Algorithms:
            groups = algorithm.value(shards, list(map(Item, first)), first)
            plans[f"pytest-split, {algorithm.name}"] = {
                item.nodeid: n for n, group in enumerate(groups) for item in group.selected
            }
        plans["pytest-shard"] = {test: sha256hash(test) % shards for test in first}
        for name, placed in plans.items():
            files = len({(shard, file_of(test)) for test, shard in placed.items()}) / shards
            scores = " | ".join(f"{slowest(placed, run, shards):.3f}" for run in (first, second))
            print(f"| {shards} | {name} | {scores} | {files:.1f} |")


def example(folder: Path) -> None:
    """Each tool records one run of the example suite, and then its 8 shards run one after another."""
    shutil.copytree(EXAMPLES, folder / "examples")
    root = folder / "examples/ops"
    configure(folder, 8, root)
    measure(*CI, "check", "--config=ci.yaml", "--out=main", "--jobs=1", cwd=folder)
    record(folder, folder / "main")
    jobs = [job["id"] for job in json.loads(render(folder).output)["include"]]
    pytest = sys.executable, "-m", "pytest", "-q"
    measure(*pytest, "--store-durations", cwd=root)
    split = *pytest, "--splits=8", "--splitting-algorithm"
    shards = {
        "xpu-ci": [((*CI, "run", "--plan=plan.json", f"--job={job}", f"--out={job}"), folder) for job in jobs],
        **{
            f"pytest-split, {name}": [((*split, name, f"--group={n + 1}"), root) for n in range(8)]
            for name in Algorithms.names()
        },
        "pytest-shard": [((*pytest, "--num-shards=8", f"--shard-id={n}"), root) for n in range(8)],
    }
    seconds = defaultdict(list)
    for n in range(8):
        for name, commands in shards.items():
            seconds[name].append(measure(*commands[n][0], cwd=commands[n][1], codes=(0, NO_TESTS)).seconds)
    print("| tool | all shards | the slowest |\n|---|---|---|")
    for name, each in seconds.items():
        print(f"| {name} | {sum(each):.1f} s | {max(each):.1f} s |")


def memory(folder: Path) -> None:
    configure(folder, 8, platforms="abc", more="dtypes: {half: [float16, bfloat16], double: [float64]}")
    results = write_junit(folder / "main.xml", ((test, cost, "") for test, cost in made_up(250_000).items()))
    for platform in "abc":
        record(folder, results, platform)
    planned = render(folder)
    print(f"planning 250,000 tests for 3 platforms: {planned.seconds:.1f} s, {planned.megabytes:.0f} MB")


if __name__ == "__main__":
    parts = {"balance": balance, "example": example, "memory": memory}
    for part in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))

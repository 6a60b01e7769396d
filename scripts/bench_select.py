"""Plants faults in PyTorch's CPU kernels, and measures what the selection holds and how soon its verdict comes.

Usage: bench_select.py PYTORCH_SOURCE PYTHON WORK [FAULTS]

PYTHON has the wheel of that source, pytest and pip. Linux on x86-64 only. It goes on from what WORK holds, and exits
with 1 if a target is missed. docs/benchmarks.md gives the method.
"""

import contextlib
import json
import os
import random
import re
import resource
import shutil
import statistics
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

KERNELS = "aten/src/ATen/native/cpu"
MOST_SHARE, MOST_OVERHEAD = 0.1, 1.15

# Upstream's tests, imported as intel/torch-xpu-ops imports them.
WRAPPER = """\
from unittest import mock
from torch.testing._internal import common_device_type
from torch.testing._internal.common_utils import TestCase

with mock.patch.object(common_device_type, "instantiate_device_type_tests"):
    from {module} import {name} as Upstream
others = {{key: value for key, value in vars(Upstream).items() if not key.startswith(("test", "__"))}}
{name} = type("{name}", (TestCase,), others | {{key: vars(Upstream)[key] for key in {tests}}})
del Upstream, TestCase
common_device_type.instantiate_device_type_tests({name}, globals(), only_for="cpu")
"""
SUITE = {
    "test_operators.py": WRAPPER.format(module="test_ops", name="TestCommon", tests=["test_noncontiguous_samples"]),
    "test_layers.py": WRAPPER.format(module="test_modules", name="TestModule", tests=["test_forward"]),
}
# PyTorch cannot be rebuilt for each fault, so a hook takes the kernel's place in its dispatch stub.
HOOKS = """\
#include <stdexcept>
#include <utility>
using Kernel = void (*)(long, long, long, long, long, long, double, double, double);
extern "C" { Kernel kernels[512], hooks[512]; char ran[512], broken[512]; }
template <int N> void hook(long a, long b, long c, long d, long e, long f, double x, double y, double z) {
  ran[N] = 1;
  if (broken[N]) throw std::runtime_error("planted fault");
  kernels[N](a, b, c, d, e, f, x, y, z);
}
template <int... N> int fill(std::integer_sequence<int, N...>) { return ((hooks[N] = hook<N>), ..., 0); }
static int filled = fill(std::make_integer_sequence<int, 512>());
"""
CONFTEST = """\
import ctypes, json, os, pathlib, pytest, torch

WORK = pathlib.Path(os.environ["WORK"])
STUBS = json.loads((WORK / "stubs.json").read_text())
library = ctypes.CDLL(str(pathlib.Path(torch.__file__).parent / "lib/libtorch_cpu.so"))
planted = ctypes.CDLL(str(WORK / "hooks.so"))
kernels, hooks = ((ctypes.c_void_p * 512).in_dll(planted, name) for name in ("kernels", "hooks"))
ran, broken = ((ctypes.c_bool * 512).in_dll(planted, name) for name in ("ran", "broken"))
for n, (stub, about) in enumerate(STUBS.items()):
    kernels[n] = ctypes.c_void_p.in_dll(library, about["kernel"]).value
    ctypes.c_void_p.in_dll(library, f"_ZN2at6native{len(stub)}{stub}E").value = hooks[n]

@pytest.fixture(autouse=True)
def fault(request):
    for n, stub in enumerate(STUBS):
        ran[n], broken[n] = False, stub == os.environ.get("FAULT")
    yield
    if os.environ.get("LOG"):
        with open(os.environ["LOG"], "a") as log:
            test = request.node.nodeid.rpartition("/")[2]
            print(json.dumps([test, [stub for n, stub in enumerate(STUBS) if ran[n]]]), file=log)
"""
CONFIG = """\
platforms: {cpu: {runs-on: here}}
suites:
  ops: {root: ../test, preload: [torch.testing._internal.common_methods_invocations]}
only-selected: true
"""


class Bench:
    def __init__(self, source: Path, python: str, work: Path) -> None:
        self.source, self.python, self.work, self.repo = source, python, work, work / "repo"
        self.env = os.environ | {"WORK": str(work), "PYTHONPATH": str(source / "test"), "OMP_NUM_THREADS": "1"}
        self.env["PYTHONDONTWRITEBYTECODE"] = "1"

    def kept(self, name: str, make: Callable[[], Any]) -> Any:
        path = self.work / f"{name}.json"
        if not path.exists():
            path.write_text(json.dumps(make()))
        return json.loads(path.read_text())

    def run(self, *command: object, **env: str) -> tuple[str, float]:
        """What a command prints, and the CPU seconds of all its processes."""
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        done = subprocess.run(
            [*map(str, command)], cwd=self.repo, env=self.env | env, stdout=subprocess.PIPE, text=True, check=False
        )
        return done.stdout, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before

    def ci(self, *args: object, **env: str) -> tuple[str, float]:
        return self.run(sys.executable, "-m", "ci", *args, **env)

    def set_up(self) -> dict[str, dict[str, str]]:
        """Makes a repository of upstream's kernels, and returns the stubs that take a `TensorIterator`."""
        shutil.copytree(self.source / KERNELS, self.repo / "src/ATen/native/cpu", dirs_exist_ok=True)
        files = {f"test/{name}": text for name, text in {**SUITE, "conftest.py": CONFTEST}.items()}
        for name, text in {**files, "matrix/ci.yaml": CONFIG, "../hooks.cpp": HOOKS}.items():
            (self.repo / name).parent.mkdir(exist_ok=True)
            (self.repo / name).write_text(text)
        self.run("c++", "-std=c++17", "-O1", "-shared", "-fPIC", "../hooks.cpp", "-o", "../hooks.so")
        for command in "init -q -b main", "add .", "-c user.name=a -c user.email=a@example.com commit -qm kernels":
            self.run("git", *command.split())
        torch = Path(self.run(self.python, "-c", "import torch; print(torch.__file__)")[0].strip()).parent
        symbols = self.run("nm", "-D", "--defined-only", torch / "lib/libtorch_cpu.so")[0]
        pointers = re.findall(r" (\w*DispatchStubIPFvRNS_\d+TensorIterator\w*E4AVX2E)\n", symbols)
        stubs = {}
        for path in sorted(self.repo.glob("src/**/*.cpp")):
            text = path.read_text()
            for stub, function in re.findall(
                r"^(?:ALSO_)?REGISTER\w*_DISPATCH\(\s*(\w+),\s*&?(?:\w+::)?(\w+)\)", text, re.M
            ):
                kernel = next((name for name in pointers if re.search(rf"\d{stub}_DECLARE_DISPATCH_type", name)), "")
                head = re.search(rf"void {function}\(([^()]*)\) *\{{", text)
                if kernel and head and head[1].count(",") < 5 and f" _ZN2at6native{len(stub)}{stub}E\n" in symbols:
                    stubs[stub] = {"kernel": kernel, "file": str(path), "head": head[0]}
        return stubs

    def main_runs(self) -> dict[str, float]:
        """The whole suite with the recorder and without. The run without notes which kernels each test really runs."""
        self.ci("matrix", "render", "--plan-out", "../plan.json")
        self.ci("matrix", "render", "--plan-out", "../plain.json", "--pull-request")
        self.run(self.python, Path(__file__).parents[1] / "ci/execute/standalone/xpu_ci_recorder.py")
        job = ("--job", "cpu.ops.other.1", "--python", self.python, "--no-progress")
        (self.work / "ran.jsonl").unlink(missing_ok=True)
        plain = self.ci("run", "--plan", "../plain.json", "--out", "../plain", *job, LOG=str(self.work / "ran.jsonl"))
        recording = self.ci("run", "--plan", "../plan.json", "--out", "../main", *job, LOG=os.devnull)
        self.ci("record", "../main", "--state", "../state", "--commit", "HEAD")
        return {"plain": plain[1], "recording": recording[1]}

    @contextlib.contextmanager
    def planted(self, *faults: dict[str, str]) -> Iterator[None]:
        try:
            for about in faults:
                path, head = Path(about["file"]), about["head"]
                path.write_text(path.read_text().replace(head, head + ' TORCH_CHECK(false, "planted fault");'))
            yield
        finally:
            self.run("git", "checkout", "-q", ".")

    def select(self, about: dict[str, str]) -> dict[str, Any]:
        with self.planted(about):
            found = json.loads(self.ci("select", "--state", "../state", "--format", "json")[0])
        return {"operators": found["operators"], "tests": found["tests"], "share": found["suites"][0]["share"]}

    def verdict(self, stub: str, about: dict[str, str]) -> dict[str, Any]:
        options = "--state", "../state", "--python", self.python, "--jobs=1", "--format=json"
        with self.planted(about):
            printed, seconds = self.ci("check", *options, FAULT=stub)
        return {"status": json.loads(printed)["status"], "seconds": seconds}

    def testmon(self, faults: list[dict[str, str]]) -> list[int]:
        """How many tests of the smaller file pytest-testmon runs at first, and then with every fault in the source."""
        install = self.python, "-m", "pip", "install", "-q", "--no-deps", "--target", "../testmon"
        self.run(*install, "pytest-testmon", "coverage")
        env = {"PYTHONPATH": f"../testmon:{self.env['PYTHONPATH']}", "TESTMON_DATAFILE": "../testmon.db"}
        command = self.python, "-m", "pytest", "--testmon", "-v", "-p", "no:cacheprovider", "test/test_layers.py"
        printed = [self.run(*command, **env)[0]]
        with self.planted(*faults):
            printed.append(self.run(*command, **env)[0])
        return [len(re.findall(r"::\S+ (?:PASSED|FAILED)", each)) for each in printed]


def main(source: str, python: str, work: str, count: str = "20") -> None:
    bench = Bench(Path(source).absolute(), python, Path(work).absolute())
    bench.repo.mkdir(parents=True, exist_ok=True)
    stubs = bench.kept("stubs", bench.set_up)
    seconds = bench.kept("seconds", bench.main_runs)
    ran: dict[str, set[str]] = {}
    for test, kernels in map(json.loads, (bench.work / "ran.jsonl").read_text().splitlines()):
        for stub in kernels:
            ran.setdefault(stub, set()).add(test)
    plain, recorded = (
        {
            each["test"]: each.get("outcome")
            for each in json.loads((bench.work / name / "results.json").read_text())["run"]["results"]
        }
        for name in ("plain", "main")
    )
    changed, overhead = (
        sum(plain[test] != recorded.get(test) for test in plain),
        seconds["recording"] / seconds["plain"],
    )
    print(f"{len(plain)} tests in {seconds['plain']:.0f} CPU s; recording: {overhead:.3f} times, {changed} changed")

    faults = random.Random(0).sample(sorted(ran), int(count))
    print(f"the faults are drawn from the {len(ran)} kernels that these tests run")
    found = {stub: bench.kept(f"select-{stub}", partial(bench.select, stubs[stub])) for stub in faults}
    held, by_name = [], []
    for stub, each in found.items():
        names = [operator.partition("::")[2].strip("_") for operator in each["operators"]]
        held.append(len(ran[stub] & set(each["tests"])))
        by_name.append(sum(any(f"_{name}_" in test.lower() for name in names) for test in ran[stub]))
        counts = f"{len(ran[stub])} tests run it; {held[-1]} selected, {by_name[-1]} by name"
        print(f"{stub}: {counts}; {len(each['tests'])} in the selection, with {each['share']:.1%} of the time")
    sizes = [len(ran[stub]) for stub in faults]
    for name, counts in ("xpu-ci", held), ("by name", by_name):
        whole = sum(count == size for count, size in zip(counts, sizes, strict=True))
        print(f"{name}: {sum(counts)} of {sum(sizes)} tests; all for {whole} of {len(faults)} faults")
    print(f"selected: a median of {statistics.median(each['share'] for each in found.values()):.1%} of the tests' time")
    before, after = bench.kept("testmon", lambda: bench.testmon([stubs[stub] for stub in faults]))
    broken = {test for stub in faults for test in ran[stub] if test.startswith("test_layers.py")}
    print(f"pytest-testmon: {after} of the {before} tests of test_layers.py, of which {len(broken)} run a fault")

    # The larger half of the selections is not run. Each counts as a whole run, which cannot lower the median.
    shares = dict.fromkeys(faults, 1.0)
    for stub in sorted(faults, key=lambda stub: found[stub]["share"])[: len(faults) // 2 + 1]:
        verdict = bench.kept(f"verdict-{stub}", partial(bench.verdict, stub, stubs[stub]))
        if verdict["status"] == "regression":
            shares[stub] = verdict["seconds"] / seconds["plain"]
        print(f"{stub}: {verdict['status']} after {verdict['seconds']:.1f} CPU s", flush=True)
    share = statistics.median(shares.values())
    print(f"first verdict: a median of {share:.1%} of the whole run")
    sys.exit(held != sizes or share > MOST_SHARE or overhead > MOST_OVERHEAD or changed > 0)


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[3:] else sys.exit(__doc__)

"""Runs real faults on a real GPU under `ci run`, and checks what the job makes of them.

    python scripts/check_device.py --device cuda [--python EXE]

It makes kernels fault and takes the device's memory, so use a GPU that nothing else needs. Linux only. The illegal
memory access is made only on CUDA.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

HEADER = """
import ctypes, os, sys, pytest, torch
DEVICE = os.environ["XPU_CI_DEVICE"]
backend = getattr(torch, DEVICE)
def works(): assert (torch.ones(64, 64, device=DEVICE) @ torch.ones(64, 64, device=DEVICE)).sum().item() == 64**3
def bad_index(): return torch.ones(4, device=DEVICE)[torch.tensor([9], device=DEVICE)]
def bad_address():
    data = torch.ones(4, device=DEVICE)
    storage = torch._C._construct_storage_from_data_pointer(data.data_ptr() + 2**40, data.device, 16)
    return data.new_empty(0).set_(storage, 0, (4,), (1,)).add_(1)
held = []
def leak():
    while True: held.append(torch.empty(2**30, dtype=torch.uint8, device=DEVICE))
"""
AROUND = """
def test_before(): works()
def test_fault(): {}
@pytest.mark.parametrize("n", range(3))
def test_after(n):
    works()
    torch.empty(2**31, dtype=torch.uint8, device=DEVICE)
"""
SAMPLES = """
from torch.testing._internal.common_device_type import instantiate_device_type_tests, ops
from torch.testing._internal.common_utils import TestCase
from torch.testing._internal.opinfo.core import OpInfo, SampleInput
def vectors(op, device, dtype, requires_grad, **kwargs):
    yield from (SampleInput(torch.ones(size, device=device)) for size in range(1, 6))
class TestOps(TestCase):
    @ops([OpInfo("neg", dtypes=torch.testing._internal.common_dtype.floating_types(), sample_inputs_func=vectors)],
         allowed_dtypes=[torch.float32])
    def test_fault(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            self.assertNotIn(len(sample.input), (2, 5))
            if len(sample.input) == 3: bad_index().cpu()
    def test_later(self, device): works()
instantiate_device_type_tests(TestOps, globals(), only_for=DEVICE, allow_xpu=True)
"""
FORKED = """
def test_start():
    assert hasattr(sys, "xpu_ci_preloaded") == {forked}
    works()
def test_workers():
    batches = torch.utils.data.DataLoader(torch.ones(8), num_workers=2, pin_memory=True)
    assert sum(batch.to(DEVICE).item() for batch in batches) == 8
"""
# The code of each fault, with its category and a part of its signature.
FAULTS = {
    "assert": ("bad_index().cpu()", "crash", "device-side assert"),
    "assert_unawaited": ("bad_index()", "crash", "device-side assert"),
    "address": ("bad_address().cpu()", "crash", "illegal memory access"),
    "address_unawaited": ("bad_address()", "crash", "illegal memory access"),
    "too_large": ("torch.empty(2**42, device=DEVICE)", "infra", "out of memory"),
    "leak": ("leak()", "infra", "out of memory"),
}
# Imports that leave a process unfit to fork, as the text of an installed module.
UNFIT = {
    "a tensor": "import torch; torch.ones(1, device={device!r})",
    "is_available": "import torch; torch.{device}.is_available()",
    "the driver alone": "import ctypes; ctypes.CDLL({driver!r}).{start}(0)",
}
DRIVERS = {"cuda": ("libcuda.so.1", "cuInit"), "xpu": ("libze_loader.so.1", "zeInit")}


def run(folder: Path, files: dict[str, str], device: str, python: str, **suite: object) -> dict[str, Any]:
    """The job's `results` and `warnings`, and the `failures` of its triage."""
    folder.mkdir()
    for name, text in files.items():
        (folder / f"test_{name}.py").write_text(HEADER + text)
    platforms = {"gpu": {"runs-on": ["here"], "device": device}}
    (folder / "ci.yaml").write_text(json.dumps({"platforms": platforms, "suites": {"s": {"root": ".", **suite}}}))

    def ci(*args: str) -> str:
        command = [sys.executable, "-m", "ci", *args, "--config=ci.yaml"]
        return subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False).stdout

    ci("matrix", "render", "--plan-out=plan.json")
    ci("run", "--plan=plan.json", "--job=gpu.s.other.1", "--out=out", f"--python={python}", "--no-progress")
    job = json.loads((folder / "out/results.json").read_text())["run"]
    return {"warnings": [], **job, "failures": json.loads(ci("triage", "out", "--format=json"))["failures"]}


def check(what: str, holds: bool, seen: object) -> bool:
    print(f"{'ok  ' if holds else 'FAIL'} {what}: {seen}", flush=True)
    return holds


def faults(folder: Path, device: str, python: str) -> list[bool]:
    chosen = {name: fault for name, fault in FAULTS.items() if device == "cuda" or "address" not in name}
    files = {name: AROUND.format(fault[0]) for name, fault in chosen.items()}
    job = run(folder, {**files, "samples": SAMPLES, "fork": FORKED.format(forked=True)}, device, python, retries=0)
    print(job["environment"].get("device"), job["environment"].get("torch"))
    others = [each for each in job["results"] if "::test_fault" not in each["test"]]
    wrong = [each["test"] for each in others if each["outcome"] != "passed"]
    afresh = [log.name for log in folder.glob("out/logs/pytest*") if "was not forked" in log.read_text()]
    found = [
        check("the other tests pass", len(others) == 4 * len(chosen) + 3 and not wrong, wrong or len(others)),
        check("each process is forked", not afresh, afresh),
    ]
    for name, (_, category, words) in chosen.items():
        seen = [
            (each["category"], each["signature"])
            for each in job["failures"]
            if each["test"] == f"test_{name}.py::test_fault"
        ]
        found.append(check(name, len(seen) == 1 and seen[0][0] == category and words in seen[0][1], seen))
    tried = (each for each in job["results"] if each["test"].startswith("test_samples.py"))
    places = sorted(
        place for each in tried for failure in each.get("failures", ()) for place in failure.get("places", ())
    )
    return [*found, check("past a sample that faults", places == [f"sample input {at}" for at in (1, 2, 4)], places)]


def unfit_parents(folder: Path, device: str, python: str) -> list[bool]:
    """The module goes into an environment of its own, which also sees the packages of `python`."""
    subprocess.run([python, "-m", "venv", "--without-pip", folder / "env"], check=True)
    [packages] = folder.glob("env/lib/python*/site-packages")
    path = subprocess.check_output([python, "-c", "import sys; print(*sys.path, sep=chr(10))"], text=True)
    (packages / "outer.pth").write_text(path)
    found = []
    for at, (what, text) in enumerate(UNFIT.items()):
        driver, start = DRIVERS[device]
        (packages / f"starts{at}.py").write_text(text.format(device=device, driver=driver, start=start))
        files, preload = {"fork": f"import starts{at}\n" + FORKED.format(forked=False)}, ["torch", f"starts{at}"]
        job = run(folder / f"unfit{at}", files, device, str(folder / "env/bin/python"), preload=preload, retries=0)
        passes = [each["outcome"] for each in job["results"]] == ["passed"] * 2
        found.append(
            check(f"no fork after {what}", passes and bool(job["warnings"]), job["failures"] or job["warnings"])
        )
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=DRIVERS, required=True)
    parser.add_argument("--python", default=sys.executable, help="one that holds PyTorch, pytest and expecttest")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        found = faults(Path(name, "faults"), args.device, args.python)
        return int(not all(found + unfit_parents(Path(name), args.device, args.python)))


if __name__ == "__main__":
    sys.exit(main())

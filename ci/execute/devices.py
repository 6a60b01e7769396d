"""Asks the tests' own Python about itself and its devices, and gives each worker its devices."""

import os
import platform as host
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

import msgspec

from ci.config.schema import Platform
from ci.execute import standalone
from ci.execute.child import Children, ending
from ci.execute.evidence import excerpt
from ci.execute.stop import Stop
from ci.model import Record

T = TypeVar("T")

_PROBE = Path(standalone.__file__).with_name("xpu_ci_probe.py")
_MASKS = {
    "xpu": ("ZE_AFFINITY_MASK",),
    "cuda": ("CUDA_VISIBLE_DEVICES",),
    "hip": ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES"),  # ROCm obeys the second where the first is not set
}


class ProbeError(Exception):
    """The probe gave no answer. `output` is what it wrote."""

    def __init__(self, reason: str, output: str) -> None:
        lines = output.strip().splitlines()
        super().__init__(lines[-1].strip() if lines and reason.startswith("Process exited") else reason)
        self.output = output


class Software(Record, frozen=True):
    """What is installed."""

    python: str = ""
    os: str = ""
    packages: dict[str, str] = {}
    torch: str = ""
    upstream: str = ""
    hip: bool = False


class Device(Record, frozen=True):
    """A device that has run a kernel."""

    name: str = ""
    driver: str = ""
    runtime: str = ""
    capabilities: dict[str, bool] = {}
    cores: tuple[int, ...] = ()  # of its NUMA node


@dataclass(frozen=True)
class Worker:
    """One line of test processes, and the variables that they get."""

    device: str  # the indices, with commas; empty on a CPU
    env: Mapping[str, str]


class Prober:
    """Runs each probe in a fresh process, since a sick driver can crash or hang whatever touches it."""

    def __init__(
        self, platform: Platform, python: str, cwd: Path, env: Mapping[str, str], children: Children, stop: Stop
    ) -> None:
        self.platform = platform
        self.env = env
        self._python = python
        self._cwd = cwd
        self._children = children
        self._stop = stop
        self._masks = _MASKS.get(platform.device, ())
        self._near: dict[str, tuple[int, ...]] = {}  # the cores of each device that was tried

    def software(self) -> Software:
        """Comes before the rest: it tells ROCm, which PyTorch also calls `cuda`, from CUDA."""
        found = self._ask("describe", self.env, Software)
        if found.hip and self.platform.device == "cuda":
            self._masks = _MASKS["hip"]
        return found

    def indices(self) -> list[str]:
        """The devices that may be there. A mask that is already set is narrowed, never widened."""
        env = self._masked()
        given = next((env[name] for name in self._masks if env.get(name)), "")
        if given:
            return list(dict.fromkeys(filter(None, map(str.strip, given.split(",")))))
        count = self._ask("count", self.env, dict[str, int])["count"]
        return [str(index) for index in range(count if self._masks else min(count, 1))]

    def try_device(self, index: str) -> Device:
        """Runs a tiny kernel on one device."""
        device = self._ask("try", self.worker([index]).env, Device)
        self._near[index] = device.cores
        return device

    def worker(self, indices: Sequence[str]) -> Worker:
        """A worker that sees only these devices."""
        device = ",".join(indices)
        return Worker(device, {**self._masked(), **dict.fromkeys(self._masks[:1] if indices else (), device)})

    def workers(self, indices: Sequence[str], size: int) -> list[Worker]:
        """A worker for every `size` devices, each with its share of the cores, on its devices' NUMA node."""
        workers = [self.worker(indices[at : at + size]) for at in range(0, len(indices) - size + 1, size)]
        if len(workers) < 2:
            return workers or [self.worker(indices)]
        allowed = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else set(range(os.cpu_count() or 1))
        near = [{core for index in each.device.split(",") for core in self._near.get(index, ())} for each in workers]
        pinned = []
        for worker, cores in zip(workers, share_cores([each & allowed for each in near]), strict=True):
            own = {"OMP_NUM_THREADS": str(len(cores) or max(1, len(allowed) // len(workers)))}
            own |= {"XPU_CI_CORES": ",".join(map(str, cores))} if cores else {}
            pinned.append(Worker(worker.device, {**own, **worker.env}))
        return pinned

    def _masked(self) -> Mapping[str, str]:
        return _selector_as_mask(self.env) if self.platform.device == "xpu" else self.env

    def _ask(self, task: str, env: Mapping[str, str], kind: type[T]) -> T:
        with self._children.new("probe") as child:
            answer = child.folder / "answer.json"
            child.start([self._python, str(_PROBE), task, self.platform.device, str(answer)], self._cwd, env)
            code = child.finish(self.platform.probe_timeout, self._stop)
            if code == 0 and answer.exists():
                return msgspec.json.decode(answer.read_bytes(), type=kind)
            silent = self._stop.reason() or f"no answer in {self.platform.probe_timeout:g} s"
            raise ProbeError(silent if code is None else ending(code), excerpt(child.log))


def share_cores(near: Sequence[set[int]]) -> list[list[int]]:
    """Divides each set of cores among the workers that are near it. Where there are too few, they share them all."""
    shares = []
    for at, cores in enumerate(near):
        size, place = len(cores) // near.count(cores), near[:at].count(cores)
        shares.append(sorted(cores)[place * size : (place + 1) * size] or sorted(cores))
    return shares


def _selector_as_mask(env: Mapping[str, str]) -> Mapping[str, str]:
    """Moves the indices of ONEAPI_DEVICE_SELECTOR into the mask. They count within the mask, which each worker sets."""
    selector = env.get("ONEAPI_DEVICE_SELECTOR", "").replace(" ", "")
    indexed = [term for term in selector.split(";") if re.search(r"\d", term.partition(":")[2])]
    if not indexed:
        return env
    mask = [each.strip() for each in env.get("ZE_AFFINITY_MASK", "").split(",") if each.strip()]
    found = re.fullmatch(r"(?i)(level_zero|\*):(\d+(?:,\d+)*)", ";".join(indexed))
    if not found or (mask and max(map(int, found[2].split(","))) >= len(mask)):
        raise ProbeError(f"ONEAPI_DEVICE_SELECTOR={selector} cannot be kept; choose devices with ZE_AFFINITY_MASK", "")
    chosen = ",".join(mask[int(index)] if mask else index for index in found[2].split(","))
    return {**env, "ZE_AFFINITY_MASK": chosen, "ONEAPI_DEVICE_SELECTOR": selector.replace(found[0], f"{found[1]}:*")}


def runner_name() -> str:
    """The name that GitHub knows this machine by, or else its own."""
    return os.environ.get("RUNNER_NAME") or host.node()

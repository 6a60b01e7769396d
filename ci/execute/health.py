"""Decides whether this machine is fit to run a platform's tests, before any test can be blamed for it."""

import shutil
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ci.config.schema import Platform
from ci.execute.devices import Device, ProbeError, Prober, Software, runner_name
from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.system import NAME, system
from ci.model import Environment, Failure

Status = Literal["ok", "warning", "sick"]

SMALL_SHM = 64 * 2**20  # what Docker gives a container by default


class HealthCheck(Struct, frozen=True):
    """The outcome of one check."""

    check: str
    status: Status
    detail: str
    output: str = ""  # of a probe that failed


class Health(Struct, frozen=True):
    """What the checks found. `devices` are the indices of those that work."""

    environment: Environment
    devices: list[str]
    findings: list[HealthCheck]

    def problems(self, status: Status) -> list[str]:
        return [finding.detail for finding in self.findings if finding.status == status]

    def fault(self) -> Failure | None:
        """The evidence of a sick runner."""
        problems = self.problems("sick")
        output = "\n".join(dict.fromkeys(finding.output for finding in self.findings if finding.output))
        return sick_runner(problems, output) if problems else None


def sick_runner(problems: Sequence[str], output: str = "") -> Failure:
    """A failure of the machine, which belongs to no test."""
    text = "\n".join(f"Runner check failed: {problem}" for problem in problems)
    return Failure(stored(text), stdout=stored(output), phase="setup", runner=runner_name())


def examine(
    prober: Prober,
    folders: Sequence[Path],
    devices: Sequence[str] | None,
    needed: int,
    *,
    thorough: bool,
    describe: bool = True,
) -> Health:
    """Describes the machine. Unless `thorough`, it checks nothing and runs no kernel."""
    platform = prober.platform
    findings = list(_machine(platform, folders, prober.env.get("PATH"))) if thorough else []
    try:
        software = prober.software() if describe or platform.device != "cpu" else Software()
    except ProbeError as error:
        findings.append(_failed("python", "sick", "Python does not run", error))
        return Health(Environment(), [], findings)
    environment = Environment(
        python=software.python,
        os=software.os,
        packages=software.packages,
        torch=software.torch,
        upstream=software.upstream,
    )
    health = Health(environment, [], findings)
    if platform.device != "cpu" and not health.problems("sick"):
        needed = max(needed, platform.min_devices) if devices is None else needed
        health = _with_devices(health, prober, devices, needed, thorough)
    return health


def _machine(platform: Platform, folders: Sequence[Path], path: str | None) -> Iterator[HealthCheck]:
    if platform.os != NAME:
        yield HealthCheck("os", "warning", f"the platform is declared as {platform.os}, and this machine runs {NAME}")
    for folder in {folder.stat().st_dev: folder for folder in folders}.values():
        free = shutil.disk_usage(folder).free / 2**30
        if free < platform.min_disk_gb:
            detail = f"{free:.1f} GB free, and `min-disk-gb` is {platform.min_disk_gb:g}"
            yield HealthCheck("disk", "sick", f"not enough space on the disk of {folder}: {detail}")
        else:
            yield HealthCheck("disk", "ok", f"{free:.1f} GB free at {folder}")
    if system.SHARED_MEMORY:
        yield _shared_memory(platform, system.SHARED_MEMORY)
    for tool in platform.tools:
        found = shutil.which(tool, path=path)
        yield HealthCheck("tool", "ok", found) if found else HealthCheck("tool", "sick", f"{tool}: command not found")


def _shared_memory(platform: Platform, folder: Path) -> HealthCheck:
    free = shutil.disk_usage(folder).free if folder.is_dir() else 0
    detail = f"{free / 2**20:,.0f} MB free at {folder}"
    if free < platform.min_shm_mb * 2**20:
        wanted = f"unable to allocate shared memory of `min-shm-mb` ({platform.min_shm_mb:g})"
        return HealthCheck("shared memory", "sick", f"{wanted}: {detail}")
    if free <= SMALL_SHM and platform.device != "cpu":
        return HealthCheck("shared memory", "warning", f"{detail} is little for DataLoader workers; see --shm-size")
    return HealthCheck("shared memory", "ok", detail)


def _with_devices(health: Health, prober: Prober, given: Sequence[str] | None, needed: int, thorough: bool) -> Health:
    kind = prober.platform.device
    try:
        indices = prober.indices() if given is None else list(dict.fromkeys(given))
    except ProbeError as error:
        problem = _failed("devices", "sick", f"{no_device(kind)}: PyTorch cannot look for them", error)
        return replace(health, findings=[*health.findings, problem])
    if not thorough:
        return replace(health, devices=indices)
    with ThreadPoolExecutor() as pool:
        tried = dict(zip(indices, pool.map(lambda index: try_device(prober, index), indices), strict=True))
    working = {index: device for index, (device, _) in tried.items() if device}
    findings = [*health.findings, *(finding for _, found in tried.values() for finding in found)]
    if len(working) < needed:
        causes = "; ".join(finding.detail for device, found in tried.values() if not device for finding in found)
        lack = no_device(kind) + (f" beyond {len(working)}, and {needed} are needed" if working else "")
        findings.append(HealthCheck("devices", "sick", f"{lack}: {causes or f'PyTorch sees {len(indices)}'}"))
    environment = replace(
        health.environment,
        devices=len(working),
        device=_distinct([device.name for device in working.values()]),
        driver=_distinct([device.driver for device in working.values()]),
        runtime=_distinct([device.runtime for device in working.values()]),
    )
    return Health(environment, list(working), findings)


def try_device(prober: Prober, index: str) -> tuple[Device | None, list[HealthCheck]]:
    """The device if it works and can do all that its platform promises, and what was found."""
    platform = prober.platform
    name = f"{platform.device} device {index}"
    try:
        device = prober.try_device(index)
    except ProbeError as error:
        return None, [_failed("device", "warning", f"{name} failed its probe", error)]
    differing = [each for each, has in device.capabilities.items() if has == platform.declares_lack(each)]
    if lacked := ", ".join(each for each in differing if not device.capabilities[each]):
        return None, [
            HealthCheck("capabilities", "warning", f"{name} lacks {lacked}, which is not in the platform's `lacks`")
        ]
    about = ", ".join(filter(None, (device.name, device.driver and f"driver {device.driver}", device.runtime)))
    findings = [HealthCheck("device", "ok", f"{name} ran a kernel: {about}")]
    if differing:
        detail = f"{name} has {', '.join(differing)}, which the platform `lacks`, so tests that could run are left out"
        findings.append(HealthCheck("capabilities", "warning", detail))
    return device, findings


def no_device(kind: str) -> str:
    """In PyTorch's own words, so that it has the signature which a test would have had."""
    return "No CUDA GPUs are available" if kind == "cuda" else f"No {kind.upper()} devices are available"


def _failed(check: str, status: Status, what: str, error: ProbeError) -> HealthCheck:
    return HealthCheck(check, status, stored(f"{what}: {error}", MAX_NOTE), error.output)


def _distinct(values: list[str]) -> str:
    return "; ".join(sorted(set(filter(None, values))))

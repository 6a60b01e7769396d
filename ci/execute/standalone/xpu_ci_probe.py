"""Describes the Python that runs the tests, and tries its devices: `xpu_ci_probe.py TASK DEVICE ANSWER_FILE`.

`describe` imports no PyTorch, `count` also looks for devices, and `try` runs a kernel on the first visible one.
"""

from __future__ import annotations

import faulthandler
import importlib.util
import json
import platform
import re
import runpy
import sys
from pathlib import Path
from typing import Any


def describe() -> dict[str, Any]:
    packages = installed()
    build = torch_build()
    return {
        "python": platform.python_version(),
        "os": f"{platform.system()} {platform.release()} {platform.machine()}",
        "packages": dict(sorted(packages.items())),
        "torch": str(build.get("__version__") or packages.get("torch", "")),
        "upstream": str(build.get("git_version") or ""),
        "hip": bool(build.get("hip")),
    }


def installed() -> dict[str, str]:
    """Reads just two lines of each package's metadata: `importlib.metadata` would take ten times as long."""
    packages: dict[str, str] = {}
    for folder in (each for entry in sys.path for each in sorted(Path(entry).glob("*.*-info"))):
        for file in filter(Path.is_file, (folder / "METADATA", folder / "PKG-INFO", folder)):
            text = file.read_text(encoding="utf-8", errors="replace")
            name, version = (re.search(rf"(?m)^{key}: *(\S+)", text) for key in ("Name", "Version"))
            if name and version:
                packages.setdefault(re.sub(r"[-_.]+", "-", name[1]).lower(), version[1])
    return packages


def torch_build() -> dict[str, Any]:
    """What `torch.version` holds, read without the seconds that importing PyTorch takes."""
    spec = importlib.util.find_spec("torch")
    files = [Path(folder, "version.py") for folder in (spec and spec.submodule_search_locations) or ()]
    return next((runpy.run_path(str(file)) for file in files if file.is_file()), {})


def count(device: str) -> dict[str, Any]:
    import torch

    backend = getattr(torch, device, None)
    return {"count": backend.device_count() if backend and backend.is_available() else 0}


def try_device(device: str) -> dict[str, Any]:
    import torch

    total = (torch.arange(8, dtype=torch.float32, device=device) * 2).sum().item()
    if total != 56:
        raise RuntimeError(f"a kernel gave {total} in place of 56")
    backend = getattr(torch, device)
    properties = backend.get_device_properties(0) if hasattr(backend, "get_device_properties") else None
    flags = {name: getattr(properties, f"has_{name}", None) for name in ("fp64", "fp16", "atomic64")}
    if hasattr(backend, "is_bf16_supported"):
        flags["bf16"] = has_bf16(backend)
    versions = {name: getattr(torch.version, name, None) for name in ("xpu", "hip", "cuda")}
    runtime = [
        getattr(properties, "platform_name", ""),
        *(f"{name} {version}" for name, version in versions.items() if version),
    ]
    return {
        "name": getattr(properties, "name", ""),
        "driver": str(getattr(properties, "driver_version", "")) or kernel_driver("hip" if versions["hip"] else device),
        "runtime": ", ".join(filter(None, runtime)),
        "cores": local_cores(pci_address(properties)),
        "capabilities": {name: bool(flag) for name, flag in flags.items() if flag is not None},
    }


def pci_address(properties: Any) -> str:
    """CUDA and ROCm give the address. Intel's driver puts it in the device's UUID, after vendor, model and revision."""
    if hasattr(properties, "pci_bus_id"):
        return f"{properties.pci_domain_id:04x}:{properties.pci_bus_id:02x}:{properties.pci_device_id:02x}.0"
    uuid = re.sub("-", "", str(getattr(properties, "uuid", "")))
    if not re.fullmatch("8680[0-9a-f]{28}", uuid):
        return ""
    return f"{uuid[14:16]}{uuid[12:14]}:{uuid[16:18]}:{uuid[18:20]}.{uuid[21]}"


def local_cores(address: str, devices: Path = Path("/sys/bus/pci/devices")) -> list[int]:
    """The cores of a PCI device's NUMA node; none where Linux does not say."""
    file = devices / address / "local_cpulist"
    spans = re.findall(r"(\d+)(?:-(\d+))?", file.read_text(encoding="utf-8") if address and file.is_file() else "")
    return [core for first, last in spans for core in range(int(first), int(last or first) + 1)]


def has_bf16(backend: Any) -> bool | None:
    """None where the device emulates bfloat16, or PyTorch cannot tell: `lacks` may then name it, or not."""
    if not backend.is_bf16_supported():
        return False
    try:
        return backend.is_bf16_supported(including_emulation=False) or None
    except TypeError:
        return None


def kernel_driver(device: str) -> str:
    """PyTorch names the driver only for Intel's devices; Linux knows the others."""
    file = Path("/sys/module", {"cuda": "nvidia", "hip": "amdgpu"}.get(device, device), "version")
    return file.read_text(encoding="utf-8").strip() if file.is_file() else ""


def main(task: str, device: str, answer: str) -> None:
    faulthandler.enable()
    sys.path[:] = [entry for entry in sys.path if Path(entry) != Path(__file__).resolve().parent]
    found = try_device(device) if task == "try" else count(device) if task == "count" else describe()
    Path(answer).write_text(json.dumps(found), encoding="utf-8")


if __name__ == "__main__":
    main(*sys.argv[1:])

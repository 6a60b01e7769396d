"""Reads the output of PyTorch's `collect_env`, and of Intel Extension for PyTorch's, as an environment."""

import re

from ci.model import Environment

_START = re.compile(r"\n *PyTorch version: ")
_LONGEST = 60_000
_FIELD = re.compile(r"\n *(?:[*•] )?([A-Za-z][\w .-]{1,40}):[ \t]*(.*)")
_PACKAGE = re.compile(r"\n *\[(?:pip3?|uv)\] ([\w.-]+)==([^ \n]+)")
_CONDA_PACKAGE = re.compile(r"\n *\[conda\] ([\w.-]+) +(\d[^ \n]*)")
_END_OF_PACKAGES = re.compile(r"\n(?! *\[| *$)", re.MULTILINE)
_INTEL_DEVICE = re.compile(
    r"\[\d+\] _(?:Xpu)?DeviceProperties\(name='([^'\n]*)'(?:.{0,400}?driver_version='([^'\n]*)')?"
)
_OTHER_DEVICE = re.compile(r"GPU \d+: (.+)")
_NO_VALUE = ("N/A", "None", "Could not collect", "No CUDA")


class EnvironmentScan:
    """Finds the reports in a text that arrives as plain lines. The last one counts."""

    def __init__(self) -> None:
        self._open = ""
        self._last = Environment()
        self._earlier_had_no_device = False

    def feed(self, text: str) -> None:
        if not self._open and "PyTorch version: " not in text:
            return
        first, *reports = _START.split(text)
        if self._open:
            self._open += first[:_LONGEST]
        for report in reports:
            self._close()
            self._open = "\nPyTorch version: " + report[:_LONGEST]
        if len(self._open) > _LONGEST:
            self._close()

    def finish(self) -> tuple[Environment, tuple[str, ...]]:
        """The environment, and any warning."""
        self._close()
        warning = "an earlier collect_env report in it saw no device, so it came from the wrong environment"
        return self._last, (warning,) if self._earlier_had_no_device else ()

    def _close(self) -> None:
        report, self._open = self._open, ""
        if "Python version: " in report and "OS: " in report:  # scripts print torch's version on its own too
            self._earlier_had_no_device |= self._last.devices == 0
            self._last = _environment(report)


def _environment(report: str) -> Environment:
    if (heading := report.find("Versions of relevant libraries")) >= 0:
        end = _END_OF_PACKAGES.search(report, heading)
        report = report[: end.start() if end else None]
    fields = {key: value.strip() for key, value in reversed(_FIELD.findall(report))}
    known = {key: value for key, value in fields.items() if value and value not in _NO_VALUE}

    def first(*keys: str) -> str:
        return next((known[key][:200] for key in keys if key in known), "")

    names, driver = _devices(report, known)
    available = [fields[key] for key in ("Is XPU available", "Is CUDA available") if key in fields]
    torch = first("PyTorch version")
    commit = re.search(r"\+git([0-9a-f]{7,40})", torch)
    return Environment(
        device=names[0][:200] if names else "",
        devices=len(names) or (None if "True" in available or not available else 0),
        driver=driver or first("Level Zero version", "Nvidia driver version", "intel-opencl-icd", "intel-opencl"),
        runtime=first(
            "XPU used to build PyTorch",
            "DPCPP runtime version",
            "DPCPP runtime",
            "HIP runtime version",
            "CUDA used to build PyTorch",
        ),
        torch=torch,
        upstream=commit[1] if commit else "",
        python=first("Python version").partition(" ")[0],
        os=first("OS"),
        packages={
            re.sub(r"[-_.]+", "-", name).lower(): version
            for name, version in _CONDA_PACKAGE.findall(report) + _PACKAGE.findall(report)
        },
    )


def _devices(report: str, known: dict[str, str]) -> tuple[list[str], str]:
    """The accelerators that torch could use, and their driver where they tell it."""
    if intel := _INTEL_DEVICE.findall(report):
        return [name for name, _ in intel], intel[0][1]
    if known.get("Is CUDA available") != "True":  # nvidia-smi lists devices that torch cannot use, too
        return [], ""
    listed = [name.strip() for name in _OTHER_DEVICE.findall(report)]
    return listed or ([known["GPU models and configuration"]] if "GPU models and configuration" in known else []), ""

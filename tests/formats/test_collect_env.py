import pytest

from ci.model import Environment

REPORT = """\
Collecting environment information...
PyTorch version: 2.9.0a0+git1a2b3c4
CUDA used to build PyTorch: None
CUDA runtime version: 13.0

OS: Ubuntu 24.04 LTS (x86_64)
Python version: 3.10.12 (main) [GCC 11.4.0] (64-bit runtime)
{devices}
HIP runtime version: N/A

Versions of relevant libraries:
[pip3] Intel_SYCL.rt==2025.1.1
[pip3] numpy==2.1.0
[conda] numpy                     1.26.0                   pypi_0    pypi
"""
NONE = "Is CUDA available: False\nGPU models and configuration: No CUDA\nIs XPU available: False"
XPU = """\
Is CUDA available: False
Is XPU available: True
XPU used to build PyTorch: 20250101
Intel GPU driver version:
* intel-opencl-icd:\t25.18
Intel GPU models detected:
* [0] _XpuDeviceProperties(name='Intel(R) Arc(TM) B580 Graphics', type='gpu', driver_version='1.6.33578', has_fp64=1)
* [1] _XpuDeviceProperties(name='Intel(R) Arc(TM) B580 Graphics', type='gpu', driver_version='1.6.33578', has_fp64=1)"""
CUDA = (
    "Is CUDA available: True\nGPU models and configuration: \nGPU 0: A100\nGPU 1: A100\n\nNvidia driver version: 550.1"
)


def test_a_report_alone_is_an_environment(read_log):
    run = read_log(REPORT.format(devices=XPU))
    assert (run.results, run.gaps, run.fault, run.warnings) == ([], (), None, ())
    assert run.environment == Environment(
        device="Intel(R) Arc(TM) B580 Graphics",
        devices=2,
        driver="1.6.33578",
        runtime="20250101",
        torch="2.9.0a0+git1a2b3c4",
        upstream="1a2b3c4",
        python="3.10.12",
        os="Ubuntu 24.04 LTS (x86_64)",
        packages={"intel-sycl-rt": "2025.1.1", "numpy": "2.1.0"},
    )


@pytest.mark.parametrize(
    ("devices", "expected"),
    [
        (NONE, ("", 0, "")),
        (CUDA, ("A100", 2, "550.1")),
        (CUDA.replace("True", "False"), ("", 0, "550.1")),
        ("Is CUDA available: True\nGPU models and configuration: AMD MI250X (gfx90a)", ("AMD MI250X (gfx90a)", 1, "")),
        ("Is XPU available: True", ("", None, "")),
    ],
)
def test_devices(read_log, devices, expected):
    environment = read_log(REPORT.format(devices=devices)).environment
    assert (environment.device, environment.devices, environment.driver) == expected


def test_the_last_report_in_a_log_counts(read_log, monkeypatch):
    monkeypatch.setattr("ci.formats.streams.BLOCK", 64)
    run = read_log(f"{REPORT.format(devices=NONE)}{REPORT.format(devices=XPU)}PyTorch version: 1\n3 passed in 1.0s\n")
    assert (run.environment.devices, run.unnamed, run.gaps) == (2, {"passed": 3}, ())
    assert "saw no device" in run.warnings[0]


def test_a_toolkit_that_torch_does_not_use_is_no_runtime(read_log):
    assert read_log(REPORT.format(devices=NONE)).environment.runtime == ""

"""PyTorch's dtypes: their names, the one that a test id carries, and the capability that each needs."""

import re
from collections.abc import Iterable

OTHER = "other"  # the group of every test that no configured group takes

CAPABILITIES: dict[str, frozenset[str]] = {
    "fp64": frozenset({"float64", "complex128"}),
    "fp16": frozenset({"float16", "complex32"}),
    "bf16": frozenset({"bfloat16"}),
    "fp8": frozenset({"float8_e4m3fn", "float8_e4m3fnuz", "float8_e5m2", "float8_e5m2fnuz", "float8_e8m0fnu"}),
    "atomic64": frozenset(),
}
DTYPES = (
    *("bool", "bfloat16", "float16", "float32", "float64", "complex32", "complex64", "complex128"),
    *(f"{sign}int{bits}" for sign in ("", "u") for bits in (1, 2, 3, 4, 5, 6, 7, 8, 16, 32, 64)),
    *("qint8", "quint8", "qint32", "quint4x2", "quint2x4", "float4_e2m1fn_x2", *sorted(CAPABILITIES["fp8"])),
)
_DEVICES = "cpu|cuda|xpu|mps|meta|hpu|npu|mlu|musa|mtia|xla|lazy|hip|openreg|privateuse1"
_DTYPE = f"({'|'.join(sorted(DTYPES, key=len, reverse=True))})(?![A-Za-z0-9])"
# Greedy, so that the last device counts: `test_compare_cpu_bfloat16_xpu_float32` tests the operator `bfloat16`.
_AFTER_DEVICE = re.compile(rf".*_(?:{_DEVICES})(?:_{_DTYPE}|$)")
_PARAMETER = re.compile(rf"(?<![A-Za-z0-9]){_DTYPE}")
# Nearly every id ends like this, and a look-up takes a tenth of the time of a match.
_USUAL_ENDINGS = {f"_{device}_{dtype}": dtype for device in _DEVICES.split("|") for dtype in DTYPES}


def dtype_of(test: str) -> str | None:
    """The first dtype after the device in a test's name, or else the first in its parameters."""
    if usual := _USUAL_ENDINGS.get(test[test.rfind("_", 0, test.rfind("_")) :]):
        return usual
    name, _, parameters = (test.partition("::")[2] or test).partition("[")
    found = _AFTER_DEVICE.match(name, name.rfind(":") + 1)
    if not (found and found[1]):
        found = _PARAMETER.search(parameters)
    return found[1] if found else None


def lacking(capabilities: Iterable[str]) -> frozenset[str]:
    """The dtypes that a platform cannot run without `capabilities`. A dtype's own name stands for itself."""
    return frozenset(dtype for name in capabilities for dtype in CAPABILITIES.get(name, {name}))

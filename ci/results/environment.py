"""Compares the environments of runs."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from ci.model import Environment

# The parts that decide whether the base is a fair comparison.
_COMPARED = {
    "driver": "driver",
    "runtime": "runtime",
    "torch": "torch",
    "upstream": "upstream commit",
    "device": "device",
}


def differences(base: Environment, head: Environment) -> list[str]:
    """What is known to differ, each as `driver 1.3 -> 1.6`."""
    found = []
    for field, label in _COMPARED.items():
        old, new = getattr(base, field), getattr(head, field)
        if field == "upstream":
            length = min(len(old), len(new), 12)
            old, new = old[:length], new[:length]
        if old and new and old != new:
            found.append(f"{label} {old} -> {new}")
    return found


def common(environments: Sequence[Environment]) -> Environment:
    """For each part, the value that most of `environments` have."""
    values: dict[str, Any] = {"packages": {}}
    for environment in environments:
        values["packages"] |= environment.packages
    for field in set(Environment.__struct_fields__) - {"packages"}:
        known = Counter(value for each in environments if (value := getattr(each, field)) not in ("", None))
        if known:
            values[field] = known.most_common(1)[0][0]
    return Environment(**values)

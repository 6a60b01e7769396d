"""Compares the environments of runs."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from ci.model import Environment

_BUILD = re.compile(r"(?:\.dev|\+).*")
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


def lesser_differences(base: Environment, head: Environment) -> list[str]:
    """How the packages and the number of devices differ. A new build of the same release does not count."""
    both = sorted(base.packages.keys() & head.packages.keys() - {"torch"})
    pairs = ((name, base.packages[name], head.packages[name]) for name in both)
    found = [f"{name} {old} -> {new}" for name, old, new in pairs if _BUILD.sub("", old) != _BUILD.sub("", new)]
    if base.packages and head.packages:
        found += [f"{name} is gone" for name in sorted(base.packages.keys() - head.packages.keys())]
        found += [f"{name} is new" for name in sorted(head.packages.keys() - base.packages.keys())]
    if None not in (base.devices, head.devices) and base.devices != head.devices:
        found.append(f"devices {base.devices} -> {head.devices}")
    return found

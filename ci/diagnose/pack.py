"""Reads the rules that ship with the package."""

import functools
from pathlib import Path
from typing import Any

import yaml

FOLDER = Path(__file__).with_name("rules")
# The first rule that matches counts. Compilers come first, as they quote any message that the source holds.
FILES = ("build", "system", "dataloader", "intel", "gpu", "network", "runner", "pytorch", "python", "models", "tests")


@functools.cache
def read_pack() -> list[dict[str, Any]]:
    """The rules as their files write them."""
    return [rule for name in FILES for rule in _read(FOLDER / f"{name}.yaml")]


@functools.cache
def read_earlier_pack() -> list[dict[str, Any]]:
    """The rules as release 0.1.0 had them."""
    since = _read(FOLDER.with_name("earlier.yaml"))
    return [rule | since["changed"].get(rule["id"], {}) for rule in read_pack() if rule["id"] not in since["added"]]


def _read(path: Path) -> Any:
    return yaml.load(path.read_bytes(), getattr(yaml, "CBaseLoader", yaml.BaseLoader))

"""The rules that ship with the package."""

from pathlib import Path

import yaml

FOLDER = Path(__file__).with_name("rules")
# The first rule that matches counts. Compilers come first, as they quote any message that the source holds.
FILES = ("build", "system", "dataloader", "intel", "gpu", "network", "runner", "pytorch", "python", "tests")


def read_pack() -> list[object]:
    """The rules as their files write them."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    return [rule for name in FILES for rule in yaml.load((FOLDER / f"{name}.yaml").read_bytes(), loader)]

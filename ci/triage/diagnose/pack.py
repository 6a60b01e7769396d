"""The rules that ship with the package."""

import functools
from pathlib import Path

import msgspec
import yaml

from ci.config.rule import Rule

FOLDER = Path(__file__).with_name("rules")
# The first rule that matches counts. Compilers come first, as they quote any message that the source holds.
FILES = ("build", "system", "dataloader", "intel", "gpu", "network", "runner", "pytorch", "python", "tests")


class Shipped(Rule, frozen=True, kw_only=True):
    """A rule of the pack."""

    def __post_init__(self) -> None:
        """The project's tests check these rules, so that a command does not pay for it on each start."""


@functools.cache
def shipped() -> tuple[Rule, ...]:
    """The pack, in the order in which it is tried."""
    loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
    written = [rule for name in FILES for rule in yaml.load((FOLDER / f"{name}.yaml").read_bytes(), loader)]
    return msgspec.convert(written, tuple[Shipped, ...], strict=False)

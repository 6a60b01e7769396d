"""Version ranges, over versions as drivers and nightly builds really spell them."""

import functools
import re
from typing import TYPE_CHECKING

from ci.model import Environment

if TYPE_CHECKING:
    from packaging.specifiers import Specifier, SpecifierSet

_WORD = re.compile(r"(?<![\w.])v?\d[^\s,]{0,200}")
_NUMBERS = re.compile(r"\d+(?:\.\d+)*")


def check_range(written: str) -> None:
    """Raises a `ValueError` for what is not a range."""
    _range(written)


def parse_requirement(written: str) -> tuple[str, str]:
    """`torch` and `<2.9` for `torch<2.9`, or a `ValueError`."""
    found = re.fullmatch(r"\s*([\w.-]+)\s*([<>=!~].*)", written)
    if not found:
        raise ValueError(f"`{written}` is not a name and a range, such as `torch<2.9`")
    check_range(found[2])
    return found[1], found[2].strip()


def outside(name: str, allowed: str, environment: Environment) -> str | None:
    """Why the version of `name` is not known to be in the range; None where it is."""
    found = _installed(name, environment)
    if not found:
        return f"it holds for {name} {allowed}, and the version of {name} is not known"
    if all(_satisfies(version, bound) for version in found for bound in _range(allowed)):
        return None
    return f"it holds for {name} {allowed}, and this is {', '.join(found)}"


def _installed(name: str, environment: Environment) -> list[str]:
    """A runner whose devices have different drivers has several. Of a runtime's parts, the first counts."""
    name = re.sub(r"[-_.]+", "-", name.strip()).lower()
    text: str = getattr(environment, name) if name in ("driver", "runtime", "torch", "python") else ""
    parts = (text or environment.packages.get(name, "")).split("; ")
    found = [_WORD.search(part) for part in parts]
    return [word[0] for word in found if word] if all(found) else []


def _satisfies(installed: str, bound: "Specifier") -> bool:
    """A build of 2.9, such as `2.9.0a0+git1f2e`, counts as 2.9, unless the bound itself tells builds apart."""
    from packaging.version import InvalidVersion, Version

    if re.search(r"[^\d.*]", bound.version.removeprefix("v")):
        try:
            return bound.contains(Version(installed), prereleases=True)
        except InvalidVersion:
            return False
    release = _NUMBERS.search(installed)
    return release is not None and bound.contains(release[0])


@functools.cache
def _range(written: str) -> "SpecifierSet":
    from packaging.specifiers import InvalidSpecifier, SpecifierSet

    try:
        if len(written) <= 200 and (bounds := SpecifierSet(written)):
            return bounds
    except InvalidSpecifier:
        pass
    raise ValueError(f'`{written[:200]}` is not a version range, such as ">=2.7,<2.9" or "==2.8.*"')

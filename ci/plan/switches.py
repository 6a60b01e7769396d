"""Which suites a pull request runs on which platforms, from its labels and changed files."""

import re
from collections.abc import Collection, Sequence

from ci.config.schema import Switch

_WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}


def switched_on(
    switches: Sequence[Switch], platform: str, suite: str, labels: Collection[str], changed: Sequence[str] | None
) -> bool:
    """What the first switch that applies says; on, if none does. Unknown changed files turn nothing off."""
    held = {label.casefold() for label in labels}
    for switch in switches:
        if (
            (not switch.platforms or platform in switch.platforms)
            and (not switch.suites or suite in switch.suites)
            and (not switch.labels or any(label.casefold() in held for label in switch.labels))
            and _paths_hold(switch, changed)
        ):
            return switch.run
    return True


def _paths_hold(switch: Switch, changed: Sequence[str] | None) -> bool:
    if not switch.paths and not switch.only_paths:
        return True
    if not changed:
        return switch.run
    return (not switch.paths or any(map(_glob(switch.paths).fullmatch, changed))) and (
        not switch.only_paths or all(map(_glob(switch.only_paths).fullmatch, changed))
    )


def _glob(patterns: Sequence[str]) -> re.Pattern[str]:
    """As in a workflow's `paths`: `*` stops at a slash and `**` does not. A trailing slash takes the whole folder."""
    parts = (re.split(r"(\*\*/|\*\*|\*|\?)", re.sub("/$", "/**", pattern.removeprefix("./"))) for pattern in patterns)
    return re.compile(
        "|".join("".join(_WILDCARDS.get(part) or re.escape(part) for part in each) for each in parts), re.S
    )

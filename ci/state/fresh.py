"""Finds the platforms and suites whose base is too old, so that a push to main need not run the others."""

import time
from collections.abc import Sequence
from pathlib import Path

from ci.state.folder import DamagedStateError, State


def stale_pairs(folder: Path, pairs: Sequence[tuple[str, str]], hours: float) -> list[tuple[str, str]]:
    """Those of `pairs` that have no run recorded in the last `hours`."""
    since = time.time() - hours * 3600
    try:
        state = State(folder)
        return [pair for pair in pairs if all(run.recorded < since for run in state.history(*pair).runs)]
    except DamagedStateError:  # the planner reports it
        return list(pairs)

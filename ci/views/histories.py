"""Loads the histories that a view is about: from the state, from results, or from both."""

import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from ci.config.load import choose
from ci.config.schema import Config
from ci.errors import InputError
from ci.state.folder import State
from ci.state.model import History


def recorded_pairs(state: State, platform: str = "", suite: str = "") -> list[tuple[str, str]]:
    """The platforms and suites of a state, of those named or of all. There is at least one."""
    pairs = sorted(state.pairs())
    if not pairs:
        raise InputError(state.folder, "this state holds no run; `ci record` adds one")
    for part, kind, name in (0, "platform", platform), (1, "suite", suite):
        if name:
            choose(f"recorded {kind}", name, dict.fromkeys(pair[part] for pair in pairs), state.folder)
            pairs = [pair for pair in pairs if pair[part] == name]
    return pairs


def recorded(folder: Path, platform: str = "", suite: str = "") -> Iterator[History]:
    """One history at a time, as each may be large."""
    state = State(folder)
    return (state.history(*pair) for pair in recorded_pairs(state, platform, suite))


def with_results(
    sources: Sequence[str], folder: Path | None, config: Config, platform: str = "", suite: str = ""
) -> Iterator[History]:
    """Results as the newest run, with no commit, of what the state holds for them. The state is not changed."""
    # The readers and the rules take longer to import than most views take to answer.
    from ci.diagnose.engine import Rules
    from ci.results.completeness import is_whole
    from ci.results.inputs import read_runs
    from ci.results.labels import UNNAMED, labelled
    from ci.results.suite import join_runs
    from ci.state.update import add_run

    rules, state = Rules(config.rules), State(folder) if folder else None
    for joined in join_runs(labelled(read_runs(sources, rules), config, platform, suite), rules):
        key = joined.platform, joined.suite
        if state and key not in state.pairs() and UNNAMED in key:
            alike = recorded_pairs(state, *("" if part == UNNAMED else part for part in key))
            if len(alike) > 1:
                raise InputError(sources[0], "say with --platform and --suite which of the recorded ones this is")
            key = alike[0]
        history = state.history(*key) if state else History(*key)
        whole = is_whole(joined, config)
        yield add_run(history, joined, commit="", now=time.time(), whole=whole, keep=len(history.runs) + 1)

"""Finds the two runs that a command line names, and pairs their suites."""

import re
from collections.abc import Iterator
from pathlib import Path

from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.document import suggest
from ci.state.folder import State
from ci.state.model import History
from ci.state.snapshots import at_commit, snapshots
from ci.views.compare.clusters import VERSION, Comparisons, NamedRun, compare
from ci.views.histories import recorded_pairs, with_results

_RUN = re.compile(r"(?P<platform>[^@~]*)(?:@(?P<commit>[0-9a-fA-F]+)|~(?P<back>\d{1,4}))?")


def compare_named(left: str, right: str | None, folder: Path | None, config: Config, suite: str) -> Comparisons:
    """A platform alone is compared with its own run before."""
    state = State(folder) if folder else None
    if right is None:
        if state is None or left not in dict(recorded_pairs(state)):
            advice = suggest(left, dict(recorded_pairs(state))) if state else "that needs --state"
            raise InputError(left, f"give two things to compare, or one recorded platform; {advice}")
        left, right = f"{left}~1", left
    ours, theirs = (_sides(name, state, config, suite) for name in (left, right))
    by_platform = any(len({each.history.platform for each in sides}) > 1 for sides in (ours, theirs))
    one, other = (_keyed(sides, by_platform=by_platform) for sides in (ours, theirs))
    if len(ours) == len(theirs) == 1 and "" in (ours[0].run.commit, theirs[0].run.commit):
        return Comparisons(VERSION, [compare(ours[0], theirs[0])], [])  # a bare report names no suite
    if one.keys().isdisjoint(other):
        raise InputError(right, f"it has no suite in common with {left}: {', '.join(other)} and {', '.join(one)}")
    unpaired = [f"{key} is only in {left if key in one else right}" for key in sorted(one.keys() ^ other.keys())]
    return Comparisons(VERSION, [compare(one[key], other[key]) for key in one if key in other], unpaired)


def _keyed(sides: list[NamedRun], *, by_platform: bool) -> dict[str, NamedRun]:
    return {f"{each.history.platform}/" * by_platform + each.history.suite: each for each in sides}


def _sides(name: str, state: State | None, config: Config, suite: str) -> list[NamedRun]:
    """A recorded platform goes before a file of the same name, and a file before a commit."""
    platforms = list(dict(recorded_pairs(state))) if state else []
    parts = _RUN.fullmatch(name.strip())
    if not (parts and (parts["platform"] in platforms or (not parts["platform"] and state))):
        if state is None or Path(name).exists() or re.search(r"[/\\*]", name):
            return [NamedRun(name, each, each.runs[-1]) for each in with_results([name], None, config, suite=suite)]
        parts = _RUN.fullmatch(f"@{name.strip()}")
    if parts is None or state is None:
        raise InputError(name, f"not a recorded platform, a commit or a file; {suggest(name, platforms)}")
    histories = (state.history(*pair) for pair in recorded_pairs(state, parts["platform"], suite))
    sides = [side for history in histories for side in _recorded(name, history, parts["commit"], parts["back"])]
    if not sides:
        raise InputError(name, "no such run is kept" + "; give at least 7 digits of a commit" * bool(parts["commit"]))
    return sides


def _recorded(label: str, history: History, commit: str | None, back: str | None) -> Iterator[NamedRun]:
    runs = snapshots(history)
    run = at_commit(runs, commit) if commit else next(iter(runs[::-1][int(back or 0) :]), None)
    if run:
        yield NamedRun(label, history, run)

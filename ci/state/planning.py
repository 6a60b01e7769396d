"""Plans the matrix from the configuration and the state."""

import functools
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.config.schema import Config, Suite
from ci.errors import InputError
from ci.model import file_of
from ci.plan.model import Plan
from ci.plan.planner import Durations, TooManyJobsError, make_plan
from ci.state.bases import Key, lineage
from ci.state.durations import durations
from ci.state.folder import DamagedStateError, State
from ci.state.model import History
from ci.state.recorded import base_runs


def all_pairs(config: Config, platforms: Sequence[str] = (), suites: Sequence[str] = ()) -> list[Key]:
    """Each platform and suite that has jobs, of those named or of all."""
    return [
        (platform, suite)
        for platform in config.platforms
        if not platforms or platform in platforms
        for suite in config.suites_on(platform)
        if not suites or suite in suites
    ]


def plan_jobs(
    config: Config, where: Path, pairs: Sequence[Key], state: Path | None, base_commit: str | None = None
) -> tuple[Plan, list[str]]:
    """The plan, and what its user should know about it. `where` is the configuration's file."""
    recorded = _Recorded(config, state, base_commit)
    try:
        plan, notes = make_plan(config, pairs, recorded.durations)
    except TooManyJobsError as error:
        raise InputError(where, str(error)) from error
    upstreams = {name: commit for name, commit in recorded.upstreams.items() if name in plan.platforms}
    return replace(plan, base_upstreams=upstreams), list(dict.fromkeys([*recorded.notes, *notes]))


class _Recorded:
    """What the planner takes from the state. Damage costs balance only, so it is a note and not an error."""

    def __init__(self, config: Config, folder: Path | None, base_commit: str | None) -> None:
        self.notes: list[str] = []
        self.upstreams: dict[str, str] = {}
        self._config = config
        self._commits = lineage(base_commit).commits if folder else None
        self._own = functools.lru_cache(maxsize=1)(self._measure)
        try:
            self._state = State(folder) if folder else None
        except DamagedStateError as error:
            self._state = None
            self.notes.append(str(error))

    def durations(self, platform: str, suite: str) -> Durations | None:
        """The platform's own, or else those of the most similar platform that has some."""
        if self._state is None:
            return None
        wanted = self._config.platforms[platform]

        def distance(name: str) -> tuple[bool, ...]:
            other = self._config.platforms.get(name)
            return name != platform, not other or other.device != wanted.device, not other or other.os != wanted.os

        candidates = sorted((name for name, each in self._state.pairs() if each == suite), key=distance)
        return next(filter(None, (self._own(name, suite) for name in candidates)), None)

    def _measure(self, platform: str, suite: str) -> Durations | None:
        try:
            history = self._state.history(platform, suite) if self._state else History(platform, suite)
        except DamagedStateError as error:
            self.notes.append(str(error))
            return None
        for run in base_runs(history, self._commits):
            if run.environment.upstream:
                self.upstreams[platform] = run.environment.upstream
        measured = durations(history)
        if measured and _from_another_root(measured, self._config.suites[suite]):
            example = file_of(next(iter(measured.tests)))
            self.notes.append(
                f"{platform}/{suite}: none of the recorded files, such as {example}, is under the suite's root; "
                "they were recorded from another folder (see `id-prefix`)"
            )
            return None
        return measured


def _from_another_root(measured: Durations, suite: Suite) -> bool:
    root = Path(suite.root)
    if not suite.has_files or any((root / file).exists() for file in set(map(file_of, measured.tests))):
        return False
    return any(next((root / path).rglob("test_*.py"), None) or (root / path).is_file() for path in suite.paths or ".")

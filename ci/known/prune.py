"""Decides from history which entries are no longer needed."""

import datetime
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ci.known.entry import Entry
from ci.known.index import EntryIndex
from ci.model import file_of
from ci.results.status import ABSENT, FAILED, FLAKY, PASSED, SKIPPED
from ci.state.model import History, RecordedRun


class PassStreak(NamedTuple):
    """How an entry's tests have done on one platform, or on all that it covers."""

    passes: int  # the fewest passes in a row of any of its tests
    weakest: str  # which test that is and where, or why there is no count


def pass_streaks(
    entries: Sequence[Entry], histories: Iterable[History], pairs: Sequence[tuple[str, str]]
) -> list[PassStreak]:
    """For each entry, its worst streak. `pairs` are the platforms and suites that exist, recorded or not."""
    index = EntryIndex(entries)
    found: list[dict[tuple[str, str], PassStreak | None]] = [{} for _ in entries]
    for history in histories:
        record, key = _SuiteHistory(history), (history.platform, history.suite)
        for entry, tests, own in zip(entries, index.select(record.places), found, strict=True):
            if entry.covers(*key) and history.runs:
                own[key] = record.streak(entry, tests)
    return [_worst(entry, own, pairs) for entry, own in zip(entries, found, strict=True)]


def _worst(
    entry: Entry, found: dict[tuple[str, str], PassStreak | None], pairs: Sequence[tuple[str, str]]
) -> PassStreak:
    """A suite that has none of the tests is no obstacle, but a platform that the entry names must have run one."""
    counted = {key: streak for key, streak in found.items() if streak}
    for key in pairs:
        if entry.covers(*key) and key not in found:
            return PassStreak(0, f"no run of {'/'.join(key)} is recorded")
    for platform in entry.platforms:
        if all(platform != each for each, _ in counted):
            return PassStreak(0, f"none of its tests is recorded on {platform}")
    return min(counted.values(), default=PassStreak(0, "none of its tests is recorded"))


class _SuiteHistory:
    def __init__(self, history: History) -> None:
        self._history = history
        self._where = f"{history.platform}/{history.suite}"
        self.places = {test: at for at, test in enumerate(history.tests)}
        self._files: dict[str, list[int]] = defaultdict(list)
        for test, at in self.places.items():
            if "::" in test:
                self._files[file_of(test)].append(at)

    def streak(self, entry: Entry, tests: Sequence[str]) -> PassStreak | None:
        """None where this suite is known to have none of the entry's tests."""
        runs = self._history.runs
        telling = [_tells(run, entry) for run in runs]
        streaks, idle = [], None
        for test in tests:
            letters = [self._letter(run, test) for run in runs]
            if self._is_gone(letters):
                continue
            if not entry.skip and set(letters) <= {SKIPPED, ABSENT}:
                idle = PassStreak(0, f"{test} has only been skipped on {self._where}")
            else:
                streaks.append(PassStreak(_streak(letters, telling), f"{test} on {self._where}"))
        if streaks or idle:
            return min(streaks, default=idle)
        if not any(run.whole for run in runs):
            return PassStreak(0, f"no whole run of {self._where} is recorded")
        file = entry.pattern.file or file_of(entry.pattern.text)
        if file in self.places and runs[-1].outcomes[self.places[file]] != ABSENT:
            return PassStreak(0, f"{file} was not collected on {self._where}")
        return None

    def _letter(self, run: RecordedRun, test: str) -> str:
        """A test shares the fate of a file that was not collected, and a file passes once it is collected."""
        letter = run.outcomes[self.places[test]]
        if letter != ABSENT:
            return letter
        if "::" not in test:
            return PASSED if any(run.outcomes[at] == PASSED for at in self._files.get(test, ())) else ABSENT
        file = self.places.get(file_of(test))
        return ABSENT if file is None else run.outcomes[file]

    def _is_gone(self, letters: Sequence[str]) -> bool:
        """Whether a whole run has done without the test since it was last seen."""
        for run, letter in zip(reversed(self._history.runs), reversed(letters), strict=True):
            if letter != ABSENT or run.whole:
                return letter == ABSENT
        return False


def _tells(run: RecordedRun, entry: Entry) -> bool:
    """A pass before the entry was added, or with versions outside its range, says nothing against it."""
    day = datetime.datetime.fromtimestamp(run.recorded, datetime.timezone.utc).date()
    return (entry.added is None or day >= entry.added) and not entry.out_of_range(run.environment)


def _streak(letters: Sequence[str], telling: Sequence[bool]) -> int:
    """The passes since the test last failed, needed a retry, or began to be skipped."""
    began = letters.index(SKIPPED) if SKIPPED in letters else -1
    streak = 0
    for at, (letter, tells) in enumerate(zip(letters, telling, strict=True)):
        if letter in (FAILED, FLAKY) or at == began:
            streak = 0
        elif letter == PASSED and tells:
            streak += 1
    return streak

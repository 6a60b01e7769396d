"""Finds the tests that part of a name means, and gives the history of each on every platform."""

import difflib
import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ci.blame.result import Blame
from ci.config.schema import Config
from ci.errors import InputError
from ci.known.failures import KnownFailures
from ci.model import file_of
from ci.plan.model import Plan
from ci.plan.planner import TooManyJobsError, make_plan
from ci.plan.route import Router, group_of, suite_groups
from ci.state.durations import durations
from ci.state.model import History
from ci.state.timeline import Timeline
from ci.triage.reproduce import reproduce
from ci.views.why.history import VERSION, TestHistory, WhyAnswer, history_of_test, mentions

MAX_TOLD = 5
MAX_LISTED = 50
MAX_COMPARED = 2000
BATCH = 500


@dataclass(frozen=True)
class WhySources:
    """What is known besides the histories."""

    config: Config
    known: KnownFailures
    plan: Plan | None
    blames: Sequence[Blame]
    selected: Callable[[History, str], str] = lambda history, test: ""  # whether the change selects a test, and why


def explain(words: Sequence[str], histories: Sequence[History], sources: WhySources) -> WhyAnswer:
    """A test matches if its id holds every word, in any letter case. A whole id or name shuts out mere parts."""
    query = " ".join(words).strip()
    if not query:
        raise InputError("TEST", "give at least part of a test's name")
    found = _matching(query, histories)
    tests = sorted({test for each in found for test in each})
    if not tests and any(sources.known.entries_for(query, each.platform, each.suite) for each in histories):
        tests = [query]  # a skip list may have kept it out of every report
    if not tests:
        raise InputError(query, f"no recorded test has this in its id{_nearest(query, histories)}")
    told = tests if len(tests) <= MAX_TOLD else []
    lookups = [_SuiteLookup(history, places, sources) for history, places in zip(histories, found, strict=True)]
    stories = []
    for test in told:
        suites = {each.history.suite for each in lookups if each.knows(test)}
        stories += [each.history_of(test) for each in lookups if each.history.suite in suites]
    return WhyAnswer(VERSION, len(tests), tests[:MAX_LISTED], stories)


def _matching(query: str, histories: Sequence[History]) -> list[dict[str, int]]:
    file, separator, name = query.partition("::")
    if ".py" in file:
        query = file.replace("\\", "/").removeprefix("./") + separator + name
    folded = query.lower()
    longest, *others = sorted(folded.split(), key=len, reverse=True)
    found = [_holding(longest, each.tests) for each in histories]
    rules: list[Callable[[str], bool]] = [
        query.__eq__,
        lambda test: test.lower().endswith((f"::{folded}", f"/{folded}")) and "::" in test,
        lambda test: all(word in test.lower() for word in others),
    ]
    for rule in rules:
        narrowed = [{test: at for test, at in each.items() if rule(test)} for each in found]
        if any(narrowed):
            return narrowed
    return [{} for _ in found]


def _holding(word: str, tests: Sequence[str]) -> dict[str, int]:
    """Ids are sifted a batch at a time, which is several times as quick as one by one."""
    starts = [at for at in range(0, len(tests), BATCH) if word in "".join(tests[at : at + BATCH]).lower()]
    return {
        test: at
        for start in starts
        for at, test in enumerate(tests[start : start + BATCH], start)
        if word in test.lower()
    }


def _nearest(query: str, histories: Sequence[History]) -> str:
    """A slip leaves one half of a name whole, and comparing with every id would take a minute."""
    name = query.rpartition("::")[2].lower()
    halves = name[: len(name) // 2], name[len(name) // 2 :]
    near: set[str] = set()
    for half in halves:
        holders = (test.rpartition("::")[2] for each in histories for test in each.tests if half in test)
        near.update(sorted(set(holders), key=lambda each: (abs(len(each) - len(name)), each))[:MAX_COMPARED])
    best = difflib.get_close_matches(name[:300], near, n=1, cutoff=0.7)
    return f"; did you mean `{best[0]}`?" if best else ""


class _SuiteLookup:
    def __init__(self, history: History, places: dict[str, int], sources: WhySources) -> None:
        self.history, self._places, self._sources = history, places, sources
        self._key = history.platform, history.suite

    def knows(self, test: str) -> bool:
        return test in self._places or bool(self._sources.known.entries_for(test, *self._key))

    def history_of(self, test: str) -> TestHistory:
        sources, at = self._sources, self._places.get(test)
        if at is None:
            entries = mentions(test, self.history, sources.known, self.history.runs[-1].environment)
            found = TestHistory(test, *self._key, "absent", entries=entries)
        else:
            found = history_of_test(self._timeline, at, sources.known, sources.blames)
        job, note = self._job(test, at)
        return replace(
            found,
            job=job,
            job_note=note,
            selected=sources.selected(self.history, test),
            reproduce=reproduce(sources.config, *self._key, test),
        )

    def _job(self, test: str, at: int | None) -> tuple[str, str]:
        history, plan = self.history, self._sources.plan
        if plan:
            job = Router(plan, *self._key).job_of(test) if history.suite in plan.suites else None
            return (job, "by the plan") if job else ("", "the plan gives it to no job")
        if refusal := self._left_out(test):
            return "", refusal
        if at is not None and history.last_job and (job := history.job_ids[history.last_job[at]]):
            return job, "when it last ran"
        job = self._router.job_of(test) if self._router else None
        return (job, "by the configuration") if job else ("", "its results name no job; give --plan or --config")

    def _left_out(self, test: str) -> str:
        config = self._sources.config
        if not self._is_configured:
            return ""
        group = group_of(test, suite_groups(config, self.history.suite))
        if group not in config.groups(*self._key):
            return f"this platform lacks or excludes the dtype group `{group}`"
        files = self._sources.known.only_files(*self._key)
        return "" if files is None or file_of(test) in files else "its file is not among the keys of the skip lists"

    @property
    def _is_configured(self) -> bool:
        return (
            self.history.platform in self._sources.config.platforms
            and self.history.suite in self._sources.config.suites
        )

    @functools.cached_property
    def _timeline(self) -> Timeline:
        return Timeline(self.history)

    @functools.cached_property
    def _router(self) -> Router | None:
        if not self._is_configured:
            return None
        measured = functools.cache(lambda platform, suite: durations(self.history))
        try:
            return Router(make_plan(self._sources.config, [self._key], measured)[0], *self._key)
        except TooManyJobsError:
            return None

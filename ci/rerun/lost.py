"""With no record of the base, asks its checkout whether tests have vanished or are newly skipped."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import filterfalse

from ci.change.files import kind_of
from ci.change.local import repository
from ci.config.schema import Config, Suite
from ci.known.failures import KnownFailures
from ci.model import Collected, file_of
from ci.rerun.base import NoBaseError
from ci.rerun.sides import Sides, edited_files, files_like_tests
from ci.results.suite import SuiteResults
from ci.text.words import count, some

SAMPLE = 40  # of the skipped tests

_STEERS_COLLECTION = re.compile(r"(conftest|helpers?|utils?|common)[^/]*\.py$|\.(ini|toml|cfg|ya?ml)$")


@dataclass(frozen=True)
class Leads:
    """What is worth looking at in the base."""

    files: list[str]  # to count the tests of
    skipped: list[str]


def find_leads(
    sheet: SuiteResults, suite: Suite, changed: Sequence[str], config: Config, known: KnownFailures
) -> Leads | None:
    """None where the change cannot have lost enough tests to matter."""
    kinds = set(map(kind_of, changed))
    if suite.ctest or suite.pyargs or kinds <= {"docs", "test", "selection"} or any(run.gaps for run in sheet.runs):
        return None
    collected, edited = _collected(sheet), set(edited_files(suite, repository(), changed))

    def meant(test: str) -> bool:
        return file_of(test) in edited or bool(known.skip(test, sheet.platform, sheet.suite, sheet.environment))

    listed = known.only_files(sheet.platform, sheet.suite)
    failed = {test for test, result in sheet.results.items() if result.outcome == "failed"}
    files = set(filterfalse(meant, {*collected, *(files_like_tests(suite) if listed is None else ())} - failed))
    if not any(map(_STEERS_COLLECTION.search, changed)):
        files = {file for file in files if file not in collected or not collected[file].tests}
    skipped = [
        test
        for test, result in sheet.results.items()
        if result.outcome == "skipped" and "::" in test and "selection" not in kinds and not meant(test)
    ]
    passed = sum(result.outcome == "passed" for result in sheet.results.values())
    worth_it = files or len(skipped) > config.max_lost_share * (passed + len(skipped))
    return Leads(sorted(files), skipped) if worth_it else None


def lost_tests(sheet: SuiteResults, leads: Leads, sides: Sides, config: Config) -> str:
    """Why the run is incomplete, or an empty string. The skipped tests are estimated from an even sample."""
    sample = leads.skipped[:: len(leads.skipped) // SAMPLE + 1]
    run = sides.base.run([*leads.files, *sample], "")
    if run.gaps:
        raise NoBaseError(run.gaps[0])
    now = _collected(sheet)
    gone = {
        file: run.collected[file].tests - (now[file].tests if file in now else 0)
        for file in leads.files
        if file in run.collected
    }
    gone = {file: tests for file, tests in gone.items() if tests > 0}
    passing = [result.test for result in run.results if result.outcome == "passed"]
    lost = sum(gone.values()) + (len(leads.skipped) * len(passing) // len(sample) if sample else 0)
    total = lost + sum(result.outcome in ("passed", "failed") for result in sheet.results.values())
    if lost <= config.max_lost_share * total:
        return ""
    about = "about " * (len(sample) < len(leads.skipped) and bool(passing))
    return (
        f"{about}{lost:,} of the {count(total, 'test')} of {sheet.suite} at the base {sides.commit[:10]} are skipped "
        f"or gone, and `max-lost` is {config.max_lost}: {some([*gone, *passing])}"
    )


def _collected(sheet: SuiteResults) -> dict[str, Collected]:
    return {file: each for run in sheet.runs for file, each in run.collected.items()}

"""Writes the HTML report."""

import copy
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.versioned import write_atomically
from ci.known.failures import KnownFailures
from ci.known.load import load_known
from ci.state.bases import Key
from ci.state.folder import State
from ci.state.model import History
from ci.state.snapshots import same_commit
from ci.triage.report import Finding, Report
from ci.views.coverage.counts import coverage
from ci.views.histories import recorded, with_results
from ci.views.html.comparison import Comparison, Excuses
from ci.views.html.details import details_of
from ci.views.html.heat import heat_maps
from ci.views.html.page import page_html
from ci.views.html.rows import Rows
from ci.views.html.section import section_of
from ci.views.html.summary import BEHIND_SECONDS, Summary, summary_of, summary_of_change

EARLIER = "earlier"  # in place of the commit of a base that is the newest run's too


def write_report(
    out: Path,
    results: Sequence[str],
    state: Path | None,
    config: Config,
    platform: str = "",
    suite: str = "",
    against: Mapping[Key, tuple[str, Sequence[Finding]]] | None = None,
) -> Summary:
    """The page of a state's newest runs, or of results. Replaces `out`, or leaves it as it was.

    `against` has the commit of each suite's base, and the failures that triage found to be new since.
    """
    check_target(out, state)
    comparisons = []
    for history in (each for each in _histories(results, state, config, platform, suite) if each.runs):
        since, new = (against or {}).get((history.platform, history.suite), ("", ()))
        if since and same_commit(since, history.runs[-1].commit):  # records of one commit would be joined into one run
            earlier = (
                replace(run, commit=EARLIER) if same_commit(since, run.commit) else run for run in history.runs[:-1]
            )
            history, since = replace(history, runs=(*earlier, history.runs[-1])), EARLIER
        comparisons.append(Comparison(history, since, [replace(each, blocks=True) for each in new]))
    return write_page(out, comparisons, config, load_known(config), only=(platform, suite), current=bool(results))


def write_page(
    out: Path,
    comparisons: Sequence[Comparison],
    config: Config,
    known: KnownFailures,
    *,
    only: tuple[str, str] = ("", ""),
    current: bool = False,
    report: Report | None = None,
    narrowed: bool = False,
) -> Summary:
    """`report` is triage's, on a change. No `current` suite counts as given up; a `narrowed` run left tests out."""
    retired = set() if current else _retired([each.history for each in comparisons], config)
    left_out = [f"{'/'.join(pair)} is left out, as it is no longer configured or run" for pair in sorted(retired)]
    comparisons = [each for each in comparisons if each.key not in retired]
    known, now = Excuses(known, comparisons), time.time()
    bases = {each.key: each.since for each in comparisons if each.is_named}
    histories = (each.history for each in comparisons)
    counted = coverage(histories, config, known, now=now, since=lambda each: bases.get((each.platform, each.suite), ""))
    counted = replace(
        counted,
        unrecorded=[pair for pair in counted.unrecorded if only[0] in ("", pair[0]) and only[1] in ("", pair[1])],
        zeros=[zero for zero in counted.zeros if zero.how == "dropped" or not narrowed],
    )
    sections, details = [], []
    for rows in (Rows(copy.copy(each), config, known) for each in comparisons):  # so that one diff is held at a time
        sections.append(section_of(rows))
        details.append(details_of(rows))
    if report:
        summary = summary_of_change(sections, counted, report, now)
    else:
        summary = summary_of(sections, counted, config, [*left_out, *known.warnings], now)
    page = page_html(summary, sections, details, heat_maps(counted, sections, summary, config))
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, page.encode())
    except OSError as error:
        raise InputError(out, f"cannot write the report: {error.strerror}") from error
    return summary


def check_target(out: Path, state: Path | None = None) -> None:
    """In `--out junit/*.xml` the shell makes a result the target."""
    if out.is_dir():
        raise InputError(out, "this is a folder; name the file, such as report.html")
    if out.exists() and out.suffix.lower() not in (".html", ".htm"):
        raise InputError(out, "this file exists and is not named .html, so it is not replaced")
    if state and out.resolve().is_relative_to(state.resolve()) and not State(state).pairs():
        raise InputError(out, "a file in this empty state would keep `ci record` from using it; write it elsewhere")


def _retired(histories: Sequence[History], config: Config) -> set[tuple[str, str]]:
    """The state never forgets a platform or a suite, and one that was given up would be missing from every report."""
    planned = {(platform, suite) for platform in config.platforms for suite in config.suites_on(platform)}
    times = {(each.platform, each.suite): each.runs[-1].recorded for each in histories}
    newest = max((times[pair] for pair in planned & times.keys()), default=0)
    return {pair for pair in times.keys() - planned if newest - times[pair] > BEHIND_SECONDS}


def _histories(results: Sequence[str], state: Path | None, config: Config, platform: str, suite: str) -> list[History]:
    if results:
        return list(with_results(results, state, config, platform, suite))
    return list(recorded(state, platform, suite)) if state and State(state).pairs() else []

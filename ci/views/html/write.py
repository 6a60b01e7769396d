"""Writes the HTML report."""

import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.versioned import write_atomically
from ci.known.load import load_known
from ci.state.folder import State
from ci.state.model import History
from ci.views.coverage.counts import coverage
from ci.views.histories import recorded, with_results
from ci.views.html.heat import heat_maps
from ci.views.html.page import page_html
from ci.views.html.section import section_of
from ci.views.html.summary import BEHIND_SECONDS, Summary, summary_of


def write_report(
    out: Path, results: Sequence[str], state: Path | None, config: Config, platform: str = "", suite: str = ""
) -> Summary:
    """Replaces `out` with the page, or leaves it as it was."""
    _check_target(out, state)
    histories = [each for each in _histories(results, state, config, platform, suite) if each.runs]
    retired = set() if results else _retired(histories, config)
    histories = [each for each in histories if (each.platform, each.suite) not in retired]
    known, now = load_known(config), time.time()
    left_out = [f"{'/'.join(pair)} is left out, as it is no longer configured or run" for pair in sorted(retired)]
    counted = coverage(histories, config, known, now=now)
    asked = [pair for pair in counted.unrecorded if platform in ("", pair[0]) and suite in ("", pair[1])]
    counted = replace(counted, unrecorded=asked)
    sections = [section_of(history, config, known) for history in histories]
    summary = summary_of(sections, counted, config, [*left_out, *known.warnings], now)
    page = page_html(summary, sections, heat_maps(counted, summary, config))
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(out, page.encode())
    except OSError as error:
        raise InputError(out, f"cannot write the report: {error.strerror}") from error
    return summary


def _check_target(out: Path, state: Path | None) -> None:
    """In `--out junit/*.xml` the shell makes a result the target."""
    if out.is_dir():
        raise InputError(out, "this is a folder; --out names the file, such as report.html")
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

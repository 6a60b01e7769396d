"""The times of models over the recorded runs."""

from typing import NamedTuple

from ci.results.noise import MEAN, MODES, Band, Mode, Timings, bands, geometric_means
from ci.state.model import History, RecordedRun


class Series(NamedTuple):
    """One test's time in one mode."""

    values: list[float | None]  # one for each of `History.runs`; None where that run did not time it
    band: Band  # what the next run is held against


def timed_up_to(history: History, run: RecordedRun) -> list[Timings]:
    """The timings of `run` and of those before it on the same kind of device, oldest first."""
    device = run.environment.device
    runs = [each for each in history.runs if each.timings and each.recorded <= run.recorded]
    return [each.timings for each in runs if not device or each.environment.device in ("", device)]


def timed_series(history: History) -> dict[str, dict[Mode, Series]]:
    """The recorded times and the band of each timed test, in milliseconds, and of each file's `MEAN`, as a ratio."""
    known = bands(timed_up_to(history, history.runs[-1])) if history.runs else {}
    means = [geometric_means(run.timings, known) for run in history.runs] if known else []
    found: dict[str, dict[Mode, Series]] = {}
    for (test, mode), band in sorted(known.items(), key=lambda each: (each[0][0], MODES.index(each[0][1]))):
        if test.endswith(MEAN):
            values = [each[test, mode][0] if (test, mode) in each else None for each in means]
        else:
            values = [getattr(run.timings[test], mode) if test in run.timings else None for run in history.runs]
        found.setdefault(test, {})[mode] = Series(values, band)
    return found

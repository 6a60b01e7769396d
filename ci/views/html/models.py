"""Each model's time over the recorded runs, with the band of noise that the newest run was held against."""

from msgspec import Struct

from ci.model import file_of
from ci.results.noise import MEAN, MODES, Band, geometric_means, mean_bands
from ci.text.safe import plain
from ci.views.html.rows import Rows


class Chart(Struct, frozen=True):
    """In milliseconds, or for a mean as a multiple of its models' usual times."""

    mode: str
    values: list[float | None]  # one for each run
    band: tuple[float, float, float] | None  # the lower end, the usual time and the limit; None with no earlier time
    noise: float | None  # None where too few runs tell it
    slower: bool


class Model(Struct, frozen=True):
    """One timed test, or the geometric mean of a file's."""

    name: str
    row: int | None  # None for a mean
    charts: list[Chart]


def models_in(rows: Rows) -> list[Model]:
    """By file, each with its mean first. That leaves out a model that is slower by itself, as triage does."""
    speed = rows.comparison.speed
    together = {key: band for key, band in speed.bands.items() if key[0] not in speed.slower}
    known = speed.bands | mean_bands(rows.comparison.timings, together)
    means = [geometric_means(run.timings, together) for run in rows.runs]
    models = []
    tests = {test for run in rows.runs for test in run.timings if test in rows.index and rows.fates[rows.index[test]]}
    tests |= {test for test, _ in means[-1]}
    for test in sorted(tests, key=lambda test: (file_of(test), not test.endswith(MEAN), test)):
        charts = []
        for mode in MODES:
            if test.endswith(MEAN):
                values = [each[test, mode][0] if (test, mode) in each else None for each in means]
            else:
                values = [getattr(run.timings[test], mode) if test in run.timings else None for run in rows.runs]
            slower = test in speed.slower and mode in speed.slower[test].modes
            charts.append(_chart(mode, values, known.get((test, mode)), slower=slower))
        models.append(Model(plain(test), None if test.endswith(MEAN) else rows.row[rows.index[test]], charts))
    return models


def _chart(mode: str, values: list[float | None], band: Band | None, *, slower: bool) -> Chart:
    shown = [value and float(f"{value:.5g}") for value in values]
    return Chart(mode, shown, band and (band.low, band.usual, band.limit), band and band.noise, slower)

"""What a model's time usually is, and how far from that it may be by chance. docs/reference/models.md has the method.

Times are compared by their logarithms, since noise is a share of the time.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import pairwise
from statistics import fmean, median
from typing import Literal, NamedTuple

from ci.model import Timing, file_of

Mode = Literal["compiled", "eager"]
MODES: tuple[Mode, ...] = ("compiled", "eager")
Timings = Mapping[str, Timing]  # those of one run, by test

MEAN = "::(geometric mean)"  # after a file's name: the id of all its models together
MODEL_FLOOR, MEAN_FLOOR = 1.10, 1.03  # a time must be more than this many times its usual one to count
UNJUDGED_MODEL, UNJUDGED_MEAN = 2.0, 1.25  # the same, where there are too few runs to tell the noise
LEAST_RUNS, WINDOW = 5, 30  # of the newest runs that timed a model
LEAST_MODELS = 3  # for a mean
FALSE_ALARMS = 0.002  # of unchanged runs, for all models together, and as many again for all means
JUMP = 7  # a step between two runs that is this many times the ordinary ones is no noise
FAR, FAR_FACTOR = 4, 1.5  # times its noise, or its usual time: that is worth a look, even where it stops nothing
LEAST_NOISE = 0.001
NOISES = [LEAST_NOISE * 1.25**step for step in range(32)]  # those that a series may truly have, up to 100%
UNSEEN = 4  # so many series count as having any noise, beside those on record


class Band(NamedTuple):
    """Where a time is expected: in milliseconds, or for a mean as a multiple of its models' usual times."""

    usual: float
    limit: float  # a time above this is a slow-down
    noise: float | None  # the standard deviation, as a share; None with fewer than `LEAST_RUNS`
    runs: int
    batch: int = 0
    before: "Band | None" = None  # without the newest run, where that alone is far slower

    @property
    def low(self) -> float:
        """As far below the usual time as `limit` is above."""
        return self.usual**2 / self.limit

    def is_far(self, time: float) -> bool:
        """Whether a time is far above the usual one, though it may be within `limit`."""
        return bool(self.noise and math.log(time / self.usual) > min(FAR * self.noise, math.log(FAR_FACTOR)))


Bands = Mapping[tuple[str, Mode], Band]


class Spread(NamedTuple):
    """What a series says of its next value."""

    level: float
    noise: float
    widening: float  # of the noise, in the next value's distance from `level`, which is itself an estimate
    freedom: int  # degrees of it in `noise`


def typical(timings: Sequence[Timing]) -> Timing:
    """Several measurements of one commit as one."""
    return Timing(median(each.compiled for each in timings), median(each.eager for each in timings), timings[-1].batch)


def model_bands(earlier: Sequence[Timings]) -> dict[tuple[str, Mode], Band]:
    """The band of each test in each mode, after these runs of one suite, oldest first."""
    runs = _comparable(earlier)
    series: dict[tuple[str, Mode], list[float]] = defaultdict(list)
    for timings in runs:
        for test, timing in timings.items():
            for mode in MODES:
                series[test, mode].append(math.log(getattr(timing, mode)))
    batches = {test: timing.batch for timings in runs for test, timing in timings.items()}
    found = _bands(series, MODEL_FLOOR, UNJUDGED_MODEL)
    return {key: band._replace(batch=batches[key[0]]) for key, band in found.items()}


def mean_bands(earlier: Sequence[Timings], models: Bands) -> dict[tuple[str, Mode], Band]:
    """The band of each file's `MEAN` over just these models."""
    means: dict[tuple[str, Mode], list[float]] = defaultdict(list)
    for timings in _comparable(earlier):
        for key, (mean, _) in geometric_means(timings, models).items():
            means[key].append(math.log(mean))
    return _bands(means, MEAN_FLOOR, UNJUDGED_MEAN)


def bands(earlier: Sequence[Timings]) -> dict[tuple[str, Mode], Band]:
    """Those of the models, and of their means."""
    models = model_bands(earlier)
    return models | mean_bands(earlier, models)


def geometric_means(
    timings: Timings, known: Bands, least: int = LEAST_MODELS
) -> dict[tuple[str, Mode], tuple[float, list[str]]]:
    """Each file's mean, and its models. Each counts against its usual time, so one that is missing moves nothing."""
    ratios: dict[tuple[str, Mode], dict[str, float]] = defaultdict(dict)
    for test, timing in timings.items():
        for mode in MODES:
            if (band := known.get((test, mode))) and band.batch == timing.batch:
                ratios[file_of(test) + MEAN, mode][test] = math.log(getattr(timing, mode) / band.usual)
    return {key: (math.exp(fmean(own.values())), list(own)) for key, own in ratios.items() if len(own) >= least}


def _comparable(earlier: Sequence[Timings]) -> list[dict[str, Timing]]:
    """Each test's newest timings, at the batch size that it has now."""
    batches = {test: timing.batch for timings in earlier for test, timing in timings.items()}
    left = dict.fromkeys(batches, WINDOW)
    runs = []
    for timings in reversed(earlier):
        runs.append({test: each for test, each in timings.items() if each.batch == batches[test] and left[test]})
        for test in runs[-1]:
            left[test] -= 1
    return runs[::-1]


def _bands(
    series: Mapping[tuple[str, Mode], list[float]], floor: float, unjudged: float
) -> dict[tuple[str, Mode], Band]:
    spreads = {key: spread(values) for key, values in series.items() if len(values) >= LEAST_RUNS}
    likely = dict(zip(spreads, _likely_noises(list(spreads.values())), strict=True))
    chance = _share([_exceeds(math.log(floor) / each.widening, likely[key]) for key, each in spreads.items()])
    found = {}
    for key, values in series.items():
        if key not in spreads:
            found[key] = Band(math.exp(median(values)), math.exp(max(values)) * unjudged, None, len(values))
            continue
        margin = _margin(likely[key], chance, math.log(floor) / spreads[key].widening)
        found[key] = _band(values, spreads[key], floor, margin)
        if len(values) - 1 in _jumps(values) and values[-1] > values[-2]:
            found[key] = found[key]._replace(before=_band(values[:-1], spread(values[:-1]), floor, margin))
    return found


def _band(values: Sequence[float], own: Spread, floor: float, margin: float) -> Band:
    limit = own.level + max(math.log(floor), margin * own.widening)
    # What the newest run shows is not the next one's fault, even where the level has not followed it yet.
    limit = max(limit, values[-1] + math.log(floor) / 2)
    limit = min(limit, max(values) + math.log(UNJUDGED_MODEL))  # No noise excuses more than no record would.
    return Band(math.exp(own.level), math.exp(limit), own.noise, len(values))


def _likely_noises(spreads: Sequence[Spread]) -> list[list[float]]:
    """For each series, the chance of each of `NOISES`: by its own runs, and by the noises that the others have.

    Among hundreds of models, some noisy ones look steady in a few runs. How many does, the others tell.
    """
    fits = [
        _as_shares([(ratio * math.exp((1 - ratio**2) / 2)) ** own.freedom for ratio in (own.noise / n for n in NOISES)])
        for own in spreads
    ]
    likely = fits
    for _ in range(3):
        totals = [sum(column) + UNSEEN / len(NOISES) for column in zip(*likely, strict=True)]
        likely = [
            _as_shares([each * (total - own) for each, total, own in zip(fit, totals, before, strict=True)])
            for fit, before in zip(fits, likely, strict=True)
        ]
    return likely


def _as_shares(weights: list[float]) -> list[float]:
    total = sum(weights)
    return [each / total for each in weights] if total else [0.0] * (len(weights) - 1) + [1.0]


def _exceeds(distance: float, likely: Sequence[float]) -> float:
    """The chance that noise alone goes beyond `distance`."""
    pairs = zip(likely, NOISES, strict=True)
    return sum(weight * math.erfc(distance / noise / math.sqrt(2)) for weight, noise in pairs if weight > 1e-12) / 2


def _margin(likely: Sequence[float], chance: float, least: float) -> float:
    """The distance that noise alone exceeds with at most this chance."""
    low, high = least, least if _exceeds(least, likely) <= chance else 10.0
    while high > low * 1.002:
        middle = math.sqrt(low * high)
        low, high = (middle, high) if _exceeds(middle, likely) > chance else (low, middle)
    return high


def _share(at_floor: list[float]) -> float:
    """The chance of a false alarm that one series may have. A steady one, which its floor protects, leaves the rest."""
    left, count = FALSE_ALARMS, len(at_floor)
    for chance in sorted(at_floor):
        if chance > left / count:
            return left / count
        left, count = left - chance, count - 1
    return FALSE_ALARMS


def spread(values: Sequence[float]) -> Spread:
    """A series is cut at its jumps, so that neither one bad night nor a change of speed on main counts as noise."""
    stretches = [values[start:stop] for start, stop in pairwise([0, *_jumps(values), len(values)])]
    freedom = len(values) - len(stretches)
    squares = sum((value - mean) ** 2 for each in stretches for mean in [fmean(each)] for value in each)
    noise = max(math.sqrt(squares / freedom), LEAST_NOISE)
    newest = median(stretches[-1])
    alike = [value for each in stretches if abs(median(each) - newest) <= 3 * noise for value in each]
    return Spread(median(alike), noise, math.sqrt(1 + 1.5 / len(alike)), freedom)


def _jumps(values: Sequence[float]) -> Iterator[int]:
    """Only a few steps can be jumps: a model that often has two speeds is a noisy one."""
    steps = [abs(after - before) for before, after in pairwise(values)]
    ordinary = sorted(steps)[: -max(len(steps) // 4, 1)]
    least = max(JUMP * math.sqrt(fmean(step**2 for step in ordinary)), ordinary[-1], JUMP * LEAST_NOISE)
    return (at for at, step in enumerate(steps, 1) if step > least)


def tail(distance: float, freedom: int) -> float:
    """The chance that Student's t exceeds `distance`, by the finite series for whole degrees of freedom."""
    angle = math.atan(distance / math.sqrt(freedom))
    odd = freedom % 2
    term, total, square = math.cos(angle) if odd else 1.0, 0.0, math.cos(angle) ** 2
    for step in range(1 + odd, freedom, 2):
        total += term
        term *= square * step / (step + 1)
    within = (angle + math.sin(angle) * total) * 2 / math.pi if odd else math.sin(angle) * total
    return max((1 - within) / 2, 0.0)

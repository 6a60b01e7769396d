"""Which models are slower than on the base: by their recorded noise, or by runs of both sides in turn."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from statistics import fmean
from typing import Literal, NamedTuple

from ci.model import Diagnosis, Experiment, Run, Timing, file_of
from ci.results import noise
from ci.results.noise import LEAST_RUNS, MEAN, MEAN_FLOOR, MODEL_FLOOR, MODES, UNJUDGED_MODEL, Band, Mode, Timings
from ci.results.suite import SuiteResults
from ci.text.words import count, some

_ADVICE = "Time it on an idle device, with and without the change. A slow-down that is intended can be accepted."
SLOWER = Diagnosis("code", "The model is slower than on the base", "slower", advice=_ADVICE)
ALL_SLOWER = Diagnosis("code", "The models are slower together than on the base", "slower together", advice=_ADVICE)

TO_BLAME, TO_EXCUSE = 0.002, 0.025  # the chance, at each look, that runs in turn mislead
LEAST_PAIRS, MOST_PAIRS = 2, 20  # of runs of one model
LEAST_MEAN_PAIRS, MOST_MEAN_PAIRS = 8, 40  # of runs of any models of a file
RECORD_WEIGHT = 3  # the recorded noise counts as this many more pairs


class Slowdown(NamedTuple):
    """One model, or the `MEAN` of a file."""

    modes: tuple[Mode, ...]
    detail: str
    judged: bool  # it is beyond a noise that is known


class InTurn(NamedTuple):
    """What the pairs of runs of an experiment show in one mode."""

    ratio: float
    answer: Literal["slower", "same", ""]


class Speed:
    """Holds the times of `head` against `earlier` runs, oldest first. Each part is worked out when it is asked for."""

    def __init__(self, earlier: Sequence[Timings], head: SuiteResults) -> None:
        self._earlier, self._head = earlier, head
        self.now = {test: noise.typical(each) for test, each in head.timings.items()}

    @cached_property
    def bands(self) -> dict[tuple[str, Mode], Band]:
        """Of the models that ran at their recorded batch size."""
        found = noise.model_bands(self._earlier) if self.now else {}
        return {key: band for key, band in found.items() if key[0] in self.now and self.now[key[0]].batch == band.batch}

    @cached_property
    def slower(self) -> dict[str, Slowdown]:
        """A model that is slower by itself is left out of the mean, so that it is one finding."""
        found = self._slower_models | _beyond(*self._means)
        for test, experiment in self._experiments():
            floor = floor_of(test) if experiment.head.timings else UNJUDGED_MODEL
            # What is within a known noise needs proof. With no such record, two looks are enough for doubt.
            unjudged = any(self.noise_of(model) is None for run in self.runs_of(test) for model in timed_in(run, test))
            shown = (each for each in in_turn(experiment).items() if each[1].answer or unjudged)
            modes = tuple(mode for mode, each in shown if each.ratio > floor)
            if modes and test not in found:
                found[test] = Slowdown(modes, f"{name_of(test)} looks slower than at the base", judged=False)
        return found

    def doubtful(self) -> dict[str, tuple[Mode, ...]]:
        """The models and means that are over their floor and may be beyond their noise, if more runs could tell."""
        bands, times = self.bands | self._means[0], self._times | self._means[1]
        far = (key for key in times if key in bands and (bands[key].noise is None or bands[key].is_far(times[key])))
        over = [key for key in far if times[key] > bands[key].usual * floor_of(key[0])]
        return {test: tuple(mode for mode in MODES if (test, mode) in over) for test, _ in over}

    def noise_of(self, test: str, modes: Sequence[Mode] = MODES) -> float | None:
        """The greatest in these modes; None with too few runs."""
        return max((band.noise or 0 for mode in modes if (band := self.bands.get((test, mode)))), default=0) or None

    def trusted_noise(self, test: str) -> float:
        """What pairs of runs may start from. A model that is only in doubt was picked for a noise that may be wrong."""
        return (self.noise_of(test, self.slower[test].modes) or 0) if test in self.slower else 0

    def runs_of(self, test: str) -> list[Run]:
        """Those that timed a model, or any model of a `MEAN`."""
        return [run for run in self._head.runs if timed_in(run, test)]

    def notes(self) -> Iterator[str]:
        """What stops nothing, and should be known."""
        answered = {test for test, each in self._experiments() if all(own.answer for own in in_turn(each).values())}
        rest = [test for test in self.now if test not in self.slower]
        if unjudged := [test for test in rest if self.noise_of(test) is None and test not in answered]:
            slow = self._slower_by([(test, mode) for test in unjudged for mode in MODES], MODEL_FLOOR)
            yield (
                f"the speed of {count(len(unjudged), 'model')} was not judged: that takes {LEAST_RUNS} recorded runs "
                f"at the same batch size, or runs at the base{f'; these look slower: {slow}' * bool(slow)}"
            )
        steady = [key for key, band in self.bands.items() if key[0] in rest and band.is_far(self._times[key])]
        if slow := self._slower_by(steady, math.sqrt(MODEL_FLOOR)):
            yield f"slower than usual, but within their limits: {slow}"

    @cached_property
    def _times(self) -> dict[tuple[str, Mode], float]:
        return {(test, mode): getattr(self.now[test], mode) for test, mode in self.bands}

    @cached_property
    def _slower_models(self) -> dict[str, Slowdown]:
        return _beyond(self.bands, self._times)

    @cached_property
    def _means(self) -> tuple[dict[tuple[str, Mode], Band], dict[tuple[str, Mode], float]]:
        """Their bands, and their values now."""
        others = {key: band for key, band in self.bands.items() if key[0] not in self._slower_models}
        means = {key: mean for key, (mean, _) in noise.geometric_means(self.now, others).items()}
        return noise.mean_bands(self._earlier, others) if means else {}, means

    def _slower_by(self, keys: Sequence[tuple[str, Mode]], least: float) -> str:
        ratios = sorted((self._times[key] / self.bands[key].usual, key[0]) for key in keys if key in self.bands)
        worst = {test: ratio for ratio, test in ratios if ratio > least}
        return some([f"{name_of(test)} by {worst[test] - 1:.0%}" for test in sorted(worst, key=lambda t: -worst[t])])

    def _experiments(self) -> Iterator[tuple[str, Experiment]]:
        for run in self._head.runs if self.now else ():
            for test, found in run.experiments.items():
                yield from ((test, each) for each in found if each.kind == "speed" and self.runs_of(test))


def diagnosis_of(test: str) -> Diagnosis:
    """That of a slow-down."""
    return ALL_SLOWER if test.endswith(MEAN) else SLOWER


def floor_of(test: str) -> float:
    """How many times as long it must take for that to count."""
    return MEAN_FLOOR if test.endswith(MEAN) else MODEL_FLOOR


def name_of(test: str) -> str:
    """How a reason names a model, or the mean of a file."""
    return f"the geometric mean of {file_of(test)}" if test.endswith(MEAN) else test.partition("::")[2]


def timed_in(run: Run, test: str) -> list[str]:
    """The models behind `test` that a run timed."""
    timed = [each.test for each in run.results if each.timings]
    return [each for each in timed if test in (each, file_of(each) + MEAN)]


def _beyond(bands: noise.Bands, times: Mapping[tuple[str, Mode], float]) -> dict[str, Slowdown]:
    """A time far below a newest run that stands alone shows that run to be no level, so the ones before it count."""
    passed: dict[str, dict[Mode, Band]] = defaultdict(dict)
    for key in (key for key in times if key in bands):
        band = bands[key].before if times[key] < bands[key].low else bands[key]
        if band and times[key] > band.limit:
            passed[key[0]][key[1]] = band
    found = {}
    for test, own in passed.items():
        said = " and ".join(_by(test, mode, times[test, mode], band.usual) for mode, band in own.items())
        band = max(own.values(), key=lambda each: each.noise or 0)
        runs, newest = count(band.runs, "run"), any(each is bands[test, mode] for mode, each in own.items())
        known = f"with a noise of {band.noise:.1%} in {runs}" if band.noise else f"but {runs} cannot tell its noise"
        detail = f"{name_of(test)} is {said}, {known}{', though the newest was slower still' * (not newest)}"
        found[test] = Slowdown(tuple(own), detail, judged=newest and band.noise is not None)
    return found


def _by(test: str, mode: Mode, time: float, usual: float) -> str:
    times = f" ({time:,.2f} ms against {usual:,.2f})" * (not test.endswith(MEAN))
    return f"{time / usual - 1:.1%} slower {in_mode(mode)}{times}"


def in_mode(mode: Mode) -> str:
    """A mode in words."""
    return "when compiled" if mode == "compiled" else "in eager mode"


def in_turn(experiment: Experiment) -> dict[Mode, InTurn]:
    """Each of an experiment's modes, by Student's t on the ratios of its pairs. The time of the job is in no pair.

    Before any pair, `base` may hold a run that `job` is held against: a model with no record needs no more if it is
    within the floor.
    """
    of_mean = experiment.signature == ALL_SLOWER.signature
    floor = math.log(MEAN_FLOOR if of_mean else MODEL_FLOOR)
    least, most = (LEAST_MEAN_PAIRS, MOST_MEAN_PAIRS) if of_mean else (LEAST_PAIRS, MOST_PAIRS)
    firsts = len(experiment.job.timings)
    found = {}
    for mode in (mode for mode in MODES if mode in experiment.labels):
        first = _ratios(experiment.job.timings, experiment.base.timings, mode)
        ratios = _ratios(experiment.head.timings, experiment.base.timings[firsts:], mode)
        if first and (fmean(first) <= floor or not ratios):
            found[mode] = InTurn(math.exp(fmean(first)), "same" if fmean(first) <= floor else "")
            continue
        # A disturbed run counts as no more than its neighbours. In a mean, models that differ are not disturbed.
        level, error, freedom = _estimate(ratios, 0 if of_mean else len(ratios) // 5, experiment.noise)
        answer: Literal["slower", "same", ""] = ""
        if freedom and len(ratios) >= least:
            if level > floor and noise.tail(level / error, freedom) < TO_BLAME:
                answer = "slower"
            elif level <= floor and (len(ratios) >= most or noise.tail((floor - level) / error, freedom) < TO_EXCUSE):
                answer = "same"
        found[mode] = InTurn(math.exp(level), answer)
    return found


def _ratios(head: Sequence[Timing], base: Sequence[Timing], mode: Mode) -> list[float]:
    return [math.log(getattr(new, mode) / getattr(old, mode)) for new, old in zip(head, base, strict=False)]


def _estimate(values: Sequence[float], trim: int, recorded: float) -> tuple[float, float, int]:
    """Yuen's trimmed mean, its standard error, and the degrees of freedom of that."""
    kept = sorted(values)[trim : len(values) - trim]
    if not kept:
        return 0, 0, 0
    pulled_in = [min(max(value, kept[0]), kept[-1]) for value in values]
    weight = RECORD_WEIGHT if recorded else 0
    squares = sum((value - fmean(pulled_in)) ** 2 for value in pulled_in) + weight * 2 * recorded**2
    freedom = len(kept) - 1 + weight
    return fmean(kept), max(math.sqrt(squares / max(freedom, 1) / len(kept)), noise.LEAST_NOISE), freedom

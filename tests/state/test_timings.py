import math
import random

import pytest

from ci.diagnose.engine import Rules
from ci.model import Environment, Result, Run, Timing
from ci.results.noise import MEAN, bands, tail
from ci.results.suite import join_runs
from ci.state.model import History
from ci.state.timings import timed_up_to
from ci.state.update import add_run


def band_of(times):
    return bands([{"f::a": Timing(each, 1)} for each in times])["f::a", "compiled"]


def noisy(level, noise, count, seed=0):
    rng = random.Random(seed)
    return [level * math.exp(rng.gauss(0, noise)) for _ in range(count)]


def history_of(*runs):
    history = History("p", "s")
    for at, (device, times) in enumerate(runs):
        results = [Result(f"f::{name}", "passed", timings=(Timing(ms, 2 * ms),)) for name, ms in times.items()]
        (joined,) = join_runs([Run("r", results, environment=Environment(device=device))], Rules())
        history = add_run(history, joined, commit=f"{at:040x}", now=at, whole=True, keep=60)
    return history


@pytest.mark.parametrize(("chance", "freedom", "table"), [(0.05, 1, 6.314), (0.005, 4, 4.604), (0.001, 9, 4.297)])
def test_students_t_is_that_of_the_tables(chance, freedom, table):
    assert tail(table, freedom) == pytest.approx(chance, rel=0.01)
    assert tail(-table, freedom) == pytest.approx(1 - chance, abs=1e-4)


def test_a_steady_model_has_the_floor_and_a_noisy_one_more():
    steady, rough = band_of(noisy(100, 0.01, 10)), band_of(noisy(100, 0.15, 10))
    assert steady.limit == pytest.approx(steady.usual * 1.1)
    assert rough.limit > 140


def test_no_noise_excuses_twice_the_slowest_run():
    assert band_of([100, 200, 130, 260, 90]).limit == pytest.approx(520)


def test_one_bad_night_is_no_licence():
    times = noisy(100, 0.01, 10)
    times[4] *= 2
    assert band_of(times).limit < 112


@pytest.mark.parametrize("level", [70, 140])
def test_the_band_follows_a_change_of_speed_on_main_at_once(level):
    band = band_of([*noisy(100, 0.01, 10), level])
    assert band.limit == pytest.approx(level * 1.1)


def test_too_few_runs_tell_no_noise():
    assert (band_of([100] * 4).noise, band_of([100] * 5).noise) == (None, 0.001)


def test_only_times_at_the_newest_batch_size_count():
    runs = [{"f::a": Timing(100, 1, 8)}] * 9 + [{"f::a": Timing(200, 1, 16)}]
    band = bands(runs)["f::a", "compiled"]
    assert (round(band.usual), band.runs, band.batch) == (200, 1, 16)


def test_a_history_gives_each_models_band_on_the_same_device():
    usual = {"a": 10, "b": 20, "c": 40}
    history = history_of(("old card", {"a": 99}), *[("card", usual)] * 5, ("card", {"a": 10}))
    found = bands(timed_up_to(history, history.runs[-1]))
    assert found["f::a", "compiled"][:2] == pytest.approx((10, 11))
    assert found["f::a", "compiled"].runs == 6
    assert found["f" + MEAN, "compiled"][:2] == pytest.approx((1, 1.03))

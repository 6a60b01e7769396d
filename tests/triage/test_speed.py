import math
import random

import pytest

from ci.config.load import load_config
from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.model import Environment, Experiment, Result, Run, Timing, Trial
from ci.results.speed import SLOWER
from ci.state.accepted import _newest
from ci.state.folder import State, writing
from ci.state.record import record
from ci.triage.experiment import assess
from ci.triage.request import Request, triage

RULES, DEFAULTS, NATIVE = Rules(), Config(), ["src/kernel.cpp"]
MODELS = [f"m{n}" for n in range(10)]


def run_of(scale=1.0, eager=1.0, driver="1", batch=8, seed=0, **own):
    rng = random.Random(seed)
    times = {name: 10 * own.get(name, scale) * rng.gauss(1, 0.005) for name in MODELS}
    results = [Result(f"f::{name}", "passed", timings=(Timing(ms, 20 * eager, batch),)) for name, ms in times.items()]
    return Run("r", results, "p", "s", environment=Environment(driver=driver))


@pytest.fixture
def judge(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def judge(head, earlier=None, changed=NATIVE, config=DEFAULTS, **more):
        for n, run in enumerate([run_of(seed=n + 1) for n in range(8)] if earlier is None else earlier):
            record([run], tmp_path / "state", f"{n + 1:x}" * 40, Config(), RULES)
        request = Request(config=config, rules=RULES, state=tmp_path / "state", changed=changed, issues=(), **more)
        return triage([head], request)

    return judge


def verdicts(report):
    return {each.test.removeprefix("f::"): each.verdict for each in report.failures}


def test_a_slower_model_is_one_finding_with_its_figures(judge):
    report = judge(run_of(m3=2.0))
    assert (report.status, verdicts(report)) == ("regression", {"m3": "regression"})
    assert "slower when compiled (" in report.failures[0].reason
    assert (report.failures[0].places, report.failures[0].flaky, report.cells[0].failed) == (("compiled",), False, 1)


def test_the_mean_stops_what_no_model_does(judge):
    assert verdicts(judge(run_of(1.05))) == {"(geometric mean)": "regression"}


def test_a_faster_eager_mode_is_no_regression(judge):
    assert judge(run_of(eager=0.7)).status == "pass"


def test_a_loss_under_the_floor_is_shown(judge):
    report = judge(run_of(m3=1.08))
    assert report.status == "pass"
    assert "within their limits: m3 by" in report.warnings[0]


def test_a_noisy_record_does_not_hide_a_doubled_time(judge):
    earlier = [run_of(m3=each, seed=n + 1) for n, each in enumerate([1.94, 1.0, 0.9, 1.1, 0.9])]
    assert "m3 by 10" in judge(run_of(m3=2.05), earlier).warnings[0]


def test_the_rules_for_any_failure_apply(judge):
    slow = run_of(m3=1.2)
    assert verdicts(judge(slow, changed=["README.md"])) == {"m3": "unrelated"}
    assert verdicts(judge(run_of(m3=1.2, driver="2"), [])) == {"m3": "unknown"}
    assert judge(slow, [], accepted={judge(slow, []).clusters[0].id: "intended"}).status == "pass"


def test_a_short_record_is_said_to_judge_nothing_but_the_gross(judge):
    report = judge(run_of(m3=1.2), [run_of(seed=1), run_of(seed=2)])
    assert report.status == "pass"
    assert "10 models was not judged" in report.warnings[0]
    assert "look slower: m3" in report.warnings[0]
    assert verdicts(judge(run_of(m3=3.0), [])) == {"m3": "unknown"}


def test_another_batch_size_is_not_judged(judge):
    report = judge(run_of(2.0, batch=16))
    assert (report.status, "not judged" in report.warnings[0]) == ("pass", True)


def test_a_bad_last_night_is_no_licence(judge):
    earlier = [*(run_of(seed=n + 1) for n in range(8)), run_of(m3=2.0, seed=9)]
    assert verdicts(judge(run_of(m3=1.2), earlier)) == {"m3": "unknown"}
    assert judge(run_of(m3=2.0), []).status == judge(run_of(), []).status == "pass"


def test_the_accepted_run_keeps_the_noise(judge, tmp_path):
    judge(run_of())
    accepted = _newest(State(tmp_path / "state").history("p", "s"))
    with writing(tmp_path / "state") as state:
        state.save([accepted])
    assert verdicts(judge(run_of(m3=1.2), [])) == {"m3": "regression"}


def test_a_test_that_takes_many_times_longer_than_ever_is_a_warning(judge):
    def took(*seconds):
        return Run("r", [Result(f"t.py::t{n}", "passed", each) for n, each in enumerate(seconds)], "p", "s")

    report = judge(took(60, 60, 1), [took(1, 30, 0.01), *[took(1, 1 + n / 10, 0.01) for n in range(4)]])
    assert report.status == "pass"
    assert report.warnings == ("p/s: 1 test took over 5 times longer than ever before: t.py::t0 (60 s)",)


@pytest.mark.parametrize(("slower", "noise", "right"), [(1.15, 0.01, "regression"), (1.0, 0.05, "unrelated")])
def test_runs_in_turn_reach_the_right_answer(slower, noise, right):
    rng = random.Random(0)
    for _ in range(100):
        head, base = (), ()
        for _ in range(20):
            head += (Timing(slower * math.exp(rng.gauss(0, noise)), 1),)
            base += (Timing(math.exp(rng.gauss(0, noise)), 1),)
            sides = {"head": Trial(timings=head), "base": Trial(timings=base)}
            found = assess(Experiment(SLOWER.signature, ("compiled",), kind="speed", noise=noise, **sides))
            if not found.wanted:
                break
        assert found.verdict == right


def test_a_base_in_doubt_excuses_nothing():
    same = Trial(timings=(Timing(1, 1),) * 3)
    experiment = Experiment(SLOWER.signature, ("compiled",), kind="speed", head=same, base=same, doubt="not built")
    assert assess(experiment).verdict == "unknown"


def test_an_entry_that_the_change_adds_excuses_a_slow_down_and_is_counted(judge, write):
    entry = "entries: [{tests: ['f::m3'], signature: slower, reason: traded for accuracy}]\n"
    write("known.yaml", entry)
    config = load_config(write("ci.yaml", "version: 1\n"))
    sides = {"read_base": lambda name: None, "read_head": lambda name: entry.encode()}
    report = judge(run_of(m3=1.2), changed=[*NATIVE, "known.yaml"], config=config, **sides)
    assert (report.status, report.entries[0].hidden) == ("pass", 1)
    assert judge(run_of(m3=1.2), [], config=config).status == "regression"


def test_why_shows_a_models_times(judge, ci):
    judge(run_of())
    assert "eager      20 20 20 20 20 20 20 20 ms" in ci("why", "m3", "--state", "state").stdout

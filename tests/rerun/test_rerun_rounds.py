"""The rounds of an experiment and the verdicts that come of them, on simulated sides."""

import math
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from ci.change.files import Change
from ci.change.tests import TestEdits
from ci.config.rerun import Rerun
from ci.execute.selection import of_tests
from ci.execute.stop import Stop
from ci.model import Collected, Failure, Result, Run, file_of
from ci.rerun.observe import Observer
from ci.rerun.order import lead_up
from ci.rerun.rounds import Rounds
from ci.rerun.suspects import clusters_to_rerun
from ci.rerun.timings import Timings
from ci.results.base import base_of
from ci.results.suite import join_runs
from ci.triage.conclude import conclude
from ci.triage.context import Context, Facts
from tests.builders import NINJA, RULES, mismatch, trace

TESTS = [f"test_{file}.py::test_{number}" for file in "abc" for number in range(20)]
ONE = TESTS[45]
WRONG, OTHER = trace("ValueError: wrong"), trace("KeyError: 'other'")
HANG = "Timeout: the test ran past 600 s"
LOST = trace("RuntimeError: Native API failed. Native API returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)")
ABSENT = object()


class Side:
    """`behave(test, ran)` gives a failure's text, None for a pass, or ABSENT; `ran` came before in the process."""

    def __init__(self, behave, stop=None, processes=1000, edits=None):
        self.observe = lambda run: Observer(run, RULES.diagnose, edits)
        self.behave, self.processes, self._stop, self._most = behave, [], stop, processes
        self.timings, self.limits = Timings(), []

    def run(self, tests, device="", seconds=math.inf):
        self.processes.append(tests)
        self.limits.append(seconds)
        if len(self.processes) >= self._most:
            self._stop.request("the time ran out")
        ran, results = [file_of(test) for test in tests], []
        repeats = of_tests(tests).repeats
        for listed in (test for test in tests if "::" in test):
            test = repeats.get(listed, listed)
            text = self.behave(test, ran)
            if text is not ABSENT:
                ended = "timeout" if text == HANG else ""
                failures = (Failure(text, ended=ended, process=str(len(self.processes))),) if text else ()
                results.append(Result(listed, "failed" if text else "passed", 0.01, failures))
                ran.append(test)
        collected = {file_of(test): Collected(20, "") for test in tests}
        run = Run("job", results, "cpu", "ops", "job", collected=collected, seconds=1 + len(results) / 100)
        self.timings.learn(run)
        return run

    def run_in_order(self, job, tests, edited, device):
        return self.run(list(filter(lead_up(job, set(tests), edited).tests.__contains__, TESTS)))


class Play:
    """A job with one retry, its experiments, and the report."""

    overwritten = ""
    commit = "0123456789ab"

    def __init__(
        self,
        head,
        base,
        *,
        first=None,
        record=None,
        doubt="",
        processes=1000,
        changed="src/ops.py",
        reached=None,
        repeats=100,
        retry=True,
    ):
        stop = Stop()
        self.reached_tests = lambda job: reached or set(job.collected)
        self.head, self.base = Side(head), Side(base, stop, processes, TestEdits(Change([]), "."))
        self.doubt, self.edited_tests = lambda suspect: doubt, lambda job: []
        job = Side(first or head).run(TESTS)
        retries = {
            each.test: each for each in self.head.run([r.test for r in job.results if r.failures and retry]).results
        }
        self.head.processes.clear()
        job = replace(job, results=[self._joined(each, retries.get(each.test)) for each in job.results])
        facts = Facts(change=Change([changed]), bases=self._stale(record))
        [sheet] = join_runs([job], RULES)
        clusters = clusters_to_rerun(Context(sheet, facts), must_build=False)
        Rounds(self, clusters, Rerun(repeats=repeats), stop, build_follows=False).run()
        experiments = {
            test: tuple(each.experiment for members in clusters for each in members if each.test == test)
            for test in TESTS
        }
        failures = conclude(join_runs([replace(job, experiments=experiments)], RULES), facts).failures
        self.verdicts = {each.test: each.verdict for each in failures}
        self.reasons = {each.test: each.reason for each in failures}

    def _joined(self, result, retry):
        again = tuple(replace(each, attempt=2, process="retry") for each in retry.failures) if retry else ()
        return replace(retry, failures=result.failures + again) if retry else result

    def _stale(self, record):
        if record is None:
            return {}
        [sheet] = join_runs([Side(record).run(TESTS)], RULES)
        base = base_of(sheet, whole=True)
        base.stale = True
        return {("cpu", "ops"): base}


def fails(*tests, text=WRONG):
    return lambda test, ran: text if test in tests else None


def fails_after(first, *victims, text=WRONG):
    return lambda test, ran: text if test in victims and first in ran else None


def by_chance(chance, seed):
    dice = random.Random(seed)
    return lambda test, ran: WRONG if test == ONE and dice.random() < chance else None


@pytest.mark.parametrize(
    ("head", "base", "verdict", "why"),
    [
        (WRONG, None, "regression", "it passes 3 reruns"),
        (WRONG, ABSENT, "regression", "does not have this test"),
        (WRONG, WRONG, "unrelated", "the same way in 3 reruns"),
        (WRONG, OTHER, "unknown", "another error: KeyError: 'other'"),
        (WRONG, NINJA, "unknown", "a machine fault"),
        (mismatch(0.2), mismatch(0.1), "unrelated", "the same way"),
        (mismatch(0.3), mismatch(0.1), "regression", "grew from 0.1 to 0.3"),
        (mismatch("nan"), mismatch(0.1), "regression", "newly not finite"),
        (mismatch("?"), mismatch("?"), "unknown", "cannot be read"),
        (HANG, WRONG, "regression", "too, but never in this way"),
        (LOST, WRONG, "regression", "too, but never in this way"),
        (NINJA, WRONG, "unknown", "another error"),
        (trace("AssertionError: 160 != 3"), trace("AssertionError: 2 != 3"), "regression", "went from 2 to 160"),
        (trace("AssertionError: 4 != 3"), trace("AssertionError: 2 != 3"), "unknown", "another error"),
        (trace("AssertionError: nan != 2.0"), trace("AssertionError: 2.1 != 2.0"), "regression", "not finite"),
    ],
)
def test_a_steady_failure(head, base, verdict, why):
    play = Play(fails(ONE, text=head), fails(ONE, text=base))
    assert play.verdicts == {ONE: verdict}
    assert why in play.reasons[ONE]


@pytest.mark.parametrize("fault", [LOST, HANG])
@pytest.mark.parametrize(("base", "verdict"), [(WRONG, "unrelated"), (OTHER, "unknown"), (None, "unknown")])
def test_a_one_off_excuses_what_it_hid_only_if_the_base_has_that_too(fault, base, verdict):
    play = Play(fails(ONE), fails(ONE, text=base), first=fails(ONE, text=fault), retry=False)
    assert play.verdicts == {ONE: verdict}


def test_a_doubt_forbids_an_excuse_and_not_blame():
    play = Play(fails(ONE, TESTS[0]), fails(ONE), doubt="it was not built")
    assert play.verdicts == {ONE: "unknown", TESTS[0]: "regression"}
    assert play.reasons[ONE].endswith("but it was not built")


def test_a_few_members_from_every_file_take_the_blame_for_a_cluster():
    play = Play(fails(*TESTS), fails())
    [few] = play.base.processes
    assert set(play.verdicts.values()) == {"regression"}
    assert len(few) == 5
    assert len(set(map(file_of, few))) == 3
    assert play.reasons[TESTS[1]].endswith(", ".join(few))


@given(old=st.sets(st.sampled_from(TESTS)), recorded=st.booleans(), processes=st.integers(1, 5))
def test_only_what_failed_at_the_base_is_ever_excused(old, recorded, processes):
    play = Play(fails(*TESTS), fails(*old), record=fails(*TESTS) if recorded else None, processes=processes)
    excused = {test for test, verdict in play.verdicts.items() if verdict == "unrelated"}
    assert excused <= old & {test for tests in play.base.processes for test in tests}


def test_one_regression_is_found_among_old_failures_with_its_signature():
    play = Play(fails(*TESTS), fails(*TESTS[:46], *TESTS[47:]))
    assert Counter(play.verdicts.values()) == {"unrelated": 59, "regression": 1}
    assert play.verdicts[TESTS[46]] == "regression"
    assert len(play.base.processes) == 2


def test_an_old_record_is_checked_in_both_directions():
    play = Play(fails(*TESTS[:3]), fails(TESTS[0], TESTS[1]), record=fails(TESTS[1], TESTS[2]))
    assert play.verdicts == {TESTS[0]: "unrelated", TESTS[1]: "unrelated", TESTS[2]: "regression"}


def test_a_spent_budget_leaves_the_rest_of_a_cluster_unknown():
    play = Play(fails(*TESTS), fails(*TESTS), processes=1)
    assert set(play.verdicts.values()) == {"unknown"}
    assert all(reason.endswith("the time ran out") for reason in play.reasons.values())


@pytest.mark.parametrize("first", [TESTS[3], TESTS[41], "test_a.py"])
@pytest.mark.parametrize("old", [False, True])
def test_what_must_run_first_is_found_and_tried_at_the_base(first, old):
    victims = TESTS[45:]
    play = Play(fails_after(first, *victims), fails_after(first, *victims) if old else fails())
    assert play.verdicts == dict.fromkeys(victims, "unrelated" if old else "regression")
    assert all(f"{first}; in that order" in reason for reason in play.reasons.values())
    assert len(play.head.processes) <= 12


def test_a_polluter_is_found_where_a_first_run_makes_the_test_immune():
    def behave(test, ran):
        return WRONG if test == ONE and TESTS[3] in ran and ONE not in ran else None

    assert f"only after {TESTS[3]};" in Play(behave, fails()).reasons[ONE]


def test_a_hang_that_the_job_saw_twice_is_confirmed_quickly():
    play = Play(fails(ONE, text=HANG), fails())
    assert (play.verdicts, play.head.limits[1:]) == ({ONE: "regression"}, [2])
    assert set(play.base.limits) == {math.inf}
    once = Play(fails(), fails(), first=fails(ONE, text=HANG))
    assert set(once.head.limits) == {math.inf}


def test_code_that_fakes_a_machine_fault_is_blamed():
    assert Play(fails(ONE, text=NINJA), fails()).verdicts == {ONE: "regression"}
    assert Play(fails_after(TESTS[3], ONE, text=NINJA), fails()).verdicts == {ONE: "regression"}


def test_a_machine_fault_is_tried_only_after_what_the_change_can_reach():
    leak = Play(fails_after(TESTS[23], ONE, text=NINJA), fails(), reached={"test_b.py"})
    assert leak.verdicts == {ONE: "regression"}
    assert {file_of(test) for tests in leak.head.processes for test in tests} == {"test_b.py", "test_c.py"}
    sensitive = Play(fails_after(TESTS[3], ONE, text=NINJA), fails(), reached={"test_c.py"})
    assert sensitive.verdicts == {ONE: "regression"}


def test_an_old_leak_is_found_in_a_file_that_the_change_cannot_reach():
    old = fails_after(TESTS[3], ONE)
    assert Play(old, old, reached={"test_b.py"}).verdicts == {ONE: "unrelated"}


def test_a_search_for_order_does_not_starve_a_plain_regression():
    play = Play(fails(TESTS[0]), fails(), first=lambda test, ran: {ONE: NINJA, TESTS[0]: WRONG}.get(test))
    assert play.verdicts == {TESTS[0]: "regression", ONE: "unrelated"}
    assert any(TESTS[0] in tests for tests in play.head.processes[:2])


def test_a_search_that_cannot_end_in_time_is_not_begun(monkeypatch):
    monkeypatch.setattr(Stop, "minutes_left", lambda self: 0.1 / 60)
    play = Play(fails_after(TESTS[3], ONE), fails())
    assert play.verdicts == {ONE: "unknown"}
    assert not any(TESTS[3] in tests for tests in play.head.processes)


def by_process(chance, seed):
    """As with a hash seed: a process fails the test always, or never."""
    dice, doomed = random.Random(seed), []

    def behave(test, ran):
        if test == ONE and ONE not in ran:
            doomed[:] = [dice.random() < chance]
        return WRONG if test == ONE and doomed[0] else None

    return behave


def shares(before, after, plays=40, flaky=by_chance):
    runs = (Play(flaky(after, f"h{n}"), flaky(before, f"b{n}"), first=fails(ONE)) for n in range(plays))
    return Counter({verdict: times / plays for verdict, times in Counter(run.verdicts[ONE] for run in runs).items()})


@pytest.mark.parametrize("flaky", [by_chance, by_process])
def test_a_new_race_passes_for_a_one_off_only_as_often_as_it_misses_all_reruns(flaky):
    assert shares(0, 0.05, flaky=flaky)["unrelated"] <= (0.45 if flaky is by_process else 0)
    assert shares(0, 0.5, flaky=flaky)["regression"] == 1


@pytest.mark.parametrize("flaky", [by_chance, by_process])
def test_an_old_flake_is_told_from_one_that_got_far_worse(flaky):
    assert shares(0.3, 0.3, flaky=flaky)["unrelated"] >= 0.75
    assert shares(0.1, 0.8, flaky=flaky)["regression"] >= 0.9


def test_repeats_in_one_process_settle_a_rare_race():
    assert shares(0, 0.02)["regression"] >= 0.9
    play = Play(by_chance(0.1, 0), fails(), first=fails(ONE))
    assert play.verdicts == {ONE: "regression"} and len(play.head.processes) <= 10


def test_repeats_end_where_the_start_of_a_process_decides():
    play = Play(by_process(0.3, 0), fails(), first=fails(ONE))
    assert play.verdicts == {ONE: "regression"}
    assert {sum(ONE in test for test in tests) for tests in play.head.processes[-10:]} == {1}


def test_a_test_that_cannot_run_twice_is_not_blamed_for_that():
    play = Play(lambda test, ran: OTHER if test in ran else None, fails(), first=fails(ONE))
    assert play.verdicts == {ONE: "unrelated"}


def test_a_real_machine_fault_is_excused_by_few_processes_however_many_tests_it_hit():
    lasting = Play(fails(*TESTS, text=NINJA), fails(*TESTS, text=NINJA))
    passing = Play(fails(), fails(), first=fails(*TESTS, text=NINJA))
    for play, most in (lasting, 3), (passing, 130):
        assert set(play.verdicts.values()) == {"unrelated"}
        assert len(play.head.processes + play.base.processes) <= most


def test_a_one_off_is_run_twenty_times_in_its_order_and_needs_no_base():
    play = Play(fails(), fails(), first=fails(ONE))
    assert (play.verdicts, play.base.processes) == ({ONE: "unrelated"}, [])
    assert "20 of them in a new process and in its job's order" in play.reasons[ONE]
    assert all(tests[:6] == TESTS[40:46] for tests in play.head.processes[-20:])


@pytest.mark.parametrize(("repeats", "verdict"), [(6, "unknown"), (7, "unrelated")])
def test_a_one_off_needs_five_runs_in_its_order_however_small_the_budget(repeats, verdict):
    assert Play(fails(), fails(), first=fails(ONE), repeats=repeats).verdicts == {ONE: verdict}


def test_a_leak_that_takes_many_tests_is_no_one_off():
    def leak(test, ran):
        return NINJA if test == ONE and len(set(ran) & set(TESTS[40:45])) == 5 else None

    play = Play(leak, fails())
    assert play.verdicts == {ONE: "regression"}
    assert "and 4 earlier tests" in play.reasons[ONE]


def noisy(scale, seed):
    dice = random.Random(seed)
    return lambda test, ran: mismatch(f"{scale * 10 ** dice.uniform(-1, 0):.5f}") if test == ONE else None


def test_a_mismatch_is_excused_only_where_the_base_varies_as_much():
    def verdicts(scale):
        return Counter(Play(noisy(scale, f"h{n}"), noisy(1, f"b{n}")).verdicts[ONE] for n in range(40))

    assert verdicts(1) == {"unrelated": 40}
    assert verdicts(30) == {"regression": 40}


def test_a_word_that_varies_on_the_base_may_vary_with_the_change():
    def queue(name):
        numbers = iter(range(1000))
        return lambda test, ran: trace(f"OSError: queue {name}{next(numbers)} rejected it") if test == ONE else None

    assert Play(queue("a"), queue("b")).verdicts == {ONE: "unrelated"}
    assert Play(queue("a"), fails(ONE, text=trace("OSError: queue b rejected it"))).verdicts == {ONE: "unknown"}

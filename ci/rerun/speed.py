"""Times models on both sides in turn, on the device that ran them, until a slow-down is confirmed or gone."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ci.execute.stop import Stop
from ci.model import Experiment, Run, Timing, Trial, file_of
from ci.rerun.sides import Side, Sides
from ci.results.noise import LEAST_MODELS, MEAN, MODES, typical
from ci.results.speed import MOST_MEAN_PAIRS, MOST_PAIRS, diagnosis_of, timed_in
from ci.triage.context import Context
from ci.triage.experiment import assess
from ci.triage.verdict import Case, rule_on


@dataclass(eq=False)
class Timed:
    """A model or a file's `MEAN`, with the experiment on its speed so far."""

    test: str
    run: Run  # the job that keeps the experiment
    devices: dict[str, str]  # each of its models, with the device that it ran on
    firsts: dict[str, Timing]  # the job's times, where no record says what to hold them against
    experiment: Experiment

    def note(self, **fields: object) -> None:
        """Changes fields of the experiment."""
        self.experiment = replace(self.experiment, **fields)


def to_time(context: Context, commit: str) -> list[Timed]:
    """What the record blames, then what it leaves in doubt, then what has no record of the base."""
    speed, differences = context.diff.speed, context.diff.failures
    if context.reaches_no_test:
        return []
    slow = (each for test in speed.slower for each in differences[test] if each.slow)
    modes = {each.test: each.place.labels for each in slow if rule_on(Case(context, each)).verdict != "unrelated"}
    modes |= {test: own for test, own in speed.doubtful().items() if test not in speed.slower}
    unrecorded = [test for test in speed.now if not (context.exact or (test, MODES[0]) in speed.bands)]
    means = [file + MEAN for file in dict.fromkeys(map(file_of, unrecorded)) if file + MEAN not in modes]
    found = []
    for test in [*modes, *unrecorded, *means]:
        runs, own = speed.runs_of(test), MODES if test.endswith(MEAN) else modes.get(test) or MODES
        models = {model for run in runs for model in timed_in(run, test) if model == test or model not in modes}
        devices = {each.test: each.device for run in runs for each in run.results if each.test in models}
        firsts = {} if test in modes else {model: speed.now[model] for model in devices if model in unrecorded}
        noise = speed.trusted_noise(test)
        experiment = Experiment(diagnosis_of(test).signature, own, commit, kind="speed", expected="passes", noise=noise)
        if len(firsts or devices) >= (LEAST_MODELS if test.endswith(MEAN) else 1):
            found.append(Timed(test, runs[0], devices, firsts, experiment))
    return found


class Timer:
    """One question after another, as a model takes minutes and half an answer is none."""

    def __init__(self, sides: Sides, stop: Stop) -> None:
        self._sides, self._stop = sides, stop
        self._coin = random.Random(0)
        self._firsts: dict[str, Timing | None] = {}
        self._base_runs = False

    def run(self, questions: Sequence[Timed]) -> None:
        """Leaves its experiment on each question."""
        slower = set[str]()
        for each in questions:
            self._hold_against_base(each, slower)
            self._in_turn(each, sorted(each.devices.keys() - slower))
            slower |= {each.test} if assess(each.experiment).verdict == "regression" else set()
        doubt = self._sides.doubt()
        for each in questions:
            each.note(doubt=doubt, expected="" if self._base_runs and not doubt else "passes")

    def _hold_against_base(self, question: Timed, slower: set[str]) -> None:
        firsts = {model: own for model, own in question.firsts.items() if model not in slower}
        for model in firsts:
            if model not in self._firsts:
                self._firsts[model] = self._time(self._sides.base, model, question.devices[model])
        pairs = [(own, first) for model, own in firsts.items() if (first := self._firsts[model])]
        job, base = (Trial(timings=tuple(pair[side] for pair in pairs)) for side in (0, 1))
        question.note(job=job, head=Trial(), base=base, doubt="")
        if question.firsts and not pairs:
            question.note(problem=self._stop.reason() or "the base gives no time")

    def _in_turn(self, question: Timed, models: list[str]) -> None:
        """Each pair for a mean takes another model. Either side may go first."""
        self._coin.shuffle(models)
        most = MOST_MEAN_PAIRS if question.test.endswith(MEAN) else MOST_PAIRS
        while assess(experiment := question.experiment).wanted:
            if why := self._stop.reason() or self._sides.doubt():
                question.note(problem=why)
            elif not models or len(experiment.head.timings) >= most:
                question.note(problem="its times vary too much" if models else "the two sides give no times to compare")
            elif pair := self._pair(model := models.pop(0), question.devices[model]):
                models.append(model)
                head, base = (*experiment.head.timings, pair[0]), (*experiment.base.timings, pair[1])
                question.note(head=Trial(timings=head), base=Trial(timings=base))

    def _pair(self, model: str, device: str) -> tuple[Timing, Timing] | None:
        sides = self._sides.head, self._sides.base
        times = {side: self._time(side, model, device) for side in self._coin.sample(sides, 2)}
        head, base = (times[side] for side in sides)
        return (head, base) if head and base and head.batch == base.batch else None

    def _time(self, side: Side, model: str, device: str) -> Timing | None:
        if self._stop.reason() or self._sides.doubt():
            return None
        timings = [timing for each in side.run([model], device).results for timing in each.timings]
        self._base_runs |= bool(timings) and side is self._sides.base
        return typical(timings) if timings else None

"""Speed verdicts beside torch-xpu-ops's fixed limit, on seeded times of 200 models: `bench_models.py [TRIALS] [SEED]`.

Each trial draws a new history, an unchanged run, and a run in which some steady models are 15% slower in one mode.
"""

import math
import random
import sys
from collections import Counter

from msgspec.structs import replace

from ci.model import Environment, Experiment, Timing, Trial
from ci.results.base import Base
from ci.results.diff import Diff
from ci.results.noise import MEAN, MODES, model_bands
from ci.results.speed import MOST_MEAN_PAIRS, MOST_PAIRS, diagnosis_of
from ci.results.suite import SuiteResults
from ci.triage.experiment import assess

MODELS, FILES, PLANTED = 200, 4, 4
STEADY, SLOWER, FIXED_LIMIT = 0.01, 1.15, 0.9
# The recorded runs, whether the noise is mixed, and the share of times that a disturbance makes 1.2 to 2 times as long.
SCENARIOS = [(10, False, 0), (10, True, 0), (30, True, 0), (5, True, 0), (30, True, 0.002)]


class Machine:
    """Mixed noise is 1% for 60% of the models, 3% for 30%, and 5% to 15% for the rest; and 0.5% for a whole run."""

    def __init__(self, rng: random.Random, mixed: bool, disturbed: float) -> None:
        self.rng, self.disturbed, self.shared = rng, disturbed, 0.005 * mixed
        kinds = [STEADY] * 6 + [0.03] * 3 + [0] if mixed else [STEADY]
        self.noise = {f"f{n % FILES}::m{n}": rng.choice(kinds) or rng.uniform(0.05, 0.15) for n in range(MODELS)}

    def run(self, slower: dict[tuple[str, str], float], only: list[str] | None = None) -> dict[str, Timing]:
        shift = self.rng.gauss(0, self.shared)
        return {
            test: Timing(*(self._time(test, shift) * slower.get((test, mode), 1) for mode in MODES))
            for test in only or self.noise
        }

    def _time(self, test: str, shift: float) -> float:
        spike = self.rng.uniform(1.2, 2) if self.rng.random() < self.disturbed else 1
        return 100 * math.exp(self.rng.gauss(shift, self.noise[test])) * spike


def judged(machine: Machine, history: list, bands: dict, slower: dict) -> tuple[set[str], set[str], set[str], int]:
    """What the fixed limit flags, what the record does, what stands after runs in turn, and the pairs of those."""
    now = machine.run(slower)
    head = SuiteResults("p", "s", Environment(), True, timings={test: (each,) for test, each in now.items()})
    speed = Diff(Base(head, True, timings=history), head).speed
    speed.bands = bands  # the same for both runs of a trial
    fixed = {t for t in now for m in MODES if getattr(history[-1][t], m) / getattr(now[t], m) < FIXED_LIMIT}
    standing, pairs = set(), 0
    for test, modes in (speed.doubtful() | {test: each.modes for test, each in speed.slower.items()}).items():
        noise = speed.trusted_noise(test)
        experiment = Experiment(diagnosis_of(test).signature, modes, kind="speed", noise=noise)
        models = [each for each in now if test in (each, each.partition("::")[0] + MEAN)]
        for _ in range(MOST_MEAN_PAIRS if test.endswith(MEAN) else MOST_PAIRS):
            if assess(experiment).wanted:
                model, pairs = machine.rng.choice(models), pairs + 1
                new, old = (machine.run(side, [model])[model] for side in (slower, {}))
                new, old = (*experiment.head.timings, new), (*experiment.base.timings, old)
                experiment = replace(experiment, head=Trial(timings=new), base=Trial(timings=old))
        stopping = ("regression", "unknown") if test in speed.slower else ("regression",)
        standing |= {test} if assess(experiment).verdict in stopping else set()
    return fixed, set(speed.slower), standing, pairs


def main(trials: int = 500, seed: int = 0) -> None:
    print("| recorded runs | noise | fixed limit | by the record | after runs in turn | pairs for each slow-down |")
    for runs, mixed, disturbed in SCENARIOS:
        rng, stopped, caught, pairs = random.Random(seed), Counter(), Counter(), 0
        for _ in range(trials):
            machine = Machine(rng, mixed, disturbed)
            history = [machine.run({}) for _ in range(runs)]
            planted = rng.sample([test for test, noise in machine.noise.items() if noise == STEADY], PLANTED)
            bands = model_bands(history)
            *unchanged, _ = judged(machine, history, bands, {})
            *changed, used = judged(machine, history, bands, {(test, rng.choice(MODES)): SLOWER for test in planted})
            pairs += used
            for way in range(3):
                stopped[way] += bool(unchanged[way])
                caught[way] += len(changed[way].intersection(planted))
        cells = [f"{stopped[way] / trials:.1%}, {caught[way] / trials / PLANTED:.1%}" for way in range(3)]
        noise = ("mixed" if mixed else "1%") + ", disturbed" * bool(disturbed)
        print(f"| {runs} | {noise} | {' | '.join(cells)} | {pairs / caught[2]:.1f} |", flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))

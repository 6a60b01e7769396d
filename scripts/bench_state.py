"""Measures the size of a full state, and `ci why` on it beside junitparser reading one of its runs.

    python scripts/bench_state.py [--tests 250000] [--runs 30] [--keep DIR]

The first and the last run of each platform are recorded by the code of `ci record`. The runs between are written
straight into the stored form, which is quicker; `--slow` records every one.
"""

import argparse
import itertools
import os
import random
import sys
import tempfile
from pathlib import Path

from _measure import CI, JUNITPARSER, Measured, measure, write_junit
from msgspec.structs import replace

from ci.diagnose.engine import Rules
from ci.model import Environment, Failure, Result, Run
from ci.results.status import ABSENT, FAILED, PASSED, SKIPPED
from ci.results.suite import join_runs
from ci.state.folder import State, writing
from ci.state.model import History
from ci.state.update import add_run

PLATFORMS = ("pvc-linux", "arc-linux", "arc-windows")
DTYPES = "float32 float16 bfloat16 float64 complex64 complex128 int8 int16 int32 int64 uint8 bool".split()  # noqa: SIM905
WORDS = (  # noqa: SIM905
    "add mul div conv pool norm batch layer linear solve fft rfft index scatter gather sort topk cumsum softmax log "
    "exp bessel masked sparse foreach embedding grid sample upsample bilinear nearest pad reflect loss margin "
    "cholesky svd"
).split()
MAX_MEGABYTES = 50
JOBS = 24
DAY = 86400
REPEATS = 3


def make_ids(number: int, rng: random.Random) -> list[str]:
    """As PyTorch makes them: a template, an operator, the device and a dtype, in 134 files."""
    ids: dict[str, None] = {}
    while len(ids) < number:
        file = int(rng.paretovariate(0.7)) % 134
        template, operator = ("_".join(rng.sample(WORDS, rng.randint(1, 3))) for _ in range(2))
        name = f"test_{WORDS[file % len(WORDS)]}_{file}_xpu.py::TestCommon{file}XPU::test_{template}_{operator}_xpu"
        ids.update(dict.fromkeys(f"{name}_{dtype}" for dtype in rng.sample(DTYPES, rng.randint(1, 12))))
    return sorted(itertools.islice(ids, number))


class Platform:
    """A fifth of its tests are skipped and 1% fail. Each night 0.1% change their outcome."""

    def __init__(self, name: str, tests: list[str], runs: int) -> None:
        self.name, self.tests, self.runs, self.rng = name, tests, runs, random.Random(name)
        self.letters = [self._letter() for _ in tests]
        self.born = {at: self.rng.randrange(runs) for at in self.rng.sample(range(len(tests)), len(tests) // 100)}

    def _letter(self) -> str:
        chance = self.rng.random()
        return FAILED if chance < 0.01 else SKIPPED if chance < 0.21 else PASSED

    def night(self, number: int) -> list[str]:
        for at in self.rng.sample(range(len(self.tests)), len(self.tests) // 1000):
            self.letters[at] = self._letter()
        letters = self.letters.copy()
        for at, born in self.born.items():
            letters[at] = letters[at] if born <= number else ABSENT
        return letters

    def error(self, at: int) -> str:
        if at % 3:
            return f"NotImplementedError: The operator 'aten::{WORDS[at % 37]}_{at % 7}' is not currently implemented"
        size = self.rng.random()
        return f"AssertionError: Tensor-likes are not close!\n\nGreatest absolute difference: {size} at index (3,)"

    def jobs(self, letters: list[str], only: str = PASSED + FAILED + SKIPPED) -> list[Run]:
        results: list[list[Result]] = [[] for _ in range(JOBS)]
        for at, letter in enumerate(letters):
            if letter in only:
                test, seconds = self.tests[at], round(self.rng.lognormvariate(-3, 1.8), 3)
                if letter == FAILED:
                    result = Result(test, "failed", seconds, (Failure(self.error(at), device=str(at % 2)),))
                else:
                    note = f"not supported on XPU: {WORDS[at % 37]} {at // 5000}" * (letter == SKIPPED)
                    result = Result(test, "skipped" if note else "passed", seconds, note=note)
                results[at * JOBS // len(letters)].append(result)
        packages = {f"package-{number}": f"1.{number}" for number in range(150)}
        about = {"platform": self.name, "suite": "ops", "environment": Environment(driver="1.6", packages=packages)}
        return [
            Run("bench", each, job=f"{self.name}.ops.other.{number}", runner=f"{self.name}-{number % 4}", **about)
            for number, each in enumerate(results, 1)
        ]

    def history(self, rules: Rules, *, slow: bool) -> History:
        history = History(self.name, "ops")
        for number in range(self.runs):
            letters = self.night(number)
            whole = slow or number in (0, self.runs - 1)
            [sheet] = join_runs(self.jobs(letters) if whole else self.jobs(letters, only=FAILED), rules)
            commit, now = random.Random(number).randbytes(20).hex(), 1.79e9 + number * DAY
            if whole:
                history = add_run(history, sheet, commit=commit, now=now, whole=True, keep=self.runs)
            else:
                part = add_run(History(self.name, "ops"), sheet, commit=commit, now=now, whole=True, keep=1)
                history = self._with_part(history, part, letters)
        return history

    def _with_part(self, history: History, part: History, letters: list[str]) -> History:
        """`history` with a run whose failures were recorded alone, in `part`."""
        if len(history.runs) == 1:
            new = sorted(set(self.tests) - set(history.tests))
            first = replace(history.runs[0], outcomes=history.runs[0].outcomes + ABSENT * len(new))
            grown = {name: getattr(history, name) + [0] * len(new) for name in ("milliseconds", "last_job")}
            history = replace(history, tests=history.tests + new, runs=(first,), **grown)
            self.places = {test: at for at, test in enumerate(history.tests)}
            self.order = sorted(range(len(self.tests)), key=lambda at: self.places[self.tests[at]])
        failures = tuple(
            replace(each, tests=tuple(sorted(self.places[part.tests[at]] for at in each.tests)))
            for each in part.runs[0].failures
        )
        run = replace(part.runs[0], outcomes="".join([letters[at] for at in self.order]), failures=failures)
        return replace(history, runs=(*history.runs, run))


def build(folder: Path, number: int, runs: int, *, slow: bool) -> None:
    """The state, and the last run of one platform as a JUnit file."""
    tests, rules = make_ids(number, random.Random(1)), Rules()
    for name in PLATFORMS:
        platform = Platform(name, tests, runs)
        with writing(folder / "state") as state:
            state.save([platform.history(rules, slow=slow)])
    texts = {at: platform.error(at) for at, letter in enumerate(platform.letters) if letter == FAILED}
    write_junit(folder / "run.xml", ((test, 0.05, texts.get(at, "")) for at, test in enumerate(tests)))


def timed(*command: object, cwd: Path) -> tuple[Measured, float]:
    """The quickest run, and the mean CPU time, which a loaded machine hardly changes."""
    before = sum(os.times()[2:4])
    return measure(*command, cwd=cwd, repeats=REPEATS), (sum(os.times()[2:4]) - before) / REPEATS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tests", type=int, default=250_000)
    parser.add_argument("--runs", type=int, default=30)
    parser.add_argument("--slow", action="store_true")
    parser.add_argument("--keep", type=Path, help="build in this folder and leave it, or use what is there")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        if not (folder / "run.xml").exists():
            build(folder, args.tests, args.runs, slow=args.slow)
        size = sum(path.stat().st_size for path in (folder / "state").iterdir()) / 1e6
        history = State(folder / "state").history(PLATFORMS[0], "ops")
        name = history.tests[history.runs[-1].failures[0].tests[0]].rpartition("::")[2]
        peer, peer_cpu = timed(*JUNITPARSER, "run.xml", cwd=folder)
        why, why_cpu = timed(*CI, "why", name, "--state", "state", cwd=folder)
    if "first bad" not in why.output:
        sys.exit(f"ci why did not tell of the failure:\n{why.output}")
    print(f"{len(history.runs)} runs of {len(history.tests):,} results on {len(PLATFORMS)} platforms")
    print(f"state        {size:.1f} MB (target: under {MAX_MEGABYTES})")
    print(f"junitparser  {peer.seconds:.2f} s, {peer_cpu:.2f} s of CPU, {peer.megabytes:.0f} MB, reading one run")
    print(f"ci why       {why.seconds:.2f} s, {why_cpu:.2f} s of CPU, {why.megabytes:.0f} MB")
    print(f"ratio        {why.seconds / peer.seconds:.2f}, {why_cpu / peer_cpu:.2f} of CPU (target: under 1)")
    sys.exit(size >= MAX_MEGABYTES or why.seconds >= peer.seconds)


if __name__ == "__main__":
    main()

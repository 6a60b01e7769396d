"""What the runs of an experiment prove, and which runs it still needs. docs/reruns.md tells it in words."""

import math
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ci.model import Diagnosis, Experiment, Trial, Verdict
from ci.text.words import count
from ci.triage.verdict import far_larger

Step = Literal["base", "head", "ordered"]

STEADY = 3  # runs in a row that show how a side behaves
# Wald's sequential test on the rounds in which just one side failed. Whenever it stops, a failure whose odds the change
# made ODDS times larger is excused at most once in TO_EXCUSE, and an unchanged one is blamed at most once in TO_BLAME.
ODDS = 9
TO_EXCUSE = 20
TO_BLAME = 50


class Assessment(NamedTuple):
    """A verdict so far. `wanted` are the runs that may settle it."""

    verdict: Verdict
    reason: str
    wanted: tuple[Step, ...] = ()


def assess(experiment: Experiment) -> Assessment:
    """A failure is excused only if the base itself failed that way."""
    if experiment.stand_ins:
        run = ", ".join(experiment.stand_ins)
        found = Assessment("regression", f"its cluster was blamed by a rerun at {_base(experiment)} of {run}")
    else:
        found = _weigh(experiment)
    if found.verdict == "unrelated" and (objection := _grown(experiment) or experiment.doubt):
        found = Assessment("unknown", f"it also fails at {_base(experiment)}, but {objection}")
    if found.wanted and experiment.problem:
        found = Assessment("unknown", "; ".join(filter(None, (found.reason, experiment.problem))))
    if experiment.after:
        first = experiment.after if "::" in experiment.after else f"the import of {experiment.after}"
        found = found._replace(reason=f"it fails only after {first}; in that order, {found.reason}")
    return found


def with_failure(trial: Trial, diagnoses: list[Diagnosis]) -> Trial:
    """`trial` with one more run that failed."""
    sizes = [each.difference for each in diagnoses if each.difference is not None]
    finite = [size for size in (*sizes, trial.largest) if size is not None and math.isfinite(size)]
    not_finite = trial.not_finite or not all(map(math.isfinite, sizes))
    trial = replace(trial, subtests=max(trial.subtests, len(diagnoses)))
    return replace(trial, failures=trial.failures + 1, largest=max(finite, default=None), not_finite=not_finite)


def _weigh(experiment: Experiment) -> Assessment:
    base, ordered, head = experiment.base, experiment.ordered, experiment.head
    passes, failures = base.passes + ordered.passes, base.failures + ordered.failures
    others = base.others + ordered.others
    if others > passes + failures or others >= STEADY or ordered.others:
        return Assessment("unknown", f"{_base(experiment)} gives no answer: {ordered.other or base.other}")
    if head.absent or head.others >= STEADY:
        return Assessment("unknown", f"the change could not be tried again: {head.other or 'the test was not found'}")
    if base.absent or ordered.absent:
        return _new_test(experiment)
    if not passes + failures:
        return Assessment("unknown", "", ("base",))
    if experiment.expected != "flakes":
        if not passes:
            return _base_fails(experiment)
        if not head.passes and not (ordered.failures or (base.failures and base.passes)):
            return _base_passes(experiment) or _intermittent(experiment)
    return _intermittent(experiment)


def _new_test(experiment: Experiment) -> Assessment:
    job, head = experiment.job, experiment.head
    lacks = f"{_base(experiment)} does not have this test, or skips it"
    if not job.passes + head.passes or (experiment.after and head.failures):
        return Assessment("regression", lacks)
    tally = f"with the change it failed {_share(job, head)}"
    if head.failures:
        return Assessment("regression", f"{lacks}; {tally}")
    return Assessment("unknown", f"{lacks}; {tally}", ("head",))


def _base_fails(experiment: Experiment) -> Assessment:
    """A test may fail on its own and pass in its job. So one run follows the job's order, unless a record did."""
    failures = experiment.base.failures + experiment.ordered.failures
    reason = f"it fails the same way in {count(failures, 'rerun')} at {_base(experiment)}"
    enough = 1 if experiment.kind else STEADY
    if experiment.expected == "fails" or (experiment.ordered.failures and failures >= enough):
        return Assessment("unrelated", reason)
    if experiment.doubt or _grown(experiment):
        return Assessment("unrelated", reason)  # `assess` objects, and no further run would lift that
    return Assessment("unknown", reason, ("base",) if failures < enough - 1 else ("ordered",))


def _base_passes(experiment: Experiment) -> Assessment | None:
    """The base always passed, or did so in the job's order. None where the change has not always failed."""
    job, head, base = experiment.job, experiment.head, experiment.base
    if job.passes and not experiment.after:
        return None
    enough = 1 if experiment.kind in ("import", "cluster") or experiment.expected == "passes" else STEADY
    passes = base.passes + experiment.ordered.passes
    reason = f"it passes {count(passes, 'rerun')} at {_base(experiment)}"
    if base.failures:
        reason += " after the tests that lead up to it, though it fails there on its own"
        return Assessment("regression", reason) if passes >= STEADY else Assessment("unknown", reason, ("ordered",))
    failures = head.failures + (1 if experiment.after else job.failures)
    confirmed = experiment.kind == "import" or (head.failures > 0 and failures >= enough)
    if confirmed and passes >= enough:
        return Assessment("regression", f"{reason}, and failed {_share(Trial(failures=failures))} with the change")
    steps: dict[Step, bool] = {"base": passes < enough, "head": not confirmed}
    return Assessment("unknown", reason, tuple(step for step, wanted in steps.items() if wanted))


def _intermittent(experiment: Experiment) -> Assessment:
    """The failure that the job saw is left out: the test was picked because of it."""
    base, head = experiment.base, experiment.head
    tally = f"in reruns it failed {_share(head)} with the change and {_share(base)} at {_base(experiment)}"
    share = ODDS / (ODDS + 1)
    for_blame = head.lone * math.log(2 * share) + base.lone * math.log(2 * (1 - share))
    if for_blame >= math.log(TO_BLAME):
        return Assessment("regression", f"the change makes it fail more often: {tally}")
    if -for_blame >= math.log(TO_EXCUSE):
        return Assessment("unrelated", f"it comes and goes on both sides: {tally}")
    return Assessment("unknown", f"{tally}, too few to tell a new race from an old flake", ("base", "head"))


def _grown(experiment: Experiment) -> str:
    """How the change's failure is out of line with the base's, if it is."""
    new, old = (experiment.job, experiment.head), (experiment.base, experiment.ordered)
    now, were = (max(trial.subtests for trial in side) for side in (new, old))
    if now > max(were, 1):
        return f"{now} subtests fail that way, against {were}"
    if any(trial.not_finite for trial in new) and not any(trial.not_finite for trial in old):
        return "its greatest difference is newly not finite"
    size, before = (
        max((each.largest for each in side if each.largest is not None), default=None) for side in (new, old)
    )
    if size is not None and before is not None and far_larger(size, before):
        return f"its greatest difference grew from {before:g} to {size:g}"
    return ""


def _base(experiment: Experiment) -> str:
    return f"the base {experiment.commit[:10]}".rstrip()


def _share(*trials: Trial) -> str:
    failures = sum(trial.failures for trial in trials)
    return f"{failures} of {count(failures + sum(trial.passes for trial in trials), 'time')}"

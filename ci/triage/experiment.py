"""What the runs of an experiment prove, and which runs it still needs. docs/reruns.md tells it in words."""

import math
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ci.model import NOT_FINITE, Experiment, Extent, FailedPlace, Trial, Verdict
from ci.results.match import Match, Places
from ci.results.speed import in_mode, in_turn
from ci.text.words import count, some

Step = Literal["base", "head", "ordered"]

STEADY = 3  # runs in a row that show how a side behaves
NOISY = 7  # the same, where its numbers vary or it has flaked
ONE_OFF, LEAST_ONE_OFF = 20, 5  # runs in its job's order that a one-off must pass; the latter once time is up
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
    refutes: tuple[Verdict, ...] = ()  # what an unknown verdict still speaks against


def assess(experiment: Experiment) -> Assessment:
    """A failure is excused only if the base itself fails that way and as much, or if it does not come back."""
    if experiment.kind == "speed":
        return _by_speed(experiment)
    if experiment.stand_ins:
        run = ", ".join(experiment.stand_ins)
        found = Assessment("regression", f"its cluster was blamed by a rerun at {_base(experiment)} of {run}")
    else:
        found = _weigh(experiment)
    if found.verdict == "unrelated" and _on_base(experiment).failures:
        found = _by_extent(experiment) or found
    if found.verdict == "unrelated":
        found = _hidden(experiment) or found
    if found.verdict == "unknown":
        found = found._replace(refutes=(*found.refutes, *_refuted(experiment)))
    if found.wanted and experiment.problem:
        found = found._replace(reason="; ".join(filter(None, (found.reason, experiment.problem))), wanted=())
    if experiment.after:
        first = experiment.after if "::" in experiment.after else f"the import of {experiment.after}"
        first += f" and {count(experiment.earlier, 'earlier test')}" * bool(experiment.earlier)
        found = found._replace(reason=f"it fails only after {first}; in that order, {found.reason}")
    return found


def with_failure(trial: Trial, places: list[FailedPlace]) -> Trial:
    """`trial` with one more run, which failed at these places."""
    return replace(trial, failures=trial.failures + 1, seen=with_places(trial.seen, places))


def with_places(seen: tuple[FailedPlace, ...], places: list[FailedPlace]) -> tuple[FailedPlace, ...]:
    """Each different place once, without what only its own side's files give a meaning."""
    return tuple(dict.fromkeys((*seen, *(replace(each, calls=(), sample="") for each in places))))


def is_one_off(experiment: Experiment) -> bool:
    """Whether it has passed with the change, and has failed in no rerun on either side."""
    passed = experiment.job.passes + experiment.head.passes
    return bool(passed) and not (experiment.head.failures or _on_base(experiment).failures or experiment.after)


def _weigh(experiment: Experiment) -> Assessment:
    base, head = _on_base(experiment), experiment.head
    if head.absent or head.others >= STEADY:
        return Assessment("unknown", f"the change could not be tried again: {head.other or 'the test was not found'}")
    if is_one_off(experiment):
        return _one_off(experiment)
    if base.others > base.passes + base.failures or base.others >= STEADY or experiment.ordered.others:
        there = "fails too, but" if base.seen_other else "gives no answer:"
        return Assessment("unknown", f"{_base(experiment)} {there} {base.other}")
    if experiment.expected == "passed" and not experiment.job.passes + head.passes:
        confirmed = head.failures and experiment.job.failures + head.failures >= STEADY
        return Assessment("regression", "") if confirmed else Assessment("unknown", "", ("head",))
    if base.absent:
        return _new_test(experiment)
    if not base.passes + base.failures:
        return Assessment("unknown", "", ("base",))
    if not base.passes and (experiment.expected != "flakes" or base.failures >= NOISY):
        return _base_fails(experiment)
    steady = not (experiment.ordered.failures or (experiment.base.failures and experiment.base.passes))
    if experiment.expected != "flakes" and not head.passes and steady:
        return _base_passes(experiment) or _intermittent(experiment)
    return _intermittent(experiment)


def _by_speed(experiment: Experiment) -> Assessment:
    """A record's blame stands where the base cannot be run. Where it can, only the pairs blame."""
    found, pairs = in_turn(experiment), len(experiment.head.timings)
    slower = {mode: each for mode, each in found.items() if each.answer == "slower"}
    times = " and ".join(f"{each.ratio:.2f} times as long {in_mode(mode)}" for mode, each in (slower or found).items())
    runs = f"in {count(pairs, 'pair')} of runs in turn with" if pairs else "against one run at"
    reason = f"{runs} {_base(experiment)}, the change takes {times}" if experiment.base.timings else ""
    if slower:
        return Assessment("regression", reason)
    if all(each.answer for each in found.values()) and not experiment.doubt:
        return Assessment("unrelated", reason)
    why = experiment.doubt or experiment.problem
    reason = "; ".join(filter(None, (reason * bool(pairs), why)))
    return Assessment(
        "unknown", reason, () if why else ("base", "head"), () if experiment.expected else ("regression",)
    )


def _one_off(experiment: Experiment) -> Assessment:
    if experiment.kind == "import" and not experiment.job.passes:
        return Assessment("unknown", "it loads in a rerun with the change, but its tests have not run")
    runs = experiment.in_order
    reason = f"it did not come back in {count(experiment.head.passes, 'rerun')} with the change"
    if runs >= (LEAST_ONE_OFF if experiment.problem else ONE_OFF):
        return Assessment("unrelated", f"{reason}, {runs} of them in a new process and in its job's order")
    return Assessment("unknown", reason if experiment.head.passes else "", ("head",))


def _by_extent(experiment: Experiment) -> Assessment | None:
    """Where the base fails too: what keeps that from being an excuse."""
    also = f"it also fails at {_base(experiment)}, but"
    base, head = _on_base(experiment), experiment.head
    if experiment.doubt:
        return Assessment("unknown", f"{also} {experiment.doubt}")
    old = Places(_seen(experiment, experiment.base) + _seen(experiment, experiment.ordered))
    new = _seen(experiment, experiment.job) + _seen(experiment, head)
    matches = [_worst_match(old, place) for place in new]
    label, match = min(matches, key=lambda each: ("worse", "unclear", "other", "same").index(each[1].kind))
    if match.kind == "same":
        return None
    reason = f"{also} {f'at {label} ' * bool(label)}{match.detail or 'with another error'}"
    enough = STEADY if len(base.seen) <= len(experiment.labels) and len(new) <= len(experiment.labels) else NOISY
    least = min(base.failures, experiment.job.failures + head.failures)
    if all(each.kind == "worse" for _, each in matches) and head.failures and least >= enough:
        return Assessment("regression", f"{reason}, in each of {count(least, 'run')}")
    varies = base.failures < STEADY or (len(base.seen) > 1 and base.failures < ONE_OFF)
    more: tuple[Step, ...] = ("base", "head") if match.kind == "worse" else ("base",)
    wanted = varies or (match.kind == "worse" and least < enough)
    return Assessment("unknown", reason, more if wanted and match.kind != "unclear" else (), ("unrelated",))


def _hidden(experiment: Experiment) -> Assessment | None:
    """A failure that ended the test may have hidden another, which is excused only if the base has it too."""
    base = _on_base(experiment)
    old = Places(base.instead if not experiment.doubt else ())
    for place in experiment.head.instead:
        if _worst_match(old, place)[1].kind != "same":
            reason = f"it hid another failure of the test, which {_base(experiment)} is not seen to have"
            tried = base.passes + base.failures + base.others >= STEADY or base.absent
            return Assessment("unknown", f"{reason}: {place.signature}", () if tried else ("base",), ("unrelated",))
    return None


def _worst_match(old: Places, place: FailedPlace) -> tuple[str, Match]:
    """The first label of a place that is not the same on the base, and how it differs."""
    for label in place.labels or ():
        if (match := old.match(place, label)).kind != "same":
            return label, match if match.kind != "new" else Match("other", "it passed there")
    return "", Match("same")


def _refuted(experiment: Experiment) -> list[Verdict]:
    """The verdicts that runs which prove nothing still speak against. A base that is in doubt speaks against none."""
    base, head = _on_base(experiment) if not experiment.doubt else Trial(), experiment.head
    differs = base.passes and head.failures and not base.failures + head.passes
    found: dict[Verdict, object] = {"regression": base.failures or head.passes, "unrelated": differs or base.seen_other}
    return [verdict for verdict, refuted in found.items() if refuted]


def _on_base(experiment: Experiment) -> Trial:
    """The base's runs, alone and in the job's order."""
    alone, ordered = experiment.base, experiment.ordered
    return Trial(
        passes=alone.passes + ordered.passes,
        failures=alone.failures + ordered.failures,
        others=alone.others + ordered.others,
        other=ordered.other or alone.other,
        absent=alone.absent or ordered.absent,
        seen=tuple(dict.fromkeys(alone.seen + ordered.seen)),
        instead=alone.instead + ordered.instead,
        seen_other=alone.seen_other or ordered.seen_other,
    )


def _seen(experiment: Experiment, trial: Trial) -> tuple[FailedPlace, ...]:
    if trial.seen or not trial.failures or experiment.job.seen:
        return trial.seen
    extent = Extent(absolute=NOT_FINITE if trial.not_finite else trial.largest)
    return (FailedPlace(experiment.signature, extent=extent, times=max(trial.subtests, 1)),)


def _new_test(experiment: Experiment) -> Assessment:
    job, head = experiment.job, experiment.head
    lacks = f"{_base(experiment)} does not have this test, or skips it"
    steady = not job.passes + head.passes and (head.failures or experiment.kind in ("import", "cluster"))
    if steady or (experiment.after and head.failures):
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
    in_order = experiment.ordered.failures or experiment.kind == "exit" or experiment.after
    if experiment.expected == "fails" or (in_order and failures >= enough) or _by_extent(experiment):
        return Assessment("unrelated", reason)  # which `assess` holds against the extents
    return Assessment("unknown", reason, ("base",) if failures < enough - 1 else ("ordered",))


def _base_passes(experiment: Experiment) -> Assessment | None:
    """The base always passed, or did so in the job's order. None where the change has not always failed."""
    job, head, base = experiment.job, experiment.head, experiment.base
    if job.passes and not experiment.after:
        return None
    enough = 1 if experiment.kind in ("import", "cluster") or experiment.expected == "passes" else STEADY
    passes = base.passes + experiment.ordered.passes
    place = some([label for each in job.seen for label in each.labels or () if label])
    reason = f"it passes {f'{place} in ' * bool(place)}{count(passes, 'rerun')} at {_base(experiment)}"
    if any(set(each.labels or ()) & set(experiment.labels) for each in base.instead):
        reason = f"the test fails at {_base(experiment)} too, but never in this way in {count(passes, 'rerun')}"
    if base.failures:
        reason += " after the tests that lead up to it, though it fails there on its own"
        return Assessment("regression", reason) if passes >= STEADY else Assessment("unknown", reason, ("ordered",))
    failures = head.failures + (1 if experiment.after else job.failures)
    confirmed = failures > 1 if experiment.kind == "import" else head.failures > 0 and failures >= enough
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


def _base(experiment: Experiment) -> str:
    return f"the base {experiment.commit[:10]}".rstrip()


def _share(*trials: Trial) -> str:
    failures = sum(trial.failures for trial in trials)
    return f"{failures} of {count(failures + sum(trial.passes for trial in trials), 'time')}"

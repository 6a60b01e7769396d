"""Reads what one rerun shows about each failure that it was made for, by the same comparison as any other run."""

from collections.abc import Callable, Sequence
from typing import Literal, NamedTuple

from msgspec.structs import replace

from ci.change.tests import TestEdits
from ci.model import Diagnosis, FailedPlace, Failure, Run, Trial, file_of
from ci.rerun.suspects import Suspect
from ci.results.diff import as_edited
from ci.results.match import Places, resembles
from ci.results.places import CASE
from ci.results.status import ABSENT, NOT_RUN, PASSED, SKIPPED
from ci.results.suite import DiagnosedFailure, results_of
from ci.triage.experiment import with_failure, with_places

_FAULTS = "infra", "crash", "timeout"


class _Sight(NamedTuple):
    kind: Literal["passed", "repeats", "differs", "machine", "absent", "stopped"]
    places: tuple[FailedPlace, ...] = ()
    words: str = ""
    passed: tuple[str, ...] = ()  # on the base: the labels that it passed, where it fails the others alike


class Observer:
    """One run of one side. `edits` are given for the base, whose tests may have other names and lines."""

    def __init__(self, run: Run, diagnose: Callable[[Failure], Diagnosis], edits: TestEdits | None = None) -> None:
        self._run, self._edits = run, edits
        self._results = results_of([run], diagnose)
        self._sights: dict[Suspect, _Sight] = {}

    def reached(self, suspect: Suspect) -> bool:
        """Whether the test passed or failed."""
        return self._see(suspect).kind not in ("absent", "stopped")

    def passed(self, suspect: Suspect) -> bool:
        """Whether the test got past the suspect's place."""
        return self._see(suspect).kind == "passed"

    def repeats(self, suspect: Suspect) -> bool:
        """Whether the test failed as it did in its job."""
        return self._see(suspect).kind == "repeats"

    def why_not(self, suspect: Suspect) -> str:
        """What kept the test from running; empty where it is skipped or does not exist."""
        return self._see(suspect).words

    def added(self, suspect: Suspect, trial: Trial) -> Trial:
        """`trial` with this run. With the change any error of the test's own is a failure, and on the base only its."""
        sight = self._see(suspect)
        if sight.kind != "repeats" and suspect.place.ends and not suspect.experiment.job.passes:
            own = [at for each in self._failures(suspect) if each.real for at in each.places]
            trial = replace(trial, instead=with_places(trial.instead, own))
        if sight.passed:
            suspect.place = replace(suspect.place, labels=sight.passed)
            suspect.note(job=replace(suspect.experiment.job, seen=(replace(suspect.place, calls=()),)))
        if sight.kind == "passed":
            return replace(trial, passes=trial.passes + 1)
        if sight.kind == "repeats" or (sight.kind == "differs" and not self._edits):
            return with_failure(trial, list(sight.places))
        if sight.kind == "absent":
            return replace(trial, absent=True)
        seen_other = trial.seen_other or sight.kind == "differs"
        return replace(trial, others=trial.others + 1, other=sight.words, seen_other=seen_other)

    def _see(self, suspect: Suspect) -> _Sight:
        if suspect not in self._sights:
            self._sights[suspect] = self._compare(suspect, suspect.base_test if self._edits else suspect.test)
        return self._sights[suspect]

    def _failures(self, suspect: Suspect) -> Sequence[DiagnosedFailure]:
        if not self._edits:
            return self._results.failures_of(suspect.test)
        old = self._results.failures_of(suspect.base_test)
        return old and as_edited(old, suspect.base_test, suspect.test, [suspect.place], self._edits)

    def _compare(self, suspect: Suspect, test: str) -> _Sight:
        failures, place = self._failures(suspect), suspect.place
        if not failures:
            return _Sight("passed") if self._status(test) == PASSED else self._not_run(test)
        lines = self._edits.lines_of if self._edits else lambda frame: [frame.line]
        places = Places((at for each in failures for at in each.places), lines)
        labels = place.labels or ()
        passed = [label for label in labels if places.passed(place, label)]
        if len(passed) == len(labels):
            return _Sight("passed")
        if passed and self._edits:
            same = all(places.match(place, label).kind == "same" for label in set(labels).difference(passed))
            return _Sight("passed", passed=tuple(passed) if same else ())
        if alike := _alike(place, places):
            return _Sight("repeats", alike)
        if all(each.diagnosis.category not in _FAULTS for each in failures) and self._survived(suspect, places):
            return _Sight("passed")
        last = next((each for each in reversed(failures) if each.real), failures[-1])
        if last.real and not suspect.failure.diagnosis.machine:
            return _Sight("differs", words=f"it met another error: {last.diagnosis.cause}")
        return _Sight(
            "machine", words=f"it met {'another error' if last.real else 'a machine fault'}: {last.diagnosis.cause}"
        )

    def _survived(self, suspect: Suspect, places: Places) -> bool:
        """Whether an ordinary error of the test shows that it came through the suspect's crash or fault.

        The base's error may hide a fault behind it. It counts only against one that ends the process or the device.
        """
        place, diagnosis = suspect.place, suspect.failure.diagnosis
        fault = place.died or diagnosis.poisons or (diagnosis.category == "infra" and not self._edits)
        return fault and all(places.at(place, label) for label in place.labels or ())

    def _status(self, test: str) -> str:
        """A file that was only imported has passed, and so has the start of a run that collected anything."""
        if not test:
            return PASSED if self._run.collected and not self._run.gaps else NOT_RUN
        status = self._results.status_of(test)
        return PASSED if status == ABSENT and test in self._run.collected else status

    def _not_run(self, test: str) -> _Sight:
        """A test counts as absent only where the run is whole and its file did not fail to load."""
        status, file = self._status(test), self._results.failures.get(file_of(test))
        if status == SKIPPED:
            return _Sight("absent")
        if file:
            return _Sight("stopped", words=f"its file could not be collected: {file[-1].diagnosis.cause}")
        if self._run.gaps or self._run.fault:
            return _Sight("stopped", words=next(iter(self._run.gaps), "the run broke off"))
        return _Sight("absent") if status == ABSENT else _Sight("stopped", words="it did not run")


def _alike(place: FailedPlace, places: Places) -> tuple[FailedPlace, ...]:
    """What the run shows at the labels of `place`, if it may be the same fault. The verdict is stricter."""
    labels: dict[FailedPlace, list[str]] = {}
    for label in place.labels or ():
        for each in places.at(place, label):
            if (label.startswith(CASE) and each.died == place.died) or resembles(place.signature, each.signature):
                labels.setdefault(each, []).append(label)
    return tuple(replace(each, labels=tuple(own)) for each, own in labels.items())

"""Reads what one rerun shows about each failure that it was made for."""

from collections.abc import Callable

from msgspec.structs import replace

from ci.model import Diagnosis, Failure, Result, Run, Trial, file_of
from ci.rerun.suspects import Suspect
from ci.results.baseline import NO_TEST
from ci.triage.experiment import with_failure


class Observer:
    """A test counts as absent only where the run is whole and its file did not fail to load."""

    def __init__(self, run: Run, diagnose: Callable[[Failure], Diagnosis]) -> None:
        self._run = run
        self._diagnose = diagnose
        self._results = {result.test: result for result in run.results}

    def reached(self, suspect: Suspect) -> bool:
        """Whether the test passed or failed."""
        result = self._result(suspect)
        return result is not None and result.outcome in ("passed", "failed")

    def passed(self, suspect: Suspect) -> bool:
        """Whether the test passed at its first attempt."""
        result = self._result(suspect)
        return result is not None and result.outcome == "passed" and not result.failures

    def repeats(self, suspect: Suspect) -> bool:
        """Whether the test failed as it did in its job."""
        result = self._result(suspect)
        signatures = (self._diagnose(each).signature for each in (result.failures if result else ()))
        return suspect.experiment.signature in signatures

    def why_not(self, suspect: Suspect) -> str:
        """What kept the test from running; empty where it is skipped or does not exist."""
        result, file = self._result(suspect), self._results.get(file_of(suspect.test))
        if result and result.outcome == "skipped":
            return ""
        if file and file.outcome == "failed" and file.failures:
            return f"its file could not be collected: {self._diagnose(file.failures[-1]).cause}"
        if self._run.gaps or self._run.fault:
            return next(iter(self._run.gaps), "the run broke off")
        return f"it did not run: {result.note}" if result else "no test was found" if suspect.test == NO_TEST else ""

    def added(self, suspect: Suspect, trial: Trial, *, any_error: bool = False) -> Trial:
        """`trial` with this run. Unless `any_error`, a failure counts only if it has the suspect's signature."""
        result = self._result(suspect)
        if result is None or not self.reached(suspect):
            why = self.why_not(suspect)
            return _with_other(trial, why) if why else replace(trial, absent=True)
        diagnoses = list(map(self._diagnose, result.failures))
        alike = [each for each in diagnoses if each.signature == suspect.experiment.signature]
        if not diagnoses:
            return replace(trial, passes=trial.passes + 1)
        real = [each for each in (diagnoses if any_error else alike) if not each.machine]
        if real or (any_error and alike):
            return with_failure(trial, alike)
        last = (alike or diagnoses)[-1]
        return _with_other(trial, f"it met {'a machine fault' if last.machine else 'another error'}: {last.cause}")

    def _result(self, suspect: Suspect) -> Result | None:
        """An import that failed in the job has passed here if it left no result of its own."""
        run, test = self._run, suspect.test
        if test == NO_TEST:
            if run.fault:
                return Result(test, "failed", failures=(run.fault,))
            return Result(test, "passed") if run.collected and not run.gaps else None
        if suspect.experiment.kind == "import" and test in run.collected:
            return self._results.get(test, Result(test, "passed"))
        return self._results.get(test)


def _with_other(trial: Trial, what: str) -> Trial:
    return replace(trial, others=trial.others + 1, other=what)

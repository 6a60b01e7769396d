"""The verdict table. Each row is a function, and the first that applies decides. docs/verdicts.md tells it in words."""

import math
import posixpath
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from ci.change.files import Change, is_upstream
from ci.config.dtypes import dtype_of, lacking
from ci.config.schema import Config
from ci.model import Diagnosis, Environment, Verdict, file_of
from ci.results.baseline import NO_TEST, Baseline
from ci.results.environment import differences
from ci.results.suite import DiagnosedFailure, most_at_once
from ci.triage.report import Evidence

WORSE_BY = 10  # how many times larger than on record a mismatch must be to count as another fault

_CAUSE_HIDDEN = "test-wrapper"  # the rule for PyTorch's `Caused by sample input` with nothing under it

# (test, platform, suite, diagnosis, environment) -> a description of the known-failure entry that excuses it
Excuse = Callable[[str, str, str, Diagnosis, Environment], str | None]


class Ruling(NamedTuple):
    """A verdict, and why."""

    verdict: Verdict
    evidence: Evidence
    reason: str
    ran: bool = True
    tolerated: bool = False  # not unrelated, but the configuration lets it pass


@dataclass(frozen=True)
class Context:
    """What is known about the change, for one suite on one platform."""

    config: Config
    platform: str
    suite: str
    environment: Environment
    base: Baseline | None
    no_base: str  # why there is none
    change: Change | None
    known: Excuse
    in_repository: Callable[[str], str]  # a test file's path in the repository


@dataclass(frozen=True)
class Case:
    """One test's failures with one signature."""

    context: Context
    test: str  # NO_TEST for a failure outside any test
    seen: Sequence[DiagnosedFailure]
    passed: bool  # on retry

    @property
    def diagnosis(self) -> Diagnosis:
        """What all of `seen` have in common."""
        return self.seen[-1].diagnosis

    @property
    def environment(self) -> Environment:
        """That of the run which saw the failure, where it says."""
        own = self.seen[-1].run.environment
        return own if own.python or own.torch else self.context.environment

    @property
    def base_passed(self) -> bool:
        """Whether there is a base, and it passed the test."""
        return self.context.base is not None and self.context.base.passed(self.test)

    @property
    def drift(self) -> list[str]:
        """Where the base's environment is known to differ."""
        return differences(self.context.base.environment, self.environment) if self.context.base else []


def rule_on(case: Case) -> Ruling:
    """The verdict for a failure that is not another one's fallout."""
    for row in (_known, _machine, _same_on_base, _retried, _infra, _upstream, _lacking, _new):
        if ruling := row(case):
            return ruling
    return Ruling("unknown", "none", _doubt(case))


def _known(case: Case) -> Ruling | None:
    context = case.context
    entry = case.test and context.known(case.test, context.platform, context.suite, case.diagnosis, case.environment)
    return Ruling("unrelated", "known", f"known failure: {entry}") if entry else None


def _machine(case: Case) -> Ruling | None:
    diagnosis, context = case.diagnosis, case.context
    if not (diagnosis.machine or _lacks_package(case)):
        return None
    fault = f"a machine fault ({diagnosis.rule})" if diagnosis.machine else "an installed package is missing"
    if context.change is None:
        if not diagnosis.machine and _same_on_base(case):
            return None
        return Ruling("unknown", "machine", f"{fault}, but no list of changed files rules out the change", case.passed)
    if context.change.first("setup") or (diagnosis.category == "import" and _reach(case)):
        return None
    if path := context.change.in_traceback(diagnosis, context.in_repository(file_of(case.test))):
        reason = f"{fault}, but the change edits {path}, which the failure passes through"
        return Ruling("unknown", "machine", reason, case.passed)
    runners = sorted({each.runner for each in case.seen} - {""})
    if len(runners) > 1 and case.base_passed and not case.passed:
        reason = f"{fault}, but it repeats on {' and '.join(runners)} while the base passes"
        return Ruling("unknown", "machine", reason, ran=False)
    outcome = "a retry passed" if case.passed else "the test did not run" if case.test else "tests did not run"
    reason = f"{fault}, and the change touches no dependency, runner or build file; {outcome}"
    return Ruling("unrelated", "machine", reason, case.passed)


def _lacks_package(case: Case) -> bool:
    missing = case.diagnosis.missing
    return (
        missing is not None
        and missing.kind == "module"
        and "." not in missing.module
        and not is_upstream(missing, case.context.config.upstream)
    )


def _same_on_base(case: Case) -> Ruling | None:
    base = case.context.base
    if base is None or not base.failed_like(case.test, case.diagnosis.signature):
        return None
    if case.diagnosis.rule == _CAUSE_HIDDEN:
        return Ruling("unknown", "base-fails", f"it also fails on {base.label}, but neither report shows the cause")
    if worse := _more_subtests(case, base) or _worse(case, base):
        return Ruling("unknown", "base-fails", f"it also fails on {base.label}, but {worse}")
    return Ruling("unrelated", "base-fails", f"it fails the same way on {base.label}")


def _more_subtests(case: Case, base: Baseline) -> str | None:
    signature = case.diagnosis.signature
    now = most_at_once(case.seen, signature)
    before = max(each.times for each in base.failures[case.test] if each.signature == signature)
    return f"{now} subtests fail that way, against {before}" if now > before else None


def far_larger(size: float, before: float) -> bool:
    """Whether a mismatch has grown enough to be another fault. The margin is for decimal numbers such as 0.03."""
    return size > before and size >= WORSE_BY * before * (1 - 1e-9)


def _worse(case: Case, base: Baseline) -> str | None:
    """How the mismatch is out of line with what main has shown, if it is."""
    on_record = base.differences.get((case.test, case.diagnosis.signature), set())
    largest = max((size for size in on_record if math.isfinite(size)), default=None)
    for size in (each.diagnosis.difference for each in case.seen):
        if size is None:
            continue
        if not math.isfinite(size):
            if math.inf not in on_record:
                return f"its greatest difference is newly {size}"
        elif largest is not None and far_larger(size, largest):
            return f"its greatest difference grew from {largest:g} to {size:g}"
    return None


def _retried(case: Case) -> Ruling | None:
    base = case.context.base
    flaked = base is not None and (case.test, case.diagnosis.signature) in base.flakes
    if not case.passed:
        return Ruling("unknown", "retry", "it has flaked like this on main, but never passed here") if flaked else None
    if base and flaked:
        if worse := _worse(case, base):
            return Ruling("unknown", "retry", f"it passed on retry and has flaked on main, but {worse}")
        return Ruling("unrelated", "retry", "it passed on retry, and has flaked like this on main")
    reason = "it passed on retry, but has not flaked like this on main: a new race or leak looks the same"
    if case.context.config.new_flakes == "warn":
        return Ruling("unknown", "retry", f"{reason}; `new-flakes: warn` lets it pass", tolerated=True)
    return Ruling("unknown", "retry", reason)


def _infra(case: Case) -> Ruling | None:
    if case.diagnosis.category != "infra" or case.diagnosis.machine:
        return None
    # Only `ci run` tries again in a fresh process, on a device that has passed its probe.
    tries = {
        (each.run.attempt, each.failure.attempt if each.run.job else 0, each.runner, each.failure.device)
        for each in case.seen
        if each.run.job or each.runner
    }
    base = case.context.base
    if base and len(tries) > 1 and case.base_passed and not case.drift:
        return Ruling("regression", "infra", f"it repeats on a healthy device, and passes on {base.label}")
    return Ruling("unknown", "infra", "the machine or the change may have caused this; a rerun would tell")


def _upstream(case: Case) -> Ruling | None:
    missing = case.diagnosis.missing
    if case.diagnosis.category != "import" or missing is None:
        return None
    upstream = is_upstream(missing, case.context.config.upstream)
    what = f"{missing.name} in {missing.module}" if missing.kind == "name" else missing.module or missing.name
    if case.context.change is None:
        reason = f"upstream may have dropped {what}, but no list of changed files rules out the change"
        return Ruling("unknown", "upstream", reason) if upstream else None
    if _reach(case):
        return None
    if upstream:
        return Ruling("unrelated", "upstream", f"upstream no longer has {what}, and no changed file reaches the import")
    return Ruling("unknown", "none", f"no changed file is seen to reach this import, but {what} is not upstream's")


def _reach(case: Case) -> str | None:
    """How the change may have caused a failed import."""
    context, file = case.context, file_of(case.test)
    if context.change is None:
        return None
    if reach := context.change.reaches_import(case.diagnosis, context.in_repository(file)):
        return reach
    selection = context.change.first("selection")
    if selection and file and context.base and file not in context.base.files:
        return f"the change edits {selection}, and the base did not run {file}"
    missing, other = case.diagnosis.missing, context.change.first("test")
    if other and missing and missing.kind == "module" and context.base:
        # A list of changed files may give only the new name of a file that was moved.
        name = missing.module.rpartition(".")[2] + ".py"
        if any(posixpath.basename(each) == name and not each.startswith("../") for each in context.base.files):
            return f"the change edits {other}, which may be the base's {name} under a new name"
    return None


def _lacking(case: Case) -> Ruling | None:
    context, capability = case.context, case.diagnosis.lacks
    platform = context.config.platforms.get(context.platform)
    if case.diagnosis.category != "unsupported" or not platform or not platform.declares_lack(capability):
        return None
    lacks = f"{context.platform} lacks {capability}"
    if context.base and any(each.lacks == capability for each in context.base.failures.get(case.test, ())):
        return Ruling("unrelated", "lacks", f"{lacks}, and the test fails for that on {context.base.label} too")
    if dtype_of(case.test) not in lacking([capability]):
        return None
    if context.base and case.base_passed:
        return Ruling(
            "unknown", "lacks", f"{lacks}, which the test's dtype needs, yet it passes on {context.base.label}"
        )
    return Ruling("unrelated", "lacks", f"{lacks}, which the test's own dtype needs")


def _new(case: Case) -> Ruling | None:
    base = case.context.base
    if base is None or case.drift:
        return None
    if case.base_passed:
        reason = f"it passes on {base.label}"
    elif case.test == NO_TEST and case.diagnosis.category not in ("code", "import"):
        return None
    elif (
        base.whole
        and base.unnamed_passes
        and case.test not in base.outcomes
        and file_of(case.test) not in base.outcomes
    ):
        reason = f"it is not among the failures of {base.label}, which ran its whole suite"
    elif base.whole and base.outcomes.get(case.test, base.outcomes.get(file_of(case.test))) in (None, "skipped"):
        reason = f"{base.label} ran its whole suite without {'this test' if case.test else 'this failure'}"
    else:
        return None
    reach = _reach(case) if case.diagnosis.category == "import" else None
    return Ruling("regression", "base-passes", f"{reason}, and {reach}" if reach else reason)


def _doubt(case: Case) -> str:
    base = case.context.base
    if base is None:
        reason = case.context.no_base
    elif case.test in base.failures:
        reason = f"it fails on {base.label} too, but with another error"
    elif file_of(case.test) in base.failures:
        reason = f"its file could not be collected on {base.label}"
    elif case.drift:
        reason = f"the environment differs from that of {base.label}: {', '.join(case.drift)}"
    else:
        reason = f"{'it did not run' if case.test else 'nothing like it is on record'} on {base.label}"
    reach = _reach(case) if case.diagnosis.category == "import" else None
    return f"{reason}; {reach}" if reach else reason

"""The rules that give a difference from the base its verdict. The first that applies decides: see docs/verdicts.md."""

import posixpath
from dataclasses import dataclass
from typing import NamedTuple

from ci.change.files import is_upstream
from ci.config.dtypes import dtype_of, lacking
from ci.model import EXIT, Diagnosis, Environment, Verdict, file_of
from ci.results.diff import Difference
from ci.results.status import PASSING
from ci.text.words import some
from ci.triage.context import Context
from ci.triage.report import Evidence


class Ruling(NamedTuple):
    """A verdict, and why."""

    verdict: Verdict
    evidence: Evidence
    reason: str
    ran: bool = True
    tolerated: bool = False  # not unrelated, but the configuration lets it pass
    provisional: bool = False  # it stands unless a rerun shows otherwise


@dataclass(frozen=True)
class Case:
    """One difference, with all that is known around it."""

    context: Context
    difference: Difference

    @property
    def test(self) -> str:
        """Empty for a failure outside any test."""
        return self.difference.test

    @property
    def diagnosis(self) -> Diagnosis:
        """The root cause."""
        return self.difference.diagnosis

    @property
    def base(self) -> str:
        """How a reason names the base."""
        return self.context.base.label if self.context.base else "the base"

    @property
    def environment(self) -> Environment:
        """That of the run which saw the failure, where it says."""
        own = self.difference.failures[-1].run.environment
        return own if own.python or own.torch else self.context.head.environment

    @property
    def drift(self) -> list[str]:
        """Where the base's environment is known to differ."""
        return self.context.drift(self.environment)

    @property
    def ran(self) -> bool:
        """Whether the test got to run: a machine fault stops it, unless a retry got past that."""
        return self.difference.retried or not self.diagnosis.machine

    @property
    def path(self) -> str:
        """The test's file, in the repository."""
        return self.context.edits.path(file_of(self.test))


def rule_on(case: Case) -> Ruling:
    """The verdict for a failure that is not another one's fallout."""
    for rule in (_known, _same_on_base, _out_of_reach, _slow, _machine, _retried, _upstream, _lacking, _infra, _new):
        if ruling := rule(case):
            return ruling
    evidence: Evidence = "base-fails" if case.difference.kind in ("same", "worse", "unclear") else "none"
    return Ruling("unknown", evidence, _with_reach(case, _doubt(case)), case.ran)


def _known(case: Case) -> Ruling | None:
    """An entry yields to what the base shows, unless the change adds it for this very test."""
    context, found = case.context, case.difference
    if not case.test:
        return None
    hidden_by_first = found.failures[-1].failure.later and found.kind in ("untested", "unclear", "added")
    diagnosis = context.head.failures[case.test][0].diagnosis if hidden_by_first else case.diagnosis
    asked = case.test, *context.head.key, diagnosis, case.environment
    if added := context.facts.known.added_for(*asked):
        return Ruling("unrelated", "known", f"known failure, which the change adds: {added}")
    comparable = context.exact and not case.drift
    against = found.kind in ("new", "other") or (found.flaked and not found.retried)
    if found.kind == "worse" or (comparable and against) or not (entry := context.facts.known.excuse(*asked)):
        return None
    return Ruling("unrelated", "known", f"known failure: {entry}", provisional=not comparable or found.kind != "same")


def _same_on_base(case: Case) -> Ruling | None:
    found, context = case.difference, case.context
    if found.kind != "same":
        return None
    if found.flaked:
        reason = "it passed on retry, and has flaked like this on main"
        return Ruling("unrelated", "retry", reason) if found.retried else None
    if not (context.base and context.exact) or (case.diagnosis.machine and not case.diagnosis.not_installed):
        return None
    old = context.base.results.failures_of(context.diff.renamed.get(case.test, case.test))
    without_places = any(place.labels is None for each in old for place in each.places)
    reason = f"{case.base} lacks that too" if case.diagnosis.machine else f"it fails the same way on {case.base}"
    return Ruling("unrelated", "base-fails", reason, case.ran, provisional=without_places)


def _out_of_reach(case: Case) -> Ruling | None:
    change, found = case.context.change, case.difference
    if not (change and case.context.reaches_no_test) or change.in_traceback(case.diagnosis, case.path):
        return None
    if any(posixpath.basename(path) in found.failures[-1].failure.text for path in change.kinds):
        return None
    reason = f"no test runs or reads what the change touches ({some(list(change.kinds))})"
    return Ruling("unrelated", "out-of-reach", reason, case.ran, provisional=not found.retried)


def _slow(case: Case) -> Ruling | None:
    found = case.difference
    if not found.slow:
        return None
    if case.drift:
        return Ruling("unknown", "speed", f"{found.detail}; the environment differs: {some(case.drift)}")
    return Ruling("regression" if found.kind == "new" else "unknown", "speed", found.detail, provisional=True)


def _machine(case: Case) -> Ruling | None:
    """Code can exhaust memory or mistype a tool's name, so a fault that the change can reach needs an experiment."""
    diagnosis, found, change = case.diagnosis, case.difference, case.context.change
    if not (diagnosis.machine or lacks_package(diagnosis, case.context)):
        return None
    fault = f"a machine fault ({diagnosis.rule})" if diagnosis.machine else "an installed package is missing"
    if change is None:
        return Ruling(
            "unknown", "machine", f"{fault}, but no list of changed files rules out the change", found.retried
        )
    if change.first("setup") or (diagnosis.category == "import" and _reach(case)):
        return None
    if found.retried and any(found.failures[-1].run is run for run in case.context.head.superseded):
        return Ruling("unrelated", "machine", f"{fault}, and it passed when its whole job was run again")
    path = change.first("python", "native", "test", "other") or (not change.first("selection") and change.first("docs"))
    if path and case.test and diagnosis.category != "import":
        reason = f"{fault}, but the change to {path} may cause it; only a rerun can tell"
        return Ruling("unknown", "machine", reason, found.retried)
    outcome = "a retry passed" if found.retried else "the test did not run" if case.test else "tests did not run"
    reason = f"{fault}, which no changed file is seen to reach; {outcome}"
    return Ruling("unrelated", "machine", reason, found.retried, provisional=bool(path))


def lacks_package(diagnosis: Diagnosis, context: Context) -> bool:
    """Whether an import failed for a whole package that is not upstream's."""
    missing = diagnosis.missing
    return (
        missing is not None
        and missing.kind == "module"
        and "." not in missing.module
        and not is_upstream(missing, context.config.upstream)
    )


def _retried(case: Case) -> Ruling | None:
    found = case.difference
    if not found.retried:
        always = found.flaked and found.kind == "same"
        return Ruling("unknown", "retry", "it has flaked like this on main, but never passed here") if always else None
    if found.flaked:
        return Ruling("unknown", "retry", f"it passed on retry and has flaked on main, but {_how(found)}")
    reason = "it passed on retry, but has not flaked like this on main: a new race or leak looks the same"
    if case.context.config.new_flakes == "warn":
        return Ruling("unknown", "retry", f"{reason}; `new-flakes: warn` lets it pass", tolerated=True)
    return Ruling("unknown", "retry", reason)


def _upstream(case: Case) -> Ruling | None:
    missing, context = case.diagnosis.missing, case.context
    if case.diagnosis.category != "import" or missing is None:
        return None
    upstream = is_upstream(missing, context.config.upstream)
    what = f"{missing.name} in {missing.module}" if missing.kind == "name" else missing.module or missing.name
    if context.change is None:
        reason = f"upstream may have dropped {what}, but no list of changed files rules out the change"
        return Ruling("unknown", "upstream", reason) if upstream else None
    if _reach(case):
        return None
    if not upstream:
        return Ruling("unknown", "none", f"no changed file is seen to reach this import, but {what} is not upstream's")
    reason = f"upstream no longer has {what}, and no changed file reaches the import"
    return Ruling("unrelated", "upstream", reason, provisional=True)


def _reach(case: Case) -> str | None:
    """How the change may have caused a failed import."""
    change, base, file = case.context.change, case.context.base, file_of(case.test)
    if change is None:
        return None
    if reach := change.reaches_import(case.diagnosis, case.path):
        return reach
    selection = change.first("selection")
    if selection and file and base and file not in base.results.files:
        return f"the change edits {selection}, and the base did not run {file}"
    missing, other = case.diagnosis.missing, change.first("test")
    if other and missing and missing.kind == "module" and base:
        # A list of changed files may give only the new name of a file that was moved.
        name = missing.module.rpartition(".")[2] + ".py"
        if any(posixpath.basename(each) == name and not each.startswith("../") for each in base.results.files):
            return f"the change edits {other}, which may be the base's {name} under a new name"
    return None


def _lacking(case: Case) -> Ruling | None:
    context, capability, name = case.context, case.diagnosis.lacks, case.context.head.platform
    platform = context.config.platforms.get(name)
    if case.diagnosis.category != "unsupported" or not platform or not platform.declares_lack(capability):
        return None
    lacks, kind = f"{name} lacks {capability}", case.difference.kind
    old = context.base.results.failures_of(case.test) if context.base and context.exact else ()
    if kind == "other" and any(each.diagnosis.lacks == capability for each in old):
        return Ruling("unrelated", "lacks", f"{lacks}, and the test fails for that on {case.base} too")
    if dtype_of(case.test) not in lacking([capability]):
        return None
    if kind == "new":
        return Ruling("unknown", "lacks", f"{lacks}, which the test's dtype needs, yet {_passed(case)}")
    return Ruling("unrelated", "lacks", f"{lacks}, which the test's own dtype needs")


def _infra(case: Case) -> Ruling | None:
    if case.diagnosis.category != "infra" or case.diagnosis.machine:
        return None
    # Only `ci run` tries again in a fresh process, on a device that has passed its probe.
    tries = {
        (each.run.attempt, each.failure.attempt if each.run.job else 0, each.runner, each.failure.device)
        for each in case.difference.failures
        if each.run.job or each.runner
    }
    if len(tries) > 1 and case.difference.kind == "new" and not case.drift:
        return Ruling("regression", "infra", f"it repeats on a healthy device, and {_passed(case)}", provisional=True)
    return Ruling("unknown", "infra", "the machine or the change may have caused this; a rerun would tell")


def _new(case: Case) -> Ruling | None:
    base, kind = case.context.base, case.difference.kind
    if base is None or case.drift or kind not in ("new", "added"):
        return None
    if kind == "new":
        reason = _passed(case)
    elif not case.test and case.diagnosis.category not in ("code", "import"):
        return None
    elif case.test and base.results.unnamed["passed"]:
        reason = f"it is not among the failures of {base.label}, which ran its whole suite"
    else:
        reason = f"{base.label} ran its whole suite without {'this test' if case.test else 'this failure'}"
    return Ruling("regression", "base-passes", _with_reach(case, reason), provisional=True)


def _passed(case: Case) -> str:
    """What the base passed, in words that a reviewer can check."""
    if case.test.endswith(EXIT):
        return f"this file's process ends cleanly on {case.base}"
    if case.context.diff.before(case.test) in PASSING:
        return f"it passes on {case.base}"
    return f"{where(case.difference)} passed on {case.base}, where the test fails elsewhere"


def where(found: Difference) -> str:
    """Names the places of a failure."""
    labels, calls = [label for label in found.place.labels or () if label], found.place.calls
    if labels:
        return some(labels)
    return f"the call `{calls[0].source[:100]}`" if calls and calls[0].source else "this part of the test"


def _how(found: Difference) -> str:
    at = f"at {where(found)} " * (found.place.labels != ("",))
    return at + (found.detail or "it fails in another way")


def _doubt(case: Case) -> str:
    found, base = case.difference, case.context.base
    if base is None:
        return case.context.no_base
    if found.kind in ("worse", "unclear"):
        return f"it also fails on {base.label}, but {_how(found)}"
    if found.kind == "same":
        why = "main may have fixed it since" if base.stale else "the change may have altered the machine"
        return f"it fails the same way on {base.label}, but {why}"
    if found.kind == "other":
        return f"it fails on {base.label} too, but {found.detail or 'with another error'}"
    if case.drift:
        return f"the environment differs from that of {base.label}: {some(case.drift)}"
    if case.test in base.results.failures and found.failures[-1].failure.later:
        return f"{where(found)} was not tried on {base.label}, which stopped at an earlier failure"
    if "::" in case.test and file_of(case.test) in base.results.failures:
        return f"its file could not be collected on {base.label}"
    return f"{'it did not run' if case.test else 'nothing like it is on record'} on {base.label}"


def _with_reach(case: Case, reason: str) -> str:
    reach = _reach(case) if case.diagnosis.category == "import" else None
    return f"{reason}; {reach}" if reach else reason

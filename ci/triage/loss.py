"""Accounts for each test that the base passed and that no longer runs. There is no free share."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import Literal, NamedTuple

from ci.config.dtypes import dtype_of
from ci.config.schema import Config
from ci.model import Diagnosis, Experiment, Verdict, cluster_id, file_of
from ci.results.model import Gap
from ci.results.places import CASE
from ci.results.status import NOT_RUN, PASSING, SKIPPED
from ci.results.suite import SuiteResults
from ci.text.words import count, some
from ci.triage.context import Context
from ci.triage.report import Finding, Loss

LOST = "no longer runs"  # the signature of an experiment on a lost test
MAX_TESTS = 10
MAX_ASKED = 50

Way = Literal["skipped", "gone", "drift", "intended"]


class Losses(NamedTuple):
    """What triage makes of the lost tests of one suite."""

    summary: Loss | None
    findings: list[Finding]
    gaps: list[Gap]


class _Account(NamedTuple):
    way: Way
    verdict: Verdict = "unrelated"
    reason: str = ""
    confirmed: bool = False  # by a rerun


def judge_losses(context: Context, findings: Sequence[Finding], *, whole: bool) -> Losses:
    """`findings` are those of the failures. In a run that is not `whole`, a missing test is a gap and no finding."""
    head, base = context.head, context.base
    if base and (base.results.unnamed["passed"] or head.unnamed["passed"]):
        return _by_number(context, base.results, findings)
    reruns = {
        test: each
        for run in head.runs
        for test, found in run.experiments.items()
        for each in found
        if each.signature == LOST
    }
    failed = {each.test: each for each in findings if each.test and not each.flaky}
    lost = [test for test, status in context.diff.lost.items() if status != NOT_RUN]
    lost += [test for test, each in reruns.items() if each.base.passes and test not in context.diff.lost]
    lost += [test for test, each in failed.items() if _to_an_import(each) and "::" in test and _passed(context, test)]
    accounts = {}
    for test in lost:
        if account := _account(context, test, failed.get(test) or failed.get(file_of(test)), reruns.get(test)):
            accounts[test] = account
    if not accounts:
        return Losses(None, [], [])
    passed = base.results.totals().passed + len(base.missed) if base else head.totals().passed + len(accounts)
    found = [
        _finding(context, test, account, _places(context, test, reruns.get(test)))
        for test, account in accounts.items()
        if account.verdict != "unrelated" and (whole or account.way != "gone")
    ]
    return Losses(_summary(context, accounts, passed), found, _over_the_limit(context, accounts.values(), passed))


def is_asked_for(context: Context, test: str, places: Sequence[str] = ()) -> bool:
    """Whether the change names the test, or its `places`, that it stops: in an edit, a skip entry or a dtype group."""
    head = context.head
    if context.change is None:
        return False
    if context.facts.known.asks_to_skip(test, *head.key, head.environment):
        return True
    if places and all(each.startswith(CASE) for each in places):
        return all(context.edits.edits_case(each.removeprefix(CASE)) for each in places)
    file_skipped = head.statuses.get(file_of(test)) == SKIPPED
    gone = test not in head.statuses and not file_skipped
    if gone and context.change.edits_configuration and context.job_of(test) is None:
        return True
    return context.edits.asks_for(test, gone=gone, file_skipped=file_skipped)


def _account(context: Context, test: str, failure: Finding | None, rerun: Experiment | None) -> _Account | None:
    """None where it is no loss of this change's, or where the failure of its file already blocks the change."""
    head, places = context.head, _places(context, test, rerun)
    failure = None if places else failure
    if failure and (failure.blocks or not failure.ran or failure.verdict != "unrelated"):
        return None
    if failure and _to_an_import(failure):
        return _Account("drift", confirmed=failure.evidence == "rerun")
    if context.change and context.facts.known.always_skips(test, *head.key, head.environment):
        return None
    if is_asked_for(context, test, places) or (failure and failure.evidence == "known"):
        return _Account("intended")
    skipped = places or SKIPPED in (head.statuses.get(test), head.statuses.get(file_of(test)))
    way: Way = "skipped" if skipped else "gone"
    answered = rerun and (rerun.base.passes or rerun.base.absent or rerun.base.failures)
    if rerun and answered and (account := _by_rerun(way, rerun)):
        return account
    if context.reaches_no_test:
        return _Account(way)
    problem = rerun.problem or rerun.doubt if rerun else ""
    if context.base and test in context.base.missed:
        reason = f"it passed when main last ran it, and {context.base.label} is incomplete and lacks it"
        return _Account(way, "unknown", reason + f"; {problem}" * bool(problem))
    return _by_record(context, way, problem)


def _places(context: Context, test: str, rerun: Experiment | None) -> tuple[str, ...]:
    """What is lost of a test that still runs."""
    return tuple(filter(None, rerun.labels if rerun else ())) or context.diff.lost_places.get(test, ())


def _by_rerun(way: Way, rerun: Experiment) -> _Account | None:
    base = f"the base {rerun.commit[:10]}"
    if not rerun.base.passes:
        return None if rerun.doubt else _Account(way, confirmed=True)
    if rerun.head.passes and rerun.in_order:
        return _Account(way, confirmed=True)
    if rerun.head.passes:
        return _Account(way, "unknown", f"it passes at {base}, and with the change when fewer tests run before it")
    if rerun.problem:
        return _Account(way, "unknown", f"it passes on its own at {base}; {rerun.problem}")
    return _Account(way, "regression", f"it passes in a rerun at {base}, and the change does not ask for this by name")


def _by_record(context: Context, way: Way, problem: str) -> _Account:
    """Only `ci run` says enough of its tests and its machine to rule out another cause."""
    base, head = context.base, context.head
    reason = f"it passes on {base.label if base else 'the base'}"
    if context.change is None:
        return _Account(way, "unknown", f"{reason}, and no list of changed files says whether this was asked for")
    reason += ", and the change is not seen to ask for this by name"
    if drift := context.drift(head.environment):
        return _Account(
            way, "unknown", f"{reason}; the environment differs: {some(drift)}" + f"; {problem}" * bool(problem)
        )
    thorough = base and base.results.thorough and head.thorough
    proved = thorough and context.exact and not context.change.edits_configuration and context.change.can_be_read()
    return _Account(way, "regression" if proved else "unknown", reason + f"; {problem}" * bool(problem))


def _to_an_import(failure: Finding) -> bool:
    """Whether a failure that is not the change's keeps its tests from running."""
    excused = failure.verdict == "unrelated" and failure.evidence in ("upstream", "out-of-reach", "rerun")
    return excused and (failure.category == "import" or "::" not in (failure.test or ""))


def _passed(context: Context, test: str) -> bool:
    return context.diff.before(test) in PASSING


def lost_diagnosis(way: str) -> Diagnosis:
    """Stands for the failure of a test that is `skipped` or `gone`."""
    return Diagnosis("code", f"It passed before, and is now {way}", f"{LOST}: {way}")


def _finding(context: Context, test: str, account: _Account, places: Sequence[str]) -> Finding:
    head, reason = context.head, f"it now skips {some(places)}; {account.reason}" if places else account.reason
    lost = lost_diagnosis(account.way)
    cluster = cluster_id(lost)
    return Finding(
        *(test, head.platform, "code", lost.cause, lost.signature, account.verdict, reason, head.suite),
        job=context.job_of(test) or "",
        evidence="lost",
        cluster=cluster,
        ran=False,
        blocks=cluster not in context.facts.accepted,
        renamed=context.diff.renamed.get(test, ""),
    )


def too_many_lost(lost: int, passed: int, config: Config) -> bool:
    """Whether more than `max-lost` of the tests that passed before are lost."""
    return lost > config.max_lost_share * passed + 1e-9


def _over_the_limit(context: Context, accounts: Iterable[_Account], passed: int) -> list[Gap]:
    """`max-lost` limits what is excused with no rerun to confirm it."""
    ways = Counter(each.way for each in accounts if each.verdict == "unrelated" and not each.confirmed)
    lost, counted = ways.total() - ways["intended"], passed - ways["intended"]
    if not too_many_lost(lost, counted, context.config):
        return []
    reason = (
        f"{'/'.join(context.head.key)}: {lost:,} of the {count(counted, 'test')} that the base passed "
        f"({lost / counted:.1%}) are lost to upstream or the machine, no rerun confirms that the base loses them too, "
        f"and `max-lost` is {context.config.max_lost}"
    )
    return [Gap(reason, *context.head.key)]


def _by_number(context: Context, base: SuiteResults, findings: Sequence[Finding]) -> Losses:
    """A log that does not name its passes can be compared only by their number."""
    head, passed = context.head, base.totals().passed
    newly_failing = sum(not each.flaky and each.test not in base.failures for each in findings)
    if (lost := passed - head.totals().passed - newly_failing) <= 0:
        return Losses(None, [], [])
    if context.reaches_no_test or any(map(_to_an_import, findings)):
        gaps = _over_the_limit(context, [_Account("drift")] * lost, passed)
    else:
        reason = (
            f"{'/'.join(head.key)}: {count(lost, 'test')} fewer ran than on the base, and the logs do not name them"
        )
        gaps = [Gap(reason, *head.key)]
    return Losses(Loss(*head.key, passed, 0, lost, 0, 0, (), ()), [], gaps)


def _summary(context: Context, accounts: dict[str, _Account], passed: int) -> Loss:
    ways = Counter(each.way for each in accounts.values())
    ordered = sorted(accounts, key=lambda test: (accounts[test].way == "intended", test))
    return Loss(
        *(*context.head.key, passed, ways["skipped"], ways["gone"], ways["drift"], ways["intended"]),
        tests=tuple(ordered[:MAX_TESTS]),
        emptied=(*_emptied(context, accounts, dtype_of), *_emptied(context, accounts, file_of)),
        asked=tuple(test for test in ordered if accounts[test].way == "intended")[:MAX_ASKED],
        base_too=sum(each.confirmed for each in accounts.values()),
    )


def _emptied(context: Context, lost: Iterable[str], key: Callable[[str], str | None]) -> list[str]:
    """The dtypes or files of lost tests in which nothing passes any more."""
    empty = set(map(key, lost))
    for test, status in context.head.statuses.items():
        if empty <= {None}:
            break
        if status in PASSING:
            empty.discard(key(test))
    return sorted(name for name in empty if name)

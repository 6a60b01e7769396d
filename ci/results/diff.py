"""The one comparison of two runs. It lists what fails or differs, and says nothing of whose fault that is."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from operator import ne
from typing import NamedTuple

from msgspec.structs import replace

from ci.change.tests import TestEdits
from ci.diagnose.signature import differs_only_in
from ci.model import EXIT, Diagnosis, FailedPlace, Frame, cluster_id, file_of
from ci.results.base import LONG, Base
from ci.results.environment import differences
from ci.results.match import Kind, Lines, Match, Places, no_lines
from ci.results.places import CASE, TEARDOWN
from ci.results.speed import Slowdown, Speed, diagnosis_of
from ci.results.status import ABSENT, FAILED, NOT_RUN, PASSING, RAN, SKIPPED
from ci.results.suite import NO_TEST, DiagnosedFailure, SuiteResults

MANY_TIMES = 5


class Difference(NamedTuple):
    """The places where one test fails with one error, and how the base compares there."""

    test: str  # `NO_TEST` for a failure outside any test
    place: FailedPlace
    failures: Sequence[DiagnosedFailure]  # one for each try that showed it
    kind: Kind
    detail: str = ""
    retried: bool = False  # a later try got past it
    flaked: bool = False  # on main, this error has come and gone
    slow: bool = False  # it ran, and the failure is its time; `detail` has the figures

    @property
    def diagnosis(self) -> Diagnosis:
        """What all of `failures` have in common."""
        return self.failures[-1].diagnosis


@dataclass
class Diff:
    """Compares `head` with `base`, each part when it is first asked for. `edits` says how the tests were changed."""

    base: Base | None
    head: SuiteResults
    edits: TestEdits | None = None

    @cached_property
    def failures(self) -> dict[str, list[Difference]]:
        """Every failure of the head by test, except for those that an earlier test's poison caused.

        A model that is slower than on the base fails too, and so does the mean of a file's models.
        """
        found = {test: self.of(test, failures) for test, failures in self.head.failures.items()}
        for test, slowdown in self.speed.slower.items():
            found.setdefault(test, []).append(self._slower(test, slowdown))
        return {test: each for test, each in found.items() if each}

    @cached_property
    def speed(self) -> Speed:
        """The models' times against the base's."""
        return Speed(self.base.timings if self.base else (), self.head)

    @cached_property
    def longer(self) -> dict[str, float]:
        """The tests that passed on both sides and took many times longer than they ever did, with their seconds."""
        longest = self.base.longest if self.base else None
        return {
            test: seconds
            for test, seconds in self.head.seconds_over(MANY_TIMES * LONG).items()
            if longest is not None and seconds > MANY_TIMES * longest.get(self.renamed.get(test, test), LONG)
            if self.head.statuses[test] in PASSING and self.before(test) in PASSING
        }

    @cached_property
    def faults(self) -> list[Difference]:
        """The failures outside any test, once for each source."""
        faults = {(each.run.source, each.diagnosis.signature): each for each in self.head.faults}
        return [self.of(NO_TEST, [fault])[0] for fault in faults.values()]

    @cached_property
    def lost(self) -> dict[str, str]:
        """The tests that the base passed and that did not run, or only in part, each with its status now."""
        before, now = self.base.results.statuses if self.base else {}, self.head.statuses
        differ = compress(before, map(ne, before.values(), map(now.get, before)))
        passed = [test for test in differ if before[test] in PASSING and now.get(test) not in RAN]
        passed += sorted(test for test in (self.base.missed if self.base else ()) if now.get(test) not in RAN)
        new_ids = {old: new for new, old in self.renamed.items()}
        statuses = ((new_ids.get(test, test), self.head.status_of(new_ids.get(test, test))) for test in passed)
        whole = {test: status for test, status in statuses if status in (ABSENT, SKIPPED, NOT_RUN)}
        return whole | dict.fromkeys(self.lost_places, SKIPPED)

    @cached_property
    def lost_places(self) -> dict[str, tuple[str, ...]]:
        """The subtests and gtest cases that the base passed and that are skipped, by the test that still runs.

        As many as before under other names are no loss: a subtest's name may differ from run to run.
        """
        found = {}
        for test, skipped in self.head.skipped_places.items():
            if (
                self.base
                and self.base.results.thorough
                and self.before(test) in RAN
                and self.head.status_of(test) in RAN
            ):
                old, old_id = self.base.results, self.renamed.get(test, test)
                before = old.skipped_places.get(old_id, ())
                failed = (at.labels or () for each in old.failures_of(old_id) for at in each.places)
                not_passed = set(before).union(*failed)
                if len(skipped) > len(before) and (lost := tuple(each for each in skipped if each not in not_passed)):
                    found[test] = lost
        return found

    @cached_property
    def fixed(self) -> list[str]:
        """The tests that failed on the base and pass now."""
        before = self.base.results if self.base else None
        failed = (test for test in before.failures if before.statuses[test] == FAILED) if before else ()
        return [test for test in failed if self.head.status_of(test) in PASSING]

    @cached_property
    def worse(self) -> dict[str, set[str]]:
        """The tests that fail where the base did not, or by more, each with the clusters of those failures."""
        found: dict[str, set[str]] = {}
        for each in (each for own in self.failures.values() for each in own):
            if each.kind in ("new", "added", "worse") and _stands(each):
                found.setdefault(each.test, set()).add(cluster_id(each.diagnosis))
        return found

    @cached_property
    def renamed(self) -> dict[str, str]:
        """The base's id of each test that the change renames or moves."""
        if not (self.base and self.edits and self.edits.may_rename):
            return {}
        before, now = self.base.results.statuses, self.head.statuses
        gone = [test for test in before if test not in now]
        found = self.edits.renames(gone, [test for test in now if test not in before]) if gone else {}
        shifted = {test: self.edits.old_id(test) for test in self.head.failures if test.endswith("]")}
        return found | {test: old for test, old in shifted.items() if old and (old in before or test in before)}

    def before(self, test: str) -> str:
        """The test's status on the base, under the id that it had there."""
        return self.base.results.status_of(self.renamed.get(test, test)) if self.base else ABSENT

    def of(self, test: str, failures: Sequence[DiagnosedFailure]) -> list[Difference]:
        """Compares failures of one test. Its places are split by how they compare."""
        alike: dict[FailedPlace, list[DiagnosedFailure]] = defaultdict(list)
        for each in failures:
            for place in () if each.culprit else each.places:
                alike[place].append(each)
        passed = bool(test) and self.head.statuses.get(test) in PASSING
        last = None if passed else _last_try(failures)
        old = self._old_failures(test, list(alike), failures)
        found = []
        for place, shown in alike.items():
            groups: dict[tuple[Match, bool, bool], list[str]] = defaultdict(list)
            for label, match, flaked in self._matches(test, place, shown[-1], old):
                groups[match, passed or (last is not None and last.passed(place, label)), flaked].append(label)
            for (match, retried, flaked), labels in groups.items():
                part = place if len(groups) == 1 else replace(place, labels=tuple(labels))
                found.append(Difference(test, part, shown, *match, retried, flaked))
        return _with_the_same_cases(found, old)

    def _slower(self, test: str, slowdown: Slowdown) -> Difference:
        diagnosis = diagnosis_of(test)
        place = FailedPlace(diagnosis.signature, slowdown.modes)
        shown = [DiagnosedFailure(diagnosis, [place], run=run) for run in self.speed.runs_of(test)]
        return Difference(test, place, shown, "new" if slowdown.judged else "untested", slowdown.detail, slow=True)

    def _old_failures(
        self, test: str, places: Sequence[FailedPlace], failures: Sequence[DiagnosedFailure]
    ) -> Sequence[DiagnosedFailure]:
        old_id = self.renamed.get(test, test)
        old = self.base.results.failures_of(old_id) if self.base and self.before(test) not in PASSING else ()
        if self.base and not old and all(each.labels == TEARDOWN for each in places):
            old = self._last_teardown(self.base.results, test)
        old = _as_signed_now(old, failures)
        return as_edited(old, old_id, test, places, self.edits) if old and self.edits else old

    def _last_teardown(self, base: SuiteResults, test: str) -> Sequence[DiagnosedFailure]:
        """pytest lays a shared fixture's teardown on its last test, which the change may have added or deleted."""
        for other in (other for other in base.failures if file_of(other) == file_of(test)):
            if other not in self.head.failures and ABSENT in (self.before(test), self.head.status_of(other)):
                found = [each for each in base.failures[other] if all(at.labels == TEARDOWN for at in each.places)]
                if found:
                    return found
        return ()

    def _matches(
        self, test: str, place: FailedPlace, failure: DiagnosedFailure, old: Sequence[DiagnosedFailure]
    ) -> Iterator[tuple[str, Match, bool]]:
        flakes = self.base.flakes.get(self.renamed.get(test, test), ()) if self.base else ()
        flakes = _as_signed_now(flakes, [failure])
        flakes = [each for each in flakes if each.diagnosis.signature == failure.diagnosis.signature]
        old = [each for each in old if each.real or each.diagnosis.signature == failure.diagnosis.signature]
        places = Places((place for each in old or flakes for place in each.places), self._lines)
        for label in place.labels or ("",):
            if not (old or flakes):
                yield label, Match(self._without_failure(test)), False
                continue
            match = match_failure(places, place, label, failure)
            if not test and match.kind != "same":
                match = Match("other")
            elif not old and match.kind in ("new", "other"):
                match = Match(self._without_failure(test))
            yield label, match, bool(flakes) and match.kind not in ("new", "added")

    def _without_failure(self, test: str) -> Kind:
        """How the base compares where it has no failure of this test."""
        before = self.before(test)
        if before in PASSING:
            return "new"
        if self.base is None or not self.base.whole:
            return "untested"
        if test.endswith(EXIT) and not self.base.results.thorough:
            return "untested"
        file = self.base.results.statuses.get(file_of(test), ABSENT)
        return "added" if before == SKIPPED or (before == ABSENT and file in (ABSENT, SKIPPED)) else "untested"

    @cached_property
    def _lines(self) -> Lines:
        """Line numbers tell calls apart only where both sides ran the same files, but for the change's edits."""
        base = self.base
        same = base and base.results.thorough and self.head.thorough and not base.stale
        if base and same and self.edits and not differences(base.results.environment, self.head.environment):
            return self.edits.lines_of
        return no_lines


def match_failure(before: Places, place: FailedPlace, label: str, failure: DiagnosedFailure) -> Match:
    """Compares one place of `failure` with the base's, and allows for what the failure's own report hides."""
    match = before.match(place, label)
    if match.kind == "same" and failure.diagnosis.hidden and not label.startswith(CASE):
        return Match("unclear", "neither report shows the cause")
    stopped = match.kind == "same" and place.ends and failure.failure.places
    if stopped and not any(each.ends for each in before.at(place, label)):
        return Match("unclear", f"with the change, the places after {label} could not be tried")
    if match.kind == "other" and failure.failure.later and not before.at(place, label):
        return Match("untested")
    return match


def as_edited(
    old: Sequence[DiagnosedFailure], old_id: str, test: str, now: Sequence[FailedPlace], edits: TestEdits
) -> Sequence[DiagnosedFailure]:
    """The base's failures as they would read after the change: with its names, statements and sample numbers.

    Samples count as renumbered where the test is edited, as many fail as before, and the first is described alike.
    """
    old_name, name = (each.partition("[")[0].rpartition("::")[2] for each in (old_id, test))
    before = [place for each in old for place in each.places]
    were, are = (list(dict.fromkeys(label for each in side for label in each.labels or ())) for side in (before, now))
    shifted = were != are and len(were) == len(are) and before[0].sample and before[0].sample == now[0].sample
    labels = dict(zip(were, are, strict=True)) if shifted and edits.edits(old_id) else {}
    labels |= {edits.old_name(label): label for label in set(are).difference(were) if label.startswith(CASE)}
    if old_id == test and not (labels or edits.any):
        return old
    signatures = {(each.signature, each.calls): None for each in now}

    def moved(place: FailedPlace) -> FailedPlace:
        renumbered = place.labels and tuple(labels.get(label, label) for label in place.labels)
        signature = place.signature.replace(old_name, name)
        statements = [frame.source for frame in place.calls]
        rewritten = (
            new
            for new, calls in signatures
            if _is_rewritten(place.calls, calls, edits) and differs_only_in(statements, signature, new)
        )
        return replace(place, signature=next(rewritten, signature), labels=renumbered)

    return [each._replace(places=list(map(moved, each.places))) for each in old]


def _is_rewritten(before: Sequence[Frame], now: Sequence[Frame], edits: TestEdits) -> bool:
    """Whether the change has put one of these calls in the place of the base's."""
    pairs = zip(before, now, strict=False)
    return any(old.source != new.source and new.line in (edits.lines_of(old) or ()) for old, new in pairs)


def _as_signed_now(old: Sequence[DiagnosedFailure], now: Sequence[DiagnosedFailure]) -> Sequence[DiagnosedFailure]:
    """`old`, where a record without places takes the present signature of each failure that it matches.

    Only those records can hold an earlier, coarser signature. Any other one stands for just itself.
    """
    signed = []
    for each in old:
        stored = each.diagnosis.signature
        early = all(place.labels is None for place in each.places)
        present = (
            dict.fromkeys(new.diagnosis.signature for new in now if new.diagnosis.matches(stored)) if early else ()
        )
        signed += [
            each._replace(
                diagnosis=replace(each.diagnosis, signature=signature),
                places=[replace(place, signature=signature) for place in each.places],
            )
            for signature in present
        ] or [each]
    return signed


def _last_try(failures: Sequence[DiagnosedFailure]) -> Places | None:
    """The places of the last of several tries."""
    last = [each for each in failures if each.attempt == failures[-1].attempt]
    if len(last) == len(failures) or not all(each.real for each in last):
        return None
    return Places(place for each in last for place in each.places)


def _with_the_same_cases(found: list[Difference], old: Sequence[DiagnosedFailure]) -> list[Difference]:
    """A test that shows the same failed children as before may itself fail for another reason."""
    if not found or not all(each.kind == "same" for each in found):
        return found
    labels = {label for each in found for label in each.place.labels or ()}
    if not any(label.startswith(CASE) for label in labels):
        return found
    same = {label for each in old for place in each.places for label in place.labels or ()} == labels
    if same and {each.diagnosis.signature for each in old}.isdisjoint(each.diagnosis.signature for each in found):
        return [each._replace(kind="other") for each in found]
    return found


def _stands(difference: Difference) -> bool:
    return not difference.retried and not difference.diagnosis.machine

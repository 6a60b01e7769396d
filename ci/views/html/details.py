"""All that is said of single tests of one suite on one platform. The page unpacks it when one of them is opened."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace

from ci.model import NOT_FINITE, FailedPlace
from ci.results.diff import Diff, Difference
from ci.results.match import Kind
from ci.results.status import FLAKY
from ci.state.model import RecordedRun, standing
from ci.state.texts import FailureText, texts_of
from ci.state.timeline import Onset
from ci.text.safe import link, plain
from ci.triage.reproduce import reproduce
from ci.views.html.rows import MAX_TEXT, Column, Rows

MAX_TESTS = 10_000
MAX_OF_A_LACK = 1000
MAX_PLACES = 50  # of one test
EITHER = "inf or nan"

_WORST_FIRST: tuple[Kind, ...] = ("new", "worse", "added", "other", "unclear", "untested", "same")


class Place(Struct, frozen=True):
    """One sample, subtest or child test that fails, beside the base's."""

    label: str
    kind: Kind
    detail: str
    cause: str
    now: str  # its extent
    before: str
    retried: bool


class Detail(Struct, frozen=True):
    """Of one test, or of a file that did not load and stands for several."""

    rows: list[int]
    command: str  # none for an id that cannot be shown as it is
    places: list[Place]
    more: int  # places beyond `MAX_PLACES`
    texts: list[FailureText]
    onset: Onset | None


class Details(Struct, frozen=True):
    """All its text is safe to show."""

    tests: list[Detail]
    faults: list[FailureText]  # of failures outside any test
    reasons: Column[str]  # of each row's verdict
    selected: Column[str]
    causes: list[str]
    errors: Column[tuple[tuple[int, int], ...]]  # for each row, the runs that it failed in, with a place in `causes`


def details_of(rows: Rows) -> Details:
    """Past `MAX_TESTS`, each cluster gets one before any gets a second."""
    tests, why = rows.history.tests, rows.comparison.why_selected
    texts: dict[str, list[FailureText]] = defaultdict(list)
    for text in texts_of(rows.history):
        texts[text.test].append(replace(text, test="", url=link(text.url)))
    reasons = [rows.comparison.accounted.get(test, "") for test in tests]
    for finding in rows.comparison.findings:
        for at in rows.places([finding.test]):
            for each in at, *rows.behind.get(at, ()):
                reasons[each] = finding.reason
    clusters = {at: cluster.id for cluster in reversed(rows.clusters) for at in cluster.tests}
    causes, errors = _errors(rows)
    words = [_not_finite(rows.runs[number]) for number in (-1, rows.comparison.base or 0)]
    return Details(
        tests=[_detail(rows, at, texts[tests[at]], clusters.get(at), words) for at in _worth_telling(rows)],
        faults=texts[""],
        reasons=rows.texts(reasons),
        selected=rows.texts(list(map(why, tests)) if why else [""] * len(tests)),
        causes=causes,
        errors=errors,
    )


def _worth_telling(rows: Rows) -> Iterator[int]:
    run = rows.runs[-1]
    firsts = (min(set(each.tests) - set(each.excused) or each.tests) for each in rows.clusters if each.tests)
    blocking = rows.places(each.test for each in rows.comparison.findings if each.blocks)
    failed = (each.tests[: MAX_OF_A_LACK if each.lacks else None] for each in rows.clusters)
    flaked = [at for each in run.failures for at in each.tests if run.outcomes[at] == FLAKY]
    places = chain(firsts, blocking, *failed, flaked, *rows.stopped.values(), rows.places(run.timings))
    return islice(dict.fromkeys(places), MAX_TESTS)


def _detail(rows: Rows, at: int, texts: list[FailureText], cluster: str | None, words: list[dict[int, str]]) -> Detail:
    history, diff = rows.history, rows.comparison.diff
    test = history.tests[at]
    command = reproduce(rows.config, history.platform, history.suite, test) if plain(test, MAX_TEXT) == test else ""
    failed = (each for each in diff.failures.get(test, ()) if not each.slow)
    found = sorted(failed, key=lambda each: (each.retried, _WORST_FIRST.index(each.kind)))
    labelled = [(each, label) for each in found for label in each.place.labels or ("",)]
    order = {label: number for number, (_, label) in reversed(list(enumerate(labelled)))}
    return Detail(
        rows=rows.of([at]),
        command=plain(command, len(command) * 2),
        places=[
            _place(diff, each, label, *(side.get(at, EITHER) for side in words))
            for each, label in labelled[:MAX_PLACES]
        ],
        more=len(labelled[MAX_PLACES:]),
        texts=sorted(texts, key=lambda text: min(order.get(each, len(order)) for each in text.where.split(", "))),
        onset=rows.comparison.timeline.onset(at, cluster) if cluster else None,
    )


def _place(diff: Diff, found: Difference, label: str, now: str, before: str) -> Place:
    """`now` and `before` are each side's word for a difference that is not finite."""
    old = diff.base.results.failures_of(diff.renamed.get(found.test, found.test)) if diff.base else ()
    there = (
        _extent(place, before)
        for each in (old if found.kind in ("same", "worse", "unclear") else ())
        for place in each.places
        if place.signature == found.place.signature and label in (place.labels or (label,))
    )
    label, detail, cause = (
        plain(text, MAX_TEXT) for text in (label, found.detail, found.place.detail or found.diagnosis.cause)
    )
    return Place(label, found.kind, detail, cause, _extent(found.place, now), next(there, ""), found.retried)


def _not_finite(run: RecordedRun) -> dict[int, str]:
    """An extent does not tell inf from nan, and a test's failures do unless it has both."""
    words: dict[int, str] = {}
    for failure in run.failures:
        for at in failure.tests if failure.not_finite else ():
            words[at] = failure.size if words.get(at, failure.size) == failure.size else EITHER
    return words


def _extent(place: FailedPlace, written: str) -> str:
    extent = place.extent
    parts = [f"{place.times} subtests"] * (place.times > 1)
    if extent.share is not None:
        parts.append(f"{extent.share * 100:.3g}% of elements")
    sizes: Sequence[tuple[str, float | None, str]] = (
        ("differs by", extent.absolute, written),
        ("relative", extent.relative, "not finite"),
        ("value", extent.value, "not finite"),
    )
    parts += [f"{name} {word if size == NOT_FINITE else f'{size:g}'}" for name, size, word in sizes if size is not None]
    return ", ".join(parts)


def _errors(rows: Rows) -> tuple[list[str], Column[tuple[tuple[int, int], ...]]]:
    """Only the first run of each stretch with one error is kept."""
    causes: dict[str, tuple[int, str]] = {}
    errors: list[tuple[tuple[int, int], ...]] = [()] * len(rows.history.tests)
    for number, run in enumerate(rows.runs):
        now: dict[int, int] = {}
        for failure in (each for each in run.failures if not rows.is_lack(each)):
            code = causes.setdefault(failure.signature, (len(causes), failure.cause))[0]
            now |= {at: min(code, now.get(at, code)) for at in standing(run, failure)}
        for at, code in now.items():
            if not errors[at] or errors[at][-1][1] != code:
                errors[at] += ((number, code),)
    return [plain(cause, MAX_TEXT) for _, cause in causes.values()], rows.column(errors)

"""The history of a test, for a terminal."""

from collections.abc import Iterator
from itertools import groupby

from ci.blame.text import commit_name
from ci.text.safe import plain
from ci.text.words import count, day, some
from ci.views.why.history import CurrentFailure, TestHistory, WhyAnswer

MAX_TIMES = 10

_MARKS = {"passed": ".", "flaky": "r", "failed": "F", "skipped": "s", "not_run": "?", "absent": "-"}
_KEY = "history, oldest first:  . passed  r passed on retry  F failed  s skipped  ? did not run  - no result"
_STATUSES = {"flaky": "passed on retry", "not_run": "did not run", "absent": "no result"}


def answer_text(answer: WhyAnswer) -> str:
    """The stories, or the matches where they are too many to tell."""
    if not answer.stories:
        more = [f"  and {answer.matches - len(answer.tests):,} more"] * (answer.matches > len(answer.tests))
        lines = [
            f"{answer.matches:,} tests match; add a word to narrow them:",
            *(f"  {each}" for each in answer.tests),
            *more,
        ]
        return "\n".join(map(plain, lines))
    lines = []
    for test, stories in groupby(answer.stories, key=lambda found: found.test):
        lines += [test, *(line for found in stories for line in _test(found)), ""]
    return "\n".join(plain(line, 4000) for line in (*lines, _KEY))


def _test(found: TestHistory) -> Iterator[str]:
    newest = (
        f" at {found.history[-1].commit[:10]} ({day(found.history[-1].recorded)})"
        if found.history
        else " in any kept run"
    )
    yield ""
    yield f"  {found.platform}/{found.suite}: {_STATUSES.get(found.status, found.status)}{newest}"
    yield from (f"    {label:<10} {text}" for label, text in _facts(found))


def _facts(found: TestHistory) -> Iterator[tuple[str, str]]:
    yield "job", f"{found.job} ({found.job_note})" if found.job else f"none: {found.job_note}"
    yield from [("selected", found.selected)] * bool(found.selected)
    if found.status == "skipped":
        yield "skipped", f"since {day(found.skipped_since)}: {found.skip_reason or 'no reason given'}"
    for failure in found.failures:
        shared = f", with {count(failure.others, 'other')}" * bool(failure.others)
        yield (
            "its file" if failure.of_file else "failure",
            f"{failure.cause} ({failure.category}, cluster {failure.cluster}{shared})",
        )
        yield from [("fails at", some(failure.places))] * bool(failure.places)
        yield from [("worse", failure.worse)] * bool(failure.worse)
        yield "first bad", _first_bad(found, failure)
    for each in found.entries:
        yield "known", f"no effect, as {each.note}: {each.entry}" if each.note else f"{each.effect} it: {each.entry}"
    if found.history:
        yield (
            "history",
            "".join(_MARKS[result.status] for result in found.history)
            + f"  (takes {found.seconds:g} s)" * bool(found.seconds),
        )
    if timed := [result for result in found.history if result.compiled_ms][-MAX_TIMES:]:
        yield "compiled", " ".join(f"{each.compiled_ms:.4g}" for each in timed) + " ms"
        yield "eager", " ".join(f"{each.eager_ms:.4g}" for each in timed) + " ms"
    standing = {failure.cause for failure in found.failures}
    earlier = {result.cause: result for result in found.history if result.cause and result.cause not in standing}
    for result in list(earlier.values())[-3:]:
        yield "earlier", f"{result.cause} (last at {result.commit[:10]})"
    yield from [("reproduce", found.reproduce)] * bool(found.reproduce)


def _first_bad(found: TestHistory, failure: CurrentFailure) -> str:
    if failure.blamed:
        return f"{commit_name(failure.blamed)} {failure.blamed.subject} (by bisect)"
    if not failure.last_good:
        return f"{failure.first_bad[:10]} or earlier; no kept run shows it passing before that"
    changed = f"; {', '.join(failure.changed)}" * bool(failure.changed)
    advice = f"`ci blame {failure.cluster} --platform {found.platform}` bisects it"
    return f"{failure.first_bad[:10]} is the first record, after the good {failure.last_good[:10]}{changed}; {advice}"

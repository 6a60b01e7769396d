"""The story of a test, for a terminal."""

from collections.abc import Iterator
from itertools import groupby

from ci.blame.text import commit_name
from ci.text.safe import plain
from ci.text.words import count, day
from ci.views.why.history import Answer, Story, Trouble

_MARKS = {"passed": ".", "flaky": "r", "failed": "F", "skipped": "s", "not_run": "?", "absent": "-"}
_KEY = "history, oldest first:  . passed  r passed on retry  F failed  s skipped  ? did not run  - no result"
_STATUSES = {"flaky": "passed on retry", "not_run": "did not run", "absent": "no result"}


def answer_text(answer: Answer) -> str:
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
    for test, stories in groupby(answer.stories, key=lambda story: story.test):
        lines += [test, *(line for story in stories for line in _story(story)), ""]
    return "\n".join(plain(line, 4000) for line in (*lines, _KEY))


def _story(story: Story) -> Iterator[str]:
    newest = (
        f" at {story.history[-1].commit[:10]} ({day(story.history[-1].recorded)})"
        if story.history
        else " in any kept run"
    )
    yield ""
    yield f"  {story.platform}/{story.suite}: {_STATUSES.get(story.status, story.status)}{newest}"
    yield from (f"    {label:<10} {text}" for label, text in _facts(story))


def _facts(story: Story) -> Iterator[tuple[str, str]]:
    yield "job", f"{story.job} ({story.job_note})" if story.job else f"none: {story.job_note}"
    if story.status == "skipped":
        yield "skipped", f"since {day(story.skipped_since)}: {story.skip_reason or 'no reason given'}"
    for trouble in story.failures:
        shared = f", with {count(trouble.others, 'other')}" * bool(trouble.others)
        yield (
            "its file" if trouble.of_file else "failure",
            f"{trouble.cause} ({trouble.category}, cluster {trouble.cluster}{shared})",
        )
        yield "first bad", _first_bad(story, trouble)
    for each in story.entries:
        yield "known", f"no effect, as {each.note}: {each.entry}" if each.note else f"{each.effect} it: {each.entry}"
    if story.history:
        yield (
            "history",
            "".join(_MARKS[visit.status] for visit in story.history)
            + f"  (takes {story.seconds:g} s)" * bool(story.seconds),
        )
    standing = {trouble.cause for trouble in story.failures}
    earlier = {visit.cause: visit for visit in story.history if visit.cause and visit.cause not in standing}
    for visit in list(earlier.values())[-3:]:
        yield "earlier", f"{visit.cause} (last at {visit.commit[:10]})"
    yield "reproduce", story.reproduce


def _first_bad(story: Story, trouble: Trouble) -> str:
    if trouble.blamed:
        return f"{commit_name(trouble.blamed)} {trouble.blamed.subject} (by bisect)"
    if not trouble.last_good:
        return f"{trouble.first_bad[:10]} or earlier; no kept run shows it passing before that"
    changed = f"; {', '.join(trouble.changed)}" * bool(trouble.changed)
    advice = f"`ci blame {trouble.cluster} --platform {story.platform}` bisects it"
    return f"{trouble.first_bad[:10]} is the first record, after the good {trouble.last_good[:10]}{changed}; {advice}"

"""The text of a tracking issue."""

from collections.abc import Sequence
from typing import NamedTuple

from ci.bot.tracking.items import ClusterItem, FirstBadCommit, SuiteStatus
from ci.text.safe import code, plain
from ci.text.words import count, day
from ci.triage.phrases import totals_line
from ci.views.coverage.counts import Zero
from ci.views.coverage.words import counts_line, zero_line

MAX_BYTES = 65_000  # GitHub takes 65,536 characters
MAX_COMMAND = 2000
MAX_SUITES = 30
MAX_ZEROS = 20
MAX_CULPRITS = 20  # of one cluster
BEHIND_SECONDS = 6 * 3600  # between the records of two suites, past which the older has missed a run

_HEADINGS = {
    "failing": "Failing",
    "unproved": "No longer seen, but not proved fixed",
    "fixed": "Fixed",
}


class PlatformStatus(NamedTuple):
    """What one platform's issue says."""

    platform: str
    suites: Sequence[SuiteStatus]
    unrecorded: Sequence[str]
    zeros: Sequence[Zero]

    @property
    def is_clean(self) -> bool:
        """Whether every suite ran whole, and nothing is left to tick."""
        done = (each.whole and all(item.state == "fixed" for item in each.items) for each in self.suites)
        return not self.unrecorded and all(done)


def issue_title(platform: str) -> str:
    """The title of a new issue."""
    return f"[{plain(platform, 100)}] Failures on main"


def issue_body(page: PlatformStatus, hidden: str, newest: SuiteStatus | None) -> str:
    """At most `MAX_BYTES`. The smaller clusters lose their details first, and only then their place."""
    items = sorted(
        (item for suite in page.suites for item in suite.items),
        key=lambda item: (not item.culprits, item.state != "failing", not item.new, -item.count, item.cluster),
    )
    head = "\n".join([hidden, *_summary(page, newest)])
    foot = "\n".join([*_zeros(page.zeros), *_environment(page.suites)])
    room = MAX_BYTES - len(f"{head}{foot}".encode()) - 500
    shown = _fitted(items, room, several=len(page.suites) > 1)
    lines = [head]
    for state, heading in _HEADINGS.items():
        own = sorted(
            (pair for pair in shown if pair[0].state == state), key=lambda pair: (not pair[0].new, -pair[0].count)
        )
        lines += ["", f"### {heading}", "", *(text for _, text in own)] * bool(own)
    if left := items[len(shown) :]:
        failing = sum(item.count for item in left if item.state == "failing")
        lines += [
            "",
            f"{count(len(left), 'more cluster')}, with {count(failing, 'failing test')}, did not fit; see `ci report`.",
        ]
    return "\n".join([*lines, foot, "", "_`ci track` rewrites this text after each nightly run._", ""])


def _fitted(items: Sequence[ClusterItem], room: int, *, several: bool) -> list[tuple[ClusterItem, str]]:
    """A quarter of the room is kept for details, even where not every cluster can then be named."""
    briefs: list[str] = []
    spent = 0
    for item in items:
        brief = _brief(item, several=several)
        if spent + _size(brief) > room * 3 // 4:
            break
        briefs.append(brief)
        spent += _size(brief)
    shown = []
    for item, brief in zip(items, briefs, strict=False):
        details = _details(item)
        fits = spent + _size(details) <= room
        spent += _size(details) * fits
        shown.append((item, brief + details * fits))
    return shown


def _size(text: str) -> int:
    return len(text.encode()) + 1


def _summary(page: PlatformStatus, newest: SuiteStatus | None) -> list[str]:
    failing = [item for suite in page.suites for item in suite.items if item.state == "failing"]
    failed = sum(suite.totals.failed for suite in page.suites)
    lacks = sorted({item.lacks for item in failing} - {""})
    needs = [
        f"{sum(item.count for item in failing if item.lacks == name):,} for lack of {code(name, 30)}"
        for name in lacks[:5]
    ]
    headline = f"{count(failed, 'test')} failing on {code(page.platform, 100)}, in {count(len(failing), 'cluster')}"
    whole = all(suite.whole for suite in page.suites) and not page.unrecorded
    lines = [
        f"**{headline}**" + "".join(f"; {each}" for each in needs) + ("." if whole else ". **Results are missing.**"),
        "",
    ]
    for suite in page.suites[:MAX_SUITES]:
        line = (
            f"- {code(suite.suite, 60)} at {_commit(suite.commit)}, {day(suite.recorded)}: {totals_line(suite.totals)}"
        )
        line += ". **This run is incomplete**" * (not suite.whole)
        if newest and newest.recorded - suite.recorded > BEHIND_SECONDS:
            line += f". **Nothing was recorded since**, though other results came on {day(newest.recorded)}"
        lines.append(line)
    lines += [f"- {code(name, 60)}: **no run is recorded**" for name in page.unrecorded[:MAX_SUITES]]
    return lines + [f"- and {count(len(page.suites) - MAX_SUITES, 'more suite')}"] * (len(page.suites) > MAX_SUITES)


def _brief(item: ClusterItem, *, several: bool) -> str:
    size = count(item.count, "test") if item.count else "outside any test"
    notes = [item.category, f"cluster `{item.cluster}`", *[f"in {code(item.suite, 60)}"] * several]
    if item.state == "fixed":
        notes.append(f"gone since {_commit(item.commit)}")
    elif item.state == "unproved":
        notes += [f"last seen at {_commit(item.commit)}", f"now {counts_line(item.fates) or 'no whole run'}"]
    notes += [f"**{item.new:,} new**"] * (0 < item.new < item.count)
    notes += [f"{item.excused:,} known"] * bool(item.excused)
    box = "x" if item.state == "fixed" else " "
    line = f"- [{box}] **{'New: ' * (0 < item.new == item.count)}{size}**: {code(item.cause, 200)} ({', '.join(notes)})"
    return "".join([line, *(f"\n  - {_culprit(each, item)}" for each in item.culprits[-MAX_CULPRITS:])])


def _culprit(culprit: FirstBadCommit, item: ClusterItem) -> str:
    blame = culprit.blame
    whose = (
        " of an earlier outbreak"
        if culprit.earlier
        else f" for {blame.tests:,} of them" * (0 < blame.tests < item.count)
    )
    commit = f"upstream `{blame.commit}`" if blame.repository == "upstream" else blame.commit
    return f"First bad commit{whose}: {commit} {code(blame.subject, 100)}"


def _details(item: ClusterItem) -> str:
    lines = []
    if item.state == "failing" and item.commit:
        since = f"Since {_commit(item.commit)}; last good: {_commit(item.last_good)}"
        lines.append(since if item.last_good else f"Since {_commit(item.commit)} or earlier")
    lines += [f"Off by up to {item.difference}"] * bool(item.difference)
    if item.tests:
        more = item.count - item.fates.get("passed", 0) - len(item.tests)
        lines.append(", ".join(code(test, 200) for test in item.tests) + f" and {more:,} more" * (more > 0))
    if item.reproduce and len(item.reproduce) <= MAX_COMMAND:
        lines.append(f"Reproduce: {code(item.reproduce, MAX_COMMAND)}")
    return "".join(f"\n  - {line}" for line in lines)


def _zeros(zeros: Sequence[Zero]) -> list[str]:
    lines = [
        f"- {each.kind} {code(each.name, 80)} in {code(each.suite, 40)}: {zero_line(each)}"
        for each in zeros[:MAX_ZEROS]
    ]
    lines += [f"- and {len(zeros) - MAX_ZEROS:,} more; see `ci coverage`"] * (len(zeros) > MAX_ZEROS)
    return ["", "### Not really tested", "", *lines] * bool(zeros)


def _environment(suites: Sequence[SuiteStatus]) -> list[str]:
    lines = []
    for name in ("device", "driver", "runtime", "torch", "upstream", "python", "os"):
        values = list(dict.fromkeys(filter(None, (getattr(suite.environment, name) for suite in suites))))
        lines += [f"- {name}: {', '.join(code(value, 100) for value in values[:3])}"] * bool(values)
    return ["", "### Environment", "", *(lines or ["The results do not say."])]


def _commit(commit: str) -> str:
    """GitHub links a bare id."""
    return commit[:10] if commit and not commit.strip("0123456789abcdef") else code(commit, 20)

"""The top of the page: how each platform stands, and every reason not to trust that."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from ci.config.schema import Config
from ci.state.snapshots import same_commit
from ci.text.words import count, day
from ci.triage.report import Report
from ci.views.coverage.counts import COLUMNS, Coverage, Source, Zero
from ci.views.html.section import Section

BEHIND_SECONDS = 12 * 3600  # a record that is this much older than the newest belongs to an earlier night
OLD_DAYS = 3

Status = Literal["passed", "failing", "incomplete"]
_OF_A_CHANGE: dict[str, tuple[Status, str]] = {
    "pass": ("passed", "Nothing got worse"),
    "regression": ("failing", "Regression"),
    "undecided": ("incomplete", "Undecided"),
    "incomplete": ("incomplete", "Incomplete"),
}


class SuiteCard(Struct, frozen=True):
    """One suite on one platform."""

    platform: str
    suite: str
    counts: Counter[str]
    doubts: list[str]  # why results are missing
    partial: bool  # what is missing may be of any dtype
    run: str = ""
    environment: str = ""
    lacks: dict[str, int] = {}


class Card(Struct, frozen=True):
    """One platform, or all."""

    platform: str
    status: Status
    label: str
    counts: Counter[str]  # the coverage's columns, the sections' marks, `dtypes at zero` and `files at zero`
    suites: list[SuiteCard]


class Summary(Struct, frozen=True):
    """It shows without JavaScript."""

    status: Status
    headline: str
    counts: Counter[str]
    cards: list[Card]
    warnings: Sequence[str]
    day: str
    gaps: Sequence[str] = ()  # of a change, those of no one suite
    notes: Sequence[str] = ()  # of a change: how its environment differs from the base's, and what was selected


def summary_of(
    sections: Sequence[Section], counted: Coverage, config: Config, warnings: Sequence[str], now: float
) -> Summary:
    """`sections` are in the order of the coverage's sources."""
    suites = []
    for section, source in zip(sections, counted.sources, strict=True):
        card, gaps = _suite_card(section, counted), list(_gaps(source, counted, now))
        doubts = [*gaps, *_losses(section, card.counts, _zeros(section, counted), config)]
        suites.append(replace(card, doubts=doubts, partial=bool(gaps or section.tally.faults)))
    suites += [SuiteCard(*pair, Counter(), ["no results"], partial=True) for pair in counted.unrecorded]
    names = sorted({each.platform for each in suites})
    cards = [_card(name, [each for each in suites if each.platform == name]) for name in names]
    whole = _card("", suites)
    return Summary(whole.status, _headline(whole, cards), whole.counts, cards, warnings, day(now))


def summary_of_change(sections: Sequence[Section], counted: Coverage, report: Report, now: float) -> Summary:
    """Every status in it is triage's."""
    found = {(each.platform, each.suite): _suite_card(each, counted) for each in sections}
    gaps: list[str] = []
    for gap in report.incomplete:
        key = gap.platform, gap.suite
        own = found.setdefault(key, SuiteCard(*key, Counter(), [], partial=True)).doubts if all(key) else gaps
        own.append(gap.reason)
    suites = [replace(each, partial=bool(each.doubts)) for each in found.values()]
    cards = []
    for name in sorted({each.platform for each in suites}):
        card = _card(name, [each for each in suites if each.platform == name])
        blocking = {each.verdict for each in report.failures if each.blocks and each.platform == name}
        doubted = gaps or any(each.doubts for each in card.suites)
        status = (
            "regression"
            if "regression" in blocking
            else "undecided"
            if blocking
            else "incomplete"
            if doubted
            else "pass"
        )
        cards.append(replace(card, status=_OF_A_CHANGE[status][0], label=_OF_A_CHANGE[status][1]))
    notes = [f"Differs from the base's environment: {each}" for each in report.drift]
    if chosen := report.selection:
        notes.append(
            f"The change can reach {chosen.selected:,} of {count(chosen.recorded, 'recorded test')}"
            + ", and no others ran" * chosen.only
            + f"; {count(chosen.misses, 'regression')} outside them" * bool(chosen.misses)
        )
    counts = _card("", suites).counts
    return Summary(
        _OF_A_CHANGE[report.status][0], report.headline, counts, cards, report.warnings, day(now), gaps, notes
    )


def _zeros(section: Section, counted: Coverage) -> list[Zero]:
    return [zero for zero in counted.zeros if (zero.platform, zero.suite) == (section.platform, section.suite)]


def _suite_card(section: Section, counted: Coverage) -> SuiteCard:
    place, counts = (section.platform, section.suite), Counter(section.tally.marks)
    zeros = (zero for zero in _zeros(section, counted) if zero.kind == "file" or not zero.counts.get("lacking"))
    counts.update(f"{zero.kind}s at zero" for zero in zeros)
    for row in counted.rows:
        if (row.platform, row.suite) == place:
            counts.update({column: getattr(row, column) for column in COLUMNS})
    compared = [section.runs[number] for number in (-1, section.base) if number is not None]
    names = (
        each.commit + f" of {each.day}" * bool(each.day) if each.commit else "the given results" for each in compared
    )
    run = ", against ".join(names)
    return SuiteCard(*place, counts, [], False, run, section.environment, section.tally.lacks)


def _gaps(source: Source, counted: Coverage, now: float) -> Iterator[str]:
    newest = max(counted.sources, key=lambda each: each.recorded)
    other = source.commit and newest.commit and not same_commit(source.commit, newest.commit)
    if not source.whole:
        yield "results are missing from this run"
    if other or newest.recorded - source.recorded > BEHIND_SECONDS:
        yield f"no results in the newest run; these are of {day(source.recorded)}"
    elif now - source.recorded > OLD_DAYS * 86400:
        yield f"nothing recorded for {int(now - source.recorded) // 86400} days"


def _losses(section: Section, counts: Counter[str], zeros: Sequence[Zero], config: Config) -> Iterator[str]:
    tally = section.tally
    if counts["not_run"]:
        yield f"{count(counts['not_run'], 'test')} did not run"
    if counts["lost"]:
        yield f"{count(counts['lost'], 'test')} lost to an import error"
    if tally.faults:
        yield f"{count(tally.faults, 'failure')} outside any test"
    if counts["lacking"] and section.platform not in config.platforms:
        yield f"{count(counts['lacking'], 'test')} lacking, on a platform that the configuration does not describe"
    if counts["stopped"]:
        yield f"{count(counts['stopped'], 'test')} that passed before now skipped or gone"
    if not counts["passed"]:
        yield "no test is named as passed"
    if dropped := [zero.name for zero in zeros if (zero.kind, zero.how) == ("dtype", "dropped")]:
        yield f"{', '.join(dropped)} dropped to zero"


def _card(platform: str, suites: list[SuiteCard]) -> Card:
    counts = sum((each.counts for each in suites), Counter[str]())
    doubted = any(each.doubts for each in suites)
    if not any(each.run for each in suites):
        return Card(platform, "incomplete", "No results", counts, suites)
    if counts["failed"] or counts["slow-downs"]:
        return Card(platform, "failing", "Failing, incomplete" if doubted else "Failing", counts, suites)
    if doubted:
        return Card(platform, "incomplete", "Incomplete", counts, suites)
    return Card(platform, "passed", "Passed", counts, suites)


def _headline(whole: Card, cards: Sequence[Card]) -> str:
    counts = whole.counts
    doubted = [card for card in cards if any(each.doubts for each in card.suites)]
    where = doubted[0].platform if len(doubted) == 1 else count(len(doubted), "platform")
    incomplete = "incomplete" + f" on {where}" * (len(cards) > 1)
    if not any(each.run for each in whole.suites):
        return "No results yet"
    if whole.status == "failing":
        new = f", {counts['new']:,} new" * bool(counts["new"])
        parts = [f"{count(counts['failed'], 'failure')}{new}"] * bool(counts["failed"])
        parts += [count(counts["slow-downs"], "slow-down")] * bool(counts["slow-downs"])
        return "; ".join(parts + [incomplete] * bool(doubted))
    if doubted:
        return incomplete[0].upper() + incomplete[1:]
    excused = f", with {count(counts['excused'], 'known failure')}" * bool(counts["excused"])
    return f"{count(counts['passed'], 'test')} passed{excused}"

"""What `ci select` and the planner say of a selection."""

from collections.abc import Iterable

from msgspec import Struct

from ci.plan.model import Plan, Selection
from ci.select.choose import chain_text
from ci.select.planning import Selected
from ci.select.reach import Reach
from ci.state.calls import Miss
from ci.text.safe import plain
from ci.text.words import count

MAX_LISTED = 50


class SuiteAnswer(Struct, frozen=True):
    """What is selected of one suite on one platform, and how the selection has done on main."""

    platform: str
    suite: str
    everything: bool
    selected: int
    recorded: int
    share: float
    regressions: int
    misses: int
    missed: tuple[Miss, ...]


class Answer(Struct, frozen=True, kw_only=True):
    """The result of `ci select`. docs/reference/selection.md describes each field."""

    version: int = 1
    everything: bool
    operators: list[str]
    tests: list[str]
    reasons: list[str]
    misses: int
    suites: list[SuiteAnswer]


def answer(reach: Reach, selected: Iterable[Selected]) -> Answer:
    """The reasons for everything come first."""
    everything, operators, files = list(reach.everything), dict(reach.operators), dict(reach.files)
    tests: set[str] = set()
    suites = []
    for selection, history, _, chosen in selected:
        place, score = f"{selection.platform}/{selection.suite}", history.score
        everything += [f"{place}: {why}" for why in selection.everything if why not in reach.everything]
        operators |= selection.operators
        files |= {file: why for file, why in selection.files.items() if why not in reach.files.values()}
        tests |= chosen
        counts = selection.selected, selection.recorded, selection.share, score.regressions, score.misses
        suites.append(
            SuiteAnswer(selection.platform, selection.suite, bool(selection.everything), *counts, score.missed)
        )
    reasons = [f"{why}, so everything is selected" for why in everything]
    reasons += [chain_text(operator, operators[operator]) for operator in sorted(operators)]
    reasons += [f"{file}: {why}" for file, why in files.items()]
    return Answer(
        everything=bool(reach.everything) or (bool(suites) and all(each.everything for each in suites)),
        operators=sorted(reach.operators),
        tests=sorted(tests),
        reasons=reasons,
        misses=sum(each.misses for each in suites),
        suites=suites,
    )


def answer_text(found: Answer) -> str:
    """A headline, the first reasons, and a line for each suite."""
    lines = [f"The change can reach {'everything' if found.everything else count(len(found.operators), 'operator')}."]
    lines += [f"  {reason}" for reason in found.reasons[:MAX_LISTED]]
    if len(found.reasons) > MAX_LISTED:
        lines.append(f"  and {len(found.reasons) - MAX_LISTED:,} more, which --format json lists")
    for each in found.suites:
        lines.append(
            f"{_counts(each)}. Misses: {each.misses:,} of the {count(each.regressions, 'regression')} on main."
        )
        lines += [f"  missed at {miss.commit[:10]}: {miss.test}" for miss in each.missed[-3:]]
    return "\n".join(map(plain, lines))


def plan_notes(plan: Plan) -> list[str]:
    """A line for each suite of a change's plan."""
    return [
        f"{each.platform}/{each.suite}: every test is selected: {each.everything[0]}"
        if each.everything
        else f"{_counts(each)}, and {'only they run' if plan.selected_only else 'run first'}"
        for each in plan.selections
    ]


def _counts(each: Selection | SuiteAnswer) -> str:
    tests = f"{each.selected:,} of {count(each.recorded, 'test')}"
    return f"{each.platform}/{each.suite}: {tests} selected, with {each.share:.1%} of the time"

"""What `ci select` prints."""

from ci.model import Record
from ci.select.graph import Chain
from ci.select.reach import Reach
from ci.text.safe import plain
from ci.text.words import count

MAX_LISTED = 50


class Answer(Record, frozen=True, kw_only=True, omit_defaults=False):
    """The result of `ci select`. docs/reference/selection.md describes each field."""

    version: int = 1
    everything: bool
    operators: list[str]
    tests: list[str]
    reasons: list[str]


def chain_text(operator: str, chain: Chain) -> str:
    """A chain in one line, from the changed file to the operator."""
    return f"{chain[0]}: {' → '.join([*chain[1:], operator])}"


def answer(reach: Reach) -> Answer:
    """The reasons for everything come first."""
    operators = sorted(reach.operators)
    reasons = [f"{why}, so everything is selected" for why in reach.everything]
    reasons += [chain_text(operator, reach.operators[operator]) for operator in operators]
    reasons += [f"{file}: {why}" for file, why in reach.files.items()]
    return Answer(everything=bool(reach.everything), operators=operators, tests=[], reasons=reasons)


def answer_text(found: Answer) -> str:
    """A headline, and the first reasons."""
    lines = [f"The change can reach {'everything' if found.everything else count(len(found.operators), 'operator')}."]
    lines += [f"  {plain(reason)}" for reason in found.reasons[:MAX_LISTED]]
    if len(found.reasons) > MAX_LISTED:
        lines.append(f"  and {len(found.reasons) - MAX_LISTED:,} more, which --format json lists")
    return "\n".join(lines)

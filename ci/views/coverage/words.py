"""The words that the views of history have in common."""

from collections.abc import Mapping

from ci.views.coverage.counts import COLUMNS, Zero


def counts_line(counts: Mapping[str, int]) -> str:
    """`3 skipped, 1 not run`."""
    return ", ".join(f"{number:,} {name.replace('_', ' ')}" for name, number in counts.items() if number)


def zero_line(zero: Zero) -> str:
    """Why a dtype or a file is called out."""
    counts = counts_line({column: zero.counts.get(column, 0) for column in COLUMNS})
    story = {
        "dropped": f"dropped to zero; last passed at {zero.last_passed[:10]}",
        "never": "nothing passed in any kept run",
        "absent": "no test of it runs here",
        "instant": "passes in no time, so it may do nothing",
    }[zero.how]
    return f"{story} ({counts})" if counts else story

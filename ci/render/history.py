"""The words that the views of history have in common."""

import datetime
from collections.abc import Mapping

from ci.history.coverage import COLUMNS, Zero

_LAST_SECOND = 253_402_300_799  # of the year 9999


def day(seconds: float) -> str:
    """The date in UTC."""
    moment = datetime.timedelta(seconds=min(max(seconds, 0), _LAST_SECOND))
    return (datetime.datetime(1970, 1, 1) + moment).date().isoformat()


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

"""Counts, lists and dates in words."""

import datetime
from collections.abc import Sequence

MAX_NAMED = 5
_LAST_SECOND = 253_402_300_799  # of the year 9999


def count(number: int, noun: str) -> str:
    """`1 test`, `1,910 tests`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str]) -> str:
    """The first few names, and how many more there are."""
    more = len(names) - MAX_NAMED
    return ", ".join(names[:MAX_NAMED]) + (f" and {more:,} more" if more > 0 else "")


def day(seconds: float) -> str:
    """The date in UTC."""
    moment = datetime.timedelta(seconds=min(max(seconds, 0), _LAST_SECOND))
    return (datetime.datetime(1970, 1, 1) + moment).date().isoformat()

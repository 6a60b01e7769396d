"""Known-failure entries, for the terminal and as JSON."""

import datetime
import statistics
from collections import Counter
from collections.abc import Sequence

from ci.known.entry import Entry
from ci.known.lint import Problem
from ci.text.safe import plain
from ci.text.secrets import redact
from ci.text.table import table
from ci.text.words import count


def entries_text(entries: Sequence[Entry], today: datetime.date) -> str:
    """One row for each pattern, and a line that sums them up."""
    if not entries:
        return "No known failures."
    rows = [
        (
            f"{entry.file}:{entry.line}",
            "expired" if entry.expired(today) else "skips" if entry.skip else "excuses",
            entry.pattern,
            ",".join(entry.platforms) or "all",
            (today - entry.added).days if entry.added else "-",
            entry.link or "-",
            plain(entry.reason, 60),
        )
        for entry in entries
    ]
    ages = [(today - entry.added).days for entry in entries if entry.added]
    summary = f"{count(len(entries), 'pattern')}, of which {sum(entry.skip for entry in entries):,} skip"
    summary += f"; their median age is {statistics.median_low(ages):,} days" if ages else ""
    return f"{table(('where', 'effect', 'tests', 'platforms', 'days', 'issue', 'reason'), rows)}\n\n{summary}."


def entry_data(entry: Entry, today: datetime.date) -> dict[str, object]:
    """An entry as `ci known list --format json` gives it."""
    return {
        "source": entry.file,
        "line": entry.line,
        "pattern": str(entry.pattern),
        "platforms": entry.platforms,
        "suites": entry.suites,
        "signatures": entry.signatures,
        "versions": dict(entry.versions),
        "skip": entry.skip,
        "reason": redact(entry.reason),
        "links": list(map(redact, entry.links)),
        "added": entry.added,
        "expires": entry.expires,
        "expired": entry.expired(today),
    }


def problem_line(problem: Problem) -> str:
    """`file:line: kind: message`, as editors and CI logs link it."""
    return plain(f"{problem.file}:{problem.line}: {problem.kind}: {problem.message}")


def problems_summary(problems: Sequence[Problem], checked: int) -> str:
    """How many of each kind."""
    kinds = ", ".join(f"{number:,} {kind}" for kind, number in Counter(each.kind for each in problems).most_common())
    return f"checked {count(checked, 'pattern')}: {kinds or 'no problem'}"


def entry_line(entry: Entry, remark: str) -> str:
    """`file:line: pattern: remark`."""
    return plain(f"{entry.file}:{entry.line}: {entry.pattern}: {remark}")

"""Flaky tests and sick runners, for a terminal."""

from collections.abc import Sequence

from ci.text.safe import plain
from ci.text.table import table
from ci.views.flaky.rank import FlakyTest, Ranking, SickRunner


def ranking_text(ranking: Ranking, limit: int) -> str:
    """The worst `limit` of each."""
    tests = ("failed in", "evidence", "platform", "test", "cause"), list(map(_test, ranking.tests))
    runners = ("sick in", "its peers", "runner", "last", "faults"), list(map(_runner, ranking.runners))
    return f"{_section('Flaky tests', *tests, limit)}\n\n{_section('Sick runners', *runners, limit)}"


def _section(title: str, header: Sequence[str], rows: Sequence[Sequence[str]], limit: int) -> str:
    more = f"\nand {len(rows) - limit:,} more; see --limit" * (len(rows) > limit)
    return f"{title}:\n{table(header, rows[:limit])}{more}" if rows else f"{title}: none in the kept runs."


def _test(each: FlakyTest) -> tuple[str, ...]:
    evidence = "same commit" if each.proved else "came and went"
    return f"{each.flakes} of {each.runs}", evidence, each.platform, each.test, plain(each.cause, 100)


def _runner(each: SickRunner) -> tuple[str, ...]:
    faults = [f"{plain(cause, 80)} ({runs})" for cause, runs in each.faults.items()]
    faults += [f"on device {', '.join(each.devices)}"] * bool(each.devices)
    faults += [f"incomplete jobs ({each.incomplete_jobs})"] * bool(each.incomplete_jobs)
    peers = f"{each.peers_sick} of {each.peers_runs}" if each.peers_runs else "none"
    return f"{each.sick} of {each.runs}", peers, each.runner, each.last[:10], "; ".join(faults)

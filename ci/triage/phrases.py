"""The sentences that the terminal and the comment have in common."""

from ci.results.model import Totals
from ci.text.words import count
from ci.triage.report import Cluster, EntryChange, Loss, SelectionSummary


def totals_line(totals: Totals) -> str:
    """`2,400 tests: 2,390 passed, 4 failed, 6 skipped`."""
    line = (
        f"{count(totals.tests, 'test')}: {totals.passed:,} passed, {totals.failed:,} failed, {totals.skipped:,} skipped"
    )
    return line + f", {totals.not_run:,} did not run" * bool(totals.not_run)


def shared_line(cluster: Cluster) -> str:
    """What the members have in common and how wrong their numbers are, or nothing."""
    hidden = ("runner", "device") if cluster.confined else ()
    parts = [f"{key} {value}" for key, value in cluster.shared.items() if key not in hidden]
    size = cluster.difference and f"off by up to {cluster.difference}"
    return "; ".join(filter(None, ["same " * bool(parts) + ", ".join(parts), cluster.confined, size]))


def fallout_line(cluster: Cluster) -> str:
    """The tests that a member took with it, or nothing."""
    return f"{count(cluster.fallout, 'later test')} did not run on the poisoned device" if cluster.fallout else ""


def loss_line(loss: Loss) -> str:
    """How many tests were lost, in which ways, and how many of them the change asks for."""
    total = loss.skipped + loss.gone + loss.drift + loss.intended
    ways = {"skipped": loss.skipped, "gone": loss.gone, "lost to an upstream import": loss.drift}
    told = ", ".join(f"{number:,} {way}" for way, number in ways.items() if number)
    asked = "all" if loss.intended == total else f"{loss.intended:,}" if loss.intended else "none"
    return (
        f"{loss.platform}/{loss.suite}: {total:,} of the {count(loss.base_passed, 'test')} that the base passed "
        f"no longer run{'s' * (total == 1)}, and the change asks for {asked} of them"
        + f" (not asked for: {told})" * bool(told)
        + f"; the base loses {loss.base_too:,} too when it is run now" * bool(loss.base_too)
    )


def entry_line(entry: EntryChange) -> str:
    """What an added entry hides, or what became of a removed one's tests."""
    if entry.action == "added":
        return f"hides {count(entry.hidden, 'test')}"
    ran = f"{entry.passed:,} passed, {entry.failed:,} failed" + f", {entry.not_run:,} did not run" * bool(entry.not_run)
    return f"its tests: {ran}" if entry.passed or entry.failed else "none of its tests ran"


def selection_line(selection: SelectionSummary | None) -> str:
    """Says so where only the selection ran, or where it missed a regression."""
    if selection and selection.only:
        tests = f"{selection.selected:,} of {count(selection.recorded, 'test')}"
        return f"Only the {tests} that this change can reach ran (only-selected). Main runs them all."
    if selection and selection.misses:
        verb = "lies" if selection.misses == 1 else "lie"
        return f"{count(selection.misses, 'regression')} {verb} outside the selection of tests."
    return ""

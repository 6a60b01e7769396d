"""The report, for a terminal or a CI log."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from ci.text.safe import plain
from ci.text.words import some
from ci.triage.phrases import entry_line, fallout_line, loss_line, selection_line, shared_line, totals_line
from ci.triage.report import Cluster, Loss, Report

MAX_LINES = 100  # of one section; the JSON has them all
MAX_TESTS = 3
MAX_DETAILED = 5  # undecided clusters; more than that get a line each


def report_text(report: Report) -> str:
    """The verdict, then regressions in full, then the rest in a line each."""
    by_verdict: dict[str, list[Cluster]] = defaultdict(list)
    for cluster in report.clusters:
        by_verdict[cluster.verdict].append(cluster)
    undecided = by_verdict["unknown"]
    lines = [report.headline, totals_line(report.totals)]
    lines += filter(None, [selection_line(report.selection)])
    lines += [f"Most common: {report.most_common}"] if report.most_common else []
    lines += _section("Regressions", _detailed(by_verdict["regression"]))
    lines += _section("Undecided", _detailed(undecided) if len(undecided) <= MAX_DETAILED else _brief(undecided))
    lines += _section("Incomplete", ([gap.reason] for gap in report.incomplete))
    lines += _section("Unrelated", _brief(by_verdict["unrelated"]))
    lines += _section("Coverage lost", map(_loss, report.losses))
    lines += _section(
        "Known failures and skips",
        ([f"{each.action} in {each.file}: {each.pattern}; {entry_line(each)}"] for each in report.entries),
    )
    lines += _section("The environment differs from the base", ([each] for each in report.drift))
    lines += _section("Warnings", ([each] for each in report.warnings))
    return "\n".join(map(plain, lines))


def _section(title: str, items: Iterable[Sequence[str]]) -> list[str]:
    every = list(items)
    lines = [f"  {line}" for item in every[:MAX_LINES] for line in item]
    if len(every) > MAX_LINES:
        lines.append(f"  ... and {len(every) - MAX_LINES:,} more, which --format json lists")
    return ["", title, *lines] if lines else []


def _detailed(clusters: Sequence[Cluster]) -> Iterator[list[str]]:
    for cluster in clusters:
        more = cluster.count - MAX_TESTS
        details = [
            *cluster.tests[:MAX_TESTS],
            f"and {more:,} more" if more > 0 and cluster.tests else "",
            shared_line(cluster),
            fallout_line(cluster),
            *(f"why: {reason}" for reason in cluster.reasons),
            cluster.reached_by and f"reached by: {cluster.reached_by}",
            cluster.accepted and f"accepted by {cluster.accepted}",
            cluster.advice and f"advice: {cluster.advice}",
            cluster.reproduce and f"reproduce: {cluster.reproduce}",
        ]
        tag = ", ".join([cluster.category, *cluster.platforms, cluster.id])
        yield [f"{cluster.title}  [{tag}]", *(f"    {line}" for line in details if line)]


def _brief(clusters: Sequence[Cluster]) -> Iterator[list[str]]:
    """A line for each cluster. A reason is said once for the clusters in a row that have it."""
    by_reason: dict[str, list[Cluster]] = defaultdict(list)
    for cluster in clusters:
        by_reason["; or ".join(cluster.reasons)].append(cluster)
    for reason, members in by_reason.items():
        for cluster in members:
            who = cluster.tests[0] if cluster.count == 1 and cluster.tests else shared_line(cluster)
            notes = "; ".join(filter(None, [who, fallout_line(cluster)]))
            line = f"{plain(cluster.title, 200)}{f' ({notes})' * bool(notes)}  [{cluster.category}, {cluster.id}]"
            yield (
                [line, f"    why{' (all above)' * (len(members) > 1)}: {reason}"] if cluster is members[-1] else [line]
            )


def _loss(loss: Loss) -> list[str]:
    lists = {"asked for:": loss.asked, "nothing passes any more in": loss.emptied}
    return [loss_line(loss), *(f"    {title} {some(names)}" for title, names in lists.items() if names)]

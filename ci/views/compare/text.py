"""A comparison of two runs, for a terminal."""

from collections.abc import Iterator
from itertools import groupby

from ci.text.safe import plain
from ci.text.words import count
from ci.triage.phrases import totals_line
from ci.views.compare.clusters import ComparedCluster, Comparison, Comparisons, Share, Summary
from ci.views.coverage.words import counts_line


def comparisons_text(answer: Comparisons, limit: int) -> str:
    """At most `limit` clusters under each heading."""
    parts = [list(_suite(each, limit)) for each in answer.comparisons] + [answer.unpaired] * bool(answer.unpaired)
    return "\n\n".join("\n".join(map(plain, lines)) for lines in parts)


def _suite(comparison: Comparison, limit: int) -> Iterator[str]:
    left, right = comparison.left.label, comparison.right.label
    headings = {
        "right": f"Fails on {right} only",
        "left": f"Fails on {left} only",
        "right-untested": f"Fails on {right}, and no test of it passed on {left}",
        "left-untested": f"Fails on {left}, and no test of it passed on {right}",
        "partly": "Fails on both, but some of its tests pass on one side",
        "both": "Fails on both",
    }
    platforms = {comparison.left.platform, comparison.right.platform}
    yield f"Suite {comparison.suite}" + f" on {comparison.left.platform}" * (len(platforms) == 1)
    yield from (_summary(each) for each in (comparison.left, comparison.right))
    yield from (f"  {line}" for line in comparison.environment)
    if not comparison.clusters:
        yield "  No failures on either side."
    for where, group in groupby(comparison.clusters, key=lambda each: each.where):
        clusters = list(group)
        yield from ("", f"{headings[where]}:")
        for each in clusters[:limit]:
            yield from _cluster(each, left, right)
        if len(clusters) > limit:
            yield f"  and {count(len(clusters) - limit, 'more cluster')}; see --limit"


def _summary(side: Summary) -> str:
    line = f"  {side.label}{f' at {side.commit[:10]}' * bool(side.commit)}: {totals_line(side.totals)}"
    return (
        line
        + "; INCOMPLETE" * (not side.whole)
        + f"; {side.untried:,} that pass on the other side are not tried" * bool(side.untried)
    )


def _cluster(cluster: ComparedCluster, left: str, right: str) -> Iterator[str]:
    yield f"  {cluster.id}  {cluster.category}  {plain(cluster.cause, 200)}"
    if cluster.tests:
        yield f"    {left}: {_share(cluster.left)}; {right}: {_share(cluster.right)}"
        yield from [f"    {cluster.worse:,} that fail on both are worse on {right}"] * bool(cluster.worse)
        yield f"    such as {cluster.tests[0]}"


def _share(share: Share) -> str:
    return counts_line({name: getattr(share, name) for name in share.__struct_fields__})

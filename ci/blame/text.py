"""The answers of `ci blame`, for a terminal."""

from collections.abc import Sequence

from ci.blame.result import Blame
from ci.text.safe import plain
from ci.text.words import count


def blames_text(blames: Sequence[Blame]) -> str:
    """A few lines for each search, or for each that would be made."""
    return "\n\n".join("\n".join(map(plain, _lines(blame))) for blame in blames) or "No cluster is new."


def commit_name(blame: Blame) -> str:
    """The first bad commit, and whose it is."""
    return "upstream " * (blame.repository == "upstream") + blame.commit[:12]


def _lines(blame: Blame) -> list[str]:
    lines = [f"{blame.cluster}  {blame.platform}/{blame.suite}  {count(blame.tests, 'test')}: {blame.cause}"]
    if blame.commit:
        return [*lines, f"  first bad commit: {commit_name(blame)} {blame.subject}", f"  {blame.reason}"]
    if blame.good:
        lines.append(f"  range: {'upstream ' * (blame.repository == 'upstream')}{blame.good[:10]}..{blame.bad[:10]}")
    lines += [f"  no commit: {blame.reason}"] * bool(blame.reason)
    return lines + [f"  candidates: {' '.join(each[:10] for each in blame.candidates)}"] * bool(blame.candidates)

"""Turns skip lists and the `Cases:` blocks of issues into entries that select what they select."""

import posixpath
from collections.abc import Iterator, Sequence

from ci.config.schema import Config, Suite
from ci.errors import InputError
from ci.formats.cases import CaseLine, Issue, parse_cases
from ci.formats.skip_list import SkipKey
from ci.known.entry import Entry
from ci.known.pattern import Pattern, keyword_pattern, list_key


def entries_of_list(
    keys: Sequence[SkipKey],
    name: str,
    platforms: tuple[str, ...] = (),
    suites: tuple[str, ...] = (),
    *,
    folder: str | None = None,
) -> Iterator[Entry]:
    """`folder` is where the keys start in the repository, for a list of which no suite is known."""
    for key in keys:
        file = key.file if folder is None else posixpath.join(folder, list_key(key.file))
        for item in () if key.replaced_on else key.items:
            try:
                pattern = keyword_pattern(file, item.pattern, loose=folder is not None)
            except ValueError as error:
                raise InputError(name, str(error), item.line) from error
            yield Entry(
                pattern=pattern,
                file=name,
                line=item.line,
                start=item.start,
                platforms=platforms,
                suites=suites,
                skip=True,
                reason=item.reason,
                links=item.links,
            )


def entries_of_issues(issues: Sequence[Issue], config: Config) -> Iterator[Entry]:
    """Those of the issues that have a configured label, each for the platforms of its labels."""
    for issue in issues:
        platforms = platforms_of(issue, config)
        if platforms is not None:
            yield from entries_of_cases(parse_cases(issue.body).cases, issue, issue_name(issue), config, platforms)


def issue_name(issue: Issue) -> str:
    """What stands for an issue where a file's name would."""
    return f"issue #{issue.number}"


def platforms_of(issue: Issue, config: Config) -> tuple[str, ...] | None:
    """The platforms that the issue's labels stand for: none for all, and None if it has no such label."""
    held = {label.casefold() for label in issue.labels}
    lists = [platforms for label, platforms in config.known.issues.labels.items() if label.casefold() in held]
    if not lists:
        return None
    return tuple(dict.fromkeys(name for each in lists for name in each)) if all(lists) else ()


def entries_of_cases(
    cases: Sequence[CaseLine],
    issue: Issue,
    name: str,
    config: Config,
    platforms: tuple[str, ...] = (),
    suites: tuple[str, ...] = (),
) -> Iterator[Entry]:
    """A line names just one test, in the suites of its category unless `suites` are given."""
    for case in cases:
        for suite in suites or _suites_of(case.category, config):
            yield Entry(
                pattern=Pattern("exact", config.suites.get(suite, Suite()).relative_id(case.test)),
                file=name,
                line=case.line,
                start=cases[0].line,
                platforms=platforms,
                suites=(suite,) if suite else (),
                reason=" ".join(issue.title.split()),
                links=(issue.url,) if issue.url else (f"#{issue.number}",) if issue.number else (),
                added=issue.created,
            )


def _suites_of(category: str, config: Config) -> Sequence[str]:
    """Among several suites, a category that is none of them keeps its own name, and so excuses nothing."""
    if category in config.known.issues.categories:
        return config.known.issues.categories[category]
    return [category] if len(config.suites) > 1 else list(config.suites) or [""]

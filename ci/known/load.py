"""Loads the known failures and skips that the configuration points at."""

import datetime
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from ci.config.known import FILE_NAME, SkipListSource
from ci.config.load import DEFAULT_PATH, choose
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.cases import Issue
from ci.formats.document import contents, resolve, suggest
from ci.formats.skip_list import parse_skip_list
from ci.git import commands as git
from ci.github.site import Site
from ci.known.convert import entries_of_issues, entries_of_list
from ci.known.entry import Entry
from ci.known.failures import FilesToRun, KnownFailures
from ci.known.file import parse_known
from ci.known.pattern import list_key

if TYPE_CHECKING:
    from ci.github.client import Client


class SourceContent(NamedTuple):
    """What one file holds."""

    entries: Sequence[Entry] = ()
    listings: Sequence[FilesToRun] = ()


def load_known(
    config: Config,
    *,
    issues: Sequence[Issue] | None = None,
    dated: bool = False,
    today: datetime.date | None = None,
    instead: Mapping[str, SourceContent] | None = None,
) -> KnownFailures:
    """The entries of `known.yaml`, of the configured skip lists and of labelled issues.

    `issues` are the open issues, where the caller has them; else they are fetched if the configuration names labels.
    With `dated`, git says when an entry that gives no date was added. `instead` takes the place of some of `sources`.
    """
    _check_names(config)
    entries: list[Entry] = []
    listings: list[FilesToRun] = []
    for path in sources(config):
        content = instead[path] if instead and path in instead else _read(path, config)
        entries += with_dates(content.entries, Path(path)) if dated else content.entries
        listings += content.listings
    warnings = list(dict.fromkeys(f"{entry.place}: {cause}" for entry, cause in unknown_names(entries, config)))
    return add_issues(KnownFailures(entries, listings=listings, warnings=warnings, today=today), config, issues)


def add_issues(known: KnownFailures, config: Config, issues: Sequence[Issue] | None) -> KnownFailures:
    """`known` with the entries of labelled issues, which are fetched if they are not given."""
    if not config.known.issues.labels:
        return known
    try:
        return known.plus(entries_of_issues(fetch_issues(config) if issues is None else issues, config))
    except InputError as error:
        return known.plus((), [f"labelled issues excuse nothing, as they could not be read: {error}"])


def known_path(config: Config) -> str:
    """Where `known.yaml` is, or would be."""
    return config.known.file or resolve(Path(config.files[0] if config.files else DEFAULT_PATH).parent, FILE_NAME)


def sources(config: Config) -> list[str]:
    """The files that hold entries, `known.yaml` first."""
    return list(dict.fromkeys([known_path(config), *(each.file for each in config.known.skip_lists)]))


def parse_source(data: bytes, path: str, name: str, config: Config) -> SourceContent:
    """`data` as the content of one of `sources`. Its entries and errors go by `name`."""
    uses = [each for each in config.known.skip_lists if each.file == path]
    if not uses:
        return SourceContent(parse_known(data, name))
    keys = parse_skip_list(data, name)
    files = frozenset(list_key(key.file) for key in keys)
    return SourceContent(
        [entry for use in uses for entry in entries_of_list(keys, name, use.platforms, suites_of(use, config))],
        [FilesToRun(files, use.platforms, suites_of(use, config)) for use in uses if use.lists_files],
    )


def suites_of(source: SkipListSource, config: Config) -> tuple[str, ...]:
    """The suites that are named; else those whose root the list lies in; else all but models, or none for all."""
    folder = Path(source.file).resolve().parent
    tests = {name: Path(each.root).resolve() for name, each in config.suites.items() if not each.models}
    own = tuple(name for name, root in tests.items() if root == folder)
    return source.suites or own or tuple(tests if len(tests) < len(config.suites) else ())


def unknown_names(entries: Sequence[Entry], config: Config) -> Iterator[tuple[Entry, str]]:
    """Entries that name a platform or suite which the configuration lacks. A change may be about to add it."""
    for entry in {(each.file, each.start, each.suites): each for each in entries}.values():
        for kind, used, names in (
            ("platform", entry.platforms, config.platforms),
            ("suite", entry.suites, config.suites),
        ):
            yield from (
                (entry, f"no {kind} `{each}`; {suggest(each, names)}") for each in used if names and each not in names
            )


def with_dates(entries: Sequence[Entry], path: Path) -> Sequence[Entry]:
    """`entries`, with the day on which its line was last changed for each that gives none."""
    if all(entry.added for entry in entries) or git.is_shallow(path.parent):
        return entries
    try:
        blame = git.git(path.parent, "blame", "-w", "--line-porcelain", "--", path.name)
    except git.GitError:
        return entries
    times = [int(line.split()[1]) for line in blame.split(b"\n") if line.startswith(b"committer-time ")]
    days = {at: datetime.datetime.fromtimestamp(time, datetime.timezone.utc).date() for at, time in enumerate(times, 1)}
    return [entry if entry.added else replace(entry, added=days.get(entry.line)) for entry in entries]


def github_client(config: Config, repository: str = "") -> "Client":
    """For the repository that holds the issues. With no token, nothing is asked of the network."""
    site = Site.from_environment(repository or config.known.issues.repository)
    if not site.token:
        raise InputError("GITHUB_TOKEN", "this variable is not set")

    from ci.github.client import Client

    return Client(site)


def shown(path: str) -> str:
    """`path` from the working directory, where it lies below it."""
    return Path(os.path.relpath(path)).as_posix() if Path(path).resolve().is_relative_to(Path.cwd().resolve()) else path


def _read(path: str, config: Config) -> SourceContent:
    if path == known_path(config) and not config.known.file and not Path(path).exists():
        return SourceContent()
    return parse_source(contents(Path(path)), path, shown(path), config)


def fetch_issues(config: Config) -> list[Issue]:
    """The open issues that have a configured label."""
    client = github_client(config)

    from ci.github.known_issues import labelled_issues

    return labelled_issues(client, config.known.issues.labels)


def _check_names(config: Config) -> None:
    lists, issues = config.known.skip_lists, config.known.issues
    for kind, used, names in (
        ("platform", [*(each.platforms for each in lists), *issues.labels.values()], config.platforms),
        ("suite", [*(each.suites for each in lists), *issues.categories.values()], config.suites),
    ):
        for name in (name for each in used for name in each if names):
            choose(f"{kind} named in `known`:", name, names, config.files[0])

"""Reads skip lists and issues for `ci known import`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from msgspec import Struct

from ci.config.known import SkipListSource
from ci.config.load import choose
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.cases import Issue, parse_cases
from ci.formats.document import contents
from ci.formats.skip_list import NAME, SkipKey, parse_skip_list
from ci.known.convert import entries_of_cases, entries_of_list, issue_name, platforms_of
from ci.known.entry import Entry
from ci.known.lint import list_problems
from ci.known.load import github_client, shown, suites_of, with_dates
from ci.model import file_of
from ci.text.decode import to_text
from ci.text.secrets import redact


class ImportedLine(Struct, frozen=True):
    """One line of `--format json`."""

    file: str  # the test file
    pattern: str  # as it is written
    reason: str
    links: tuple[str, ...]
    source: str
    line: int


@dataclass
class Importer:
    """Gathers entries. `platforms` and `suites`, where given, take the place of those that the configuration has."""

    config: Config
    platforms: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    for_file: bool = False  # the entries will be written, so their dates and scope matter
    rows: list[ImportedLine] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    _folders: set[Path] = field(default_factory=set)

    def __post_init__(self) -> None:
        for name in self.platforms if self.config.platforms else ():
            choose("platform", name, self.config.platforms, "--platform")
        for name in self.suites if self.config.suites else ():
            choose("suite", name, self.config.suites, "--suite")

    def read_file(self, path: Path) -> None:
        """A skip list, or a text with `Cases:` blocks."""
        data, name = contents(path), shown(str(path))
        text = to_text(data)
        if path.suffix.lower() != ".py" and parse_cases(text).blocks:
            self._add_cases(Issue(number=0, body=text), name, self.platforms)
        elif path.suffix.lower() == ".py" or NAME in text:
            self._add_list(parse_skip_list(data, name), path, name)
        else:
            raise InputError(path, f"neither a skip list that assigns `{NAME}`, nor a text with a `Cases:` line")

    def read_issues(self, labels: Sequence[str], numbers: Sequence[int], repository: str) -> None:
        """The open issues with any of `labels`, and those with these numbers."""
        client = github_client(self.config, repository)

        from ci.github.known_issues import as_issue, labelled_issues

        found = [*labelled_issues(client, labels), *(as_issue(client.issue(number)) for number in numbers)]
        for issue in {each.number: each for each in found}.values():
            self._add_cases(issue, issue_name(issue), self.platforms or platforms_of(issue, self.config) or ())

    def _add_list(self, keys: Sequence[SkipKey], path: Path, name: str) -> None:
        self.rows += _rows(keys, name)
        self.warnings += [f"{name}:{each.line}: {each.message}" for each in list_problems(keys, name, lambda key: None)]
        uses = [each for each in self.config.known.skip_lists if Path(each.file).resolve() == path.resolve()]
        for use in uses if uses and not (self.platforms or self.suites) else [SkipListSource(file=str(path))]:
            suites = self.suites or suites_of(use, self.config)
            self._check_scope(path, name, self.platforms or use.platforms, suites)
            entries = list(entries_of_list(keys, name, self.platforms or use.platforms, suites))
            self.entries += with_dates(entries, path) if self.for_file else entries

    def _check_scope(self, path: Path, name: str, platforms: Sequence[str], suites: Sequence[str]) -> None:
        """A list does not say where it holds. Two folders may each have a file of one name."""
        if self.for_file and not platforms and len(self.config.platforms) > 1:
            self.warnings.append(f"{name} will hold on every platform; --platform limits it")
        if self.for_file and not suites:
            self._folders.add(path.resolve().parent)
            if len(self._folders) > 1 or len(self.config.suites) > 1:
                self.warnings.append(f"{name} will hold in every suite that has its files; --suite limits it")

    def _add_cases(self, issue: Issue, name: str, platforms: tuple[str, ...]) -> None:
        cases, unread, _ = parse_cases(issue.body)
        links = (issue.url,) if issue.url else ()
        self.rows += [
            ImportedLine(file_of(case.test), case.written, issue.title, links, name, case.line) for case in cases
        ]
        self.warnings += [f"{name}:{line}: left out, as it is not `category,class name,test name`" for line in unread]
        self.entries += entries_of_cases(cases, issue, name, self.config, platforms, self.suites)


def _rows(keys: Sequence[SkipKey], name: str) -> Iterator[ImportedLine]:
    for key in keys:
        for item in key.items:
            yield ImportedLine(
                key.file, item.pattern, redact(item.reason), tuple(map(redact, item.links)), name, item.line
            )

"""Gathers what `ci known lint` checks entries against: the checkout, the tests that exist, and GitHub."""

import functools
import itertools
from collections.abc import Iterator, Sequence
from pathlib import Path

from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.formats.cases import Issue, parse_cases
from ci.formats.document import contents
from ci.formats.skip_list import parse_skip_list
from ci.known.convert import entries_of_list, issue_name
from ci.known.entry import Entry
from ci.known.failures import KnownFailures
from ci.known.file import parse_known
from ci.known.lint import Inventory, Problem, entry_problems, list_problems, match_problems, problem
from ci.known.load import add_issues, fetch_issues, github_client, load_known, shown, suites_of, unknown_names
from ci.known.pattern import list_key
from ci.model import file_of
from ci.results.inputs import read_runs
from ci.results.labels import labelled
from ci.results.status import ABSENT
from ci.results.suite import join_runs
from ci.state.folder import State
from ci.state.model import History

Inventories = dict[tuple[str, str], Inventory]


def inventories(config: Config, state: Path | None, results: Sequence[str], platform: str, suite: str) -> Inventories:
    """The tests that the state or these results hold."""
    found: Inventories = {}
    if state:
        recorded = State(state)
        found |= {pair: _inventory(recorded.history(*pair)) for pair in recorded.pairs()}
    if results:
        rules = Rules(config.rules)
        for sheet in join_runs(labelled(read_runs(results, rules), config, platform, suite), rules):
            found[sheet.platform, sheet.suite] = Inventory(sheet.statuses.keys(), sheet.failures.keys())
    return found


class Linter:
    """Finds problems, and notes in `warnings` what it could not check."""

    def __init__(self, config: Config, tests: Inventories) -> None:
        self.warnings = [] if tests else ["what entries match is not checked; give --state or --results"]
        self.checked = 0
        self._config = config
        self._tests = tests

    def configured(self) -> list[Problem]:
        """In `known.yaml`, and in the skip lists and issues that the configuration names."""
        config, issues = self._config, self._issues()
        known = add_issues(load_known(config, issues=()), config, issues)
        lists = {shown(each.file) for each in config.known.skip_lists}
        problems = [*_unread_lines(issues), *self._dead_files(known, [e for e in known.entries if e.file not in lists])]
        for source in config.known.skip_lists:
            name = shown(source.file)
            why_dead = functools.partial(self._why_dead, known, source.platforms, suites_of(source, config))
            problems += list_problems(parse_skip_list(contents(Path(source.file)), name), name, why_dead)
        return self._finish(problems, known.entries)

    def file(self, path: Path) -> list[Problem]:
        """In one file, by itself. The keys of a skip list start from its own folder."""
        data, name = contents(path), shown(str(path))
        if path.suffix.lower() in (".yaml", ".yml"):
            entries = parse_known(data, name)
            return self._finish(list(self._dead_files(KnownFailures(), entries)), entries)
        keys = parse_skip_list(data, name)
        problems = list(list_problems(keys, name, lambda key: _why_absent(list_key(key), [path.parent])))
        return self._finish(problems, list(entries_of_list(keys, name, folder=".")))

    def _finish(self, problems: list[Problem], entries: Sequence[Entry]) -> list[Problem]:
        """An item under a dead key, or one that is fused, is not reported again for matching nothing."""
        self.checked += len({(entry.file, entry.line, entry.pattern) for entry in entries})
        told = {(each.file, each.line) for each in problems if each.kind == "fused"}
        dead = {(each.file, each.about) for each in problems if each.kind == "dead-key"}
        live = [each for each in entries if (each.file, each.line) not in told and (each.file, _file(each)) not in dead]
        problems += entry_problems(entries, KnownFailures().today)
        problems += match_problems(live, self._tests)
        problems += (problem(entry, "unknown-name", cause) for entry, cause in unknown_names(entries, self._config))
        problems += self._closed(entries)
        return sorted(set(problems))

    def _issues(self) -> list[Issue]:
        try:
            return fetch_issues(self._config) if self._config.known.issues.labels else []
        except InputError as error:
            self.warnings.append(f"labelled issues are not checked: {error}")
            return []

    def _dead_files(self, known: KnownFailures, entries: Sequence[Entry]) -> Iterator[Problem]:
        for entry in {(each.place, _file(each)): each for each in entries if _file(each)}.values():
            if why := self._why_dead(known, entry.platforms, entry.suites, _file(entry)):
                yield Problem(entry.file, entry.start, "dead-key", f"{_file(entry)!r} {why}", _file(entry))

    def _why_dead(self, known: KnownFailures, platforms: Sequence[str], suites: Sequence[str], key: str) -> str | None:
        config, file = self._config, list_key(key)
        settings = [config.suites[name] for name in suites or config.suites if name in config.suites]
        on_disk = all(each.has_files for each in settings)
        if why := _why_absent(file, [Path(each.root) for each in settings if on_disk]):
            return why
        pairs = itertools.product(platforms or config.platforms or [""], suites or config.suites or [""])
        listed = [known.only_files(*pair) for pair in pairs]
        if all(files is not None and file not in files for files in listed):
            return "is not among the files to run"
        return None

    def _closed(self, entries: Sequence[Entry]) -> Iterator[Problem]:
        cited = [(entry, link) for entry in entries if not entry.file.startswith("issue #") for link in entry.links]
        try:
            closed = self._closed_links({link for _, link in cited}) if cited else set()
        except InputError as error:
            self.warnings.append(f"whether cited issues are closed is not checked: {error}")
            return
        yield from (problem(entry, "closed-issue", f"{link} is closed") for entry, link in cited if link in closed)

    def _closed_links(self, links: set[str]) -> set[str]:
        client = github_client(self._config)

        from ci.github.known_issues import closed_links

        return closed_links(client, links)


def _inventory(history: History) -> Inventory:
    """The tests of the newest whole run and of those after it, and all that have failed on record."""
    since = max((at for at, run in enumerate(history.runs) if run.whole), default=0)
    tests = {
        test
        for run in history.runs[since:]
        for test, letter in zip(history.tests, run.outcomes, strict=True)
        if letter != ABSENT
    }
    return Inventory(tests, {history.tests[at] for run in history.runs for each in run.failures for at in each.tests})


def _file(entry: Entry) -> str:
    """The Python file that an entry is confined to, if any."""
    file = file_of(entry.pattern.text)
    return entry.pattern.file or (file if file.endswith(".py") and not {"*", "?"} & set(file) else "")


def _why_absent(file: str, roots: Sequence[Path]) -> str | None:
    """A file above the root is in a checkout of upstream. Where that is absent, only its name can be judged."""
    if not file.isprintable():
        return "holds a control character: write its backslash as `/`"
    file = file_of(file)
    if any((root / file).exists() for root in roots):
        return None
    if not file.endswith(".py"):
        return "names no Python file"
    parts = file.split("/")
    top = "/".join(parts[: parts.count("..") + 1]) if parts[0] == ".." else "."
    return "names no file that exists" if roots and all((root / top).is_dir() for root in roots) else None


def _unread_lines(issues: Sequence[Issue]) -> Iterator[Problem]:
    for issue in issues:
        for line in parse_cases(issue.body).unread:
            yield Problem(issue_name(issue), line, "unread-line", "this is not `category,class name,test name`")

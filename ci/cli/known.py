"""`ci known`."""

import datetime
import sys
from pathlib import Path
from typing import get_args

import click
from msgspec.structs import replace

from ci.cli import _options as options
from ci.config.find import optional_config
from ci.config.load import choose
from ci.errors import InputError
from ci.known.edit import KnownYaml, prune
from ci.known.entry import Entry
from ci.known.failures import current_date
from ci.known.file import parse_date, parse_link
from ci.known.importer import Importer
from ci.known.lint import ProblemKind
from ci.known.lint_sources import Linter, inventories
from ci.known.load import load_known
from ci.known.pattern import Pattern
from ci.known.text import entries_text, entry_data, entry_line, problem_line, problems_summary
from ci.known.versions import parse_requirement
from ci.text.secrets import redact
from ci.text.words import count
from ci.triage.to_entries import cluster_entries

PROBLEMS_FOUND = 1

platforms_option = click.option(
    "--platform", "platforms", multiple=True, help="Limit the entries to this platform. Repeatable."
)


@click.group("known")
def command() -> None:
    """Keep the list of known failures and skips.

    \b
    Example:
      ci known add triage.json 3fa9c1d2 --reason "oneMKL rejects this stride" --issue 1234
      ci known prune --state state
    """


@command.command("list")
@options.config_option
@click.option("--platform", default="", help="Only the entries that hold on this platform.")
@options.format_option("text", "json")
def list_entries(config_path: Path | None, platform: str, style: str) -> None:
    """List the entries of known.yaml, the skip lists and the labelled issues, with their age.

    \b
    Example:
      ci known list --platform arc-windows
    """
    config = optional_config(config_path)
    if platform and config.platforms:
        choose("platform", platform, config.platforms, "--platform")
    known = load_known(config, dated=True)
    options.warn(known.warnings)
    entries = [entry for entry in known.entries if not platform or platform in (entry.platforms or [platform])]
    if style == "text":
        click.echo(entries_text(entries, known.today))
    for entry in entries if style == "json" else ():
        options.print_json(entry_data(entry, known.today), indent=0)


@command.command("import")
@click.argument("files", nargs=-1, type=options.PATH)
@options.config_option
@click.option("--label", "labels", multiple=True, help="Read the open issues with this label. Repeatable.")
@click.option("--issue", "numbers", multiple=True, type=click.IntRange(1), metavar="N", help="Read this issue.")
@click.option("--repository", default="", metavar="OWNER/NAME", help="Where the issues are.")
@platforms_option
@click.option("--suite", "suites", multiple=True, help="Limit the entries to this suite. Repeatable.")
@click.option("--no-skip", is_flag=True, help="Run the tests that the lists skip, and excuse their failures.")
@options.format_option("yaml", "json")
def import_entries(
    files: tuple[Path, ...],
    config_path: Path | None,
    labels: tuple[str, ...],
    numbers: tuple[int, ...],
    repository: str,
    platforms: tuple[str, ...],
    suites: tuple[str, ...],
    no_skip: bool,
    style: str,
) -> None:
    """Add skip lists and the Cases: blocks of issues to known.yaml. No list is executed.

    FILES are skip_dict files, or texts with Cases: blocks. With nothing named, it takes what the configuration points
    at. With --format json it prints one line for each item, and writes nothing.

    \b
    Example:
      ci known import test/xpu/skip_list_win.py --platform arc-windows
    """
    config = optional_config(config_path)
    if not (files or labels or numbers):
        files = tuple(dict.fromkeys(Path(each.file) for each in config.known.skip_lists))
        labels = tuple(config.known.issues.labels)
        if not (files or labels):
            raise click.UsageError("name a file, a --label or an --issue")
    importer = Importer(config, platforms, suites, for_file=style == "yaml")
    for path in files:
        importer.read_file(path)
    if labels or numbers:
        importer.read_issues(labels, numbers, repository)
    options.warn(importer.warnings)
    if style == "json":
        for row in importer.rows:
            options.print_json(row, indent=0)
    else:
        _add(KnownYaml(config), [replace(entry, skip=False) if no_skip else entry for entry in importer.entries])


@command.command("add")
@click.argument("triage", type=options.PATH)
@click.argument("cluster")
@options.config_option
@click.option("--reason", required=True, help="Why it fails.")
@click.option("--issue", "links", multiple=True, metavar="LINK", help="The issue that tracks it: a number or address.")
@click.option("--expires", metavar="DATE", help="Its last day, as 2027-03-31, or as 30d from today.")
@click.option("--version", "versions", multiple=True, metavar="RANGE", help="As in 'torch<2.9' or 'driver>=1.6'.")
@click.option("--platform", "platforms", multiple=True, help="In place of the platforms on which it failed.")
@click.option("--skip", is_flag=True, help="Do not run the tests, as they hang or crash.")
def add(
    triage: Path,
    cluster: str,
    config_path: Path | None,
    reason: str,
    links: tuple[str, ...],
    expires: str | None,
    versions: tuple[str, ...],
    platforms: tuple[str, ...],
    skip: bool,
) -> None:
    """Add a cluster to known.yaml, with its tests, platforms and signature.

    TRIAGE is what `ci triage --format json` printed, and CLUSTER the id of one of its clusters.

    \b
    Example:
      ci known add triage.json 3fa9c1d2 --reason "oneMKL rejects this stride" --issue 1234 --expires 90d
    """
    config = optional_config(config_path)
    like = Entry(
        pattern=Pattern("exact", ""),
        file="",
        line=0,
        start=0,
        platforms=tuple(choose("platform", name, config.platforms or [name], "--platform") for name in platforms),
        versions=_ranges(versions),
        skip=skip,
        reason=redact(" ".join(reason.split())),
        links=tuple(map(parse_link, links)),
        added=current_date(),
        expires=_last_day(expires) if expires else None,
    )
    _add(KnownYaml(config), cluster_entries(triage, cluster, like))


@command.command("lint")
@click.argument("files", nargs=-1, type=options.PATH)
@options.config_option
@options.state_option()
@click.option("--results", multiple=True, metavar="RESULTS", help="Results that name the tests. Repeatable.")
@options.platform_option
@options.suite_option
@click.option(
    "--ignore", multiple=True, type=click.Choice(get_args(ProblemKind)), help="Leave out this kind. Repeatable."
)
@options.format_option("text", "json")
def lint(
    files: tuple[Path, ...],
    config_path: Path | None,
    state: Path | None,
    results: tuple[str, ...],
    platform: str,
    suite: str,
    ignore: tuple[str, ...],
    style: str,
) -> None:
    """Find entries that match nothing or too much, repeat, have expired, or cite a closed issue or none.

    It checks FILES, which are skip lists or files like known.yaml, or else all that the configuration points at.
    The exit code is 1 when it finds a problem.

    \b
    Example:
      ci known lint --state state
    """
    config = optional_config(config_path)
    linter = Linter(config, inventories(config, state, results, platform, suite))
    found = [each for path in files for each in linter.file(path)] if files else linter.configured()
    problems = [each for each in found if each.kind not in ignore]
    for each in problems:
        if style == "json":
            options.print_json(replace(each, message=redact(each.message)), indent=0)
        else:
            click.echo(problem_line(each))
    options.warn(dict.fromkeys(linter.warnings))
    options.say(problems_summary(problems, linter.checked))
    sys.exit(PROBLEMS_FOUND if problems else 0)


@command.command("prune")
@options.config_option
@options.state_option(required=True)
@click.option("--passes", type=click.IntRange(1), default=5, show_default=True, help="In a row, on each platform.")
@click.option("--dry-run", is_flag=True, help="Change nothing, and also say why the other entries stay.")
def prune_entries(config_path: Path | None, state: Path, passes: int, dry_run: bool) -> None:
    """Remove from known.yaml what has passed several times running, on every platform that it covers.

    \b
    Example:
      ci known prune --state state --passes 3
    """
    pruned, warnings = prune(optional_config(config_path), state, passes, write=not dry_run)
    options.warn(warnings)
    verb = "would be removed" if dry_run else "removed"
    for entry in pruned.removed:
        click.echo(entry_line(entry, verb))
    for entry in pruned.elsewhere:
        click.echo(entry_line(entry, "no longer needed; take it out of there"))
    for entry, streak in pruned.kept if dry_run else ():
        click.echo(entry_line(entry, f"stays, with {streak.passes} of {passes} passes: {streak.weakest}"))
    options.say(f"{count(len(pruned.removed), 'pattern')} {verb}, {len(pruned.kept):,} kept")


def _add(file: KnownYaml, entries: list[Entry]) -> None:
    added = file.add(entries)
    present = len(entries) - len(added)
    options.say(f"{file.name}: added {count(len(added), 'pattern')}" + f"; it already had {present:,}" * bool(present))


def _ranges(requirements: tuple[str, ...]) -> tuple[tuple[str, str], ...]:
    """Several bounds on one name make one range."""
    ranges: dict[str, list[str]] = {}
    try:
        for name, allowed in map(parse_requirement, requirements):
            ranges.setdefault(name, []).append(allowed)
    except ValueError as error:
        raise InputError("--version", str(error)) from error
    return tuple((name, ",".join(bounds)) for name, bounds in ranges.items())


def _last_day(written: str) -> datetime.date:
    days = written.strip().lower().removesuffix("d")
    try:
        relative = written.strip().lower().endswith("d") and days.isdecimal() and len(days) <= 4
        last = current_date() + datetime.timedelta(int(days)) if relative else parse_date(written)
    except ValueError as error:
        raise InputError("--expires", str(error)) from error
    if last < current_date():
        raise InputError("--expires", f"{last} has passed, so the entry would excuse nothing")
    return last

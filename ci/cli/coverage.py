"""`ci coverage`."""

import time
from pathlib import Path

import click
from msgspec.structs import replace

from ci.cli import _options as options
from ci.cli import _views as views
from ci.config.find import optional_config
from ci.errors import InputError
from ci.known.load import load_known
from ci.views.coverage.counts import coverage
from ci.views.coverage.text import coverage_csv, coverage_text
from ci.views.histories import recorded, with_results


@click.command("coverage")
@click.argument("results", nargs=-1)
@options.state_option()
@options.config_option
@views.results_platform
@views.results_suite
@click.option(
    "--since",
    default="",
    metavar="SHA",
    help="Count what is gone from this recorded commit.  [default: the last whole run before]",
)
@views.limit_option
@options.format_option("text", "json", "csv")
def command(
    results: tuple[str, ...],
    state: Path | None,
    config_path: Path | None,
    platform: str,
    suite: str,
    since: str,
    limit: int,
    style: str,
) -> None:
    """Show what is really tested, by platform, suite and dtype, and what is at zero.

    It describes the newest recorded run, or RESULTS; with both, the state is their past and is not changed.

    \b
    Example:
      ci coverage --state state
      ci coverage junit/*.xml --format csv
    """
    config = optional_config(config_path)
    if results:
        histories = with_results(results, state, config, platform, suite)
    elif state:
        histories = recorded(state, platform, suite)
    else:
        raise click.UsageError("give --state, RESULTS or both")
    known = load_known(config, dated=True)
    counted = coverage(histories, config, known, now=time.time(), since=lambda _: since)
    if since and not any(source.base for source in counted.sources):
        raise InputError("--since", f"no kept run is at `{since}`; give at least 7 digits of a recorded commit")
    asked = [pair for pair in counted.unrecorded if platform in ("", pair[0]) and suite in ("", pair[1])]
    counted = replace(counted, unrecorded=asked)
    options.warn(known.warnings)
    if style == "json":
        options.print_json(counted)
    elif style == "csv":
        click.echo(coverage_csv(counted), nl=False)
    else:
        click.echo(coverage_text(counted, limit))

"""`ci flaky`."""

from pathlib import Path

import click

from ci.cli import _options as options
from ci.cli import _views as views
from ci.views.flaky.rank import rank
from ci.views.flaky.text import ranking_text
from ci.views.histories import recorded


@click.command("flaky")
@options.state_option(required=True)
@views.only_platform
@views.only_suite
@views.limit_option
@options.format_option("text", "json")
def command(state: Path, platform: str, suite: str, limit: int, style: str) -> None:
    """Rank the flaky tests and the sick runners of the recorded runs.

    \b
    Example:
      ci flaky --state state --platform arc-windows
    """
    ranking = rank(recorded(state, platform, suite))
    if style == "json":
        options.print_json(ranking)
    else:
        click.echo(ranking_text(ranking, limit))

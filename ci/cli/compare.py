"""`ci compare`."""

from pathlib import Path

import click

from ci.cli import _options as options
from ci.cli import _views as views
from ci.config.find import optional_config
from ci.views.compare.find import compare_named
from ci.views.compare.text import comparisons_text


@click.command("compare")
@click.argument("left")
@click.argument("right", required=False)
@options.state_option()
@options.config_option
@views.only_suite
@views.limit_option
@options.format_option("text", "json")
def command(
    left: str, right: str | None, state: Path | None, config_path: Path | None, suite: str, limit: int, style: str
) -> None:
    """Compare two platforms, or two runs, cluster by cluster.

    \b
    LEFT and RIGHT are each one of:
      PLATFORM          its newest run; given alone, it is compared with the run before
      PLATFORM~N        N runs before that
      PLATFORM@COMMIT   its run at a commit
      COMMIT            every platform's run at a commit
      a file or folder  results that are not recorded

    \b
    Example:
      ci compare pvc-linux arc-windows --state state
      ci compare before.xml after.xml
    """
    answer = compare_named(left, right, state, optional_config(config_path), suite)
    if style == "json":
        options.print_json(answer)
    else:
        click.echo(comparisons_text(answer, limit))

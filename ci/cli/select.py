"""`ci select`."""

from pathlib import Path

import click

from ci.change.local import repository
from ci.cli import _options as options
from ci.config.find import optional_config
from ci.execute.setting import find_python
from ci.select.planning import select
from ci.select.reach import Project
from ci.select.text import answer, answer_text


@click.command("select")
@click.option(
    "--base", metavar="REF", help="The change is all since this work left REF.  [default: the default branch]"
)
@options.config_option
@options.state_option()
@options.python_option
@options.format_option("text", "json")
def command(base: str | None, config_path: Path | None, state: Path | None, python: str | None, style: str) -> None:
    """Say which operators and tests the change can reach, and how.

    It reads the source, and needs no build, no GPU and no configuration. To name tests, it needs --state.

    \b
    Example:
      ci select --base main
    """
    config, top = optional_config(config_path), repository()
    project = Project(top=top, config=config, python=python and find_python(python), own=[state] if state else [])
    commit, reach = project.since_leaving(base)
    found = answer(reach, select(project, reach, commit, state, None) if state else ())
    if style == "json":
        options.print_json(found)
    else:
        click.echo(answer_text(found))

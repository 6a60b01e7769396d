"""`ci github prepare`."""

from pathlib import Path

import click

from ci.cli import _options as options


@click.group("github")
def command() -> None:
    """Steps of the workflows that ask GitHub.

    \b
    Example:
      ci github prepare --out plan
    """


@command.command()
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="For the three files.")
@options.config_option
def prepare(out: Path, config_path: Path | None) -> None:
    """Write what the plan of a pull request or a merge group depends on. A token that only reads is enough.

    labels.txt holds the labels as they are now, changed.txt the changed files (it is absent when GitHub does not give
    them all), and first.txt the tests that failed at the previous push. Trouble with the API is a warning, and never
    turns tests off.

    \b
    Example:
      ci github prepare --out plan
    """
    from ci.bot.prepare import prepare
    from ci.config.find import optional_config
    from ci.github.client import Client
    from ci.github.event import read_event
    from ci.github.site import Site

    options.warn(prepare(Client(Site.from_environment()), read_event(), optional_config(config_path), out))

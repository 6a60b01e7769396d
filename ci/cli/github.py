"""`ci github prepare`, `ci github wait` and `ci github shadow`."""

from pathlib import Path

import click

from ci.cli import _options as options


@click.group("github")
def command() -> None:
    """Commands that ask GitHub.

    \b
    Example:
      ci github prepare --out plan
    """


@command.command()
@click.option("--out", type=options.PATH, metavar="DIR", required=True, help="For the files.")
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


@command.command()
@click.option("--minutes", type=click.FloatRange(0), default=320, show_default=True, help="The longest wait.")
def wait(minutes: float) -> None:
    """Wait until the selected tests of the event's run have run, so that `ci comment` can report on them.

    \b
    Example:
      ci github wait && ci comment --state state
    """
    from ci.bot.early import wait_for_selected
    from ci.github.client import Client
    from ci.github.event import read_event
    from ci.github.site import Site

    if not (run := read_event().workflow_run):
        raise click.UsageError("this is no workflow_run event")
    options.say(wait_for_selected(Client(Site.from_environment()), run.id, minutes))


@command.command()
@options.config_option
@click.option("--days", type=click.IntRange(1, 400), default=30, show_default=True, help="How far to look back.")
@click.option(
    "--check", "checks", multiple=True, metavar="GLOB", help="The old CI's checks. Repeatable.  [default: all others]"
)
@options.format_option("markdown", "json")
def shadow(config_path: Path | None, days: int, checks: tuple[str, ...], style: str) -> None:
    """Say on which commits of pull requests xpu-ci agreed with your old CI, and list the others.

    It reads GITHUB_TOKEN and GITHUB_REPOSITORY, and writes nothing.

    \b
    Example:
      ci github shadow --days 14 --check "linux-ut*" --check "windows*"
    """
    from ci.bot.shadow import compare_with_old_ci, shadow_markdown
    from ci.config.find import optional_config
    from ci.github.client import Client
    from ci.github.site import Site

    summary = compare_with_old_ci(Client(Site.from_environment()), optional_config(config_path).github, days, checks)
    if style == "json":
        options.print_json(summary)
    else:
        click.echo(shadow_markdown(summary))

"""`ci track`."""

from pathlib import Path

import click

from ci.blame.result import read_blames
from ci.bot.tracking.update import VERSION, TrackOptions, track
from ci.cli import _options as options
from ci.cli import _views as views
from ci.config.find import optional_config
from ci.text.safe import plain


@click.command("track")
@options.config_option
@options.state_option(required=True)
@views.blame_option
@views.only_platform
@click.option("--dry-run", is_flag=True, help="Print the issues, and ask nothing of GitHub.")
@options.format_option("text", "json")
def command(
    config_path: Path | None, state: Path, blame_files: tuple[Path, ...], platform: str, dry_run: bool, style: str
) -> None:
    """Open or update the issue that tracks each platform's failures on main.

    It reads GITHUB_TOKEN (with `issues: write`), GITHUB_REPOSITORY and GITHUB_API_URL.

    \b
    Example:
      ci track --state state --dry-run
    """
    given = TrackOptions(optional_config(config_path), state, platform, read_blames(blame_files), dry_run, options.warn)
    issues = []
    for issue in track(given):
        issues.append(issue)
        if style == "text" and dry_run:
            click.echo(f"# {issue.title}\n\n{issue.body}")
        elif style == "text":
            click.echo(plain(f"{issue.platform}: {issue.action} {issue.url}"))
    if style == "json":
        options.print_json({"version": VERSION, "issues": issues})

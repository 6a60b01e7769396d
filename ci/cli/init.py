"""`ci init`."""

from pathlib import Path

import click

from ci.cli import _options as options
from ci.config.load import DEFAULT_PATH
from ci.git import commands as git
from ci.init.write import InitOptions, init


@click.command("init")
@click.option(
    "--uses",
    default="",
    metavar="OWNER/REPO[@COMMIT]",
    help="The copy of xpu-ci that the workflows call.  [default: where this one was installed from]",
)
@click.option(
    "--platform",
    "platforms",
    multiple=True,
    metavar="NAME=LABEL[,LABEL]",
    help="A kind of runner; Windows if a word of it says so. Repeatable.  [default: GitHub's CPU runner]",
)
@click.option("--device", default="", help="The platforms' torch device.  [default: as in the tests' names, or xpu]")
@click.option(
    "--suite", "suites", multiple=True, metavar="NAME=FOLDER", help="Repeatable.  [default: each folder of tests]"
)
@options.config_option
@click.option("--shadow", is_flag=True, help="Comment on pull requests, and never block them.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
def command(
    uses: str,
    platforms: tuple[str, ...],
    device: str,
    suites: tuple[str, ...],
    config_path: Path | None,
    shadow: bool,
    force: bool,
) -> None:
    """Write a configuration, a set-up action and two workflows into this repository.

    Paths are relative to the top of the repository. A file that exists is kept.

    \b
    Example:
      ci init --platform pvc-linux=self-hosted,pvc --suite ops=test/xpu --shadow
    """
    given = InitOptions(
        config=config_path or DEFAULT_PATH,
        uses=uses,
        platforms=platforms,
        suites=suites,
        device=device,
        shadow=shadow,
        force=force,
    )
    for line in init((git.top_level(Path.cwd()) or Path.cwd()).resolve(), given):
        options.say(line)

"""`ci init`."""

from pathlib import Path

import click

from ci.cli import _options as options
from ci.config.load import DEFAULT_PATH
from ci.git import commands as git
from ci.init.choose import InitOptions
from ci.init.write import init, update


@click.command("init")
@click.option(
    "--uses",
    default="",
    metavar="OWNER/REPO[@COMMIT]",
    help="Call the workflows of your fork of xpu-ci.  [default: copy them in]",
)
@click.option(
    "--platform",
    "platforms",
    multiple=True,
    metavar="NAME=LABEL[,LABEL]",
    help="A kind of runner; Windows if a word of it says so. Repeatable.  [default: GitHub's CPU runner]",
)
@click.option("--device", default="", help="The platforms' torch device.  [default: the one that the tests name]")
@click.option(
    "--suite", "suites", multiple=True, metavar="NAME=FOLDER", help="Repeatable.  [default: each folder of torch tests]"
)
@options.config_option
@click.option("--shadow", is_flag=True, help="Comment on pull requests, and never block them.")
@click.option("--force", is_flag=True, help="Replace files that exist.")
@click.option("--update", "updating", is_flag=True, help="Only replace the copied workflows with this version's.")
def command(
    uses: str,
    platforms: tuple[str, ...],
    device: str,
    suites: tuple[str, ...],
    config_path: Path | None,
    shadow: bool,
    force: bool,
    updating: bool,
) -> None:
    """Write a configuration, the build and set-up actions and the workflows into this repository.

    They follow from its tests, skip lists and workflows. It ends by saying what it found, what it guessed and what is
    left to do. Paths are relative to the top of the repository. A file that exists is kept.

    \b
    Example:
      ci init --platform pvc-linux=self-hosted,pvc --suite ops=test/xpu --shadow
    """
    if updating and (uses or platforms or device or suites or config_path or shadow or force):
        raise click.UsageError("--update takes no other option")
    given = InitOptions(
        config=config_path or DEFAULT_PATH,
        uses=uses,
        platforms=platforms,
        suites=suites,
        device=device,
        shadow=shadow,
        force=force,
    )
    top = (git.top_level(Path.cwd()) or Path.cwd()).resolve()
    for line in update(top) if updating else init(top, given):
        options.say(line)

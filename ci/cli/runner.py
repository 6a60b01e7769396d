"""`ci runner`."""

import sys
from pathlib import Path

import click
import msgspec

from ci.cli import _options as options
from ci.config.load import DEFAULT_PATH, choose, load_config
from ci.errors import Exit
from ci.execute.devices import runner_name
from ci.execute.maintenance import check_runner, clean_runner
from ci.text.safe import plain

REPORT_VERSION = 1


@click.group("runner")
def command() -> None:
    """Check and clean the machine that runs the tests.

    \b
    Example:
      ci runner check --platform pvc-linux
    """


@command.command()
@options.config_option
@click.option("--platform", required=True, help="The platform that this machine should be.")
@options.python_option
@options.format_option("text", "json")
def check(config_path: Path | None, platform: str, python: str | None, style: str) -> None:
    """Check the devices, driver, capabilities, disk, shared memory and tools.

    Each device runs a tiny kernel. The exit code is 0 for a healthy runner, and 3 for a sick one.

    \b
    Example:
      ci runner check --platform pvc-linux --python /opt/venv/bin/python
    """
    path = config_path or DEFAULT_PATH
    config = load_config(path)
    health = check_runner(config, choose("platform", platform, config.platforms, path), python or sys.executable)
    healthy = not health.problems("sick")
    if style == "json":
        about = {"version": REPORT_VERSION, "healthy": healthy, "runner": runner_name(), "platform": platform}
        options.print_json({**about, **msgspec.structs.asdict(health)})
    else:
        for finding in health.findings:
            click.echo(f"{finding.status:<8} {finding.check:<14} {plain(finding.detail)}")
        click.echo(plain(f"{runner_name()} is {'healthy' if healthy else 'sick'} as {platform}"))
    sys.exit(Exit.OK if healthy else Exit.UNDECIDED)


@command.command()
@click.option("--dry-run", is_flag=True, help="Only list what was left.")
def clean(dry_run: bool) -> None:
    """End the processes, and delete the scratch folders, that killed jobs of xpu-ci left.

    A job that still runs is never touched. The exit code is 3 if something would not go.

    \b
    Example:
      ci runner clean --dry-run
    """
    found = clean_runner(dry_run=dry_run)
    for each in found:
        verb = "would remove" if dry_run else "removed" if each.gone else "could not remove"
        click.echo(plain(f"{verb} {each.what}"))
    if not found:
        options.say("earlier jobs left nothing")
    sys.exit(Exit.OK if dry_run or all(each.gone for each in found) else Exit.UNDECIDED)

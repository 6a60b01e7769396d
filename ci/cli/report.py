"""`ci report`."""

from pathlib import Path

import click

from ci.cli import _options as options
from ci.flows.config import optional_config
from ci.flows.report import write_report


@click.command("report")
@click.argument("results", nargs=-1)
@options.state_option()
@options.config_option
@click.option("--platform", default="", help="Only this platform; or that of RESULTS which do not name theirs.")
@click.option("--suite", default="", help="Only this suite; or that of RESULTS which do not name theirs.")
@click.option("--out", type=options.PATH, required=True, metavar="FILE", help="The HTML file to write.")
def command(
    results: tuple[str, ...], state: Path | None, config_path: Path | None, platform: str, suite: str, out: Path
) -> None:
    """Write one HTML page with the heat map, the clusters, every test, the shards and the trends.

    It describes the newest recorded run, or RESULTS; with both, the state is their past and is not changed.

    \b
    Example:
      ci report --state state --out report.html
      ci report junit/*.xml --out report.html
    """
    if not results and not state:
        raise click.UsageError("give --state, RESULTS or both")
    summary = write_report(out, results, state, optional_config(config_path), platform, suite)
    options.warn(summary.warnings)
    options.say(f"wrote {out}: {summary.headline}")

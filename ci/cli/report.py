"""`ci report`."""

import gc
from pathlib import Path

import click

from ci.cli import _options as options
from ci.cli import _views as views
from ci.config.find import optional_config
from ci.views.html.write import write_report


@click.command("report")
@click.argument("results", nargs=-1)
@options.state_option()
@options.config_option
@views.results_platform
@views.results_suite
@click.option("--out", type=options.PATH, required=True, metavar="FILE", help="The HTML file to write.")
def command(
    results: tuple[str, ...], state: Path | None, config_path: Path | None, platform: str, suite: str, out: Path
) -> None:
    """Write one HTML page with the clusters, the heat map, and every test with its traceback and history.

    It describes the newest recorded run, or RESULTS; with both, the state is their past and is not changed. For the
    page of a change, with its verdicts, pass --html to `ci triage` or `ci check`.

    \b
    Example:
      ci report --state state --out report.html
      ci report junit/*.xml --out report.html
    """
    if not results and not state:
        raise click.UsageError("give --state, RESULTS or both")
    gc.disable()  # as in `ci why`
    click.get_current_context().call_on_close(gc.enable)
    summary = write_report(out, results, state, optional_config(config_path), platform, suite)
    options.warn(summary.warnings)
    options.say(f"wrote {out}: {summary.headline}")

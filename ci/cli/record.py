"""`ci record`."""

from functools import partial
from pathlib import Path

import click

from ci.cli import _options as options
from ci.config.find import optional_config
from ci.diagnose.engine import Rules
from ci.plan.model import read_plan
from ci.results.inputs import read_runs
from ci.results.labels import labelled
from ci.select.misses import scored
from ci.state.record import record


@click.command("record")
@click.argument("results", nargs=-1, required=True)
@options.state_option(required=True)
@click.option("--commit", required=True, metavar="SHA", help="The commit of main that was tested.")
@options.config_option
@click.option("--plan", type=options.PATH, metavar="FILE", help="The plan, so that a missing job is noticed.")
@options.platform_option
@options.suite_option
def command(
    results: tuple[str, ...],
    state: Path,
    commit: str,
    config_path: Path | None,
    plan: Path | None,
    platform: str,
    suite: str,
) -> None:
    """Add a run of main to the state, as the base for later changes.

    \b
    Example:
      ci record results/ --state state --commit HEAD
    """
    config = optional_config(config_path)
    rules = Rules(config.rules)
    runs = labelled(read_runs(results, rules), config, platform, suite)
    for line in record(runs, state, commit, config, rules, read_plan(plan) if plan else None, partial(scored, config)):
        options.say(line)

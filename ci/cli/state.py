"""`ci state pull` and `ci state publish`."""

from functools import partial
from pathlib import Path

import click

from ci.cli import _options as options
from ci.select.misses import scored
from ci.state import publish as state_branch
from ci.state.branch import opened

remote_option = click.option("--remote", default="origin", show_default=True, help="A remote's name, or its address.")
branch_option = click.option("--branch", "name", default=state_branch.DEFAULT_BRANCH, show_default=True)
for_option = click.option(
    "--for", "source", default="", metavar="BRANCH", help="The branch that is tested, such as a release's own."
)


@click.group("state")
def command() -> None:
    """Keep the state on a git branch. GITHUB_TOKEN, where set, signs in to GITHUB_SERVER_URL.

    \b
    Example:
      ci state pull --state .xpu-ci/state
    """


@command.command()
@options.state_option(required=True)
@remote_option
@branch_option
@for_option
def pull(state: Path, remote: str, name: str, source: str) -> None:
    """Replace the state in a folder with the branch's. Until the branch exists, the state is empty.

    With --for, it takes that branch's own state if there is one, and prints the name of the state's branch.

    \b
    Example:
      ci state pull --state .xpu-ci/state
    """
    found = state_branch.pull_for(state_branch.remote_url(remote), name, source, state)
    options.say(f"pulled the branch {found}" if found else f"there is no branch {name} yet, so the state is empty")
    if source:
        click.echo(found or name)


@command.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--commit", required=True, metavar="SHA", help="The commit of main that was tested.")
@options.config_option
@click.option("--plan", type=options.PATH, metavar="FILE", help="The plan, so that a missing job is noticed.")
@options.platform_option
@options.suite_option
@click.option("--state", type=options.PATH, metavar="DIR", help="Leave a copy of what was published here.")
@remote_option
@branch_option
@for_option
@click.option("--run-id", type=int, metavar="ID", help="Leave out results that another workflow run made.")
def publish(
    results: tuple[str, ...],
    commit: str,
    config_path: Path | None,
    plan: Path | None,
    platform: str,
    suite: str,
    state: Path | None,
    remote: str,
    name: str,
    source: str,
    run_id: int | None,
) -> None:
    """Record a run of main, as `ci record` does, in the branch's state, and push it.

    Writers at the same time lose nothing, and the branch stays one commit. A pull request's run is refused.

    \b
    Example:
      ci state publish results/ --commit HEAD --plan plan.json
    """
    from ci.config.find import optional_config
    from ci.diagnose.engine import Rules
    from ci.plan.model import read_plan
    from ci.results.inputs import read_runs
    from ci.results.labels import labelled
    from ci.state.record import record

    config = optional_config(config_path)
    rules = Rules(config.rules)
    runs = labelled(read_runs(results, rules), config, platform, suite)
    planned = read_plan(plan) if plan else None
    if stale := [run.source for run in runs if run_id and run.workflow_run not in (0, run_id)]:
        options.warn(f"{each} is left out, as another workflow run made it" for each in stale)
        runs = [run for run in runs if run.source not in stale]
    url = state_branch.remote_url(remote)
    name = state_branch.state_name(url, name, source)
    with opened(url, name) as branch:
        lines = state_branch.publish(
            branch,
            lambda folder: record(runs, folder, commit, config, rules, planned, partial(scored, config)),
            f"Record {commit}",
            state,
        )
    for line in (*lines, f"published to the branch {name}"):
        options.say(line)

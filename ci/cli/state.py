"""`ci state pull` and `ci state publish`."""

from pathlib import Path

import click

from ci.cli import _options as options
from ci.state import publish as state_branch
from ci.state.branch import opened

remote_option = click.option("--remote", default="origin", show_default=True, help="A remote's name, or its address.")
branch_option = click.option("--branch", "name", default=state_branch.DEFAULT_BRANCH, show_default=True)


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
def pull(state: Path, remote: str, name: str) -> None:
    """Replace the state in a folder with the branch's. Until the branch exists, the state is empty.

    \b
    Example:
      ci state pull --state .xpu-ci/state
    """
    with opened(state_branch.remote_url(remote), name) as branch:
        found = state_branch.pull(branch, state)
    options.say(f"pulled the branch {name}" if found else f"there is no branch {name} yet, so the state is empty")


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
    with opened(state_branch.remote_url(remote), name) as branch:
        lines = state_branch.publish(
            branch, lambda folder: record(runs, folder, commit, config, rules, planned), f"Record {commit}", state
        )
    for line in (*lines, f"published to the branch {name}"):
        options.say(line)

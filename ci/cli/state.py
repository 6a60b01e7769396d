"""`ci state pull`, `publish`, `judge` and `accept`."""

import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ci.cli import _options as options
from ci.errors import Exit, InputError
from ci.select.misses import scored
from ci.state import accepted
from ci.state import publish as state_branch
from ci.state.branch import opened
from ci.state.folder import State

if TYPE_CHECKING:
    from ci.config.schema import Config
    from ci.model import Run

remote_option = click.option("--remote", default="origin", show_default=True, help="A remote's name, or its address.")
branch_option = click.option("--branch", "name", default=state_branch.DEFAULT_BRANCH, show_default=True)
for_option = click.option(
    "--for", "source", default="", metavar="BRANCH", help="The branch that is tested, such as a release's own."
)
run_id_option = click.option(
    "--run-id", type=int, metavar="ID", help="Leave out results that another workflow run made."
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
@run_id_option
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
    from ci.state.record import record

    config = optional_config(config_path)
    rules = Rules(config.rules)
    runs = _own_runs(results, config, run_id, platform, suite)
    planned = read_plan(plan) if plan else None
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


@command.command()
@click.argument("results", nargs=-1, required=True)
@click.option("--plan", "plan_path", type=options.PATH, metavar="FILE", required=True, help="From --plan-out.")
@options.config_option
@options.state_option(required=True)
@click.option("--on-demand", is_flag=True, help="The run is not recorded: compare it with --state, and write nothing.")
@remote_option
@branch_option
@for_option
@run_id_option
@options.html_option
def judge(
    results: tuple[str, ...],
    plan_path: Path,
    config_path: Path | None,
    state: Path,
    on_demand: bool,
    remote: str,
    name: str,
    source: str,
    run_id: int | None,
    html: Path | None,
) -> None:
    """Say what got worse in the checked-out branch's run since its accepted one, as Markdown.

    --state is the copy that `ci state publish` left of this run. A suite in which nothing got worse is accepted. The
    exit code is 1 for new failures, lost tests, missing results or a package that is not installed.

    \b
    Example:
      ci state judge results/ --plan plan.json --state state
    """
    from ci.bot.nightly import changes, changes_markdown, is_red
    from ci.config.find import optional_config
    from ci.plan.model import read_plan

    config, plan = optional_config(config_path), read_plan(plan_path)
    runs = _own_runs(results, config, run_id)
    if on_demand:
        suites = list(changes(runs, plan, config, state, on_demand=True))
    else:
        url = state_branch.remote_url(remote)
        name = state_branch.state_name(url, name, source)
        with tempfile.TemporaryDirectory(prefix="xpu-ci-") as folder:
            accepted.pull_accepted(url, name, Path(folder))
            suites = list(changes(runs, plan, config, Path(folder), on_demand=False))
        good = [(each.platform, each.suite) for each in suites if each.is_accepted]
        accepted.accept(url, name, State(state), good, "Accept, as nothing got worse")
    click.echo(changes_markdown(suites, on_demand=on_demand))
    if html:
        from ci.views.html.write import write_report

        against = {(each.platform, each.suite): (each.base, each.failures) for each in suites}
        write_report(html, results if on_demand else (), state, config, against=against)
    sys.exit(Exit.REGRESSION if is_red(suites) else Exit.OK)


@command.command()
@click.option("--reason", required=True, help="Why; it goes into the commit message.")
@click.option("--platform", "platforms", multiple=True, help="Accept only this platform. Repeatable.")
@click.option("--suite", "suites", multiple=True, help="Accept only this suite. Repeatable.")
@remote_option
@branch_option
@for_option
def accept(
    reason: str, platforms: tuple[str, ...], suites: tuple[str, ...], remote: str, name: str, source: str
) -> None:
    """Accept the newest recorded run, with its failures and lost tests, as what later nights are compared with.

    An incomplete run is never accepted, as that would hide the tests that it missed; the exit code is then 3.

    \b
    Example:
      ci state accept --reason "upstream removed these tests" --platform pvc-linux
    """
    from ci.config.load import choose

    url = state_branch.remote_url(remote)
    name = state_branch.state_name(url, name, source)
    with tempfile.TemporaryDirectory(prefix="xpu-ci-") as folder, opened(url, name) as branch:
        state_branch.pull(branch, Path(folder))
        state = State(Path(folder))
        for at, (kind, wanted) in enumerate([("platform", platforms), ("suite", suites)]):
            for each in wanted:
                choose(f"recorded {kind}", each, [pair[at] for pair in state.pairs()], f"branch {name}")
        pairs = [pair for pair in state.pairs() if pair[0] in (platforms or pair) and pair[1] in (suites or pair)]
        if not (newest := accepted.accept(url, name, state, pairs, f"Accept: {reason}")):
            raise InputError(f"branch {name}", "it holds no such run to accept")
    for pair, run in newest.items():
        done = "accepted the run" if run.whole else "did not accept the incomplete run"
        options.say(f"{'/'.join(pair)}: {done} at {run.commit[:10]}")
    sys.exit(Exit.OK if all(run.whole for run in newest.values()) else Exit.UNDECIDED)


def _own_runs(
    results: tuple[str, ...], config: "Config", run_id: int | None, platform: str = "", suite: str = ""
) -> list["Run"]:
    """Reads the results, without those that an earlier workflow run left on a runner."""
    from ci.diagnose.engine import Rules
    from ci.results.inputs import read_runs
    from ci.results.labels import labelled

    runs = labelled(read_runs(results, Rules(config.rules)), config, platform, suite)
    stale = [run.source for run in runs if run_id and run.workflow_run not in (0, run_id)]
    options.warn(f"{each} is left out, as another workflow run made it" for each in stale)
    return [run for run in runs if run.source not in stale]

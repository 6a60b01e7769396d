"""`ci matrix render` and `ci matrix which`."""

import os
import sys
from pathlib import Path

import click
from msgspec.structs import replace

from ci.change.local import repository
from ci.cli import _options as options
from ci.config.find import matrix_config
from ci.config.load import DEFAULT_PATH, choose
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.cases import Issue, parse_cases
from ci.formats.changed import read_changed
from ci.formats.document import read_text
from ci.git.commands import checked_out_trees
from ci.known.load import fetch_issues
from ci.plan.model import read_plan, write_plan
from ci.plan.pattern import narrowed
from ci.plan.route import Router
from ci.plan.switches import switched_on
from ci.plan.text import matrix_table, step_outputs
from ci.select.planning import for_change, for_main
from ci.select.reach import Project
from ci.select.text import plan_notes
from ci.state.fresh import stale_pairs
from ci.state.planning import all_pairs, plan_jobs
from ci.text.decode import to_text


@click.group("matrix")
def command() -> None:
    """Plan the platform × dtype × shard jobs.

    \b
    Example:
      ci matrix render --format table
    """


@command.command()
@options.config_option
@options.state_option()
@click.option("--plan-out", type=options.PATH, metavar="FILE", help="Write the plan that `ci run` follows.")
@click.option("--platform", "platforms", multiple=True, help="Plan only this platform. Repeatable.")
@click.option("--suite", "suites", multiple=True, help="Plan only this suite. Repeatable.")
@click.option("--pattern", default="", help="Plan only the tests that match, as for pytest's -k or ctest's -R.")
@click.option(
    "--fresh-hours",
    type=click.FloatRange(0),
    default=0,
    help="Leave out each suite that --state has so young a run of.",
)
@click.option("--pull-request", is_flag=True, help="Apply `switches`. Implied by labels and changed files.")
@click.option("--label", "labels", multiple=True, help="A label of the pull request. Repeatable.")
@click.option("--labels-file", type=options.PATH, metavar="FILE", help="The pull request's labels, one a line.")
@options.changed_option
@options.base_commit_option
@click.option("--setup-minutes", type=click.FloatRange(0, 7200), default=0, help="Add to the step output `timeouts`.")
@options.format_option("json", "table", "github")
def render(
    config_path: Path | None,
    state: Path | None,
    plan_out: Path | None,
    platforms: tuple[str, ...],
    suites: tuple[str, ...],
    pattern: str,
    fresh_hours: float,
    pull_request: bool,
    labels: tuple[str, ...],
    labels_file: Path | None,
    changed_files: Path | None,
    base_commit: str | None,
    setup_minutes: float,
    style: str,
) -> None:
    """Print the jobs. With --state, shards are balanced by recorded durations, and a change's tests come first.

    \b
    Example:
      ci matrix render --state state --plan-out plan.json --format github >> "$GITHUB_OUTPUT"
    """
    config, where = matrix_config(config_path), config_path or DEFAULT_PATH
    config = narrowed(config, pattern) if pattern.strip() else config
    pairs = all_pairs(
        config,
        [choose("platform", name, config.platforms, where) for name in platforms],
        [choose("suite", name, config.suites, where) for name in suites],
    )
    if not pairs:
        raise InputError(where, "no job is left: every combination is excluded")
    changed = read_changed(changed_files) if changed_files else None
    if is_change := bool(pull_request or labels or labels_file or changed_files):
        labels += tuple(filter(None, map(str.strip, read_text(labels_file).splitlines()))) if labels_file else ()
        pairs = [pair for pair in pairs if switched_on(config.switches, *pair, labels, changed)]
    if state and fresh_hours:
        pairs = stale_pairs(state, pairs, fresh_hours)
    plan, notes = plan_jobs(config, where, pairs, state, base_commit)
    if not is_change:
        plan = for_main(plan)
    elif state:
        own = [path for path in (state, plan_out, labels_file, changed_files) if path]
        plan = for_change(plan, Project(top=repository(), config=config, own=own), state, base_commit, changed)
    options.warn(notes)
    for line in plan_notes(plan):
        options.say(line)
    if plan_out:
        issues = _labelled_issues(config) if pairs else None
        write_plan(replace(plan, issues=issues, tree=checked_out_trees(Path.cwd())[0]), plan_out)
    if style == "json":
        options.print_json({"include": plan.jobs()})
    elif style == "table":
        click.echo(matrix_table(plan))
    else:
        click.echo(step_outputs(plan, config.rerun, setup_minutes))


def _labelled_issues(config: Config) -> tuple[Issue, ...] | None:
    """Reads the issues that list known failures, where there is a token, so that every job sees the same."""
    if not config.known.issues.labels or not (os.environ.get("GITHUB_TOKEN") or os.environ.get("GH_TOKEN")):
        return None
    try:
        return tuple(issue for issue in fetch_issues(config) if parse_cases(issue.body).cases)
    except InputError as error:
        options.warn([f"the jobs will retry the failures that issues list, as those could not be read: {error}"])
        return ()


@command.command()
@click.option("--plan", "plan_path", type=options.PATH, metavar="FILE", required=True, help="From --plan-out.")
@click.option("--platform", required=True)
@click.option("--suite", required=True)
def which(plan_path: Path, platform: str, suite: str) -> None:
    """For each test id on standard input, print the job that runs it, or - where none does.

    \b
    Example:
      echo test_ops.py::TestOpsXPU::test_add_xpu_float16 | ci matrix which --plan plan.json --platform cpu --suite ops
    """
    plan = read_plan(plan_path)
    router = Router(
        plan, choose("platform", platform, plan.platforms, plan_path), choose("suite", suite, plan.suites, plan_path)
    )
    tests = filter(None, map(str.strip, to_text(sys.stdin.buffer.read()).splitlines()))
    sys.stdout.writelines(f"{test}\t{router.job_of(test) or '-'}\n" for test in tests)

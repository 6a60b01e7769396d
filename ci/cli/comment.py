"""`ci comment`."""

import gc
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ci.cli import _options as options
from ci.config.find import matrix_config, optional_config
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.versioned import read_versioned
from ci.github.event import read_event
from ci.github.site import Site, locate_run
from ci.triage.report import VERSION, Report

if TYPE_CHECKING:
    from ci.bot.publish import BotResult


@click.command("comment")
@options.config_option
@options.state_option()
@click.option("--run", metavar="ID_OR_URL", help="The run to report on.  [default: the event's]")
@click.option("--report", type=options.PATH, metavar="FILE", help="Post this, from `ci triage --format json`.")
@click.option("--pr", type=click.IntRange(1), metavar="N", help="Where to post --report.  [default: the event's]")
@click.option("--shadow", is_flag=True, help="Comment, and never block: the check is neutral.")
@click.option("--dry-run", is_flag=True, help="Print the comment, and write nothing. With --report it needs no token.")
def command(
    config_path: Path | None,
    state: Path | None,
    run: str | None,
    report: Path | None,
    pr: int | None,
    shadow: bool,
    dry_run: bool,
) -> None:
    """Report on a pull request's run: one comment, the check run, and the step summary.

    On a workflow_run event it judges the run's artifacts, and reruns jobs that a machine stopped. On an issue_comment
    event it obeys /ci retry and /ci accept. The exit code is 0 once it has reported, whatever the verdict.

    \b
    Example:
      ci comment --state state
      ci comment --report triage.json --dry-run
    """
    if report and (run or state):
        raise click.UsageError("--report is already judged, so it takes neither --run nor --state")
    if pr and not report:
        raise click.UsageError("--pr goes with --report; a run knows its own pull request")
    gc.disable()  # as in `ci triage`
    if report:
        result = _post(report, optional_config(config_path), pr, shadow, dry_run)
    else:
        result = _act(run, config_path, state, shadow, dry_run)
    if result.text and (dry_run or result.warnings):
        click.echo(result.text)
    for message in result.messages:
        options.say(message)
    options.warn(result.warnings)
    if result.error:
        raise result.error


def _post(path: Path, config: Config, pr: int | None, shadow: bool, dry_run: bool) -> "BotResult":
    from ci.bot.publish import BotResult, ReportView
    from ci.bot.report import post_report
    from ci.github.client import Client
    from ci.github.comment import Memo
    from ci.triage.markdown import Occasion

    report, pull = read_versioned(path, Report, "triage report", VERSION), read_event().pull_request
    commit = pull.head.sha if pull and pr in (None, pull.number) else ""
    view = ReportView(report, Occasion(commit=commit, shadow=shadow or config.github.shadow), config.github, Memo())
    if dry_run:
        return BotResult(view.text(Memo()))
    if not (number := pr or (pull and pull.number)):
        raise click.UsageError("name the pull request with --pr, or print the comment with --dry-run")
    return post_report(view, Client(_with_token(Site.from_environment())), number)


def _act(run: str | None, config_path: Path | None, state: Path | None, shadow: bool, dry_run: bool) -> "BotResult":
    from ci.bot.publish import BotResult
    from ci.bot.report import Bot
    from ci.github.client import Client

    event = read_event()
    if not (run or event.workflow_run or (event.issue and event.comment)):
        raise click.UsageError("outside a workflow_run or issue_comment event, give --run or --report")
    site, number = locate_run(run) if run else (Site.from_environment(), event.workflow_run and event.workflow_run.id)
    config = matrix_config(config_path)
    client = Client(site if dry_run else _with_token(site))
    bot = Bot(client=client, config=config, state=state, shadow=shadow or config.github.shadow, dry_run=dry_run)
    if number:
        return bot.report_run(number)
    if event.issue and event.issue.pull_request and event.comment and event.action == "created":
        return bot.obey(event.issue.number, event.comment.id)
    return BotResult(messages=["nothing to report: this is no new comment on a pull request"])


def _with_token(site: Site) -> Site:
    if not site.token:
        raise InputError("GITHUB_TOKEN", "not set; --dry-run prints the comment instead of posting it")
    return site

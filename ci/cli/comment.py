"""`ci comment`."""

import gc
from collections.abc import Iterable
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
@click.option("--state-branch", default="", metavar="NAME", help="Pull the base branch's state, in place of --state.")
@click.option("--run", metavar="ID_OR_URL", help="The run to report on.  [default: the event's]")
@click.option("--report", type=options.PATH, metavar="FILE", help="Post this, from `ci triage --format json`.")
@click.option("--pr", type=click.IntRange(1), metavar="N", help="Where to post --report.  [default: the event's]")
@click.option("--html", type=options.PATH, metavar="FILE", help="Unless the run passes, write the HTML report too.")
@click.option("--shadow", is_flag=True, help="Comment, and never block: the check is neutral.")
@click.option("--dry-run", is_flag=True, help="Print the comment, and write nothing. With --report it needs no token.")
def command(
    config_path: Path | None,
    state: Path | None,
    state_branch: str,
    run: str | None,
    report: Path | None,
    pr: int | None,
    html: Path | None,
    shadow: bool,
    dry_run: bool,
) -> None:
    """Report on a pull request's run: one comment, the check run, the commit status, and the step summary.

    On a workflow_run event it judges the run's artifacts, and reruns jobs that a machine stopped. On an issue_comment
    event it obeys /ci commands. On a schedule it reports on reruns whose end raised no event. The exit code is 0 once
    it has reported, whatever the verdict.

    \b
    Example:
      ci comment --state state
      ci comment --report triage.json --dry-run
    """
    if state and state_branch:
        raise click.UsageError("give --state or --state-branch, not both")
    if report and (run or state or state_branch or html):
        raise click.UsageError("--report is already judged, so it takes neither --run nor --state nor --html")
    if pr and not report:
        raise click.UsageError("--pr goes with --report; a run knows its own pull request")
    gc.disable()  # as in `ci triage`
    if report:
        results: Iterable[BotResult] = [_post(report, optional_config(config_path), pr, shadow, dry_run)]
    else:
        results = _act(run, config_path, state, state_branch, html, shadow, dry_run)
    error = None
    for result in results:
        if result.text and (dry_run or result.warnings):
            click.echo(result.text)
        for message in result.messages:
            options.say(message)
        options.warn(result.warnings)
        error = error or result.error
    if error:
        raise error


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


def _act(
    run: str | None,
    config_path: Path | None,
    state: Path | None,
    state_branch: str,
    html: Path | None,
    shadow: bool,
    dry_run: bool,
) -> Iterable["BotResult"]:
    from ci.bot.publish import BotResult
    from ci.bot.report import Bot
    from ci.cli._report import html_writer
    from ci.github.client import Client

    event = read_event()
    if not (run or event.workflow_run or event.schedule or (event.issue and event.comment)):
        raise click.UsageError("outside a workflow_run, issue_comment or schedule event, give --run or --report")
    site, number = locate_run(run) if run else (Site.from_environment(), event.workflow_run and event.workflow_run.id)
    config = matrix_config(config_path)
    client = Client(site if dry_run else _with_token(site))
    bot = Bot(
        client=client,
        config=config,
        state=state,
        state_branch=state_branch,
        shadow=shadow or config.github.shadow,
        dry_run=dry_run,
        show=html_writer(html) if number or not event.schedule else None,  # a sweep reports on many runs
    )
    if number:
        return [bot.report_early(number) if event.action == "requested" and not run else bot.report_run(number)]
    if event.schedule:
        return bot.sweep()
    if event.issue and event.comment and event.action == "created":
        return [bot.obey(event.issue.number, event.comment.id, is_pull=bool(event.issue.pull_request))]
    return [BotResult(messages=["nothing to report: this is no new comment"])]


def _with_token(site: Site) -> Site:
    if not site.token:
        raise InputError("GITHUB_TOKEN", "not set; --dry-run prints the comment instead of posting it")
    return site

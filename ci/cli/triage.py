"""`ci triage`."""

import gc
from dataclasses import replace
from pathlib import Path

import click

from ci.cli import _options as options
from ci.cli._report import finish, html_writer
from ci.config.find import optional_config
from ci.diagnose.engine import Rules
from ci.formats.changed import read_changed
from ci.git.commands import other_commit_with
from ci.github.site import is_url
from ci.plan.model import read_plan
from ci.results.inputs import read_runs
from ci.results.model import Gap
from ci.triage.request import Request, triage


@click.command("triage")
@click.argument("results", nargs=-1, required=True)
@options.config_option
@click.option("--plan", type=options.PATH, metavar="FILE", help="The plan, so that a missing job is noticed.")
@options.platform_option
@options.suite_option
@click.option(
    "--base", multiple=True, metavar="RESULTS", help="Results of the base, in place of the state. Repeatable."
)
@options.state_option()
@options.base_commit_option
@options.changed_option
@options.html_option
@options.format_option("text", "json", "markdown")
def command(
    results: tuple[str, ...],
    config_path: Path | None,
    plan: Path | None,
    platform: str,
    suite: str,
    base: tuple[str, ...],
    state: Path | None,
    base_commit: str | None,
    changed_files: Path | None,
    html: Path | None,
    style: str,
) -> None:
    """Say which failures the change caused.

    RESULTS are `ci run` folders, JUnit files, logs, globs, archives, - for standard input, or the address of a run on
    GitHub. The exit code is 0 when the change may merge, 1 on a regression, and 3 when a failure is undecided or
    results are missing.

    \b
    Example:
      ci triage head.xml --base main.xml --changed-files changed.txt
      ci triage https://github.com/OWNER/NAME/actions/runs/123
    """
    gc.disable()  # a million records with no cycles among them: collecting would only cost time
    config = optional_config(config_path)
    changed = read_changed(changed_files) if changed_files else None
    request = Request(
        config=config,
        rules=Rules(config.rules),
        plan=read_plan(plan) if plan else None,
        platform=platform,
        suite=suite,
        base=base,
        state=state,
        base_commit=base_commit,
        changed=changed or None,
        warnings=[f"{changed_files} is empty, so the changed files are taken as unknown"] if changed == [] else [],
        show=html_writer(html),
    )
    if any(map(is_url, (*results, *base))):
        from ci.bot.remote import triage_sources

        report = triage_sources(results, request)
    else:
        runs = read_runs(results, request.rules)
        if not plan and (tested := other_commit_with(Path.cwd(), {run.tree for run in runs}, "HEAD")):
            reason = f"the results are of the earlier commit {tested[:10]}: run again, or pass their `--plan`"
            request = replace(request, gaps=[Gap(reason)])
        report = triage(runs, request)
    finish(report, style, config.github.template)

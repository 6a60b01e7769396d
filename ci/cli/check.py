"""`ci check`."""

import signal
import tempfile
from pathlib import Path

import click

from ci.check import Check, check
from ci.cli import _options as options
from ci.cli._report import finish, html_writer
from ci.cli._rerun import base_option, base_python_option, base_wheels_option, require_base
from ci.config.find import matrix_config
from ci.formats.changed import read_changed


@click.command("check")
@options.config_option
@click.option("--platform", default="", help="The platform that this machine is.  [default: the one on the CPU]")
@click.option("--suite", "suites", multiple=True, help="Run only this suite. Repeatable.")
@options.state_option()
@base_option
@base_python_option
@base_wheels_option(may_wait=False)
@options.base_commit_option
@options.changed_option
@options.python_option
@click.option("--out", type=options.PATH, metavar="DIR", help="Keep the plan, results and logs, as for `ci record`.")
@click.option(
    "--jobs", type=click.IntRange(1), metavar="N", help="At a time.  [default: one for each core; 1 on a GPU]"
)
@options.html_option
@options.format_option("text", "json", "markdown")
def command(
    config_path: Path | None,
    platform: str,
    suites: tuple[str, ...],
    state: Path | None,
    base: str | None,
    base_python: str | None,
    base_wheels: Path | None,
    base_commit: str | None,
    changed_files: Path | None,
    python: str | None,
    out: Path | None,
    jobs: int | None,
    html: Path | None,
    style: str,
) -> None:
    """Plan, run and triage one platform on this machine.

    The change is all that the work tree differs by from the base commit, uncommitted edits and new files
    included. With --base, failures are rerun in a separate checkout of that commit, so no state is needed. Output and
    exit codes are those of `ci triage`.

    \b
    Example:
      ci check --platform cpu --base main
    """
    require_base(base, base_python, base_wheels)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that its jobs end, and its folders are removed
    with tempfile.TemporaryDirectory(prefix="xpu-ci-", ignore_cleanup_errors=True) as scratch:
        request = Check(
            config=matrix_config(config_path),
            out=out or Path(scratch),
            platform=platform,
            suites=suites,
            state=state,
            base=base,
            base_python=base_python,
            base_wheels=base_wheels,
            base_commit=base_commit,
            changed=read_changed(changed_files) or None if changed_files else None,
            python=python,
            parallel=jobs,
            show=html_writer(html),
        )
        report = check(request, options.say)
    finish(report, style, request.config.github.template)

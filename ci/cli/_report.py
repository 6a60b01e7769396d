"""Prints a report, and ends with its exit code."""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn

import click

from ci.cli._options import print_json
from ci.triage.report import Report
from ci.triage.request import Judged
from ci.triage.text import report_text


def html_writer(out: Path | None) -> Callable[[Judged], None] | None:
    """For `--html`. A bad target is refused before any test runs."""
    if out is None:
        return None
    from ci.views.html.change import write_change
    from ci.views.html.write import check_target

    check_target(out)
    return functools.partial(write_change, out.absolute())


def finish(report: Report, style: str, template: str = "") -> NoReturn:
    """`style` is text, json or markdown. `template` overrides the comment's."""
    if style == "json":
        print_json(report)
    elif style == "markdown":
        from ci.triage.markdown import report_markdown

        click.echo(report_markdown(report, template=template))
    else:
        click.echo(report_text(report))
    sys.exit(report.exit_code)

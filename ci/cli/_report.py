"""Prints a report, and ends with its exit code."""

import sys
from typing import NoReturn

import click

from ci.cli._options import print_json
from ci.triage.report import Report
from ci.triage.text import report_text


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

"""Writes docs/reference/commands.md from the commands' own help, so that the two cannot disagree."""

from collections.abc import Iterator
from pathlib import Path

import click

from ci.cli import cli

PAGE = Path(__file__).resolve().parents[1] / "docs/reference/commands.md"
HEAD = """\
<!-- Written by scripts/command_reference.py. Edit the commands' help, and run that. -->
# Commands

Exit codes: **0** may merge, **1** regression, **2** bad input, **3** undecided or incomplete.
`ci --version` prints the version, and `ci COMMAND --help` adds detail and examples.
"""
COMMON = 3
"""An option that this many commands describe in the same words is described once."""


def commands(context: click.Context) -> Iterator[click.Context]:
    """The context of each command that can be run, in the order of `--help`."""
    group = context.command
    if not isinstance(group, click.Group):
        yield context
        return
    for name in group.list_commands(context):
        if (command := group.get_command(context, name)) and not command.hidden:
            yield from commands(click.Context(command, context, name))


def options(context: click.Context) -> list[tuple[str, str]]:
    """Each option's spelling and help."""
    params = [param for param in context.command.params if isinstance(param, click.Option)]
    return [record for param in params if (record := param.get_help_record(context))]


def listing(rows: list[tuple[str, str]]) -> str:
    return "".join(f"- `{name}`: {' '.join(text.split())}\n" for name, text in rows)


def section(context: click.Context, common: list[tuple[str, str]]) -> Iterator[str]:
    """The paragraphs about one command."""
    yield f"## {context.command_path}\n"
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    yield f"`{usage}`: {context.command.get_short_help_str(limit=1000)}\n"
    if own := [row for row in options(context) if row not in common]:
        yield listing(own)
    if shared := [f"`{name.split()[0]}`" for name, text in options(context) if (name, text) in common]:
        yield f"Common options: {', '.join(shared)}.\n"


def render() -> str:
    """The whole page."""
    contexts = list(commands(click.Context(cli, info_name="ci")))
    rows = [row for context in contexts for row in options(context)]
    common: dict[str, tuple[str, str]] = {}
    for row in sorted(dict.fromkeys(rows), key=rows.count, reverse=True):
        if rows.count(row) >= COMMON:
            common.setdefault(row[0].split()[0], row)
    shared = sorted(common.values())
    sections = [paragraph for context in contexts for paragraph in section(context, shared)]
    return "\n".join([HEAD, "## Common options\n", listing(shared), *sections])


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8", newline="\n")

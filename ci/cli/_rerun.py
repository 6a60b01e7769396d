"""The options of the commands that rerun failures at the base."""

import click

base_option = click.option(
    "--base", metavar="REF", help="Rerun the failures that history does not settle where this work left REF."
)
base_python_option = click.option(
    "--base-python", metavar="EXE", help="The Python that holds a build of the base.  [default: `rerun.python`]"
)


def require_base(base: str | None, base_python: str | None) -> None:
    """Refuses what would silently rerun nothing."""
    if base is not None and not base.strip():
        raise click.UsageError("--base is empty; name a git revision, or leave the option out")
    if base_python and not base:
        raise click.UsageError("--base-python needs --base")

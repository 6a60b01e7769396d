"""The options of the commands that rerun failures at the base."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import click

F = TypeVar("F", bound=Callable[..., object])

base_option = click.option(
    "--base", metavar="REF", help="Rerun the failures that history does not settle where this work left REF."
)
base_python_option = click.option(
    "--base-python", metavar="EXE", help="The Python that holds a build of the base.  [default: `rerun.python`]"
)


def base_wheels_option(*, may_wait: bool) -> Callable[[F], F]:
    """A job may name a folder that a later step is to fill."""
    return click.option(
        "--base-wheels",
        type=click.Path(exists=not may_wait, file_okay=False, path_type=Path),
        metavar="DIR",
        envvar="XPU_CI_BASE_WHEELS",
        help="The wheels of the base, with its commit in commit.txt.  [default: build it with `rerun.setup`]",
    )


def require_base(base: str | None, base_python: str | None, base_wheels: Path | None) -> None:
    """Refuses what would silently rerun nothing."""
    if base is not None and not base.strip():
        raise click.UsageError("--base is empty; name a git revision, or leave the option out")
    if (base_python or base_wheels) and not base:
        raise click.UsageError(f"{'--base-python' if base_python else '--base-wheels'} needs --base")

"""The options and the ways of printing that several commands share."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec

from ci.text.safe import plain

F = TypeVar("F", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)

config_option = click.option(
    "--config", "config_path", type=PATH, metavar="FILE", help="The configuration.  [default: matrix/ci.yaml]"
)
platform_option = click.option("--platform", default="", help="The platform, for results that do not name theirs.")
suite_option = click.option("--suite", default="", help="The suite, for results that do not name theirs.")
python_option = click.option(
    "--python", metavar="EXE", help="The Python that runs the tests; it needs only pytest.  [default: this one]"
)
base_commit_option = click.option(
    "--base-commit",
    metavar="SHA",
    help="The commit that the change is based on.  [default: the merge base with the default branch]",
)
changed_option = click.option(
    "--changed-files", type=PATH, metavar="FILE", help="The change's paths, one a line, relative to the repository."
)
html_option = click.option("--html", type=PATH, metavar="FILE", help="Also write the HTML report, with each verdict.")


def state_option(*, required: bool = False) -> Callable[[F], F]:
    """`--state`."""
    return click.option(
        "--state", type=PATH, metavar="DIR", required=required, help="The state that `ci record` keeps."
    )


def format_option(*formats: str) -> Callable[[F], F]:
    """`--format`, passed as `style`. The first is the default."""
    choice = click.Choice(formats, case_sensitive=False)
    return click.option("--format", "style", type=choice, default=formats[0], show_default=True)


def print_json(value: object, *, indent: int = 2) -> None:
    """Prints data. With `indent=0` it takes one line. `##[` is escaped, as a runner obeys it anywhere in a line."""
    data = msgspec.json.format(msgspec.json.encode(value), indent=indent)
    click.echo(data.replace(b"##[", b"##\\u005b"), nl=False)
    click.echo()


def say(message: str) -> None:
    """Prints one line of progress or advice on standard error."""
    click.echo(plain(message), err=True)


def warn(messages: Iterable[str]) -> None:
    """Prints warnings on standard error."""
    for message in messages:
        say(f"warning: {message}")

"""The `ci` command. Each public module here is one subcommand, imported only when it is used."""

import errno
import importlib
import io
import os
import pkgutil
import sys
import tempfile
from typing import Any

import click

from ci import __version__
from ci.errors import Exit, InputError, naming
from ci.text.safe import plain


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name for module in pkgutil.iter_modules(__path__) if not module.name.startswith("_"))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = importlib.import_module(f"{__name__}.{cmd_name}").command
        return command


@click.group(cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="xpu-ci", message="%(prog)s %(version)s")
def cli() -> None:
    """Run PyTorch's tests on your own accelerators, and learn which failures a change caused.

    \b
    Exit codes: 0 may merge, 1 regression, 2 bad input, 3 undecided or incomplete.

    \b
    Example:
      ci check --platform cpu --base main
    """


class _Stream(io.FileIO):
    """A pipe or a file. When its reader has gone the command goes on, so that its exit code is still its verdict."""

    def write(self, data: Any) -> int:
        try:
            with naming("standard output"):
                return super().write(data)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            if error.errno not in (errno.EPIPE, errno.EINVAL):  # the latter on Windows
                raise
            return len(data)


def main() -> None:
    """Runs the command line, and turns every error into an exit code."""
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream and stream is getattr(sys, f"__{name}__") and not stream.isatty():
            raw = _Stream(stream.fileno(), "w", closefd=False)
            setattr(sys, name, stream := io.TextIOWrapper(io.BufferedWriter(raw), line_buffering=name == "stderr"))
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    try:
        code = cli(prog_name="ci", standalone_mode=False)
        sys.stdout.flush()
        sys.exit(code)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        sys.exit(Exit.BAD_INPUT)
    except click.ClickException as error:
        _refuse(error.format_message())
    except InputError as error:
        _refuse(str(error))
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EFBIG, errno.EDQUOT)
        where = error.filename or (full and f"a temporary file in {tempfile.gettempdir()}")
        _refuse(f"{where}: {error.strerror}" if where else str(error))
    except click.Abort:
        sys.exit(130)
    except Exception:  # Python's own exit code for this, 1, would read as a regression.
        sys.excepthook(*sys.exc_info())
        sys.exit(Exit.UNDECIDED)


def _refuse(message: str) -> None:
    click.echo(f"error: {plain(message)}", err=True)
    sys.exit(Exit.BAD_INPUT)

"""Runs the user's command that builds a checkout."""

import os
import re
import signal
from collections.abc import Mapping
from pathlib import Path

from ci.execute.child import Children, ending
from ci.execute.evidence import MAX_NOTE, excerpt, stored
from ci.execute.leftovers import scratch_folder
from ci.execute.stop import Stop

_ERROR = re.compile(r"error(?: \w+)?: (?!subprocess-exited)|CMake Error|undefined reference", re.IGNORECASE)


def set_up(
    command: str | list[str], folder: Path, env: Mapping[str, str], minutes: float, logs: Path | None = None
) -> str:
    """Runs `command` in `folder`, a text with `sh -e` or `cmd`. Returns why it failed, or an empty string.

    Its output is kept in the folder `logs`, and nothing that it started is left running. A signal to cancel is passed
    on to the caller.
    """
    stop = Stop()
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    with stop.on_signals(), scratch_folder() as scratch, Children(scratch, logs).new("setup") as child:
        child.start(_shell(command, child.folder) if isinstance(command, str) else command, folder, env)
        code = child.finish(minutes * 60, stop)
        said = _cause(excerpt(child.log))
    if stop.signal:
        signal.raise_signal(stop.signal)
    if code is None:
        return stop.reason() or f"the set-up command ran past {minutes:g} minutes"
    return (
        stored(": ".join([*["the set-up command failed"] * isinstance(command, str), ending(code), *said]), MAX_NOTE)
        if code
        else ""
    )


def _cause(output: str) -> list[str]:
    """The first error, as a build tool's last line only says that it stopped. Without one, the last line."""
    lines = [line.strip() for line in output.strip().splitlines()]
    return list(filter(_ERROR.search, lines))[:1] or lines[-1:]


def _shell(command: str, scratch: Path) -> list[str]:
    """On Windows the command goes through a file, as `cmd` reads quotes in its arguments by rules of its own."""
    if os.name != "nt":
        return ["sh", "-ec", command]
    script = scratch / "setup.cmd"
    lines = (f"{line}\nif %errorlevel% neq 0 exit /b %errorlevel%\n" for line in command.splitlines())
    script.write_text("@echo off\nchcp 65001 >nul\n" + "".join(lines), encoding="utf-8")
    return [os.environ.get("COMSPEC", "cmd.exe"), "/d", "/c", str(script)]

"""`results.json`, the record that `ci run` leaves in its output folder."""

from pathlib import Path

import msgspec
from msgspec.structs import replace

from ci.formats.versioned import decode_versioned, write_atomically
from ci.model import Run

RESULTS_FILE = "results.json"
VERSION = 1


class _Stored(msgspec.Struct):
    version: int
    run: Run


def decode_run(data: bytes, source: str) -> Run:
    """The run in a `results.json` that was read from `source`."""
    return replace(decode_versioned(data, source, _Stored, "results file", VERSION).run, source=source)


def write_run(run: Run, folder: Path) -> None:
    """Replaces the folder's results in one step."""
    write_atomically(folder / RESULTS_FILE, msgspec.json.encode(_Stored(VERSION, replace(run, source=""))))

"""The output folder of a run. Files in it that are not ours are left alone."""

import re
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ci.errors import InputError
from ci.formats.job import write_run
from ci.formats.junit_writer import write_junit
from ci.formats.versioned import write_atomically
from ci.model import Run

ENVIRONMENT_VERSION = 1

_OWN_LOG = re.compile(r"(?:pytest|ctest|model|probe)-[0-9a-f]{6}-\d{3,}\.log")


def prepare(out: Path, run: Run, *, resume: bool) -> Path:
    """Replaces earlier results with ones that say that the job did not end, and returns the folder for logs."""
    logs = out / "logs"
    try:
        logs.mkdir(parents=True, exist_ok=True)
        write(out, replace(run, gaps=("the job was killed before it could write its results; `--resume` goes on",)))
        for path in () if resume else logs.iterdir():
            if _OWN_LOG.fullmatch(path.name):
                path.unlink()
    except OSError as error:
        raise InputError(error.filename or out, f"cannot write the results here: {error.strerror}") from error
    return logs


def write(out: Path, run: Run) -> None:
    """`results.json` goes first: a cancelled job has only seconds."""
    write_run(run, out)
    about = {"version": ENVIRONMENT_VERSION, "runner": run.runner, **msgspec.structs.asdict(run.environment)}
    write_atomically(out / "environment.json", msgspec.json.format(msgspec.json.encode(about)) + b"\n")
    write_junit(run, out / "junit.xml")

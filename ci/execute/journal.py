"""`journal.jsonl`: each start and result as it happens, so that a job that was killed can go on."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from ci.errors import InputError, naming
from ci.formats.versioned import decode_versioned, write_atomically
from ci.model import Record, Result

JOURNAL_FILE = "journal.jsonl"
VERSION = 1


class JournalHeader(Record, frozen=True):
    """The first line. Results count only for the job, plan and commit that they came from."""

    version: int
    job: str = ""
    plan: str = ""
    commit: str = ""


class JournalLine(Record, frozen=True):
    """Each further line. A later result of a test replaces an earlier one."""

    started: str = ""
    result: Result | None = None


class Journal:
    """Starts the file afresh, with the results that are kept."""

    def __init__(self, folder: Path, header: JournalHeader, kept: Iterable[Result]) -> None:
        self._encoder = msgspec.json.Encoder()
        lines = self._encoder.encode_lines([header, *(JournalLine(result=result) for result in kept)])
        write_atomically(folder / JOURNAL_FILE, lines)
        self._stream = (folder / JOURNAL_FILE).open("ab")

    def add(self, line: JournalLine) -> None:
        with naming(self._stream.name):
            self._stream.write(self._encoder.encode(line) + b"\n")

    def flush(self) -> None:
        with naming(self._stream.name):
            self._stream.flush()

    def close(self) -> None:
        with naming(self._stream.name):
            self._stream.close()


def read_journal(folder: Path, wanted: JournalHeader) -> list[Result]:
    """The tests that really ran. A line that a crash tore is left out, and so its test runs again."""
    path = folder / JOURNAL_FILE
    if not path.exists():
        return []
    results: dict[str, Result] = {}
    decoder = msgspec.json.Decoder(JournalLine)
    with path.open("rb") as stream:
        header = decode_versioned(stream.readline(), path, JournalHeader, "journal", VERSION)
        for name in ("job", "plan", "commit"):
            if (found := getattr(header, name)) != getattr(wanted, name):
                raise InputError(path, f"it is of another {name} ({found or 'none'}); run without --resume", 1)
        for line in stream:
            try:
                result = decoder.decode(line).result
            except (msgspec.MsgspecError, UnicodeError, RecursionError):
                continue
            if result:
                results[result.test] = result
    return [result for result in results.values() if result.outcome != "not_run"]

"""Exit codes, and the error that becomes exit code 2."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import IntEnum
from os import PathLike


class Exit(IntEnum):
    """What the process tells a workflow."""

    OK = 0
    REGRESSION = 1
    BAD_INPUT = 2
    UNDECIDED = 3


class InputError(Exception):
    """Something that the user gave is wrong. Shown as one line: the file, the place and the cause."""

    def __init__(self, where: str | PathLike[str], cause: str, line: int | None = None) -> None:
        super().__init__(where, cause, line)
        self.where = str(where)
        self.cause = " ".join(cause.split())
        self.line = line

    def __str__(self) -> str:
        return f"{self.where}{'' if self.line is None else f':{self.line}'}: {self.cause}"


@contextmanager
def naming(path: str | PathLike[str]) -> Iterator[None]:
    """Has an `OSError` name `path`. That of a write to a full disk names no file."""
    try:
        yield
    except OSError as error:
        error.filename = str(path)
        raise

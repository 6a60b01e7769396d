"""What `ci blame` finds. `ci track` and `ci why` read it back."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

from ci.formats.versioned import read_versioned

VERSION = 1

CommitId = Annotated[str, Meta(pattern=r"\A[0-9a-f]{0,64}\Z")]
Repository = Literal["own", "upstream"]
Mark = Literal["good", "bad", "skip"]


class TestedCommit(Struct, frozen=True):
    """One commit that was tried."""

    repository: Repository
    commit: str
    mark: Mark
    note: str = ""


class Blame(Struct, frozen=True):
    """The search for the commit with which some tests of a cluster began to fail."""

    cluster: str
    platform: str
    suite: str
    cause: str = ""
    tests: int = 0  # how many began to fail between the same two records
    test: str = ""  # the one that was run
    recorded: float = 0.0  # when the newest run that showed the failure was recorded
    repository: Repository = "own"
    good: str = ""
    bad: str = ""
    commit: CommitId = ""  # the first bad one; empty unless it was proved
    subject: str = ""
    reason: str = ""  # the proof, or why there is none
    candidates: tuple[str, ...] = ()  # where commits had to be skipped: it is one of these
    steps: tuple[TestedCommit, ...] = ()


class Blames(Struct, frozen=True):
    """A stored format."""

    version: int
    blames: list[Blame]


def read_blames(paths: Iterable[Path]) -> list[Blame]:
    """What `ci blame --out` wrote to each file."""
    return [blame for path in paths for blame in read_versioned(path, Blames, "result of `ci blame`", VERSION).blames]

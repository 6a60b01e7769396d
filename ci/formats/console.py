"""Reads a console log or a job log."""

from collections.abc import Iterable
from typing import Protocol

from ci.model import Failure, Run


class Scan(Protocol):
    """Finds the failure that ended a job."""

    def feed(self, block: bytes) -> None: ...

    def failures(self) -> list[Failure]: ...


def parse_log(blocks: Iterable[bytes], source: str, scan: Scan) -> Run:
    """The run in a log."""
    for block in blocks:
        scan.feed(block)
    faults = scan.failures()
    return Run(source, fault=faults[0] if faults else None)

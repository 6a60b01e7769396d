"""The settings that say how a suite's processes are supervised, and what a healthy runner has."""

from typing import Annotated, Literal

from msgspec import Meta

from ci.formats.document import Section

Positive = Annotated[float, Meta(gt=0)]
PRELOAD = ("torch",)


class Supervision(Section, frozen=True, kw_only=True):
    """The keys of a suite that only `ci run` reads."""

    test_timeout: Positive = 600.0
    collect_timeout: Positive | None = None
    exit_timeout: Positive | None = None
    job_minutes: Positive = 330.0
    max_restarts: Annotated[int, Meta(ge=0)] = 100
    retries: Annotated[int, Meta(ge=0, le=20)] = 1
    max_retried: Annotated[int, Meta(ge=0)] = 200
    retry_minutes: Positive = 30.0
    devices_per_worker: Annotated[int, Meta(ge=1)] = 1
    preload: tuple[str, ...] = PRELOAD  # installed modules to import once, in a process that the others are forked from
    process_per: Literal["file", "test"] = "file"

    def __post_init__(self) -> None:
        for name in self.preload:
            if not all(map(str.isidentifier, name.split("."))):
                raise ValueError(f"`preload` takes names of modules, such as `torch`; found {name!r}")

    @property
    def collect_seconds(self) -> float:
        """The limit for starting pytest, and for importing one file."""
        return self.collect_timeout or max(self.test_timeout, 45.0)

    @property
    def exit_seconds(self) -> float:
        """The limit for a process to end after its last test."""
        return self.exit_timeout or min(max(self.test_timeout, 10.0), 30.0)


class Machine(Section, frozen=True, kw_only=True):
    """The keys of a platform that only `ci run` and `ci runner` read."""

    tools: tuple[str, ...] = ()
    min_devices: Annotated[int, Meta(ge=1)] = 1
    min_disk_gb: Annotated[float, Meta(ge=0)] = 1.0
    min_shm_mb: Annotated[float, Meta(ge=0)] = 32.0
    probe_timeout: Positive = 120.0

"""The settings that say how a suite's processes are supervised, and what a healthy runner has."""

from typing import Annotated

from msgspec import Meta

from ci.config.document import Section


class Supervision(Section, frozen=True, kw_only=True):
    """The keys of a suite that only `ci run` reads."""

    test_timeout: Annotated[float, Meta(gt=0)] = 600.0
    job_minutes: Annotated[float, Meta(gt=0)] = 330.0
    retries: Annotated[int, Meta(ge=0, le=20)] = 1


class Machine(Section, frozen=True, kw_only=True):
    """The keys of a platform that only `ci run` and `ci runner` read."""

    tools: tuple[str, ...] = ()

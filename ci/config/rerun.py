"""The `rerun` section of the configuration."""

from typing import Annotated

from msgspec import Meta

from ci.config.running import Positive
from ci.formats.document import FilePath, Section


class Rerun(Section, frozen=True, kw_only=True):
    """Says how failures are rerun at the base commit."""

    minutes: Positive = 15.0  # for all reruns of one command, without the set-up
    members: Annotated[int, Meta(ge=1)] = 5  # of a cluster, that can take the blame for all of it
    repeats: Annotated[int, Meta(ge=3, le=1000)] = 100  # the most runs on each side, for a flaky test
    setup: str = ""  # a shell command that builds a checkout, from its top
    setup_minutes: Positive = 60.0
    python: str = ""  # the Python that holds the base's build; relative to the top of the base's checkout
    share: tuple[FilePath, ...] = ()  # ignored files and folders that are not built from the repository

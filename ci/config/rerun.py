"""The `rerun` section of the configuration."""

from ci.config.document import Section


class Rerun(Section, frozen=True, kw_only=True):
    """Says how failures are rerun at the base commit."""

"""The `known` section of the configuration."""

from ci.config.document import Section


class KnownSources(Section, frozen=True, kw_only=True):
    """Says where known failures and skips come from."""

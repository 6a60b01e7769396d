"""The `github` section of the configuration."""

from ci.config.document import Section


class GitHub(Section, frozen=True, kw_only=True):
    """Says how the bot behaves."""

"""A rule that names a root cause, as the shipped pack and a user's `rules` write it."""

from ci.config.document import Section
from ci.model import Category


class Rule(Section, frozen=True, kw_only=True):
    """One kind of error message, and what it means."""

    id: str
    pattern: str
    category: Category
    lacks: str = ""

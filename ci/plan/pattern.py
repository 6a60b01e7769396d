"""Narrows a run on demand to the tests whose names match a pattern."""

from msgspec.structs import replace

from ci.config.schema import Config


def narrowed(config: Config, pattern: str) -> Config:
    """Gives each suite the pattern, as pytest's `-k` or ctest's `-R`, and one shard for each dtype group."""
    suites = {
        name: replace(suite, args=(*suite.args, "-R" if suite.ctest else "-k", pattern), shards=1, shard_minutes=None)
        for name, suite in config.suites.items()
    }
    return replace(config, suites=suites)

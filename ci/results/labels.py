"""Reads results, and settles which platform and suite each belongs to."""

import re
from collections.abc import Sequence

from msgspec.structs import replace

from ci.config.load import choose
from ci.config.schema import Config
from ci.model import Run

UNNAMED = "default"  # the platform or suite of a bare file, where nothing says which it is


def labelled(runs: Sequence[Run], config: Config, platform: str = "", suite: str = "") -> list[Run]:
    """`runs`, each with a platform and a suite: its own, the one given, or the only one that it can be."""
    if platform and config.platforms:
        choose("platform", platform, config.platforms, "--platform")
    if suite and config.suites:
        choose("suite", suite, config.suites, "--suite")
    platform = platform or _sole([run.platform for run in runs]) or _sole(list(config.platforms)) or UNNAMED
    candidates = config.suites_on(platform) if platform in config.platforms else list(config.suites)
    usual = _sole([run.suite for run in runs]) or _sole(candidates) or UNNAMED
    named = []
    for run in runs:
        own = run.suite or suite or _suite_in_name(run.source, candidates) or usual
        named.append(_without_prefix(replace(run, platform=run.platform or platform, suite=own), config))
    return named


def _sole(names: Sequence[str]) -> str:
    given = set(names) - {""}
    return given.pop() if len(given) == 1 else ""


def _suite_in_name(source: str, suites: Sequence[str]) -> str:
    """`op_ut_with_skip.test_nn.xml` belongs to the suite `op_ut`."""
    name = re.split(r"[/\\!]", source)[-1]
    return max((suite for suite in suites if re.match(re.escape(suite) + "[._-]", name)), key=len, default="")


def _without_prefix(run: Run, config: Config) -> Run:
    """Makes the ids of a bare report relative to the suite's root, as those of `ci run` are."""
    settings = config.suites.get(run.suite)
    if run.job or settings is None or not settings.id_prefix:
        return run
    return replace(run, results=[replace(result, test=settings.relative_id(result.test)) for result in run.results])

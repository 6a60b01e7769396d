"""The keys of `ci.yaml`. docs/configuration.md describes each."""

from typing import Annotated, Literal

from msgspec import Meta

from ci.config.document import Section
from ci.config.dtypes import OTHER, lacking
from ci.config.rule import Rule
from ci.config.running import Machine, Supervision


class Platform(Machine, frozen=True, kw_only=True):
    """One kind of runner."""

    runs_on: tuple[str, ...]
    os: Literal["linux", "windows"] = "linux"
    device: str = "cpu"
    lacks: tuple[str, ...] = ()
    env: dict[str, str] = {}
    args: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if not self.runs_on:
            raise ValueError("`runs-on` needs at least one label")


class Suite(Supervision, frozen=True, kw_only=True):
    """A set of tests. Once loaded, `root` is relative to the working directory, or absolute."""

    root: str = "."
    paths: tuple[str, ...] = ()
    pyargs: tuple[str, ...] = ()
    ctest: str = ""  # a build folder, relative to `root`
    platforms: tuple[str, ...] | None = None
    by_dtype: bool = True
    shards: Annotated[int, Meta(ge=1)] | None = None
    shard_minutes: Annotated[float, Meta(gt=0)] | None = None
    env: dict[str, str] = {}
    args: tuple[str, ...] = ()
    id_prefix: str = ""

    def __post_init__(self) -> None:
        if sum(map(bool, (self.paths, self.pyargs, self.ctest))) > 1:
            raise ValueError("give only one of `paths`, `pyargs` and `ctest`")
        if self.shards and self.shard_minutes:
            raise ValueError("give `shards` or `shard-minutes`, not both")


class Exclusion(Section, frozen=True, kw_only=True):
    """Combinations that get no job. A key that is left out matches everything."""

    platform: str = ""
    suite: str = ""
    dtype: str = ""

    def __post_init__(self) -> None:
        if not (self.platform or self.suite or self.dtype):
            raise ValueError("name a `platform`, a `suite` or a `dtype` group")


class Upstream(Section, frozen=True, kw_only=True):
    """Where upstream's code is. Once loaded, `root` is relative to the working directory, or absolute."""

    root: str = ""  # its checkout
    tests: str = "test"  # the folder of its tests, relative to `root`
    packages: tuple[str, ...] = ("torch", "torchgen", "functorch")


class Config(Section, frozen=True, kw_only=True):
    """The whole file, with what it includes."""

    version: Annotated[int, Meta(ge=1, le=1)] = 1
    include: tuple[str, ...] = ()  # empty once loaded
    platforms: dict[str, Platform] = {}
    dtypes: dict[str, tuple[str, ...]] = {}
    suites: dict[str, Suite] = {}
    exclude: tuple[Exclusion, ...] = ()
    upstream: Upstream = Upstream()
    rules: tuple[Rule, ...] = ()
    max_lost: str = "5%"
    new_flakes: Literal["block", "warn"] = "block"
    keep_runs: Annotated[int, Meta(ge=1, le=1000)] = 60

    @property
    def max_lost_share(self) -> float:
        """`max-lost` as a share of one."""
        return float(self.max_lost.removesuffix("%")) / 100

    def suites_on(self, platform: str) -> list[str]:
        """The suites that have at least one job on `platform`."""
        return [suite for suite in self.suites if self.groups(platform, suite)]

    def groups(self, platform: str, suite: str) -> list[str]:
        """The dtype groups of `suite` that get jobs on `platform`."""
        settings = self.suites[suite]
        if settings.platforms is not None and platform not in settings.platforms:
            return []
        lacks = lacking(self.platforms[platform].lacks)
        groups = [name for name, dtypes in self.dtypes.items() if settings.by_dtype and not lacks.issuperset(dtypes)]
        excluded = {
            rule.dtype for rule in self.exclude if rule.platform in ("", platform) and rule.suite in ("", suite)
        }
        return [group for group in (*groups, OTHER) if not excluded & {"", group}]

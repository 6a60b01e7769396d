"""The keys of `ci.yaml`. docs/reference/configuration.md describes each."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal

from msgspec import Meta

from ci.config.dtypes import OTHER, lacking
from ci.config.github import GitHub
from ci.config.known import KnownSources
from ci.config.models import check_arguments
from ci.config.rerun import Rerun
from ci.config.running import PRELOAD, Machine, Supervision
from ci.diagnose.rule import Rule
from ci.formats.document import FilePath, Internal, Section
from ci.model import file_of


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
        if not re.fullmatch(r"[\w:-]+", self.device.strip(), re.ASCII):
            raise ValueError(f"`{self.device}` is no device type; write it as PyTorch does, such as `xpu`")

    def declares_lack(self, capability: str) -> bool:
        """Whether `lacks` names the capability, or a dtype that needs it."""
        return capability in self.lacks or not lacking([capability]).isdisjoint(self.lacks)


class Suite(Supervision, frozen=True, kw_only=True):
    """A set of tests."""

    root: FilePath = ""  # once loaded, the configuration's own folder if not given
    paths: tuple[str, ...] = ()
    pyargs: tuple[str, ...] = ()
    ctest: str = ""  # a build folder, relative to `root`
    models: str = ""  # a script of PyTorch's model benchmarks, relative to `root`
    platforms: tuple[str, ...] | None = None
    by_dtype: bool = True
    shards: Annotated[int, Meta(ge=1)] | None = None
    shard_minutes: Annotated[float, Meta(gt=0)] | None = None
    env: dict[str, str] = {}
    args: tuple[str, ...] = ()
    id_prefix: str = ""

    def __post_init__(self) -> None:
        super().__post_init__()
        if not self.uses_pytest and self.preload not in ((), PRELOAD):
            raise ValueError(f"`preload` is for pytest, and this suite uses `{'ctest' if self.ctest else 'models'}`")
        if sum(map(bool, (self.paths, self.pyargs, self.ctest, self.models))) > 1:
            raise ValueError("give only one of `paths`, `pyargs`, `ctest` and `models`")
        if self.models:
            check_arguments(self.args)
        if self.shards and self.shard_minutes:
            raise ValueError("give `shards` or `shard-minutes`, not both")

    @property
    def uses_pytest(self) -> bool:
        """Whether pytest runs it."""
        return not (self.ctest or self.models)

    @property
    def has_files(self) -> bool:
        """Whether its ids start with paths below `root`."""
        return self.uses_pytest and not self.pyargs

    def variables(self, platform: Platform, name: str) -> dict[str, str]:
        """What its tests get besides the runner's variables. One hash seed gives a set the same order in every job."""
        own = {"XPU_CI_DEVICE": platform.device, **({"XPU_CI_PLATFORM": name} if name else {})}
        return {**own, "PYTHONHASHSEED": "0", **self.env, **platform.env}

    @staticmethod
    def needs_temp_dir(env: Mapping[str, str]) -> bool:
        """Whether the variables are those of upstream's distributed tests, whose ranks meet in an empty `TEMP_DIR`."""
        return "TEMP_DIR" not in env and {"BACKEND", "WORLD_SIZE"} <= env.keys()

    def relative_id(self, test: str) -> str:
        """An id as seen from `root`, given one from the folder above it from which `id-prefix` leads down."""
        prefix = self.id_prefix.strip("/") + "/"
        if not self.id_prefix or test.startswith(prefix):
            return test.removeprefix(prefix)
        above = test.startswith(("../", "/")) or "/" not in file_of(test)
        return test if above else "../" * prefix.count("/") + test


class Exclusion(Section, frozen=True, kw_only=True):
    """Combinations that get no job. A key that is left out matches everything."""

    platform: str = ""
    suite: str = ""
    dtype: str = ""

    def __post_init__(self) -> None:
        if not (self.platform or self.suite or self.dtype):
            raise ValueError("name a `platform`, a `suite` or a `dtype` group")


class Switch(Section, frozen=True, kw_only=True):
    """Turns platforms and suites on or off for a pull request. Every condition that is given must hold."""

    run: bool
    platforms: tuple[str, ...] = ()
    suites: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()  # it has any of these
    paths: tuple[str, ...] = ()  # any changed file matches one of these
    only_paths: tuple[str, ...] = ()  # every changed file does


class Upstream(Section, frozen=True, kw_only=True):
    """Where upstream's code is."""

    root: FilePath = ""  # its checkout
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
    switches: tuple[Switch, ...] = ()
    upstream: Upstream = Upstream()
    rules: tuple[Rule, ...] = ()
    known: KnownSources = KnownSources()
    rerun: Rerun = Rerun()
    github: GitHub = GitHub()
    max_lost: str = "5%"
    new_flakes: Literal["block", "warn"] = "block"
    only_selected: bool = False
    keep_runs: Annotated[int, Meta(ge=1, le=1000)] = 60
    files: Annotated[tuple[str, ...], Internal] = ()  # the file that was loaded, then those that it includes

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

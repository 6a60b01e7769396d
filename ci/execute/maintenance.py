"""Checks and cleans a runner outside any job."""

import contextlib
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from ci.config.schema import Config
from ci.execute import leftovers, setting
from ci.execute.child import PATIENCE, Children
from ci.execute.devices import Prober
from ci.execute.health import Health, HealthCheck, examine
from ci.execute.stop import Stop


class Leftover(Struct, frozen=True):
    """A process or folder of a job that no longer runs."""

    what: str
    gone: bool


def check_runner(config: Config, name: str, python: str) -> Health:
    """What a job on this platform checks first, and that the platform's suites have their test runner."""
    platform = config.platforms[name]
    suites = [config.suites[suite] for suite in config.suites_on(name)]
    if any(suite.ctest for suite in suites):
        platform = replace(platform, tools=tuple(dict.fromkeys((*platform.tools, "ctest"))))
    python = setting.find_python(python)
    needed = max((suite.devices_per_worker for suite in suites), default=1)
    with leftovers.scratch_folder() as scratch:
        prober = Prober(platform, python, scratch, setting.variables(platform, name), Children(scratch), Stop())
        health = examine(prober, [scratch.parent, Path.cwd()], None, needed, thorough=True)
    if not health.environment.python:
        return health
    found = HealthCheck("python", "ok", f"Python {health.environment.python} at {python}")
    if "pytest" not in health.environment.packages and (not suites or any(each.uses_pytest for each in suites)):
        found = HealthCheck("python", "sick", f"{python} has no pytest")
    return replace(health, findings=[found, *health.findings])


def clean_runner(*, dry_run: bool) -> list[Leftover]:
    """Ends the processes and deletes the scratch folders that jobs left when they were killed."""
    import psutil

    names = {}
    for process in leftovers.marked(leftovers.abandoned):
        names[process.pid] = f"process {process.pid}"
        with contextlib.suppress(psutil.Error, OSError):
            names[process.pid] += f" ({process.name()})"
    alive = set(names) if dry_run else {each.pid for each in leftovers.end_marked(leftovers.abandoned, PATIENCE)}
    return [
        *(Leftover(names.get(pid, f"process {pid}"), pid not in alive) for pid in sorted({*names, *alive})),
        *(Leftover(f"folder {each}", not dry_run and leftovers.remove(each)) for each in leftovers.abandoned_folders()),
    ]

"""Which files a run opens, and which tests are its own."""

import functools
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ci.config.schema import Suite
from ci.model import file_of
from ci.plan.model import Job, Plan
from ci.plan.route import Router

_AGAIN = "\x1f"  # pytest escapes control characters, so no id of its own holds this one


@dataclass(frozen=True)
class Selection:
    """A job's share of its suite, or a list of tests."""

    opens: Callable[[str], bool]
    takes: Callable[[str], bool]
    unplanned: Callable[[str], str | None]  # the dtype group of a test that no job takes
    listed: Sequence[str] | None = None  # the tests in running order, where they are known beforehand

    @functools.cached_property
    def repeats(self) -> dict[str, str]:
        """The listed ids that were made by `again`, each with its test."""
        return {each: each.partition(_AGAIN)[0] for each in self.listed or () if _AGAIN in each}


def again(test: str, turn: int) -> str:
    """An id to list, under which pytest runs `test` once more in the same process. Turn 0 is the test itself."""
    return f"{test}{_AGAIN}{turn}" if turn else test


def of_job(plan: Plan, job: Job) -> Selection:
    """The tests that the plan routes to `job`."""
    router = Router(plan, job.platform, job.suite)
    planned = {group.dtype for group in plan.groups if (group.platform, group.suite) == (job.platform, job.suite)}
    return Selection(
        opens=lambda file: router.opens(job, file),
        takes=lambda test: router.job_of(test) == job.id,
        unplanned=lambda test: None if (group := router.group_of(test)) in planned else group,
    )


def of_tests(tests: Sequence[str]) -> Selection:
    """Just these tests."""
    wanted, files = set(tests), set(map(file_of, tests))
    return Selection(files.__contains__, wanted.__contains__, lambda _: None, list(dict.fromkeys(tests)))


def as_ids(suite: Suite, files: frozenset[str] | None) -> frozenset[str] | None:
    """Paths as people write them, spelled as they are in test ids."""
    if files is None or suite.pyargs or suite.ctest:
        return files
    paths = (Path(suite.root, file.replace("\\", "/")) for file in files)
    return frozenset(Path(os.path.relpath(path, suite.root)).as_posix() for path in paths)


class Targets:
    """What pytest is asked to collect. A path that goes on with `::` is opened whole, and narrowed here."""

    def __init__(self, suite: Suite, only_files: frozenset[str] | None, listed: Sequence[str] | None) -> None:
        root = Path(suite.root)
        self.absent: list[str] = []
        self.files = None if listed is None else sorted(set(map(file_of, listed)))
        self._parts: dict[str, list[str]] = {}
        if suite.pyargs:
            self.args = ["--pyargs", *suite.pyargs]
            return
        paths = list(suite.paths or (".",))
        if only_files is not None:
            paths = [file for file in sorted(only_files) if (root / file).exists()]
            self.absent = sorted(only_files.difference(paths))
        if self.files is None:
            self._narrow(paths)
        else:
            paths = _reaching(root, [file_of(path) for path in paths], self.files)
        self.args = [f"./{path}" if path[:1] in "-@" else path for path in dict.fromkeys(map(file_of, paths))]

    def _narrow(self, paths: list[str]) -> None:
        whole = [Path(path) for path in paths if "::" not in path]
        for file, _, part in (path.partition("::") for path in paths if "::" in path):
            if not any(Path(file).is_relative_to(path) for path in whole):
                self._parts.setdefault(Path(file).as_posix(), []).append(part)

    def hold(self, test: str) -> bool:
        """Whether a test of a file that was opened belongs to the suite."""
        file, _, name = test.partition("::")
        parts = self._parts.get(file)
        return not parts or any(name == part or name.startswith((f"{part}::", f"{part}[")) for part in parts)


def _reaching(root: Path, paths: list[str], files: list[str]) -> list[str]:
    """The suite's paths where they lead to `files`, so that pytest finds the same settings; else the files."""
    present = [path for path in paths if (root / path).exists()]
    places = [(root / path).resolve() for path in present]
    outside = [file for file in files if not any((root / file).resolve().is_relative_to(place) for place in places)]
    return present + [file for file in outside if file.endswith(".py") and (root / file).is_file()]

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
    if files is None or not suite.has_files:
        return files
    paths = (Path(suite.root, file.replace("\\", "/")) for file in files)
    return frozenset(Path(os.path.relpath(path, suite.root)).as_posix() for path in paths)


class Targets:
    """What pytest is asked to collect. A path that goes on with `::` is opened whole, and narrowed here."""

    def __init__(self, suite: Suite, only_files: frozenset[str] | None, listed: Sequence[str] | None) -> None:
        root = Path(suite.root)
        self.absent: list[str] = []
        self.files: list[str] | None = None  # the suite's, where no process is needed to find them
        self._packages = suite.pyargs
        self._paths = list(suite.paths or (".",))
        self._parts: dict[str, list[str]] = {}
        self._searched = listed is not None and only_files is None and not suite.pyargs
        if listed is not None:
            files = dict.fromkeys(map(file_of, listed))
            self.files = [file for file in files if suite.pyargs or (root / file).is_file()]
        elif not suite.pyargs:
            if only_files is not None:
                self._paths = [file for file in sorted(only_files) if (root / file).exists()]
                self.absent = sorted(only_files.difference(self._paths))
            self._narrow(self._paths)
            files = dict.fromkeys(Path(os.path.relpath(root / file_of(path), root)).as_posix() for path in self._paths)
            self.files = list(files) if all((root / file).is_file() for file in files) else None

    def args(self, file: str) -> list[str]:
        """The arguments with which pytest opens one file, or with no file finds them all."""
        if self._packages:
            return ["--pyargs", *self._packages]
        paths = [file] if file else dict.fromkeys(map(file_of, self._paths))
        return [f"./{path}" if path[:1] in "-@" else path for path in paths]

    def route(self, file: str) -> list[str]:
        """The folders and the file that a search from the suite's paths goes through, where none was made."""
        starts = {Path(os.path.normpath(file_of(path))) for path in self._paths}
        chain = [Path(file), *Path(file).parents]
        end = next((at for at, path in enumerate(chain) if path in starts), 0)
        return list(map(str, chain[:end])) if self._searched and ".." not in Path(file).parts else []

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

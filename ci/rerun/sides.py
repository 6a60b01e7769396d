"""Runs tests of one suite in the work tree or in the base's checkout, and watches what they read."""

import dataclasses
import functools
import math
import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.change.files import kind_of
from ci.change.local import describe_change, in_repository
from ci.config.schema import Config, Suite
from ci.errors import InputError
from ci.execute.evidence import MAX_NOTE, stored
from ci.execute.job import run_job, run_tests
from ci.execute.options import Options
from ci.execute.stop import CANCELLED, Stop
from ci.execute.watch import Watch
from ci.known.load import load_known
from ci.model import Diagnosis, Environment, Failure, Run, file_of
from ci.plan.model import Plan
from ci.rerun.base import Base, NoBaseError
from ci.rerun.observe import Observer
from ci.rerun.order import lead_up
from ci.rerun.paths import PathMapper
from ci.rerun.suspects import Suspect
from ci.rerun.timings import Timings
from ci.results.suite import SuiteResults, results_of
from ci.triage.context import Context

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")


class Budget:
    """The time for reruns. It ends early once the command is cancelled."""

    def __init__(self, minutes: float, cancelled: Stop) -> None:
        self.stop = Stop(minutes, f"the time for reruns ran out (`rerun.minutes`: {minutes:g})", cancelled)

    def minutes_left(self) -> float:
        return self.stop.minutes_left()


class Side:
    """One tree, with the settings and the Python that belong to it."""

    def __init__(
        self,
        plan: Plan,
        key: tuple[str, str],
        options: Options,
        scratch: Path,
        budget: Budget,
        leak: Callable[[Sequence[Path]], str],
        observe: Callable[[Run], Observer],
    ) -> None:
        self.observe = observe
        self.watch = Watch(scratch / "watch")
        self.doubt = ""
        self.python_doubt = ""  # the same, by the Python sources alone
        self.timings = Timings()
        self._name, self._suite_name = key
        platform, self.suite = plan.platforms[self._name], plan.suites[self._suite_name]
        watching = self.watch.variables({**os.environ, **self.suite.env, **platform.env})
        self._platform = replace(platform, env={**platform.env, **watching})
        self._plan = replace(plan, platforms={**plan.platforms, self._name: self._platform})
        self._options = options
        self._budget = budget
        self._leak = leak

    def run(self, tests: Sequence[str], device: str, seconds: float = math.inf) -> Run:
        """Just these tests, in this order, each for at most `seconds`. The id of a file only imports it."""
        suite, options = self._limited(), dataclasses.replace(self._on(device), describe=False)
        suite = replace(suite, test_timeout=min(suite.test_timeout, seconds), collect_timeout=suite.collect_seconds)
        run = self._watched(lambda: run_tests(suite, self._platform, tests, None, options, platform_name=self._name))
        self.timings.learn(run)
        return run

    def run_in_order(self, job: Run, tests: Sequence[str], edited: Sequence[str], device: str) -> Run:
        """`tests` as part of their job. Of the tests that only this side has, all in the chosen files run."""
        files, chosen = lead_up(job, set(tests), edited)
        others = {result.test for result in job.results} - chosen - files
        return self.run_job(job, lambda test: test not in others, files, device)

    def run_job(self, job: Run, needed: Callable[[str], bool], files: frozenset[str] | None, device: str = "") -> Run:
        """This side's share of a job: the tests and the files that are `needed`, within `files` if given."""

        def skip(test: str, environment: Environment) -> str | None:
            return self._options.skip(test, environment) if needed(test) else "it is not needed"

        options = dataclasses.replace(self._on(device), only_files=files, skip=skip, hurry=True, describe=False)
        plan = replace(self._plan, suites={**self._plan.suites, self._suite_name: self._limited()})
        run = self._watched(lambda: run_job(plan, plan.job(job.job, job.source), None, options))
        if was_cancelled(run):
            self._budget.stop.request(CANCELLED)
        return run

    def _limited(self) -> Suite:
        return replace(self.suite, job_minutes=self._budget.minutes_left(), retries=0)

    def _on(self, device: str) -> Options:
        return dataclasses.replace(self._options, devices=device.split(",") if device else None)

    def _watched(self, execute: Callable[[], Run]) -> Run:
        try:
            run = execute()
        except InputError as error:
            return Run("", gaps=(error.cause,))
        read = self.watch.news()
        self.doubt = self.doubt or self._leak(read)
        if self.doubt and not self.python_doubt:
            self.python_doubt = self._leak([file for file in read if file.suffix == ".py"])
        if run.results and not self.watch.files and not self.suite.ctest:
            self.doubt = self.python_doubt = "its Python ignores PYTHONPATH, so what the reruns imported is not known"
        return run


class Sides:
    """The change and its base, for one suite on one platform."""

    def __init__(
        self,
        plan: Plan,
        context: Context,
        base: Base,
        options: Options,
        scratch: Path,
        budget: Budget,
    ) -> None:
        key, config = context.head.key, context.config
        self.commit = base.commit
        self.trees = base.trees
        self._base = base
        self._config = config
        self._rules = options.rules
        self._selects_more = _selects_more(config, base.config, *key)
        there = dataclasses.replace(options, python=base.python, skip=_skips_of_the_base(base, context))
        here = functools.partial(Observer, diagnose=options.rules.diagnose)
        then = functools.partial(Observer, diagnose=self._diagnose_base, edits=context.edits)
        self.head = Side(plan, key, options, scratch / "head", budget, base.trees.leak_into_work, here)
        self._at_base = functools.partial(Side, self._base_plan(plan, *key), key, there, budget=budget, observe=then)
        self._scratch = scratch
        self.base = self._at_base(scratch / "base", leak=base.trees.leak_into_base)

    def doubt(self, suspect: Suspect | None = None) -> str:
        """Why a failure or a loss at the base cannot excuse one of the change; empty if it can."""
        doubt = self._base.doubt or self.base.doubt or self.head.doubt
        if suspect and suspect.upstreams:
            doubt = self.base.python_doubt or self.head.python_doubt
        if suspect and not doubt:
            unread = (path for path in self._base.unskipping if self.trees.base / path not in self.base.watch.files)
            selects = self._selects_more or next((f"the change takes lines out of {path}" for path in unread), "")
            ran_on_main = suspect.experiment.expected in ("fails", "flakes")
            doubt = self.trees.not_found(suspect.failure.diagnosis.missing)
            doubt = doubt or (f"{selects}, so main may not run it" if selects and not ran_on_main else "")
        return stored(doubt.encode(errors="replace").decode(), MAX_NOTE)  # a file's name may not be Unicode

    @property
    def overwritten(self) -> str:
        """Why a pass with the change proves nothing, now that the base has been built; empty if it does."""
        return "" if self.trees.libraries is None else self.head.doubt

    def loads_a_build(self, files: Sequence[str], job: str) -> bool:
        """Whether importing these files, at a base that has no build, loads anything built from the change."""
        side = self._at_base(self._scratch / job, leak=dataclasses.replace(self.trees, libraries=()).leak_into_base)
        return bool(files) and bool(side.run(files, "").gaps or side.doubt)

    def base_results(self, run: Run) -> SuiteResults:
        """What a run at the base shows."""
        return results_of([run], self._diagnose_base)

    def _diagnose_base(self, failure: Failure) -> Diagnosis:
        """As if it had happened in the work tree."""
        texts = {name: getattr(failure, name) for name in ("text", "stdout", "stderr")}
        moved = {name: text.replace(str(self.trees.base), str(self.trees.work)) for name, text in texts.items()}
        return self._rules.diagnose(replace(failure, **moved))

    def edited_tests(self, job: Run) -> list[str]:
        """The test files of a job that the change edits, and those that it deletes."""
        edited = edited_files(self.head.suite, self.trees.work, self.trees.contents.changed)
        gone = {file for file in edited if not Path(self.head.suite.root, file).exists()}
        deleted = gone and gone & files_like_tests(self.base.suite)
        return [file for file in edited if file in job.collected or file in deleted]

    def reached_tests(self, job: Run) -> set[str]:
        """The test files of a job that may run changed code. Code outside the suite's root may be loaded in any way."""
        root, changed = Path(self.head.suite.root), self.trees.contents.changed
        paths = {file: in_repository(root / file, self.trees.work) or "" for file in job.collected}
        code = [path for path in changed if kind_of(path) != "docs"]
        if len(edited_files(self.head.suite, self.trees.work, code)) < len(code):
            return set(paths)
        reached = describe_change(code, self._config).reached(list(paths.values()))
        return {file for file, path in paths.items() if path in reached}

    def _base_plan(self, plan: Plan, platform_name: str, suite_name: str) -> Plan:
        own = self._base.config or Config()
        suite, mover = own.suites.get(suite_name) or plan.suites[suite_name], PathMapper([self.trees])
        inside = in_repository(suite.root, self.trees.work)
        suite = mover.suite(suite, Path(suite.root).absolute() if inside is None else self.trees.base / inside)
        if mover.lacks_build(suite):
            raise NoBaseError(f"the base has no build folder `{suite.ctest}` of its own; `rerun.setup` must make it")
        platform = mover.platform(own.platforms.get(platform_name) or plan.platforms[platform_name], suite, self.trees)
        return replace(
            plan, suites={**plan.suites, suite_name: suite}, platforms={**plan.platforms, platform_name: platform}
        )


def _skips_of_the_base(base: Base, context: Context) -> Callable[[str, Environment], str | None]:
    """The base skips what its own entries say, and not what the change adds to them."""
    key, known = context.head.key, context.facts.known
    if base.config:
        own = load_known(base.config, issues=())
        return lambda test, environment: own.skip(test, *key, environment)
    return lambda test, environment: "a known failure" if known.always_skips(test, *key, environment) else None


def was_cancelled(run: Run) -> bool:
    """Whether a signal ended a job, which then leaves its results and returns."""
    return any(text.startswith(CANCELLED) for text in (*run.gaps, *run.warnings))


def files_like_tests(suite: Suite) -> frozenset[str]:
    """The files under a suite's paths that are named like tests. Hidden folders and environments are left out."""
    root = Path(suite.root)
    found = {file_of(path) for path in suite.paths if (root / file_of(path)).is_file()}
    for path in suite.paths or (".",):
        for folder, inner, names in os.walk(root / path):
            inner[:] = [name for name in inner if name[0] != "." and not Path(folder, name, "pyvenv.cfg").exists()]
            found.update(os.path.relpath(Path(folder, name), root) for name in names if _TEST_FILE.fullmatch(name))
    return frozenset(Path(file).as_posix() for file in found)


def edited_files(suite: Suite, top: Path, changed: Sequence[str]) -> list[str]:
    """The changed files that lie under a suite's root, as paths from there."""
    root = Path(suite.root).resolve()
    return [(top / path).relative_to(root).as_posix() for path in changed if (top / path).is_relative_to(root)]


def _selects_more(config: Config, before: Config | None, platform: str, suite: str) -> str:
    def selection(each: Config) -> object:
        if suite not in each.suites or platform not in each.platforms:
            return None
        settings = each.suites[suite]
        return (
            settings.paths,
            settings.pyargs,
            each.groups(platform, suite),
            each.known.issues,
            len(each.known.skip_lists),
        )

    same = before is None or selection(before) == selection(config)
    return "" if same else f"the change alters which tests of {suite} run"

"""Runs one job of a plan, or a list of tests, and leaves the results in a folder."""

import contextlib
import dataclasses
import os
import signal
import time
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.config.schema import Platform, Suite
from ci.execute import output, setting
from ci.execute.child import Children
from ci.execute.ctest import CtestEngine
from ci.execute.devices import Prober, Worker, runner_name
from ci.execute.health import examine
from ci.execute.job_state import JobState
from ci.execute.journal import VERSION, Journal, JournalHeader, read_journal
from ci.execute.leftovers import scratch_folder, temp_variables
from ci.execute.models import ModelsEngine
from ci.execute.options import Options
from ci.execute.preload import Preloads
from ci.execute.progress import progress_for
from ci.execute.pytest_engine import PytestEngine
from ci.execute.selection import Selection, as_ids, of_job, of_tests
from ci.execute.stop import Stop
from ci.execute.supervisor import Supervisor
from ci.git.commands import checked_out_trees
from ci.github.site import own_run_url
from ci.model import Run
from ci.plan.model import Job, Plan

MAX_PATCHES = 1000  # commits that a job's set-up may have made on top of the planned one

__all__ = ["Options", "run_job", "run_tests"]


def run_job(plan: Plan, job: Job, out: Path | None, options: Options) -> Run:
    """Runs the tests that the plan gives to `job`. A signal to cancel ends it early, with a gap."""
    blank = Run(str(out or ""), platform=job.platform, suite=job.suite, job=job.id, plan=plan.digest())
    upstream = setting.upstream_commit(plan.upstream.root)
    execution = _Execution(plan.suites[job.suite], plan.platforms[job.platform], of_job(plan, job), options, upstream)
    trees = checked_out_trees(Path.cwd(), MAX_PATCHES) if out else [""]
    return execution.into(
        out, replace(blank, tree=trees[0], stale=bool(plan.tree and trees[0]) and plan.tree not in trees)
    )


def run_tests(
    suite: Suite,
    platform: Platform,
    tests: Sequence[str],
    out: Path | None,
    options: Options,
    *,
    platform_name: str = "",
) -> Run:
    """Runs just these tests, once each, on one worker. Those that do not exist get no result.

    Each file gets a process, which runs its tests in the listed order. Its exit is judged if `FILE + EXIT` is listed.
    Ids from `selection.again` repeat a test. A failure ends its file if it is a repeat's, or only repeats are left.
    The options that reorder, skip, isolate or resume do not apply. A signal to cancel is passed on to the caller.
    With no `out`, it leaves no files.
    """
    plain = Options(rules=options.rules)
    options = dataclasses.replace(options, skip=plain.skip, isolate=plain.isolate, resume=False)
    execution = _Execution(replace(suite, retries=0), platform, of_tests(tests), options, "")
    run = execution.into(out, Run(str(out or ""), platform=platform_name))
    if execution.stop.signal:
        signal.raise_signal(execution.stop.signal)
    return run


class _Execution:
    def __init__(self, suite: Suite, platform: Platform, selection: Selection, options: Options, upstream: str) -> None:
        setting.check_root(suite)
        if suite.process_per == "test":
            options = dataclasses.replace(options, isolate=lambda _: True)
        self._suite = suite
        self._platform = platform
        self._selection = selection
        python, files = setting.find_python(options.python), as_ids(suite, options.only_files)
        self._options = dataclasses.replace(options, python=python, only_files=files)
        self._upstream = os.environ.get("XPU_CI_UPSTREAM_COMMIT") or upstream
        self.stop = Stop(suite.job_minutes, f"the job reached its deadline (`job-minutes`: {suite.job_minutes:g})")

    def into(self, out: Path | None, blank: Run) -> Run:
        options, began = self._options, time.monotonic()
        blank = replace(blank, attempt=options.attempt, runner=runner_name(), started=time.time(), thorough=True)
        if (run_id := os.environ.get("GITHUB_RUN_ID", "")).isdecimal():
            blank = replace(blank, workflow_run=int(run_id), url=own_run_url())
        header = JournalHeader(VERSION, blank.job, blank.plan, setting.commit_of(self._suite.root) if blank.job else "")
        kept = read_journal(out, header) if out and options.resume else []
        with contextlib.ExitStack() as stack:
            stack.enter_context(self.stop.on_signals())
            logs = out and output.prepare(out, blank, resume=options.resume)
            children = Children(stack.enter_context(scratch_folder()), logs)
            journal = stack.enter_context(contextlib.closing(Journal(out or children.scratch, header, kept)))
            progress = stack.enter_context(
                contextlib.closing(progress_for(blank.job or "tests", shown=options.progress))
            )
            self._options = dataclasses.replace(options, preloads=options.preloads or stack.enter_context(Preloads()))
            state = JobState(self._selection, options, journal, progress, kept)
            temp = stack.enter_context(temp_variables(children.scratch))
            env = setting.variables(self._platform, blank.platform, self._suite, temp)
            self._execute(state, children, env, out or children.scratch)
            run = replace(
                blank,
                results=list(state.results.values()),
                environment=state.environment,
                seconds=round(time.monotonic() - began, 3),
                fault=state.fault,
                gaps=tuple(state.gaps),
                warnings=tuple(state.warnings),
                collected=state.collected,
                calls=state.calls.by_operators(state.results),
                unopened=tuple(sorted(state.unopened)),
            )
            if out:
                output.write(out, run)
        return run

    def _execute(self, state: JobState, children: Children, env: dict[str, str], out: Path) -> None:
        suite, options, stop = self._suite, self._options, self.stop
        prober = Prober(self._platform, options.python, Path(suite.root), env, children, stop)
        workers = self._workers(prober, state, [children.scratch.parent, out])
        if not workers:
            state.close(stop.reason())
            return
        kind = CtestEngine if suite.ctest else ModelsEngine if suite.models else PytestEngine
        engine = kind(suite, self._platform, options, state, children)
        supervisor = Supervisor(engine, workers, prober, suite, options, state)
        supervisor.run(stop)
        state.close(stop.reason())
        supervisor.retry(stop)

    def _workers(self, prober: Prober, state: JobState, folders: list[Path]) -> list[Worker]:
        """One for each healthy device, and none on a sick runner."""
        size, options = self._suite.devices_per_worker, self._options
        health = examine(
            prober, folders, options.devices, size, thorough=options.check_runner, describe=options.describe
        )
        if self.stop.reason():
            return []
        state.environment = replace(health.environment, upstream=self._upstream or health.environment.upstream)
        if fault := health.fault():
            state.gap(f"the runner is not fit to run tests: {'; '.join(health.problems('sick'))}", fault)
            return []
        for warning in health.problems("warning"):
            state.warn(warning)
        return prober.workers(health.devices if self._selection.listed is None else health.devices[:size], size)

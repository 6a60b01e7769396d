"""Plans, runs and judges one platform on this machine."""

import dataclasses
import os
import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ci.change.local import local_changes, repository
from ci.config.load import choose
from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.execute import setting
from ci.execute.local import run_jobs
from ci.execute.preload import Preloads
from ci.formats.job import RESULTS_FILE
from ci.git.commands import GitError
from ci.plan.model import Plan, write_plan
from ci.rerun.base import Origin, find_origin
from ci.rerun.run import RerunRequest, rerun
from ci.results.inputs import read_runs
from ci.select.planning import for_change, for_main
from ci.select.reach import Project
from ci.select.text import plan_notes
from ci.state.bases import lineage
from ci.state.planning import all_pairs, plan_jobs
from ci.text.words import count
from ci.triage.report import Report
from ci.triage.request import Judged, Request, triage
from ci.triage.selection import so_far

PLAN_FILE = "plan.json"


@dataclasses.dataclass(frozen=True, kw_only=True)
class Check:
    """What to check, and against what."""

    config: Config
    out: Path
    platform: str = ""
    suites: Sequence[str] = ()
    state: Path | None = None
    base: str | None = None  # the revision to rerun failures at
    base_python: str | None = None
    base_wheels: Path | None = None
    base_commit: str | None = None
    changed: Sequence[str] | None = None  # asked of git when not given
    python: str | None = None
    parallel: int | None = None
    show: Callable[[Judged], None] | None = None  # see `Request.show`


def check(request: Check, say: Callable[[str], None]) -> Report:
    """The report on the work tree as it is. `say` is told of progress."""
    config, where = request.config, Path(request.config.files[0])
    rules = Rules(config.rules)
    platform = choose("platform", request.platform, config.platforms, where) if request.platform else _local(config)
    pairs = all_pairs(config, [platform], [choose("suite", name, config.suites, where) for name in request.suites])
    if not pairs:
        raise InputError(where, f"no suite runs on {platform}")
    origin = None
    if request.base:
        ours = [request.out, *filter(None, [request.state, request.base_wheels])]
        origin = find_origin(request.base, config, request.changed, ours, fetch=False)
        request = dataclasses.replace(request, base_commit=request.base_commit or origin.commit)
    changed = _changed(request, origin) if request.changed is None else request.changed
    plan, notes = plan_jobs(config, where, pairs, request.state, request.base_commit)
    if changed and request.state:
        project = Project(
            top=repository(),
            config=config,
            python=request.python and setting.find_python(request.python),
            own=[request.out, request.state],
        )
        plan = for_change(plan, project, request.state, request.base_commit, request.changed)
    elif not (changed and origin):
        plan = for_main(plan)
    for line in plan_notes(plan):
        say(line)
    for note in notes:
        say(f"warning: {note}")
    known = Request(
        config=config, rules=rules, plan=plan, state=request.state, base_commit=request.base_commit, changed=changed
    )
    python = request.python or sys.executable
    with Preloads() as preloads:
        folders = _run(plan, platform, request, known, _shared(preloads, plan, platform, python), say)
        if origin:
            against = RerunRequest(
                origin=origin,
                plan=plan,
                request=known,
                python=python,
                base_python=request.base_python,
                base_wheels=request.base_wheels,
                preloads=preloads,
            )
            rerun(folders, against, say)
    return triage(
        read_runs(list(map(str, folders)), rules) if folders else [], dataclasses.replace(known, show=request.show)
    )


def _local(config: Config) -> str:
    """The only platform, or else the only one that any machine of this system can be."""
    system = "windows" if sys.platform == "win32" else "linux"
    fitting = [name for name, each in config.platforms.items() if (each.device, each.os) == ("cpu", system)]
    for names in list(config.platforms), fitting:
        if len(names) == 1:
            return names[0]
    raise InputError(
        config.files[0], f"say which platform this machine is with --platform: {', '.join(config.platforms)}"
    )


def _changed(request: Check, origin: Origin | None) -> Sequence[str] | None:
    if origin:
        return origin.changed
    commits = lineage(request.base_commit).commits
    try:
        return local_changes(commits[0], [request.out, *filter(None, [request.state])]) if commits else None
    except GitError:
        return None


def _shared(preloads: Preloads, plan: Plan, name: str, python: str) -> dict[str, str]:
    """The variables for the jobs. On a CPU they and the reruns import each suite's `preload` only once."""
    platform, env = plan.platforms[name], dict(os.environ)
    for suite in {job.suite for job in plan.jobs()} if platform.device == "cpu" else ():
        settings = plan.suites[suite]
        env |= preloads.share(setting.find_python(python), settings, setting.variables(platform, name, settings))
    return env


def _run(
    plan: Plan, platform: str, request: Check, known: Request, env: dict[str, str], say: Callable[[str], None]
) -> list[Path]:
    """Runs selected and long jobs first, and returns the folders that hold results."""
    write_plan(plan, request.out / PLAN_FILE)
    for stale in request.out.glob(f"*/{RESULTS_FILE}"):
        if stale.parent.name.startswith(f"{platform}."):
            stale.unlink()
    estimates, early = plan.estimates(), {job.id for job in plan.early().jobs()}
    jobs = sorted((job.id for job in plan.jobs()), key=lambda job: (job not in early, -estimates.get(job, 0)))
    # A job on a GPU takes all devices, and one that times models needs the machine to itself.
    timed = any(suite.models and "--performance" in suite.args for suite in plan.suites.values())
    shared = plan.platforms[platform].device == "cpu" and not timed
    parallel = request.parallel or ((os.cpu_count() or 1) if shared else 1)
    given = {
        "config": request.config.files[0],
        "state": request.state,
        "base-commit": request.base_commit,
        "python": request.python,
    }
    arguments = [f"--{name}={value}" for name, value in given.items() if value]
    say(f"running {count(len(jobs), 'job')} of {platform}, {min(parallel, len(jobs))} at a time")
    finished: list[str] = []

    def done(job: str) -> None:
        finished.append(job)
        say(f"[{len(finished)}/{len(jobs)}] {job} ended")
        if job in early and early <= {*finished} and len(finished) < len(jobs):
            folders = [str(request.out / each) for each in early if (request.out / each / RESULTS_FILE).exists()]
            report = triage(
                read_runs(folders, known.rules) if folders else [], dataclasses.replace(known, plan=plan.early())
            )
            say(so_far(report, len(jobs) - len(finished)).headline)

    run_jobs(request.out / PLAN_FILE, jobs, request.out, arguments, parallel, done, env)
    return [request.out / job for job in sorted(jobs) if (request.out / job / RESULTS_FILE).exists()]

"""Adds a run of main to the state."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.errors import InputError
from ci.git import commands as git
from ci.model import Run
from ci.plan.model import Plan
from ci.results.completeness import gaps_by_suite
from ci.results.labels import UNNAMED
from ci.results.suite import join_runs
from ci.state.calls import Score
from ci.state.folder import writing
from ci.state.model import History
from ci.state.update import add_run
from ci.text.words import count


def record(
    runs: Sequence[Run],
    folder: Path,
    commit: str,
    config: Config,
    rules: Rules,
    plan: Plan | None = None,
    score: Callable[[History, History], Score] = lambda before, _: before.score,
) -> list[str]:
    """Records labelled runs, all or none, and returns a line about each platform and suite.

    `score` judges the selection from a history before and after.
    """
    commit, plan = _commit_id(commit), plan and replace(plan, selected_only=False)
    if tested := git.other_commit_with(Path.cwd(), {run.tree for run in runs}, commit):
        raise InputError("--commit", f"these results tested {tested[:10]}, and not {commit[:10]}")
    for run in runs:
        for kind, name, names in ("platform", run.platform, config.platforms), ("suite", run.suite, config.suites):
            if name == UNNAMED and names and name not in names:
                raise InputError(run.source, f"say which {kind} this is with --{kind}: {', '.join(names)}")
    suites = [
        joined
        for joined in join_runs(runs, rules)
        if joined.statuses or joined.unnamed or any(run.job for run in joined.runs)
    ]
    if not suites:
        raise InputError(", ".join(run.source for run in runs[:3]) or "this run", "no test results to record")
    lines, histories, now, holes = [], [], time.time(), gaps_by_suite(suites, config, plan)
    with writing(folder) as state:
        for joined in suites:
            gaps = holes[joined.key]
            history = state.history(joined.platform, joined.suite)
            grown = add_run(history, joined, commit=commit, now=now, whole=not gaps, keep=config.keep_runs)
            histories.append(replace(grown, score=score(history, grown)))
            tests = count(joined.totals().tests, "test")
            line = f"{joined.platform}/{joined.suite}: recorded {tests} at {commit[:10]}"
            lines.append(f"{line}, as incomplete: {gaps[0].reason}" if gaps else line)
        state.save(histories)
    return lines


def _commit_id(written: str) -> str:
    """An id is taken as it is, since the machine that records may have no checkout. A name is looked up."""
    if re.fullmatch(r"[0-9a-fA-F]{1,64}", written.strip()):
        return written.strip().lower()
    repo = git.top_level(Path.cwd())
    if repo is None:
        raise InputError("--commit", f"`{written}` is not a commit id, and this is not a git checkout")
    return git.commit_of(repo, written)

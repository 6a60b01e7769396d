"""Loads the base of a change: from results of its own, or from the state."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ci.change.local import Reader, commit_reader, describe_change, repository
from ci.config.schema import Config
from ci.diagnose.engine import Rules
from ci.git import commands as git
from ci.results.base import Base, base_of
from ci.results.completeness import is_whole
from ci.results.inputs import read_runs
from ci.results.labels import UNNAMED, labelled
from ci.results.model import Gap
from ci.results.suite import join_runs
from ci.state.folder import DamagedStateError, State
from ci.state.recorded import base_in

Key = tuple[str, str]  # platform and suite


@dataclass
class Bases:
    """The bases that were found, and why the others were not."""

    found: dict[Key, Base] = field(default_factory=dict)
    absent: dict[Key, str] = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)


class Lineage(NamedTuple):
    """The base commit and what came before it. None, outside git, means that the newest run is the base."""

    commits: list[str] | None
    problem: str = ""


def lineage(base_commit: str | None) -> Lineage:
    """From the commit that was named, or else from the merge base with the default branch."""
    repo = git.top_level(Path.cwd())
    named = [base_commit.strip().lower()] if base_commit else []
    if repo is None:
        return Lineage(named or None)
    try:
        return Lineage(git.ancestors(repo, base_commit or git.merge_base(repo, git.default_branch(repo))))
    except git.GitError as error:
        return Lineage(named, error.cause)


def base_reader(base_commit: str | None) -> Reader | None:
    """Reads the base's files from git, where it has them."""
    commits, problem = lineage(base_commit)
    top = git.top_level(Path.cwd())
    return commit_reader(top, commits[0]) if top and commits and not problem else None


def bases_from_results(sources: Sequence[str], keys: Sequence[Key], config: Config, rules: Rules) -> Bases:
    """Bare files of the base are taken to be of the same platform and suite as the change's, where that is one."""
    platforms, suites = ({key[part] for key in keys} - {UNNAMED} for part in (0, 1))
    platform = platforms.pop() if len(platforms) == 1 and platforms <= (config.platforms.keys() or platforms) else ""
    suite = suites.pop() if len(suites) == 1 and suites <= (config.suites.keys() or suites) else ""
    bases = Bases(absent={key: f"the base has no results for {'/'.join(key)}" for key in keys})
    found = join_runs(labelled(read_runs(sources, rules), config, platform, suite), rules)
    for joined in found:
        key = joined.platform, joined.suite
        if len(found) == 1 and list(keys) == [(UNNAMED, UNNAMED)]:
            key = keys[0]
        bases.found[key] = base_of(joined, whole=is_whole(joined, config))
        for run in joined.runs:
            problems = [f"the base is incomplete: {run.job or run.source}: {gap}" for gap in run.gaps]
            if run.job:
                bases.warnings += problems
            else:  # a report that is broken hides what the change has lost
                bases.gaps += [Gap(problem, *key) for problem in problems]
        if not joined.statuses and not joined.unnamed and not joined.faults and not bases.gaps:
            bases.gaps.append(Gap(f"the base holds no results: {joined.runs[0].source}", *key))
    return bases


def bases_from_state(folder: Path, keys: Iterable[Key], base_commit: str | None) -> Bases:
    """A damaged state is reported, and gives no base."""
    bases = Bases()
    commits, problem = lineage(base_commit)
    for key in keys:
        try:
            state = State(folder)
            history = state.history(*key)
        except DamagedStateError as error:
            bases.absent[key] = "the state is damaged, so there is no base"
            bases.warnings.append(str(error))
            continue
        if base := base_in(history, commits):
            base.stale = base.stale and not (commits and _only_docs_differ(base.commit, commits[0]))
            bases.found[key] = base
            continue
        if not history.runs:
            recorded = ", ".join("/".join(each) for each in state.pairs()) or "nothing"
            bases.absent[key] = f"no run of {'/'.join(key)} is recorded (the state holds {recorded})"
        elif commits:
            bases.absent[key] = f"no run is recorded at or before {commits[0][:10]}" + f" ({problem})" * bool(problem)
        else:
            bases.absent[key] = f"no base was found: {problem or 'no recorded run holds a result'}"
        bases.warnings.append(bases.absent[key])
    return bases


def _only_docs_differ(recorded: str, base: str) -> bool:
    """A record stands for the commits after it that can reach no test."""
    try:
        changed = git.changed_between(repository(), recorded, base)
    except git.GitError:
        return False
    return not changed or describe_change(changed, Config()).reaches_no_test

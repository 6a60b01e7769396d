"""Plans a change's run, with the tests that it can reach first."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from ci.change.local import in_repository, repository
from ci.git.commands import GitError, git
from ci.model import file_of
from ci.plan.model import Group, Plan, Selection
from ci.plan.pack import File
from ci.plan.planner import MAX_JOBS, Durations, recorded_files
from ci.plan.route import unit_of
from ci.select.choose import Chooser, selection_for
from ci.select.reach import Project, Reach
from ci.select.split import split
from ci.state.bases import Key, lineage
from ci.state.durations import durations
from ci.state.folder import DamagedStateError, State
from ci.state.model import History

MAX_REASONS = 10

_REGISTERS = "REGISTER_[A-Z0-9_]*DISPATCH|TORCH_IMPL_FUNC|TORCH_LIBRARY|at::native|NativeFunctions::"


class Selected(NamedTuple):
    """What is selected of one suite on one platform."""

    selection: Selection
    history: History
    measured: Durations | None
    tests: set[str]  # of those that are measured; a class whose tests may depend on each other is selected whole


def select(project: Project, reach: Reach, base: str, state: Path, pairs: Sequence[Key] | None) -> Iterator[Selected]:
    """The selection for each of `pairs`, or for all that is recorded. A damaged state selects everything."""
    try:
        pairs = State(state).pairs() if pairs is None else pairs
    except DamagedStateError:
        pairs = pairs or [("", "")]
    for pair in pairs:
        try:
            history = State(state).history(*pair)
        except DamagedStateError as error:
            yield selected_of(project, Reach(everything=[str(error)]), History(*pair))
            continue
        yield selected_of(project, up_to_date(project, reach, base, history), history)


def up_to_date(project: Project, reach: Reach, base: str, history: History) -> Reach:
    """`reach`, and what has changed between the history's records and the commit `base`."""
    commits = [run.commit for run in history.runs[-1:]] + [history.calls.commit] * bool(reach.operators)
    for commit in filter(None, dict.fromkeys(commits)):
        reach = project.brought_up_to_date(reach, commit, base)
    return reach


def selected_of(project: Project, reach: Reach, history: History) -> Selected:
    """The tests of a history that `reach` selects."""
    suite = project.config.suites.get(history.suite)
    if suite and not suite.uses_pytest:
        runner = "ctest's programs" if suite.ctest else "models"
        reach = Reach(everything=[f"what {runner} call is not recorded"])
    elif not suite and reach.files:
        reach = Reach(everything=["the suite is not configured, so the folder of its files is not known"])
    root = in_repository(suite.root, project.top) if suite and not suite.pyargs else None
    selection = selection_for(reach, history, root, project.tree.files if reach.helper else ())
    measured = durations(history)
    seconds = measured.tests if measured else {}
    units = {unit_of(test) for test in Chooser(selection, history).chosen() if test in seconds}
    tests = {test for test in seconds if unit_of(test) in units}
    selection = replace(
        selection,
        everything=selection.everything[:MAX_REASONS],
        selected=len(tests),
        recorded=len(seconds),
        share=round(sum(seconds[test] for test in sorted(tests)) / sum(seconds.values()), 4) if seconds else 1.0,
    )
    return Selected(selection, history, measured, tests)


def for_main(plan: Plan) -> Plan:
    """`plan`, recording the operators that each test calls if the repository implements any in C++."""
    sources = [f"*.{suffix}" for suffix in ("cpp", "cc", "cxx", "cu", "hip", "sycl", "mm")]
    try:
        git(repository(), "grep", "--quiet", "-E", _REGISTERS, "--", *sources)
    except GitError:  # Also for no match.
        return plan
    return replace(plan, record_operators=True)


def for_change(
    plan: Plan, project: Project, state: Path, base_commit: str | None, listed: Sequence[str] | None
) -> Plan:
    """`plan`, with shards of their own for the tests that the work tree's change can reach."""
    commits, problem = lineage(base_commit)
    base = commits[0] if commits else ""
    reach = (
        project.since(base, listed)
        if base
        else Reach(everything=[f"the base is not known: {problem or 'this is no git checkout'}"])
    )
    pairs = list(dict.fromkeys((group.platform, group.suite) for group in plan.groups))
    spare = (MAX_JOBS - sum(group.shards for group in plan.groups)) // (len(plan.groups) or 1)
    groups: list[Group] = []
    selections = []
    for pair, found in zip(pairs, select(project, reach, base, state, pairs), strict=True):
        selections.append(found.selection)
        own = [group for group in plan.groups if (group.platform, group.suite) == pair]
        groups += _split_groups(own, found, project, spare)
    return replace(plan, groups=tuple(groups), selections=tuple(selections), selected_only=project.config.only_selected)


def _split_groups(groups: list[Group], found: Selected, project: Project, spare: int) -> Iterator[Group]:
    selection, measured = found.selection, found.measured
    if selection.everything or not measured:
        yield from groups
        return

    def side(is_selected: bool) -> dict[str, list[File]]:
        tests = {test: seconds for test, seconds in measured.tests.items() if (test in found.tests) == is_selected}
        return recorded_files(project.config, selection.suite, measured._replace(tests=tests))

    early, late = side(True), side(False)
    recorded = sorted(set(map(file_of, measured.tests)))
    for group in groups:
        first = {file.name: file for file in early.get(group.dtype, ()) if file.tests}
        rest = {file.name: file for file in late.get(group.dtype, ()) if file.tests}
        # A selected file may have gained tests of any dtype. Every other file needs an owner too.
        for name in [*selection.files, *recorded]:
            if name not in first and name not in rest:
                (first if name in selection.files else rest)[name] = File(name, [], measured.imports.get(name, 0.0))
        # With no shard of selected tests, a file that the record lacks would have none.
        can_split = group.files and (first or found.history.runs[-1].whole)
        yield split(group, list(first.values()), list(rest.values()), spare) if can_split else group

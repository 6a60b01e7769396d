"""What the differences between two revisions can reach: operators, Python test files, or everything."""

import dataclasses
import posixpath
import re
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ci.change.files import kind_of
from ci.change.imports import ImportGraph
from ci.change.local import describe_change, in_repository, local_changes
from ci.config.schema import Config
from ci.git.commands import GitError, changed_between, default_branch, is_shallow, merge_base
from ci.git.tree import Tree, at_revision, work_tree
from ci.select.graph import Chain
from ci.select.native import can_trace, trace
from ci.select.registry import YAML_NAME, Entry, read_entries
from ci.text.words import some

_FIND_TORCHGEN = "import importlib.util as u; s = u.find_spec('torchgen'); print(s.origin if s else '')"
_IN_SOURCE, _IN_WHEEL = f"aten/src/ATen/native/{YAML_NAME}", f"packaged/ATen/native/{YAML_NAME}"


@dataclasses.dataclass(kw_only=True)
class Reach:
    """What a change can reach."""

    everything: list[str] = dataclasses.field(default_factory=list)  # why it cannot be narrowed down
    operators: dict[str, Chain] = dataclasses.field(default_factory=dict)
    files: dict[str, str] = dataclasses.field(default_factory=dict)  # the repository's test files, each with the reason
    helper: str = ""  # a changed Python file that tests outside the repository may load too
    skip_list: str = ""  # a changed file that may let skipped tests run


@dataclasses.dataclass(frozen=True, kw_only=True)
class Project:
    """The repository, and what is known of its upstream."""

    top: Path
    config: Config
    python: str | None = None  # the one that has PyTorch
    own: Sequence[Path] = ()  # the command's own files and folders, which are no part of the change
    _between: dict[tuple[str, str], Reach] = dataclasses.field(default_factory=dict)

    @cached_property
    def tree(self) -> Tree:
        """The work tree."""
        return work_tree(self.top)

    @cached_property
    def _own(self) -> set[Path]:
        return {path.resolve() for path in self.own}

    @cached_property
    def upstream(self) -> list[Entry]:
        """The operators of upstream's checkout and of the installed PyTorch, which may be newer than xpu-ci."""
        paths = [Path(self.config.upstream.root, _IN_SOURCE)] if self.config.upstream.root else []
        command = [self.python or sys.executable, "-c", _FIND_TORCHGEN]
        found = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False).stdout
        paths += [Path(found.strip()).parent / _IN_WHEEL] if found.strip() else []
        return [entry for path in paths if path.is_file() for entry in read_entries(path.read_bytes()) or ()]

    def since(self, commit: str, listed: Sequence[str] | None = None) -> Reach:
        """What the work tree's changes since `commit` reach. `listed` are the files that the caller says it changed."""
        try:
            base = at_revision(self.top, commit)
            changed = [path for path in local_changes(commit, self.own) if self.top / path not in self._own]
        except GitError as error:
            return Reach(everything=[f"the change is not known: {error.cause}"])
        if absent := sorted(set(listed or ()) - set(changed)):
            return Reach(everything=[f"{absent[0]} is listed as changed, and this checkout does not show how"])
        return self.reach(changed, base, self.tree)

    def since_leaving(self, revision: str | None) -> tuple[str, Reach]:
        """The commit at which this work left `revision` or the default branch, and what has been reached since."""
        try:
            commit = merge_base(self.top, revision or default_branch(self.top))
        except GitError as error:
            if not is_shallow(self.top):
                raise
            return "", Reach(everything=[f"the change is not known: {error.cause}"])
        return commit, self.since(commit)

    def brought_up_to_date(self, reach: Reach, recorded: str, base: str) -> Reach:
        """Adds what main has changed between the `recorded` commit and `base`, where the record may be out of date."""
        if base.startswith(recorded) or reach.everything:
            return reach
        if (recorded, base) not in self._between:
            try:
                old = at_revision(self.top, recorded)
                changed = changed_between(self.top, old.commit, base)
                paths = [path for path in changed if can_trace(path) or path.endswith(".py")]
                found = self.reach([path for path in paths if kind_of(path) != "setup"], old, self.tree)
            except GitError as error:
                found = Reach(everything=[f"the changes since then are not known: {error.cause}"])
            self._between[recorded, base] = found
        since, label = self._between[recorded, base], f"on main since the record at {recorded[:10]}"
        operators = {name: (label, *chain) for name, chain in since.operators.items()} if reach.operators else {}
        return Reach(
            everything=[f"{label}, {why}" for why in since.everything],
            operators=operators | reach.operators,
            files={file: f"{label}, {why}" for file, why in since.files.items()} | reach.files,
            helper=reach.helper or since.helper,
            skip_list=reach.skip_list or since.skip_list,
        )

    def reach(self, changed: Sequence[str], base: Tree, head: Tree) -> Reach:
        """What the files that differ between `base` and `head` reach."""
        reach = Reach()
        settings = {in_repository(file, self.top) for file in self.config.files}
        python, docs = [], []
        for path in changed:
            kind = "setup" if path in settings else "native" if can_trace(path) else kind_of(path)
            if kind in ("test", "python"):
                python.append(path)
            elif kind == "selection":
                reach.skip_list = path
                python += [path] if path.endswith(".py") else []
            elif kind == "docs":
                docs.append(path)
            elif not can_trace(path):
                what = "part of the build or the set-up" if kind == "setup" else "not traced, and any test may use it"
                reach.everything.append(f"{path} is {what}")
        if docs and not describe_change(docs, self.config).reaches_no_test:
            reach.everything.append(f"code may read {some(docs)}")
        if python:
            _follow_imports(python, head, reach)
        if native := set(filter(can_trace, changed)):
            devices = {platform.device for platform in self.config.platforms.values()}
            reach.operators, untraced = trace(native, base, head, self.upstream, devices)
            reach.everything += untraced
        return reach


def _follow_imports(changed: list[str], head: Tree, reach: Reach) -> None:
    """Adds the test files that are changed or may import a changed file."""
    graph = ImportGraph(head.files | set(changed), lambda path: head.read(path) if path in head.files else b"")
    tests = sorted({path for path in head.files if kind_of(path) == "test"})
    reach.files = {path: "it is changed" for path in changed if path in tests}
    # Parsing every test file takes seconds, and most changes edit only those that no code names as a module.
    changed = [path for path in changed if path not in tests or _is_named(path, head)]
    loads = {test: graph.may_load(test) for test in tests if changed}
    for path in changed:
        importers = [test for test, loaded in loads.items() if loaded and path in loaded and test != path]
        for test in importers:
            reach.files.setdefault(test, f"it imports {path}")
        if kind_of(path) == "python" and path not in loads:
            reach.helper = reach.helper or path
            if not importers and posixpath.basename(path) != "conftest.py":
                reach.everything.append(f"{path} is imported by no test, so the build or a test's script may run it")
        if importers or kind_of(path) == "python":
            for test in (test for test, loaded in loads.items() if loaded is None):
                reach.files.setdefault(test, f"its imports cannot be read from its source, and {path} is changed")


def _is_named(path: str, head: Tree) -> bool:
    module = re.compile(re.escape(posixpath.basename(path).removesuffix(".py").encode()) + rb"\b(?!\.py\b)")
    return any(module.search(head.read(each) or b"") for each in head.files if each.endswith(".py") and each != path)

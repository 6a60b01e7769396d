"""What the differences between two revisions can reach: operators, Python test files, or everything."""

import dataclasses
import posixpath
import subprocess
import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ci.change.files import kind_of
from ci.change.imports import ImportGraph
from ci.change.local import in_repository, local_changes
from ci.config.schema import Config
from ci.git.commands import GitError, is_shallow, merge_base
from ci.git.tree import Tree, at_revision, work_tree
from ci.select.graph import Chain
from ci.select.native import can_trace, trace
from ci.select.registry import YAML_NAME, Entry, read_entries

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

    @cached_property
    def upstream(self) -> list[Entry]:
        """The operators of upstream's checkout and of the installed PyTorch, which may be newer than xpu-ci."""
        paths = [Path(self.config.upstream.root, _IN_SOURCE)] if self.config.upstream.root else []
        command = [self.python or sys.executable, "-c", _FIND_TORCHGEN]
        found = subprocess.run(command, capture_output=True, encoding="utf-8", errors="replace", check=False).stdout
        paths += [Path(found.strip()).parent / _IN_WHEEL] if found.strip() else []
        return [entry for path in paths if path.is_file() for entry in read_entries(path.read_bytes()) or ()]

    def since(self, revision: str, leaving_out: Sequence[Path] = ()) -> Reach:
        """What the work tree's changes since it left `revision` reach. With too little history, that is everything."""
        try:
            base = merge_base(self.top, revision)
        except GitError as error:
            if not is_shallow(self.top):
                raise
            return Reach(everything=[f"the change is not known: {error.cause}"])
        return self.reach(local_changes(base, leaving_out), at_revision(self.top, base), work_tree(self.top))

    def reach(self, changed: Sequence[str], base: Tree, head: Tree, test_files: Sequence[str] = ()) -> Reach:
        """What the files that differ between `base` and `head` reach. `test_files` are those not named as such."""
        reach = Reach()
        settings = {in_repository(file, self.top) for file in self.config.files}
        python = []
        for path in changed:
            kind = "setup" if path in settings else "native" if can_trace(path) else kind_of(path)
            if kind in ("test", "python"):
                python.append(path)
            elif kind == "selection":
                reach.skip_list = path
                python += [path] if path.endswith(".py") else []
            elif kind != "docs" and not can_trace(path):
                what = "part of the build or the set-up" if kind == "setup" else "not traced, and any test may use it"
                reach.everything.append(f"{path} is {what}")
        if python:
            _follow_imports(python, head, test_files, reach)
        if native := set(filter(can_trace, changed)):
            devices = {platform.device for platform in self.config.platforms.values()}
            reach.operators, untraced = trace(native, base, head, self.upstream, devices)
            reach.everything += untraced
        return reach


def _follow_imports(changed: list[str], head: Tree, more: Sequence[str], reach: Reach) -> None:
    """Adds the test files that are changed or may import a changed file."""
    graph = ImportGraph(head.files | set(changed), lambda path: head.read(path) if path in head.files else b"")
    tests = sorted({path for path in head.files if kind_of(path) == "test"} | (head.files & set(more)))
    loads = {test: graph.may_load(test) for test in tests}
    reach.files = {path: "the change edits it" for path in changed if path in loads}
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

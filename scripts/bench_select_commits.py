"""Traces the last commits of a backend's repository, such as intel/torch-xpu-ops, as `ci select` would.

Usage: bench_select_commits.py REPO [COUNT]

It works in a clone of its own, and prints a line for each commit and then the figures.
"""

import math
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

from ci.change.files import kind_of
from ci.config.schema import Config
from ci.git.commands import changed_since, git
from ci.git.tree import at_revision, work_tree
from ci.select.reach import Project


def main(repo: str, count: str = "200") -> None:
    sizes: dict[str, list[float]] = {"all commits": [], "commits that change C++": []}
    slowest = 0.0
    with tempfile.TemporaryDirectory() as folder:
        clone = Path(folder)
        git(Path.cwd(), "clone", "--quiet", "--shared", repo, folder)
        os.chdir(clone)
        project = Project(top=clone, config=Config())
        for commit in git(clone, "rev-list", "--first-parent", f"--max-count={count}", "HEAD").decode().split():
            git(clone, "checkout", "--quiet", "--force", commit)
            started = time.process_time()
            changed = changed_since(clone, f"{commit}~1")
            reach = project.reach(changed, at_revision(clone, f"{commit}~1"), work_tree(clone))
            slowest = max(slowest, time.process_time() - started)
            native = any(kind_of(path) == "native" for path in changed)
            for name in list(sizes)[: 1 + native]:
                sizes[name].append(math.inf if reach.everything else len(reach.operators))
            print(commit[:9], "C++" if native else "   ", len(reach.operators), *reach.everything[:1], flush=True)
    for name, each in sizes.items():
        median = statistics.median(each or [0])
        print(f"{len(each)} {name}: {each.count(math.inf)} reach everything; a median of {median:g} operators")
    print(f"the slowest took {slowest:.1f} CPU seconds")


if __name__ == "__main__":
    main(*sys.argv[1:]) if sys.argv[1:] else sys.exit(__doc__)

"""Gives a report the configuration, skip lists and state of the branch that the pull request is for."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from ci.bot.tested_change import TestedChange
from ci.config.load import load_config
from ci.config.schema import Config
from ci.git import commands as git
from ci.rerun.worktree import checkout_at
from ci.state import publish


@contextlib.contextmanager
def base_state(change: TestedChange, state_branch: str) -> Iterator[Path]:
    """Pulls the state of the base branch into a temporary folder."""
    with tempfile.TemporaryDirectory(prefix="xpu-ci-") as folder:
        publish.pull_for(publish.remote_url("origin"), state_branch, change.pull.base.ref, Path(folder))
        yield Path(folder)


@contextlib.contextmanager
def base_config(change: TestedChange, config: Config) -> Iterator[Config]:
    """Works in a checkout of the base branch, and gives its configuration. Only people with write access edit that.

    `config` is the default branch's. It stands where the base branch has none, and its `github` section always does.
    """
    base, here = change.pull.base, Path.cwd()
    top = git.top_level(here)
    if base.ref == base.repo.default_branch or top is None:
        yield config
        return
    with contextlib.ExitStack() as stack:
        try:
            there = stack.enter_context(checkout_at(top, f"refs/remotes/origin/{base.ref}"))
        except git.GitError:
            change.warnings.append(f"{base.ref} is not in this checkout, so the default branch's configuration is used")
        else:
            if (folder := there / here.resolve().relative_to(top.resolve())).joinpath(config.files[0]).is_file():
                stack.callback(os.chdir, here)
                os.chdir(folder)
                config = replace(load_config(Path(config.files[0])), github=config.github)
        yield config

"""Tells the steps of a GitHub Actions job that are the runner's or an action's own from those that run the project."""

import re
from typing import Literal

from ci.diagnose.cause import Cause, Weight

Owner = Literal["", "runner", "action", "project"]  # empty where a pasted log lacks the step's heading

_ACTION = re.compile(r"[\w.-]+/(?P<name>[\w./-]+)@[\w./+-]+")
_CONTAINER_HOOK = re.compile(r"'.*/index\.js'")
_PREPARES = re.compile(r"(?i)checkout|set-?up|install|download|upload|artifact|cache|login|auth|credential|token|pull-")
_RUNS_THE_PROJECT = re.compile(
    r"(?i)build|bake|compile|make|wheel|cargo|gradle|bazel|test|tox|nox|bench|cov|retry|script|shell|exec|run\b|xvfb"
    r"|lint|check|format|style|tidy|spell|typos|ruff|black|sort|flake|mypy|pyright|commit|analy|scan|audit|review"
    r"|valid|verify|report|result|docs|sphinx|label|title|changelog|^action$"
)


def owner_of(command: str, before: Owner) -> Owner:
    """Whose step the heading `Run <command>` opens. A container hook carries out the step `before` it."""
    if _CONTAINER_HOOK.fullmatch(command):
        return before or "runner"
    action = _ACTION.fullmatch(command)
    if not action or command.startswith("./"):
        return "project"
    name = action["name"].rpartition("/")[2]
    return "runner" if _PREPARES.search(name) else "project" if _RUNS_THE_PROJECT.search(name) else "action"


def is_runners(cause: Cause, owner: Owner) -> bool:
    """Whether the step makes `cause` a fault of the infrastructure, whatever its words.

    A mistake that a rule knows, such as a version that does not exist, stays the project's. So does a traceback or a
    crash in an action that is not known to merely prepare the job.
    """
    if owner not in ("runner", "action") or (cause.hit and cause.category == "code" and not cause.vague):
        return False
    return owner == "runner" or (cause.weight < Weight.TRACED and cause.category == "code" and not cause.kind)

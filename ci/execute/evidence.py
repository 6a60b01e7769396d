"""Turns raw output into text that can be stored: bounded, without secrets, and without the test runner's frames."""

import os
import re
from pathlib import Path

from ci.text.secrets import redact
from ci.text.shorten import clip

MAX_TEXT = 32_000
MAX_OUTPUT = 16_000
MAX_NOTE = 1_000

_RUNNER_FRAME = re.compile(
    r'^  File "(?:[^"\n]*[/\\](?:(?:_pytest|pluggy|importlib)[/\\][^"\n]*|xpu_ci_\w+\.py)'
    r'|<frozen (?:importlib|runpy)[^"\n]*)"'
    r", line .*\n?(?:    .*\n?)*",
    re.MULTILINE,
)
_DUMP = re.compile(r"^(?:Timeout \(.*\)!\n|(?=Fatal Python error: |Windows fatal exception: ))", re.MULTILINE)


def stored(text: str, limit: int = MAX_TEXT) -> str:
    """Secrets go first, so that no cut leaves half of one."""
    return clip(redact(text), limit) if text else ""


def traceback(text: str) -> str:
    """A traceback without the frames of pytest, which are the same for every failure."""
    return stored(_RUNNER_FRAME.sub("", text).rstrip())


def excerpt(path: Path, limit: int = MAX_OUTPUT) -> str:
    """The head and tail of a file of any size; empty if there is none."""
    try:
        with path.open("rb") as stream:
            size = os.fstat(stream.fileno()).st_size
            head = stream.read(limit * 4)
            stream.seek(max(len(head), size - limit * 4))
            tail = stream.read(limit * 4)
    except FileNotFoundError:
        return ""
    if size <= limit * 8:
        return stored((head + tail).decode(errors="replace"), limit)
    start, end = (redact(part.decode(errors="replace")) for part in (head, tail))
    half = limit // 2 - 40
    return f"{start[:half]}\n[... about {size - limit:,} bytes left out ...]\n{end[-half:]}"


def last_stack(path: Path) -> str:
    """The last of faulthandler's dumps in a file."""
    dump = _DUMP.split(excerpt(path, MAX_TEXT * 4))[-1]
    return traceback(dump.partition("\nExtension modules: ")[0])

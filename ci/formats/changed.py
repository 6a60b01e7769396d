"""Lists with one item a line, above all that of the changed files."""

import codecs
import posixpath
import re
from pathlib import Path

from ci.errors import InputError
from ci.formats.document import read_text


def read_changed(path: Path) -> list[str]:
    """The paths in the file, as `git diff --name-only` or `--name-status` writes them, or as people type them."""
    paths: list[str] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        if re.search(r"[\x00-\x08]|^diff --git | \| +\d+ [+-]*$", line):
            raise InputError(path, "expected one path a line, as `git diff --name-only --no-renames` prints", number)
        paths += filter(None, map(_path, re.sub(r"^[ACDMRTU]\d*\t", "", line).split("\t")))
    return list(dict.fromkeys(paths))


def _path(written: str) -> str:
    path = written.strip()
    if re.fullmatch(r'"([^"\\]|\\[0-3][0-7]{2}|\\[tn"\\])*"', path):  # git quotes unusual names as C does
        return codecs.escape_decode(path[1:-1].encode())[0].decode(errors="replace")
    path = path.strip("\"'").replace("\\", "/")
    return path and posixpath.normpath(path)

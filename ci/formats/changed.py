"""Reads a list of changed files, in the notations that git, GitHub's actions and people write."""

import codecs
import os
import posixpath
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ci.errors import InputError
from ci.formats.document import read_text
from ci.text.decode import REPLACEMENT

_ADVICE = "write one path a line, as `git diff --name-only --no-renames` prints them"
_OTHER_OUTPUT = re.compile(
    r"[\x00-\x08]|^diff --git | \| +(?:\d+ ?[+-]*|Bin .*)$| => |^(?:On branch |HEAD detached |commit [0-9a-f]{40})"
    r"|^\s*(?:modified|deleted|renamed|new file): |^[12u] [.A-Z]{2} [NS][.CMU]{3} |^[-= ]{4,}$"
    r"|^\s*(?:fatal|error|warning): "
)
_NO_PATH = re.compile(r"\s*$|#")  # or git's `## main...origin/main`
# Before the path: `git status --short`, `--name-status`, `--numstat` and `--raw` of `git diff`, a list's bullet.
_STATUS = re.compile(
    r"(?:(?::[0-7]{6} [0-7]{6} \w+ \w+ )?[ACDMRTU]\d{0,3}\s|[ ACDMRTU?!][ ACDMRTUm?!] "
    r"|[\d-]+\t[\d-]+\t| *[-*] )\s*(?=\S)"
)
_WORD = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|(?:\\ |[^\s,;])+""")
_GIT_QUOTED = re.compile(r'"([^"\\]|\\[0-3][0-7]{2}|\\[tn"\\])*"')
_OF_WINDOWS = re.compile(r'"\.?\\(?![0-3][0-7]{2})|"[^/]*\\[tn]')
_WHOLE_NAME = re.compile(r"""(?:\.[A-Za-z][\w+]{0,15}|(?:^|/)(?:[A-Z]\w+file|[A-Z]{5,})|["'])$""")


class _File(msgspec.Struct):
    """A file as GitHub's API and `gh pr view --json files` give it."""

    filename: str = ""
    previous_filename: str = ""
    path: str = ""


class _Files(msgspec.Struct):
    files: list[str | _File]


def read_changed(path: Path) -> list[str]:
    """Reads the paths, relative to the checkout. What could be read in two ways is an `InputError`."""
    text, here = read_text(path), Path.cwd().resolve()
    top = next((folder for folder in (here, *here.parents) if (folder / ".git").exists()), here)
    if re.match(r"""\s*(?:\[\s*["{\]]|\{)""", text):
        lines = [(1, name) for name in _from_json(text, path)]
    else:
        lines = list(enumerate(text.splitlines(), 1))
    paths: list[str] = []
    for number, line in lines:
        try:
            paths += (each for name in _names(line, top) for each in _in_checkout(name, top))
        except ValueError as error:
            raise InputError(path, f"{error}; {_ADVICE}", number) from error
    return list(dict.fromkeys(paths))


def _from_json(text: str, path: Path) -> Iterator[str]:
    """Gives each name in quotes, so that it is taken whole."""
    try:
        listed = msgspec.json.decode(text, type=list[str | _File] | _Files)
    except msgspec.MsgspecError as error:
        raise InputError(path, f"not a JSON list of paths: {error}") from error
    for file in listed.files if isinstance(listed, _Files) else listed:
        names = [file] if isinstance(file, str) else [file.previous_filename, file.filename or file.path]
        if not names[-1]:
            raise InputError(path, "an item of the JSON list names no file")
        yield from (f"'{name}'" for name in names if name)


def _names(line: str, top: Path) -> list[str]:
    """The paths on one line. The checkout decides whether a space or a comma is part of a name."""
    if REPLACEMENT in line:
        raise ValueError("this line is not UTF-8")
    if line.strip() and "\0" not in line and _exists(line, top):
        return [_unquoted(line)]
    if _OTHER_OUTPUT.search(line):
        raise ValueError("this is not a list of paths")
    if _NO_PATH.match(line):
        return []
    status = _STATUS.match(line)
    line = re.sub(r"^\[(?=\\?['\"])(.*)\]$", r"\1", line[status.end() if status else 0 :].strip())
    if line.startswith('\\"'):
        line = line.replace('\\"', '"')  # JSON that was escaped for a workflow's output
    fields = re.split(r"\t| -> ", line)
    return [_unquoted(word) for field in fields for word in _words(field.strip(" ,;"), top)]


def _words(field: str, top: Path) -> list[str]:
    words = _WORD.findall(field)
    if len(words) < 2 or _exists(field, top) or re.fullmatch(r"'[^']*'", field):
        return [field] if field else []
    whole = [bool(_WHOLE_NAME.search(word)) or _exists(word, top) for word in words]
    if all(whole):
        return words
    if whole[-1] and not any(whole[:-1]):
        return [field]
    raise ValueError(f"`{field[:200]}` may be one path or several; put a path that holds a space or a comma in quotes")


def _exists(written: str, top: Path) -> bool:
    path = top / _unquoted(written)
    return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112 - Path raises for a name that is too long


def _unquoted(written: str) -> str:
    written = written.strip()
    if _GIT_QUOTED.fullmatch(written) and not _OF_WINDOWS.match(written):
        return os.fsdecode(codecs.escape_decode(written[1:-1].encode())[0])
    return written.strip("\"'`").replace("\\ ", " ").replace("\\", "/")


def _in_checkout(name: str, top: Path) -> list[str]:
    """The path from the top of the checkout, or the files in it where `git status` names a whole new folder."""
    path = posixpath.normpath(name).removeprefix(top.as_posix() + "/")
    if re.match(r"/|[A-Za-z]:/|\.\.(?:/|$)", path):
        raise ValueError(f"`{name[:200]}` is not relative to the top of the repository")
    if not name.endswith("/"):
        return [path]
    files = [file.relative_to(top).as_posix() for file in (top / path).rglob("*") if file.is_file()]
    if not files:
        raise ValueError(f"`{name[:200]}` is a folder, and the checkout does not show its files")
    return sorted(files)

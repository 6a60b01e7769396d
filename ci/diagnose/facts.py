"""What the verdicts need to know of a cause: what an import missed, how far numbers differ, where a process died."""

import math
import re

from ci.diagnose.tracebacks import StackFrame
from ci.model import Missing

_NAME = re.compile(r"cannot import name '?(\w+)'?(?: from (?:partially initialized module )?'([^']+)')?(.*)")
_PROVIDER = re.compile(r"\(([^()]{1,1000}(?:\(x86\)[^()]{1,1000})?\.(?:py|so|pyd))\)")
_MODULE = re.compile(r"No module named '?([\w.]+)|No package metadata was found for ([\w.-]+)")
_SYMBOL = re.compile(r"(?:undefined symbol|Symbol not found): (\w+)")
_FILE = re.compile(r"(?<![^\s\"'(])(?:[A-Za-z]:)?[^\s\"':()]{1,500}\.(?:so(?:\.\d+)*|pyd|dll|dylib)\b")
_LOADED = re.compile(r"Error loading \"([^\"]+)\"|Could not find module '([^']+)'")
_EXTENSION = re.compile(r"DLL load failed while importing (\w+)")
_PACKAGED = re.compile(r"-packages/([\w/]+)\.[^/]*$")
_DIFFERENCE = re.compile(
    r"(?:Greatest absolute difference|Absolute difference|Max absolute difference(?: among violations)?|Max diff): +"
    r"(nan|inf|\d{1,320}(?:\.\d{0,40})?(?:e[-+]?\d{1,3})?)"
)
_NOT_FINITE = re.compile(r"(?:nan|inf) location mismatch|^\s*(?:numerical|analytical):.*\b(?:nan|inf)\b")
_STACK_FRAME = re.compile(r'\s*File "([^"]{1,1000})", line (\d{1,9}),? in (\S+)')


def missing(line: str) -> Missing:
    """What the import error `line` could not load."""
    line = line.replace("\\\\", "/").replace("\\", "/")
    if found := _NAME.search(line):
        file = _PROVIDER.search(found[3])
        return Missing("name", found[2] or "", found[1], file[1] if file else "")
    if found := _MODULE.search(line):
        return Missing("module", found[1] or found[2])
    loaded = _LOADED.search(line)
    files = [loaded[1] or loaded[2]] if loaded else _FILE.findall(line)
    if found := _SYMBOL.search(line):
        provider = files[0] if files else ""
        return Missing("symbol", _module_of(provider), found[1], provider)
    if found := _EXTENSION.search(line):
        return Missing("library", found[1])
    if files:
        provider = files[-1] if "/" in files[-1] else ""
        return Missing("library", _module_of(provider), files[0].rpartition("/")[2], provider)
    return Missing("library" if "DLL" in line or "WinError" in line else "module")


def difference(lines: list[str]) -> float | None:
    """The greatest absolute difference that a message of a numeric mismatch gives."""
    found = next(filter(None, map(_DIFFERENCE.search, lines)), None)
    if found:
        return float(found[1])
    return math.nan if any(map(_NOT_FINITE.search, lines)) else None


def stack(lines: list[str]) -> list[StackFrame]:
    """The stack in a dump by faulthandler or pytest-timeout, outermost first: the current thread's, else the main."""
    heads = [at for at, line in enumerate(lines) if line.endswith("(most recent call first):") or " Stack of " in line]
    if not heads:
        return []
    current = [at for at in heads if "Current thread" in lines[at] or "MainThread" in lines[at]]
    start = (current or heads)[-1]
    end = next((at for at in heads if at > start), len(lines))
    frames: list[StackFrame] = []
    for line in lines[start + 1 : end]:
        if found := _STACK_FRAME.match(line):
            frames.append(StackFrame(found[1], int(found[2]), found[3]))
        elif frames and line.startswith("    ") and not frames[-1].source:
            frames[-1] = frames[-1]._replace(source=line.strip())
        elif frames and not line.startswith(" "):
            break
    return frames if " Stack of " in lines[start] else frames[::-1]


def _module_of(file: str) -> str:
    found = _PACKAGED.search(file)
    return found[1].replace("/", ".") if found else ""

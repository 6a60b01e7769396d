"""Cuts a log into blocks of whole lines, and takes off what CI systems and terminals add to each line."""

import re
from collections.abc import Iterable, Iterator

from ci.text.decode import iter_text

MAX_LINE = 1 << 20

_TERMINAL = re.compile(r"\x1b(?:\[8mha:[\w+/=]*|\[[0-9;?]*[A-Za-z]|\][^\x07\x1b\n]*\x07?|\(B)")  # `ha:` is Jenkins's
_STAMP = r"\d\d\d\d-\d\d-\d\dT\d\d:\d\d:\d\d"
_STAMPED = re.compile(r"\n20[-0-9]{8}T[0-9:.]{8,18}Z ?")  # Actions
_BRACKETED = re.compile(r"\n\[20[-0-9]{8}T[-+0-9:.Z]{8,24}\] ?")  # Jenkins
_CUT_STAMP = re.compile(r"\n[-0-9T:.]{0,28}Z\]? ")
_JOB_AND_STEP = re.compile(rf"\n[^\t\n]{{1,300}}\t[^\t\n]{{1,300}}\t(?={_STAMP})")  # gh run view --log
_ACT = re.compile(r"\n\[[^\]\n]{1,200}\] +\| ?")
_CLOCK = re.compile(r"\n\d\d:\d\d:\d\d ")  # Jenkins's timestamper; in a pipeline two spaces follow
_CLOCK_AND_TEXT = re.compile(r"\n\d\d:\d\d:\d\d \S")
_PIPELINE_CLOCK = re.compile(r"\n\d\d:\d\d:\d\d  ?")
_SYSLOG = re.compile(
    r"\n(?:Jan|Feb|Ma[ry]|Apr|Ju[nl]|Aug|Sep|Oct|Nov|Dec) [ \d]\d \d\d:\d\d:\d\d(?: |$)", re.MULTILINE
)  # ts
_SAMPLE = 1 << 16


def whole_lines(blocks: Iterable[bytes]) -> Iterator[str]:
    """Decodes the blocks, and cuts them so that each ends with a line end. An endless line keeps its head and tail."""
    rest = ""
    for block in iter_text(blocks):
        end = (block.rfind("\n") + 1) or (block.rfind("\r", 0, -1) + 1)
        if end:
            yield rest + block[:end]
            rest = block[end:]
        else:
            rest += block
        if len(rest) > MAX_LINE:
            rest = rest[: MAX_LINE // 32] + " [...] " + rest[-MAX_LINE // 32 :]
    if rest:
        yield rest + "\n"


def plain(block: str) -> str:
    """Whole lines as the program printed them, with the line end *before* each line.

    A pattern that starts with a line end is found at the speed of a byte search, where `^` is tried at every character.
    """
    text = "\n" + block.replace("\ufeff", "")  # each step of an Actions log starts with one
    if "\r" in text:
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if "\x1b" in text:
        text = _TERMINAL.sub("", text)
    if _JOB_AND_STEP.search(text, 0, _SAMPLE):
        text = _JOB_AND_STEP.sub("\n", text)
    text = _BRACKETED.sub("\n", _STAMPED.sub("\n", text))
    if cut := _CUT_STAMP.match(text):
        text = "\n" + text[cut.end() :]
    if text.startswith("\n>") and text.count("\n>") == text.count("\n") - 1 > 1:  # a quotation in Markdown
        text = text.replace("\n> ", "\n>").replace("\n>", "\n")
    if _ACT.search(text, 0, _SAMPLE):
        text = _ACT.sub("\n", text)
    if _SYSLOG.search(text, 0, _SAMPLE):
        text = _SYSLOG.sub("\n", text)
    if _CLOCK.search(text, 0, _SAMPLE):
        text = (_CLOCK if _CLOCK_AND_TEXT.search(text) else _PIPELINE_CLOCK).sub("\n", text)
    return text[:-1]

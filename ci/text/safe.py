"""Keeps untrusted text (test names, messages, branch names) as text, in a terminal, a CI log and Markdown."""

import re

from ci.text.secrets import redact
from ci.text.shorten import clip

_CONTROL = re.compile(
    "\x1b\\[[0-9;?]*[A-Za-z]|[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]",
)
_MARKUP = re.compile(r"[\\`*_\[\]<>|~&$!]")
# What GitHub turns into a mention, a reference or a link by itself.
_AUTOLINK = re.compile(r"(?i)(@|#(?=\d)|:(?=[/\w])|www(?=\.)|GH(?=-\d))")
_LINK = re.compile(r"https?://[\w.-]{1,253}(?::\d{1,5})?(?:/[\w./%~=&?#:+-]{0,500})?", re.ASCII)
_BREAK = "\u200b"


def plain(text: str, limit: int = 2000) -> str:
    """One line with no secret and no control character, which no runner takes for a workflow command."""
    line = _CONTROL.sub(lambda found: "" if len(found[0]) > 1 else " ", redact(text))
    line = re.sub(r"^(\s*):(?=:)", r"\1: ", line).replace("##[", "## [")
    return line if len(line) <= limit else line[: limit - 1] + "…"


def plain_lines(text: str, limit: int) -> str:
    """The head and tail of a text of many lines, with no secret and no control character but tabs and line ends."""
    lines = _CONTROL.sub(_kept_control, text.replace("\r\n", "\n"))
    return clip(redact(lines), limit).strip("\n")


def _kept_control(found: re.Match[str]) -> str:
    return {"\n": "\n", "\r": "\n", "\t": "\t"}.get(found[0], "" if len(found[0]) > 1 else " ")


def link(url: str) -> str:
    """`url` if it is a plain http(s) address that holds no secret, and else nothing."""
    return url if _LINK.fullmatch(url) and redact(url) == url else ""


def code(text: str, limit: int = 300) -> str:
    """A Markdown code span, in which nothing is a mention, a link, HTML or a hidden marker."""
    line = plain(text, limit).strip().replace("<!--", f"<{_BREAK}!--") or "(empty)"
    fence = "`" * (max(map(len, re.findall("`+", line)), default=0) + 1)
    pad = " " if "`" in line else ""
    return f"{fence}{pad}{line}{pad}{fence}"


def prose(text: str, limit: int = 600) -> str:
    """Running Markdown text that shows as it was written, and mentions or links to nothing."""
    line = _AUTOLINK.sub(rf"\1{_BREAK}", plain(text, limit).strip())
    line = _MARKUP.sub(lambda found: {"<": "&lt;", ">": "&gt;", "&": "&amp;"}.get(found[0], "\\" + found[0]), line)
    return re.sub(r"^(?=[#+=-]|\d+[.)](?: |$))", _BREAK, line)

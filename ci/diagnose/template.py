"""Takes out of a failure's text what PyTorch fills in for each test, so that thousands of tests share one diagnosis."""

import re

_COMMAND = re.compile(r"To execute this test, run the following from the base repo dir:\r?\n(?:E? {4})(.*)")
_SAMPLE = re.compile(r"Caused by [a-z ]{0,40}input at index (.*)")
_FIGURES = (  # of tensors, and of scalars
    re.compile(r"Mismatched elements: .*(?:\nE? *Greatest \w+ difference: .*){1,2}"),
    re.compile(r"Expected \S+ but got \S+(?:\nE? *\w+ difference: .*){1,2}"),
)
_DIGITS = re.compile(r"\d+")

BLANK = "⋯"  # stands where something was taken out


def template_of(text: str) -> tuple[str, str, str]:
    """`text` with no sample or command and with made-up figures; its real figures; and those made-up ones."""
    for pattern in (_COMMAND, _SAMPLE):
        if found := pattern.search(text):
            text = f"{text[: found.start(1)]}{BLANK}{text[found.end(1) :]}"
    if not (found := _FIGURES[0].search(text) or _FIGURES[1].search(text)):
        return text, "", ""
    made_up = _DIGITS.sub("7", found[0]).replace("\n", f" {BLANK}\n") + f" {BLANK}"
    return text.replace(found[0], made_up), found[0], made_up

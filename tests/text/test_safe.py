import html
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from ci.text.safe import code, plain, prose

pieces = [
    "`",
    "``",
    "<b>",
    "<!-- x -->",
    "[a](b)",
    "![a](b)",
    "@me",
    "#12",
    "http://a.b",
    "*",
    "_",
    "\n",
    "# ",
    "- ",
    "1. ",
    "|",
    "\\",
    "&lt;",
    "a",
    " ",
]
hostile = st.lists(st.sampled_from(pieces), min_size=1, max_size=8).map("".join).filter(str.strip)


def shown(markup):
    return html.unescape(markup).replace("\u200b", "").strip()


@given(hostile)
def test_prose_renders_as_the_text_itself(text):
    [inner] = re.fullmatch(r"<p>([^<]*)</p>\n", MarkdownIt().render(prose(text))).groups()
    assert shown(inner) == text.replace("\n", " ").strip()
    assert not re.search(r"@\w|#\d|://", inner)


@given(hostile)
def test_code_stays_inside_its_span(text):
    [inner] = re.fullmatch(r"<p>- ?<code>([^<]*)</code></p>\n", MarkdownIt().render("\\-" + code(text))).groups()
    assert shown(inner) == text.replace("\n", " ").strip()
    assert "<!--" not in code(text)


@pytest.mark.parametrize(
    "text", ["::error::x", "  ::add-mask::x", "a\n::error::x", "a\r::stop-commands::x", "a ##[error]x"]
)
def test_no_line_is_a_workflow_command(text):
    assert not re.search(r"^\s*::|##\[|[\r\n]", plain(text))


@pytest.mark.parametrize(
    "secret",
    ["ghp_" + "a1" * 18, "https://me:hunter2pass@host", "Authorization: Bearer hunter2pass", "HF_TOKEN=hunter2pass"],
)
def test_secrets_are_masked(secret):
    assert not re.search("hunter2|a1a1", plain(f"failed with {secret} here"))

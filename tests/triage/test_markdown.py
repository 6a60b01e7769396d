import functools
import re

import pytest
from hypothesis import Phase, example, given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from msgspec.structs import replace

from ci.results.model import Gap
from ci.triage.markdown import MARKER, MAX_BYTES, Occasion, report_markdown
from ci.triage.report import EntryChange, Loss
from tests.builders import FP64, MOVED, OOM, judged, trace

TEST = "test/test_ops.py::test_add"
REPORT = replace(
    judged({TEST: trace("KeyError: 'a'"), f"{TEST}2": OOM, "test/test_loader_xpu.py": MOVED}, {TEST: None}),
    incomplete=(Gap("a job is missing", job="job"),),
    losses=(Loss("pvc", "ops", 10, 1, 0, 0, 0, (), ("float64",)),),
    entries=(EntryChange("added", "known.yaml", "test_*", "why"),),
)
HOSTILE = [
    *("@team ", "#12 ", "[a](http://a.test) ", "www.a.test ", "<img src=x>", "</details>", MARKER, "<!--", "```"),
    *("`", "\n", "\r", "\n::error::x", "##[error]x", "|", "\\", "# ", "*", "&#64;team", "{{ 7*7 }}", " "),
]


def html(text):
    return MarkdownIt().enable("table").render(text)


def filled(text):
    """The report, with `text` wherever a run or a change can put its own."""
    said = {"cause": text, "title": f"{text}!", "tests": (text, text), "reasons": (text,), "platforms": (text,)}
    said |= {"shared": {"file": text}, "confined": text, "reproduce": f"pytest {text}", "advice": text}
    clusters = [replace(each, **said) for each in REPORT.clusters]
    report = replace(
        REPORT,
        clusters=(*clusters, replace(clusters[0], accepted=text)),
        incomplete=(Gap(text),),
        losses=(replace(REPORT.losses[0], suite=text, emptied=(text,)),),
        entries=(EntryChange("added", text, text, text),),
        cells=(replace(REPORT.cells[0], platform=text, dtype=text),),
        drift=(text,),
        warnings=(text,),
        most_common=text,
    )
    return report_markdown(report, Occasion(notices=[text]))


@functools.cache
def harmless_tags():
    return re.findall("<[^>]*>", html(filled("x")))


def test_the_order_is_that_in_which_a_reviewer_needs_it():
    text = report_markdown(REPORT)
    parts = ["### ❌ Do not merge", "Regressions", "Undecided", "Incomplete", "<details><summary><b>Unrelated"]
    parts += ["Coverage lost", "that this change edits", "| platform |", MARKER]
    places = [text.index(part) for part in parts]
    assert places == sorted(places) and places[0] == 0 and text.endswith(MARKER)


@settings(max_examples=30, phases=[Phase.explicit, Phase.generate])
@given(st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=6).map("".join).filter(str.strip))
@example("".join(HOSTILE))
def test_untrusted_text_changes_no_structure_and_reaches_nobody(hostile):
    text = filled(hostile)
    assert re.findall("<[^>]*>", html(text)) == harmless_tags()
    assert not re.search(r"@\w|#\d|://|\bwww\.", re.sub(r"(?s)<code>.*?</code>", "", html(text)))
    assert text.count("<!--") == 1
    assert not re.search(r"(?m)^\s*::|##\[", text)


def test_the_largest_report_fits_and_counts_what_it_leaves_out():
    long = "界" * 3000
    clusters = [
        replace(each, cause=long, tests=(long,) * 10, count=12, reasons=(long,) * 3)
        for each in REPORT.clusters
        for _ in range(100)
    ]
    report = replace(REPORT, clusters=tuple(clusters), incomplete=(Gap(long),) * 99, warnings=(long,) * 99)
    text = report_markdown(report, hidden="x" * 8000)
    assert len(text.encode()) <= MAX_BYTES
    assert text.startswith("### ❌") and "103 tests" in text and text.endswith(MARKER)
    left_out = map(int, re.findall(r"_(\d+) more left out, with", text))
    assert text.count(" · cluster ") + sum(left_out) == 300


def test_a_lacking_capability_is_the_heading():
    assert "1 test needs fp64, which this platform lacks" in report_markdown(
        judged({f"{TEST}_xpu_float64": FP64}, platform="arc")
    )


def test_a_users_template_escapes_what_it_prints(write):
    template = write("mine.j2", "\ufeff**{{ report.status }}** {{ report.warnings[0] }} {{ '<b>' }}\r\n")
    text = report_markdown(replace(REPORT, warnings=("<i>@team",)), template=str(template))
    assert text == f"**regression** &lt;i&gt;@\u200bteam &lt;b&gt;\n\n{MARKER}"


@pytest.mark.parametrize(
    ("source", "why"),
    [
        (None, "No such file"),
        ("\n{% if %}", "line 2"),
        ("{{ nothing }}", "undefined"),
        ("{{ report.__class__.__mro__ }}", "unsafe"),
        ("{{ regressions.clear() }}", "unsafe"),
        ("{% include '../safe.py' %}", "safe.py"),
        ("{% for n in range(99999) %}text{% endfor %}", "more than 65,000 bytes"),
        (" ", "no text"),
    ],
)
def test_a_broken_template_falls_back_with_a_note(tmp_path, write, source, why):
    text = report_markdown(REPORT, template=str(write("mine.j2", source) if source else tmp_path / "mine.j2"))
    assert text.startswith("### ❌") and "#### Regressions" in text
    assert re.search(f"The template mine.j2 was not used: .*{why}", text)

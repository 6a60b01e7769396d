"""The manual says what the product does."""

import os
import re
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), ROOT / "examples/README.md"])


def prose(page):
    return re.sub(r"^ *```.*?^ *```", "", page.read_text(encoding="utf-8"), flags=re.S | re.M)


def links(page):
    """The file and the anchor of each link that stays in the repository."""
    text = re.sub(r"`[^`\n]*`", "", prose(page))
    for target in re.findall(r"\]\(([^)\s]+)\)", text) + re.findall(r'(?:src|href)="([^"]+)"', text):
        if "://" not in target:
            path, _, anchor = target.partition("#")
            yield (page.parent / path).resolve() if path else page, anchor


def anchors(page):
    """What GitHub makes of the headings."""
    return {
        re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in re.findall(r"^#+ (.*)", prose(page), re.M)
    }


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())
def test_no_link_is_broken(page):
    broken = [
        f"{to}#{anchor}" for to, anchor in links(page) if not to.exists() or (anchor and anchor not in anchors(to))
    ]
    assert not broken


def test_the_readme_lists_every_page():
    assert set(ROOT.glob("docs/**/*.md")) <= {to for to, _ in links(ROOT / "README.md")}


def test_the_pages_that_the_source_names_exist():
    files = [path for top in ("ci", "scripts", "matrix", "runners", ".github") for path in (ROOT / top).rglob("*.*")]
    named = {
        (path.relative_to(ROOT).as_posix(), page)
        for path in files
        if path.suffix in (".py", ".j2", ".yaml", ".yml", ".sh", ".ps1")
        for page in re.findall(r"(?<![\w/])docs/[\w/-]+\.md", path.read_text(encoding="utf-8"))
    }
    assert named
    assert not [pair for pair in named if not (ROOT / pair[1]).exists()]


def test_the_command_reference_is_current():
    script = runpy.run_path(str(ROOT / "scripts/command_reference.py"))
    current = script["PAGE"].read_text(encoding="utf-8") == script["render"]()
    assert current, "docs/reference/commands.md is stale: run `python scripts/command_reference.py`"


@pytest.mark.skipif(sys.platform != "linux", reason="the tutorial is for Linux")
def test_the_tutorial_works_as_written(tmp_path):
    """Each `sh` block runs, and each line of the `text` block after it is in what it prints, in that order."""
    blocks = re.findall(
        r"^```(sh|text)\n(.*?)^```", (ROOT / "docs/tutorial.md").read_text(encoding="utf-8"), re.S | re.M
    )
    script = 'ci() { "$PYTHON" -m ci "$@"; }\n' + "".join(f"{text}echo @@\n" for kind, text in blocks if kind == "sh")
    env = os.environ | {"PYTHON": sys.executable}
    done = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env=env,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    printed = iter(done.stdout.split("@@\n"))
    for kind, text in blocks:
        if kind == "sh":
            output = next(printed)
        else:
            shown = ".*".join(re.escape(line) for line in text.splitlines() if line != "...")
            assert re.search(shown, output, re.S), output
    assert (tmp_path / "playground/out/report.html").exists()

"""Every command that compares two runs gives the same answer."""

import tempfile
from collections import Counter
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from ci.config.schema import Config
from ci.known.failures import KnownFailures
from ci.state.folder import State
from ci.views.html.comparison import Comparison
from ci.views.html.rows import Rows
from ci.views.html.section import section_of
from tests.builders import MOVED, NINJA, STICKY, junit, mismatch, trace
from tests.state.runs import as_json, invoke, sha

SKIP, ABSENT = "skip", "absent"
DISK = trace("OSError: [Errno 28] No space left on device")
OUTCOMES = [None] * 4 + [trace("KeyError: 'a'"), mismatch(0.1), mismatch(0.9), MOVED, DISK, NINJA, STICKY, SKIP, ABSENT]
TESTS = [f"test_a.py::test_{n}" for n in range(5)]
runs = st.fixed_dictionaries(dict.fromkeys(TESTS, st.sampled_from(OUTCOMES)))


def report(path, run):
    text = junit({"test_b.py::test_ok": None} | {test: each for test, each in run.items() if each != ABSENT})
    path.parent.mkdir(exist_ok=True)
    path.write_text(text.replace(f"<failure>{SKIP}</failure>", "<skipped/>"))
    return path


@settings(max_examples=40)
@given(parts=st.lists(runs, min_size=1, max_size=3), now=runs)
def test_all_commands_agree_on_a_random_pair_of_runs(parts, now):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "ci.yaml").write_text("platforms: {cpu: {runs-on: [a]}}\nsuites: {ops: {root: .}}")
        (folder / "changed").write_text("src/kernel.cpp")
        config, state = ("--config", folder / "ci.yaml"), ("--state", folder / "state")
        files = [report(folder / f"base/{at}.xml", part) for at, part in enumerate(parts)]
        head = report(folder / "head.xml", now)
        for file in files:
            invoke("record", file, *state, "--commit", sha(1), *config)

        def triage(*base):
            found = as_json("triage", head, *base, "--changed-files", folder / "changed", *config)
            findings = {each["test"]: (each["verdict"], each["evidence"], each["ran"]) for each in found["failures"]}
            return found["status"], found["totals"], findings, found["losses"]

        _, totals, findings, _ = answer = triage(*(f"--base={file}" for file in files))
        assert triage(*state, "--base-commit", sha(1)) == answer

        [compared] = as_json("compare", folder / "base", head, *config)["comparisons"]
        [recorded] = as_json("compare", "cpu", head, *state, *config)["comparisons"]
        assert (compared["clusters"], compared["left"]["totals"]) == (recorded["clusters"], recorded["left"]["totals"])
        assert compared["right"]["totals"] == totals

        invoke("record", head, *state, "--commit", sha(2), *config)
        rows = as_json("coverage", *state, *config)["rows"]
        counted = Counter({column: sum(row[column] for row in rows) for column in ("passed", "skipped")})
        assert (counted["passed"], counted["skipped"]) == (totals["passed"], totals["skipped"])
        said = Counter(each["status"] for each in as_json("why", "test_a.py", *state, *config)["stories"])
        assert (said["failed"], said["not_run"]) == (totals["failed"], totals["not_run"])

        page = section_of(Rows(Comparison(State(folder / "state").history("cpu", "ops")), Config(), KnownFailures()))
        new = {page.tests[row] for mark in ("new", "worse") for row in page.marks.get(mark, ())}
        blamed = {test for test, (verdict, _, ran) in findings.items() if verdict == "regression" and ran}
        assert blamed <= new <= {test for test, (_, evidence, _) in findings.items() if evidence != "lost"}
        assert not any(findings[test][:2] == ("unrelated", "base-fails") for test in new)
        assert len(page.marks["stopped"]) == sum(evidence == "lost" for _, evidence, _ in findings.values())

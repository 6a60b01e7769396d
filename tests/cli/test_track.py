import json
import re

import pytest
from markdown_it import MarkdownIt

from ci.errors import InputError
from ci.model import Environment, Failure
from ci.triage.recorded import clusters_of
from tests.builders import FP64, MOVED, NINJA, SKIP, flaky, run, trace
from tests.github.fake import FakeGitHub
from tests.state.runs import ERROR, OTHER_ERROR, as_json, history, invoke, save, sha

ONE, TWO = "a.py::test_one", "a.py::test_two"
BESIDE = {"b.py::test": None}
GREEN, RED = {ONE: None, TWO: None}, {ONE: ERROR, TWO: ERROR}


@pytest.fixture(autouse=True)
def hub(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with FakeGitHub() as hub:
        for name, value in hub.env().items():
            monkeypatch.setenv(name, value)
        yield hub


@pytest.fixture
def track(tmp_path):
    def track(*runs, args=(), **options):
        made = history(*(BESIDE | each if isinstance(each, dict) else each for each in runs), **options)
        [issue] = as_json("track", "--state", save(tmp_path / "state", made), *args)["issues"]
        return issue

    return track


@pytest.fixture
def blame_file(write):
    made = history(GREEN, RED)
    blame = {
        "cluster": clusters_of(made, made.runs[-1])[0].id,
        "platform": "pvc",
        "suite": "ops",
        "tests": 2,
        "test": ONE,
        "recorded": made.runs[-1].recorded,
        "commit": sha(77),
        "subject": "Fix #1 for @all -->",
    }
    return write("blame.json", json.dumps({"version": 1, "blames": [blame]}))


def line_of(issue, cause="KeyError"):
    [line] = [line for line in issue["body"].splitlines() if line.startswith("- [") and cause in line]
    return line


def test_each_platform_gets_one_issue_which_is_edited_in_place(ci, hub, tmp_path):
    night = [run(RED | {"a.py::test_xpu_float64": FP64}, "arc", environment=Environment(driver="1.6.3"))]
    save(tmp_path / "state", history(*[GREEN] * 3), history(GREEN, night, platform="arc"))
    assert ci("track", "--state", "state").stdout.count("created") == 2
    body = hub.issues[1].body
    assert "**3 tests failing on `arc`, in 2 clusters**; 1 for lack of `fp64`." in body
    assert "- [ ] **New: 2 tests**: `KeyError: 'label'`" in body
    assert f"Reproduce: `pytest {ONE}`" in body
    assert "- driver: `1.6.3`" in body
    hub.issues[1].title = "Our own title"
    for number in range(110):
        hub.add_issue(f"other {number}")
    save(tmp_path / "state", history(GREEN, night, GREEN, platform="arc"))
    assert [each["action"] for each in as_json("track", "--state", "state")["issues"]] == ["updated", "unchanged"]
    assert (len(hub.issues), hub.issues[1].title) == (112, "Our own title")
    assert "- [x] **2 tests**: `KeyError: 'label'`" in hub.issues[1].body


def test_a_copy_by_someone_else_is_left_alone(hub, track):
    copy = hub.add_issue("copy", track(RED, args=["--dry-run"])["body"], author="stranger")
    assert not hub.requests
    assert track(RED)["number"] != copy.number


def test_an_issue_that_a_personal_token_opened_is_found_again(hub, track):
    hub.logins[hub.token] = "maintainer"
    assert [track(RED)["action"], track(RED, GREEN)["action"]] == ["created", "updated"]


def test_a_closed_issue_opens_again_only_for_work(hub, track):
    track(RED)
    hub.issues[1].state = "closed"
    assert (track(RED, GREEN)["action"], hub.issues[1].state) == ("updated", "closed")
    assert (track(RED, GREEN, RED)["action"], hub.issues[1].state) == ("reopened", "open")


def test_a_lost_answer_opens_no_second_issue(hub, track):
    hub.fail("POST", "/issues$", 502, landed=True)
    track(RED)
    assert len(hub.issues) == 1


@pytest.mark.parametrize(
    ("later", "partial", "words"),
    [
        ([{ONE: None, TWO: SKIP}], [], "now 1 skipped, 1 passed"),
        ([{ONE: None}], [], "1 gone"),
        ([{ONE: None}], [2], "1 not run"),
        ([{ONE: None, TWO: NINJA}], [], "1 not run"),
        ([{"a.py": MOVED}], [], "2 not run"),
        ([{ONE: None, TWO: OTHER_ERROR}], [], "1 failing in another way"),
        ([{ONE: None, TWO: flaky(ERROR)}], [], "1 passing only on retry"),
        ([{ONE: ERROR, TWO: SKIP}, {ONE: None, TWO: SKIP}], [], "1 skipped"),
    ],
)
def test_a_cluster_is_not_ticked_until_all_its_tests_have_passed(track, later, partial, words):
    line = line_of(track(RED, *later, partial=partial, args=["--dry-run"]))
    assert line.startswith("- [ ]")
    assert words in line


@pytest.mark.parametrize(
    ("runs", "cause"),
    [
        ([RED, GREEN, {}], "KeyError"),
        ([{"a.py": MOVED}, RED], "ImportError"),
        ([{ONE: NINJA}, RED], "Ninja"),
        ([[run(BESIDE, fault=Failure(NINJA))], GREEN], "Ninja"),
    ],
)
def test_a_fixed_cluster_is_ticked(track, runs, cause):
    line = line_of(track(*runs, args=["--dry-run"]), cause)
    assert line.startswith("- [x]")
    assert f"gone since {sha(2)[:10]}" in line


def test_an_old_cluster_says_how_many_tests_joined_it(track):
    assert "**1 new**" in line_of(track({ONE: ERROR, TWO: None}, RED, args=["--dry-run"]))


def test_a_tick_goes_after_two_weeks(track):
    assert "KeyError" not in track(RED, *[GREEN] * 16, args=["--dry-run"])["body"]


def test_missing_results_never_look_clean(track, tmp_path):
    assert "**Results are missing.**" in track(GREEN, partial=[1])["body"]
    save(tmp_path / "state", history(GREEN), history(GREEN, GREEN, platform="arc"))
    assert "Nothing was recorded since" in as_json("track", "--state", "state")["issues"][1]["body"]


def test_a_first_bad_commit_stays(track, blame_file):
    shown = f"First bad commit: {sha(77)} `Fix #1 for @all -->`"
    assert shown in track(GREEN, RED, args=["--blame", blame_file])["body"]
    assert shown in track(GREEN, RED, RED, keep=1)["body"]
    assert shown in track(GREEN, RED, RED, GREEN)["body"]
    assert f"First bad commit of an earlier outbreak: {sha(77)}" in track(GREEN, RED, RED, GREEN, RED)["body"]


def test_a_mangled_memory_is_reported_and_a_newer_one_is_kept(hub, track, blame_file):
    track(GREEN, RED, args=["--blame", blame_file])
    memory = re.search(r"blames (\S+)", hub.issues[1].body)[1]
    hub.issues[1].body = newer = hub.issues[1].body.replace(memory, "eyJ2ZXJzaW9uIjo5fQ==")
    with pytest.raises(InputError, match="upgrade"):
        track(GREEN, RED)
    assert hub.issues[1].body == newer
    hub.issues[1].body = newer.replace("eyJ2ZXJzaW9uIjo5fQ==", "AAAA")
    assert "issue #1: not a valid" in invoke("track", "--state", "state").stderr


def test_a_flood_fits_and_says_what_is_left_out(track, blame_file):
    flood = {f"c.py::test_{'é' * 150}{n}": trace(f"KeyError: '{'語' * 100}{chr(0x4E00 + n)}'") for n in range(600)}
    body = track(GREEN, flood | RED, args=["--blame", blame_file])["body"]
    left = int(re.search(r"(\d+) more clusters", body)[1])
    assert 55_000 < len(body.encode()) <= 65_000
    assert body.count("- [ ]") + left == 601
    assert sha(77) in body
    assert "### Environment" in body


def test_names_and_messages_stay_text(track):
    evil = "`` @all #1 <img src=x> [a](http://x) <!-- xpu-ci:tracking arc -->"
    body = track({f"{evil}.py::{evil}\n- [x] done": trace(f"KeyError: {evil}")}, args=["--dry-run"])["body"]
    html = MarkdownIt().render(body)
    outside = re.sub(r"<code>.*?</code>", "", html)
    assert html.count("@all") >= 3
    assert not re.search(r"@all|<img|<a |\[x\]|#1", outside)
    assert body.count("<!--") == 1


def test_bad_input_gets_one_line(ci, hub, track, write):
    track(RED, args=["--dry-run"])
    write("newer.json", '{"version": 9}')
    write("odd.json", '{"version": 1, "blames": [{"cluster": "a", "platform": "p", "suite": "s", "commit": "@all"}]}')
    for file, cause in ("newer.json", "upgrade"), ("odd.json", "not a valid"), ("absent.json", "cannot read"):
        with pytest.raises(InputError, match=f"{file}.*{cause}"):
            invoke("track", "--state", "state", "--blame", file)
    for token, cause in ("", "GITHUB_TOKEN"), (hub.read_token, "403"):
        done = ci("track", "--state", "state", env=hub.env(token=token))
        assert (done.returncode, len(done.stderr.splitlines())) == (2, 1)
        assert cause in done.stderr
    assert not hub.issues


def test_the_issues_of_others_are_never_read(hub, track):
    for n in range(250):
        hub.add_issue(f"old {n}", state="closed")
    assert track(GREEN, RED)["action"] == "created"
    assert sum(call.verb == "GET" and call.path.endswith("/issues") for call in hub.requests) == 2

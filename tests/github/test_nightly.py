"""`ci state judge` and `ci state accept`."""

import functools
import shutil

import msgspec
import pytest
from msgspec.structs import replace

from ci.model import Environment
from tests.builders import MOVED, NINJA, SKIP, flaky, trace
from tests.github.world import ADD, HALF, MUL, OTHER, TESTS, git, job_run, stored
from tests.views.html.world import marked

WRONG = trace("AssertionError: 3 != 4")
NO_SCIPY = trace("ModuleNotFoundError: No module named 'scipy'")
WITHOUT_ADD = {test: None for test in TESTS if test != ADD}


class Nights:
    def __init__(self, world, folder):
        self.world, self.folder, self.environment = world, folder, Environment()
        git(world.folder, "clone", "-q", "--bare", ".", folder / "origin")
        git(world.folder, "remote", "add", "origin", folder / "origin")

    def results(self, tests, jobs, plan):
        shutil.rmtree(self.folder / "results", ignore_errors=True)
        (self.folder / "plan.json").write_bytes(msgspec.json.encode(plan))
        for job in jobs:
            (self.folder / "results" / job).mkdir(parents=True)
            (self.folder / "results" / job / "results.json").write_bytes(
                stored(replace(job_run(plan, job, tests), environment=self.environment))["results.json"]
            )
        return self.folder / "results", "--plan", self.folder / "plan.json"

    def run(self, tests=TESTS, jobs=(HALF, OTHER), branch="main", options=()):
        """Records and judges one night. Gives its exit code, and keeps its summary."""
        given = *self.results(tests, jobs, self.world.plan()), "--state", self.folder / "state", "--for", branch
        published = self.world.ci("state", "publish", *given, "--commit", "HEAD")
        assert published.code == 0, published.err
        done = self.world.ci("state", "judge", *given, *options)
        self.summary = done.out
        return done.code

    def accept(self, *args):
        return self.world.ci("state", "accept", "--reason", "known", *args)


@pytest.fixture
def nights(world, tmp_path):
    return Nights(world, tmp_path)


@pytest.mark.parametrize("commits", [True, False], ids=["main moves", "main stands still"])
@pytest.mark.parametrize(
    ("tests", "word"),
    [
        (TESTS | {ADD: WRONG}, "3 != 4"),
        (TESTS | {ADD: MOVED}, "TestLoader"),
        (TESTS | {ADD: SKIP}, "no longer"),
        (WITHOUT_ADD, "no longer"),
    ],
    ids=["fails", "upstream", "skipped", "gone"],
)
def test_what_got_worse_stays_red_until_it_is_accepted(world, nights, tests, word, commits):
    assert nights.run(TESTS | {MUL: WRONG}) == 0  # the first night has nothing to be worse than
    for night in range(2):
        if commits:
            world.commit({"README.md": str(night)}, branch="main")
        assert nights.run(tests | {MUL: WRONG}) == 1
        assert word in nights.summary and ADD in nights.summary and MUL not in nights.summary
    assert nights.accept().code == 0
    assert nights.run(tests | {MUL: WRONG}) == 0, nights.summary


@pytest.mark.parametrize("commits", [True, False], ids=["main moves", "main stands still"])
def test_the_page_of_a_second_red_night_compares_with_the_accepted_run(world, nights, tmp_path, commits):
    assert nights.run() == 0
    for night in range(2):
        if commits:
            world.commit({"README.md": str(night)}, branch="main")
        assert nights.run(WITHOUT_ADD | {MUL: WRONG}, options=["--html", tmp_path / "r.html"]) == 1
    marks = marked(tmp_path / "r.html")
    assert (marks["stopped"], marks.get("new") or marks["regression"]) == ([ADD], [MUL])


def test_a_fix_turns_it_green_and_is_then_held_to(nights):
    assert [nights.run(TESTS | {ADD: each}) for each in (WRONG, None, WRONG, None)] == [0, 0, 1, 0]


def test_a_flake_and_a_known_failure_are_no_news(world, nights):
    assert nights.run() == 0
    assert nights.run(TESTS | {ADD: flaky(WRONG)}) == 0
    world.commit({"matrix/known.yaml": f"entries:\n  - {{tests: ['{ADD}'], exact: true, reason: r}}\n"}, branch="main")
    assert nights.run(TESTS | {ADD: WRONG}) == 0, nights.summary


def test_a_test_that_a_merged_change_deleted_is_not_lost(world, nights):
    add, mul = (f"def test_{name}(dtype):\n    assert {name}(dtype)\n" for name in ("add", "mul"))
    world.commit({"test/test_ops.py": f"{add}\n\n{mul}"}, branch="main")
    assert nights.run() == 0
    world.commit({"test/test_ops.py": mul}, branch="main")
    assert nights.run(WITHOUT_ADD) == 0, nights.summary


def test_an_incomplete_night_is_red_and_never_becomes_the_base(nights):
    assert nights.run(jobs=[OTHER]) == 1 and HALF in nights.summary.replace("\\", "")
    refused = nights.accept()
    assert refused.code == 3 and "incomplete" in refused.err
    assert nights.run() == 0 and "no accepted run so far" in nights.summary


def test_a_night_with_no_results_of_a_platform_does_not_accept_the_night_before(world, nights):
    world.plan = functools.partial(world.plan, ("pvc", "win"))
    windows = ["win.ops.half.1", "win.ops.other.1"]
    assert nights.run(jobs=[HALF, OTHER, *windows]) == 0
    assert nights.run(WITHOUT_ADD, [HALF, OTHER, *windows]) == nights.run(jobs=windows) == 1
    assert nights.run(WITHOUT_ADD, [HALF, OTHER, *windows]) == 1
    assert nights.summary.count("no longer ran") == 2


@pytest.mark.parametrize(("failure", "word"), [(NO_SCIPY, "scipy"), (NINJA, "Ninja")], ids=["package", "tool"])
def test_what_was_never_installed_keeps_it_red(nights, failure, word):
    assert [nights.run(TESTS | {ADD: failure}) for _ in range(2)] == [1, 1]
    assert word in nights.summary
    assert nights.run() == 0


def test_each_branch_has_its_own_accepted_run(nights):
    assert nights.run() == nights.run(TESTS | {ADD: WRONG}, branch="release/1") == 0
    assert nights.run(TESTS | {ADD: WRONG}) == 1


def test_accepting_names_what_is_not_there(nights):
    assert "no such run" in nights.accept().err
    nights.run()
    assert "no recorded platform `pcv`" in nights.accept("--platform", "pcv").err


@pytest.mark.parametrize(
    ("args", "failure", "code"), [(("-k", "add"), None, 0), (("-k", "add"), WRONG, 1), ((), None, 1)]
)
def test_on_demand_the_tests_that_a_pattern_leaves_out_are_not_lost(world, nights, args, failure, code):
    plan = world.plan()
    plan = replace(plan, suites={"ops": replace(plan.suites["ops"], args=args)})
    given = nights.results({ADD: failure}, [HALF, OTHER], plan)
    done = world.ci("state", "judge", *given, "--state", "state", "--on-demand")
    assert done.code == code, done.out
    assert not git(nights.folder / "origin", "branch", "--list", "xpu-*")


def test_the_tests_that_only_the_nightly_tries_neither_fail_it_nor_get_lost(world, nights):
    entry = f"entries:\n  - {{tests: ['{ADD}'], exact: true, skip: true, reason: r}}\n"
    world.commit({"matrix/known.yaml": entry}, branch="main")
    assert [nights.run(TESTS | {ADD: each}) for each in (None, WRONG, None, SKIP)] == [0] * 4, nights.summary


def test_what_upstream_broke_is_no_news_once_accepted_though_upstream_moves_on(nights):
    def night(upstream, failures):
        nights.environment = Environment(upstream=upstream * 40, torch=f"2.{upstream}", python="3.10")
        return nights.run(TESTS | failures)

    broken = {ADD: MOVED, MUL: WRONG}
    assert (night("1", {}), night("2", broken), nights.accept().code, night("3", broken)) == (0, 1, 0, 0)

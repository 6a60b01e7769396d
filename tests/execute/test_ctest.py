import os
import shutil
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(not shutil.which("ctest") or os.name == "nt", reason="needs CMake and signals")


def configure(project, tests, properties=""):
    lines = [
        f'add_test(NAME [=[{name}]=] COMMAND "{sys.executable}" -S -c [=[import os, sys, time\n{code}]=])'
        for name, code in tests.items()
    ]
    head = ["cmake_minimum_required(VERSION 3.21)", "project(demo NONE)", "enable_testing()"]
    project.write("CMakeLists.txt", "\n".join([*head, *lines, properties]))
    subprocess.run(["cmake", "-S", project.root, "-B", project.root / "build"], check=True, capture_output=True)


def test_each_kind_of_ending(project):
    configure(
        project,
        {
            "passes.a+b(c)[1]|$": f"os.closerange(1, 3); os.spawnv(os.P_NOWAIT, sys.executable, {project.sleeper()})",
            "fails": "print('x\\n' * 400_000); sys.exit('ValueError: wrong sum')",
            "segfaults": "os.kill(os.getpid(), 11)",
            "aborts": "os.abort()",
            "hangs": "print('so far', flush=True); time.sleep(120)",
            "skips": "sys.exit(77)",
            "disabled": "",
        },
        """
        add_test(NAME unbuilt COMMAND no-such-program)
        set_tests_properties(hangs PROPERTIES TIMEOUT 0.5)
        set_tests_properties(skips PROPERTIES SKIP_RETURN_CODE 77)
        set_tests_properties(disabled PROPERTIES DISABLED ON)
        """,
    )
    run = project.run(ctest="build", retries=1)
    assert list(project.outcomes(run).values()) == ["passed", *["failed"] * 4, "skipped", "skipped", "failed"]
    found = {each.test: project.rules.diagnose(each.failures[1]) for each in run.results if each.failures}
    assert [each.category for each in found.values()] == ["code", "crash", "crash", "timeout", "code"]
    assert found["fails"].cause == "ValueError: wrong sum"
    assert found["hangs"].cause == "Timeout: the test ran past 0.5 s"
    assert "no-such-program" in found["unbuilt"].cause
    assert run.gaps == ()


def test_fixtures_work_in_every_shard(project):
    users = {f"uses{n}": "open('ready')" for n in range(4)}
    configure(
        project,
        {"cleans": "os.remove('ready')", **users, "sets": "open('ready', 'x')", "breaks": "sys.exit(1)", "needs": ""},
        f"""
        set_tests_properties(sets PROPERTIES FIXTURES_SETUP good)
        set_tests_properties(cleans PROPERTIES FIXTURES_CLEANUP good)
        set_tests_properties({" ".join(users)} PROPERTIES FIXTURES_REQUIRED good)
        set_tests_properties(breaks PROPERTIES FIXTURES_SETUP bad)
        set_tests_properties(needs PROPERTIES FIXTURES_REQUIRED bad)
        """,
    )
    runs = project.run_all(ctest="build", groups=[{"dtype": "other", "shards": 4}])
    wanted = {**dict.fromkeys([*users, "sets", "cleans"], "passed"), "breaks": "failed", "needs": "not_run"}
    assert sorted((each.test, each.outcome) for run in runs for each in run.results) == sorted(wanted.items())


def test_arguments_select_and_listed_tests_keep_their_order(project):
    configure(project, dict.fromkeys(["a", "b", "c"], ""))
    assert list(project.outcomes(project.run(ctest="build", args=("-R", "b|c")))) == ["b", "c"]
    assert list(project.outcomes(project.run_tests(["c", "gone", "a"], ctest="build"))) == ["c", "a"]


@pytest.mark.parametrize(("folder", "gap"), [("absent", "does not exist"), (".", "no tests were found")])
def test_a_folder_that_was_not_built_is_a_gap(project, folder, gap):
    assert gap in project.run(ctest=folder).gaps[0]

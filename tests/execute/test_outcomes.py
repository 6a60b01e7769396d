import importlib.util
import json
import os

import pytest

from ci.errors import InputError
from ci.formats.job import decode_run


def test_each_kind_of_outcome(project):
    project.write(
        "test_a.py",
        """
        @pytest.fixture
        def bad_setup(): raise KeyError("in setup")
        @pytest.fixture
        def bad_teardown():
            yield
            raise OSError("in teardown")
        def test_pass(): pass
        def test_fail():
            print("said")
            subprocess.run([sys.executable, "-S", "-c", "import sys; sys.stderr.write('from a child')"])
            assert 1 + 1 == 3
        def test_skip(): pytest.skip("no reason to")
        @pytest.mark.xfail(reason="known")
        def test_xfail(): assert False
        @pytest.mark.xfail(strict=True)
        def test_xpass(): pass
        def test_setup(bad_setup): pass
        def test_both(bad_teardown): raise ValueError("in call")
        def test_exit(): sys.exit(0)
        class TestSub(unittest.TestCase):
            def test_sub(self):
                for n in range(50):
                    with self.subTest(n=n): self.assertEqual(n, 0)
            def test_sub_ok(self):
                with self.subTest(n=1): pass
        """,
    )
    run = project.run()
    failed = dict.fromkeys(["test_xpass", "test_setup", "test_both", "test_exit", "test_sub"], "failed")
    first = {"test_pass": "passed", "test_fail": "failed", "test_skip": "skipped", "test_xfail": "skipped"}
    assert list(project.outcomes(run).items()) == [*first.items(), *failed.items(), ("test_sub_ok", "passed")]
    assert (run.gaps, run.warnings, run.fault) == ((), (), None)
    [failure] = project.result(run, "test_fail").failures
    assert failure.text.startswith("Traceback") and failure.text.endswith("assert (1 + 1) == 3")
    assert "_pytest" not in failure.text
    assert (failure.stdout.strip(), failure.stderr, failure.runner) == ("said", "from a child", run.runner)
    assert project.result(run, "test_skip").note == "no reason to"
    assert project.result(run, "test_xfail").note == "expected failure: known"
    assert [each.phase for each in project.result(run, "test_setup").failures] == ["setup"]
    assert [each.phase for each in project.result(run, "test_both").failures] == ["call", "teardown"]
    assert sum(len(each.places) for each in project.result(run, "test_sub").failures) == 49
    assert decode_run((project.out / "results.json").read_bytes(), str(project.out)) == run
    assert json.loads((project.out / "environment.json").read_text())["packages"]["pytest"]
    assert (run.environment.device, run.environment.devices) == ("", None)


def test_files_that_cannot_be_collected_leave_the_others_running(project):
    project.write("helper.py", "from os import gone")
    project.write("test_import.py", "import helper")
    project.write("test_skipped.py", "pytest.skip('not here', allow_module_level=True)")
    project.write("test_syntax.py", "def (")
    project.write("test_z.py", "def test_ok(): pass")
    run = project.run()
    assert project.outcomes(run) == {
        "test_import.py": "failed",
        "test_skipped.py": "skipped",
        "test_syntax.py": "failed",
        "test_ok": "passed",
    }
    [failure] = project.result(run, "test_import.py").failures
    diagnosis = project.rules.diagnose(failure)
    assert (failure.phase, diagnosis.category, run.gaps) == ("collect", "import", ())
    assert [frame.file.rpartition("/")[2] for frame in diagnosis.frames] == ["test_import.py", "helper.py"]


@pytest.mark.parametrize(
    ("file", "args", "cause"),
    [("conftest.py", (), "nowhere"), ("sub/conftest.py", (), "nowhere"), ("unused.py", ("--no-such",), "--no-such")],
)
def test_a_broken_conftest_or_option_is_a_fault_and_a_gap(project, file, args, cause):
    project.write(file, "import nowhere")
    project.write("sub/test_a.py", "def test_ok(): pass")
    run = project.run(args=args)
    assert cause in project.rules.diagnose(run.fault).cause
    assert len(run.gaps) == 1 and not run.results


def test_the_users_options_do_not_change_the_results(project, monkeypatch):
    plugins = ["xdist.plugin", "pytest_timeout", "pytest_rerunfailures"]
    if "TEST_PYTHON" in os.environ or not all(importlib.util.find_spec(name.partition(".")[0]) for name in plugins):
        pytest.skip("needs xdist, pytest-timeout and pytest-rerunfailures")
    loaded = " ".join(f"-p {name}" for name in plugins)
    monkeypatch.setenv("PYTEST_ADDOPTS", f"{loaded} -x -s -n 2 --lf --reruns 2 --timeout_method=thread --tb=no --pdb")
    project.write("pytest.ini", "[pytest]\naddopts = --maxfail=1 --sw --co --setup-plan --junitxml=own.xml -W error")
    project.write(
        "test_a.py",
        """
        calls = []
        def test_fail():
            calls.append(1)
            print("said")
            assert False
        def test_ran_once_and_here(): assert calls == [1]
        @pytest.mark.flaky(reruns=1)
        def test_marked_flaky():
            calls.append(2)
            assert calls.count(2) == 2
        @pytest.mark.timeout(0.3)
        def test_hang(): time.sleep(120)
        def test_last(): pass
        """,
    )
    run = project.run()
    assert list(project.outcomes(run).values()) == ["failed", "passed", "passed", "failed", "passed"]
    assert [each.stdout.strip() for each in project.result(run, "test_fail").failures] == ["said"]
    assert len(project.result(run, "test_marked_flaky").failures) == 1
    assert project.result(run, "test_hang").failures[0].text.startswith("Timeout: the test ran past 0.3 s")
    assert not {"own.xml", ".pytest_cache"} & {path.name for path in project.root.iterdir()}


def test_tests_see_their_own_environment_and_nothing_of_ours(project):
    project.platform["env"]["BOTH"] = "platform"
    project.write("ci.py", "MINE = True")
    project.write(
        "test_a.py",
        """
        import ci, gc, multiprocessing
        from unittest import mock
        PAUSED = not gc.isenabled()
        def test_it():
            assert ci.MINE and "msgspec" not in sys.modules
            assert not any("standalone" in entry for entry in sys.path)
            given = {"XPU_CI_DEVICE": "cpu", "XPU_CI_PLATFORM": "p", "OWN": "1", "BOTH": "platform"}
            assert given.items() <= dict(os.environ).items()
            assert PAUSED and gc.isenabled()
        def test_spawn():
            child = multiprocessing.get_context("spawn").Process(target=print)
            child.start()
            child.join()
            assert child.exitcode == 0
        def test_mocks(monkeypatch):
            for name in ("os.write", "os.getpid", "json.dumps", "time.monotonic"):
                monkeypatch.setattr(name, mock.Mock(return_value=0))
        def test_capfd(capfd):
            print("mine")
            assert capfd.readouterr().out.strip() == "mine"
        """,
    )
    run = project.run(env={"OWN": "1", "BOTH": "suite"})
    assert [(result.outcome, result.failures) for result in run.results] == [("passed", ())] * 4


def test_output_is_capped_and_holds_no_secret(project):
    project.write(
        "test_a.py",
        """
        TOKEN = "gh" + "p_" + "a1" * 18
        def test_flood():
            print("first", TOKEN, "x" * 5_000_000, "last", sep="\\n")
            os.write(2, b"\\xff\\x00")
            raise ValueError(TOKEN + "\\ud800")
        def test_skip(): pytest.skip(TOKEN)
        """,
    )
    [failure] = project.run().results[0].failures
    assert failure.stdout.split()[:2] == ["first", "***"] and failure.stdout.split()[-1] == "last"
    assert len(failure.stdout) <= 16_000 and "left out" in failure.stdout
    assert failure.stderr == "\ufffd\x00"
    files = [path for path in project.out.rglob("*") if path.is_file()]
    assert len(files) == 6 and not any(b"a1a1a1" in path.read_bytes() for path in files)


def test_stale_results_are_replaced_and_other_files_are_kept(project):
    project.write("test_a.py", "def test_old(): pass")
    project.run()
    foreign = [project.out / "notes.txt", project.out / "logs" / "pytest-mine.log"]
    for path in foreign:
        path.write_text("mine")
    project.write("test_a.py", "")
    run = project.run()
    assert not run.results
    assert run.gaps == ("no tests were found in the suite; check its `root`, `paths` and `args`, and any pattern",)
    assert all(path.exists() for path in foreign) and len(list((project.out / "logs").iterdir())) == 3
    assert b"test_old" not in b"".join(path.read_bytes() for path in project.out.glob("*.*"))


def test_bad_input(project):
    with pytest.raises(InputError, match="absent: the suite's root is not a folder"):
        project.run(root="absent")
    with pytest.raises(InputError, match="no-python: no such Python"):
        project.run({"python": "no-python"})
    project.out.write_text("a file")
    with pytest.raises(InputError, match="logs: cannot write the results here"):
        project.run()

import os
import re

import pytest

POSIX = os.name != "nt"

AROUND = """
@pytest.fixture
def armed():
    print("in setup", file=sys.stderr)
    {setup}
    yield
    {teardown}
def test_before(): pass
def test_fault(armed): {call}
def test_after(): pass
"""
SEGFAULT = f"import faulthandler; faulthandler.{'_sigsegv' if POSIX else '_read_null'}()"


def around(**statements):
    return AROUND.format(**{"setup": "pass", "call": "pass", "teardown": "pass", **statements})


def survive(project, faults, **suite):
    """Runs each fault between two sound tests, in a file of its own, and gives each one's failures."""
    for number, statements in enumerate(faults):
        project.write(f"test_{number}.py", around(**statements))
    run = project.run(**suite)
    assert ([result.outcome for result in run.results], run.gaps) == (["passed", "failed", "passed"] * len(faults), ())
    return [result.failures for result in run.results[1::3]]


def test_a_death_is_blamed_on_the_test_that_ran(project):
    deaths = [
        ("call", SEGFAULT, r"Process died with (SIGSEGV \(signal 11\)|an access violation.*)\n(?s:.*)in test_fault"),
        ("setup", "os.abort()", r"Process (died with|exited with code 3)(?s:.*)in armed"),
        ("teardown", "os._exit(0)", "Process exited with code 0 before the test ended$"),
        ("call", "raise KeyboardInterrupt", r"Process exited with code 2 (?s:.*)\nKeyboardInterrupt"),
        ("call", "pytest.exit('bye', 0)", r"Process exited with code 0 (?s:.*)bye"),
        *([("call", "os.killpg(0, signal.SIGTERM)", "Process died with SIGTERM")] if POSIX else []),
    ]
    found = survive(project, [{phase: statement} for phase, statement, _ in deaths])
    for (phase, _, text), [failure] in zip(deaths, found, strict=True):
        assert re.match(text, failure.text)
        assert (failure.phase, failure.ended, failure.stderr.strip()) == (phase, "crash", "in setup")
        assert project.rules.diagnose(failure).category == "crash"


def test_a_hang_is_ended_and_shows_its_stack(project):
    deaf = "signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals()); ctypes.PyDLL(None).sleep(120)"
    hangs = [({"call": "assert False", "teardown": "time.sleep(120)"}, "in armed")]
    hangs += [
        ({"setup": "os.fork()", "call": deaf}, "in test_fault"),
        ({"call": "os.kill(os.getpid(), signal.SIGSTOP)"}, ""),
    ] * POSIX
    found = survive(project, [statements for statements, _ in hangs], test_timeout=0.7)
    for (statements, frame), (*earlier, failure) in zip(hangs, found, strict=True):
        assert failure.text.startswith("Timeout: the test ran past 0.7 s") and frame in failure.text
        assert failure.ended == "timeout" and len(earlier) == ("teardown" in statements)


def test_a_test_that_breaks_pytest_takes_no_other_with_it(project):
    assert all(survive(project, [{"call": "sys.stdout.close()"}, *[{"call": "os.closerange(0, 256)"}] * POSIX]))


@pytest.mark.skipif(not POSIX, reason="needs fork")
def test_harmless_mischief_fails_nothing(project):
    project.write(
        "test_a.py",
        """
        def test_close(): os.close(1), os.close(2)
        def test_chdir(): os.chdir("/")
        def test_fork_returns():
            if pid := os.fork(): assert os.waitpid(pid, 0)[1] == 0
        def test_fork_exits():
            if not (pid := os.fork()): sys.exit(7)
            assert os.waitpid(pid, 0)[1] >> 8 == 7
        def test_fork_uses_faulthandler():
            if not (pid := os.fork()): __import__("faulthandler").cancel_dump_traceback_later()
            else: os.waitpid(pid, 0)
        def test_once(): pathlib.Path(__file__).with_name("once").touch(exist_ok=False)
        """,
    )
    assert [result.outcome for result in project.run(test_timeout=20).results] == ["passed"] * 6


@pytest.mark.skipif(not POSIX, reason="needs fork")
def test_a_childs_crash_is_not_shown_for_a_later_death(project):
    project.write("test_a.py", "def test_a(): os.waitpid(os.fork() or os.abort(), 0)\ndef test_b(): os._exit(0)")
    assert project.run().results[1].failures[0].text == "Process exited with code 0 before the test ended"


def test_deaths_during_collection_fail_only_their_file(project):
    project.write("test_a.py", "def test_a(): pass")
    project.write("test_abort.py", "print('last words', file=sys.stderr); os.abort()")
    project.write("test_exit.py", "sys.exit(0)")
    project.write("test_poison.py", "os.environ['LOST'] = '1'; raise RuntimeError('UR_RESULT_ERROR_DEVICE_LOST')")
    project.write("test_z.py", "def test_z(): assert 'LOST' not in os.environ")
    run = project.run()
    files = dict.fromkeys(["test_abort.py", "test_exit.py", "test_poison.py"], "failed")
    assert (project.outcomes(run), run.gaps) == ({**files, "test_a": "passed", "test_z": "passed"}, ())
    [failure] = project.result(run, "test_abort.py").failures
    assert (failure.phase, failure.ended, failure.stderr.strip()) == ("collect", "crash", "last words")


def test_an_import_has_its_own_limit(project):
    project.write("test_hang.py", "time.sleep(120)")
    project.write("test_slow.py", "time.sleep(0.5)\ndef test_ok(): pass")
    run = project.run(test_timeout=0.4, collect_timeout=4)
    assert project.outcomes(run) == {"test_hang.py": "failed", "test_ok": "passed"}
    assert re.match(r"Timeout: the import ran past 4 s\n(?s:.*)test_hang.py", run.results[0].failures[0].text)


def test_a_conftest_that_kills_the_process_is_a_gap(project):
    project.write("sub/conftest.py", "os.abort()")
    project.write("sub/test_a.py", "def test_a(): pass")
    run = project.run()
    assert run.fault.ended == "crash" and run.gaps and not run.results


@pytest.mark.parametrize("end", ["pass", "os.abort()"])
def test_no_process_is_left_however_it_was_detached(project, end):
    project.write(
        "test_a.py",
        f"""
        SLEEPER = {project.sleeper()!r}
        BARE = {{name: os.environ[name] for name in ("SYSTEMROOT", "LD_LIBRARY_PATH") if name in os.environ}}
        def test_a():
            subprocess.Popen(SLEEPER)
            detach = f"import subprocess; subprocess.Popen({{SLEEPER!r}}, start_new_session=True, env={{BARE!r}})"
            subprocess.run([sys.executable, "-S", "-c", detach], check=True)
            pathlib.Path("started").touch()
            {end}
        """,
    )
    project.run()
    assert (project.root / "started").exists() and not project.sleepers()


def test_the_tests_after_a_poisoned_device_get_true_results(project):
    project.write(
        "test_a.py",
        """
        lost = []
        @pytest.mark.parametrize("n", range(4))
        def test_kernel(n):
            lost.append(n == 1)
            if any(lost): raise RuntimeError("Native API failed. Native API returns: 20 (UR_RESULT_ERROR_DEVICE_LOST)")
        """,
    )
    assert [result.outcome for result in project.run().results] == ["passed", "failed", "passed", "passed"]


def test_too_many_restarts_end_as_incomplete(project):
    project.write("test_a.py", "@pytest.mark.parametrize('n', range(4))\ndef test_dies(n): os._exit(1)")
    run = project.run(max_restarts=1)
    assert [result.outcome for result in run.results] == ["failed", "failed", "not_run", "not_run"]
    assert "max-restarts" in run.gaps[0]


def test_a_test_that_a_fresh_process_cannot_find_did_not_run(project):
    project.write("test_a.py", "def test_dies(): os._exit(1)\nglobals()[f'test_{os.getpid()}'] = lambda: None")
    result = project.run().results[1]
    assert result.outcome == "not_run" and "its id differs" in result.note


def test_a_file_that_dies_only_on_a_later_import_does_not_stop_the_rest(project):
    dies = "def test_dies(): pathlib.Path('died').touch(); os._exit(1)"
    project.write("test_a.py", f"if os.path.exists('died'): os._exit(9)\n{dies}\ndef test_b(): pass")
    project.write("test_c.py", "def test_c(): pass")
    run = project.run()
    assert project.outcomes(run) == {"test_dies": "failed", "test_b": "not_run", "test_c": "passed"}
    assert "code 9" in project.result(run, "test_b").note

"""`preload`, with modules that are installed in an environment of the test's own."""

import os
import signal
import subprocess
import textwrap
import venv
from pathlib import Path

import psutil
import pytest

from ci.execute.preload import Preloads

pytestmark = pytest.mark.skipif(os.name == "nt", reason="Windows cannot fork")

HEAVY = """
import os, tempfile
with open(os.environ["IMPORTS"], "a") as file:
    file.write(os.environ.get("FLAVOUR", "plain") + "\\n")
FOLDER = tempfile.TemporaryDirectory(dir=os.path.dirname(os.environ["IMPORTS"]))
STATE = []
"""
CLEAN = """
import heavy
def test_clean():
    assert not heavy.STATE and os.path.isdir(heavy.FOLDER.name)
    heavy.STATE.append(1)
"""


@pytest.fixture
def install(project):
    """Writes a module where the tests' Python finds it with no PYTHONPATH."""
    home = project.folder / "env"
    venv.create(home, symlinks=True)
    [packages] = home.glob("lib/*/site-packages")
    (packages / "outer.pth").write_text(str(Path(pytest.__file__).parents[1]))
    project.python = str(home / "bin" / "python")
    project.platform["env"]["IMPORTS"] = str(project.folder / "imports")

    def write(text, name="heavy"):
        (packages / f"{name}.py").write_text(textwrap.dedent(text))

    write(HEAVY)
    return write


def imports(project):
    return (project.folder / "imports").read_text().split()


def test_restarts_and_retries_share_one_import_and_no_state(project, install):
    for name in "ab":
        project.write(f"test_{name}.py", f"{CLEAN}def test_crash(): os.abort()")
    run = project.run(preload=("heavy",), retries=1)
    assert [(each.outcome, len(each.failures)) for each in run.results] == [("passed", 0), ("failed", 2)] * 2
    assert (imports(project), run.warnings) == (["plain"], ())


def test_a_fork_sees_and_suffers_what_a_fresh_process_does(project, install):
    project.platform["env"]["PYTHONPATH"] = os.pathsep.join(("lib", str(project.folder)))
    project.write("lib/sitecustomize.py", "sys.customized = True")
    project.write(
        "test_a.py",
        f"""
        import heavy
        def test_start():
            signals = signal.pthread_sigmask(signal.SIG_BLOCK, ()), signal.getsignal(signal.SIGINT)
            names = sorted(set(os.environ) - {{"LC_CTYPE"}})
            raise ValueError(sys.customized, sys.path, os.getcwd(), os.getsid(0) == os.getpid(), signals, names)
        def test_crash(): print("last words"); ctypes.string_at(0)
        def test_exit(): os._exit(0)
        def test_hang():
            pathlib.Path("pid").write_text(str(subprocess.Popen({project.sleeper()}, start_new_session=True).pid))
            time.sleep(120)
        def test_no_sleeper_is_left():
            assert not pathlib.Path("/proc", pathlib.Path("pid").read_text()).exists()
        """,
    )

    def seen(**suite):
        run = project.run(test_timeout=1, **suite)
        failures = [each for result in run.results for each in result.failures]
        texts = [[line for line in each.text.splitlines() if "hread 0x" not in line] for each in failures]
        return project.outcomes(run), run.warnings, texts, [(each.ended, each.stdout) for each in failures]

    forked = seen(preload=("heavy",))
    assert imports(project) == ["plain"]
    assert forked == seen(preload=())
    assert list(forked[0].values()) == ["failed"] * 4 + ["passed"]


@pytest.mark.parametrize(
    ("module", "why"),
    [
        ("import absent", "an import raised ModuleNotFoundError: No module named 'absent'"),
        ("import os; os.abort()", "the process that imports them died"),
        ("import time; time.sleep(120)", "the imports ran past 3 s"),
        ("import threading; threading.Timer(120, print).start()", "the imports start a thread"),
        ("device = open('/dev/zero')", "the imports open /dev/zero"),
        ("import sys; sys.modules['torch.xpu'] = sys.modules[__name__]; _is_in_bad_fork = lambda: True", "device"),
    ],
)
def test_what_cannot_be_forked_from_gives_way_to_fresh_processes(project, install, module, why):
    install(f"import sys\nif not hasattr(sys, 'testing'):\n    {module}", "unfit")
    project.write("test_a.py", "sys.testing = True\nimport unfit\ndef test_fresh(): pass")
    run = project.run(preload=("unfit",), collect_timeout=3 if "ran past" in why else 60)
    [warning] = run.warnings
    assert project.outcomes(run) == {"test_fresh": "passed"}
    assert warning.startswith("`preload` was not used: ") and warning.endswith(why)


def test_a_module_on_the_search_path_goes_before_an_installed_one(project, install):
    project.write("heavy.py", "OWN = True")
    project.write("test_a.py", "import heavy\ndef test_own(): assert heavy.OWN")
    run = project.run(preload=("heavy",))
    assert project.outcomes(run) == {"test_own": "passed"}
    assert run.warnings[0].endswith("heavy.py hides the installed heavy")


def test_a_module_sees_the_variables_that_were_set_before_its_import(project, install):
    project.write("conftest.py", "os.environ['FLAVOUR'] = 'sweet'")
    install(HEAVY + "FLAVOUR = os.environ['FLAVOUR']\nos.environ['LOADED'] = '1'")
    before = "assert 'heavy' not in sys.modules and 'LOADED' not in os.environ\nimport heavy\n"
    test = "def test_it(): assert (heavy.FLAVOUR, os.environ['LOADED']) == ({!r}, '1')"
    for name in "ac":
        project.write(f"test_{name}.py", before + test.format("sweet"))
    project.write("test_b.py", f"os.environ['FLAVOUR'] = 'sour'\n{before}{test.format('sour')}")
    late = (
        "def test_1(): pass\ndef test_2(): os.environ['FLAVOUR'] = 'late'; import heavy; assert heavy.FLAVOUR == 'late'"
    )
    project.write("test_d.py", late)
    run = project.run(preload=("heavy",), max_restarts=0)
    assert ([each.outcome for each in run.results], run.gaps) == (["passed"] * 5, ())
    assert imports(project) == ["sweet", "sour", "late"]


def test_other_variables_mean_another_import(project, install):
    project.write("test_a.py", CLEAN)
    with Preloads() as preloads:
        for env in {}, {"PYTHONPATH": "lib", "OLDPWD": "/"}, {"FLAVOUR": "sweet"}, {}:
            run = project.run_tests(["test_a.py::test_clean"], {"preloads": preloads}, preload=("heavy",), env=env)
            assert project.outcomes(run) == {"test_clean": "passed"}
    assert imports(project) == ["plain", "sweet"]


def test_each_fork_draws_its_own_random_numbers(project):
    project.platform["env"]["OMP_NUM_THREADS"] = "1"
    drawn = "random.random(), numpy.random.rand(), torch.rand(1, dtype=torch.float64).item()"
    project.write("test_a.py", f"import numpy, random, torch\ndef test_draw(): raise ValueError({drawn})")
    run = project.run(preload=("torch", "numpy.random", "random"), retries=1)
    numbers = {word for each in run.results[0].failures for word in each.text.rpartition("(")[2].split()}
    assert (len(numbers), run.warnings) == (6, ())


def test_a_fork_ends_with_its_keeper_and_the_job_goes_on(project, install):
    project.write(
        "test_a.py",
        """
        def test_kill():
            pathlib.Path("pid").write_text(str(os.getpid()))
            os.kill(os.getppid(), signal.SIGKILL)
            time.sleep(120)
        def test_after(): pass
        """,
    )
    run = project.run(preload=("heavy",))
    assert project.outcomes(run) == {"test_kill": "failed", "test_after": "passed"}
    assert not Path("/proc", (project.root / "pid").read_text()).exists()


@pytest.mark.parametrize("number", [signal.SIGTERM, getattr(signal, "SIGKILL", None)])
def test_nothing_outlives_the_command(project, install, number):
    start = f"subprocess.Popen({project.sleeper()}, start_new_session=True); open('started', 'w')"
    project.write("test_a.py", f"import heavy\ndef test_wait(): {start}; time.sleep(120)")
    env = {**os.environ, "TMPDIR": str(project.folder)}
    with subprocess.Popen(project.command(preload=("heavy",)), env=env, stderr=subprocess.DEVNULL) as command:
        project.wait_for("started")
        command.send_signal(number)
    mine = str(project.folder)
    project.wait_until(lambda: all(mine not in str(each.info) for each in psutil.process_iter(["cmdline"])))
    assert imports(project) == ["plain"]

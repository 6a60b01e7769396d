"""`--base`, through the real commands, with real git and pytest."""

import json
import os
import shutil
import sys
import venv
from pathlib import Path

import pytest

CONFIG = """
platforms: {cpu: {runs-on: [any], os: %s, min-disk-gb: 0, min-shm-mb: 0}}
suites: {unit: {root: ../tests%s}}
rerun: {%s}
"""
CALC = "def add(a, b):\n    return a + b\n\n\ndef half(a):\n    return a // 2\n"
TESTS = """
from calc import add, half

def test_add():
    assert add(2, 2) == 4

def test_half():
    assert half(3) == 1.5, "rounded"
"""
ADD, HALF = "test_calc.py::test_add", "test_calc.py::test_half"


class Project:
    """A repository whose main has one test that passes and one that fails."""

    def __init__(self, top, ci, git, write):
        self.top, self._ci, self._git, self._write = top, ci, git, write
        self.env = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTHONPATH": str(top / "src")}
        git("init", "-q", top)
        self.configure()
        self.write({"src/calc.py": CALC, "tests/test_calc.py": TESTS, ".gitignore": "__pycache__\nbuild\n"})

    def configure(self, rerun="", suite=""):
        self.write({"matrix/ci.yaml": CONFIG % ("windows" if os.name == "nt" else "linux", suite, rerun)})

    def write(self, files):
        for name, text in files.items():
            self._write(self.top / name, text)

    def git(self, *args):
        return self._git(*args, cwd=self.top)

    def commit(self, files=None):
        self.write(files or {})
        self.git("add", "-A")
        self.git("commit", "-qm", "change", "--allow-empty")
        return self.git("rev-parse", "HEAD")

    def break_add(self):
        self.write({"src/calc.py": CALC.replace("a + b", "a - b")})

    def ci(self, *args):
        return self._ci(*args, cwd=self.top, env=self.env)

    def judge(self, *args):
        self.done = self.ci(*args, "--format=json")
        assert self.done.stdout, self.done.stderr
        self.report = json.loads(self.done.stdout)
        self.reasons = {each["test"]: each["reason"] for each in self.report["failures"]}
        return {each["test"]: each["verdict"] for each in self.report["failures"]}

    def check(self, *args, base="main"):
        return self.judge("check", f"--base={base}", *args)


@pytest.fixture
def project(tmp_path, ci, git, write):
    return Project(tmp_path / "the project", ci, git, write)


def test_uncommitted_work_is_judged_with_no_state_and_left_as_it_was(project):
    project.commit()
    project.break_add()
    project.write({"tests/test_new.py": "def test_new():\n    assert False\n", "tests/test_typo.py": "def (\n"})
    status, index = project.git("status", "--porcelain"), (project.top / ".git/index").read_bytes()
    assert project.check() == {
        ADD: "regression",
        HALF: "unrelated",
        "test_new.py::test_new": "regression",
        "test_typo.py": "regression",
    }
    assert project.done.returncode == 1
    assert (project.top / ".git/index").read_bytes() == index
    assert project.git("status", "--porcelain") == status


def test_ignored_and_outside_files_reach_the_base(project):
    needs = """
    from pathlib import Path
    TOP = Path(__file__).parents[1]
    def test_data():
        assert (TOP / "build/data.txt").read_text() + (TOP / "../upstream/data.txt").read_text() == "other"
    """
    project.commit({"tests/test_calc.py": needs, "build/data.txt": "a", "../upstream/data.txt": "b"})
    os.utime(project.top / "build/data.txt", (1, 1))
    project.break_add()
    assert project.check() == {"test_calc.py::test_data": "unrelated"}
    assert project.done.returncode == 0
    assert (project.top / "build/data.txt").exists()
    assert (project.top / "../upstream/data.txt").exists()


@pytest.mark.parametrize("route", ["a full path", "an installed copy"])
def test_a_base_that_imports_the_change_excuses_nothing(project, route):
    folder = project.top / ("src" if route == "a full path" else "../site")
    project.commit({"tests/conftest.py": f"import sys\nsys.path.insert(0, {str(folder)!r})\n"})
    project.break_add()
    shutil.copytree(project.top / "src", project.top / "../site")
    assert project.check() == {ADD: "unknown", HALF: "unknown"}
    assert "src/calc.py" in project.reasons[ADD]


def test_the_base_runs_with_its_own_configuration(project):
    project.commit({"tests/test_calc.py": "import os\ndef test_add():\n    assert 'FAST' not in os.environ\n"})
    project.configure(suite=", env: {FAST: '1'}")
    assert project.check() == {ADD: "regression"}


def test_native_code_is_judged_only_with_a_build_of_the_base(project):
    build = "import shutil, os; os.mkdir('build'); shutil.copy('src/calc.c', 'build/calc.py')"
    project.configure(rerun=f"setup: '\"{sys.executable}\" make.py'")
    project.commit({"src/calc.c": CALC, "make.py": build})
    project.write({"src/calc.c": CALC.replace("a + b", "a - b"), "build/calc.py": CALC.replace("a + b", "a - b")})
    project.env["PYTHONPATH"] = str(project.top / "build")
    assert project.check() == {ADD: "regression", HALF: "unrelated"}
    project.configure()
    assert project.check() == {ADD: "unknown", HALF: "unknown"}
    assert "src/calc.c, and the base was not built" in project.reasons[ADD]


def test_a_test_that_needs_an_earlier_one_is_not_excused_by_failing_alone(project):
    tests = "import os\ndef test_first():\n    os.environ['READY'] = '1'\ndef test_add():\n    os.environ['READY']\n"
    project.commit({"tests/test_calc.py": tests})
    project.write({"tests/test_calc.py": tests.replace("test_first", "first")})
    assert project.check() == {ADD: "regression"}


def test_a_leak_is_reported_with_the_test_that_leaks(project):
    tests = "import calc\ndef test_one(): pass\ndef test_two(): pass\n" + TESTS.replace("1.5", "1")
    project.commit({"tests/test_calc.py": tests})
    leak = "two(): calc.add.__code__ = (lambda a, b: 0).__code__"
    project.write({"tests/test_calc.py": tests.replace("two(): pass", leak)})
    assert project.check() == {ADD: "regression"}
    assert project.reasons[ADD].startswith("it fails only after test_calc.py::test_two")
    assert any(each["reproduce"].endswith(f"::test_two {ADD}") for each in project.report["clusters"])


def test_code_that_hides_a_tool_from_a_later_test_is_blamed(project):
    tool = "def test_tool(): subprocess.run(['git', '--version'], check=True)"
    tests = f"import paths, subprocess\ndef test_tidy(): paths.tidy()\n{tool}"
    project.commit({"tests/paths.py": "def tidy(): pass", "tests/test_z.py": tests})
    project.write({"tests/paths.py": "import os\ndef tidy(): os.environ['PATH'] = ''"})
    assert project.check()["test_z.py::test_tool"] == "regression"
    assert "only after test_z.py::test_tidy" in project.reasons["test_z.py::test_tool"]


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot fork")
def test_the_job_and_both_sides_are_forked_from_one_process(project):
    note = "import json, os\nopen(os.environ['NOTES'], 'a').write(f'{id(json)} {hash(\"a\")}\\n')"
    project.env["NOTES"] = str(project.top.parent / "notes")
    project.configure(suite=", preload: [json]")
    project.commit({"tests/conftest.py": note})
    project.break_add()
    assert project.check() == {ADD: "regression", HALF: "unrelated"}
    notes = (project.top.parent / "notes").read_text().splitlines()
    assert len(notes) > 5 and len(set(notes)) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows cannot fork")
def test_preloading_the_changed_code_itself_excuses_nothing(project, tmp_path):
    venv.create(tmp_path / "env", symlinks=True)
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "editable.pth").write_text(f"{Path(pytest.__file__).parents[1]}\n{project.env.pop('PYTHONPATH')}\n")
    project.configure(suite=", preload: [calc]")
    project.commit()
    project.break_add()
    assert project.check("--python", tmp_path / "env/bin/python") == {ADD: "unknown", HALF: "unknown"}
    assert "read the work tree's src/calc.py" in project.reasons[ADD]


def test_tests_that_vanish_are_not_green(project):
    project.commit({"tests/test_calc.py": TESTS.replace("1.5", "1"), "tests/test_b.py": "def test_b(): pass\n"})
    project.write({"tests/conftest.py": "collect_ignore = ['test_calc.py']\n"})
    assert project.check() == {ADD: "regression", HALF: "regression"}
    assert (project.done.returncode, project.report["losses"][0]["gone"]) == (1, 2)


@pytest.mark.parametrize(
    ("rerun", "base", "why"),
    [
        ("setup: exit 7", "main", "the base did not build"),
        ("minutes: 0.0001", "main", "the time for reruns ran out"),
        ("", "mian", "no revision `mian`"),
        ("python: nowhere/python", "main", "`nowhere/python` does not exist"),
    ],
)
def test_bad_input_leaves_the_verdict_unknown_and_says_why(project, rerun, base, why):
    project.configure(rerun, ", retries: 0")
    project.commit()
    project.write({"src/calc.py": f"{CALC}# tidied\n"})
    assert project.check(base=base) == {HALF: "unknown"}
    assert project.done.returncode == 3
    assert why in project.reasons[HALF]


def test_a_job_fetches_its_base_and_corrects_an_old_record_for_a_later_triage(project, tmp_path):
    old = project.commit()
    state, results = tmp_path / "state", tmp_path / "results"
    project.ci("check", "--out", results)
    project.ci("record", results, "--state", state, "--commit", old)
    fixed = CALC.replace("//", "/").replace("a + b", "a - b")
    base = project.commit({"src/calc.py": fixed})
    project.commit({"src/calc.py": fixed.replace("/", "//")})
    (tmp_path / "changed").write_text("src/calc.py\n")
    known = ["--state", state, "--changed-files", tmp_path / "changed"]
    project.ci("matrix", "render", "--plan-out", tmp_path / "plan")
    run = ["run", "--plan", tmp_path / "plan", "--job=cpu.unit.other.1", "--out", results, "--base", base]
    assert project.ci(*run, *known).returncode == 0
    assert project.judge("triage", results, "--base-commit", base, *known) == {ADD: "unrelated", HALF: "regression"}

    project.git("clone", "-q", "--depth=1", project.top.as_uri(), tmp_path / "shallow")
    project.top, project.env["PYTHONPATH"] = tmp_path / "shallow", "../src"
    assert project.check(base=base) == {ADD: "unknown", HALF: "unknown"}
    assert "shallow" in project.reasons[ADD]
    assert project.ci(*run).returncode == 0
    assert project.judge("triage", results) == {ADD: "unrelated", HALF: "regression"}


@pytest.mark.parametrize(("needed_on_main", "code"), [(True, 0), (False, 3)])
def test_a_job_is_whole_without_a_tool_that_main_lacks_too(project, tmp_path, needed_on_main, code):
    needs = f"{CALC}def build():\n    raise RuntimeError('Ninja is required to load C++ extensions')\n"
    project.configure(suite=", retries: 0")
    project.write({"tests/test_calc.py": "import calc\ndef test_build(): calc.build()"})
    project.commit({"src/calc.py": needs if needed_on_main else f"{CALC}def build(): pass\n"})
    project.write({"src/calc.py": f"{needs}# tidied\n"})
    project.ci("matrix", "render", "--plan-out", plan := tmp_path / "plan.json")
    done = project.ci("run", "--plan", plan, "--job=cpu.unit.other.1", "--out", tmp_path / "out", "--base=main")
    assert done.returncode == code, done.stderr


def test_a_failing_statement_may_be_rewritten_but_not_made_worse(project):
    project.commit()
    renamed = {"src/calc.py": CALC.replace("half", "halve"), "tests/test_calc.py": TESTS.replace("half(3)", "halve(3)")}
    renamed["tests/test_calc.py"] = renamed["tests/test_calc.py"].replace("add, half", "add, halve")
    project.write(renamed)
    assert project.check() == {HALF: "unrelated"}
    project.write({"src/calc.py": renamed["src/calc.py"].replace("a // 2", "a * 2.0")})
    assert project.check() != {HALF: "unrelated"}


@pytest.mark.parametrize(("suite", "verdict", "code"), [("", "unrelated", 0), (", retries: 0", "unknown", 3)])
def test_a_file_that_fails_to_load_once_is_cleared_only_if_its_tests_ran(project, tmp_path, suite, verdict, code):
    project.configure(suite=suite)
    fault = tmp_path / "fault"
    once = f"import os\nif os.path.exists({str(fault)!r}):\n    os.remove({str(fault)!r})\n    raise MemoryError\n"
    project.commit({"tests/test_calc.py": once + "def test_it(): pass", "tests/test_b.py": "def test_it(): pass"})
    project.break_add()
    fault.touch()
    assert (project.check(), project.done.returncode) == ({"test_calc.py": verdict}, code)

"""The base's build, with a real C library: made once, taken from wheels, and shown to be what the base loads."""

import shutil
import subprocess
import sys
import zipfile

import pytest

from ci.rerun import cache
from ci.rerun.cache import BuildError, kept_build
from tests.rerun.test_rerun import Project

SOURCE = "int twice(int x) { return 2 * x; }\nint negate(int x) { return x; }\n"
TESTS = """
import ctypes, os, pathlib
lib = ctypes.CDLL(os.environ.get("LIBRARY") or str(pathlib.Path(__file__).parents[1] / "build/libops.so"))
def test_twice(): assert lib.twice(4) == 8
def test_negate(): assert lib.negate(4) == -4
"""
BUILD = "mkdir -p build && cc -shared -fPIC -o build/libops.so src/ops.c"
IMPORTER = "import sys; sys.path.append('../../pytorch/test')\nfrom test_nn import TestPool"
TWICE, NEGATE = "test_calc.py::test_twice", "test_calc.py::test_negate"
needs_c = pytest.mark.skipif(sys.platform != "linux" or not shutil.which("cc"), reason="needs a C compiler")


class Native(Project):
    """Main's `negate` is wrong."""

    def start(self, rerun="", tests=TESTS):
        self.configure(rerun)
        self.base = self.commit({"src/ops.c": SOURCE, "tests/test_calc.py": tests})

    def build(self, old="", new=""):
        self.write({"src/ops.c": SOURCE.replace(old, new)})
        subprocess.run(BUILD, shell=True, cwd=self.top, check=True)


@pytest.fixture
def native(tmp_path, ci, git, write):
    return Native(tmp_path / "repo", ci, git, write)


@needs_c
def test_the_base_is_built_once_for_all_commands(native, tmp_path):
    native.start(f"setup: '{BUILD} && echo >> {tmp_path}/builds'")
    native.build("2 * x", "3 * x")
    assert native.check() == {TWICE: "regression", NEGATE: "unrelated"}
    native.build("2 * x", "x + x")
    assert native.check() == {NEGATE: "unrelated"}
    assert (tmp_path / "builds").read_text() == "\n"


@needs_c
@pytest.mark.parametrize(
    ("setup", "why"),
    [(BUILD, "not the libops.so of its own build"), ("touch done", "made no library"), ("echo", "made no file")],
)
def test_a_base_that_loads_the_changes_library_excuses_nothing(native, tmp_path, setup, why):
    native.start(f"setup: '{setup}'")
    native.build("2 * x", "3 * x")
    native.env["LIBRARY"] = str(shutil.copy(native.top / "build/libops.so", tmp_path))
    assert native.check() == {TWICE: "unknown", NEGATE: "unknown"}
    assert why in native.reasons[TWICE]


@needs_c
def test_nor_does_one_that_loads_another_version_of_it_after_a_change_of_flags(native, tmp_path):
    native.write({"CMakeLists.txt": ""})
    native.start(f"setup: '{BUILD}'")
    native.build("2 * x", "3 * x")
    native.write({"src/ops.c": SOURCE, "CMakeLists.txt": "add_compile_options(-ffast-math)"})
    native.env["LIBRARY"] = str(shutil.copy(native.top / "build/libops.so", tmp_path / "libops.so.1.2"))
    assert native.check() == {TWICE: "unknown", NEGATE: "unknown"}
    assert "not the libops.so of its own build" in native.reasons[TWICE]


@needs_c
@pytest.mark.parametrize(("package", "verdict"), [("upstream", "unrelated"), ("src", "unknown")])
def test_an_extension_of_the_same_name_is_ours_only_in_our_package(native, tmp_path, write, package, verdict):
    theirs = write(f"site/{package}/__init__.py", "").with_name("_C.abi3.so")
    native.start(f"setup: '{BUILD} && cp build/libops.so build/_C.so'", f"{TESTS}ctypes.CDLL('{theirs}')")
    native.build("2 * x", "2 * x + (x == 9)")
    shutil.copy(native.top / "build/libops.so", theirs)
    assert native.check() == {NEGATE: verdict}


@needs_c
def test_a_set_up_that_overwrites_the_changes_library_makes_no_one_off(native, tmp_path):
    native.start(f"setup: '{BUILD} && cp -p build/libops.so {tmp_path}'")
    native.build("2 * x", "3 * x")
    native.env["LIBRARY"] = str(shutil.copy(native.top / "build/libops.so", tmp_path))
    assert native.check()[TWICE] == "unknown"
    assert "overwrote the change's" in native.reasons[TWICE]


CHAIN = """
from calc import add
class TestChain:
    made = []
    def test_1(self): self.made.append(1)
    def test_2(self): self.made.append(self.made[0] + 1)
    def test_3(self): assert add(self.made[1], 2) == 4
    def test_4(self): assert self.made[1] == 7, "old"
"""


def test_a_test_that_needs_those_before_it_is_judged_and_reproduced_after_them(native):
    native.commit({"tests/test_calc.py": CHAIN})
    native.break_add()
    assert native.check() == {
        "test_calc.py::TestChain::test_3": "regression",
        "test_calc.py::TestChain::test_4": "unrelated",
    }
    assert all(each["reproduce"].endswith(" pytest test_calc.py") for each in native.report["clusters"])


@needs_c
def test_a_name_that_upstream_dropped_needs_no_build(native, tmp_path, write):
    write("pytorch/test/test_nn.py", "class TestPoolingDevice: pass")
    native.write({"tests/test_nn_xpu.py": IMPORTER})
    native.start("setup: exit 1", TESTS[: TESTS.index("def test_negate")])
    native.build("2 * x", "x + x")
    assert native.check() == {"test_nn_xpu.py": "unrelated"}
    assert "setting up" not in native.done.stderr

    native.build("2 * x", "3 * x")
    assert native.check() == {"test_nn_xpu.py": "unrelated", TWICE: "unknown"}
    assert "the base did not build" in native.reasons[TWICE]


@needs_c
def test_with_no_record_a_build_shows_the_tests_that_native_code_no_longer_generates(native):
    generated = "import pytest\n@pytest.mark.parametrize('n', range(lib.twice(1)))\ndef test_lane(n): pass"
    native.start(f"setup: '{BUILD}'", TESTS[: TESTS.index("def test")] + generated)
    native.build("2 * x", "x")
    assert native.check() == {"test_calc.py::test_lane[1]": "regression"}


def wheel(native, folder, tag="py3-none-any"):
    folder.mkdir(exist_ok=True)
    with zipfile.ZipFile(folder / f"ops-1-{tag}.whl", "w") as archive:
        archive.write(native.top / "build/libops.so", "ops/libops.so")
        archive.writestr("ops/__init__.py", "import ctypes\nlib = ctypes.CDLL(__path__[0] + '/libops.so')")
        archive.writestr("ops-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: ops\nVersion: 1\n")
        archive.writestr("ops-1.dist-info/WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n")
        archive.writestr("ops-1.dist-info/RECORD", "")
    return folder / f"ops-1-{tag}.whl"


@needs_c
def test_a_job_asks_for_the_bases_wheels_and_goes_on_with_them(native, tmp_path):
    native.start()
    native.commit({"tests/test_calc.py": "from ops import lib\n" + TESTS[TESTS.index("def test") :]})
    native.build()
    base, wheels = native.git("rev-parse", "HEAD"), wheel(native, tmp_path / "kept").parent
    foreign = wheel(native, tmp_path / "foreign", "cp27-cp27m-win32").parent
    native.build("2 * x", "3 * x")
    zipfile.ZipFile(wheel(native, tmp_path / "head")).extractall(tmp_path / "site")
    native.env["PYTHONPATH"] = str(tmp_path / "site")
    plan, out = tmp_path / "plan.json", tmp_path / "out"
    native.ci("matrix", "render", "--plan-out", plan)

    def run(folder, *more):
        job = ["--plan", plan, "--job=cpu.unit.other.1", "--out", out, "--base=main", "--base-wheels", folder]
        said = native.ci("run", *job, *more).stderr
        return native.judge("triage", out, "--plan", plan), (out / "wants-base.txt").exists(), said

    unknown = {TWICE: "unknown", NEGATE: "unknown"}
    assert run(tmp_path / "to come")[:2] == (unknown, True)
    for folder, commit, why in (wheels, "f" * 40, "are of ffffffffff"), (foreign, base, "not a supported wheel"):
        (folder / "commit.txt").write_text(commit)
        verdicts, _, said = run(folder, "--resume")
        assert verdicts == unknown and why in said and why in native.reasons[TWICE]
    (wheels / "commit.txt").write_text(f"{base}\r\n", encoding="utf-16")
    assert run(wheels, "--resume")[:2] == ({TWICE: "regression", NEGATE: "unrelated"}, False)


class Builds:
    def __init__(self):
        self.made, self.said, self.outside = 0, [], ""

    def make(self, folder):
        self.made += 1
        (folder / "lib").mkdir()
        (folder / "lib/a.so").write_text("code")

    def use(self, key="a", make=None):
        with kept_build(key, make or self.make, lambda: self.outside, self.said.append) as folder:
            return folder


@pytest.fixture
def builds(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Builds()


def test_what_a_run_adds_to_a_build_goes_and_links_are_not_followed(builds, write):
    folder, own = builds.use(), write("work/data.txt", "mine")
    (folder / "lib/link").symlink_to(own.parent)
    (folder / "out").mkdir()
    assert builds.use() == folder
    assert (builds.made, sorted(path.name for path in folder.rglob("*")), own.exists()) == (1, ["a.so", "lib"], True)


@pytest.mark.parametrize(
    ("damage", "why"),
    [
        (lambda builds, folder: folder.with_suffix(".built").unlink(), "it was not finished"),
        (lambda builds, folder: folder.with_suffix(".built").write_bytes(b"\x84"), "it was not finished"),
        (lambda builds, folder: (folder / "lib/a.so").write_text("co"), "a.so has changed"),
        (lambda builds, folder: (folder / "lib/a.so").unlink(), "a.so is gone"),
        (lambda builds, folder: setattr(builds, "outside", "another commit"), "its Python has changed"),
    ],
)
def test_a_half_written_or_damaged_build_is_made_again(builds, damage, why):
    damage(builds, builds.use())
    assert (builds.use() / "lib/a.so").read_text() == "code"
    assert builds.made == 2 and builds.said[-1].endswith(why)


def test_a_build_that_fails_is_tried_once_in_each_attempt_of_a_run(builds, monkeypatch):
    def fail(folder):
        builds.make(folder)
        raise BuildError("no compiler")

    for attempt in "112":
        monkeypatch.setenv("GITHUB_RUN_ATTEMPT", attempt)
        with pytest.raises(BuildError, match="no compiler"):
            builds.use(make=fail)
    assert builds.made == 2


def test_only_the_last_builds_are_kept(builds):
    folders = [builds.use(key) for key in range(cache.KEPT + 1)]
    assert [folder.exists() for folder in folders] == [False] + [True] * cache.KEPT

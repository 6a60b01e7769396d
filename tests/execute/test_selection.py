from collections import Counter

from hypothesis import given
from hypothesis import strategies as st

from ci.execute.backlog import Backlog
from ci.execute.selection import again
from ci.plan.model import Pieces

NOTE_IMPORT = "with open('imports', 'a') as log: print(__name__, file=log)\n"
LARGE = """
class TestOps(unittest.TestCase): pass
for n in range(20):
    for dtype in ("float16", "bfloat16", "float64"):
        setattr(TestOps, f"test_op{n}_cpu_{dtype}", lambda self: None)
"""


def ids(run):
    return [result.test for result in run.results]


def test_the_jobs_add_up_and_build_only_their_own_tests(project):
    project.write("conftest.py", "def pytest_collection_modifyitems(items): print(len(items), file=open('built', 'a'))")
    project.write("test_ops.py", LARGE)
    runs = project.run_all(
        dtypes={"half": ("float16",), "double": ("float64",)},
        groups=[{"dtype": "half", "shards": 2}, {"dtype": "other", "shards": 1}],
    )
    dtypes = ("float16", "bfloat16")
    wanted = [f"test_ops.py::TestOps::test_op{n}_cpu_{dtype}" for n in range(20) for dtype in dtypes]
    assert Counter(test for run in runs for test in ids(run)) == Counter(wanted)
    views = [run.collected["test_ops.py"] for run in runs]
    assert [(view.tests, view.digest, view.unplanned) for view in views] == [(60, views[0].digest, {"double": 20})] * 3
    assert (project.root / "built").read_text().split() == [str(len(run.results)) for run in runs]


def test_a_job_imports_only_its_own_files_and_a_spare_one_succeeds(project):
    for name in "ab":
        project.write(f"test_{name}.py", f"{NOTE_IMPORT}def test_it(): pass")
    files = {"test_a.py": Pieces(shards=(1,)), "test_b.py": Pieces(shards=(2,))}
    first, _, spare = project.run_all(groups=[{"dtype": "other", "shards": 3, "files": files}])
    assert (project.root / "imports").read_text().split() == ["test_a", "test_b"]
    assert (ids(first), list(first.collected), first.unopened) == (
        ["test_a.py::test_it"],
        ["test_a.py"],
        ("test_b.py",),
    )
    assert (spare.results, spare.gaps, spare.unopened) == ([], (), ("test_a.py", "test_b.py"))


def test_what_the_user_deselects_is_no_part_of_the_suite(project):
    project.write("test_ops.py", LARGE)
    run = project.run(args=("-k", "op1_"))
    assert len(run.results) == run.collected["test_ops.py"].tests == 3


def test_what_a_conftest_drops_is_shown_as_skipped(project):
    project.write("conftest.py", "def pytest_collection_modifyitems(items): del items[0]; items[0].name = 'new'")
    project.write("test_a.py", "def test_dropped(): pass\ndef test_kept(): pass")
    assert project.outcomes(project.run()) == {"test_dropped": "skipped", "test_kept": "passed"}


def test_ids_are_relative_to_the_root_whatever_the_rootdir(project):
    project.write("../pytest.ini", "[pytest]\ndisable_test_id_escaping_and_forfeit_all_rights_to_community_support = 1")
    project.write("../upstream/test_up.py", "def test_up(): pass\ndef test_up_too(): pass")
    project.write("pkg/__init__.py", "")
    project.write(
        "pkg/test_a.py",
        """
        class TestA:
            @pytest.mark.parametrize("x", ["a::b/c", "é\\n"])
            def test_it(self, x): pass
        """,
    )
    run = project.run(paths=("pkg", "pkg/test_a.py", "../upstream/test_up.py::test_up"))
    assert sorted(ids(run)) == [
        "../upstream/test_up.py::test_up",
        "pkg/test_a.py::TestA::test_it[a::b/c]",
        "pkg/test_a.py::TestA::test_it[é\n]",
    ]
    assert {file: each.tests for file, each in run.collected.items()} == {
        "pkg/test_a.py": 2,
        "../upstream/test_up.py": 1,
    }


def test_a_package_is_named_without_its_place(project):
    for folder in ("lib", "lib/tests"):
        project.write(f"../site/{folder}/__init__.py", "")
    project.write("../site/lib/tests/test_a.py", "def test_dies(): os._exit(1)\ndef test_ok(): pass")
    suite = {"pyargs": ("lib.tests",), "env": {"PYTHONPATH": str(project.folder / "site")}}
    run = project.run(**suite)
    assert [(each.test, each.outcome) for each in run.results] == [
        ("lib/tests/test_a.py::test_dies", "failed"),
        ("lib/tests/test_a.py::test_ok", "passed"),
    ]


def test_first_skip_isolate_and_only_files(project):
    body = "def test_{0}(): pathlib.Path('{0}.pid').write_text(str(os.getpid()))\n"
    project.write("test_a.py", NOTE_IMPORT + "".join(map(body.format, ["alone", "apart", "plain", "skip", "first"])))
    project.write("test_skipped.py", NOTE_IMPORT)
    project.write("test_unlisted.py", NOTE_IMPORT)
    run = project.run(
        {
            "first": ["test_a.py::test_first"],
            "skip": lambda test, environment: f"not on {environment.python[0]}" if "skip" in test else None,
            "isolate": lambda test: test.endswith(("alone", "apart")),
            "only_files": frozenset({"./test_a.py", "test_skipped.py", "test_gone.py"}),
        }
    )
    order = ["test_skipped.py", "test_skip", "test_first", "test_plain", "test_alone", "test_apart"]
    assert list(project.outcomes(run).items()) == list(zip(order, ["skipped"] * 2 + ["passed"] * 4, strict=True))
    assert run.results[0].note == "not on 3"
    assert set((project.root / "imports").read_text().split()) == {"test_a"}
    assert len({path.read_text() for path in project.root.glob("*.pid")}) == 3
    assert run.warnings == ("listed files do not exist: test_gone.py",)


def test_listed_tests_run_once_in_their_order(project):
    project.write(
        "test_a.py", "seen = []\ndef test_1(): assert not seen\ndef test_2(): seen.append(2)\ndef test_3(): pass"
    )
    project.write("../upstream/test_up.py", "def test_up(): pass")
    project.write("test_broken.py", "import nowhere")
    project.write("test_other.py", NOTE_IMPORT)
    project.write("other/conftest.py", NOTE_IMPORT)
    project.write("other/test_more.py", "")
    listed = ["test_a.py::test_2", "../upstream/test_up.py::test_up", "test_a.py::test_1"]
    absent = ["test_a.py::test_gone", "test_gone.py::test_a", "test_broken.py::test_a"]
    run = project.run_tests([*listed, *absent], retries=3)
    assert ids(run) == [listed[0], listed[2], listed[1], "test_broken.py"] and run.gaps == ()
    assert [len(result.failures) for result in run.results] == [0, 1, 0, 1]
    assert not (project.root / "imports").exists()


REPEATED = """
@pytest.fixture
def counted():
    with open("turns", "a") as file:
        file.write(f"{os.getpid()} ")
    return len(pathlib.Path("turns").read_text().split())

def test_plain(counted):
    assert counted < 3

class TestLarge(unittest.TestCase):
    def setUp(self):
        assert not hasattr(self, "used")
        self.used = True

for number in range(50):
    setattr(TestLarge, f"test_{number}", lambda self: None)
"""


def test_a_listed_test_is_repeated_in_one_process_until_it_fails(project):
    project.write("test_a.py", REPEATED)
    case, plain = "test_a.py::TestLarge::test_7", "test_a.py::test_plain"
    listed = [again(case, 1), again(case, 2), *(again(plain, turn) for turn in range(4))]
    run = project.run_tests(listed)
    assert (ids(run), run.gaps) == (listed, ())
    assert [result.outcome for result in run.results] == ["passed"] * 4 + ["failed", "not_run"]
    assert len(set((project.root / "turns").read_text().split())) == 1


def test_listed_tests_whose_folder_is_gone_have_no_results(project):
    run = project.run_tests(["new/test_a.py::test_a"], paths=("new",))
    assert (run.results, run.gaps, run.fault) == ([], (), None)


@given(st.integers(0, 300), st.integers(1, 8), st.booleans(), st.randoms(use_true_random=False))
def test_a_backlog_hands_out_each_test_once_and_in_order(size, workers, alone, random):
    tests = [f"a.py::Test{number // 7}::test_{number}" for number in range(size)]
    backlog, done = Backlog(tests, alone=alone), []
    backlog.workers = workers
    while backlog:
        batch = backlog.take("a.py")
        assert alone or batch[-1] == tests[-1] or int(batch[-1].rpartition("_")[2]) % 7 == 6
        assert len(batch) == 1 or not alone
        ran = random.randint(1, len(batch))
        done += batch[:ran]
        backlog.put_first(batch[ran:])
    assert done == tests

"""Each file runs as upstream runs it: in a process of its own, with the same ids everywhere."""

import os
from collections import Counter

import pytest

from ci.execute.devices import share_cores
from ci.execute.standalone.xpu_ci_probe import local_cores, pci_address

PID = "def test_{}(): print(os.getpid(), file=open('pids', 'a'))\n"


@pytest.mark.parametrize("preload", [("torch",), ()], ids=["forked", "fresh"])
def test_files_share_neither_globals_nor_names_and_the_root_hides_no_package(project, preload):
    project.write("a/test_same.py", "import json\njson.patched = True\ndef test_a(): pass")
    project.write("b/test_same.py", "import json\ndef test_b(): assert not hasattr(json, 'patched')")
    project.write("b/test_root.py", "import colorsys\ndef test_root(): assert colorsys.rgb_to_hls")
    project.write("colorsys/__init__.py", "")
    assert project.outcomes(project.run(preload=preload)) == dict.fromkeys(["test_a", "test_root", "test_b"], "passed")


def test_parameters_from_a_set_each_run_once(project):
    project.write(
        "test_a.py",
        """
        noise = [object() for _ in range(os.getpid() % 97)]
        @pytest.mark.parametrize("case", [(name,) for name in {f"op{n}" for n in range(12)}])
        def test_names(case): print(case[0], file=open("ran", "a"))
        @pytest.mark.parametrize("case", {(type(f"T{n}", (), {}), n) for n in range(12)})
        def test_objects(case): print(case[1], file=open("ran", "a"))
        """,
    )
    project.run_all(groups=[{"dtype": "other", "shards": 3}])
    assert list(Counter((project.root / "ran").read_text().split()).values()) == [1] * 24


def test_what_a_failed_test_made_its_class_skip_runs_in_a_new_process(project):
    project.write(
        "test_a.py",
        """
        class Test(unittest.TestCase):
            spoiled = False
            def setUp(self):
                if self.spoiled: self.skipTest(f"Previous test failed, skipping {self.id()}")
            def test_1(self): Test.spoiled = True; self.fail()
            def test_2(self): Test.spoiled = True; self.fail()
            def test_3(self): pass
        def test_always(): pytest.skip("Previous test failed")
        """,
    )
    outcomes = project.outcomes(project.run(max_restarts=0))
    assert outcomes == {"test_1": "failed", "test_2": "failed", "test_3": "passed", "test_always": "not_run"}


def test_a_failure_is_told_before_a_teardown_that_hangs_under_a_flaky_mark(project):
    project.write(  # It holds its reports back until the teardown has ended, as pytest-rerunfailures does.
        "conftest.py",
        """
        from _pytest.runner import runtestprotocol
        def pytest_runtest_protocol(item, nextitem):
            for report in runtestprotocol(item, nextitem=nextitem, log=False):
                item.ihook.pytest_runtest_logreport(report=report)
            return True
        """,
    )
    project.write("test_a.py", "@pytest.fixture\ndef slow(): yield; time.sleep(99)\ndef test_a(slow): assert 1 == 2")
    [result] = project.run(test_timeout=1).results
    assert [(each.phase, each.ended) for each in result.failures] == [("call", ""), ("teardown", "timeout")]


def test_a_distributed_suite_gets_a_process_and_an_empty_folder_for_each_test(project):
    meet = "def test_{}(): (pathlib.Path(os.environ['TEMP_DIR']) / 'barrier/0').touch(exist_ok=False)\n"
    project.write("test_a.py", "".join(map(meet.format, "ab")) + "".join(map(PID.format, "cd")))
    run = project.run(process_per="test", env={"BACKEND": "gloo", "WORLD_SIZE": "2"}, max_restarts=0)
    assert [each.outcome for each in run.results] == ["passed"] * 4
    assert len(set((project.root / "pids").read_text().split())) == 2


def test_a_listed_test_of_a_file_that_pytest_ignores_does_not_exist(project):
    project.write("conftest.py", "collect_ignore = ['test_a.py', 'old']")
    for file in "test_a.py", "old/test_b.py", "new/test_c.py":
        project.write(file, "def test_it(): pass")
    run = project.run_tests([f"{file}::test_it" for file in ("test_a.py", "old/test_b.py", "new/test_c.py")])
    assert [each.test for each in run.results] == ["new/test_c.py::test_it"]


def test_a_folder_that_cannot_start_leaves_the_other_files_to_run(project):
    project.write("a/conftest.py", "import nowhere")
    for file in "a/test_a.py", "a/test_b.py", "test_c.py":
        project.write(file, "def test_it(): pass")
    run = project.run(paths=("a/test_a.py", "a/test_b.py", "test_c.py"))
    assert [each.test for each in run.results] == ["test_c.py::test_it"]
    assert run.gaps and "nowhere" in run.fault.text


def test_a_device_names_the_cores_of_its_node(tmp_path):
    intel = type("Properties", (), {"uuid": "8680d60b-2f00-0100-9a00-000000000001"})
    nvidia = type("Properties", (), {"pci_domain_id": 1, "pci_bus_id": 154, "pci_device_id": 0})
    assert pci_address(intel) == pci_address(nvidia) == "0001:9a:00.0"
    assert pci_address(None) == ""
    (tmp_path / "gpu").mkdir()
    (tmp_path / "gpu/local_cpulist").write_text("4-6,9\n")
    assert (local_cores("gpu", tmp_path), local_cores("other", tmp_path)) == ([4, 5, 6, 9], [])
    near = [{0, 1, 2, 3}, {4}, {0, 1, 2, 3}, {4}, set()]
    assert share_cores(near) == [[0, 1], [4], [2, 3], [4], []]


@pytest.mark.skipif(not hasattr(os, "sched_getaffinity"), reason="needs Linux")
@pytest.mark.parametrize("preload", [("torch",), ()], ids=["forked", "fresh"])
def test_a_worker_runs_on_its_cores(project, preload):
    core = max(os.sched_getaffinity(0))
    project.write("test_a.py", f"def test_a(): assert os.sched_getaffinity(0) == {{{core}}}")
    assert project.outcomes(project.run(env={"XPU_CI_CORES": str(core)}, preload=preload)) == {"test_a": "passed"}

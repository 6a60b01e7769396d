"""Tests that come and go between the base and the change, through the real commands."""

import shutil
import subprocess

import pytest

from tests.rerun.test_rerun import Project

KERNEL = """
import unittest

def run(size):
    if size in {unsupported}:
        raise unittest.SkipTest("no kernel")
"""
TESTS = """
import unittest
from kernel import run

class TestKernel(unittest.TestCase):
    def test_small(self):
        run(1)

    def test_large(self):
        run(100)

    def test_sizes(self):
        for size in (2, 3, 4):
            with self.subTest(size=size):
                run(size)

    def test_random(self):
        with self.subTest(seed=id(self)):
            run(4)
"""
SMALL, LARGE, SIZES = (f"test_kernel.py::TestKernel::test_{name}" for name in ("small", "large", "sizes"))

CMAKE = """
cmake_minimum_required(VERSION 3.21)
project(kernels NONE)
enable_testing()
add_test(NAME gemm COMMAND sh ${CMAKE_SOURCE_DIR}/../src/gemm.sh)
"""
CASES = "TEST(Gemm, Half) {\n  check(2);\n}\n\nTEST_P(Gemm, Batched) {\n  check(3);\n}\n"


def gtest(*skipped):
    """What a program of gtest 1.12 prints when it passes."""
    lines = ["[       OK ] Gemm.Float (0 ms)"] * 100 + [f"[  SKIPPED ] {name} (0 ms)" for name in skipped]
    return "".join(f"echo '{line}'\n" for line in lines)


@pytest.fixture(params=["with a record", "with a rerun"])
def judge(request, tmp_path, ci, git, write):
    project = Project(tmp_path / "project", ci, git, write)

    def judge(main, change):
        (project.top / "tests/test_calc.py").unlink()
        base, known = project.commit(main), ["--base", "main"]
        if request.param == "with a record":
            project.ci("check", "--out", tmp_path / "main")
            project.ci("record", tmp_path / "main", "--state", tmp_path / "state", "--commit", base)
            known += ["--state", tmp_path / "state"]
        project.write(change)
        return project.judge("check", *known), project.reasons

    judge.project = project
    return judge


def test_an_edit_of_one_test_waives_nothing_for_its_neighbours_or_their_subtests(judge):
    verdicts, reasons = judge(
        {"src/kernel.py": KERNEL.format(unsupported=[4]), "tests/test_kernel.py": TESTS},
        {
            "src/kernel.py": KERNEL.format(unsupported=[3, 4, 100]),
            "tests/test_kernel.py": TESTS.replace("run(1)", "self.skipTest('slow')"),
        },
    )
    assert verdicts == {LARGE: "regression", SIZES: "regression"}
    assert reasons[SIZES].startswith("it now skips subtest size=3; it passes ")
    assert judge.project.report["losses"][0]["asked"] == [SMALL]


@pytest.mark.skipif(not (shutil.which("ctest") and shutil.which("sh")), reason="needs CMake and a shell")
@pytest.mark.parametrize(("edited", "expected"), [("check(3)", {}), ("check(2)", {"gemm": "regression"})])
def test_a_gtest_case_may_be_skipped_only_by_an_edit_of_it(judge, edited, expected):
    project = judge.project
    project.configure("setup: cmake -S tests -B tests/build", ", ctest: build")
    project.write({"tests/CMakeLists.txt": CMAKE})
    subprocess.run("cmake -S tests -B tests/build", shell=True, cwd=project.top, check=True, capture_output=True)
    verdicts, _ = judge(
        {"src/gemm.sh": gtest("Gemm.Double"), "tests/gemm.cpp": CASES},
        {
            "src/gemm.sh": gtest("Gemm.Double", "Sizes/Gemm.Batched/1"),
            "tests/gemm.cpp": CASES.replace(edited, "skip()"),
        },
    )
    assert verdicts == expected


def test_a_shared_fixture_may_fail_its_teardown_after_a_new_last_test(judge):
    tests = """
import pytest

@pytest.fixture(scope="module", autouse=True)
def group():
    yield
    raise RuntimeError("already destroyed")

def test_rank(): pass
"""
    verdicts, _ = judge({"tests/test_a.py": tests}, {"tests/test_a.py": tests + "def test_size(): assert True"})
    assert verdicts == {"test_a.py::test_size": "unrelated"}

import shlex

from hypothesis import given
from hypothesis import strategies as st

from ci.config.schema import Config, Platform, Suite
from ci.model import Failure, Result, Run
from ci.triage.reproduce import reproduce
from ci.triage.text import report_text
from tests.builders import FP64, judged, mismatch, run, trace


def test_two_thousand_failures_read_as_twenty_lines():
    head = {f"test/test_ops.py::test_op{n}_xpu_float{32 << n % 2}": FP64 for n in range(1910)}
    head |= {f"test/test_nn.py::test_{n}": trace(f"RuntimeError: {'abcdefghijklmn'[n % 14] * 3}") for n in range(217)}
    lines = report_text(judged(head, platform="arc")).splitlines()
    assert lines[2] == "Most common: 1,910 tests need fp64, which this platform lacks"
    assert len(lines) < 27


def test_a_cluster_says_what_its_members_share():
    head = {f"test/test_ops.py::T::test_{kind}_linalg_svd_xpu_float16": mismatch(1) for kind in ("out", "conj_view")}
    [cluster] = judged(head).clusters
    assert cluster.shared == {"dtype": "float16", "operator": "linalg_svd", "file": "test/test_ops.py"}

    sizes = {"float16": 0.5, "int8": "nan", "bool": 2}
    [cluster] = judged({f"a.py::test_it[{each}-gelu]": mismatch(size) for each, size in sizes.items()}).clusters
    assert (cluster.shared["parameters"], cluster.difference) == ("gelu", "nan")


def test_a_cluster_on_one_runner_or_device_says_so():
    bad = {f"a.py::test_{n}": mismatch(1) for n in range(3)}
    [cluster] = judged([run(bad, runner="sick"), run({"b.py::test": None}, runner="well")]).clusters
    assert cluster.confined.startswith("only on runner sick")

    results = [Result(test, "failed", failures=(Failure(text, device="1"),), device="1") for test, text in bad.items()]
    results.append(Result("b.py::test", "passed", device="0"))
    [cluster] = judged([Run("out", results, "pvc", "ops", job="job", runner="one")]).clusters
    assert cluster.confined.startswith("only on device 1 of runner one")
    assert judged([run(bad, runner="one")]).clusters[0].confined == ""


@given(st.text(min_size=1).filter(lambda name: not name.endswith("(process exit)")))
def test_a_name_stays_one_argument(name):
    test = f"-a.py::{name}"
    assert shlex.split(reproduce(Config(), "any", "any", test)) == ["pytest", f"./{test}"]


def test_commands_fit_the_platform_and_the_suite():
    config = Config(
        platforms={"win": Platform(runs_on=("w",), os="windows", env={"A": "b c"})},
        suites={"ops": Suite(root="my tests"), "np": Suite(pyargs=("numpy",)), "native": Suite(ctest="build")},
    )
    assert reproduce(config, "win", "ops", "a.py::t[it's $x]") == (
        "cd 'my tests'; $env:XPU_CI_DEVICE='cpu'; $env:XPU_CI_PLATFORM='win'; $env:PYTHONHASHSEED='0'; $env:A='b c'; "
        "pytest 'a.py::t[it''s $x]'"
    )
    assert reproduce(config, "", "np", "numpy/tests/test_a.py::t") == "pytest --pyargs numpy.tests.test_a::t"
    assert reproduce(config, "", "native", "a.b") == r"ctest --test-dir build --output-on-failure -R '^(a\.b)$'"

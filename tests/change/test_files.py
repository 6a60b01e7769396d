import pytest

from ci.change.files import Change, is_upstream
from ci.config.schema import Upstream
from ci.model import Failure, Missing
from tests.builders import MOVED, RULES, trace

IMPORTER = "test/test_loader_xpu.py"
NATIVE = trace("ImportError: /v/site-packages/torch/lib/libtorch_xpu.so: undefined symbol: _ZN2at6native3fooEv")


def reaches(text, path, **known):
    return bool(Change([path], **known).reaches_import(RULES.diagnose(Failure(text)), IMPORTER))


@pytest.mark.parametrize(
    "path",
    [
        IMPORTER,
        "Test/Test_Loader_XPU.py",
        "test/test_loader.py",
        "test/conftest.py",
        "test/xpu_test_utils.py",
        "test/test_utils.py",
        "test/run_test_with_skip.py",
        "test/run_skip_list.py",
        "requirements-ci.txt",
        "docs/requirements.txt",
        ".github/ci_commit_pins/pytorch.txt",
        "pytorch_pin.txt",
        "third_party/pytorch",
        "pyproject.toml",
        "CMakeLists.txt",
        "something.unheard-of",
    ],
)
def test_what_reaches_an_import(path):
    assert reaches(MOVED, path)


@pytest.mark.parametrize(
    "path",
    [
        "README.md",
        ".github/CONTRIBUTING.md",
        "docs/img/a.png",
        "test/test_other.py",
        "test/skip_list_win.py",
        "src/A.cpp",
    ],
)
def test_what_does_not(path):
    assert not reaches(MOVED, path)


def test_native_sources_reach_only_native_load_errors():
    assert reaches(NATIVE, "src/A.cpp")
    assert reaches(trace("ImportError: cannot import name 'foo' from 'torch._C' (/v/torch/_C.so)"), "src/A.h")
    assert not reaches(NATIVE, "README.md")


def test_the_import_graph_both_clears_and_implicates():
    def loads(importer):
        return frozenset({importer, "test/test_shared.py"})

    assert not reaches(MOVED, "kernels/add.py", loads=loads)
    assert reaches(MOVED, "test/test_shared.py", loads=loads)
    assert reaches(MOVED, "elsewhere/conftest.py", loads=loads)


@pytest.mark.parametrize(
    ("missing", "wanted"),
    [
        (Missing("name", "test_nn", "A", "/w/pytorch/third_party/ops/test/../../../test/test_nn.py"), True),
        (Missing("name", "test_nn", "A", "C:\\w\\pytorch\\test\\test_nn.py"), True),
        (Missing("name", "helpers", "a", "/w/pytorch/third_party/ops/test/helpers.py"), False),
        (Missing("name", "torch.testing._internal.common_utils", "A"), True),
        (Missing("module", "torch.testing._internal.gone"), True),
        (Missing("module", "test_nn"), True),
        (Missing("module", "torch"), False),
        (Missing("module", "torch._C"), False),
        (Missing("name", "torch", "new_operator"), False),
        (Missing("name", "numpy", "A", "/v/site-packages/numpy/__init__.py"), False),
    ],
)
def test_what_upstream_provides(missing, wanted):
    assert is_upstream(missing, Upstream()) is wanted


@pytest.mark.parametrize(
    ("changed", "reached"),
    [
        (["ops.py", "README.md"], "a"),
        (["test_b.py", "test_of_another_job.py"], "b"),
        (["ops.py", "run_by_a_subprocess/tool.py"], "ab"),
        (["conftest.py"], "ab"),
        (["kernel.cpp"], "ab"),
        (["data.json"], "ab"),
    ],
)
def test_the_test_files_that_may_run_changed_code(changed, reached):
    loads = {"test_a.py": frozenset({"test_a.py", "ops.py"}), "test_b.py": frozenset({"test_b.py"})}
    assert Change(changed, loads=loads.get).reached(list(loads)) == {f"test_{name}.py" for name in reached}

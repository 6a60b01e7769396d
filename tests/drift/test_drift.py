import subprocess
import sys

import pytest

from ci.drift.check import check
from ci.drift.lookup import UpstreamFiles
from ci.drift.sources import PythonFiles

INSTANTIATE = """
from torch.testing._internal import common_device_type as device
class TestA: pass
device.instantiate_device_type_tests(TestA, globals())
"""
UPSTREAM = {
    "torch/__init__.py": "from torch import nn as nn",
    "torch/nn/__init__.py": "class Linear: pass",
    "torch/testing/__init__.py": "",
    "torch/testing/_internal/__init__.py": "",
    "torch/testing/_internal/common_utils.py": "class TestCase: pass",
    "torch/testing/_internal/common_device_type.py": (
        "def instantiate_device_type_tests(cls, scope):\n scope[cls.__name__ + 'CPU'] = scope.pop(cls.__name__)"
    ),
    "test/test_a.py": "class TestA: pass",
    "test/test_b.py": "class TestB: pass",
    "test/nn/test_nested.py": "class TestNested: pass",
    "test/off/test_far.py": "class TestFar: pass",
    "test/pkg/__init__.py": "from .inner import *",
    "test/pkg/inner.py": "class Inner: pass",
}
CONTEXT = """
import contextlib, sys
from torch.testing._internal import common_device_type as device
@contextlib.contextmanager
def Patch():
    kept, device.instantiate_device_type_tests = device.instantiate_device_type_tests, lambda *_: None
    sys.path.append("../up/test/nn")
    yield
    device.instantiate_device_type_tests = kept
"""
PATCHED = "from context import Patch\nwith Patch():\n "
UTILS = "torch.testing._internal.common_utils"
TAKE = "from test_a import TestA"


def run(source, upstream=None, local=None, before=()):
    def sources(files, **options):
        return PythonFiles(files, lambda path: files[path].encode() if files.get(path) is not None else None, **options)

    now = sources(UPSTREAM | (upstream or {}), local=False)
    theirs = UpstreamFiles(now, sources(dict.fromkeys(before), local=False), "test", ("torch",))
    return check(sources({"context.py": CONTEXT, "mine.py": source, **(local or {})}, local=True), ["mine.py"], theirs)


def names(findings):
    return sorted(finding.name for finding in findings)


def attempt(body, error, fallback):
    return f"try:\n {body}\nexcept {error}:\n {fallback}"


# The importer, upstream's test_a.py where it is not the usual one, and the names that are gone.
CASES = [
    (TAKE, None, []),
    (TAKE, "class TestRenamed: pass", ["test_a.TestA"]),
    ("from test_gone import A, B", None, ["test_gone"]),
    ("import test_a\ntest_a.TestA", None, []),
    ("import test_a as m\nclass X(m.Gone): pass", None, ["test_a.Gone"]),
    ("import test_gone\ntest_gone.X", None, ["test_gone"]),
    ("import test_a\ntest_a.New = 1\ntest_a.New", None, []),
    ("import test_a\ntest_a.New = 1\nkept = test_a.New", None, []),
    ("import test_a\ndef patch():\n kept = test_a.Gone\n test_a.Gone = 1\npatch()", None, ["test_a.Gone"]),
    ("import test_a\nclass Op: pass\nOp.Gone = 1\nkept = test_a.Gone\ntest_a.Gone = 1", None, ["test_a.Gone"]),
    ("import test_a\nkept, test_a.Gone = test_a.Gone, 1", None, ["test_a.Gone"]),
    ("import test_a\nclass P:\n def __init__(self): self.Gone = test_a.Gone\nP()", None, ["test_a.Gone"]),
    ("def f():\n try: import test_gone\n except ImportError as e:\n  if e.name: return\n  raise\nf()", None, []),
    ("import test_a\nif hasattr(test_a, 'Gone'): test_a.Gone", None, []),
    ("import test_a\ndef f(test_a): test_a.real\nf(1)", None, []),
    ("import test_a\ntest_a.__file__, test_a.__loader__", None, []),
    ("def f():\n import test_a\n test_a.Gone\nf()", None, ["test_a.Gone"]),
    ("from pkg import Inner, inner\ninner.Inner", None, []),
    ("from pkg.inner import Gone", None, ["pkg.inner.Gone"]),
    ("import pkg.gone", None, ["pkg.gone"]),
    ("from nn.test_nested import TestNested", None, []),
    ("from nn import test_gone", None, ["nn.test_gone"]),
    (f"from {UTILS} import TestCase, gone", None, [f"{UTILS}.gone"]),
    (f"import {UTILS}\n{UTILS}.gone", None, [f"{UTILS}.gone"]),
    ("from torch.testing._internal import common_utils as u\ndef f(): u.gone\nf()", None, [f"{UTILS}.gone"]),
    ("import torch\ntorch.nn.Linear, torch.nn.Gone", None, ["torch.nn.Gone"]),
    # Folders on the path
    (PATCHED + "from test_nested import TestNested", None, []),
    (PATCHED + "from test_far import TestFar", None, ["test_far"]),
    ("from test_nested import TestNested", None, ["test_nested"]),
    ("import os, sys\nfor d, _, _ in os.walk('../up/test'): sys.path.append(d)\nimport test_far", None, []),
    # Instantiation
    (TAKE, INSTANTIATE, ["test_a.TestA"]),
    (TAKE, INSTANTIATE.replace("globals()", "scope=globals()"), ["test_a.TestA"]),
    (TAKE, INSTANTIATE.replace("\ndevice.", "\nif __name__ == '__main__': device."), []),
    (PATCHED + TAKE, INSTANTIATE, []),
    (PATCHED + "from test_a import Gone", INSTANTIATE, ["test_a.Gone"]),
    ("import context\n" + TAKE, INSTANTIATE, ["test_a.TestA"]),
    ("from context import Patch\npatch = Patch()\npatch.__enter__()\n" + TAKE, INSTANTIATE, []),
    ("from test_a import TestACPU", INSTANTIATE, []),
    ("from test_a import TestARNN", INSTANTIATE, ["test_a.TestARNN"]),
    # Ways to define a name
    (TAKE, "if len(''):\n pass\nelse:\n TestA = 1", []),
    (TAKE, attempt("import absent", "ImportError", "TestA = None"), []),
    (TAKE, "for x, *TestA in [(1, 2)]: pass", []),
    (TAKE, "print(TestA := 1)", []),
    (TAKE, "from test_b import TestB as TestA", []),
    (TAKE, "def f():\n global TestA\n TestA = 1\nf()", []),
    (TAKE, "globals()['TestA'] = 1", []),
    (TAKE, "def flag(name): globals()[name] = 1\nflag('TestA')", []),
    (TAKE, "def flag(name): globals()[name] = 1\nflag('Other')", ["test_a.TestA"]),
    (TAKE, "for x in 'ab': globals()[f'Other{x}'] = 1", ["test_a.TestA"]),
    (TAKE, "def f(): TestA = locals()\nclass B: TestA = 1", ["test_a.TestA"]),
    (TAKE, "TestA: int", ["test_a.TestA"]),
    (TAKE, "TestA = 1\ndel TestA", ["test_a.TestA"]),
    (TAKE, "TestA = 1\nif len(''): del TestA", []),
    (TAKE, "if __name__ == '__main__': TestA = 1", ["test_a.TestA"]),
    (TAKE, "TYPE_CHECKING = False\nif TYPE_CHECKING: TestA = 1", ["test_a.TestA"]),
    # Star imports
    ("from test_a import TestB", "from test_b import *", []),
    (TAKE, "from test_a import *\nfrom test_b import *", ["test_a.TestA"]),
    ("from test_a import *\nfrom test_b import *\nprint(TestA, TestB, __file__)", None, []),
    ("from test_a import *\nGone", None, ["test_a.Gone"]),
    ("from context import *\nfrom test_a import *\nPatch, Gone", None, ["test_a.Gone"]),
    ("from math import *\nfrom test_a import *\nsqrt", None, []),
    ("from test_a import *\n_a", "_a = 1", ["test_a._a"]),
    ("from test_a import *\n_a, b", "_a = b = 1\n__all__ = ['_a']", ["test_a.b"]),
    ("from test_a import *\nb", "b = 1\n__all__ = []\n__all__ += ['b']", []),
    # Fallbacks
    (attempt("from test_a import Old", "ImportError", TAKE), None, []),
    (attempt(TAKE, "ImportError", "from test_a import Old"), None, []),
    (attempt("import test_old", "ImportError", "import test_older"), None, ["test_old", "test_older"]),
    (attempt("from test_a import Old", "ModuleNotFoundError", "pass"), None, ["test_a.Old"]),
    (attempt("import test_old", "(OSError, ModuleNotFoundError)", "pass"), None, []),
    (attempt("import test_old", "ImportError", "raise RuntimeError"), None, ["test_old"]),
    (attempt("import absent", "ImportError", "import test_old"), None, ["test_old"]),
    (attempt("import test_old as m", "Exception", "import test_a as m") + "\nm.TestA, m.Gone", None, ["test_a.Gone"]),
    (attempt("import test_old", "ImportError", "pass\nelse:\n import test_older"), None, []),
    ("import contextlib\nwith contextlib.suppress(ImportError): import test_old", None, []),
    ("import typing\nif typing.TYPE_CHECKING: import test_old", None, []),
    (f"TORCH_VERSION = 3\nif TORCH_VERSION < 2: import test_old\nelse: {TAKE}", None, []),
    (f"import sys\nif sys.version_info > (3,): import test_old\nelse: {TAKE}", None, ["test_old"]),
]


@pytest.mark.parametrize(("source", "test_a", "gone"), CASES)
def test_it_agrees_with_python(tmp_path, write, source, test_a, gone):
    upstream = {"test/test_a.py": test_a} if test_a else {}
    findings = run(source, upstream)
    assert (names(findings.drift), findings.unchecked) == (gone, set())

    for path, text in (UPSTREAM | upstream).items():
        write(f"up/{path}", text)
    write("own/context.py", CONTEXT)
    write("own/mine.py", source)
    start = "import sys; sys.path += ['../up', '../up/test']; import mine"
    real = subprocess.run([sys.executable, "-ESB", "-c", start], cwd=tmp_path / "own", capture_output=True, text=True)
    assert bool(real.returncode) == bool(gone), real.stderr


@pytest.mark.parametrize(
    "test_a",
    [
        "def broken(",
        None,
        "for name in names: globals()[name] = 1",
        "for x in 'AB': globals()[f'Test{x}'] = 1",
        "def flag(name):\n name += 'A'\n globals()[name] = 1\nflag('Test')",
        "globals().update(made)",
        "for cls in classes: instantiate_device_type_tests(cls, globals())",
        "@register(globals())\ndef f(): pass",
        "setattr(sys.modules[__name__], name, 1)",
        "def __getattr__(name): ...",
        "from numpy import *",
        "exec(text)",
    ],
)
def test_what_source_does_not_show_is_unchecked(test_a):
    findings = run(TAKE, {"test/test_a.py": test_a})
    assert (names(findings.unchecked), findings.drift, findings.found) == (["test_a.TestA"], set(), set())


def test_a_file_of_the_suite_that_cannot_be_parsed_is_unchecked():
    [finding] = run("import helper", local={"helper.py": "\nx = (\n"}).unchecked
    assert finding.file == "helper.py"
    assert "line 2" in finding.cause


@pytest.mark.parametrize(
    ("source", "upstream"),
    [
        ("from torch import randn", {"torch/__init__.py": "from torch._C import *", "torch/_C/__init__.pyi.in": ""}),
        ("from torch._C._nn import gelu", {"torch/_C.cpython-311-x86_64-linux-gnu.so": ""}),
        ("from torch.version import xpu", {".gitignore": "*.pyc\r\n/torch/version.py\r\n"}),
        ("from torch.nn import FloatTensor", {}),
        ("from torch.ops import aten", {"torch/__init__.py": "ops = Ops()"}),
        ("import torch.nn.old", {"torch/nn/__init__.py": "for x in ['old']: sys.modules[f'torch.nn.{x}'] = new"}),
    ],
)
def test_what_the_build_makes_is_left_aside(source, upstream):
    findings = run(source, upstream)
    assert (len(findings.built), findings.drift, findings.unchecked) == (1, set(), set())


@pytest.mark.parametrize(
    "source",
    [
        attempt("from test_a import Gone", "ImportError", "Gone = None"),
        attempt("import test_gone", "ImportError", "raise unittest.SkipTest()"),
        "import torch\ndef test():\n torch.nn.Gone",
    ],
)
def test_an_absence_that_the_file_survives_is_a_note(source):
    findings = run(source)
    assert (len(findings.notes), findings.drift) == (1, set())


@pytest.mark.parametrize(
    ("source", "upstream", "suggestion"),
    [
        (TAKE, {"test/test_a.py": "class TestA2: pass"}, "did you mean `TestA2`?"),
        (TAKE, {"test/test_a.py": "", "test/a/test_part.py": "class TestA: pass"}, "test/a/test_part.py defines"),
        ("import test_far", {}, "it is at test/off/test_far.py"),
        ("import test_dataload", {"test/test_dataloader.py": ""}, "did you mean `test_dataloader`?"),
        ("import torch.nn.common_utils", {}, "it may be torch/testing/_internal/common_utils.py now"),
    ],
)
def test_it_suggests_where_a_name_went(source, upstream, suggestion):
    [finding] = run(source, upstream).drift
    assert suggestion in finding.suggestion


def test_history_tells_a_removed_helper_from_an_installed_package():
    source = "import op_tools, scipy, numpy.tests.test_x\nfrom onnx import helper\nimport yaml"
    upstream = {"test/onnx/test_x.py": "", "test/off/yaml.py": ""}
    findings = run(source, upstream, before=["test/op_tools.py", "test/off/scipy.py"])
    assert (names(findings.drift), findings.installed) == (["op_tools"], {"scipy", "numpy", "onnx", "yaml"})


def test_helpers_are_checked_with_the_path_that_their_importer_set():
    local = {
        "conftest.py": "from test_a import InConftest",
        "lib/helper.py": "from test_nested import TestNested, InHelper\nfrom test_b import *",
        "unused.py": "import test_gone",
    }
    findings = run(PATCHED + "from helper import TestB, ThroughStar", local=local)
    assert sorted((each.file, each.line, each.name) for each in findings.drift) == [
        ("conftest.py", 1, "test_a.InConftest"),
        ("lib/helper.py", 1, "test_nested.InHelper"),
        ("mine.py", 3, "helper.ThroughStar"),
    ]


def test_a_name_may_come_from_either_of_two_modules_that_share_a_name():
    source = PATCHED + "from test_a import TestA, Own, Nested, Gone\nfrom test_own import Whatever"
    findings = run(source, {"test/nn/test_a.py": "Nested = 1"}, {"test_a.py": "Own = 1", "test_own.py": ""})
    assert names(findings.drift) == ["test_a.Gone"]


def test_an_extension_that_upstreams_tests_build_is_not_gone():
    findings = run("import pkg.cpp, pkg.sycl", {"test/setup.py": "setup(ext_modules=[CppExtension('pkg.cpp')])"})
    assert (findings.built, names(findings.drift)) == ({"pkg.cpp"}, ["pkg.sycl"])

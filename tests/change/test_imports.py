import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ci.change.imports import MAX_SOURCE_BYTES, ImportGraph

OTHERS = {
    "README.md": "",
    "lib/pkg/__init__.py": "",
    "lib/pkg/a.py": "from . import b",
    "lib/pkg/b.py": "from .a import x",
    "lib/pkg/c.py": "",
    "other/conftest.py": "",
    "other/myhelper.py": "",
    "scripts/helper": "#!/bin/sh",
    "t/helper.py": "",
    "t/test_other.py": "exec(broken",
    "vendor/helper.py": "",
}
HELPERS = {"t/helper.py", "vendor/helper.py"}
PACKAGE, C = "lib/pkg/__init__.py", "lib/pkg/c.py"


def graph(files):
    return ImportGraph(files, lambda path: text.encode() if isinstance(text := files[path], str) else text)


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("import os, torch.nn\nmodel.eval()", set()),
        ("import helper", HELPERS),
        ("def f():\n  try:\n    from helper import x\n  except ImportError:\n    pass", HELPERS),
        ("from . import helper", {"t/helper.py"}),
        ("from ..vendor.helper import x", {"vendor/helper.py"}),
        ("import pkg.c", {PACKAGE, C}),
        ("from pkg import a", {PACKAGE, "lib/pkg/a.py", "lib/pkg/b.py"}),
        ("from pkg import *", {PACKAGE, "lib/pkg/a.py", "lib/pkg/b.py", C}),
        ("importlib.import_module('pkg.c')", {PACKAGE, C}),
        ("__import__('helper')", HELPERS),
        ("pytest.importorskip('helper')", HELPERS),
        ("pytest_plugins = ['pkg.c']", {PACKAGE, C}),
        ("@mock.patch('pkg.c.thing')\ndef test(): ...", {PACKAGE, C}),
        (b"\xef\xbb\xbfimport helper\r\nx = '\\d'\r\n", HELPERS),
        (b"# coding: latin-1\nimport helper  # \xe9", HELPERS),
    ],
)
def test_what_an_import_may_load(source, expected):
    assert graph({**OTHERS, "t/test_a.py": source}).may_load("t/test_a.py") == {"t/test_a.py", *expected}


@pytest.mark.parametrize(
    "source",
    [
        "def broken(",
        "x = 1\0",
        "x = " + "(" * 5000 + ")" * 5000,
        "#" * (MAX_SOURCE_BYTES + 1),
        "importlib.import_module(name)",
        "importlib.import_module('.b', __package__)",
        "__import__('pkg', fromlist=names)",
        "from importlib import import_module as load",
        "list(map(importlib.import_module, names))",
        "exec(text)",
        "builtins.exec(text)",
        "eval(text)",
        "runpy.run_path('x.py')",
        "spec.loader.exec_module(module)",
        "pytest_plugins = find()",
        "pytest_plugins += ['a']",
        None,
    ],
    ids=lambda source: ascii(source)[:40],
)
def test_what_cannot_be_known_is_none_at_any_depth(source):
    files = graph({"test_a.py": "import b", "b.py": "import c", "c.py": source, "test_b.py": ""})
    assert files.may_load("c.py") is files.may_load("test_a.py") is None
    assert files.may_load("test_b.py") == {"test_b.py"}


@pytest.mark.parametrize("path", ["fast.cpython-311-x86_64-linux-gnu.so", "fast.pyx", "fast"])
def test_compiled_code_and_linked_folders_may_load_anything(path):
    assert graph({"test_a.py": "import fast.x", path: None}).may_load("test_a.py") is None


def test_an_importer_that_is_not_listed_is_not_known():
    assert graph(OTHERS).may_load("t/test_a.py") is graph(OTHERS).may_load("README.md") is None


def test_pytest_loads_what_is_above_the_importer():
    files = {**OTHERS, "conftest.py": "import pkg", "t/__init__.py": "", "t/u/conftest.py": "", "t/u/test_a.py": ""}
    assert graph(files).may_load("t/u/test_a.py") == (files.keys() - OTHERS.keys()) | {PACKAGE}


def test_a_long_chain_is_read_once_and_nothing_else_is():
    reads = []

    def read(path):
        reads.append(path)
        return f"import m{int(path[1:-3]) + 1}".encode()

    imports = ImportGraph(["unused.py", *(f"m{at}.py" for at in range(2000))], read)
    assert [len(imports.may_load(start)) for start in ("m0.py", "m500.py")] == [2000, 1500]
    assert len(reads) == 2000


PATHS = ["a.py", "b.py", "p/__init__.py", "p/a.py", "p/b.py", "p/q/__init__.py", "p/q/a.py", "bare/c.py"]
STATEMENTS = [
    *(f"import {name}" for name in ("a", "b", "p", "p.a", "p.q.a", "bare.c")),
    *("from p import b", "from p.q import *", "from . import a", "from .. import b", "from .q.a import *"),
    "__import__('p.q')",
]


@settings(max_examples=15)
@given(st.fixed_dictionaries({path: st.lists(st.sampled_from(STATEMENTS), max_size=2) for path in PATHS}))
def test_it_covers_what_python_really_runs(tmp_path_factory, bodies):
    root = tmp_path_factory.mktemp("real")
    files = {}
    for path, body in bodies.items():
        guarded = "".join(f"try:\n {statement}\nexcept (ImportError, AttributeError):\n pass\n" for statement in body)
        files[path] = f"print({path!r})\n__all__ = ['a']\n{guarded}"
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(files[path])
    ran = subprocess.check_output([sys.executable, "-ESB", "-c", "import a"], cwd=root, text=True).split()
    assert "a.py" in ran
    assert graph(files).may_load("a.py") >= set(ran)

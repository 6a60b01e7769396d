"""Every style of traceback that pytest prints gives the same diagnosis."""

import os
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest

from ci.diagnose.engine import Rules
from ci.model import Failure

SUITE = """
import multiprocessing, subprocess, sys, unittest
import pytest

def device(message):
    error = RuntimeError(message)
    raise error

def test_plain():
    device("Required aspect fp64 is not supported on the device")

def test_wrapped():
    try:
        device("level_zero backend failed with error: 20 (UR_RESULT_ERROR_DEVICE_LOST)")
    except RuntimeError as error:
        raise Exception("Caused by sample input at index 3: SampleInput()") from error

def test_fallback():
    try:
        import no_such_module
    except ImportError:
        int("x")

def test_cleanup():
    try:
        {}["key"]
    finally:
        close_all()

def close_all():
    device("No space left on device")

def test_import():
    from json import gone

def test_quoting():
    '''
RuntimeError: No XPU devices are available.
    '''
    assert len("XPU out of memory") == 1

def test_inner():
    def helper():
        return 1
    assert False

def test_pattern():
    with pytest.raises(RuntimeError, match="size mismatch"):
        device("XPU out of memory. Tried to allocate 2.00 MiB")

def test_child():
    done = subprocess.run([sys.executable, "-Ic", "import no_such_module"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr

def test_syntax():
    compile("x = (1,", "made.py", "exec")

class TestUnit(unittest.TestCase):
    def test_regex(self):
        with self.assertRaisesRegex(RuntimeError, "must be positive"):
            device("Kernel is incompatible with all devices in devs")

    def test_true(self):
        self.assertTrue(1 > 2)
"""
EXPECTED = {
    "test_plain": ("unsupported", "Required aspect fp64", 2),
    "test_wrapped": ("infra", "DEVICE_LOST", 2),
    "test_fallback": ("code", "ValueError: invalid literal", 1),
    "test_cleanup": ("code", "KeyError: 'key'", 1),
    "test_import": ("import", "cannot import name 'gone'", 1),
    "test_quoting": ("code", "assert 17 == 1", 1),
    "test_inner": ("code", "assert False", 1),
    "test_pattern": ("infra", "XPU out of memory", None),
    "test_child": ("import", "No module named 'no_such_module'", 0),
    "test_syntax": ("code", "SyntaxError", 1),
    "test_regex": ("unsupported", "Kernel is incompatible", None),
    "test_true": ("code", "False is not true", 1),
}


@pytest.fixture(scope="module")
def diagnoses(tmp_path_factory):
    folder = tmp_path_factory.mktemp("styles")
    (folder / "test_made.py").write_text(textwrap.dedent(SUITE), encoding="utf-8")
    env = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""}
    rules, found = Rules(), {}
    for style, more in (("native", []), ("short", []), ("long", ["--showlocals"])):
        command = [sys.executable, "-m", "pytest", f"--tb={style}", "--junitxml=r.xml"]
        subprocess.run([*command, *more], cwd=folder, env=env, capture_output=True)
        for case in ElementTree.parse(folder / "r.xml").iter("testcase"):
            found.setdefault(case.get("name"), []).append(rules.diagnose(Failure(case.find("failure").text)))
    return found


@pytest.mark.parametrize("test", EXPECTED)
def test_styles_agree(diagnoses, test):
    category, cause, frames = EXPECTED[test]
    assert len({found.signature for found in diagnoses[test]}) == 1
    for found in diagnoses[test]:
        assert found.category == category and cause in found.cause
        assert frames in (None, sum(frame.file.endswith("test_made.py") for frame in found.frames))

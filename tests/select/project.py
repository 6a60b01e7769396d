"""A small backend whose main is recorded with the operators of its tests. A kernel that says `wrong` fails them."""

from pathlib import Path

from ci.config.load import load_config
from ci.model import Result, Run
from ci.state.record import record
from tests.builders import RULES
from tests.github.world import git

KERNELS = """\
namespace at::native {
static void magnitude(Iter& iter) { go(1); }
static void wave(Iter& iter) { go(2); }
REGISTER_XPU_DISPATCH(abs_stub, &magnitude);
REGISTER_XPU_DISPATCH(sin_stub, &wave);
}
"""
OPS = """\
import pathlib
def run(kernel): assert f"wrong({kernel})" not in pathlib.Path("../src/Kernels.cpp").read_text()
def test_abs(): run(1)
def test_sin(): run(2)
def test_layer(): run(1)
def test_unseen(): run(2)
class TestOrder:
    def test_a(self): TestOrder.ready = True
    def test_b(self): assert self.ready
"""
CALLS = {
    "test_ops.py::test_abs": "aten::abs",
    "test_ops.py::test_sin": "aten::sin",
    "test_ops.py::test_layer": "aten::abs_ aten::mm",
    "test_ops.py::test_unseen": "aten::mm",  # The record is wrong about this one.
    "test_ops.py::TestOrder::test_a": "",
    "test_ops.py::TestOrder::test_b": "aten::abs",
    "test_rest.py::test_rest": "aten::mm",
}
BY_ABS = sorted(test for test in CALLS if test.endswith(("abs", "layer", "_a", "_b")))
CONFIG = "platforms: {cpu: {runs-on: here}}\nsuites: {ops: {root: ../test, retries: 0}}\n"


class Backend:
    def __init__(self, folder: Path, config: str = "", calls=CALLS):
        self.folder = folder
        files = {"src/Kernels.cpp": KERNELS, "test/test_ops.py": OPS, "matrix/ci.yaml": CONFIG + config}
        files |= {"test/test_rest.py": "import helper\ndef test_rest(): pass\n", "test/helper.py": ""}
        for name, text in {**files, ".gitignore": "/state\n/out\n/*.json\n*.md\n__pycache__\n"}.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)
        git(folder, "init", "-q")
        self.base = self.commit()
        record([self.run(calls)], folder / "state", self.base, load_config(folder / "matrix/ci.yaml"), RULES)

    def run(self, calls):
        """All tests pass. Those whose operators are None have no record of them."""
        by_operators = {names: [test for test in calls if calls[test] == names] for names in calls.values()}
        by_operators.pop(None, None)
        return Run("", [Result(test, "passed", 1.0) for test in calls], "cpu", "ops", calls=by_operators)

    def edit(self, old, new, name="src/Kernels.cpp"):
        (self.folder / name).write_text((self.folder / name).read_text().replace(old, new))

    def commit(self):
        git(self.folder, "add", ".")
        git(self.folder, "commit", "-qm", "change")
        return git(self.folder, "rev-parse", "HEAD")

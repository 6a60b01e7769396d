"""The edits that cases are made of. Paths start at the example's `ops` folder, which is the repository."""

from pathlib import Path
from typing import NamedTuple

KERNELS = {
    "activation": ("silu", "gelu", "softplus", "hardswish", "leaky_relu"),
    "normalization": ("layer_norm", "rms_norm"),
    "reduction": ("logsumexp", "variance"),
}


class Edit(NamedTuple):
    """Replaces `old` with `new`. With no `old` it appends, and with no `new` it deletes the file."""

    file: str
    new: str | None
    old: str = ""

    def apply(self, root: Path) -> None:
        path = root / self.file
        text = path.read_text() if path.exists() else ""
        if self.old not in text:
            raise ValueError(f"{self.file} no longer holds {self.old!r}")
        if self.new is None:
            path.unlink()
        else:
            path.write_text(text.replace(self.old, self.new) if self.old else f"{text}\n{self.new}\n")


def wrap(operator: str, when: str, then: str) -> Edit:
    """Makes an operator run the statement `then` on its result `y`, where `when` holds of its input `x`."""
    module = next(name for name, operators in KERNELS.items() if operator in operators)
    source = f"""
def {operator}(x, *rest, _plain={operator}):
    y = _plain(x, *rest)
    if {when}:
        {then}
    return y"""
    return Edit(f"kernels/{module}.py", source)


def wrong(operator: str, dtype: str, by: float = 0.5) -> Edit:
    """Wrong numbers in one dtype."""
    return wrap(operator, f"x.dtype == torch.{dtype}", f"y = y * {1 + by} + {by}")


def on_empty(operator: str, then: str) -> Edit:
    """Reached by one test only: that of an empty float32 input."""
    return wrap(operator, "x.dtype == torch.float32 and not x.numel()", then)


def race(chance: float, test: str, error: str, *, by_process: bool = False) -> Edit:
    """The build cache raises `error` in a share of the runs of one of its tests, or of the processes that run it."""
    source = f"""
def build_key(source, _plain=build_key):
    from machine import unlucky
    if unlucky({chance}, {test!r}, {by_process}):
        raise {error}
    return _plain(source)"""
    return Edit("kernels/cache.py", source)


def new_test(file: str, body: str, imports: str = "") -> Edit:
    return Edit(file, f"{imports}\n\ndef test_added():\n    {body}")


HARMLESS = {
    "docs": Edit("README.md", "More words."),
    "refactor": Edit("kernels/activation.py", "(torch.sigmoid(wide) * wide)", "(wide * torch.sigmoid(wide))"),
    "operator": Edit("kernels/reduction.py", "def total(x):\n    return widen(x).sum(-1).to(x.dtype)"),
    "test": new_test("test_normalization.py", "assert normalization.softmax(torch.ones(2)).sum() == 1"),
    "helper": Edit("helpers.py", "def ones(shape):\n    return torch.ones(shape, device=DEVICE)"),
    "cache": Edit("kernels/cache.py", "KEY_LENGTH = 40"),
}

RENAMED_CLASS = Edit("../upstream/test/test_dataloader.py", "TestLoaderOnDevice", "TestDataLoaderDeviceType")
REMOVED_FILE = Edit("../upstream/test/test_dataloader.py", None)
NEW_UPSTREAM_API = Edit(
    "../upstream/test/test_dataloader.py", "batch_size=4, drop_tail=True", "batch_size=4, drop_last=True"
)


def at_size(size: int, then: str = "y = y + 0.5") -> Edit:
    """Reached only by the tests of `PLACES`, whose inputs have 1,000 elements or more."""
    return wrap("hardswish", f"x.numel() == {size}", then)


def known(entry: str) -> Edit:
    return Edit("known.yaml", f"entries: [{{{entry}, reason: A fault of the driver}}]")


# Tests that can fail at several places.
PLACES = Edit(
    "test_places.py",
    """\
import os, pytest, torch
from device_helpers import instantiate, running_test
from kernels import activation
from torch.testing._internal.common_device_type import ops
from torch.testing._internal.common_utils import TestCase
from torch.testing._internal.opinfo import core

core.extract_test_fn = running_test


def vectors(op, device, dtype, requires_grad, **options):
    return (core.SampleInput(torch.ones(size, dtype=dtype)) for size in range(1000, 1006))


def check(x):
    torch.testing.assert_close(activation.hardswish(x), torch.nn.functional.hardswish(x))


class TestSamples(TestCase):
    @ops([core.OpInfo("abs", dtypes=core._dispatch_dtypes([torch.float32]), sample_inputs_func=vectors)])
    def test_samples(self, device, dtype, op):
        for sample in op.sample_inputs(device, dtype):
            check(sample.input)


instantiate(TestSamples, globals())


class TestSizes(TestCase):
    def test_subtests(self):
        for size in range(2000, 2020):
            with self.subTest(size=size):
                check(torch.ones(size))


def test_calls():
    check(torch.ones(3000))
    check(torch.ones(3001))


def test_neighbour():
    if os.environ.get("QUICK"):
        pytest.skip("a quick run")
    check(torch.ones(4000))
""",
)
ABORTS_AT_EXIT = Edit("kernels/cache.py", "import atexit, os\natexit.register(os.abort)")

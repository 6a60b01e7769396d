"""Small results for tests to judge."""

from xml.sax.saxutils import escape, quoteattr

from ci.change.files import Change
from ci.config.schema import Config, Platform, Suite
from ci.diagnose.engine import Rules
from ci.model import Failure, Result, Run
from ci.results.base import base_of
from ci.results.completeness import is_whole
from ci.results.suite import join_runs
from ci.triage.conclude import conclude
from ci.triage.context import Facts

RULES = Rules()
CONFIG = Config(
    platforms={
        "pvc": Platform(runs_on=("pvc",), device="xpu"),
        "arc": Platform(runs_on=("arc",), device="xpu", lacks=("fp64",)),
    },
    suites={"ops": Suite(root=".")},
)
KERNEL = ("src/kernels/Unary.cpp",)
BYSTANDERS = {f"test/test_smoke.py::test_ones[{n}]": None for n in range(100)}
SKIP = object()


def trace(error, *files):
    frames = "".join(f'  File "{file}", line 12, in run\n    step()\n' for file in files or ["/w/pytorch/test/util.py"])
    return f"Traceback (most recent call last):\n{frames}{error}"


def mismatch(size):
    return trace(
        "AssertionError: Tensor-likes are not close!\n\nMismatched elements: 3 / 40 (7.5%)\n"
        f"Greatest absolute difference: {size} at index (3,) (up to 1e-05 allowed)"
    )


FP64 = trace("RuntimeError: Required aspect fp64 is not supported on the device")
NINJA = trace("RuntimeError: Ninja is required to load C++ extensions")
OOM = trace("torch.OutOfMemoryError: XPU out of memory. Tried to allocate 8.00 GiB")
STICKY = trace("RuntimeError: CUDA error: device-side assert triggered")
MOVED = trace(
    "ImportError: cannot import name 'TestLoader' from 'test_loader' (/w/pytorch/test/test_loader.py)",
    "/w/repo/test/test_loader_xpu.py",
)


def result(test, given):
    """`given` is None for a pass, SKIP, a failure's text, or a whole result's outcome and failures."""
    if given is None or given is SKIP:
        return Result(test, "passed" if given is None else "skipped", 0.5)
    outcome, failures = ("failed", [Failure(given)]) if isinstance(given, str) else given
    return Result(test, outcome, 0.5, tuple(failures))


def flaky(text):
    return "passed", [Failure(text)]


def run(tests, platform="pvc", **fields):
    return Run("results", [result(*pair) for pair in tests.items()], platform=platform, suite="ops", **fields)


def sheet(*runs):
    [only] = join_runs(runs, RULES)
    return only


def judged(head, base=None, changed=KERNEL, platform="pvc", config=CONFIG, **facts):
    """The report on `head`. Either side is a list of runs, or tests that get bystanders."""
    head, base = ([run(BYSTANDERS | side, platform)] if isinstance(side, dict) else side for side in (head, base))
    bases = {
        (each.platform, each.suite): base_of(each, whole=is_whole(each, config))
        for each in join_runs(base or [], RULES)
    }
    change = changed if changed is None or isinstance(changed, Change) else Change(changed)
    return conclude(join_runs(head, RULES), Facts(config=config, bases=bases, change=change, **facts))


def junit(tests, seconds=0.5):
    """The text of a JUnit file, from {id: None or a failure's text}."""
    cases = []
    for test, text in tests.items():
        file, *scope = test.split("::")
        classname = ".".join([file.removesuffix(".py").replace("/", "."), *scope[:-1]])
        body = f"<failure>{escape(text)}</failure>" if text else ""
        cases.append(
            f'<testcase classname="{classname}" name={quoteattr(scope[-1])} time="{seconds}">{body}</testcase>'
        )
    return f'<testsuites><testsuite name="pytest">{"".join(cases)}</testsuite></testsuites>'

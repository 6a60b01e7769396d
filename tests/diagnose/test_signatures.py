"""What a signature drops, what it keeps, and the other facts of a diagnosis."""

import math

import pytest

from ci.diagnose.engine import Rules
from ci.model import Failure, Frame, Missing

RULES = Rules()


def diagnose(text, **more):
    return RULES.diagnose(Failure(text, **more))


def traced(error, source="f()", file="/w/test_a.py", line=3, function="test_a"):
    return f'Traceback (most recent call last):\n  File "{file}", line {line}, in {function}\n    {source}\n{error}'


def dump(head, *functions):
    frames = "".join(f'\n  File "/w/test_a.py", line {len(name)} in {name}' for name in functions)
    return f"{head}\nCurrent thread 0x00007f2a6be41740 (most recent call first):{frames}"


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("FileNotFoundError: no file '{}'", "/home/a/w/data/x.pt", r"C:\\actions runner\\w\\data\\x.pt"),
        ("ProtocolError: IncompleteRead(9 bytes read, {} more expected)", "12", "100234"),
        ("OSError: bad header in {}", "/tmp/tmpab12_x9z", r"D:\Temp\tmp0q8zzk1m"),
        ("RuntimeError: check failed at {}", "../aten/src/Copy.cpp:12", r"aten\src\Copy.cpp:345"),
        ('RuntimeError: x INTERNAL ASSERT FAILED at "{}, please report', '/a/b/F.cpp":12', 'C:\\a\\F.cpp":99'),
        ("TypeError: cannot pickle <Foo object at {}>", "0x7f1c2a6d3e50", "0x000001F3A2B4C5D0"),
        ("RuntimeError: DataLoader worker (pid(s) {}) exited unexpectedly", "11", "4411, 4412"),
        ("RuntimeError: found {} and cpu", "xpu:0", "xpu:3"),
        ("RuntimeError: tried to allocate {} bytes", "4096", "4503599627370496"),
        ("RuntimeError: on rank {}: sizes differ", "0", "7"),
        ("ValueError: loss {} is above the limit", "0.75", "1.5e-03"),
        ("ValueError: the loss is {}.", "0.75", "12.5"),
        ("ValueError: got tensor({})", "[1, 2, 3]", "[[0.5, -1.], [nan, 2.]]"),
        ("Exception: Caused by sample input at index {}", "3: SampleInput()", "11: SampleInput()"),
        ("RuntimeError: cannot load /tmp/torchinductor_ci/{}.py", "k4/ck4a" + "b2" * 24, "zz/czzq" + "7x" * 24),
        ("RuntimeError: stale since {}", "2026-01-02T03:04:05Z", "2026-11-12 13:14:15"),
        ("RuntimeError: dtypes {} fail", "{torch.float64, torch.bool}", "{torch.bool, torch.float64}"),
        ("torch.OutOfMemoryError: XPU out of memory. Tried to allocate {}", "2.00 MiB", "1.25 GiB. GPU 1 has"),
        ("AssertionError: Tensor-likes are not close!\n\nMismatched elements: {}", "1 / 4 (25.0%)", "3 / 4 (75.0%)"),
        ("Failed: Timeout (>{}s) from pytest-timeout.", "10.0", "600.0"),
        ("worker '{}' crashed while running 'a.py::t'", "gw0", "gw12"),
        (
            "RuntimeError: a leak! Allocated memory was {}",
            "0 and is now reported as 512",
            "64 and is now reported as 4096",
        ),
        ("OSError: not empty: '/c/{}'", "AOVOUM3QVBTSARINXHXVHL3QF47TXCV2", "MO36MCVCFRWH7JLGJYITNV6F6VZNWB77"),
        ("OSError: not empty: '/c/{}'", "q3Zx-9aB_k2Lm0PqR7sTu1VwXy4z", "Hh7_Jk2mN9-pQ4rS6tU8vW0xY1zA"),
        ("NameError: name '__compiled_fn_{}' is not defined", "1_5a2a038d_5a1e_3a65_9488_8e498e656e46", "12_0c0c0c0c"),
        ("RuntimeError: refused (Request ID: {})", "Root=1-67a8c1d2-3f4e;77", "Root=1-67a8ffff-0a0b;12"),
        ("RuntimeError: refused, request {}", "F8E0:3C879:391857:4E4F04", "398C:CBF17:2E1BDE:CD51AF"),
        ("Error: Pod gpu-{}-workflow is unhealthy", "x7k2p-runner-9fq4d", "bcdfg-runner-zzt5w"),
        ("RuntimeError: closed by [::1]:{}", "40112", "51873"),
        ("KeyError: {}", "140234871230544", "139911002345680"),
        ("RuntimeError: test_nn {} failed!", "2/5", "4/6"),
        ("RuntimeError: {} 20 (UR_RESULT_ERROR_DEVICE_LOST)", "UR backend failed.", "Native API returns:"),
    ],
)
def test_what_varies_is_dropped(template, one, other):
    assert diagnose(template.format(one)).signature == diagnose(template.format(other)).signature


@pytest.mark.parametrize(
    ("template", "one", "other"),
    [
        ("{}: bad value", "ValueError", "TypeError"),
        ("KeyError: '{}'", "label", "image"),
        ("RuntimeError: \"zeta\" not implemented for '{}'", "Half", "BFloat16"),
        ("RuntimeError: expected torch.{}", "float32", "float64"),
        ("RuntimeError: Native API failed. Native API returns: {}", "-999", "-30"),
        ("OSError: [WinError {}] Error loading", "126", "127"),
        ("RuntimeError: failed with {}", "0xC0000005", "0xC0000409"),
        ("RuntimeError: Triton Error [ZE]: {}", "0x78000011", "0x70000004"),
        ("RuntimeError: Triton Error [ZE]: {}", "2013265937", "2013265921"),
        ("subprocess.CalledProcessError: Command 'a' returned non-zero exit status {}.", "3221225477", "3221226505"),
        ("RuntimeError: shapes cannot be multiplied ({} and 128x32)", "8x96", "8x64"),
        ("RuntimeError: shape '[{}]' is invalid", "3, 3", "3, 4"),
        ("FileNotFoundError: no file '/w/{}'", "a.pt", "b.pt"),
        ("ImportError: cannot import name '{}' from 'm' (/w/m.py)", "A", "B"),
        ("ImportError: a.so: undefined symbol: {}", "_ZN3c103xpu19getCurrentXPUStreamEa", "_ZN3c103xpu9setDeviceEa"),
        ("ImportError: libsycl.so.{}: cannot open shared object file", "7", "8"),
        ("NotImplementedError: Could not run 'aten::{}' with arguments from the 'XPU' backend", "add", "mul"),
        ("AssertionError: The dtypes are incorrect!\nThese fail: {}", "{torch.bool}", "{torch.bool, torch.int8}"),
        ("RuntimeError: Error(s) in loading state_dict:\n\tMissing key(s): {}", "a.bias", "b.bias"),
        ("RuntimeError: CUDA error: {}", "misaligned address", "device-side assert triggered"),
        ("RuntimeError: cannot allocate a block: error {}", "1455", "1450"),
        ("RuntimeError: memory overlaps for the sizes [{}]", "128, 256", "128, 512"),
        ("RuntimeError: no kernel {}", "gemm_f16_128x128x32_stage3_tn", "gemm_f16_256x128x32_stage3_tn"),
        ("RuntimeError: no kernel {}", "TestCommonXPU_Float8E4M3FN_v2", "TestCommonXPU_Float8E5M2_v2"),
        ("AssertionError: Scalars are not equal!\n\nExpected zero exit code but got {} for pid: 1", "-11", "-6"),
        ("CompilationError: at 1:0:\ndef f(x):\n^\n{}", "NameError('a')", "NameError('b')"),
        ("RuntimeError: " + "long " * 200 + "{}", "a", "b"),
        (
            "ValueError: a\n\nDuring handling of the above exception, another exception occurred:\n\n{}: b",
            "OSError",
            "TypeError",
        ),
    ],
    ids=lambda value: value[:40],
)
def test_what_tells_faults_apart_is_kept(template, one, other):
    assert diagnose(template.format(one)).signature != diagnose(template.format(other)).signature


@pytest.mark.parametrize(
    "error",
    [
        "AssertionError",
        "AssertionError: False is not true",
        "AssertionError: Tensor-likes are not close!",
        "AssertionError: RuntimeError not raised",
        "IndexError: list index out of range",
        "AttributeError: 'NoneType' object has no attribute 'shape'",
        "NotImplementedError",
        "RuntimeError: could not create a primitive",
    ],
)
def test_a_common_message_is_told_apart_by_its_source_line(error):
    here = diagnose(traced(error, "check(a)")).signature
    assert here != diagnose(traced(error, "check(b)")).signature
    assert here == diagnose(traced(error, "check(a)", file="D:\\x\\test_a.py", line=99)).signature


def test_a_bare_source_line_is_told_apart_by_its_function():
    one, other = (diagnose(traced("AssertionError", "assert False", function=name)) for name in ("load", "save"))
    assert one.signature != other.signature


def through(caller, helper="assert condition"):
    return traced(f'  File "/w/checks.py", line 2, in require\n    {helper}\nAssertionError', caller)


def test_a_helpers_assertion_is_told_apart_by_its_caller():
    assert (
        diagnose(through("require(a)")).signature == "AssertionError: assert condition @ assert condition < require(a)"
    )
    assert not diagnose(through("require(b)")).matches(diagnose(through("require(a)")).signature)


@pytest.mark.parametrize(
    ("text", "more", "stored"),
    [
        (through("require(a)"), {}, "AssertionError: assert condition @ assert condition"),
        (
            "RuntimeError: PassManager::run failed",
            {"stderr": "k.py:1:2: error: no"},
            "RuntimeError: PassManager::run failed",
        ),
        ("CompilationError: at 1:0:\ndef f(x):\n^\nno", {}, "CompilationError: at 1:0: def f(x): | ^ | no"),
        (
            "AssertionError: Scalars are not equal!\n\nExpected zero exit code but got -9 for pid: 1",
            {},
            "AssertionError: Scalars are not equal!",
        ),
        (traced("RuntimeError: Failed to resolve 'a::b'\nmore"), {}, "RuntimeError: Failed to resolve 'a::b'"),
        (
            "Process completed with exit code 1.",
            {"stderr": "CompilationError: at 1:0:\ndef f(x):\n^\nno"},
            "CompilationError: at 1:0: def f(x): | ^",
        ),
        ("RuntimeError: memory was 512", {}, "RuntimeError: memory was 512"),
        (
            "worker 'gw1' crashed while running 'a'",
            {"stderr": "Fatal Python error: Bus error", "ended": "crash"},
            "xdist worker crashed",
        ),
    ],
    ids=["caller", "mlir", "triton", "rank", "narrowed-rule", "printed-triton", "amount", "worker"],
)
def test_what_the_first_release_stored_still_matches(text, more, stored):
    found = diagnose(text, **more)
    assert found.signature != stored
    assert found.matches(stored) and found.matches(found.signature)
    assert not diagnose(traced("KeyError: 'other'")).matches(stored)


def test_culprit_and_victims_share_a_sticky_signature():
    error = "CUDA error: device-side assert triggered"
    culprit = diagnose(traced(f"torch.AcceleratorError: {error}", "loss(x)"), stderr="Assertion `t >= 0` failed.")
    victims = [
        diagnose(traced(f"RuntimeError: {error}", "seed()")),
        diagnose(f'AssertionError: "a" does not match "{error}'),
    ]
    assert {(each.signature, each.poisons) for each in victims} == {(culprit.signature, True)}


@pytest.mark.parametrize(
    ("ended", "head"),
    [
        ("crash", "Process died with SIGSEGV (signal 11)"),
        ("crash", "Process died with SIGSEGV (signal 11)\nFatal Python error: Segmentation fault\n"),
        ("crash", "Process died with SIGABRT (signal 6)\nFatal Python error: Aborted\n"),
        ("crash", "Process exited with code 0 before the test ended"),
        ("timeout", "Timeout: the test ran past 600 s"),
    ],
)
def test_deaths_are_told_apart_by_their_stacks(ended, head):
    one, other = (diagnose(dump(head, name, "test_a"), ended=ended) for name in ("load", "backward"))
    assert (one.category, other.category) == (ended, ended)
    assert one.signature != other.signature
    assert [(each.file, each.line) for each in one.frames] == [("/w/test_a.py", 6), ("/w/test_a.py", 4)]


@pytest.mark.parametrize(
    ("ended", "text", "stderr", "category", "cause"),
    [
        ("crash", "Process died with SIGKILL (signal 9)", "", "infra", "SIGKILL"),
        ("crash", "Process died with SIGKILL (signal 9)", traced("KeyError: 'handled'"), "infra", "SIGKILL"),
        ("crash", "Process died with SIGABRT (signal 6)", "  what():  UR_RESULT_ERROR_DEVICE_LOST", "infra", "LOST"),
        ("crash", "Process died with SIGABRT (signal 6)", "  what():  No space left on device", "crash", "No space"),
        (
            "crash",
            "Process died with SIGABRT (signal 6)",
            "  what():  Required aspect fp64 is not supported",
            "crash",
            "fp64",
        ),
        ("crash", "Process died with SIGSEGV (signal 11)", "curl: (6) Could not resolve host: a", "crash", "SIGSEGV"),
        (
            "crash",
            "Process died with SIGSEGV (signal 11)",
            traced("RuntimeError: XPU out of memory"),
            "crash",
            "SIGSEGV",
        ),
        (
            "crash",
            "Process exited with code 1 before the test ended",
            traced("OSError: disk quota exceeded"),
            "crash",
            "quota",
        ),
        ("crash", "", "", "crash", "no message"),
        (
            "timeout",
            "Timeout: the test ran past 600 s",
            traced("RuntimeError: XPU out of memory"),
            "timeout",
            "ran past",
        ),
        ("timeout", "Timeout: the test ran past 600 s", "error: UR_RESULT_ERROR_DEVICE_LOST", "infra", "LOST"),
        ("timeout", "error: No space left on device\nTimeout", "", "timeout", "Timeout"),
    ],
    ids=lambda value: value[:30],
)
def test_how_the_process_ended_decides_unless_the_evidence_says_more(ended, text, stderr, category, cause):
    found = diagnose(text, stderr=stderr, ended=ended)
    assert (found.category, found.machine, found.lacks) == (category, False, "")
    assert cause in found.cause


@pytest.mark.parametrize(
    ("error", "missing"),
    [
        ("ModuleNotFoundError: No module named 'a.b'; 'a' is not a package", Missing("module", "a.b")),
        ("ImportError: cannot import name 'X' from 'a.b' (C:\\w\\a\\b.py)", Missing("name", "a.b", "X", "C:/w/a/b.py")),
        ("ImportError: cannot import name 'X' from 'a' (unknown location)", Missing("name", "a", "X")),
        (
            "ImportError: cannot import name 'X' from partially initialized module 'a' "
            "(most likely due to a circular import) (/w/a.py)",
            Missing("name", "a", "X", "/w/a.py"),
        ),
        ("ImportError: libze_loader.so.1: cannot open shared object file", Missing("library", "", "libze_loader.so.1")),
        (
            "ImportError: /v/site-packages/a/_C.cpython-311.so: undefined symbol: _Z1fv",
            Missing("symbol", "a._C", "_Z1fv", "/v/site-packages/a/_C.cpython-311.so"),
        ),
        ("ImportError: DLL load failed while importing _C: no", Missing("library", "_C")),
        ('OSError: [WinError 126] Error loading "C:\\a b\\x.dll"', Missing("library", "", "x.dll", "C:/a b/x.dll")),
        ("ImportError: attempted relative import with no known parent package", Missing("module")),
    ],
)
def test_what_an_import_missed(error, missing):
    assert diagnose(error).missing == missing


def test_the_frames_are_those_of_the_child_that_failed():
    child = traced("ModuleNotFoundError: No module named 'x'", file="C:\\w\\data.py", line=7)
    parent = traced("RuntimeError: DataLoader worker (pid(s) 1) exited unexpectedly")
    assert diagnose(parent, stderr=child).frames == (Frame("C:/w/data.py", 7, "test_a", "f()"),)


@pytest.mark.parametrize(
    ("text", "difference"),
    [
        ("AssertionError: Tensor-likes are not close!\n\nGreatest absolute difference: 1.5e-05 at index (0,)", 1.5e-5),
        ("AssertionError: Scalars are not equal!\n\nExpected 0 but got 4.\nAbsolute difference: 4", 4),
        ("AssertionError: \nNot equal to tolerance\n\nMax absolute difference among violations: 2.", 2),
        ("AssertionError: Tensor-likes are not close!\nGreatest absolute difference: inf at index (0,)", math.inf),
        ("Max diff: 0.4375, Mismatch at 118: 2.125 != 1.6875", 0.4375),
        ("AssertionError: 1 != 2", None),
    ],
)
def test_difference(text, difference):
    assert diagnose(text).difference == difference


def test_no_message():
    found = diagnose("")
    assert (found.category, found.cause, found.signature, found.rule) == ("code", "no message", "no message", "")


def test_secrets_reach_neither_cause_nor_signature():
    token = "ghp_" + "Ab1" * 12
    found = diagnose(traced(f"AssertionError: https://me:hunter2pass@example.org refused {token}", f"login('{token}')"))
    assert "Ab1Ab1" not in repr(found) and "hunter2" not in repr(found)


def test_a_long_cause_is_capped_and_keeps_what_matched():
    found = diagnose(f"OSError: {'x ' * 1000}No space left on device{' y' * 1000}")
    assert len(found.cause) <= 600 and "No space left on device" in found.cause

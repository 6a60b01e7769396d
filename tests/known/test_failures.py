import datetime
import textwrap

import pytest

from ci.errors import InputError
from ci.known.failures import KnownFailures
from ci.known.file import parse_known
from ci.model import Diagnosis, Environment

TODAY = datetime.date(2027, 3, 31)
FFT = "RuntimeError: FFT_INVALID_DESCRIPTOR"


def book(*lines, today=TODAY):
    text = "entries:\n  - tests: a.py::test_fft*\n" + "".join(f"    {line}\n" for line in lines)
    return KnownFailures(parse_known(text.encode(), "known.yaml"), today=today)


def excuse(known, signature=FFT, platform="arc", suite="ops", test="a.py::test_fft_xpu", **environment):
    return known.excuse(test, platform, suite, Diagnosis("code", signature, signature), Environment(**environment))


def test_an_entry_with_an_earlier_signature_still_excuses():
    failure = Diagnosis("code", "k.py: error: no", "k.py: error: no", earlier_signatures=(FFT,))
    assert book(f"signature: '{FFT}'").excuse("a.py::test_fft", "arc", "ops", failure, Environment())


@pytest.mark.parametrize("written", ["no message", "'*e*'"])
def test_a_failure_with_no_message_matches_no_signature(written):
    assert excuse(book(f"signature: {written}"), "no message") is None


def test_an_entry_excuses_only_its_own_failure_where_it_says():
    known = book(f"signature: '{FFT}'", "platforms: [arc]", "suites: ops", "reason: oneMKL", "issue: 12")
    assert excuse(known) == "oneMKL (known.yaml:2, #12)"
    for other in {"platform": "pvc"}, {"suite": "dist"}, {"test": "a.py::test_add"}, {"signature": f"{FFT} & other"}:
        assert excuse(known, **other) is None
    assert known.skip("a.py::test_fft_xpu", "arc", "ops", Environment()) is None


@pytest.mark.parametrize(
    ("written", "signature", "excused"),
    [
        ("'*FFT_INVALID*'", FFT, True),
        ("'RuntimeError:\u00a0FFT*'", FFT, True),
        ("FFT_INVALID", FFT, False),
        ("'OSError: /tmp/x/a.so at 0x7f00deadbeef'", "OSError: a.so at 0x…", True),
        ("'Error: code 1'", "Error: code 12", False),
        ("'Error: a \\* b'", "Error: a + b", False),
        ("'KeyError: 1'", "KeyError: 1 @ step()", True),
        ("'KeyError: 1 @ load()'", "KeyError: 1 @ step()", False),
        ("'KeyError: 1'", "KeyError: 1 @ step() & OSError: 2", False),
        ("[one, two]", "two", True),
    ],
)
def test_signatures(written, signature, excused):
    assert bool(excuse(book(f"signature: {written}"), signature)) is excused


def test_an_entry_with_no_signature_says_that_it_excuses_anything():
    assert excuse(book(), "anything").endswith("so it excuses any failure")


def test_a_machine_fault_is_excused_only_by_name():
    fault = (
        "a.py::test_fft_xpu",
        "arc",
        "ops",
        Diagnosis("infra", "no device", "no device", machine=True),
        Environment(),
    )
    assert book().excuse(*fault) is None
    assert book("signature: no device").excuse(*fault)


@pytest.mark.parametrize(
    ("versions", "environment", "holds"),
    [
        ('torch: "<2.1"', {"torch": "2.0.1a0+cxx11.abi"}, True),
        ('torch: "<2.9"', {"torch": "2.9.0.dev20250801+xpu"}, False),
        ('torch: ">=2.9,<2.10"', {"torch": "2.9.0a0+git1f2e"}, True),
        ('torch: "<2.10"', {"torch": "2.10.0+xpu"}, False),
        ('torch: "==2.8.*"', {"packages": {"torch": "2.8.1+xpu"}}, True),
        ('torch: "<2.9.0.dev20250801"', {"torch": "2.9.0.dev20250731+xpu"}, True),
        ('torch: "<2.9.0.dev20250801"', {"torch": "2.9.0.dev20250801+xpu"}, False),
        ('torch: "!=2.9"', {}, False),
        ('torch: "<2.9"', {"torch": "N/A"}, False),
        ('driver: "<1.6"', {"driver": "1.3.26516.32-682~22.04"}, True),
        ('driver: "<1.6"', {"driver": "1.3.26516; 1.6.33276+22"}, False),
        ('runtime: "<20250200"', {"runtime": "SYCL 20250101, Level Zero 1.6"}, True),
        ('Intel_Extension.for-PyTorch: "<2.1"', {"packages": {"intel-extension-for-pytorch": "2.0.110+xpu"}}, True),
        ('torch: "<3", numpy: "<2"', {"torch": "2.8.0", "packages": {"numpy": "2.1"}}, False),
    ],
)
def test_version_ranges(versions, environment, holds):
    known = book(f"versions: {{{versions}}}", "skip: true")
    assert bool(excuse(known, **environment)) is holds
    assert bool(known.skip("a.py::test_fft", "arc", "ops", Environment(**environment))) is holds


def test_an_entry_holds_through_its_last_day():
    lines = "expires: 2027-03-31", "skip: yes", "reason: hangs"
    last, after = book(*lines), book(*lines, today=datetime.date(2027, 4, 1))
    asked = "a.py::test_fft", "arc", "ops"
    assert (last.skip(*asked, Environment()), last.warnings) == ("known failure: hangs (known.yaml:2)", [])
    assert (after.skip(*asked, Environment()), excuse(after), len(after.entries_for(*asked))) == (None, None, 1)
    assert after.warnings[0].startswith("known.yaml:2: this entry expired after 2027-03-31")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("expires: 03/04/2027", "year-month-day"),
        ("added: 2027-02-30", "not a date"),
        ("versions: {torch: 2.9}", "not a version range"),
        ("versions: {torch: ''}", "not a version range"),
        ("platforms: []", "leave the key out"),
        ("signature: ''", "leave the key out"),
        ("signatur: x", "did you mean `signature`"),
    ],
)
def test_a_bad_value_is_refused_with_its_line(line, cause):
    with pytest.raises(InputError, match=f"^known.yaml:3: .*{cause}"):
        book(line)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("future: 1\nversion: 2\n", ":2: this file has format version 2"),
        ("entries:\n- tests:\n  - a.py\n  - a.py::t[x\n", ":4: .*never closed"),
        ("entries:\n- reason: x\n", ":2: .*give either"),
        ("entries:\n- {keywords: x}\n", ":2: .*give either"),
        ("entries:\n- tests: a.py\n  platforms:\n", ":3: .*leave the key out"),
        ("entries:\n- tests: a.py\n  signature: # to do\n", ":3: .*leave the key out"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(text, message):
    with pytest.raises(InputError, match=f"^known.yaml{message}"):
        parse_known(textwrap.dedent(text).encode(), "known.yaml")

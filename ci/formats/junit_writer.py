"""Writes a run as JUnit XML for other tools: one case for each test, named as pytest names it."""

import io
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ci.formats.versioned import write_atomically
from ci.model import Failure, Result, Run

_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_COLOUR = re.compile("\x1b\\[[0-9;]*m")
_RAISED = re.compile(r"^[A-Za-z_][\w.]*(?:: .*|(?<=Error))$", re.MULTILINE)


def write_junit(run: Run, path: Path) -> None:
    """A test that did not run is an error, and so are the run's gaps: no reader may take the report for green."""
    import junitparser

    suite = junitparser.TestSuite(_xml(run.job or run.suite or "tests"))
    suite.hostname = _xml(run.runner)
    cases = [_case(result) for result in run.results]
    if run.gaps or run.fault:
        case = junitparser.TestCase("incomplete", "xpu-ci", 0)
        reason = "; ".join(run.gaps) or "a failure outside any test"
        case.append(_element(junitparser.Error, reason, run.fault.text if run.fault else ""))
        cases.append(case)
    suite.add_testcases(cases)
    report = junitparser.JUnitXml()
    report.add_testsuite(suite)
    report.update_statistics()
    data = io.BytesIO()
    report.write(data)
    write_atomically(path, data.getvalue())


def _case(result: Result) -> Any:
    import junitparser
    from junitparser.xunit2 import FlakyFailure

    file, classname, name = _names(result.test)
    case = junitparser.TestCase(_xml(name), _xml(classname), round(result.seconds, 3))
    if file:
        case._elem.set("file", _xml(file))  # junitparser knows no such attribute
    if result.outcome == "skipped":
        case.append(_element(junitparser.Skipped, result.note))
    elif result.outcome == "not_run":
        case.append(_element(junitparser.Error, f"did not run: {result.note}"))
    elif result.outcome == "failed":
        _add_failures(case, result.failures or [Failure("")])
    elif result.failures:
        case.append(_element(FlakyFailure, _message(result.failures[0]), result.failures[0].text))
    return case


def _add_failures(case: Any, failures: Sequence[Failure]) -> None:
    import junitparser

    last = [failure for failure in failures if failure.attempt == failures[-1].attempt and not failure.later]
    for failure in last:
        message = _message(failure)
        if failure.phase != "call":
            message = (
                "collection failure" if failure.phase == "collect" else f'failed on {failure.phase} with "{message}"'
            )
        case.append(
            _element(junitparser.Failure if failure.phase == "call" else junitparser.Error, message, failure.text)
        )
    if last[-1].stdout:
        case.system_out = _xml(last[-1].stdout)
    if last[-1].stderr:
        case.system_err = _xml(last[-1].stderr)


def _names(test: str) -> tuple[str, str, str]:
    """The file, class name and name. A ctest test has its own name for both, as in ctest's reports."""
    path, bracket, parameters = test.partition("[")
    file, *scope = path.split("::")
    if not scope and not test.endswith(".py") and "::" not in test:
        return "", test, test
    if not scope:  # a whole file, or one with a bracket in its name
        file, *scope = test.split("::")
        bracket = parameters = ""
    *classes, name = [file.removesuffix(".py").replace("/", "."), *scope]
    return file, ".".join(classes), name + bracket + parameters


def _message(failure: Failure) -> str:
    raised = [] if failure.ended else _RAISED.findall(failure.text.rpartition("\n  File ")[2])
    return str(raised[0] if raised else failure.text.partition("\n")[0])[:500]


def _element(kind: Any, message: str, text: str = "") -> Any:
    element = kind(_xml(message))
    element.text = _xml(text) or None
    return element


def _xml(text: str) -> str:
    """Characters that XML cannot hold are spelled out, as pytest does."""
    return _ILLEGAL.sub(lambda found: f"#x{ord(found[0]):02X}", _COLOUR.sub("", text))

"""Reads JUnit XML as a stream, without building a tree. expat decodes it, as XML names its own encoding."""

import functools
import gc
import re
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timezone
from itertools import compress, pairwise, repeat, takewhile
from operator import concat
from xml.parsers import expat

from msgspec.structs import replace

from ci.errors import InputError
from ci.formats import nodeid, repeats
from ci.formats.junit_case import (
    EARLIER_ATTEMPTS,
    FAILURES,
    LATER_ATTEMPTS,
    CaseElement,
    ChildElement,
    failure_of,
    result_of,
)
from ci.formats.streams import BrokenFileError
from ci.model import Failure, Result, Run
from ci.text.shorten import Excerpt

MAX_DEPTH = 200
MAX_TAG_BYTES = 32 << 20
MAX_CASES = 5_000_000
_MAX_SECONDS = 1e9
_LONG_TOKEN = 4096

_NAMELESS = "(unnamed "
_NAMELESS_CRASH = "A worker ended in a test that the report does not name. If it was run again, only the log shows it"

_SUITES = frozenset({"testsuite", "testsuites"})
_EVIDENCE = FAILURES | EARLIER_ATTEMPTS | LATER_ATTEMPTS | {"skipped"}
_OUTPUTS = frozenset({"system-out", "system-err"})
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?")
# A pass or a skip as pytest writes it. `[^"]` is by far the fastest class, so the name is checked afterwards.
_PLAIN_CASE = re.compile(
    r'(<testcase classname="([^"]*)" name="([^"]*)"(?: file="([^"]*)"(?: line="[0-9]+")?|) time="([0-9.]+)"'
    r"""(?: />|/>|></testcase>|><skipped(?: type="pytest\.skip")? message="(?!collection)([ !#-%'-;=-~]{1,1000})\""""
    r"(?: ?/>|>[ -%'-;=?-~]*</skipped>)</testcase>)[ \t\r\n]*)"
)
_COLUMNS = _PLAIN_CASE.groups + 1
_PIECE = 1 << 16  # bytes that are read at once, so that their strings stay in the cache of the processor
_ROW = 256  # plain cases that are taken at once
_CUT_SHORT = {
    expat.errors.codes[message]
    for message in (
        expat.errors.XML_ERROR_NO_ELEMENTS,
        expat.errors.XML_ERROR_UNCLOSED_TOKEN,
        expat.errors.XML_ERROR_PARTIAL_CHAR,
        expat.errors.XML_ERROR_UNCLOSED_CDATA_SECTION,
    )
}


def parse_junit(blocks: Iterable[bytes], source: str, fit: Callable[[Result], Result]) -> Run:
    """Reads a report. A broken one gives the cases before the break and a gap; with no case, an `InputError`.

    `fit` shortens each failed test's texts as soon as they are read.
    """
    reader = _JUnitReader(fit)
    with _collector_paused():
        try:
            reader.parse(blocks)
        except BrokenFileError as error:
            reader.salvage()
            if not reader.results:
                raise InputError(source, str(error)) from error
            reader.gaps.insert(0, str(error))
        return reader.run(source)


@contextmanager
def _collector_paused() -> Iterator[None]:
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@dataclass
class _SuiteElement:
    attributes: dict[str, str]
    pytest: bool
    first: int  # where its cases start among the results
    failed_before: int
    has_suites: bool = False
    stderr: str = ""
    prefixes: dict[tuple[str | None, str | None], str] = field(default_factory=dict)  # by class name and file


class _Times(dict[str | None, float]):
    """Seconds by how they are written, so that equal ones share an object."""

    def __missing__(self, text: str | None) -> float:
        return self.setdefault(text, _seconds(text))


class _JUnitReader:
    """The handlers of one parse. A case is added as a pass when it opens, and corrected if it holds more."""

    def __init__(self, fit: Callable[[Result], Result]) -> None:
        self._fit = fit
        self.results: list[Result] = []
        self.gaps: list[str] = []
        self._parser = expat.ParserCreate()
        self._faults: list[Failure] = []
        self._headers: list[dict[str, str]] = []  # of the outermost `<testsuite>` elements
        self._suites: list[_SuiteElement] = []
        self._prefixes: dict[tuple[str | None, str | None], str] = {}
        self._times = _Times()
        self._fed = 0
        self._lines_bypassed = 0
        self._case_offset = -1  # where the last case started, among the bytes that were fed
        self._failed = 0
        self._folded = 0  # how many results are known to have distinct ids
        self._nameless = 0
        self._depth = 0
        self._case_depth = 0  # 0 outside a case
        self._attributes: dict[str, str] = {}
        self._case: CaseElement | None = None
        self._texts: list[tuple[int, ChildElement, Excerpt]] = []  # open elements whose text is kept, by depth

    def parse(self, blocks: Iterable[bytes]) -> None:
        parser = self._parser
        parser.buffer_text = True
        parser.StartElementHandler = self._start_root
        parser.EndElementHandler = self._end
        parser.StartDoctypeDeclHandler = _refuse_declarations
        try:
            for block in blocks:
                block = block if self._fed else block.lstrip()
                step = _PIECE if self._fed - parser.CurrentByteIndex <= _PIECE else len(block) + 1
                for start in range(0, len(block), step):
                    self._read(block[start : start + step])
                if self._fed - parser.CurrentByteIndex > MAX_TAG_BYTES:
                    raise BrokenFileError(f"one XML tag is over the limit of {MAX_TAG_BYTES >> 20} MB")
                if len(self.results) > MAX_CASES:
                    raise BrokenFileError(f"the report is over the limit of {MAX_CASES:,} cases")
            if not self._fed:
                raise BrokenFileError("the file is empty")
            parser.Parse(b"", True)
        except expat.ExpatError as error:
            line = error.lineno + self._lines_bypassed
            if error.code in _CUT_SHORT:
                raise BrokenFileError(f"the report is truncated: it ends at line {line}") from error
            raise BrokenFileError(f"not valid XML at line {line}: {expat.errors.messages[error.code]}") from error
        except (LookupError, ValueError) as error:
            if self._suites:
                raise
            raise BrokenFileError(f"not valid XML: {error}") from error  # an encoding that expat lacks

    def _read(self, block: bytes) -> None:
        """Reads a row of plain cases with a pattern, once the parser has shown that the first of them is a case.

        Nearly all of a report is such rows. Through expat's callbacks, triage of a large one takes half as long again.
        """
        parts = _PLAIN_CASE.split(block.decode("latin-1"))  # so that lengths in it are those of the bytes
        between, cases, *columns = (parts[column::_COLUMNS] for column in range(_COLUMNS))
        ends = iter([*compress(range(len(cases)), between), len(cases)])
        at = end = done = 0
        while at < len(cases) and self._fed - self._parser.CurrentByteIndex <= _LONG_TOKEN:  # else each feed rescans
            offset, size = self._fed + len(between[at]), len(between[at]) + len(cases[at])
            self._feed(block[done : done + size])
            at, done = at + 1, done + size
            while end < at:
                end = next(ends)
            if at < end and self._case_offset == offset and not (self._case_depth or self._texts):
                added = self._add_row(*(column[at : min(end, at + _ROW)] for column in columns))
                row = "".join(cases[at : at + added])
                self._lines_bypassed += row.count("\n")
                at, done = at + added, done + len(row)
        self._feed(block[done:])

    def _add_row(
        self, classes: list[str], names: list[str], files: list[str], times: list[str], skips: list[str]
    ) -> int:
        """Adds plain cases up to the first of a new class or with an escape in its name, and gives their number."""
        prefixes = map(self._prefixes.get, zip(classes, files, strict=True))
        verbatim = names if _is_verbatim("".join(names)) else takewhile(_is_verbatim, names)
        tests = list(map(concat, takewhile(bool, prefixes), verbatim))  # type: ignore[arg-type]
        seconds = map(self._times.__getitem__, times)
        if any(skips):
            notes = [sys.intern(skip or "") for skip in skips]
            outcomes = ["skipped" if skip else "passed" for skip in skips]
            self.results += map(Result, tests, outcomes, seconds, repeat(()), notes)  # type: ignore[arg-type]
        else:
            self.results += map(Result, tests, repeat("passed"), seconds)  # type: ignore[arg-type]
        return len(tests)

    def _feed(self, data: bytes) -> None:
        self._fed += len(data)
        self._parser.Parse(data)

    def salvage(self) -> None:
        """After a break, keeps a case that was cut only if it had already failed."""
        while self._texts:
            self._close_text()
        if self._case_depth:
            passed = self.results.pop()
            if self._case and (result := result_of(self._case, passed)).outcome == "failed":
                self.results.append(result)
        if self._suites:
            self._fold_reruns(self._suites[-1])

    def run(self, source: str) -> Run:
        results = self.results if self._folded == len(self.results) else repeats.fold(self.results, repeats.duplicates)
        if missing := [result.test for result in results if result.outcome == "not_run"]:
            self.gaps.append(f"ctest could not run {len(missing):,} of its tests, such as {missing[0]}")
        if not results and not self.gaps:
            self.gaps.append("the report holds no tests")
        hosts = {header.get("hostname", "") for header in self._headers}
        return Run(
            source,
            results,
            runner=hosts.pop()[:300] if len(hosts) == 1 else "",
            started=min(filter(None, (_moment(header.get("timestamp", "")) for header in self._headers)), default=0.0),
            seconds=sum((_seconds(header.get("time")) for header in self._headers), 0.0),
            fault=self._faults[0] if self._faults else None,
            other_faults=tuple(self._faults[1:]),
            gaps=tuple(dict.fromkeys(self.gaps)),
        )

    def _start_root(self, tag: str, attributes: dict[str, str]) -> None:
        if tag not in _SUITES:
            raise BrokenFileError(f"not a JUnit report: its root element is <{tag[:60]}>")
        self._parser.StartElementHandler = self._start
        self._start(tag, attributes)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        self._depth += 1
        if tag != "testcase" or self._case_depth:
            self._start_other(tag, attributes)
            return
        self._case_depth = self._depth
        self._case_offset = self._parser.CurrentByteIndex
        self._attributes = attributes
        get = attributes.get
        try:
            test = self._prefixes[get("classname"), get("file")] + attributes["name"]
        except KeyError:
            test = self._name(attributes)
        self.results.append(Result(test, "passed", self._times[get("time")]))
        if "status" in attributes or "result" in attributes:
            self._case = CaseElement(attributes)

    def _end(self, tag: str) -> None:
        depth = self._depth
        self._depth = depth - 1
        if depth == self._case_depth:
            self._case_depth = 0
            if self._case:
                self._end_case(self._case)
        elif self._texts and self._texts[-1][0] == depth:
            self._close_text()
        elif tag in _SUITES and not self._case_depth:
            self._end_suite()

    def _start_other(self, tag: str, attributes: dict[str, str]) -> None:
        if self._depth > MAX_DEPTH:
            raise BrokenFileError(f"its elements nest deeper than the limit of {MAX_DEPTH}")
        if tag in _EVIDENCE or tag in _OUTPUTS:
            excerpt = Excerpt()
            self._texts.append((self._depth, ChildElement(attributes, tag), excerpt))
            self._parser.CharacterDataHandler = excerpt.add
        elif tag in _SUITES and not self._case_depth:
            self._start_suite(tag, attributes)

    def _close_text(self) -> None:
        _, child, excerpt = self._texts.pop()
        self._parser.CharacterDataHandler = self._texts[-1][2].add if self._texts else None
        child.text = excerpt.text()
        if not self._case_depth:
            self._suite_child(child)
            return
        case = self._case = self._case or CaseElement(self._attributes)
        owner = self._texts[-1][1] if self._texts else case
        if child.tag in _OUTPUTS:
            owner.outputs.setdefault(child.tag, Excerpt()).add(child.text)
        else:
            case.children.append(child)

    def _suite_child(self, child: ChildElement) -> None:
        if child.tag in FAILURES:
            self._fault(failure_of(child, CaseElement({})), "a suite failed outside its tests")
        elif child.tag == "system-err":
            self._suites[-1].stderr = child.text.strip()

    def _fault(self, failure: Failure, gap: str) -> None:
        self._failed += 1
        self._faults.append(failure)
        self.gaps.append(gap)

    def _end_case(self, case: CaseElement) -> None:
        self._case = None
        if not case.children and case.attributes.get("status", "run") == "run" and "result" not in case.attributes:
            return
        result = result_of(case, self.results.pop())
        messages = {child.attributes.get("message") for child in case.children}
        if "internal error" in messages and case.attributes.get("name") == "internal" and result.failures:
            self._fault(result.failures[0], "pytest stopped with an internal error")
            return
        if messages & {"collection failure", "collection skipped"} and not case.attributes.get("classname"):
            result = replace(result, test=_uncollected(case) or result.test)
        self._failed += bool(result.failures) or result.outcome == "not_run"
        self.results.append(self._fit(result))

    def _name(self, attributes: dict[str, str]) -> str:
        """The id of a case whose class is new, or that has no name."""
        classname, file, name = attributes.get("classname"), attributes.get("file"), attributes.get("name")
        if name is not None and name == classname and "status" in attributes:  # ctest
            return name
        suite = self._suites[-1]
        scope = _scope(classname or "", file or "", suite, python="status" not in attributes)
        prefix = f"{scope}::" if scope else ""
        if name is None:
            self._nameless += 1
            return f"{prefix}{_NAMELESS}{self._nameless})"
        self._prefixes[classname, file] = prefix
        return prefix + name

    def _start_suite(self, tag: str, attributes: dict[str, str]) -> None:
        name = attributes.get("name", "")
        parent = self._suites[-1] if self._suites else None
        if parent:
            parent.has_suites = True
        if tag == "testsuite" and self._depth <= 2 and not (parent and self._headers[-1:] == [parent.attributes]):
            self._headers.append(attributes)
        pytest = name in ("pytest", "pytest tests") or bool(parent and parent.pytest)
        self._suites.append(_SuiteElement(attributes, pytest, len(self.results), self._failed))
        self._prefixes = self._suites[-1].prefixes

    def _end_suite(self) -> None:
        suite = self._suites.pop()
        self._prefixes = self._suites[-1].prefixes if self._suites else {}
        claimed = _count(suite, "failures") + _count(suite, "errors")
        if claimed and self._failed == suite.failed_before:
            self._failed += 1  # so that the suites around it do not say the same
            self.gaps.append(f"its header counts {claimed:,} failed, but no case shows a failure")
        if suite.pytest and self._nameless and not suite.has_suites:
            self._drop_nameless(suite)
        if suite.stderr and not suite.has_suites:
            self.results[suite.first :] = (_with_stderr(case, suite.stderr) for case in self.results[suite.first :])
        self._fold_reruns(suite)

    def _drop_nameless(self, suite: _SuiteElement) -> None:
        """Takes out pytest's empty cases with no name.

        It writes one for a test that was running when it was stopped, and one for each crash of a worker after which
        pytest-rerunfailures ran the test again. Only the first kind can stand last.
        """
        cases = self.results[suite.first :]
        nameless = [at for at, case in enumerate(cases) if case.outcome == "passed" and case.test.startswith(_NAMELESS)]
        if not nameless:
            return
        crashes = [at for at, case in enumerate(cases) if any(failure.ended for failure in case.failures)]
        failed = {case.test for case in cases if case.failures}
        empty = Counter(a.test for a, b in pairwise(cases) if a.test == b.test and a.test in failed and not a.failures)
        reruns = max(empty.values(), default=0)
        theirs = sum(at < crashes[-1] for at in nameless) if crashes else 0  # tests that crash on every attempt
        theirs = min(theirs, reruns * len(crashes)) if reruns else theirs - theirs % max(len(crashes), 1)
        if nameless[-1] == len(cases) - 1:
            self.gaps.append("pytest was stopped in the middle of a test")
        elif len(nameless) > theirs:
            self._faults.append(Failure(_NAMELESS_CRASH, ended="crash"))
        dropped = set(nameless)
        self.results[suite.first :] = (case for at, case in enumerate(cases) if at not in dropped)

    def _fold_reruns(self, suite: _SuiteElement) -> None:
        if suite.has_suites:
            return
        uncounted = 0 < _count(suite, "tests") < len(self.results) - suite.first  # pytest's header leaves reruns out
        if suite.pytest or (uncounted and ".py::" in self.results[-1].test):
            cases = self.results[suite.first :] if suite.first else self.results
            seen = functools.cache(lambda: any(a.test == b.test and not a.failures for a, b in pairwise(cases)))
            if (folded := repeats.fold(cases, lambda group: repeats.reruns(group, seen=seen()))) is not cases:
                self.results[suite.first :] = folded
            self._folded = len(self.results) - suite.first


def _is_verbatim(name: str) -> bool:
    return name.isascii() and name.isprintable() and "&" not in name and "<" not in name


def _scope(classname: str, file: str, suite: _SuiteElement, python: bool) -> str:
    if not classname:
        return file.replace("\\", "/") or ("" if suite.pytest else suite.attributes.get("name", "")[:300])
    if suite.pytest or file.endswith(".py") or (python and nodeid.looks_like_python(classname)):
        return nodeid.scope_of(classname, file)
    return classname


def _uncollected(case: CaseElement) -> str:
    """The file, or the folder with a broken `conftest.py`, that pytest could not collect."""
    if file := case.attributes.get("file"):
        return file.replace("\\", "/")
    path = nodeid.path_of(case.attributes.get("name", ""))
    folder = any(f"{path}/conftest.py" in child.text.replace("\\", "/") for child in case.children)
    return path if folder or not path else f"{path}.py"


def _with_stderr(result: Result, stderr: str) -> Result:
    """A process that died took its captured output along, so the suite's is the only trace of why."""
    if not any(failure.ended == "crash" for failure in result.failures):
        return result
    return replace(result, failures=tuple(replace(one, stderr=one.stderr or stderr) for one in result.failures))


def _refuse_declarations(name: str, system: str | None, public: str | None, has_subset: bool) -> None:
    if has_subset:
        raise BrokenFileError("it declares XML entities or defaults, which a report may not")


def _count(suite: _SuiteElement, key: str) -> int:
    value = suite.attributes.get(key, "").strip().replace(",", "")
    return int(value[:18]) if value.isdecimal() else 0


def _seconds(text: str | None) -> float:
    text = text or "0"
    try:
        seconds = float(text.replace(",", "" if _GROUPED_DIGITS.fullmatch(text) else "."))
    except ValueError:
        return 0.0
    return seconds if 0 < seconds < _MAX_SECONDS else 0.0


def _moment(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text.replace("Z", "+00:00"))
    except ValueError:
        return 0.0
    return moment.replace(tzinfo=moment.tzinfo or timezone.utc).timestamp()

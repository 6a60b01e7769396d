"""Reads the console output of one unittest run, in the wording of Python 3.8 to 3.14 and of xmlrunner."""

import re
from collections import defaultdict

from ci.formats.nodeid import path_of, scope_of
from ci.formats.session import STEP_END, LogResults, Session, Tail
from ci.model import Failure, Phase, Result
from ci.text.shorten import Excerpt

_TEST = r"(?:(?:test|setUp|tearDown|runTest)[^ \n]* \([\w.][^ \n]*\)|[\w.]+ \(unittest\.loader\.[\w.]+\))"
_HEADING = rf"(?:ERROR|FAIL|UNEXPECTED SUCCESS)(?: \[[0-9.]+s\])?: {_TEST}"
_RAN = r"Ran \d{1,9} tests? in [0-9.]+s"
_WORD = r"(?:ok|FAIL|ERROR|skipped .*|skip|expected failure|unexpected success)"

OPENER = rf" {{0,2}}{_TEST}(?: \.\.\.|\n.* \.\.\. )|{_HEADING}|{_RAN}"

_PROGRESS = re.compile(
    rf"\n(?: {{0,2}}(?P<test>{_TEST})(?P<subtest> [\[(].*?(?= \.\.\.|$))?(?: \.\.\. ?|$)"
    rf"|[^\n]*? \.\.\. (?={_WORD})|(?={_WORD}))"
    rf"(?:(?P<word>{_WORD})(?: \((?P<seconds>\d{{1,9}}\.\d+)s\))? *$)?",
    re.MULTILINE,
)
_RULE = re.compile(r"^-{60,} *\n", re.MULTILINE)
_CAPTURED = re.compile(r"\n\n(Stdout|Stderr):\n")
_FIXTURES: dict[str, Phase] = {
    "setUpClass": "setup",
    "setUpModule": "setup",
    "tearDownClass": "teardown",
    "tearDownModule": "teardown",
}


class UnittestSession(Session):
    """Follows unittest through its progress lines, its tracebacks, and `Ran N tests` with the verdict after it."""

    program = "unittest"
    landmarks = re.compile(
        rf"\n(?:(?P<heading>{_HEADING}).*|(?P<ran>{_RAN})|(?P<verdict>(?:OK|FAILED|NO TESTS RAN)(?: \([a-z0-9=, ]+\))?)"
        rf"|(?P<other>=+ test session starts =+|Test project .*)|(?P<step_end>{STEP_END})) *$",
        re.MULTILINE,
    )

    def __init__(self, log: LogResults) -> None:
        super().__init__(log)
        self._results: dict[str, Result] = {}
        self._failures: defaultdict[str, list[Failure]] = defaultdict(list)
        self._found = 0
        self._running = ""  # as unittest describes it
        self._recent = Tail()
        self._heading = ""
        self._body = Excerpt()
        self._ran: int | None = None
        self._counts: dict[str, int] = {}

    def lines(self, text: str) -> None:
        if self._heading:
            self._body.add(text)
        elif self._ran is None:
            self._read_progress(text)

    def landmark(self, mark: re.Match[str]) -> bool:
        if mark["other"] and not self._heading:
            return False
        if mark["heading"] or mark["ran"]:
            if self._ran is not None:
                return False
            self._end_section()
            self._heading = mark["heading"] or ""
            if mark["ran"]:
                self._ran = int(mark["ran"].split()[1])
                self.log.seconds += float(re.sub(r".* in (\d{0,9}(?:\.\d+)?).*", r"0\1", mark["ran"]))
        elif mark["verdict"] and self._ran is not None:
            self._counts = {key: int(count) for key, count in re.findall(r"([a-z][a-z ]*)=(\d{1,12})", mark[0])}
            self.closed = True
        else:
            self.lines(mark[0])
        return True

    def _read_progress(self, text: str) -> None:
        roomy = self.log.has_room(len(self._results))
        end = 0
        for line in _PROGRESS.finditer(text):
            if line["test"]:
                self._running, end = line["test"], line.end()
            if line["word"] and self._running:
                end = line.end()
                if not (line["subtest"] and line["word"].startswith("skip")):
                    self._ended(line["word"], float(line["seconds"] or 0), roomy)
                self._running = ""
        if end:
            self._recent = Tail()
        self._recent.add(text[end:])

    def _ended(self, word: str, seconds: float, roomy: bool) -> None:
        if word == "ok" and not roomy:
            return
        test = _identify(self._running)[0]
        if word in ("FAIL", "ERROR", "unexpected success"):
            if self.log.takes_failures(len(self._failures)):
                self._results[test] = Result(test, "failed", seconds)
                self._failures[test] += [Failure("Unexpected success")] if word.islower() else []
        elif word == "ok":
            self._results.setdefault(test, Result(test, "passed", seconds))
        elif roomy:
            note = word if word == "expected failure" else word[len("skipped '") :].rstrip()[:-1][:1000]
            self._results.setdefault(test, Result(test, "skipped", seconds, note=note))

    def _end_section(self) -> None:
        heading, body, self._heading, self._body = self._heading, self._body.text(), "", Excerpt()
        if not heading or not self.log.takes_failures(self._found):
            return
        test, phase = _identify(heading.partition(": ")[2])
        if heading.startswith("UNEXPECTED"):
            self._failures[test] = self._failures[test] or [Failure("Unexpected success")]
            return
        self._found += 1
        rule = _RULE.search(body, 0, 2000)
        body = body[rule.end() if rule else 0 :].rstrip()
        before, _, last = body.rpartition("\n")
        text, *captured = _CAPTURED.split(before if len(last) >= 60 and not last.strip("=-") else body)
        streams = {
            name.lower(): self.log.kept(output) for name, output in zip(captured[::2], captured[1::2], strict=True)
        }
        stderr, stdout = streams.get("stderr", ""), streams.get("stdout", "")
        self._failures[test].append(Failure(self.log.kept(text), stderr, stdout, phase))

    def finish(self) -> None:
        self._end_section()
        for test, failures in self._failures.items():
            seconds = self._results[test].seconds if test in self._results else 0.0
            self._results[test] = Result(test, "failed", seconds, tuple(failures) or (Failure(""),))
        for result in self._results.values():
            self.log.add(result)
        self.failed = bool(self._failures)
        if self.closed:
            self._reconcile()
        elif self._found or self._ran is not None:
            self.cut_short("", "")
        else:
            self.cut_short(self._running and _identify(self._running)[0], self._recent.text())

    def _reconcile(self) -> None:
        counts, results = self._counts, self._results.values()
        failures = [failure for result in results for failure in result.failures]
        counted = sum(counts.get(key, 0) for key in ("failures", "errors", "unexpected successes"))
        failed = max(counted - len(failures), 0)
        fixtures = sum(all(one.phase in ("setup", "teardown") for one in r.failures) for r in results if r.failures)
        left = (self._ran or 0) - (len(results) - fixtures) - failed
        skips = counts.get("skipped", 0) + counts.get("expected failures", 0)
        skipped = max(min(skips - sum(result.outcome == "skipped" for result in results), left), 0)
        self.count_unnamed(left - skipped, skipped, failed)


def _identify(description: str) -> tuple[str, Phase]:
    """The id that `test_b (dir.test_a.TestA.test_b)` stands for."""
    name, _, dotted = description.removesuffix(")").partition(" (")
    if dotted.startswith("unittest.loader."):
        return f"{path_of(name)}.py", "collect"
    scope = scope_of(dotted.removesuffix(f".{name}"))
    return (scope, _FIXTURES[name]) if name in _FIXTURES else (f"{scope}::{name}", "call")

"""Reads a console log or a whole job log: the test sessions in it, its environment, and what else went wrong."""

import functools
import re
from collections.abc import Callable, Iterable
from typing import Any, Protocol

import re2

from ci.formats import ctest_log, pytest_log, unittest_log
from ci.formats.collect_env import EnvironmentScan
from ci.formats.lines import plain, whole_lines
from ci.formats.pytest_lines import FILE
from ci.formats.session import LogResults, Session, on_own_lines
from ci.formats.streams import BrokenFileError
from ci.model import Failure, Run
from ci.text.shorten import Excerpt, clip

MAX_FAULTS = 50
_WORTH_CLEARING = 1 << 16
_BEFORE = 20_000  # characters that a session is shown of what led up to it
_STRETCH = 1 << 20  # characters kept of the text between two sessions

_OPENER = re.compile(
    rf"\n(?:(?P<pytest>{pytest_log.OPENER})|(?P<unittest>{unittest_log.OPENER})|(?P<ctest>{ctest_log.OPENER}))",
    re.MULTILINE,
)

_STEP = re.compile(r"\n##\[(?:group\]Run (?P<command>.*)|error\]Process completed with exit code.*)")
_CLEANS_UP = re.compile(r"(?i)\b(?:rm|rmdir|del|remove-item|chown|kill|pkill|prune|docker stop)\b|clean|upload")
_STEP_FAILED = re.compile(
    r"\n(?:##\[error\]|(?:ERROR: )?script returned exit code|Finished: FAILURE|g?make.{0,6}: \*\*\* ).*"
)
_LAUNCHER_FAILED = re.compile(
    r"\nTraceback \(most recent call last\):(?:\n .*){1,200}"
    r"\n(?:subprocess\.CalledProcessError: |RuntimeError: .{1,200} failed!)"
)
_SCRIPT_DIED = re.compile(r"\nTraceback \(most recent call last\):\n +File .*, in (?:<module>|_run_module_as_main)")
_JOB_DIED = re.compile(
    r"\n(?:##\[error\].{0,200}?(?:shutdown signal|lost communication|was canceled|maximum execution time|has timed out)"
    r"|Finished: ABORTED|Cancelling nested steps|ImportError while loading conftest|INTERNALERROR> "
    r"|ERROR: (?:file or directory not found|not found:|usage: )|Fatal Python error: |Windows fatal exception: "
    r"|[^ \n]+: line \d+: +\d+ (?:Segmentation fault|Killed|Aborted|Bus error)).*"
)
_PYTEST_EXITED = re.compile(r"\n!+ (?:_pytest\.outcomes\.Exit|KeyboardInterrupt)")  # printed after its closing counts
_CUT_FILE = re.compile(rf"\n({FILE})::")


@functools.cache
def _notable() -> Any:
    """All that matters between sessions in one automaton, which clears a dull block several times as fast as `re`."""
    patterns = (_OPENER, _STEP, _STEP_FAILED, _SCRIPT_DIED, _JOB_DIED, _PYTEST_EXITED)
    options = re2.Options()
    options.encoding, options.never_capture = re2.Options.Encoding.LATIN1, True
    unbounded = re.sub(r"\{\d+,\d+\}", "*", "|".join(pattern.pattern for pattern in patterns))  # counts cost states
    return re2.compile(f"(?m){unbounded}".encode(), options)


class Scan(Protocol):
    """Finds the failure that ended a job."""

    def feed(self, block: bytes) -> None: ...

    def failures(self) -> list[Failure]: ...


def parse_log(blocks: Iterable[bytes], source: str, new_scan: Callable[[], Scan]) -> Run:
    """The run in a log. One that breaks off keeps what came before, and has a gap."""
    reader = _LogReader(new_scan)
    scan, environments = new_scan(), EnvironmentScan()
    log = reader.log
    try:
        for number, block in enumerate(whole_lines(blocks)):
            text = plain(block) if number else _with_first_line_mended(plain(block))
            reader.feed(text)
            environments.feed(text)
            if not log.sessions:
                scan.feed(f"{text[1:]}\n".encode())
    except BrokenFileError as error:
        log.gaps[str(error)] = None
    reader.finish()
    log.settle_stops()
    if log.sessions and not (log.results or log.unnamed or log.gaps):
        log.gaps["no test ran"] = None
    faults = reader.faults if log.sessions else scan.failures()
    environment, warnings = environments.finish()
    return Run(
        source,
        list(log.results.values()),
        environment=environment,
        seconds=log.seconds,
        fault=faults[0] if faults else None,
        other_faults=tuple(faults[1:MAX_FAULTS]),
        unnamed=dict(log.unnamed),
        gaps=tuple(log.gaps),
        warnings=(*log.warnings, *warnings),
    )


def _with_first_line_mended(text: str) -> str:
    """Where a log was cut inside the file of a test id, the lines below show what the file was."""
    cut = _CUT_FILE.match(text)
    if not cut or text.find(cut[0], 1) > 0:
        return text
    whole = next((file for file in _CUT_FILE.findall(text, cut.end(), 50_000) if file.endswith(cut[1])), cut[1])
    return f"\n{whole}::{text[cut.end() :]}"


class _LogReader:
    """Hands each line to the session that is open, and watches the stretches between sessions for other failures."""

    def __init__(self, new_scan: Callable[[], Scan]) -> None:
        self.log = LogResults()
        self.faults: list[Failure] = []
        self._new_scan = new_scan
        self._session: Session | None = None
        self._tests_failed = False
        self._exit_expected = False  # tests failed, and no step has failed for it yet
        self._cleaning_up = False
        self._stretch = Excerpt(_STRETCH)
        self._alarm = ""  # the line that shows that something failed in the stretch
        self._suspect = False  # it starts with the last words of a session that died
        self._last_piece = ""

    def feed(self, text: str) -> None:
        if not self._session and len(text) > _WORTH_CLEARING and not _notable().search(text.encode()):
            self._keep(text)
            return
        start: int | None = 0
        while start is not None:
            if self._session:
                if (start := self._session.feed(text, start)) is not None:
                    self._end_session(self._session)
            elif opener := _OPENER.search(text, start):
                self._between(text[start : opener.start()])
                start = self._begin_session(opener)
            else:
                self._between(text[start:])
                start = None

    def finish(self) -> None:
        if self._session:
            self._end_session(self._session)
        if self.log.sessions:
            self._end_stretch()

    def _begin_session(self, opener: re.Match[str]) -> int:
        self._end_stretch()
        before = self._last_piece[-_BEFORE:]
        if opener["ctest"]:
            self._session = ctest_log.CtestSession(self.log, before)
        elif opener["pytest"]:
            self._session = pytest_log.PytestSession(self.log, before)
        else:
            self._session = unittest_log.UnittestSession(self.log)
        return opener.start()

    def _end_session(self, session: Session) -> None:
        session.finish()
        self._session, self._last_piece = None, session.after
        still = bool(self.log.failing or self.log.unnamed["failed"])
        self._tests_failed = still and (self._tests_failed or session.failed)
        self._exit_expected = still and (self._exit_expected or session.failed)
        if session.last_words.strip():
            words = "\n" + on_own_lines(session.last_words).lstrip("\n")
            self._suspect, self._last_piece = True, ""
            self._between(words)

    def _between(self, text: str) -> None:
        if _PYTEST_EXITED.search(text):
            self.log.gaps["pytest was stopped before it had run every test"] = None
        text = _STEP.sub(self._step_mark, text)
        self._keep(text)
        self._alarm = self._alarm or self._alarm_in(text)

    def _step_mark(self, mark: re.Match[str]) -> str:
        """Takes out the failed exits that failed tests explain: that of their own step, and those of the clean-up."""
        if mark["command"] is not None:
            self._cleaning_up = bool(_CLEANS_UP.search(mark["command"]))
        elif self._exit_expected or (self._tests_failed and self._cleaning_up):
            self._exit_expected = False
            return ""
        else:
            self._alarm = self._alarm or mark[0].strip()
        return mark[0]

    def _keep(self, text: str) -> None:
        self._last_piece = text if len(text) > _BEFORE else self._last_piece[-_BEFORE:] + text
        self._stretch.add(text)

    def _alarm_in(self, text: str) -> str:
        found = _JOB_DIED.search(text)
        found = found or _SCRIPT_DIED.search(_LAUNCHER_FAILED.sub("", text) if self._tests_failed else text)
        if not found and not self._tests_failed:
            found = _STEP_FAILED.search(text)
        return found[0].strip() if found else ""

    def _end_stretch(self) -> None:
        if (self._alarm or self._suspect) and len(self.faults) < MAX_FAULTS:
            scan = self._new_scan()
            scan.feed(f"{self._stretch.text().lstrip()}\n".encode())
            self.faults += scan.failures() or ([Failure(clip(self._alarm))] if self._alarm else [])
        self._stretch, self._alarm, self._suspect = Excerpt(_STRETCH), "", False

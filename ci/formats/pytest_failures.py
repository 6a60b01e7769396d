"""Joins the tracebacks that pytest prints under short titles to the full ids that it gives elsewhere."""

import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass, field

from msgspec.structs import replace

from ci.formats.junit_case import WORKER_CRASH
from ci.formats.nodeid import from_any_folder, with_slashes
from ci.formats.pytest_lines import FailureLine, NamedTests
from ci.model import Failure, Phase
from ci.text.shorten import clip

_ERROR_TITLE = re.compile(r"ERROR (?:at (setup|teardown|call) of|collecting) (.*)")
_WORKER_LINE = re.compile(r"\[(gw\d+)\] \w+ -- Python .*\n?")
_CRASHED_TEST = re.compile(r"crashed while running (['\"])(.*)\1")
_SUBTEST = re.compile(r" [\[(]")
_FRAME = re.compile(r'^(?:([^ \n]+\.py):\d+: ?(?:in (\w+))?| *File "(.+\.py)", line \d+, in (\w+))', re.MULTILINE)
_WITHOUT_A_PLACE = ("[XPASS", "contains ", "worker '")  # failures that `--tb=line` prints with no file and line
_COUNT_OF_SUBTESTS = re.compile(r"contains \d+ failed subtests?")


@dataclass
class FailureSection:
    """What stands under one `___ title ___`."""

    title: str
    text: str = ""
    stdout: str = ""
    stderr: str = ""


@dataclass
class FailureOutput:
    """What one session printed about its failures."""

    before: str  # what led up to a session whose start was cut off
    sections: list[FailureSection] = field(default_factory=list)
    retried: list[FailureSection] = field(default_factory=list)  # PyTorch's conftest.py prints them under RERUNS
    untitled: list[tuple[str, str]] = field(default_factory=list)  # `--tb=line`: the message, and the whole entry
    failing_files: set[str] = field(default_factory=set)  # by the letters of the progress lines
    rootdir: str = ""
    dying_words: dict[str, str] = field(default_factory=dict)  # by worker, for each that died


@dataclass
class FinalFailure:
    """One failure that pytest's summary counts."""

    test: str
    failure: Failure
    of_subtest: bool = False


def failures_in(named: NamedTests, output: FailureOutput, counted: int | None) -> list[FinalFailure]:
    """Every final failure of a session, each with the best text that the log has. `counted` is the summary's figure."""
    mentions = _final_mentions(named)
    waiting: defaultdict[tuple[bool, str], deque[int]] = defaultdict(deque)
    for place, mention in enumerate(mentions):
        waiting[mention.word == "ERROR", _title(mention.test)].append(place)
    explained: dict[int, Failure] = {}
    unmentioned = []
    strays: defaultdict[int, list[FailureSection]] = defaultdict(list)
    last: int | None = None
    for section in output.sections:
        title, failure = _read_section(section)
        error = section.title.startswith("ERROR ")
        keys = [from_any_folder(title)] if failure.phase == "collect" else _titles_meant(title)
        if queue := next(filter(None, (waiting.get((error, key)) for key in keys)), None):
            last = queue.popleft()
            explained[last] = failure
        elif counted is None or len(mentions) < counted:
            unmentioned.append((title, failure))
        elif last is not None:  # every failure is named, so this is a test's own output that looks like a title
            strays[last].append(section)
    explained.update((place, _extended(explained[place], sections)) for place, sections in strays.items())
    _explain_by_line(mentions, output.untitled, explained)
    _explain_by_cut_traceback(mentions, output.before, explained)
    crashes = {line.test: _crash(line) for line in _last_lines(named, output) if line.word == "FAILED"}
    explained = {at: crashes[each.test] for at, each in enumerate(mentions) if each.test in crashes} | explained
    workers = {mention.test: mention.worker for mention in named.progress if mention.worker}
    found = [
        FinalFailure(mention.test, explained.get(place) or _bare(mention), mention.word == "SUBFAILED")
        for place, mention in enumerate(mentions)
    ] + _named_by_title(unmentioned, named, output)
    for one in found:
        one.failure = _placed(one.failure, workers.get(one.test, ""), output)
    return found


def retried_in(named: NamedTests, output: FailureOutput) -> dict[str, list[Failure]]:
    """The attempts of each test that failed and were run again, with as much text as the log has."""
    sections: defaultdict[str, deque[Failure]] = defaultdict(deque)
    for title, failure in map(_read_section, output.retried):
        sections[title].append(failure)
    crashed = set(map(id, _last_lines(named, output)))

    def attempt(line: FailureLine) -> Failure:
        if id(line) in crashed:
            return _placed(_crash(line), "", output)
        waiting = sections.get(_title(line.test))
        return _placed(waiting.popleft() if waiting else Failure(line.message), line.worker, output)

    return {test: list(map(attempt, lines)) for test, lines in named.reruns().items()}


def _last_lines(named: NamedTests, output: FailureOutput) -> list[FailureLine]:
    """The last line of each worker that died, which names the test that it died in."""
    return list({line.worker: line for line in named.progress if line.worker in output.dying_words}.values())


def _crash(line: FailureLine) -> Failure:
    return Failure(f"worker '{line.worker}' crashed while running {line.test!r}")


def in_order(failures: list[Failure]) -> list[Failure]:
    """One test's failures as they happened, without pytest's line that merely counts the failed subtests."""
    real = [failure for failure in failures if not _COUNT_OF_SUBTESTS.fullmatch(failure.text)] or failures
    return sorted(real, key=lambda failure: ("collect", "setup", "call", "teardown").index(failure.phase))


def _final_mentions(named: NamedTests) -> list[FailureLine]:
    """The summary's mentions, and those of the progress lines that it does not repeat."""
    mentions = [mention for mention in named.summary if mention.word != "RERUN"]
    repeated = Counter((mention.test, mention.word) for mention in mentions)
    for mention in named.progress:
        repeated[mention.test, mention.word] -= 1
        if "RERUN" not in mention.word and repeated[mention.test, mention.word] < 0:
            mentions.append(mention)
    return mentions


def _title(test: str) -> str:
    """What pytest heads a test's traceback with."""
    name, bracket, parameters = (test.partition("::")[2] or from_any_folder(test)).partition("[")
    return name.replace("::", ".") + bracket + parameters


def _titles_meant(title: str) -> list[str]:
    """The title, and what it would be without the description of a subtest."""
    title = title.removeprefix("[doctest] ")
    return [title, *(title[: cut.start()] for cut in list(_SUBTEST.finditer(title))[:5])]


def _read_section(section: FailureSection) -> tuple[str, Failure]:
    title, text, process = section.title, section.text, ""
    phase: Phase = "call"
    if error := _ERROR_TITLE.fullmatch(title):
        phases: dict[str | None, Phase] = {"setup": "setup", "teardown": "teardown", None: "collect"}
        phase = phases.get(error[1], "call")
        title = with_slashes(error[2]) if phase == "collect" else error[2]
    if worker := _WORKER_LINE.match(text):
        text, process = text[worker.end() :].lstrip("\n"), worker[1]
    if WORKER_CRASH.match(text) and (crashed := _CRASHED_TEST.search(text[:4000])):  # its title is only the file
        title = _title(crashed[2].replace("\\\\", "\\"))
    return title, Failure(text, section.stderr, section.stdout, phase, process=process)


def _extended(failure: Failure, sections: list[FailureSection]) -> Failure:
    streams = {"text": [failure.text], "stdout": [failure.stdout], "stderr": [failure.stderr]}
    for section in sections:
        streams["stdout" if failure.stdout or failure.stderr else "text"] += [f"___ {section.title} ___", section.text]
        streams["stdout"].append(section.stdout)
        streams["stderr"].append(section.stderr)
    return replace(failure, **{name: clip("\n".join(filter(None, pieces))) for name, pieces in streams.items()})


def _explain_by_line(
    mentions: list[FailureLine], untitled: list[tuple[str, str]], explained: dict[int, Failure]
) -> None:
    """`--tb=line` gives no titles, but keeps the order of the short summary."""
    places = [
        place
        for place, mention in enumerate(mentions)
        if mention.word != "ERROR" and place not in explained and not mention.message.startswith(_WITHOUT_A_PLACE)
    ]
    entries = deque(untitled)
    for place in places:
        start = mentions[place].message.partition("\n")[0].removesuffix("...")
        if entries and (len(places) == len(untitled) or (start and entries[0][0].startswith(start))):
            explained[place] = Failure(entries.popleft()[1])


def _explain_by_cut_traceback(mentions: list[FailureLine], before: str, explained: dict[int, Failure]) -> None:
    """A traceback that lost its title is that of the last failure without one, if it holds that failure's message."""
    place = max(set(range(len(mentions))) - explained.keys(), default=None)
    if place is not None and "\nE   " in before:
        start = mentions[place].message.partition("\n")[0].removesuffix("...")
        if start and start in before:
            explained[place] = Failure(before.strip("\n"))


def _bare(mention: FailureLine) -> Failure:
    return Failure(mention.message, phase="call" if "::" in mention.test else "collect")


def _placed(failure: Failure, worker: str, output: FailureOutput) -> Failure:
    if crash := WORKER_CRASH.match(failure.text):
        stderr = failure.stderr or output.dying_words.get(crash[1], "")
        return replace(failure, ended="crash", process=crash[1], stderr=stderr)
    return failure if failure.process else replace(failure, process=worker)


def _named_by_title(
    sections: list[tuple[str, Failure]], named: NamedTests, output: FailureOutput
) -> list[FinalFailure]:
    """Failures that no line names in full, as with `-rN` or in an excerpt."""
    tests: dict[str, str] = {}
    for test in named.tests if sections else ():
        tests[_title(test)] = "" if _title(test) in tests else test
    found = []
    for title, failure in sections:
        whole = _without_subtest(title)
        found.append(FinalFailure(tests.get(whole) or _guess_id(whole, failure, output), failure, whole != title))
    return found


def _without_subtest(title: str) -> str:
    """`test_a[1 (x)]` for `test_a[1 (x)] (i=2)`."""
    return next((one for one in reversed(_titles_meant(title)) if "[" not in one or one.endswith("]")), title)


def _guess_id(title: str, failure: Failure, output: FailureOutput) -> str:
    if failure.phase == "collect":
        return title
    if WORKER_CRASH.match(failure.text) and (crashed := _CRASHED_TEST.search(failure.text[:4000])):
        return with_slashes(crashed[2])
    name, bracket, parameters = title.partition("[")
    file = next(iter(output.failing_files)) if len(output.failing_files) == 1 else _file_in(failure.text, name)
    file = file.replace("\\", "/")
    file = file.removeprefix(output.rootdir + "/") if output.rootdir else file
    return "::".join(filter(None, [file, *name.split(".")])) + bracket + parameters


def _file_in(traceback: str, name: str) -> str:
    """The file of the test's own frame, or else of the first frame that is not in an installed package."""
    frames = [(short or native, one or other) for short, one, native, other in _FRAME.findall(traceback)]
    function = name.rpartition(".")[2]
    own = (file for file, called in frames if called.startswith("test") and function.startswith(called))
    local = (file for file, _ in frames if "-packages" not in file and not re.search(r"(?i)[\\/]lib[\\/]", file))
    return next(own, "") or next(local, "")

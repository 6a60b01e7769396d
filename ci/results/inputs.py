"""Reads any mix of `ci run` folders, JUnit reports and logs, loose or packed, into runs."""

import dataclasses
import re
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import PurePosixPath

from msgspec.structs import replace

from ci.diagnose.budget import TextBudget
from ci.diagnose.engine import Rules
from ci.diagnose.logscan import LogScan
from ci.errors import InputError
from ci.formats.job import RESULTS_FILE, decode_run
from ci.formats.junit import parse_junit
from ci.formats.models import group_of, holds_models, parse_models
from ci.formats.models_log import Sections, is_models_log, sections, with_causes
from ci.formats.overlap import counted_once, in_ids_of
from ci.formats.sources import FileContent, InputFile, find, opened, whole
from ci.formats.streams import BrokenFileError
from ci.model import Environment, Run, file_of
from ci.text.decode import to_text

_JOURNAL = re.compile(r"journal.*\.jsonl")
_OUR_RESULTS = re.compile(r'\s*\{\s*"version"\s*:\s*\d+\s*,\s*"run"\s*:')
_XML = re.compile(r"\s*(?:<\?xml|(?:<!--[^>]*>\s*)?<testsuites?[\s>/])")
_NOT_RESULTS = re.compile(
    r".*\.(?:py[ci]?|sh|bat|ps1|cmake|c|cc|cpp|cu|h|hpp|js|css|jsonl?|ya?ml|toml|ini|cfg|md|rst|html?|svg"
    r"|patch|diff|pt|pth|npz|whl|jar|xlsx|docx)|lasttest.*\.log"
)
_LOG = re.compile(r"[^.]*|.*\.(?:log|txt|out|err)(?:\.\d+)?")
# What torch-xpu-ops and CMake leave beside their reports. These quote errors without being the log of a job.
_SIDE_LOG = re.compile(r"(?:failures|passed|category|reproduce)_.*\.log|.*_test_error\.log|cmake.*")


@dataclasses.dataclass(frozen=True)
class _Read:
    run: Run
    place: PurePosixPath
    readable: bool = True
    is_log: bool = False
    printed: tuple[str, Sections] | None = None  # the log of a model benchmark, by the name of its CSV


def read_runs(sources: Sequence[str], rules: Rules) -> list[Run]:
    """One run for each report, log and `ci run` folder in `sources`: files, folders, globs, archives, or `-`.

    A broken file gives a run with a gap, and the rest are still read. It is an `InputError` when a source does not
    exist or holds no results, and when nothing at all could be read.
    """
    found = {source: find(source) for source in sources}
    entries: dict[PurePosixPath, InputFile] = {}
    for entry in (entry for group in found.values() for entry in group):
        first = entries.setdefault(entry.place, entry)
        if entry.named and not first.named:
            entries[entry.place] = dataclasses.replace(first, named=True)
    reads = list(_read_all(list(entries.values()), rules, TextBudget(rules)))
    fruitful = {read.place for read in reads}
    for source, group in found.items():
        if not any(entry.place in fruitful or not fruitful.isdisjoint(entry.place.parents) for entry in group):
            raise InputError(source, "holds no test results: no JUnit report, test log or `ci run` folder")
    if reads and not any(read.readable for read in reads):
        others = f" (nor could {len(reads) - 1} more be read)" if len(reads) > 1 else ""
        raise InputError(reads[0].run.source, reads[0].run.gaps[0] + others)
    return _squared(_with_models_logs(reads))


def _read_all(entries: list[InputFile], rules: Rules, budget: TextBudget) -> Iterator[_Read]:
    """Reads the files of one disk or archive. A `ci run` folder is read once, and the other files in it are not."""
    journals = {entry.place.parent: entry for entry in entries if _JOURNAL.fullmatch(entry.name)}
    jobs = {folder: _died(journal) for folder, journal in journals.items()}
    for entry in entries:
        if entry.name == RESULTS_FILE and (job := _read_job(entry, entry.place.parent in journals)):
            jobs[entry.place.parent] = job
    pending = dict(jobs)
    for entry in entries:
        folder = next((folder for folder in entry.place.parents if folder in jobs), None) if jobs else None
        if folder is None:
            yield from _read_file(entry, rules, budget)
        elif folder in pending:
            yield pending.pop(folder)


def _folder_of(entry: InputFile) -> str:
    return re.sub(r"[/\\]?[^/\\]*$", "", entry.source, count=1) or "."


def _died(journal: InputFile) -> _Read:
    gap = f"the job died before it wrote {RESULTS_FILE}"
    return _Read(Run(_folder_of(journal), gaps=(gap,)), journal.place.parent)


def _read_job(entry: InputFile, has_journal: bool) -> _Read | None:
    """None for another program's `results.json`."""
    data = b""
    try:
        with opened(entry) as content:
            data = whole(content.blocks)
        return _Read(decode_run(data, _folder_of(entry)), entry.place.parent)
    except (BrokenFileError, InputError) as error:
        if has_journal or not data.strip() or _OUR_RESULTS.match(to_text(data[:1024])):
            return _broken(entry, error, entry.place.parent)
    return None


def _read_file(entry: InputFile, rules: Rules, budget: TextBudget) -> Iterator[_Read]:
    if not entry.named and _NOT_RESULTS.fullmatch(entry.name):
        return
    try:
        with opened(entry) as content:
            if content.members is None:
                if run := _read_report(entry, content, budget):
                    yield _Read(run, entry.place)
                elif holds_models(entry.name, content.head, named=entry.named):
                    runs = parse_models(to_text(whole(content.blocks)), entry.source, entry.name)
                    yield from (_Read(each, entry.place) for each in runs)
                elif is_models_log(entry.name):
                    printed = group_of(entry.name, ""), sections(to_text(whole(content.blocks)))
                    yield _Read(Run(entry.source), entry.place, printed=printed)
                elif not entry.name.endswith((".csv", ".tsv")) and (run := _read_log(entry, content, rules)):
                    yield _Read(run, entry.place, is_log=True)
                return
            reads = list(_read_all(content.members, rules, budget))
            if not reads and entry.named:
                raise BrokenFileError("the archive holds no test results")
            yield from (dataclasses.replace(read, place=entry.place) for read in reads)
    except (BrokenFileError, InputError) as error:
        yield _broken(entry, error, entry.place)


def _broken(entry: InputFile, error: BrokenFileError | InputError, place: PurePosixPath) -> _Read:
    cause = error.cause if isinstance(error, InputError) else str(error)
    return _Read(Run(entry.source, gaps=(cause,)), place, readable=False)


def _read_report(entry: InputFile, content: FileContent, budget: TextBudget) -> Run | None:
    if entry.name.endswith(".xml") or _XML.match(content.head):
        return parse_junit(content.blocks, entry.source, budget.fit)
    if _OUR_RESULTS.match(content.head):
        return decode_run(whole(content.blocks), entry.source)
    return None


def _read_log(entry: InputFile, content: FileContent, rules: Rules) -> Run | None:
    """None for a file that lies among results and plainly is not one."""
    head = content.head
    if entry.name.endswith(".zip"):
        raise BrokenFileError("not a zip archive" if head else "the file is empty")
    binary = "\0" in head[:1024] and not entry.name.endswith(".log")
    if entry.named and (binary or not head.strip()):
        raise BrokenFileError("not a report or a log: it is a binary file" if binary else "the file is empty")
    if binary or (head.startswith("#!") and not entry.named):
        return None
    from ci.formats.console import parse_log  # its patterns take long to compile, and reports need none of them

    run = parse_log(content.blocks, entry.source, partial(LogScan, rules))
    if run.results or run.unnamed or run.gaps:
        return run
    if not entry.named and (_SIDE_LOG.fullmatch(entry.name) or not _LOG.fullmatch(entry.name)):
        run = replace(run, fault=None, other_faults=())
    if run.fault or run.environment != Environment():
        return run
    return replace(run, gaps=("the log names no test and shows no failure",)) if entry.named else None


def _with_models_logs(reads: list[_Read]) -> list[_Read]:
    """Such a log adds causes to the rows of its CSV, and has no results of its own."""
    logs = [read.printed for read in reads if read.printed]
    files = {file_of(each.test) for read in reads for each in read.run.results} if logs else set()

    def completed(read: _Read) -> Run:
        if read.printed:
            return replace(read.run, gaps=(f"it is the log of {read.printed[0]}.csv, which is missing",))
        return read.run if read.run.job or not logs else with_causes(read.run, logs)

    kept = (read for read in reads if not (read.printed and read.printed[0] in files))
    return [dataclasses.replace(read, run=completed(read)) for read in kept]


def _squared(reads: list[_Read]) -> list[Run]:
    reports = [read.run for read in reads if not read.is_log]
    logs = counted_once(reports, in_ids_of(reports, [read.run for read in reads if read.is_log]))
    return [next(logs) if read.is_log else read.run for read in reads]

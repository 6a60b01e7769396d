"""The tracebacks and output of the newest commit's failures. They are for people to read, and no verdict uses them."""

import zlib
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath

import msgspec
from msgspec.structs import replace

from ci.github.site import own_run_url
from ci.model import FailedPlace, Record, cluster_id
from ci.results.suite import NO_TEST, DiagnosedFailure, SuiteResults
from ci.state.model import History
from ci.state.snapshots import same_commit
from ci.text.safe import link, plain, plain_lines
from ci.text.words import some

# The state lives on a git branch, and every job fetches it.
MAX_BYTES = 1_000_000  # of one suite on one platform, compressed
MAX_CHARACTERS = 30_000_000  # the same, before that
MAX_TRACEBACK, MAX_OUTPUT = 8000, 3000  # characters
MAX_OF_A_TEST = 10
MAX_OF_A_LACK = 20  # failures for one missing capability all read alike

Before = Mapping[str, Sequence[FailedPlace]]


class FailureText(Record, frozen=True, gc=False):
    """What one failure printed, and where the rest is. All but `test` is safe to show."""

    test: str  # `NO_TEST` for a failure outside any test
    cluster: str
    where: str = ""  # its samples, subtests or child tests
    traceback: str = ""
    stdout: str = ""
    stderr: str = ""
    origin: str = ""  # the job, or else the name of the file that told of it
    runner: str = ""
    url: str = ""


def texts_of(history: History) -> list[FailureText]:
    """Those of the newest run. A run that an earlier release recorded has none."""
    return msgspec.json.decode(zlib.decompress(history.texts), type=list[FailureText]) if history.texts else []


def packed_texts(history: History, results: SuiteResults, commit: str) -> bytes:
    """As many as fit: those of `results`, and then those that `history` has of the same commit's other tests."""
    last = history.runs[-1] if history.runs else None
    kept, room = [], MAX_CHARACTERS
    for text in map(_safe, _in_turns(results, (last and last.places) or {})):
        kept.append(text)
        if (room := room - len(text.traceback) - len(text.stdout) - len(text.stderr)) < 0:
            break
    if last and same_commit(last.commit, commit):
        kept += [each for each in texts_of(history) if each.test and each.test not in results.failures]
    while kept:
        packed = zlib.compress(msgspec.json.encode(sorted(kept, key=lambda each: (each.cluster, each.test))))
        if len(packed) <= MAX_BYTES:
            return packed
        del kept[int(len(kept) * 0.95 * MAX_BYTES / len(packed)) :]
    return b""


def _in_turns(results: SuiteResults, before: Before) -> Iterator[FailureText]:
    """Each cluster gets one before any gets a second, and within it so does each test. What has changed goes first."""
    failures = [
        (number, _is_unchanged(failure, before.get(test, ())), test, failure)
        for test, own in (results.failures | {NO_TEST: results.faults}).items()
        for number, failure in enumerate(_distinct(test, own, before.get(test, ())))
    ]
    turns: Counter[str] = Counter()
    queue = []
    for _, _, test, failure in sorted(failures, key=lambda each: each[:2]):
        cluster = cluster_id(failure.diagnosis)
        turns[cluster] += 1
        if turns[cluster] <= MAX_OF_A_LACK or not failure.diagnosis.lacks:
            queue.append((turns[cluster], _raw_text(test, cluster, failure)))
    return (text for _, text in sorted(queue, key=lambda each: each[0]))


def _distinct(test: str, failures: Sequence[DiagnosedFailure], before: Sequence[FailedPlace]) -> list[DiagnosedFailure]:
    """The last try at each place, and each job's own failure outside any test."""
    last = {
        (each.diagnosis.signature, _where(each), "" if test else each.run.source + each.run.job): each
        for each in failures
        if not each.culprit
    }
    return sorted(last.values(), key=lambda each: _is_unchanged(each, before))[: MAX_OF_A_TEST if test else None]


def _is_unchanged(failure: DiagnosedFailure, before: Sequence[FailedPlace]) -> bool:
    return all(place in before for place in failure.places)


def _where(failure: DiagnosedFailure) -> str:
    return some([label for place in failure.places for label in place.labels or () if label])


def _raw_text(test: str, cluster: str, seen: DiagnosedFailure) -> FailureText:
    """A bare report names no log, and is taken to come from the workflow run that reads it."""
    failure, run = seen.failure, seen.run
    origin, url = run.job or PurePath(run.source).name, run.url or ("" if run.job else own_run_url())
    runner = seen.runner + f", device {failure.device}" * bool(seen.runner and failure.device)
    return FailureText(test, cluster, _where(seen), failure.text, failure.stdout, failure.stderr, origin, runner, url)


def _safe(text: FailureText) -> FailureText:
    return replace(
        text,
        where=plain(text.where),
        traceback=plain_lines(text.traceback, MAX_TRACEBACK),
        stdout=plain_lines(text.stdout, MAX_OUTPUT),
        stderr=plain_lines(text.stderr, MAX_OUTPUT),
        origin=plain(text.origin),
        runner=plain(text.runner),
        url=link(text.url),
    )

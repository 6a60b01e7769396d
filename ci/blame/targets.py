"""Chooses what to bisect: which tests, between which records, and in which repository."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from ci.blame.result import Blame, Repository
from ci.errors import InputError
from ci.formats.document import suggest
from ci.known.failures import KnownFailures
from ci.results.environment import differences
from ci.results.status import ABSENT
from ci.state.model import History, RecordedRun, id_of
from ci.state.recorded import flakes
from ci.state.snapshots import same_commit
from ci.state.timeline import Onset, Timeline
from ci.triage.recorded import RecordedCluster, clusters_of

MAX_WITNESSES = 3
MAX_FORMER = 200
SHORTEST_ID = 4


@dataclass(frozen=True)
class Span:
    """The commits of one repository in which to search, and where the other one stands meanwhile."""

    repository: Repository
    good: str
    bad: str
    other: str


@dataclass(frozen=True)
class Target:
    """Tests of one cluster that began to fail together. With no span, `blame` says why they cannot be bisected."""

    blame: Blame
    spans: tuple[Span, ...] = ()  # to try in this order
    witnesses: tuple[str, ...] = ()  # the quickest of the tests, any of which can stand for the rest
    former: tuple[str, ...] = ()  # tests that vanished meanwhile, and may be the same under another name
    drift: tuple[str, ...] = ()  # how the environments of the two records differ
    age: int = 0  # in runs


@dataclass(frozen=True)
class Choice:
    """What the command line asks for."""

    clusters: Sequence[str] = ()
    recent: int | None = None  # only failures that began in this many of the newest runs; 1 unless a cluster is named
    upstream: bool = False
    good: str = ""
    bad: str = ""


def find_targets(histories: Iterable[History], choice: Choice, known: KnownFailures) -> list[Target]:
    """The newest first, and of those the largest. A cluster that is named must stand in the newest run."""
    names = [name.strip().lower() for name in choice.clusters]
    targets: list[Target] = []
    ids: set[str] = set()
    for history in histories:
        timeline = Timeline(history)
        for cluster in clusters_of(history, timeline.runs[-1], known):
            ids.add(cluster.id)
            if not names or any(cluster.id.startswith(name) for name in names):
                targets += _targets(timeline, cluster, choice)
    for name in names:
        matching = sorted(each for each in ids if each.startswith(name) and len(name) >= SHORTEST_ID)
        if len(matching) != 1:
            raise InputError(
                name, f"names no single cluster of the newest run; {suggest(name, matching or sorted(ids))}"
            )
    return sorted(targets, key=lambda target: (not target.spans, target.age, -target.blame.tests))


def _targets(timeline: Timeline, cluster: RecordedCluster, choice: Choice) -> Iterator[Target]:
    history, named = timeline.history, bool(choice.clusters)
    blame = Blame(cluster.id, history.platform, history.suite, cluster.cause, recorded=timeline.runs[-1].recorded)
    if cluster.machine or not cluster.tests:
        why = "it is a fault of the machine" if cluster.machine else "it belongs to no test, so nothing can be run"
        yield from [Target(replace(blame, tests=len(cluster.tests), reason=why))] * named
        return
    tests = cluster.tests if named else sorted(set(cluster.tests) - set(cluster.excused))
    waves = timeline.waves(tests, cluster.id)
    if choice.good:
        waves = {next(iter(waves)): list(tests)}
    for onset, members in waves.items():
        is_recent = onset.good is not None and onset.bad >= len(timeline.runs) - (choice.recent or 1)
        if is_recent or (named and not choice.recent):
            yield _target(timeline, replace(blame, tests=len(members)), onset, members, choice)


def _target(timeline: Timeline, blame: Blame, onset: Onset, members: Sequence[int], choice: Choice) -> Target:
    history, bad = timeline.history, timeline.runs[onset.bad]
    good = None if onset.good is None else timeline.runs[onset.good]
    flaky = {at for _, failure, at in flakes(history) if id_of(failure) == blame.cluster}
    steady = sorted(
        (at for at in members if at not in flaky),
        key=lambda at: (good is not None and good.outcomes[at] == ABSENT, history.milliseconds[at], history.tests[at]),
    )
    if not steady:
        return Target(replace(blame, reason="it has come and gone on one commit, so a bisect would be led by chance"))
    spans = _spans(good, bad, choice)
    drift = tuple(differences(good.environment, bad.environment)) if good else ()
    if not spans:
        return Target(replace(blame, reason=_why_no_span(good, bad, choice, drift)))
    witnesses = tuple(history.tests[at] for at in steady[:MAX_WITNESSES])
    first = spans[0]
    blame = replace(blame, test=witnesses[0], repository=first.repository, good=first.good, bad=first.bad)
    return Target(
        blame, spans, witnesses, _vanished(history, good, bad) if good else (), drift, len(timeline.runs) - onset.bad
    )


def _spans(good: RecordedRun | None, bad: RecordedRun, choice: Choice) -> tuple[Span, ...]:
    """Where both moved, this repository comes first: if its good end fails too, upstream is what is left."""
    before = (good.commit, good.environment.upstream) if good else ("", "")
    own = Span("own", choice.good or before[0], choice.bad or bad.commit, bad.environment.upstream)
    upstream = Span("upstream", choice.good or before[1], choice.bad or bad.environment.upstream, bad.commit)
    wanted = [upstream] if choice.upstream else [own] if choice.good or choice.bad else [own, upstream]
    return tuple(span for span in wanted if span.good and span.bad and not same_commit(span.good, span.bad))


def _why_no_span(good: RecordedRun | None, bad: RecordedRun, choice: Choice, drift: Sequence[str]) -> str:
    if good is None and not choice.good:
        return f"no kept run from before {bad.commit[:10]} shows it passing; name a commit that does with --good"
    if choice.upstream and not (bad.environment.upstream and good and good.environment.upstream):
        return "the records do not say which upstream commit they ran with; name both ends with --good and --bad"
    same = "upstream did not move" if choice.upstream else "the good and the bad end are the same commit"
    return f"{same}; what changed: {', '.join(drift)}" if drift else same


def _vanished(history: History, good: RecordedRun, bad: RecordedRun) -> tuple[str, ...]:
    letters = zip(history.tests, good.outcomes, bad.outcomes, strict=True)
    return tuple([test for test, before, after in letters if after == ABSENT != before][:MAX_FORMER])

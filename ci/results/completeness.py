"""Finds what is missing: jobs that left nothing, reports that were cut short, tests that no job ran."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ci.config.schema import Config
from ci.model import EXIT, Collected, Run, file_of
from ci.plan.model import Plan
from ci.plan.route import Router
from ci.results.model import Gap
from ci.results.status import PASSING
from ci.results.suite import SuiteResults
from ci.text.words import count, some

SuiteGaps = dict[tuple[str, str], list[Gap]]  # by platform and suite


def gaps_by_suite(suites: Sequence[SuiteResults], config: Config, plan: Plan | None) -> SuiteGaps:
    """Why each suite, given or planned, is not whole. Failures that kept a test from running are judged elsewhere."""
    gaps: SuiteGaps = defaultdict(list)
    for gap in _missing_jobs(suites, plan) if plan else ():
        gaps[gap.platform, gap.suite].append(gap)
    return {**gaps, **{each.key: _with_own_gaps(each, gaps.get(each.key, []), config, plan) for each in suites}}


def is_whole(results: SuiteResults, config: Config) -> bool:
    """Whether a test that is not on the results can be taken not to exist."""
    return not _with_own_gaps(results, [], config, None)


def _with_own_gaps(results: SuiteResults, missing: list[Gap], config: Config, plan: Plan | None) -> list[Gap]:
    digest = plan.digest() if plan else ""
    gaps = missing + [gap for run in results.runs for gap in _run_gaps(results, run, config, digest)]
    if not gaps and len({run.tree for run in results.runs if run.tree}) > 1:
        gaps.append(Gap("its jobs tested different commits", results.platform, results.suite))
    if plan and plan.leaves_out():  # Its jobs take only a part of each file, which may be empty.
        return gaps
    if not gaps:
        gaps += [Gap(reason, results.platform, results.suite) for reason in _collection_gaps(results)]
    if not gaps and not results.statuses and not results.unnamed:
        sources = some([run.job or run.source for run in results.runs])
        gaps.append(Gap(f"no test ran: {sources} holds no results", results.platform, results.suite))
    if not gaps and _only_failed_to_load(results):
        reason = f"no test ran: {some(list(results.failures))} could not be collected, and nothing else was tried"
        gaps.append(Gap(reason, results.platform, results.suite))
    return gaps


def _missing_jobs(suites: Sequence[SuiteResults], plan: Plan) -> Iterator[Gap]:
    """The planned jobs with no results. A bare report stands for the jobs that its tests belong to."""
    present: set[str | None] = {run.job for results in suites for run in results.runs}
    for results in suites:
        if results.suite in plan.suites:
            router = Router(plan, results.platform, results.suite)
            present.update(router.job_of(result.test) for run in results.runs if not run.job for result in run.results)
    for job in plan.jobs():
        if job.id not in present:
            reason = f"job {job.id} left no results: its runner was lost, or it never started"
            yield Gap(reason, job.platform, job.suite, job.id, "infra")


def unplanned(results: SuiteResults) -> dict[str, int]:
    """For each dtype group with no job on this platform, how many tests were collected and left."""
    counts: Counter[str] = Counter()
    for collected in {file: each for run in results.runs for file, each in run.collected.items()}.values():
        counts.update(collected.unplanned)
    return dict(counts)


def _only_failed_to_load(results: SuiteResults) -> bool:
    """As when plain pytest stops at an error in collection."""
    return (
        bool(results.failures)
        and all(each.failure.phase == "collect" for seen in results.failures.values() for each in seen)
        and not any(status in PASSING for status in results.statuses.values())
        and not results.unnamed["passed"]
    )


def _run_gaps(results: SuiteResults, run: Run, config: Config, digest: str) -> Iterator[Gap]:
    name = f"job {run.job}" if run.job else run.source
    fault = next((each.diagnosis for each in results.faults if each.run is run), None)

    def gap(reason: str) -> Gap:
        text = reason if name in reason else f"{name}: {reason}"
        return Gap(text, results.platform, results.suite, run.job, fault.category if fault else None)

    yield from map(gap, run.gaps)
    if fault and not run.gaps:
        yield gap("it ended with a failure outside any test, so tests may not have run")
    if left := [result.test for result in run.results if result.outcome == "not_run"]:
        yield gap(f"{count(len(left), 'test')} did not run: {some(left)}")
    if hidden := run.unnamed.get("failed", 0) + run.unnamed.get("not_run", 0):
        yield gap(f"it counts {count(hidden, 'test')} as failed or not run, and does not name them")
    if digest and run.plan and run.plan != digest:
        yield gap("it followed another plan, made for another commit or another split of the tests")
    elif digest and run.stale:
        yield gap("it ran in a checkout that lacks the commit that the plan was made for")
    platform = config.platforms.get(results.platform)
    if run.environment.devices == 0 and platform and platform.device != "cpu":
        yield gap(f"wrong environment: it shows no {platform.device} device")


def _collection_gaps(results: SuiteResults) -> Iterator[str]:
    """Each job says what it collected before it dropped the others' tests. The results must add up to that."""
    jobs = [run for run in results.runs if run.job]
    if len({run.plan for run in jobs}) > 1:
        yield "its jobs followed different plans"
    views: dict[str, list[tuple[str, Collected]]] = defaultdict(list)
    for run in jobs:
        for file, collected in run.collected.items():
            views[file].append((run.job, collected))
    found = Counter(file_of(test) for test in results.statuses if not test.endswith(EXIT)) if jobs else Counter()
    found.subtract(results.loaded_on_retry)
    for file, seen in views.items():
        if file in results.failures and file not in results.loaded_on_retry:
            continue  # it could not be collected, and that failure has its own verdict
        job, first = seen[0]
        if other := next((name for name, each in seen if each.digest != first.digest), None):
            yield f"jobs {job} and {other} collected different tests from {file}, so some may have run in neither"
        elif (short := first.tests - sum(first.unplanned.values()) - found[file]) > 0:
            yield f"{short:,} of the {count(first.tests, 'test')} collected from {file} have no result"
    if left := sorted({file for run in jobs for file in run.unopened} - views.keys() - found.keys()):
        yield f"no job opened {some(left)}"

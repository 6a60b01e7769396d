"""Squares a log with the reports of the same run, where both were given."""

import posixpath
from collections import Counter, defaultdict
from collections.abc import Iterator

from msgspec.structs import replace

from ci.formats import repeats
from ci.model import Run, file_of


def in_ids_of(reports: list[Run], logs: list[Run]) -> list[Run]:
    """The logs with the reports' ids: pytest's terminal counts paths from the working folder, a report from rootdir."""
    if not any(log.results for log in logs):
        return logs
    reported = {file_of(result.test) for report in reports for result in report.results}
    by_name = defaultdict(list)
    for file in reported:
        by_name[posixpath.basename(file)].append(file)
    tests = {result.test for report in reports for result in report.results}

    def renamed(log: Run) -> Run:
        matches: defaultdict[str, set[str]] = defaultdict(set)
        for result in log.results:
            file = file_of(result.test)
            for other in by_name.get(posixpath.basename(file), ()) if result.test not in tests else ():
                if f"/{other}".endswith("/" + file.rpartition("../")[2]) and other + result.test[len(file) :] in tests:
                    matches[file].add(other)
        moved = {file: others.pop() for file, others in matches.items() if len(others) == 1 and file not in reported}
        results = [
            replace(result, test=moved[file] + result.test[len(file) :])
            if (file := file_of(result.test)) in moved
            else result
            for result in log.results
        ]
        return replace(log, results=repeats.fold(results, repeats.duplicates)) if moved else log

    return [renamed(log) for log in logs]


def counted_once(reports: list[Run], logs: list[Run]) -> Iterator[Run]:
    """The logs without their nameless tests where reports name them, or another copy of the log has counted them."""
    reported = [_totals(report) for report in reports] if any(log.unnamed for log in logs) else []
    reported.append(sum(reported, Counter()))
    seen: list[tuple[Counter[str], float]] = []
    for log in logs:
        if not log.unnamed:
            yield log
            continue
        totals = _totals(log)
        counted = totals in reported or (log.seconds and (totals, log.seconds) in seen)
        yield replace(log, unnamed={}) if counted else log
        seen.append((totals, log.seconds))


def _totals(run: Run) -> Counter[str]:
    return Counter[str](result.outcome for result in run.results) + Counter[str](dict(run.unnamed.items()))

"""Reads the CSVs of PyTorch's model benchmarks. A row is a test, named after its file and its model."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby, islice
from operator import itemgetter

from ci.formats.streams import BrokenFileError
from ci.model import Failure, Outcome, Result, Run, Timing
from ci.text.words import some

MAX_ROWS = 100_000
MAX_PROBLEMS = 5  # that are named, for one file
ALL_BROKEN = 5  # where this many models are in a file and none got to run, the machine does not work

NO_TIMES = "no_times"  # stands for the zeros of a performance row
FAILURES = {
    "fail_accuracy": "the model's compiled results differ from its eager ones",
    "fail_to_run": "the model raised an error when compiled",
    "warmup_failed": "the model raised an error while it warmed up",
    "eager_1st_run_fail": "the model raised an error in its first eager run",
    "eager_2nd_run_fail": "the model raised an error in its second eager run",
    "eager_two_runs_differ": "the model gave different results in two eager runs",
    "eager_fail_to_run": "the model raised an error while it was set up",
    "OOM": "the model ran out of memory when compiled",
    "eager_1st_run_OOM": "the model ran out of memory in its first eager run",
    "eager_2nd_run_OOM": "the model ran out of memory in its second eager run",
    "timeout": "the model ran past its time limit",
    "model_fail_to_load": "the model could not be loaded",
    "infra_error": "the model left no result",
    NO_TIMES: "the model did not run, and has zeros for its times",
}
COMPARED = ("fail_accuracy", "eager_two_runs_differ")  # the model ran to its end, and raised nothing
_STATUSES = {status.lower(): status for status in ("pass", "pass_due_to_skip", *FAILURES) if status != NO_TIMES}
_COLUMNS = {
    "accuracy": ("dev", "name", "batch_size", "accuracy"),
    "performance": ("dev", "name", "batch_size", "speedup", "abs_latency"),
}
_HEADER = re.compile(r'(?im)\A(?:"?sep=.*\n)?[\s,;"]*(?:\w+"? *[,;\t] *"?)*?dev"? *[,;\t].*\bname\b')
_CONVENTIONAL = re.compile(r".+[_-](?:accuracy|performance)(?![a-z])")
_SETTING = re.compile(r"huggingface|timm_models|timm|torchbench|amp(?:_[bf][fp]16)?|b?float\d\d|training|inference")
_AS_WRITTEN = re.compile(r"\d+\.\d{6}")
_GROUPED = re.compile(r"\d{1,3}([,.'\s])\d{3}(?:\1\d{3})*(?!\1)([,.])(\d+)")
_SIDE_FILE = re.compile(r".*_(?:compilation_metrics|stats|graph_breaks)\.csv")


def holds_models(name: str, head: str, *, named: bool) -> bool:
    """Whether a file is meant as such a CSV. Among other files, its columns or its name must say so."""
    if _SIDE_FILE.fullmatch(name):
        return named
    if _HEADER.match(head[:2000]):
        return named or bool(re.search("(?i)accuracy|speedup", head[:2000]) or _CONVENTIONAL.match(name))
    return name.endswith((".csv", ".tsv")) and (named or bool(_CONVENTIONAL.fullmatch(name[:-4])))


def group_of(name: str, scenario: str) -> str:
    """The file part of the ids in a CSV. `head.csv` and `base.csv` must give the same, and two dtypes must not."""
    name = re.split(r"[/\\]", name.lower())[-1]
    if (found := _CONVENTIONAL.match(name)) and _SETTING.search(found[0]):
        return found[0].replace("::", "_")
    return "_".join([*_SETTING.findall(name), scenario])


def is_model(test: str) -> bool:
    """Whether an id is that of a row."""
    return bool(re.match(r"[^/:.]*(?:accuracy|performance)::", test))


def failure_of(status: str, attempt: int = 1) -> Failure:
    """All that a row says of a failure."""
    return Failure(f"{status}: {FAILURES[status]}", attempt=attempt)


def status_of(failure: Failure) -> str:
    """The status in the row that gave `failure`."""
    return failure.text.partition(":")[0]


def parse_models(text: str, source: str, name: str) -> list[Run]:
    """A run for each file that was joined into this one. A row that cannot be read leaves a gap."""
    if _SIDE_FILE.fullmatch(name):  # the scripts write these beside their results, so `*.csv` brings them along
        return [Run(source)]
    rows, problems = list[tuple[str, dict[str, str], str | Timing]](), list[str]()
    try:
        for line, group, row in _rows(text, name):
            try:
                if isinstance(row, str):
                    raise ValueError(row)
                rows.append((group, row, _value(row)))
            except ValueError as error:
                problems.append(f"line {line}: {error}")
    except csv.Error as error:
        raise BrokenFileError(f"not a valid CSV: {error}") from error
    if not rows and not problems:
        raise BrokenFileError("it has a header and no rows")
    if len(problems) > MAX_PROBLEMS:
        problems[MAX_PROBLEMS:] = [f"{len(problems) - MAX_PROBLEMS:,} more lines cannot be read"]
    if len(rows) >= ALL_BROKEN and all(value in FAILURES and value not in COMPARED for _, _, value in rows):
        problems.append(f"none of its {len(rows):,} models got to run")
    groups = [list(own) for _, own in groupby(sorted(rows, key=itemgetter(0)), itemgetter(0))] or [[]]
    return [Run(source, _results(own), gaps=tuple(problems) * (own is groups[-1])) for own in groups]


def _rows(text: str, name: str) -> Iterator[tuple[int, str, dict[str, str] | str]]:
    """Each row's line, its group, and its cells by column or else what is wrong. Files may be joined end to end."""
    first = re.search(r"(?i)\bdev\b\"? *([,;\t])", text[:2000])
    delimiter = first[1] if first else ","
    stream = io.StringIO(text, newline="")
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=True)
    header, group, above = list[str](), "", list[list[str]]()
    for raw in islice(reader, MAX_ROWS):
        cells = [cell.strip(" \t\ufeff") for cell in raw]
        lowered = [cell.lower() for cell in cells]
        if not any(cells) or lowered[0].startswith("sep="):
            continue
        if not header and first and sum(map(bool, cells)) <= 2 and not {"dev", "name"} & set(lowered):
            continue  # a title above the header
        if not header or {"dev", "name"} <= set(lowered):
            header = lowered[: max(at for at, cell in enumerate(cells) if cell) + 1]
            own_name = next((cell for cell in header if cell.endswith(".csv")), name)
            group, above = group_of(own_name, _scenario(header)), []
        elif len(cells) < len(header) or any(cells[len(header) :]):
            cut = "it is cut short: " * (len(cells) < len(header))
            yield reader.line_num, group, f"{cut}it has {len(cells)} cells, and the header {len(header)}"
        elif stream.tell() == len(text) and text[-1] not in "\r\n" and _is_cut(header, cells, above):
            yield reader.line_num, group, "it is cut short, inside its last cell"
        else:
            above.append(cells)
            row = dict(zip(header, cells, strict=False))
            row |= {key: _plain(row[key], delimiter) for key in ("speedup", "abs_latency") if key in row}
            yield reader.line_num, group, row | {"dev": row["dev"].lower()}
    if not header:
        raise BrokenFileError("the file is empty")
    if next(reader, None) is not None:
        raise BrokenFileError(f"it is over the limit of {MAX_ROWS:,} rows")


def _plain(number: str, delimiter: str) -> str:
    """Without separators of thousands, and with a decimal point. A comma is one unless it parts the cells."""
    if grouped := _GROUPED.fullmatch(number):
        return f"{number[: grouped.start(2)].replace(grouped[1], '')}.{grouped[3]}"
    return number if delimiter == "," else number.replace(",", ".")


def _is_cut(header: list[str], cells: list[str], above: list[list[str]]) -> bool:
    """Whether a last line with no line end stops inside its last cell. The scripts write six decimals, always."""
    last = len(header) - 1
    if header[last].endswith(".csv"):
        return cells[last].lower() != header[last]
    times = [at for at, column in enumerate(header) if column in ("speedup", "abs_latency")]
    others = [row[at] for row in (*above, cells) for at in times if row is not cells or at != last]
    as_written = last in times and all(map(_AS_WRITTEN.fullmatch, others))
    return not cells[last] or (as_written and not _AS_WRITTEN.fullmatch(cells[last]))


def _scenario(header: list[str]) -> str:
    for scenario, columns in _COLUMNS.items():
        if all(header.count(column) == 1 for column in columns):
            return scenario
    wanted = " or ".join(f"`{','.join(columns)}`" for columns in _COLUMNS.values())
    found = some([cell[:40] for cell in header])
    raise BrokenFileError(f"not a CSV of model benchmarks: it needs the columns {wanted}, and has {found}")


def _value(row: dict[str, str]) -> str | Timing:
    """A status, or the times."""
    model = row["name"]
    if not model or not model.isprintable():
        raise ValueError(
            "it names no model" if not model else "its model's name holds a character that cannot be printed"
        )
    if "accuracy" in row:
        if row["accuracy"].lower() not in _STATUSES:
            raise ValueError(f"{model[:100]} has the status `{row['accuracy'][:100]}`, which is not known")
        return _STATUSES[row["accuracy"].lower()]
    speedup, compiled, batch = (_number(row, column) for column in ("speedup", "abs_latency", "batch_size"))
    return Timing(compiled, round(compiled * speedup, 9), int(batch)) if speedup and compiled else NO_TIMES


def _number(row: dict[str, str], column: str) -> float:
    try:
        number = float(row[column] or ("0" if column == "batch_size" else ""))
    except ValueError:
        number = math.nan
    if not (number == 0 or 1e-4 < number < 1e12):
        raise ValueError(f"{row['name'][:100]} has `{row[column][:100]}` for `{column}`, which is no measurement")
    return number


def _results(rows: list[tuple[str, dict[str, str], str | Timing]]) -> list[Result]:
    """The scripts append, so a model that was run again has several rows. They count as tries of one test."""
    varying = [column for column in ("dev", "tag") if len({row.get(column) for _, row, _ in rows}) > 1]
    tries: dict[str, list[str | Timing]] = defaultdict(list)
    for group, row, value in rows:
        variant = "-".join(row.get(column, "") for column in varying)
        tries[f"{group}::{row['name']}" + f"[{variant}]" * bool(variant)].append(value)
    return [_result(test, values) for test, values in tries.items()]


def _result(test: str, values: list[str | Timing]) -> Result:
    ran = [value for value in values if value != "pass_due_to_skip"]
    if not ran:
        return Result(test, "skipped", note="pass_due_to_skip: its results were not compared")
    failures = tuple(
        failure_of(value, at) for at, value in enumerate(ran, 1) if isinstance(value, str) and value != "pass"
    )
    outcome: Outcome = "failed" if ran[-1] in FAILURES else "passed"
    return Result(test, outcome, failures=failures, timings=tuple(each for each in ran if isinstance(each, Timing)))

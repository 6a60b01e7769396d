"""Takes from the console log of a model benchmark what its CSV lacks: why a model failed."""

import re
from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from ci.formats.models import COMPARED, status_of
from ci.model import Failure, Run, file_of
from ci.text.secrets import redact
from ci.text.shorten import clip

MAX_TEXT = 32_000

Sections = dict[str, str]  # what each model printed, the last time that it ran

_NAME = re.compile(r".*(?:huggingface|timm_models|torchbench).*_(?:accuracy|performance)(?![a-z]).*\.log")
_START = re.compile(r"^\w+ +(?:train|eval) +(\S{1,200})(?: +\S{1,200})? *$", re.MULTILINE)
_TRACEBACK = re.compile(r"^(?:\[rank\d+\]: ?)?Traceback \(most recent call last\):", re.MULTILINE)
_CHAINED = re.compile(r"(?:direct cause of the following exception|another exception occurred):\s*\Z")
_RMSE = re.compile(r"RMSE \(res-fp64\): ([\d.]{1,320}|nan|inf)\b.*")
_MISMATCH = re.compile(r"(?:Accuracy failed|Similarity score=|dtype mismatch|Length mismatch).*")


def is_models_log(name: str) -> bool:
    """Whether a file is named after a CSV, as torch-xpu-ops names its logs."""
    return bool(_NAME.fullmatch(name))


def sections(log: str) -> Sections:
    """Cuts the log of many models at the line with which each starts."""
    _, *parts = _START.split(log.replace("\r\n", "\n").replace("\r", "\n"))
    return dict(zip(parts[::2], parts[1::2], strict=True))


def last_traceback(log: str) -> str:
    """From the last error, with those that led to it. Earlier ones were handled, as when a download is tried again."""
    starts = [found.start() for found in _TRACEBACK.finditer(log)]
    first = next((at for at in reversed(starts) if not _CHAINED.search(log[max(at - 200, 0) : at])), None)
    return "" if first is None else log[first:].rstrip()


def with_cause(failure: Failure, log: str) -> Failure:
    """A row's failure, with the error or the mismatch that the model printed."""
    if status_of(failure) not in COMPARED:
        said = last_traceback(log)
    elif wrong := _RMSE.search(log):
        said = "\n".join([f"Absolute difference: {wrong[1]}", wrong[0], *_MISMATCH.findall(log)[:10]])
    else:
        said = "\n".join(_MISMATCH.findall(log)[:10])
    return replace(failure, text=f"{failure.text}\n{clip(redact(said), MAX_TEXT)}") if said else failure


def with_causes(run: Run, logs: Iterable[tuple[str, Sections]]) -> Run:
    """`logs` are named as the file parts of their models' ids."""
    printed: dict[str, Sections] = defaultdict(dict)
    for name, found in logs:
        printed[name] |= found
    results = [
        replace(each, failures=tuple(with_cause(failure, log) for failure in each.failures))
        if each.failures and (log := printed[file_of(each.test)].get(each.test.partition("::")[2]))
        else each
        for each in run.results
    ]
    return replace(run, results=results)

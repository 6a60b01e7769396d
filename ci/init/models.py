"""Finds the model benchmarks that a repository's own CI runs, and makes a suite of each."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ci.config.models import file_name
from ci.init.choose import NewPlatform, Notes
from ci.init.old_ci import OldCI
from ci.text.words import some

FOLDER = "benchmarks/dynamo"  # in PyTorch's checkout
PACKAGES = {"huggingface": ["transformers"], "timm_models": ["timm"], "torchbench": []}
COMMON_PACKAGES = ["pandas", "psutil", "pyyaml", "scipy", "tqdm"]

_DTYPES = {name: [f"--{name}"] for name in ("float32", "bfloat16", "float16", "amp")}
_DTYPES |= {"amp_bf16": ["--amp", "--amp-dtype=bfloat16"], "amp_fp16": ["--amp", "--amp-dtype=float16"]}
_AXES = tuple(PACKAGES), tuple(_DTYPES), ("inference", "training"), ("accuracy", "performance")
_COMMAND = re.compile(rf"{FOLDER}/(\S+)\.py[\"']? +(-(?:.*[\\/]\n)*.*)")
_OPTION = re.compile(r"(?<!\S)(--?[a-z][\w-]*)(?:(?:=| +(?=[^-\s\\/|>&]))(?!\d>)(\S+))?(?!\S)")
# Those that choose the suite, and those that the runner sets.
_TAKEN = re.compile(r"-d\w*|--(?:devices?|only|output.*|timeout|total-partitions|partition-id|amp-dtype)")


class ModelSuite(NamedTuple):
    """A suite to write."""

    name: str
    script: str  # its name, without the folder and the suffix
    args: list[str]
    platforms: list[str]

    @property
    def is_ready(self) -> bool:
        """Whether pip installs all that it needs. Else it is written as a comment, as it would hold up every change."""
        return bool(PACKAGES[self.script])


def choose_models(old_ci: OldCI, platforms: Sequence[NewPlatform], upstream: str, notes: Notes) -> list[ModelSuite]:
    """What pull requests run, where steps say so, and else all that is named. It runs on Linux."""
    commands = [(script, list(_options(rest))) for script, rest in _COMMAND.findall(old_ci.text)]
    if not commands:
        return []
    general = next((options for script, options in commands if script not in PACKAGES), [])
    calls = [(when, re.findall(r"\w+", " ".join(given))) for when, given in old_ci.given_inputs()]
    calls = [(when, words) for when, words in calls if set(words) & set(PACKAGES) and set(words) & set(_DTYPES)]
    chosen = [words for when, words in calls if "pull_request" in when] or [words for _, words in calls]
    named = [(words, general) for words in chosen]
    named += [([script, *_settings(options)], options) for script, options in commands if script in PACKAGES]
    linux = [each.name for each in platforms if each.os == "linux"]
    suites: dict[str, ModelSuite] = {}
    for words, options in named:
        for suite in _suites(words, options, linux if len(linux) < len(platforms) else []):
            suites.setdefault(suite.name, suite)
    if not (suites and linux and upstream):
        lacks = "a checkout of PyTorch and a Linux platform" if suites else "to know which"
        notes.to_do.append(f"your CI runs {FOLDER}; add suites with `models`, for which `ci init` needs {lacks}")
        return []
    notes.found.append(f"the model benchmarks {some(list(suites))}")
    if not all(each.is_ready for each in suites.values()):
        notes.to_do.append("TorchBench's suites are comments; turn them on once the set-up action installs its models")
    return list(suites.values())


def packages_of(suites: Sequence[ModelSuite]) -> dict[str, list[str]]:
    """What the suites of each script import, by the start of their names."""
    return {each.script: COMMON_PACKAGES + PACKAGES[each.script] for each in suites}


def _suites(words: Sequence[str], options: Sequence[str], platforms: list[str]) -> Iterator[ModelSuite]:
    """With no mode it is inference, and with no scenario both."""
    defaults = (), ("float32",), ("inference",), _AXES[3]
    axes = ([each for each in axis if each in words] or default for axis, default in zip(_AXES, defaults, strict=True))
    rest = [each for each in options if not (_TAKEN.fullmatch(each.partition("=")[0]) or _settings([each]))]
    rest += ["--backend=inductor"] * (
        not any(each.startswith(("--backend", "--inductor", "--export")) for each in rest)
    )
    for script, dtype, mode, scenario in itertools.product(*axes):
        args = [f"--{scenario}", f"--{mode}", *_DTYPES[dtype], *rest]
        yield ModelSuite("-".join((script, dtype, mode, scenario)), script, args, platforms)


def _options(command: str) -> Iterator[str]:
    """The options that hold no variable, each as one word."""
    for name, value in _OPTION.findall(re.split(r"[|;]|&&", command)[0]):
        if not value or re.fullmatch(r"[\w.,:+-]+", value):
            yield f"{name}={value}" if value else name
        elif re.fullmatch(r"\"?\$\{?\w*(?:extra|flags|args|opts)\w*\}?\"?", value, re.IGNORECASE):
            yield name  # further options follow it, and no value of its own


def _settings(options: Sequence[str]) -> list[str]:
    """The dtype, mode and scenario among options."""
    own = [each[2:] for each in options if any(each[2:] in axis for axis in _AXES[1:])]
    amp = re.search(r"amp_\w+?16", file_name("", options, ""))
    return [amp[0] if amp and each == "amp" else each for each in own]

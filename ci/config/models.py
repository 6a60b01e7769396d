"""What the arguments of a model benchmark say: its scenario, its device, and the name of its results."""

from collections.abc import Sequence
from pathlib import PurePosixPath

_DTYPES = ("float32", "float16", "bfloat16", "amp")
_SHORT = {"bfloat16": "_bf16", "float16": "_fp16"}
_OURS = ("--only", "--output", "--output-directory", "--total-partitions", "--partition-id", "--disable-output")


def check_arguments(args: Sequence[str]) -> None:
    """Refuses what the runner must choose itself."""
    if ("--accuracy" in args) == ("--performance" in args):
        raise ValueError("the `args` of `models` need one of `--accuracy` and `--performance`")
    if taken := next((word for word in args if word.partition("=")[0] in _OURS), None):
        raise ValueError(f"leave `{taken}` out of `args`: xpu-ci sets it. `-k` and `-x` choose models")


def command_of(script: str, args: Sequence[str], device: str) -> list[str]:
    """What follows `python`, for all models."""
    return [script, *args, *(() if _value(args, "-d", "--device", "--devices") else ("-d", device))]


def file_name(script: str, args: Sequence[str], device: str) -> str:
    """The file part of the ids. It is what torch-xpu-ops calls the CSV, so its recorded CSVs are the same tests."""
    dtype = next((each for each in _DTYPES if f"--{each}" in args), "float32")
    parts = (
        _value(args, "--backend") or "inductor",
        PurePosixPath(script).stem,
        dtype + _SHORT.get(_value(args, "--amp-dtype"), "") * (dtype == "amp"),
        "training" if "--training" in args else "inference",
        _value(args, "-d", "--device", "--devices") or device,
        "accuracy" if "--accuracy" in args else "performance",
    )
    return "_".join(parts).lower().replace(":", "_").replace("/", "_")


def _value(args: Sequence[str], *names: str) -> str:
    for word, following in zip(args, [*args[1:], ""], strict=False):
        name, equals, value = word.partition("=")
        if name in names:
            return value if equals else following
        if "-d" in names and word.startswith("-d"):
            return word[2:]
    return ""

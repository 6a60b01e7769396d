"""Asks a benchmark script which models it would run: `xpu_ci_models.py ANSWER_FILE SCRIPT ARGUMENTS...`.

Given no `--only`, PyTorch's scripts start themselves once for each model, with `--only=NAME`. Here those processes do
nothing, so the script's own lists, filters and skips decide.
"""

from __future__ import annotations

import runpy
import subprocess
import sys
from pathlib import Path
from typing import Any


def _model_in(command: object) -> str:
    words = [str(word) for word in command] if isinstance(command, (list, tuple)) else []
    for word, following in zip(words, [*words[1:], ""]):  # noqa: B905
        if word.partition("=")[0] == "--only":
            return word.partition("=")[2] or following
    return ""


def main() -> None:
    answer, start = Path(sys.argv[1]), subprocess.Popen.__init__

    def note(self: Any, args: Any, *more: Any, **options: Any) -> None:
        model = _model_in(args)
        if model:
            with answer.open("a", encoding="utf-8") as file:
                file.write(model + "\n")
        start(self, [sys.executable, "-S", "-c", ""] if model else args, *more, **options)

    answer.touch()
    subprocess.Popen.__init__ = note  # type: ignore[method-assign]
    del sys.argv[:2]
    sys.path[0] = str(Path(sys.argv[0]).resolve().parent)
    runpy.run_path(str(Path(sys.argv[0]).absolute()), run_name="__main__")


if __name__ == "__main__":
    main()

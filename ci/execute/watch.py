"""Learns which files the test processes read, so that one side of an experiment cannot use the other's unseen."""

import functools
import os
import shutil
import stat
from collections.abc import Callable, Mapping
from pathlib import Path

from ci.execute import standalone

_STANDALONE = str(Path(standalone.__file__).resolve().parent)


class Watch:
    """Works through a `sitecustomize` in `folder`, so it sees Python's child processes too."""

    def __init__(self, folder: Path) -> None:
        self.files: set[Path] = set()  # with links followed, and bytecode under the name of its source
        self._folder = folder
        self._names: set[bytes] = set()
        folder.mkdir(parents=True)
        shutil.copyfile(Path(_STANDALONE, "xpu_ci_watch.py"), folder / "sitecustomize.py")

    def variables(self, env: Mapping[str, str]) -> dict[str, str]:
        """What to add to `env`."""
        return {"PYTHONPATH": os.pathsep.join(filter(None, (str(self._folder), env.get("PYTHONPATH"))))}

    def news(self) -> list[Path]:
        """The files that were first read since the last call."""
        log = self._folder / "opened"
        names = set(log.read_bytes().split(b"\0")) - self._names if log.exists() else set()
        log.unlink(missing_ok=True)
        self._names |= names
        real = functools.cache(os.path.realpath)  # Thousands of files lie in a few folders.
        found = {_followed(os.fsdecode(name), real) for name in names if not name.endswith(b".pyc")}
        paths = (Path(name) for name in sorted(found) if name and not name.startswith(_STANDALONE + os.sep))
        new = [path for path in paths if path not in self.files]
        self.files.update(new)
        return new


def _followed(name: str, real: Callable[[str], str]) -> str:
    """The real path of a file; empty for anything else."""
    try:
        plain = stat.S_ISREG(os.lstat(name).st_mode)
    except OSError:
        return ""
    if not plain:
        return real(name) if Path(name).is_file() else ""
    folder, file = os.path.split(name)
    return real(folder).rstrip(os.sep) + os.sep + file

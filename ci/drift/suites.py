"""`ci drift`: finds the suites' files and upstream's, and checks the one against the other."""

import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from ci.config.schema import Config, Suite
from ci.drift.check import CheckedNames, NameProblem, check
from ci.drift.lookup import UpstreamFiles
from ci.drift.sources import PythonFiles
from ci.drift.uses import words_of
from ci.errors import Exit, InputError
from ci.git import tree
from ci.git.commands import top_level
from ci.text.decode import to_text

_PYTEST_SETTINGS = ("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_PYTHONPATH = re.compile(r"(?ms)^pythonpath\s*=(.*?)(?=^[\w\[]|\Z)")


class Drift(Struct, frozen=True, kw_only=True):
    """The result of `ci drift`. docs/how-to/check-upstream-drift.md describes each field."""

    version: int = 1
    upstream: str
    commit: str
    files: int
    found: int
    drift: list[NameProblem]
    unchecked: list[NameProblem]
    notes: list[NameProblem]
    built: list[str]
    installed: list[str]

    @property
    def exit(self) -> Exit:
        return Exit.REGRESSION if self.drift else Exit.UNDECIDED if self.unchecked else Exit.OK


def paths_of(suite: Suite) -> list[Path]:
    """The files and folders that a suite runs; none for ctest, models or an installed package."""
    if not suite.has_files:
        return []
    return [Path(suite.root, path.partition("::")[0]) for path in suite.paths or (".",)]


def find_drift(config: Config, paths: Sequence[Path], checkout: Path, revision: str | None) -> Drift:
    """Checks the Python files at or below `paths` against `checkout`: at `revision`, or else as it is."""
    if not checkout.is_dir():
        raise InputError(checkout, "no such folder; give upstream's checkout")
    upstream, commit = _upstream(config, checkout, revision)
    checkout = checkout.resolve()
    findings = CheckedNames()
    places: dict[Path, list[Path]] = defaultdict(list)
    for path in paths:
        if path.resolve().is_relative_to(checkout / upstream.tests):
            _check_presence(path, path.resolve().relative_to(checkout).as_posix(), upstream, findings)
        elif path.exists():
            places[_root_of(path.resolve())].append(path.resolve())
        else:
            raise InputError(path, "no such file or folder")
    for root, starts in places.items():
        sources, files, words = _local(root, starts, checkout, upstream)
        findings.absorb(check(sources, files, upstream, [*words, *_configured_words(config)]), _shown(root))
    if not findings.files:
        raise InputError(", ".join(map(str, paths)), "no Python file to check")
    return Drift(
        upstream=_shown(checkout),
        commit=commit,
        files=len(findings.files),
        found=len(findings.found),
        drift=sorted(findings.drift),
        unchecked=sorted(findings.unchecked),
        notes=sorted(findings.notes),
        built=sorted(findings.built),
        installed=sorted(findings.installed),
    )


def _upstream(config: Config, checkout: Path, revision: str | None) -> tuple[UpstreamFiles, str]:
    tests = posixpath.normpath(config.upstream.tests.replace("\\", "/"))
    if posixpath.isabs(tests) or tests.partition("/")[0] == "..":
        raise InputError(checkout, f"upstream.tests must be a folder inside the checkout, not `{tests}`")
    if revision is None:
        files = tree.on_disk(checkout, (tests, *config.upstream.packages))
    else:
        files = tree.at_revision(checkout, revision)
    now = PythonFiles(files.files, files.read, local=False)
    before = PythonFiles(tree.former_files(checkout, files.commit or "HEAD", tests), lambda _: None, local=False)
    tests = "" if tests == "." else tests
    if not now.inside(tests):
        when = f" at `{revision}`" if revision else ""
        raise InputError(checkout, f"no Python file in `{tests}/`{when}; check the checkout and upstream.tests")
    return UpstreamFiles(now, before, tests, config.upstream.packages), files.commit


def _check_presence(path: Path, inside: str, upstream: UpstreamFiles, findings: CheckedNames) -> None:
    """A suite may run upstream's files as they are. Those only have to be there."""
    shown = _shown(path.resolve())
    findings.files.add(shown)
    if inside not in upstream.now.files and not upstream.now.inside("" if inside == "." else inside):
        findings.drift.add(NameProblem(shown, 0, "", "the suite runs it, and upstream no longer has it"))


def _root_of(path: Path) -> Path:
    """The folder in which the helpers of `path` are looked for."""
    folder = path if path.is_dir() else path.parent
    if repository := top_level(folder):
        return repository.resolve()
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder


def _local(
    root: Path, starts: list[Path], checkout: Path, upstream: UpstreamFiles
) -> tuple[PythonFiles, list[str], list[str]]:
    """The user's side: its sources, the files to check, and the folders that pytest's settings put on `sys.path`."""
    whole = tree.work_tree(root) if top_level(root) else tree.on_disk(root)
    named: set[str] = set()
    for start in (start.relative_to(root).as_posix() for start in starts):
        listed = {path for path in whole.files if start in (".", path) or path.startswith(f"{start}/")}
        named |= listed or tree.on_disk(root, [start]).files  # What git ignores counts when it is asked for.
    theirs = _upstream_folders(root, checkout, upstream)
    own = {path for path in whole.files | named if not path.startswith(theirs)}
    settings = (whole.read(path) or b"" for path in own if posixpath.basename(path) in _PYTEST_SETTINGS)
    paths = (path for data in settings for path in _PYTHONPATH.findall(to_text(data)))
    files = [path for path in named & own if path.endswith(".py")]
    return PythonFiles(own, whole.read, local=True), files, [word for path in paths for word in words_of(path)]


def _upstream_folders(root: Path, checkout: Path, upstream: UpstreamFiles) -> tuple[str, ...]:
    """The prefixes of the paths below `root` that are upstream's."""
    if checkout == root or not checkout.is_relative_to(root):
        folders = [checkout / name for name in (upstream.tests, *upstream.packages)]
    else:
        folders = [checkout]
    return tuple(f"{folder.relative_to(root).as_posix()}/" for folder in folders if folder.is_relative_to(root))


def _configured_words(config: Config) -> Iterator[str]:
    for env in (
        os.environ,
        *(each.env for each in config.suites.values()),
        *(p.env for p in config.platforms.values()),
    ):
        yield from words_of(env.get("PYTHONPATH", ""))


def _shown(path: Path) -> str:
    return (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()

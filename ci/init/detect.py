"""What `ci init` can find out by itself: about the user's repository, and about where xpu-ci came from."""

import importlib.metadata
import json
import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit
from urllib.request import url2pathname

from ci.git import commands as git
from ci.text.decode import to_text

FILE_LIST = "skip_list_common.py"  # by torch-xpu-ops' convention, its keys are the files to run

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_SKIP_LIST = re.compile(r"skip_list\w*\.py")
_TEST_FOLDERS = ("test", "tests", "testing")
_FOREIGN = ("third_party", "node_modules", "site-packages", "build", "dist", "__pycache__")
_RUNNER = re.compile(r"^ *(?:runs-on|runner):[ \t]*([\w\[\]'\", .-]+?)\s*(?:#.*)?$", re.MULTILINE | re.ASCII)
_HOSTED = re.compile(r"(?:ubuntu|windows|macos)-(?:latest|slim|\d).*")


@dataclass(frozen=True)
class Detected:
    """Paths are relative to the top of the repository."""

    tests: list[PurePosixPath]
    skip_lists: list[PurePosixPath]
    branch: str
    owner: str
    labels: list[str]  # of the runners of its own that its workflows name
    upstream: str
    requirements: list[str]  # arguments for pip
    device: str  # the accelerator that its test files are named after

    def test_folders(self) -> dict[PurePosixPath, list[PurePosixPath]]:
        """The likely suites: each test folder, or its subfolders where it holds no test itself.

        Below a suite whose files are listed, a folder with a list of its own is a suite too.
        """
        listed = {file.parent for file in self.skip_lists if file.name == FILE_LIST}
        holding = {file.parent for file in self.tests}
        found = defaultdict(list)
        for file in self.tests:
            folders = file.parent.parts
            depth = next((at for at, name in enumerate(folders, 1) if name in _TEST_FOLDERS), 1)
            folder = PurePosixPath(*folders[:depth])
            folder = folder if folder in holding else PurePosixPath(*folders[: depth + 1])
            found[next(each for each in file.parents if each in listed) if folder in listed else folder].append(file)
        return dict(sorted(found.items()))


def detect(top: Path) -> Detected:
    """Reads names and text only: nothing of the repository is imported or run."""
    files = _python_files(top)
    tests = [file for file in files if _TEST_FILE.fullmatch(file.name)]
    devices = Counter(word for file in tests for word in file.stem.split("_") if word in ("xpu", "cuda", "hpu", "npu"))
    upstreams = (name for name in ("pytorch", "third_party/pytorch") if (top / name).is_dir())
    branch = _ask(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    local = _ask(top, "branch", "--list", "--format=%(refname:short)", "main", "master").split()
    return Detected(
        tests=tests,
        skip_lists=[file for file in files if _SKIP_LIST.fullmatch(file.name) and "skip_dict" in _text(top / file)],
        branch=branch or next(iter(local), "") or _ask(top, "branch", "--show-current") or "main",
        owner=_repository_of(_ask(top, "remote", "get-url", "origin")).partition("/")[0],
        labels=_runner_labels(top),
        upstream=next(upstreams, ""),
        requirements=_requirements(top, tests),
        device=devices.most_common(1)[0][0] if devices else "xpu",
    )


def own_source() -> tuple[str, str]:
    """The `owner/name` and the commit that pip installed xpu-ci from. Either is empty where it is not known."""
    try:
        origin = json.loads(importlib.metadata.distribution("xpu-ci").read_text("direct_url.json") or "{}")
    except importlib.metadata.PackageNotFoundError:
        return "", ""
    if "vcs_info" in origin:
        return _repository_of(origin["url"]), origin["vcs_info"]["commit_id"]
    if "dir_info" in origin and (clone := Path(url2pathname(urlsplit(origin["url"]).path))).joinpath(".git").exists():
        return _repository_of(_ask(clone, "remote", "get-url", "origin")), _ask(clone, "rev-parse", "HEAD")
    return "", ""


def _ask(repo: Path, *args: str) -> str:
    try:
        return git.git(repo, *args).decode(errors="replace").strip()
    except git.GitError:
        return ""


def _repository_of(url: str) -> str:
    found = re.fullmatch(r"(?:(?:https?|ssh|git)://[^/]+/|[^/@]+@[^/:]+:)([\w.-]+/[\w.-]+?)(?:\.git)?/?", url, re.ASCII)
    return found[1] if found else ""


def _python_files(top: Path) -> list[PurePosixPath]:
    def is_own(folder: Path) -> bool:
        apart = any(os.path.lexists(folder / mark) for mark in (".git", "pyvenv.cfg", "conda-meta"))
        return not (apart or folder.name.startswith(".") or folder.name in _FOREIGN)

    found = []
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if is_own(Path(folder, name))]
        found += [PurePosixPath(*Path(folder).relative_to(top).parts, name) for name in names if name.endswith(".py")]
    return sorted(found)


def _runner_labels(top: Path) -> list[str]:
    values = (value for path in top.glob(".github/workflows/*.y*ml") for value in _RUNNER.findall(_text(path)))
    return sorted(
        {label for value in values for label in re.findall(r"[\w.-]+", value) if not _HOSTED.fullmatch(label)}
    )


def _requirements(top: Path, tests: list[PurePosixPath]) -> list[str]:
    names = ("requirements.txt", "requirements-dev.txt", "requirements-test.txt", "test/requirements.txt")
    files = [f"-r {name}" for name in (*names, "tests/requirements.txt") if (top / name).is_file()]
    uses_torch = any(re.search(r"^(?:import|from) torch\b", _text(top / file), re.MULTILINE) for file in tests[:200])
    packaged = (top / "setup.py").is_file() or "[project]" in _text(top / "pyproject.toml")
    return ["pytest", *["torch", "numpy", "expecttest"] * uses_torch, *files, *["."] * packaged]


def _text(path: Path) -> str:
    return to_text(path.read_bytes()) if path.is_file() else ""

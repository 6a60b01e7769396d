"""Finds what `ci init` needs in a repository's own files: tests, skip lists, the device, and its place in upstream."""

import os
import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ci.git import commands as git
from ci.init.old_ci import OldCI, text_at

FILE_LIST = "skip_list_common.py"  # by the convention of skip lists, its keys are the files to run

_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py")
_TEST_FOLDERS = ("test", "tests", "testing")
_FOREIGN = ("third_party", "node_modules", "site-packages", "build", "dist", "__pycache__")
_DEVICE = re.compile(r"(?<![a-z])(xpu|cuda|hpu|npu|musa|mlu|mtia)(?![a-z])")
_BY_DTYPE = re.compile(r"""instantiate_device_type_tests|parametrize\(\s*["'][^"']*dtype""")
_LIBRARY = re.compile(r"(?m)^(?:import|from) (torchvision|torchaudio)\b")
_INSTALLS_TORCH = re.compile(r"pip3? install .*?(?<![\w-])torch(?:==|-)(\d+\.\d+\.\d+)(?![.\w])")
_NATIVE = (".cpp", ".cc", ".c", ".cu", ".mu")


class TestFile(NamedTuple):
    """What the text of one test file shows."""

    path: PurePosixPath
    uses_torch: bool
    by_dtype: bool  # the ids of its tests carry dtypes
    devices: frozenset[str]  # those that it names
    libraries: frozenset[str]  # PyTorch's, without which it cannot be imported


@dataclass(frozen=True)
class Detected:
    """What a repository shows. Paths are relative to its top."""

    tests: list[TestFile]
    skip_lists: list[PurePosixPath]
    branch: str
    other_branches: list[str]  # of the remotes
    owner: str
    upstream: str  # the folder of upstream's checkout, where the repository holds one
    nested_at: str  # the repository's own folder in upstream's checkout, where it is built and tested there
    requirements: list[str]  # files for pip
    pins_torch: bool  # one of them does
    readme_torch: str  # the version of torch that the README installs, if it names just one
    packaged: bool
    native: bool
    submodules: bool
    old_ci: OldCI

    @property
    def device(self) -> str:
        """The accelerator that the tests name most; empty if none. Tests ported from upstream often name CUDA too."""
        named = Counter(device for file in self.tests for device in file.devices)
        return max(sorted(named), key=lambda device: named[device] / (4 if device == "cuda" else 1), default="")

    def test_folders(self) -> dict[PurePosixPath, list[TestFile]]:
        """The likely suites: each test folder, or its subfolders where it holds no test itself.

        Below a suite whose files are listed, a folder with a list of its own is a suite too.
        """
        listed = {file.parent for file in self.skip_lists if file.name == FILE_LIST}
        holding = {file.path.parent for file in self.tests}
        found = defaultdict(list)
        for file in self.tests:
            folders = file.path.parent.parts
            depth = next((at for at, name in enumerate(folders, 1) if name in _TEST_FOLDERS), 1)
            folder = PurePosixPath(*folders[:depth])
            folder = folder if folder in holding else PurePosixPath(*folders[: depth + 1])
            own = next(each for each in file.path.parents if each in listed) if folder in listed else folder
            found[own].append(file)
        return dict(sorted(found.items()))

    def device_folders(self) -> dict[PurePosixPath, list[TestFile]]:
        """Of a project that uses torch, the suites that do; and where it has a test folder at the top, those in it."""
        folders = self.test_folders()
        folders = {key: files for key, files in folders.items() if any(file.uses_torch for file in files)} or folders
        return {key: files for key, files in folders.items() if set(key.parts[:1]) & set(_TEST_FOLDERS)} or folders


def detect(top: Path) -> Detected:
    """Reads names and text only: nothing of the repository is imported or run."""
    files, old_ci = _own_files(top), OldCI(top)
    lists = (file for file in files if file.suffix == ".py" and "skip" in file.name)
    branch = _ask(top, "symbolic-ref", "--short", "refs/remotes/origin/HEAD").removeprefix("origin/")
    local = _ask(top, "branch", "--list", "--format=%(refname:short)", "main", "master").split()
    owner = re.search(r"[/:]([\w.-]+)/[\w.-]+/?$", _ask(top, "remote", "get-url", "origin"), re.ASCII)
    wanted = [f"{folder}requirements{kind}.txt" for folder in ("", "test/", "tests/") for kind in ("", "-dev", "-test")]
    branch = branch or next(iter(local), "") or _ask(top, "branch", "--show-current") or "main"
    remote = _ask(top, "branch", "--remotes", "--format=%(refname:lstrip=3)").split()
    readme = text_at(top / "README.md")
    versions = set(_INSTALLS_TORCH.findall(readme))
    return Detected(
        tests=[_test_file(top, file) for file in files if _TEST_FILE.fullmatch(file.name)],
        skip_lists=[file for file in lists if re.search(r"(?m)^skip_dict\b[^=\n]*= *\{", text_at(top / file))],
        branch=branch,
        other_branches=[name for name in remote if name != branch],
        owner=owner[1] if owner else "",
        upstream=next((name for name in ("pytorch", "third_party/pytorch") if (top / name).is_dir()), ""),
        nested_at=_nested_at(top, old_ci.text + readme),
        requirements=[name for name in wanted if (top / name).is_file()],
        pins_torch=any(re.search(r"(?mi)^torch *[=<>~@]", text_at(top / name)) for name in wanted),
        readme_torch=versions.pop() if len(versions) == 1 else "",
        packaged=(top / "setup.py").is_file() or "[project]" in text_at(top / "pyproject.toml"),
        native=any(file.suffix in _NATIVE for file in files),
        submodules=(top / ".gitmodules").is_file(),
        old_ci=old_ci,
    )


def _test_file(top: Path, path: PurePosixPath) -> TestFile:
    text = text_at(top / path)
    uses_torch = bool(re.search(r"(?m)^\s*(?:import|from) torch", text))
    devices, libraries = frozenset(_DEVICE.findall(f"{path} {text}")), frozenset(_LIBRARY.findall(text))
    return TestFile(path, uses_torch, bool(_BY_DTYPE.search(text)), devices, libraries)


def _nested_at(top: Path, text: str) -> str:
    """The folder below upstream's `third_party` under which the repository's scripts name its own folders."""
    named = re.findall(r"pytorch/(third_party/\w[\w.-]*)/(\w[\w-]*/\w[\w-]*)", text.replace("\\", "/"), re.ASCII)
    places = Counter(place for place, inner in named if (top / inner).is_dir())
    return places.most_common(1)[0][0] if places else ""


def _ask(repo: Path, *args: str) -> str:
    try:
        return git.git(repo, *args).decode(errors="replace").strip()
    except git.GitError:
        return ""


def _own_files(top: Path) -> list[PurePosixPath]:
    def is_own(folder: Path) -> bool:
        apart = any(os.path.lexists(folder / mark) for mark in (".git", "pyvenv.cfg", "conda-meta"))
        return not (apart or folder.name.startswith(".") or folder.name in _FOREIGN)

    found = []
    for folder, inner, names in os.walk(top):
        inner[:] = [name for name in inner if is_own(Path(folder, name))]
        found += [PurePosixPath(*Path(folder).relative_to(top).parts, name) for name in names]
    return sorted(found)

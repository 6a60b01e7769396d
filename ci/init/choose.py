"""Decides the platforms, suites, skip lists and switches of a first configuration, and notes what it guessed."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from ci.errors import InputError
from ci.init.detect import FILE_LIST, Detected
from ci.text.words import count, some

LARGE_SUITE = 100  # files, from which a suite is cut into shards; one that is split by dtype counts five times

_NAME = re.compile(r"\w[\w.+-]{0,59}", re.ASCII)
_NO_FP64 = {"arc", "alchemist", "dg2", "flex", "a310", "a380", "a580", "a750", "a770"}  # Intel's Xe-HPG
_LATER_ARC = re.compile(r"bmg|battlemage|b\d{2,3}|lnl|mtl|arl|ptl")  # also sold as Arc, and with fp64
_GENERAL = {"skip", "skips", "list", "dict", "common", "disable", "all", "ut", "test", "tests"}


@dataclass(frozen=True, kw_only=True)
class InitOptions:
    """The options of `ci init`. What is empty is detected."""

    config: Path
    uses: str = ""
    platforms: Sequence[str] = ()
    suites: Sequence[str] = ()
    device: str = ""
    shadow: bool = False
    force: bool = False


@dataclass
class Notes:
    """What `ci init` says at its end."""

    found: list[str] = field(default_factory=list)
    guessed: list[str] = field(default_factory=list)
    to_do: list[str] = field(default_factory=list)


class NewPlatform(NamedTuple):
    """A platform to write."""

    name: str
    labels: list[str]
    os: str
    device: str
    lacks: list[str]
    words: set[str]  # of its name, labels and system, by which skip lists and labels name it


class NewSuite(NamedTuple):
    """A suite to write. `root` is relative to the configuration, and `folder` to the repository."""

    name: str
    folder: PurePosixPath
    root: str
    paths: list[str]
    large: bool
    by_dtype: bool
    env: dict[str, str]
    aliases: list[str]  # the old CI's other names for it


class NewSkipList(NamedTuple):
    """A skip list. `platforms` is empty for all, and None where its name fits none."""

    path: str
    file: str
    platforms: list[str] | None
    lists_files: bool


def choose_platforms(given: InitOptions, found: Detected, notes: Notes) -> list[NewPlatform]:
    """The platforms that were named, or else GitHub's own CPU runner."""
    platforms = []
    for name, written in _pairs("--platform", given.platforms, "NAME=LABEL[,LABEL]").items():
        if not (labels := list(filter(None, map(str.strip, written.split(","))))):
            raise InputError("--platform", f"give `{name}` at least one runner label")
        words = _words(f"{name} {written}")
        system = "windows" if "win" in words else "linux"
        device = "cpu" if "cpu" in words else given.device or found.device or "xpu"
        lacks = ["fp64"] * (device == "xpu" and bool(words & _NO_FP64) and not any(map(_LATER_ARC.fullmatch, words)))
        platforms.append(NewPlatform(name, labels, system, device, lacks, words | {system}))
        lacking = ", and lacks fp64 as Arc's A series does" * bool(lacks)
        notes.guessed.append(f"{name} runs {system.title()}, has the device {device}{lacking}")
    if given.device and not platforms:
        raise InputError("--device", "name the runners that have it with --platform NAME=LABEL")
    return platforms or [NewPlatform("cpu", ["ubuntu-latest"], "linux", "cpu", [], {"cpu", "linux"})]


def choose_suites(
    top: Path, given: InitOptions, found: Detected, config: PurePosixPath, notes: Notes
) -> list[NewSuite]:
    """The suites that were named, or else the folders of tests that need a device, under the old CI's names."""
    named = {}
    for name, written in _pairs("--suite", given.suites, "NAME=FOLDER").items():
        named[name] = inside(top, Path(written.replace("\\", "/")), "--suite")
        if not (top / named[name]).is_dir():
            raise InputError("--suite", f"`{written}` is not a folder")
    guessed = {} if named else found.device_folders() or {PurePosixPath("tests"): []}
    for folder in guessed:
        named[_free_name([*found.old_ci.suite_steps(folder), folder.name, str(folder)], list(named))] = folder
    suites = []
    for name, folder in named.items():
        files = guessed.get(folder) or [file for file in found.tests if file.path.is_relative_to(folder)]
        root, paths = folder, [file.path.name for file in files] if guessed and not folder.parts else ["."]
        in_place = not (found.native or found.nested_at or any(file.parent == folder for file in found.skip_lists))
        if len(folder.parts) == 1 and in_place:
            root, paths = PurePosixPath(), [folder.name]
        steps, by_dtype = found.old_ci.suite_steps(folder), sum(file.by_dtype for file in files) * 4 >= len(files) > 0
        env, aliases = next(iter(steps.values()), {}), [each for each in steps if each not in named]
        env = env if root.parts else {"PYTHONPATH": "."} | env  # so that the tests find the project's code
        large = len(files) * (5 if by_dtype else 1) >= LARGE_SUITE
        suites.append(NewSuite(name, root, relative(config, root), paths, large, by_dtype, env, aliases))
        notes.found += [f"the suite {name} in {folder}: {count(len(files), 'file')}{', split by dtype' * by_dtype}"]
    if guessed and (left := [str(folder) for folder in found.test_folders() if folder not in guessed]):
        notes.guessed.append(f"{some(left)}: no suite, as its tests use no torch or lie outside the test folder")
    if not found.tests and not given.suites:
        notes.to_do.append(f"found no test files; name their folder under `suites` in {config}")
    return suites


def choose_skip_lists(
    found: Detected, platforms: Sequence[NewPlatform], suites: Sequence[NewSuite], config: PurePosixPath, notes: Notes
) -> list[NewSkipList]:
    """The lists in the suites' folders. `skip_list_win_arc.py` is for the platforms that have both of those words."""
    lists = [
        NewSkipList(str(file), relative(config, file), named_by(file.stem, platforms), file.name == FILE_LIST)
        for file in found.skip_lists
        if file.parent in [suite.folder for suite in suites]
    ]
    if general := [each.path for each in lists if each.platforms == []]:
        notes.found.append(f"skip lists for every platform: {', '.join(general)}")
    for platform in platforms:
        if own := [each.path for each in lists if platform.name in (each.platforms or ())]:
            notes.guessed.append(f"by their names, these skip lists are for {platform.name}: {', '.join(own)}")
    if unused := [each for each in lists if each.platforms is None]:
        names = ", ".join(dict.fromkeys(PurePosixPath(each.path).name for each in unused))
        notes.to_do.append(f"no platform fits {names}; they are comments in {config}, to turn on if one does")
    return lists


def named_by(name: str, platforms: Sequence[NewPlatform]) -> list[str] | None:
    """The platforms that have each telling word of a file's or label's name. Empty means all, and None means none."""
    if not (words := _words(name) - _GENERAL):
        return []
    return [platform.name for platform in platforms if words <= platform.words] or None


def choose_issue_labels(found: Detected, platforms: Sequence[NewPlatform], notes: Notes) -> dict[str, list[str]]:
    """The labels of issues that list known failures, each with its platforms."""
    labels = found.old_ci.skip_labels()
    scopes = {label: named_by(re.sub(r"^[^_]*", "", label), platforms) for label in labels}
    general = [label for label in labels if not any(label.startswith(f"{other}_") for other in labels)]
    # A variant with no telling word is more likely the name of a suite or a variable than a label.
    chosen = {
        label: [] if label in general else scope or [] for label, scope in scopes.items() if scope or label in general
    }
    notes.found += [f"known failures in the issues labelled {', '.join(chosen)}"] * bool(chosen)
    return chosen


def choose_off_labels(found: Detected, platforms: Sequence[NewPlatform], notes: Notes) -> dict[str, list[str]]:
    """The labels that turn tests off, each with its platforms."""
    scopes = {label: named_by(label, platforms) for label in found.old_ci.off_labels()}
    chosen = {label: scope for label, scope in scopes.items() if scope is not None}
    notes.guessed += [f"the labels {', '.join(chosen)} turn tests off"] * bool(chosen)
    return chosen


def choose_release_branches(found: Detected, notes: Notes) -> list[str]:
    """The patterns that start the old workflows, or else the usual one and those that the remote's branches show."""
    if patterns := found.old_ci.release_branches():
        notes.found.append(f"the release branches {', '.join(patterns)}")
        return patterns
    starts = (re.match(r"(?:(?:release|stable)[/_-]|[vr](?=\d+\.\d))", name) for name in found.other_branches)
    seen = {start[0] + {"/": "**", "v": "[0-9]*", "r": "[0-9]*"}.get(start[0][-1], "*") for start in starts if start}
    patterns = sorted(seen | {"release/**"})
    notes.guessed.append(f"the release branches are {', '.join(patterns)}")
    return patterns


def inside(top: Path, path: Path, option: str) -> PurePosixPath:
    """`path` from the top of the repository, or an error about `option`."""
    whole = (top / path).resolve()
    if not whole.is_relative_to(top):
        raise InputError(option, f"`{path}` is outside the repository")
    if "${{" in str(path):
        raise InputError(option, "a workflow would take `${{` for an expression")
    return PurePosixPath(*whole.relative_to(top).parts)


def relative(config: PurePosixPath, path: PurePosixPath) -> str:
    """A path from the top of the repository, as the configuration writes it."""
    return Path(os.path.relpath(path, config.parent)).as_posix()


def _words(text: str) -> set[str]:
    return {re.sub(r"^win(dows)?\d*$", "win", word) for word in re.findall(r"[a-z\d]+", text.lower())}


def _free_name(wanted: Sequence[str], taken: Sequence[str]) -> str:
    cleaned = (re.sub(r"\W+", "-", text, flags=re.ASCII).strip("-")[-50:].lstrip("-") for text in wanted)
    names = [*filter(None, cleaned), "tests", *(f"tests-{n}" for n in range(2, len(taken) + 3))]
    return next(name for name in names if name.lower() not in map(str.lower, taken))


def _pairs(option: str, given: Sequence[str], form: str) -> dict[str, str]:
    pairs: dict[str, str] = {}
    for written in given:
        name, _, value = (part.strip() for part in written.partition("="))
        if not value or not _NAME.fullmatch(name):
            raise InputError(option, f"write {form}, with up to 60 of letters, digits and `_.+-` as NAME: `{written}`")
        if name.lower() in map(str.lower, pairs):
            raise InputError(option, f"`{name}` is given twice")
        pairs[name] = value
    return pairs

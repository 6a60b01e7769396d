"""Writes a first configuration, the set-up action and the caller workflows into a repository."""

import os
import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import jinja2
import yaml

from ci.errors import InputError
from ci.formats.versioned import write_atomically
from ci.init.detect import FILE_LIST, Detected, detect, own_source

SETUP_ACTION = ".github/actions/xpu-ci-setup/action.yml"
LARGE_SUITE = 20  # files, from which a suite is cut into shards

_NAME = re.compile(r"\w[\w.+-]{0,59}", re.ASCII)
_USES = re.compile(r"([\w.-]+/[\w.-]+)(?:@(\w[\w./-]*))?", re.ASCII)
_UNKNOWN_REPOSITORY, _UNKNOWN_REF = "OWNER/xpu-ci", "COMMIT"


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


class _Platform(NamedTuple):
    name: str
    labels: list[str]
    os: str
    device: str


class _Suite(NamedTuple):
    name: str
    root: str
    paths: list[str]
    large: bool


class _SkipList(NamedTuple):
    file: str
    general: bool  # as opposed to the list of one platform
    lists_files: bool


def init(top: Path, given: InitOptions) -> Iterator[str]:
    """Writes the files that are missing, and yields a line about each and about what is left to do."""
    config = _inside(top, given.config, "--config")
    found = detect(top)
    repository, ref = _source(given.uses)
    platforms = _platforms(given, found)
    suites = _suites(top, given, found, config)
    values = {
        "repository": repository,
        "ref": ref,
        "config": str(config),
        "shadow": given.shadow,
        "branch": found.branch,
        "platforms": platforms,
        "windows": [platform.name for platform in platforms if platform.os == "windows"],
        "other_labels": [label for label in found.labels if not any(label in each.labels for each in platforms)],
        "suites": suites,
        "skip_lists": _skip_lists(found, suites, config),
        "upstream": found.upstream and _from(config, found.upstream),
        "requirements": found.requirements,
    }
    templates = _templates()
    for name, template in (
        (str(config), "ci.yaml"),
        (SETUP_ACTION, "action.yml"),
        (".github/workflows/xpu-ci.yml", "xpu-ci.yml"),
        (".github/workflows/xpu-ci-report.yml", "xpu-ci-report.yml"),
    ):
        yield _write(top, name, templates.get_template(f"{template}.j2").render(values), given.force)
    if not found.tests and not given.suites:
        yield f"warning: found no test files; name their folder under `suites` in {config}"
    yield from _source_warnings(repository, ref, found.owner, hosted=not given.platforms)
    yield f"next: make {SETUP_ACTION} install your torch, see `ci matrix render --format table`, and merge the files"


def _source(uses: str) -> tuple[str, str]:
    repository, ref = own_source()
    if uses:
        if not (given := _USES.fullmatch(uses.strip())):
            raise InputError("--uses", f"write OWNER/REPOSITORY or OWNER/REPOSITORY@COMMIT, not `{uses}`")
        repository, ref = given[1], given[2] or ref
    return repository or _UNKNOWN_REPOSITORY, ref or _UNKNOWN_REF


def _source_warnings(repository: str, ref: str, owner: str, *, hosted: bool) -> Iterator[str]:
    if repository == _UNKNOWN_REPOSITORY or ref == _UNKNOWN_REF:
        yield f"warning: the workflows call {repository}@{ref}; put the real names there, or give them with --uses"
    elif not hosted and owner and repository.partition("/")[0].lower() != owner.lower():
        yield (
            f"warning: GitHub lends your own runners only to workflows of your organisation or enterprise; "
            f"unless {repository} is one, fork it and give --uses {owner}/{repository.partition('/')[2]}"
        )


def _platforms(given: InitOptions, found: Detected) -> list[_Platform]:
    platforms = []
    for name, written in _pairs("--platform", given.platforms, "NAME=LABEL[,LABEL]").items():
        if not (labels := list(filter(None, map(str.strip, written.split(","))))):
            raise InputError("--platform", f"give `{name}` at least one runner label")
        words = re.split(r"[^a-z]+", f"{name} {written}".lower())
        system = "windows" if {"win", "windows"} & set(words) else "linux"
        device = "cpu" if "cpu" in words else given.device or found.device
        platforms.append(_Platform(name, labels, system, device))
    if given.device and not platforms:
        raise InputError("--device", "name the runners that have it with --platform NAME=LABEL")
    return platforms or [_Platform("cpu", ["ubuntu-latest"], "linux", "cpu")]


def _suites(top: Path, given: InitOptions, found: Detected, config: PurePosixPath) -> list[_Suite]:
    named = {}
    for name, written in _pairs("--suite", given.suites, "NAME=FOLDER").items():
        named[name] = _inside(top, Path(written.replace("\\", "/")), "--suite")
        if not (top / named[name]).is_dir():
            raise InputError("--suite", f"`{written}` is not a folder")
    guessed = {} if named else found.test_folders() or {PurePosixPath("tests"): []}
    for folder in guessed:
        named[_free_name(folder, list(named))] = folder
    suites = []
    for name, folder in named.items():
        root, paths = folder, [file.name for file in guessed[folder]] if guessed and not folder.parts else ["."]
        if len(folder.parts) == 1 and not any(file.parent == folder for file in found.skip_lists):
            root, paths = PurePosixPath(), [folder.name]  # as `python -m pytest tests`, which finds the project's code
        large = sum(file.is_relative_to(folder) for file in found.tests) >= LARGE_SUITE
        suites.append(_Suite(name, _from(config, str(root)), paths, large))
    return suites


def _skip_lists(found: Detected, suites: Sequence[_Suite], config: PurePosixPath) -> list[_SkipList]:
    return [
        _SkipList(_from(config, str(file)), file.name in (FILE_LIST, "skip_list.py"), file.name == FILE_LIST)
        for file in found.skip_lists
        if _from(config, str(file.parent)) in [suite.root for suite in suites]
    ]


def _free_name(folder: PurePosixPath, taken: Sequence[str]) -> str:
    wanted = [
        re.sub(r"\W+", "-", text, flags=re.ASCII).strip("-")[-50:].lstrip("-") for text in (folder.name, str(folder))
    ]
    names = [*filter(None, wanted), "tests", *(f"tests-{n}" for n in range(2, len(taken) + 3))]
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


def _inside(top: Path, path: Path, option: str) -> PurePosixPath:
    whole = (top / path).resolve()
    if not whole.is_relative_to(top):
        raise InputError(option, f"`{path}` is outside the repository")
    if "${{" in str(path):
        raise InputError(option, "a workflow would take `${{` for an expression")
    return PurePosixPath(*whole.relative_to(top).parts)


def _from(config: PurePosixPath, path: str) -> str:
    return Path(os.path.relpath(path, config.parent)).as_posix()


def _write(top: Path, name: str, text: str, force: bool) -> str:
    path = top / name
    existed = os.path.lexists(path)
    if path.is_file() and path.read_bytes().replace(b"\r\n", b"\n") == text.encode():
        return f"kept {name}, which is up to date"
    if existed and not force:
        return f"kept {name} as it is; --force replaces it"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text.encode())
    return f"{'replaced' if existed else 'wrote'} {name}"


def _templates() -> jinja2.Environment:
    """Workflows are full of braces, so these templates use square brackets."""
    environment = jinja2.Environment(
        *("[%", "%]", "[[", "]]"),
        loader=jinja2.PackageLoader("ci.init"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters["yaml"] = _yaml
    return environment


def _yaml(value: str | list[str]) -> str:
    """On one line, and in quotes only where YAML would otherwise read something else."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    style = None if value.isprintable() else '"'
    return yaml.safe_dump([value], default_flow_style=True, default_style=style, width=sys.maxsize)[1:-2]

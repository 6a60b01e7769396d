"""Writes a first configuration, the actions and the workflows into a repository, and updates the workflows' copies."""

import contextlib
import json
import os
import re
import sys
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

import jinja2
import yaml

from ci.errors import InputError
from ci.formats.versioned import write_atomically
from ci.git import commands as git
from ci.init import choose, models, pin
from ci.init.choose import InitOptions, NewPlatform, Notes
from ci.init.detect import Detected, detect
from ci.init.old_ci import BuildScript

SETUP_ACTION = ".github/actions/xpu-ci-setup/action.yml"
BUILD_ACTION = ".github/actions/xpu-ci-build/action.yml"
CALLER = ".github/workflows/xpu-ci.yml"
MAX_STEP_MINUTES = 360  # GitHub's limit

_USES = re.compile(r"([\w.-]+/[\w.-]+)(?:@(\w[\w./-]*))?", re.ASCII)


def init(top: Path, given: InitOptions) -> Iterator[str]:
    """Writes the files that are missing. Yields a line about each, and then what it found, guessed and left."""
    config, found, notes = choose.inside(top, given.config, "--config"), detect(top), Notes()
    platforms = choose.choose_platforms(given, found, notes)
    calls, copies = _remote_calls(given, found, notes) if given.uses else _local_calls(notes)
    values = _configuration(top, given, found, platforms, config, notes)
    values |= _actions(found, platforms, values["models"], notes)
    values |= {"calls": calls, "branches": [found.branch, *choose.choose_release_branches(found, notes)]}
    templates = {str(config): "ci.yaml", SETUP_ACTION: "setup.yml", BUILD_ACTION: "build.yml", CALLER: "xpu-ci.yml"}
    templates[".github/workflows/xpu-ci-report.yml"] = "xpu-ci-report.yml"
    if not values["built"] or (os.path.lexists(top / SETUP_ACTION) and not given.force and not _downloads(top)):
        del templates[BUILD_ACTION]  # nothing would install its wheels
    environment = _environment()
    files = {name: environment.get_template(f"{each}.j2").render(values).encode() for name, each in templates.items()}
    for name, data in (files | copies).items():
        yield _write(top, name, data, replace=given.force)
    notes.to_do += [f"{name} is not valid YAML, so nothing was taken from it" for name in found.old_ci.unread]
    notes.to_do += [f"git ignores {name}, so add it with --force" for name in _ignored(top, [*files, *copies])]
    notes.to_do.append("look at the jobs with `ci matrix render --format table`, and merge these files")
    after = "when `ci github shadow` satisfies you, set `shadow: false` and " if given.shadow else ""
    notes.to_do.append(f"{after}require the status xpu-ci/verdict in branch protection")
    for heading, lines in ("Found:", notes.found), ("Guessed:", notes.guessed), ("Left to do:", notes.to_do):
        yield from ["", heading, *(f"  - {line}" for line in lines)] * bool(lines)


def update(top: Path) -> Iterator[str]:
    """Replaces the copies of the reusable workflows with this version's, and touches no file that is the user's."""
    if not any(top.glob(f".github/workflows/{pin.PREFIX}*.yml")):
        raise InputError(top / ".github/workflows", "it holds no copies to update; `ci init` writes them")
    package, files = pin.pinned_files()
    for name, data in files.items():
        yield _write(top, name, data, replace=True)
    for path in top.glob(f"{pin.WHEEL_FOLDER}/xpu_ci-*.whl"):
        if (name := path.relative_to(top).as_posix()) not in files:
            path.unlink()
            yield f"removed {name}"
    yield f"the workflows install {package}"


def _local_calls(notes: Notes) -> tuple[str, dict[str, bytes]]:
    package, copies = pin.pinned_files()
    notes.found.append(f"this xpu-ci, which the workflows install from {package}; `ci init --update` moves that on")
    return f"./.github/workflows/{pin.PREFIX}%s.yml{pin.LOCAL_CALL}", copies


def _remote_calls(given: InitOptions, found: Detected, notes: Notes) -> tuple[str, dict[str, bytes]]:
    if not (named := _USES.fullmatch(given.uses.strip())):
        raise InputError("--uses", f"write OWNER/REPOSITORY or OWNER/REPOSITORY@COMMIT, not `{given.uses}`")
    if not (commit := named[2] or pin.own_commit()):
        raise InputError("--uses", f"this xpu-ci does not know its commit, so write {named[1]}@COMMIT")
    if given.platforms and found.owner and named[1].partition("/")[0].lower() != found.owner.lower():
        notes.to_do.append(
            "GitHub lends your runners only to workflows of your organisation or enterprise; "
            f"unless {named[1]} is one, leave out --uses"
        )
    return f"{named[1]}/.github/workflows/%s.yml@{commit}", {}


def _configuration(
    top: Path, given: InitOptions, found: Detected, platforms: list[NewPlatform], config: PurePosixPath, notes: Notes
) -> dict[str, Any]:
    suites = choose.choose_suites(top, given, found, config, notes)
    lists = choose.choose_skip_lists(found, platforms, suites, config, notes)
    docs = ["**.md", "**.rst", *(f"{name}/" for name in ("docs", "doc") if (top / name).is_dir())]
    docs += [path.name for path in sorted(top.glob("LICENSE*")) if path.is_file() and path.suffix != ".md"]
    notes.guessed.append(f"a change to only {', '.join(docs)} needs no tests")
    foreign = {
        platform.name: others + docs
        for platform in platforms
        if (others := [each.path for each in lists if each.platforms and platform.name not in each.platforms])
    }
    above = "/".join([".."] * (len(config.parent.parts) + len(PurePosixPath(found.nested_at).parts)))
    taken = {label for platform in platforms for label in platform.labels}
    upstream = above if found.nested_at else found.upstream and choose.relative(config, PurePosixPath(found.upstream))
    benchmarks = [] if given.suites else models.choose_models(found.old_ci, platforms, upstream, notes)
    return {
        "config": str(config),
        "shadow": given.shadow,
        "platforms": platforms,
        "other_labels": [label for label in found.old_ci.runner_labels() if label not in taken],
        "suites": suites,
        "skip_lists": lists,
        "foreign_lists": foreign,
        "issue_labels": choose.choose_issue_labels(found, platforms, notes),
        "off_labels": choose.choose_off_labels(found, platforms, notes),
        "docs": docs,
        "upstream": upstream,
        "models": benchmarks,
        "model_packages": models.packages_of(benchmarks),
        "models_label": "disable_e2e"
        * ("disable_e2e" in found.old_ci.text and any(each.is_ready for each in benchmarks)),
    }


def _actions(
    found: Detected, platforms: Sequence[NewPlatform], benchmarks: Sequence[models.ModelSuite], notes: Notes
) -> dict[str, Any]:
    """What the build and set-up actions do, and what the caller tells the workflow about the build."""
    scripts = {platform.os: found.old_ci.build_script(platform.os) for platform in platforms}
    known = {system: script for system, script in scripts.items() if script}
    built = bool(known) or (found.native and bool(found.packaged or found.nested_at))
    python = next((each.python for each in known.values() if re.fullmatch(r"3\.\d\d", each.python)), "")
    (notes.found if python else notes.guessed).append(f"Python {python or '3.11'}, which uv installs on the runners")
    if found.nested_at:
        notes.found.append(f"this repository is built and tested inside PyTorch's checkout, at {found.nested_at}")
    own_name = PurePosixPath(found.nested_at).name
    for system, script in scripts.items() if built else ():
        _note_build(system.title(), script, notes)
        if script and script.clones and own_name and not {"pytorch", own_name} <= set(script.sources):
            notes.to_do.append(f"{script.path} clones the sources itself; in {BUILD_ACTION}, give it those in pytorch/")
    uses_torch = any(file.uses_torch for file in found.tests)
    beside = any(each.builds_beside for each in known.values())
    torch = "torch"
    if uses_torch and not (built and (found.nested_at or beside)) and not found.pins_torch:
        torch += f"=={found.readme_torch}" * bool(found.readme_torch)
        which = f"torch {found.readme_torch}, which the README installs" if found.readme_torch else "the newest torch"
        places = f"{SETUP_ACTION}{f' and {BUILD_ACTION}' * built}"
        notes.guessed.append(f"the tests run on the index's release of {which}; to test another, edit {places}")
    index = ["--extra-index-url", "https://download.pytorch.org/whl/xpu"] * (platforms[0].device == "xpu" and not built)
    imported = {name for files in found.device_folders().values() for file in files for name in file.libraries}
    libraries = sorted(imported | {"torchvision" for each in benchmarks if each.script != "huggingface"})
    if libraries and built and found.nested_at:
        notes.found.append(f"tests that import {' and '.join(libraries)}, which the build adds at PyTorch's pin")
    elif libraries and built:
        notes.to_do.append(f"tests import {' and '.join(libraries)}; install what fits your torch in {SETUP_ACTION}")
    requirements = ["pytest", *[torch, *libraries * (not built), "numpy", "expecttest", *index] * uses_torch]
    requirements += [word for name in found.requirements for word in ("-r", name)]
    minutes = min(max((each.minutes for each in known.values()), default=0), MAX_STEP_MINUTES)
    return {
        "built": built,
        "scripts": scripts,
        "libraries": libraries,
        "beside": beside,
        "own_name": own_name,
        "python": python or "3.11",
        "nested_at": found.nested_at,
        "device": platforms[0].device,
        "submodules": found.submodules,
        "requirements": requirements + ["."] * (found.packaged and not built),
        "build_runners": {system: each.runs_on for system, each in known.items() if each.runs_on},
        "containers": {f"build-{system}": each.container for system, each in known.items() if each.container}
        | _test_containers(found, platforms, notes),
        "minutes": minutes if minutes > 240 else 0,
    }


def _test_containers(found: Detected, platforms: Sequence[NewPlatform], notes: Notes) -> dict[str, Any]:
    """A team that tests in a container keeps the device's libraries there, and its runners may not have them."""
    wanting = [each for each in platforms if each.os == "linux" and each.device != "cpu"]
    if not wanting or not (container := found.old_ci.device_container()):
        return {}
    if wanting[0].device == "xpu" and "ZE_AFFINITY_MASK" not in container["options"]:
        container["options"] += " -e ZE_AFFINITY_MASK"  # else the job takes the cards of other runners too
    names = [each.name for each in wanting]
    notes.guessed.append(f"the tests of {', '.join(names)} run in {container['image']}, with `{container['options']}`")
    return dict.fromkeys(names, container)


def _note_build(system: str, script: BuildScript | None, notes: Notes) -> None:
    if script is None:
        notes.guessed.append(f"`pip wheel` builds it on {system}, as no build script was found; see {BUILD_ACTION}")
    elif not script.workflow:
        notes.guessed.append(f"{script.path} builds it on {system}, on a test runner that has the toolkit")
    else:
        place = f", on the runner {', '.join(script.runs_on)}" * bool(script.runs_on)
        place += f", in {script.container}" * bool(script.container)
        notes.found.append(f"the {system} build in {script.workflow}: {script.path or f'“{script.step}”'}{place}")
        if script.other_steps:
            steps = ", ".join(f"“{name}”" for name in script.other_steps)
            notes.to_do.append(
                f"{script.workflow} also has {steps}; add to {BUILD_ACTION} what your tests need of that"
            )


def _downloads(top: Path) -> bool:
    return b"wheels-${{ env.XPU_CI_BUILD }}" in (top / SETUP_ACTION).read_bytes()


def _ignored(top: Path, names: Sequence[str]) -> list[str]:
    with contextlib.suppress(git.GitError):  # which is also how git says that none is
        return os.fsdecode(git.git(top, "check-ignore", "--", *names)).splitlines()
    return []


def _write(top: Path, name: str, data: bytes, *, replace: bool) -> str:
    path = top / name
    existed = os.path.lexists(path)
    if path.is_file() and data in (path.read_bytes(), path.read_bytes().replace(b"\r\n", b"\n")):
        return f"kept {name}, which is up to date"
    if existed and not replace:
        return (
            f"kept {name} as it is; {'--update' if 'xpu-ci/' in name or pin.PREFIX in name else '--force'} replaces it"
        )
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, data)
    return f"{'replaced' if existed else 'wrote'} {name}"


def _environment() -> jinja2.Environment:
    """Workflows are full of braces, so these templates use square brackets."""
    environment = jinja2.Environment(
        *("[%", "%]", "[[", "]]"),
        loader=jinja2.PackageLoader("ci.init"),
        trim_blocks=True,
        keep_trailing_newline=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {"yaml": _yaml, "json": json.dumps}
    return environment


def _yaml(value: str | list[str] | Mapping[str, Any]) -> str:
    """On one line, and in quotes only where YAML would otherwise read something else."""
    if isinstance(value, list):
        return f"[{', '.join(map(_yaml, value))}]"
    if isinstance(value, Mapping):
        return f"{{{', '.join(f'{_yaml(key)}: {_yaml(each)}' for key, each in value.items())}}}"
    style = None if value.isprintable() else '"'
    return yaml.safe_dump([value], default_flow_style=True, default_style=style, width=sys.maxsize)[1:-2]

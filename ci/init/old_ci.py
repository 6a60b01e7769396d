"""Reads the workflows that a repository already has: how they build, what they call their suites, their labels."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import yaml

from ci.errors import InputError
from ci.formats.document import read_text

_USUAL_SCRIPTS = ("build.sh", "ci/build.sh", "scripts/build.sh", ".ci/build.sh")
_SCRIPT = re.compile(r"[\w./-]*build[\w-]*\.(?:sh|py|bat)\b")
_INPUT = re.compile(r"\$\{\{\s*inputs\.([\w-]+)\s*\}\}")
_EXPORT = re.compile(r"""(?m)^(?:export|set) (\w+)=["']?([\w.,:+/-]*)["']?[ \t]*$""")
_LOADS = re.compile(r"""(?i)(?:source /|call "?[a-z]:\\|(?:call )?conda (?:create|activate|install) ).*""")
_SOURCED = re.compile(r"source .*?([\w./-]+\.sh)")
_BUILDS = re.compile(r"(?m)^(?:\w+=\S* )*python3? (?:setup\.py bdist_wheel|-m build\b)[\w =-]*?(?= *(?:\d?>|\||$))")
_CLONED_FROM = re.compile(r"""\$\{(\w+)_REPO:-["']?\S*/([\w.-]+?)(?:\.git)?["']?\}""")
_HOSTED = re.compile(r"(?:ubuntu|windows|macos)-(?:latest|slim|\d).*")


class _OldStep(NamedTuple):
    file: str
    workflow: dict[str, Any]
    job: dict[str, Any]  # for a composite action, its `runs`
    name: str
    shell: str
    run: str  # without comments, and with forward slashes


@dataclass(frozen=True, kw_only=True)
class BuildScript:
    """A script of the repository, or a step of a workflow, that builds wheels, and what the workflow gives it."""

    path: str = ""
    step: str = ""  # the name of a step that builds with no script
    commands: list[str] = field(default_factory=list)  # that step's, up to the build
    arguments: str = ""
    wants_workspace: bool = False  # it finds its sources below $WORKSPACE
    builds_beside: bool = False  # it builds a PyTorch of its own, beside the checkout
    clones: bool = False  # it deletes PyTorch's checkout, and gets the sources anew
    sources: dict[str, str] = field(default_factory=dict)  # for a repository's name, the X of its X_REPO and X_COMMIT
    checkout: str = ""  # the folder below $WORKSPACE in which it expects the repository
    python: str = ""
    workflow: str = ""
    runs_on: list[str] = field(default_factory=list)
    container: str = ""
    minutes: int = 0
    env: dict[str, str] = field(default_factory=dict)
    before: list[str] = field(default_factory=list)  # the lines that load a compiler or an environment
    other_steps: list[str] = field(default_factory=list)  # of the same job, that prepare or build something else


class OldCI:
    """Reads text only: nothing of the repository is run. `unread` names the workflows that are not YAML."""

    def __init__(self, top: Path) -> None:
        self._top = top
        paths = [path for path in sorted(top.glob(".github/**/*")) if "xpu-ci" not in str(path.relative_to(top))]
        texts = {path.relative_to(top).as_posix(): text_at(path) for path in paths}
        self.text = "\n".join(texts.values())
        self._templates = [text for name, text in texts.items() if "ISSUE_TEMPLATE" in name]
        self._files: dict[str, dict[str, Any]] = {}
        self.unread: list[str] = []
        for name in filter(re.compile(r"\.github/(workflows|actions)/.*\.ya?ml").fullmatch, texts):
            try:
                self._files[name] = _mapping(yaml.load(texts[name], yaml.BaseLoader))
            except (yaml.YAMLError, RecursionError):
                self.unread.append(name)
        self._steps = list(self._read_steps())

    def runner_labels(self) -> list[str]:
        """The labels of the team's own runners."""
        values = re.findall(r"(?m)^ *(?:runs-on|runner):[ \t]*([\w\[\]'\", .-]+?)\s*(?:#.*)?$", self.text, re.ASCII)
        labels = {label for value in values for label in re.findall(r"[\w.-]+", value)}
        return sorted(label for label in labels if not _HOSTED.fullmatch(label))

    def release_branches(self) -> list[str]:
        """The patterns for release branches that the workflows are started by."""
        events = (_mapping(each) for file in self._files.values() for each in _mapping(file.get("on")).values())
        names = {name for event in events for name in _strings(event.get("branches"))}
        return sorted(name for name in names if "*" in name and re.match(r"release|stable|[vr][\d*\[]", name))

    def skip_labels(self) -> list[str]:
        """The labels that issue templates with a `Cases:` block give, and the variants of them that scripts name."""
        lines = (re.search(r"(?m)^labels:(.*)", text) for text in self._templates if "Cases:" in text)
        labels = [label for line in lines if line for label in re.findall(r"\w[\w-]*", line[1])]
        return sorted({*labels, *(each for label in labels for each in re.findall(rf"\b{label}_\w+", self.text))})

    def off_labels(self) -> list[str]:
        """The words that look like labels which turn tests off."""
        return sorted(set(re.findall(r"\bdisable[_-][a-z]+\b", self.text)))

    def given_inputs(self) -> Iterator[tuple[str, list[str]]]:
        """For each job or step that calls another, its condition and the values that it gives."""
        jobs = [_mapping(job) for file in self._files.values() for job in _mapping(file.get("jobs")).values()]
        steps = [_mapping(step) for job in jobs if isinstance(job.get("steps"), list) for step in job["steps"]]
        for each in (*jobs, *steps):
            values = [value for given in _mapping(each.get("with")).values() for value in _strings(given)]
            yield _text(each, "if"), [value for value in values if "${{" not in value]

    def suite_steps(self, folder: PurePosixPath) -> dict[str, dict[str, str]]:
        """The steps that are named in one word and change into a test folder, each with the variables that it sets."""
        enters = re.compile(rf"(?m)^\s*cd (?:\S*/)?{re.escape(str(folder))}/?\s*$")
        named = (step for step in self._steps if re.fullmatch(r"[a-z]+(?:_[a-z\d]+)+", step.name))
        return {step.name: dict(_EXPORT.findall(step.run)) for step in named if enters.search(step.run)}

    def build_script(self, system: str) -> BuildScript | None:
        """What builds wheels on `system`: a script that a workflow calls, one with a usual name, or else a step."""
        steps = [step for step in self._steps if "runs-on" in step.job and _system(step) == system]
        for step in steps:
            paths = (path for written in _SCRIPT.findall(step.run) for path in _tails(written))
            if path := next(filter(self._builds_wheels, paths), ""):
                return self._as_called(self._of_script(path), step)
        if system == "linux" and (path := next(filter(self._builds_wheels, _USUAL_SCRIPTS), "")):
            return BuildScript(**self._of_script(path))
        for step in steps:
            if commands := self._build_commands(step):
                return self._as_called({"step": step.name or commands[-1], "commands": commands}, step)
        return None

    def device_container(self) -> dict[str, Any]:
        """Of the containers that jobs are given a device in, the one whose image they use most; empty if none."""
        found = []
        for step in {id(step.job): step for step in self._steps}.values():
            given, resolved = _mapping(step.job.get("container")), self._resolver(step)
            image, options = resolved(_text(given, "image")), " ".join(resolved(_text(given, "options")).split())
            if image and re.search(r"--(device|gpus)\b", options):
                volumes = list(filter(None, map(resolved, _strings(given.get("volumes")))))
                found.append({"image": image, "options": options} | ({"volumes": volumes} if volumes else {}))
        uses = Counter(each["image"] for each in found)
        return max(found, key=lambda each: uses[each["image"]], default={})

    def _builds_wheels(self, path: str) -> bool:
        return "wheel" in text_at(self._top / path)

    def _build_commands(self, step: _OldStep) -> list[str]:
        """The lines with which a step builds a wheel on the team's own runner; none if it builds what it has cloned."""
        resolved, text = self._resolver(step), _text(_raw(step), "run")
        hosted = any(_HOSTED.fullmatch(resolved(label)) for label in _strings(step.job["runs-on"]))
        other_shell = _system(step) == "windows" and step.shell != "cmd"
        if hosted or other_shell or not (build := _BUILDS.search(text)) or "git clone" in text[: build.end()]:
            return []
        return [line for line in resolved(text[: build.end()]).splitlines() if line and not line.startswith("cd ")]

    def _loading(self, line: str, step: _OldStep) -> str:
        """A line that loads a compiler or an environment, with its path or inputs filled in; else nothing."""
        named = _SOURCED.fullmatch(line)
        if own := named and next((path for path in _tails(named[1]) if (self._top / path).is_file()), ""):
            return f'source "$GITHUB_WORKSPACE/{own}"'
        return self._resolver(step)(line) if _LOADS.fullmatch(line) else ""

    def _of_script(self, path: str) -> dict[str, Any]:
        text = text_at(self._top / path)
        version = re.search(r"(?m)^PY\w*VERSION=[\"']?(3\.\d+)", text)
        return {
            "path": path,
            "arguments": " --wheel" * bool(re.search(r"(?m)^[\s\w|-]*--wheel\)", text)),
            "wants_workspace": bool(re.search(r"\bWORKSPACE\b", text)),
            "builds_beside": "../pytorch" in text,
            "clones": bool(re.search(r"""(?m)^rm -rf (?:\S*/)?pytorch["']?$""", text)) and "git clone" in text,
            "sources": {name: stem for stem, name in _CLONED_FROM.findall(text) if f"{{{stem}_COMMIT:-" in text},
            "python": version[1] if version else "",
        }

    def _as_called(self, script: dict[str, Any], call: _OldStep) -> BuildScript:
        inputs, resolved = self._inputs(call), self._resolver(call)
        raw = [_mapping(step) for step in call.job["steps"]]
        steps = [step for step in self._steps if step.job is call.job]
        earlier = raw[: raw.index(_raw(call)) + ("path" in script)]
        lines = (line.rstrip() for step in earlier if "if" not in step for line in _text(step, "run").splitlines())
        checkouts = (_mapping(step.get("with")) for step in earlier if "actions/checkout" in _text(step, "uses"))
        folders = (_text(given, "path") for given in checkouts if "repository" not in given)
        env = _mapping(call.workflow.get("env")) | _mapping(call.job.get("env")) | dict(_EXPORT.findall(call.run))
        container, minutes = call.job.get("container", ""), _text(call.job, "timeout-minutes")
        labels = [resolved(label) for label in _strings(call.job["runs-on"])]
        script["python"] = next((value for name, value in inputs.items() if "python" in name), script.get("python", ""))
        return BuildScript(
            **script,
            checkout=next(filter(re.compile(r"\w[\w.-]*", re.ASCII).fullmatch, folders), ""),
            workflow=call.file,
            runs_on=labels if all(labels) else [],
            container=resolved(container if isinstance(container, str) else _text(_mapping(container), "image")),
            minutes=int(minutes) if minutes.isdecimal() else 0,
            env={name: value for name in env if (value := resolved(_text(env, name)))},
            before=list(dict.fromkeys(filter(None, (self._loading(line, call) for line in lines)))),
            other_steps=[each.name for each in steps if each is not call and re.match("(?i)build|prepare", each.name)],
        )

    def _resolver(self, step: _OldStep) -> Callable[[str], str]:
        """Puts the inputs of the step's workflow into a text. One that has any other expression becomes empty."""
        inputs = self._inputs(step)

        def resolved(text: str) -> str:
            text = _INPUT.sub(lambda found: inputs.get(found[1], found[0]), text)
            return "" if "${{" in text else text

        return resolved

    def _inputs(self, step: _OldStep) -> dict[str, str]:
        """The default of each input of a reusable workflow, or else the first plain value that a caller gives."""
        jobs = (_mapping(job) for file in self._files.values() for job in _mapping(file.get("jobs")).values())
        given = [_mapping(job.get("with")) for job in jobs if job.get("uses") == f"./{step.file}"]
        declared = _mapping(_mapping(_mapping(step.workflow.get("on")).get("workflow_call")).get("inputs"))
        values = (
            (name, value)
            for name, about in declared.items()
            for value in (_text(_mapping(about), "default"), *(_text(each, name) for each in given))
        )
        return dict(reversed([(name, value) for name, value in values if value and "${{" not in value]))

    def _read_steps(self) -> Iterator[_OldStep]:
        for file, workflow in self._files.items():
            for job in map(_mapping, [*_mapping(workflow.get("jobs")).values(), workflow.get("runs")]):
                for step in map(_mapping, job["steps"] if isinstance(job.get("steps"), list) else ()):
                    yield _OldStep(file, workflow, job, _text(step, "name"), _text(step, "shell"), _code(step))


def text_at(path: Path) -> str:
    """A file's text; nothing for one that is absent or cannot be read."""
    try:
        return read_text(path).replace("\r\n", "\n") if path.is_file() else ""
    except InputError:
        return ""


def _system(step: _OldStep) -> str:
    on_windows = step.shell in ("cmd", "powershell") or "windows" in f"{step.file} {step.job.get('runs-on')}"
    return "windows" if on_windows else "linux"


def _tails(written: str) -> list[str]:
    """What a path that a workflow writes may be from the top of the repository, the longest first."""
    parts = written.strip("/").split("/")
    return ["/".join(parts[at:]) for at in range(len(parts)) if not {"", ".", ".."} & set(parts[at:])]


def _raw(step: _OldStep) -> dict[str, Any]:
    return next(each for each in map(_mapping, step.job["steps"]) if _code(each) == step.run)


def _code(step: dict[str, Any]) -> str:
    return re.sub(r"(?mi)^\s*(?:#|REM ).*", "", _text(step, "run")).replace("\\", "/")


def _mapping(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(mapping: dict[str, Any], key: str) -> str:
    return value if isinstance(value := mapping.get(key), str) else ""


def _strings(value: object) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]

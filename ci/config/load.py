"""Loads `ci.yaml`: merges what it includes, checks what refers to what, and resolves its paths."""

import glob
import re
from collections.abc import Collection
from pathlib import Path

import yaml
from msgspec.structs import replace

from ci.config.dtypes import CAPABILITIES, DTYPES, OTHER
from ci.config.schema import Config
from ci.errors import InputError
from ci.formats.document import Document, KeyPath, compose, contents, entries, error_at, plain_key, resolve, suggest
from ci.text import secrets

DEFAULT_PATH = Path("matrix/ci.yaml")
MAX_INCLUDES = 200

_NAME = re.compile(r"[A-Za-z0-9_][A-Za-z0-9_.+-]{0,59}")


def load_config(path: Path) -> Config:
    """The configuration at `path`, or an `InputError` that names the file and line."""
    seen = [path.resolve()]
    document = Document(_with_includes(path, seen), Config)
    files = tuple(resolve(file.parent, file.name) for file in seen)
    config = replace(_normalised(document.value, path.parent), files=files)
    _check_names(config, document)
    _check_dtypes(config, document)
    _check_references(config, document)
    _check_max_lost(config, document)
    for env in [each.env for each in config.suites.values()] + [each.env for each in config.platforms.values()]:
        secrets.watch(env)
    return config


def choose(kind: str, name: str, names: Collection[str], where: str | Path) -> str:
    """`name`, if it is one of `names`; else an error that suggests the nearest."""
    if name not in names:
        raise InputError(where, f"no {kind} `{name}`; {suggest(name, names)}")
    return name


def _with_includes(path: Path, seen: list[Path]) -> yaml.Node:
    root = compose(contents(path), str(path))
    if not isinstance(root, yaml.MappingNode):
        return root
    patterns = [
        pattern
        for key, (_, value) in entries(root).items()
        if plain_key(key) == "include"
        for pattern in (value.value if isinstance(value, yaml.SequenceNode) else [value])
        if isinstance(pattern, yaml.ScalarNode) and pattern.value
    ]
    root = _without_include(root)
    for pattern in patterns:
        names = sorted(glob.glob(pattern.value.replace("\\", "/"), root_dir=path.parent))  # noqa: PTH207
        if not names:
            raise error_at(pattern, f"include: `{pattern.value}` matches no file")
        for included in (path.parent / name for name in names):
            if included.resolve() not in seen:
                seen.append(included.resolve())
                if len(seen) > MAX_INCLUDES:
                    raise error_at(pattern, f"include: past the limit of {MAX_INCLUDES} files")
                root = _merged(root, _with_includes(included, seen), "")
    return root


def _without_include(root: yaml.MappingNode) -> yaml.Node:
    kept = [pair for key, pair in entries(root).items() if plain_key(key) != "include"]
    return yaml.MappingNode(root.tag, kept, root.start_mark, root.end_mark)


def _merged(first: yaml.Node, second: yaml.Node, label: str) -> yaml.Node:
    """Mappings merge key by key and top-level lists are joined. Any other value may be set in one file only."""
    if isinstance(second, yaml.ScalarNode) and not second.value:
        return first
    if isinstance(first, yaml.ScalarNode) and not first.value:
        return second
    if isinstance(first, yaml.MappingNode) and isinstance(second, yaml.MappingNode):
        pairs = entries(first)
        for name, (key, value) in entries(second).items():
            inner = f"{label}.{name}".lstrip(".")
            pairs[name] = (pairs[name][0], _merged(pairs[name][1], value, inner)) if name in pairs else (key, value)
        return yaml.MappingNode(first.tag, list(pairs.values()), first.start_mark, first.end_mark)
    if isinstance(first, yaml.SequenceNode) and isinstance(second, yaml.SequenceNode) and "." not in label:
        return yaml.SequenceNode(first.tag, first.value + second.value, first.start_mark, first.end_mark)
    if not label:
        raise error_at(second, "expected `key: value` pairs")
    raise error_at(second, f"{label} is already set in {first.start_mark.name}:{first.start_mark.line + 1}")


def _normalised(config: Config, folder: Path) -> Config:
    def words(written: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(word.strip().lower().removeprefix("torch.") for word in written)

    return replace(
        config,
        platforms={
            name: replace(platform, lacks=words(platform.lacks), device=platform.device.strip().lower())
            for name, platform in config.platforms.items()
        },
        dtypes={name: words(members) for name, members in config.dtypes.items()},
        suites={
            name: replace(
                suite,
                root=suite.root or resolve(folder, "."),
                paths=tuple(path.replace("\\", "/") for path in suite.paths),
                models=suite.models.replace("\\", "/"),
                by_dtype=suite.by_dtype and not suite.models,
            )
            for name, suite in config.suites.items()
        },
    )


def _check_names(config: Config, document: Document[Config]) -> None:
    """Names become job ids, folders and artifact names, on Windows too."""
    sections: dict[str, Collection[str]] = {
        "platforms": config.platforms,
        "suites": config.suites,
        "dtypes": config.dtypes,
    }
    for section, names in sections.items():
        folded: dict[str, str] = {}
        for name in names:
            if not _NAME.fullmatch(name):
                raise document.error((section, name), "a name is up to 60 letters, digits, `_`, `.`, `+` or `-`")
            if folded.setdefault(name.lower(), name) != name:
                raise document.error((section, name), f"differs from `{folded[name.lower()]}` only in letter case")


def _check_dtypes(config: Config, document: Document[Config]) -> None:
    owners: dict[str, str] = {}
    for group, members in config.dtypes.items():
        if group.lower() == OTHER:
            raise document.error(("dtypes", group), "this group is built in: it takes every remaining test")
        if not members:
            raise document.error(("dtypes", group), "list at least one dtype")
        for at, dtype in enumerate(members):
            _check_choice(document, ("dtypes", group, at), "dtype", dtype, DTYPES)
            if owners.setdefault(dtype, group) != group:
                raise document.error(("dtypes", group, at), f"`{dtype}` is already in the group `{owners[dtype]}`")
    capabilities = [*CAPABILITIES, *(rule.lacks for rule in config.rules if rule.lacks), *DTYPES]
    for name, platform in config.platforms.items():
        for at, capability in enumerate(platform.lacks):
            _check_choice(document, ("platforms", name, "lacks", at), "capability", capability, capabilities)


def _check_references(config: Config, document: Document[Config]) -> None:
    for name, suite in config.suites.items():
        if suite.platforms == ():
            raise document.error(("suites", name, "platforms"), "list a platform, or leave the key out for all")
        for at, platform in enumerate(suite.platforms or ()):
            _check_choice(document, ("suites", name, "platforms", at), "platform", platform, config.platforms)
    for at, switch in enumerate(config.switches):
        for n, name in enumerate(switch.platforms):
            _check_choice(document, ("switches", at, "platforms", n), "platform", name, config.platforms)
        for n, name in enumerate(switch.suites):
            _check_choice(document, ("switches", at, "suites", n), "suite", name, config.suites)
    for at, rule in enumerate(config.exclude):
        for key, value, names in (
            ("platform", rule.platform, list(config.platforms)),
            ("suite", rule.suite, list(config.suites)),
            ("dtype", rule.dtype, [*config.dtypes, OTHER]),
        ):
            if value:
                _check_choice(document, ("exclude", at, key), key, value, names)


def _check_max_lost(config: Config, document: Document[Config]) -> None:
    """A bare number is refused: 0.5 could be half of the tests, or half a percent of them."""
    if not re.fullmatch(r"0|\d{1,3}(\.\d+)? ?%", config.max_lost) or config.max_lost_share > 1:
        raise document.error(("max-lost",), f"write a percentage up to 100%, such as `5%`, not `{config.max_lost}`")


def _check_choice(document: Document[Config], place: KeyPath, kind: str, name: str, names: Collection[str]) -> None:
    if name not in names:
        raise document.error(place, f"no {kind} `{name}`; {suggest(name, names)}")

"""Finds the configuration that a command should use."""

from pathlib import Path

from ci.config.load import DEFAULT_PATH, load_config
from ci.config.schema import Config
from ci.errors import InputError


def optional_config(path: Path | None) -> Config:
    """The named configuration; else the default file if there is one; else the defaults."""
    return load_config(path or DEFAULT_PATH) if path or DEFAULT_PATH.exists() else Config()


def matrix_config(path: Path | None) -> Config:
    """A configuration that has something to run."""
    if path is None and not DEFAULT_PATH.exists():
        raise InputError(DEFAULT_PATH, "no such file; name one with --config, or write one with `ci init`")
    config = load_config(path or DEFAULT_PATH)
    for key, section in ("platforms", config.platforms), ("suites", config.suites):
        if not section:
            raise InputError(path or DEFAULT_PATH, f"`{key}` is missing or empty")
    return config

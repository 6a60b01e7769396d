"""The JSON files that xpu-ci stores. Each carries a `version`, which is checked before anything else is read."""

import os
import uuid
from pathlib import Path
from typing import TypeVar

import msgspec

from ci.errors import InputError, naming
from ci.text.decode import to_text

T = TypeVar("T")


class NewerFormatError(InputError):
    """The file is sound, but a later release wrote it."""


class _Versioned(msgspec.Struct):
    version: int


def decode_versioned(data: bytes | str, where: str | Path, kind: type[T], noun: str, newest: int) -> T:
    """`data` as a `kind`, or an error that says why it is not the `noun` that was wanted."""
    try:
        version = msgspec.json.decode(data, type=_Versioned).version
        if version > newest:
            cause = f"this {noun} has format version {version}, and this release reads up to {newest}; upgrade xpu-ci"
            raise NewerFormatError(where, cause, 1)
        return msgspec.json.decode(data, type=kind)
    except (msgspec.MsgspecError, UnicodeError, RecursionError) as error:
        raise InputError(where, f"not a valid {noun}: {error}") from error


def read_versioned(path: Path, kind: type[T], noun: str, newest: int) -> T:
    """The file at `path` as a `kind`."""
    try:
        data = to_text(path.read_bytes())
    except OSError as error:
        raise InputError(path, f"cannot read the {noun}: {error.strerror}") from error
    return decode_versioned(data, path, kind, noun, newest)


def write_atomically(path: Path, data: bytes) -> None:
    """Leaves either the old file or the new one, whenever the process or the machine stops."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with naming(path), draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)

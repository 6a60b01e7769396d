"""Finds the files that paths, globs and archives stand for, and opens them without unpacking anything to disk."""

import glob
import gzip
import io
import os
import re
import sys
import zipfile
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, cast

from ci.errors import InputError
from ci.formats.streams import FREE_UNPACKED, MAX_RATIO, MAX_UNPACKED, BrokenFileError, Packed, blocks_of, breaking
from ci.text.decode import to_text

STANDARD_INPUT = "<stdin>"
MAX_MEMBERS = 100_000
MAX_NESTING = 4
MAX_HELD = 256 << 20  # for what must be in memory whole: an archive that is not a file on disk, a results.json

_HEAD = 1 << 16
_GZIP = b"\x1f\x8b"
_ZIP = (b"PK\x03\x04", b"PK\x05\x06")
_ESCAPES = re.compile(r"^/|^[A-Za-z]:|(?:^|/)\.\.(?:/|$)")
_SKIPPED_FOLDERS = frozenset({".git", "__MACOSX", "__pycache__", ".pytest_cache"})


@dataclass(frozen=True)
class InputFile:
    """One file, on disk or in an archive."""

    source: str  # as the user would name it
    place: PurePosixPath  # the same however the file was reached
    open: Callable[[], AbstractContextManager[IO[bytes]]]
    named: bool = False  # the user gave this very file, so it is meant to hold results
    archive: Packed | None = None  # the outermost packed file that it is in
    nesting: int = 0

    @property
    def name(self) -> str:
        """The file's name in lower case, as it would be unpacked."""
        return self.place.name.lower().removesuffix(".gz")


def find(source: str) -> list[InputFile]:
    """The files that one argument stands for, sorted."""
    if source == "-":
        return [
            InputFile(STANDARD_INPUT, PurePosixPath(STANDARD_INPUT), lambda: nullcontext(sys.stdin.buffer), named=True)
        ]
    if os.path.lexists(source):
        return list(_walk(source)) if Path(source).is_dir() else [_on_disk(source, named=True)]
    if not re.search(r"[*?[]", source):
        raise InputError(source, "no such file or folder")
    matches = sorted(glob.glob(source, recursive=True))  # noqa: PTH207 - Path.glob takes no absolute pattern
    if not matches:
        raise InputError(source, "no file matches this pattern")
    return [entry for match in matches for entry in (_walk(match) if Path(match).is_dir() else [_on_disk(match)])]


def _walk(top: str) -> Iterator[InputFile]:
    found: list[InputFile] = []
    seen: set[str] = set()

    def unlisted(error: OSError) -> None:
        found.append(_refused(error.filename, f"cannot be read: {error.strerror}"))

    for folder, folders, files in os.walk(top, onerror=unlisted, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(set(folders) - _SKIPPED_FOLDERS)
        paths = (Path(folder, file) for file in files)
        found += (_on_disk(str(path)) for path in paths if os.path.isfile(path) or not os.path.exists(path))  # noqa: PTH110, PTH113
    yield from sorted(found, key=lambda entry: Path(entry.source).parts)


def _on_disk(path: str, named: bool = False) -> InputFile:
    place = PurePosixPath(Path(os.path.realpath(path)).as_posix())
    return InputFile(path, place, lambda: Path(path).open("rb"), named)


def _refused(source: str, cause: str) -> InputFile:
    def refuse() -> IO[bytes]:
        raise BrokenFileError(cause)

    return InputFile(source, PurePosixPath(source.replace("/", "_")), refuse, named=True)


@dataclass(frozen=True)
class FileContent:
    """What a file holds, with any gzip taken off: the members of an archive, or else blocks of bytes."""

    head: str  # its start, which tells its kind
    blocks: Iterator[bytes]
    members: list[InputFile] | None = None


@contextmanager
def opened(entry: InputFile) -> Generator[FileContent]:
    """Opens a file. What it is follows from its first bytes, so standard input may be packed too."""
    with breaking():
        manager = entry.open()
    with manager as stream:
        archive, nesting = entry.archive, entry.nesting
        head, blocks = _peek(_charged(blocks_of(stream), archive))
        while head.startswith(_GZIP):
            nesting = _deeper(nesting)
            packed = Packed(cast("IO[bytes]", _Joined(blocks)))
            archive = archive or packed
            head, blocks = _peek(_charged(blocks_of(gzip.GzipFile(fileobj=packed, mode="rb")), archive))
        if not head.startswith(_ZIP):
            yield FileContent(to_text(head[:_HEAD]), blocks)
            return
        packed = Packed(stream if archive is None and stream.seekable() else io.BytesIO(whole(blocks)))
        yield FileContent("", iter(()), _members(entry, packed, archive or packed, _deeper(nesting)))


def whole(blocks: Iterator[bytes]) -> bytes:
    """All the blocks in one."""
    held = io.BytesIO()
    for block in blocks:
        held.write(block)
        if held.tell() > MAX_HELD:
            raise BrokenFileError(f"it is over the limit of {MAX_HELD >> 20} MB")
    return held.getvalue()


def _members(entry: InputFile, packed: Packed, outermost: Packed, nesting: int) -> list[InputFile]:
    with breaking():
        archive = zipfile.ZipFile(packed)
    files = [info for info in archive.infolist() if not info.filename.endswith(("/", "\\"))]
    if len(files) > MAX_MEMBERS:
        raise BrokenFileError(f"it holds more than the limit of {MAX_MEMBERS:,} files")
    if sum(info.file_size for info in files) > MAX_UNPACKED:
        raise BrokenFileError(f"it unpacks past the limit of {MAX_UNPACKED >> 30} GB")
    members = []
    for info in sorted(files, key=lambda info: re.split(r"[/\\]", info.filename)):
        name = info.filename.replace("\\", "/")
        source = f"{entry.source}/{name}"
        if _ESCAPES.search(name):
            members.append(_refused(source, "its path leads outside the archive"))
        elif info.file_size > max(FREE_UNPACKED, MAX_RATIO * info.compress_size):
            members.append(_refused(source, f"it unpacks past the limit of {MAX_RATIO} times its size"))
        elif info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):  # zipfile bounds no other's output
            members.append(_refused(source, "it is packed with a method other than deflate"))
        elif _SKIPPED_FOLDERS.isdisjoint(name.split("/")):
            members.append(
                InputFile(source, entry.place / name, partial(archive.open, info), False, outermost, nesting)
            )
    return members


def _deeper(nesting: int) -> int:
    if nesting == MAX_NESTING:
        raise BrokenFileError(f"it is packed more than {MAX_NESTING} times over")
    return nesting + 1


def _charged(blocks: Iterator[bytes], archive: Packed | None) -> Iterator[bytes]:
    for block in blocks:
        if archive:
            archive.charge(len(block))
        yield block


def _peek(blocks: Iterator[bytes]) -> tuple[bytes, Iterator[bytes]]:
    head = next(blocks, b"")
    return head, chain([head], blocks)


class _Joined(io.RawIOBase):
    """Blocks as a stream again."""

    def __init__(self, blocks: Iterator[bytes]) -> None:
        self._blocks = blocks
        self._block = io.BytesIO()

    def read(self, size: int = -1, /) -> bytes:
        data = self._block.read(size)
        if len(data) < size:
            self._block = io.BytesIO(next(self._blocks, b""))
            data += self._block.read(size - len(data))
        return data

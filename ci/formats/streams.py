"""Reads files and packed files in blocks, within limits."""

import lzma
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Protocol

BLOCK = 1 << 20
MAX_UNPACKED = 8 << 30
MAX_RATIO = 500  # deflate reaches about 1,000 on padding, and 10 to 100 on logs and reports
FREE_UNPACKED = 64 << 20  # what a packed file may unpack to at any ratio


class BrokenFileError(Exception):
    """A file cannot be read any further. The message is the cause."""


class Readable(Protocol):
    def read(self, size: int, /) -> bytes: ...


@contextmanager
def breaking() -> Iterator[None]:
    """Turns whatever the disk or a decompressor raises into a `BrokenFileError`."""
    try:
        yield
    except EOFError as error:
        raise BrokenFileError("the packed file is truncated") from error
    except OSError as error:
        raise BrokenFileError(f"cannot be read: {error.strerror or error}") from error
    except (zlib.error, lzma.LZMAError, zipfile.BadZipFile, RuntimeError, ValueError, OverflowError) as error:
        raise BrokenFileError(f"cannot be unpacked: {error}") from error


def blocks_of(stream: Readable) -> Iterator[bytes]:
    """The stream in blocks of about `BLOCK` bytes. Where it breaks, all that came before is given first."""
    read = getattr(stream, "read1", stream.read)
    pieces: list[bytes] = []
    size = 0
    try:
        with breaking():
            while piece := read(BLOCK):
                pieces.append(piece)
                size += len(piece)
                if size >= BLOCK:
                    yield b"".join(pieces)
                    pieces, size = [], 0
    except BrokenFileError:
        if pieces:
            yield b"".join(pieces)
        raise
    if pieces:
        yield b"".join(pieces)


class Packed:
    """A packed file that counts what is read of it, to stop whatever unpacks out of proportion, at any depth."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self._read = 0
        self._unpacked = 0

    def read(self, size: int = -1, /) -> bytes:
        data = self._stream.read(size)
        self._read += len(data)
        return data

    def seek(self, offset: int, whence: int = 0, /) -> int:
        return self._stream.seek(offset, whence)

    def tell(self) -> int:
        return self._stream.tell()

    def seekable(self) -> bool:
        return True

    def charge(self, size: int) -> None:
        """Counts bytes that came out of the file."""
        self._unpacked += size
        if self._unpacked > MAX_UNPACKED:
            raise BrokenFileError(f"it unpacks past the limit of {MAX_UNPACKED >> 30} GB")
        if self._unpacked > max(FREE_UNPACKED, MAX_RATIO * self._read):
            raise BrokenFileError(f"it unpacks past the limit of {MAX_RATIO} times its size")

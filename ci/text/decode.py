"""Turns the bytes that users bring into text: UTF-8, unless a byte order mark names another encoding.

Windows PowerShell's `>` writes UTF-16 with such a mark. A byte that is not valid becomes U+FFFD.
"""

from collections.abc import Iterable, Iterator

import webencodings

REPLACEMENT = "\ufffd"


def to_text(data: bytes) -> str:
    """Decodes a whole file."""
    text: str = webencodings.decode(data, "utf-8")[0]
    return text


def iter_text(blocks: Iterable[bytes]) -> Iterator[str]:
    """Decodes a stream, block by block."""
    yield from webencodings.iter_decode(blocks, "utf-8")[0]

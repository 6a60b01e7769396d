"""Keeps long texts to a size that can be stored and shown."""

LIMIT = 100_000


def clip(text: str, limit: int = LIMIT) -> str:
    """`text` in at most `limit` characters: its head, a line that says how much is left out, and its tail."""
    return text if len(text) <= limit else _join(text, text, len(text), limit)


class Excerpt:
    """Clips a text that arrives in pieces, without ever holding much more than the limit."""

    def __init__(self, limit: int = LIMIT) -> None:
        self._limit = limit
        self._head = ""
        self._pieces: list[str] = []
        self._held = 0
        self._size = 0

    def add(self, piece: str) -> None:
        self._pieces.append(piece)
        self._held += len(piece)
        self._size += len(piece)
        if self._held > 2 * self._limit:
            held = "".join(self._pieces)
            self._head = self._head or held[: self._limit]
            self._pieces, self._held = [held[-self._limit :]], self._limit

    def text(self) -> str:
        """What `clip` gives for all the pieces together."""
        held = "".join(self._pieces)
        return _join(self._head, held, self._size, self._limit) if self._head else clip(held, self._limit)


def _join(start: str, end: str, size: int, limit: int) -> str:
    room = limit - len(_marker(size))
    if room < 2:
        return end[len(end) - limit :]
    head, tail = start[: room // 2], end[-(room - room // 2) :]
    # Half a line can read as another message, so cut at line ends where that costs little.
    if (cut := head.rfind("\n")) > len(head) * 0.8:
        head = head[:cut]
    if 0 <= (cut := tail.find("\n")) < len(tail) * 0.2:
        tail = tail[cut + 1 :]
    return head + _marker(size - len(head) - len(tail)) + tail


def _marker(omitted: int) -> str:
    return f"\n[... {omitted:,} characters left out ...]\n"

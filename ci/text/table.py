"""Columns of plain text."""

import re
from collections.abc import Iterable, Sequence

from ci.text.safe import plain


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns under `header`. Whole numbers get thousands separators, and stand to the right."""
    cells = [[f"{cell:,}" if isinstance(cell, int) else plain(str(cell)) for cell in row] for row in rows]
    columns = list(zip(header, *cells, strict=True))
    widths = [max(map(len, column)) for column in columns]
    numeric = [all(re.fullmatch(r"[\d,.%]*|-", cell) for cell in column[1:]) for column in columns]
    return "\n".join(
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        ).rstrip()
        for row in (header, *cells)
    )

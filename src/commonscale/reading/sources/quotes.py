"""Finds the stray quotes in delimited text that would make one cell of several rows."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.reading.vocabulary.cells import is_blank

_OPEN_TAB_CELL = re.compile(rb'(?<![^\t\n]) *"(?:[^"\t\r\n]|"")*+(?![^\t\r\n])')
_STARTS_AS_NUMBER = re.compile(r'[\s"]*[-+]?\d')
_MOST_CELLS_COUNTED = 50  # a pattern's size grows with its count of repeats


def with_literal_quotes(block: bytes, width: int) -> bytes:
    """Escape the quotes in tab-separated lines that open a cell and do not close it.

    Many programs write TSV without quoting. That shows where the line and its neighbours each have all their cells.
    """

    def is_whole_row(start: int) -> bool:
        end = block.find(b"\n", start)
        line = block[start:] if end < 0 else block[start:end]
        return line.count(b"\t") == width - 1

    def escaped(cell: re.Match[bytes]) -> bytes:
        own, below = block.rfind(b"\n", 0, cell.start()) + 1, block.find(b"\n", cell.end()) + 1
        above = block.rfind(b"\n", 0, max(own - 1, 0)) + 1
        starts = [above, own, below] if 0 < below < len(block) else [above, own]
        return b'"' + cell[0].replace(b'"', b'""') + b'"' if all(map(is_whole_row, starts)) else cell[0]

    return _OPEN_TAB_CELL.sub(escaped, block)


def check_no_rows_swallowed(
    name: str, body: bytes, lines: range, row_starts: Ints, separator: str, width: int, marks: Collection[int]
) -> None:
    """Refuse a row that runs over several lines, if each line by itself looks like a row with marks at `marks`."""
    ends = np.append(row_starts[1:], lines.stop)
    # Only rows with a later line that has a number where a mark would be are looked at one by one.
    sign, before = rf"\x{ord(separator):02x}", min(min(marks, default=0), _MOST_CELLS_COUNTED)
    texts = pl.Series([body.decode(errors="replace")]).str.split("\n")[0][: len(lines)]
    later = np.ones(len(lines), bool)
    later[row_starts - lines.start] = False
    has_number = texts.filter(later).str.contains(f"^(?:[^{sign}]*{sign}){{{before},}}{_STARTS_AS_NUMBER.pattern}")
    long_rows = np.unique(np.searchsorted(row_starts, lines.start + np.flatnonzero(later)[has_number.to_numpy()]) - 1)

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        return max(marks, default=width - 1) < len(cells) <= width and _holds_marks(cells, marks)

    for start, end in zip(row_starts[long_rows].tolist(), ends[long_rows].tolist(), strict=True):
        first, *rest = texts[start - lines.start : end - lines.start]
        rest = [line for line in rest if line.strip()]
        if 2 * sum(map(is_row, rest)) > len(rest) and _holds_marks(first.split(separator), marks):
            raise DataError(
                "swallowed_rows",
                "{source}, line {line}: a quote opens and is not closed until line {last}, so that lines which look "
                "like rows of ratings are one cell. Remove both quotes, or if it is one cell, its line breaks.",
                source=name,
                line=start,
                last=end - 1,
            )


def _holds_marks(cells: Sequence[str], marks: Collection[int]) -> bool:
    """Say whether the cells at `marks` are numbers or blanks. Where those are not known, any number will do."""
    if not marks:
        return any(map(_STARTS_AS_NUMBER.match, cells))
    filled = [cells[at] for at in marks if at < len(cells) and not is_blank(cells[at])]
    return bool(filled) and all(map(_STARTS_AS_NUMBER.match, filled))

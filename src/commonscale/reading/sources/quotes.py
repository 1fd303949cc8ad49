"""Finds the stray quotes in delimited text that would make one cell of several rows."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.reading.options import Labels
from commonscale.reading.vocabulary.cells import is_blank, mark_of

_OPEN_TAB_CELL = re.compile(rb'(?<![^\t\n]) *"(?:[^"\t\r\n]|"")*+(?![^\t\r\n])')
_STARTS_AS_NUMBER = re.compile(r'[ \t"]*[-+]?[0-9]')
_MOST_CELLS_COUNTED = 50  # a pattern's size grows with its count of repeats


class Marks(NamedTuple):
    """Where a row has its marks, and how to know one."""

    columns: Collection[int]
    """Empty where they are not known."""
    may_be_words: bool
    labels: Labels | None

    def are_in(self, cells: Sequence[str]) -> bool:
        """Say whether a line has marks or blanks in their columns. Where those are not known, any mark will do."""
        if not self.columns:
            return any(map(self._is_mark, cells))
        filled = [cells[at] for at in self.columns if at < len(cells) and not is_blank(cells[at])]
        return bool(filled) and all(map(self._is_mark, filled))

    def _is_mark(self, cell: str) -> bool:
        if _STARTS_AS_NUMBER.match(cell):
            return True
        return self.may_be_words and mark_of(cell.replace('"', ""), self.labels) is not None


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


def may_swallow_rows(body: bytes, separator: str, width: int, marks: Marks) -> bool:
    """Say whether a line that starts inside quotes could be a row. This is quick, but needs standard quoting."""
    inside_quotes = r'^[^"]*(?:"[^"]*"[^"]*)*"[^"]*\n'
    text = pl.Series([body.decode(errors="replace")])
    return bool(text.str.contains(inside_quotes + _row_start(separator, width, marks))[0])


def _row_start(separator: str, width: int, marks: Marks) -> str:
    """Give a pattern for a line that has a number where a mark would be, or enough cells for a word there."""
    before = max(marks.columns, default=width - 1) if marks.may_be_words else min(marks.columns)
    sign, mark = rf"\x{ord(separator):02x}", "" if marks.may_be_words else _STARTS_AS_NUMBER.pattern
    return rf"(?:[^{sign}\n]*{sign}){{{min(before, _MOST_CELLS_COUNTED)},}}{mark}"


def check_no_rows_swallowed(
    name: str, body: bytes, lines: range, row_starts: Ints, separator: str, width: int, marks: Marks
) -> None:
    """Refuse a row that runs over several lines, if each line by itself looks like a row with marks."""
    ends, last_mark = np.append(row_starts[1:], lines.stop), max(marks.columns, default=width - 1)
    texts = pl.Series([body.decode(errors="replace")]).str.split("\n")[0][: len(lines)]
    later = np.ones(len(lines), bool)
    later[row_starts - lines.start] = False
    has_mark = texts.filter(later).str.contains("^" + _row_start(separator, width, marks))
    long_rows = np.unique(np.searchsorted(row_starts, lines.start + np.flatnonzero(later)[has_mark.to_numpy()]) - 1)
    # A word that only the swallowed rows hold has no label, but they start with an id that other rows start with.
    has_unknown_words = marks.may_be_words and len(long_rows) > 0
    ids = set(texts.filter(~later).str.split(separator).list.first().unique()) - {""} if has_unknown_words else set()

    def is_row(line: str) -> bool:
        cells = line.split(separator)
        return last_mark < len(cells) <= width and (cells[0] in ids or marks.are_in(cells))

    for start, end in zip(row_starts[long_rows].tolist(), ends[long_rows].tolist(), strict=True):
        first, *rest = texts[start - lines.start : end - lines.start]
        rest = [line for line in rest if line.strip()]
        if 2 * sum(map(is_row, rest)) > len(rest) and marks.are_in(first.split(separator)):
            raise DataError(
                "swallowed_rows",
                "{source}, line {line}: a quote opens and is not closed until line {last}, so that lines which look "
                "like rows of ratings are one cell. Remove both quotes, or if it is one cell, its line breaks.",
                source=name,
                line=start,
                last=end - 1,
            )

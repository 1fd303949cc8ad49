"""The first rows of a table, seen as marks."""

import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import as_number, holds_numbers, is_blank, is_number, mark_of, word_of

_HIGHEST_USUAL_MARK = 100


@dataclass(frozen=True)
class Sample:
    """Says what the first cells of each column hold, given the words that the options explain."""

    table: Table
    options: ReadingOptions
    _numbers: dict[int, Floats] = field(default_factory=dict)
    _marks: dict[str | None, float | None] = field(default_factory=dict)

    def numbers(self, at: int) -> Floats:
        """Give a column's marks, with NaN for every other cell and for those that mean 'not rated'."""
        if at not in self._numbers:
            cells = self.table.peek(at)
            if cells.dtype.is_numeric() or _is_plain(cells):
                numbers = cells.cast(pl.Float64).to_numpy()
            elif cells.dtype in (pl.String, pl.Categorical, pl.Enum):
                numbers = np.array([self._mark(cell) for cell in cells], float)
            else:
                numbers = np.full(len(cells), np.nan)
            missing = [as_number(word) for word in self._missing if is_number(word)]
            self._numbers[at] = np.where(np.isfinite(numbers) & ~np.isin(numbers, missing), numbers, np.nan)
        return self._numbers[at]

    def values(self, at: int) -> Floats:
        """Give a column's marks alone."""
        return self.numbers(at)[np.isfinite(self.numbers(at))]

    def grid(self, columns: list[int]) -> Floats:
        """Give the marks of several columns as a matrix."""
        return np.column_stack([self.numbers(at) for at in columns])

    def texts(self, at: int) -> list[str]:
        """Give a column's cells that are not blank, as text."""
        return [str(cell) for cell in self.table.peek(at) if cell is not None and not is_blank(str(cell))]

    def holds_marks(self, at: int) -> bool:
        """Say whether a column could be marks. A title that is a number does not make marks of the other titles."""
        cells = self.table.peek(at)
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return holds_numbers(cells)
        if _is_plain(cells):
            return True
        texts = [text for text in self.texts(at) if word_of(text) not in self._missing]
        words = {text for text in set(texts) if self._mark(text) is None}
        n_marks = sum(text not in words for text in texts)
        # A few different excuses may stand among marks, but not among numbers as large as years.
        most_words = n_marks * (2 if (self.values(at) <= _HIGHEST_USUAL_MARK).all() else 1)
        return len(words) <= most_words and holds_numbers(pl.Series(texts, dtype=pl.String), self.options.labels)

    def is_worded(self, at: int) -> bool:
        """Say whether a column's marks are words without a digit, such as `Agree`."""
        cells = self.table.peek(at)
        return not cells.dtype.is_numeric() and not _is_plain(cells) and not re.search(r"\d", "".join(self.texts(at)))

    def _mark(self, cell: str | None) -> float | None:
        if cell not in self._marks:
            self._marks[cell] = None if cell is None else mark_of(cell, self.options.labels)
        return self._marks[cell]

    @cached_property
    def _missing(self) -> set[str]:
        given: Any = [] if self.options.missing is None else np.atleast_1d(np.array(self.options.missing, object))
        return {word_of(str(value)) for value in given}


def _is_plain(cells: pl.Series) -> bool:
    """Say whether every cell of text is a plain number, which saves looking at each."""
    return cells.dtype == pl.String and cells.cast(pl.Float64, strict=False).null_count() == cells.null_count()

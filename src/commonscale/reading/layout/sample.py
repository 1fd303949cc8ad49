"""The first rows of a table, seen as marks."""

import re
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.table import Table
from commonscale.reading.vocabulary.cells import as_number, holds_numbers, is_blank, is_number, mark_of, word_of
from commonscale.reading.vocabulary.headers import is_aside

MOST_WORDS = 15
"""The most words that a scale has, as in the grades from A+ to F."""
_HIGHEST_USUAL_MARK = 100


class _Column(NamedTuple):
    """What is worked out once for each column, as a table may have many thousands."""

    numbers: Floats
    values: Floats
    is_plain: bool
    """Whether every cell is a plain number or empty."""


@dataclass(frozen=True)
class Sample:
    """Says what the first cells of each column hold, given the words that the options explain."""

    table: Table
    options: ReadingOptions
    _columns: dict[int, _Column] = field(default_factory=dict)
    _marks: dict[str | None, float | None] = field(default_factory=dict)

    def numbers(self, at: int) -> Floats:
        """Give a column's marks, with NaN for every other cell and for those that mean 'not rated'."""
        return self._column(at).numbers

    def values(self, at: int) -> Floats:
        """Give a column's marks alone."""
        return self._column(at).values

    def grid(self, columns: list[int]) -> Floats:
        """Give the marks of several columns as a matrix."""
        return np.column_stack([self.numbers(at) for at in columns])

    def texts(self, at: int) -> list[str]:
        """Give a column's cells that are not blank, as text."""
        return [str(cell) for cell in self.table.peek(at) if cell is not None and not is_blank(str(cell))]

    def is_plain(self, at: int) -> bool:
        """Say whether every cell of a column is a plain number or empty."""
        return self._column(at).is_plain

    def holds_marks(self, at: int) -> bool:
        """Say whether a column could be marks. A title that is a number does not make marks of the other titles."""
        if self.is_plain(at):
            return True
        cells = self.table.peek(at)
        if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
            return holds_numbers(cells)
        texts = [text for text in self.texts(at) if word_of(text) not in self._missing]
        words = {text for text in set(texts) if self._mark(text) is None}
        n_marks = sum(text not in words for text in texts)
        # A few different excuses may stand among marks, but not among numbers as large as years.
        most_words = n_marks * (2 if (self.values(at) <= _HIGHEST_USUAL_MARK).all() else 1)
        return len(words) <= most_words and holds_numbers(pl.Series(texts, dtype=pl.String), self.options.labels)

    def is_worded(self, at: int) -> bool:
        """Say whether a column's marks are words without a digit, such as `Agree`."""
        return not self.is_plain(at) and not re.search(r"\d", "".join(self.texts(at)))

    def sharing_words(self, columns: list[int]) -> list[int]:
        """Find the columns that draw on the same few words, as marks such as `Good` and `Poor` do.

        There are none if some other column holds what could be the marks.
        """
        headers = self.table.headers
        columns = [at for at in columns if not is_aside(headers[at])]
        if any(len(self.values(at)) and self.holds_marks(at) for at in columns):
            return []
        words = {at: set(map(word_of, self.texts(at))) for at in columns if self.is_worded(at)}
        words = {at: own for at, own in words.items() if 0 < len(own) <= MOST_WORDS}
        counts = Counter(word for own in words.values() for word in own)
        found = [at for at, own in words.items() if 2 * sum(counts[word] > 1 for word in own) >= len(own)]
        return found if len(found) > 1 else []

    def _column(self, at: int) -> _Column:
        if at not in self._columns:
            cells = self.table.peek(at)
            numbers, is_plain = np.full(len(cells), np.nan), False
            if cells.dtype.is_numeric() or cells.dtype == pl.String:
                cast = cells.cast(pl.Float64, strict=False)
                numbers, is_plain = cast.to_numpy(), cast.null_count() == cells.null_count()
            if not is_plain and cells.dtype in (pl.String, pl.Categorical, pl.Enum):
                numbers = np.array([self._mark(cell) for cell in cells], float)
            is_mark = np.isfinite(numbers)
            for word in filter(is_number, self._missing):
                is_mark &= numbers != as_number(word)
            self._columns[at] = _Column(np.where(is_mark, numbers, np.nan), numbers[is_mark], is_plain)
        return self._columns[at]

    def _mark(self, cell: str | None) -> float | None:
        if cell not in self._marks:
            self._marks[cell] = None if cell is None else mark_of(cell, self.options.labels)
        return self._marks[cell]

    @cached_property
    def _missing(self) -> set[str]:
        return set(map(word_of, self.options.missing_marks))

"""Reads the weights of ratings from cells."""

from collections.abc import Callable, Mapping

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.vocabulary.cells import word_of, written_mark

_TRUTH = {"true": 1.0, "false": 0.0}


def weights_in(cells: pl.Series, parser: RatingParser, locate: Callable[[int], str]) -> Floats:
    """Give the number in each cell, or NaN. That is no error yet, as the row may turn out to be no rating."""
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).to_numpy()
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return np.full(len(cells), np.nan)
    text = cells.cast(pl.String)
    numbers = text.cast(pl.Float64, strict=False)
    if numbers.null_count() > text.null_count() or parser.decimal == ",":
        numbers = parser.with_decimal_points(text.str.strip_chars(), locate).cast(pl.Float64, strict=False)
        words = text.filter(numbers.is_null()).drop_nulls().unique()
        meanings = pl.Series([number_in(word_of(word), parser.words.labels) for word in words], dtype=pl.Float64)
        numbers = numbers.fill_null(text.replace_strict(words, meanings, default=None, return_dtype=pl.Float64))
    return numbers.to_numpy()


def number_in(word: str, labels: Mapping[str, float]) -> float | None:
    """Read a labelled weight such as `4: (high)`, a share such as `80%`, or a word that stands for a number."""
    if word not in labels and (written := written_mark(word)):
        return written.number / (written.top or 1)
    return labels.get(word, _TRUTH.get(word))

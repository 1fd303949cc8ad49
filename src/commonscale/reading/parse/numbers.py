"""Reads ratings from cells, as people write them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.messages import Quoted
from commonscale.core.options import require
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.words import WordReader
from commonscale.reading.vocabulary.cells import BLANKS, as_number, holds_numbers, is_number, word_of

# The true minus sign, and what East Asian keyboards type.
_FULL_WIDTH_OFFSET = 0xFEE0
_OTHER_FORMS = {"\u2212": "-"} | {chr(ord(sign) + _FULL_WIDTH_OFFSET): sign for sign in "0123456789.,-"}
LARGEST_RATING = 1e100
"""The largest size of a rating, such that sums of squares stay finite."""


def in_single_precision(number: float) -> float:
    """Give a number as a Float32 column holds it, where 0.3 is a little more than 0.3."""
    return float(np.float32(number)) if abs(number) < float(np.finfo(np.float32).max) else number


@dataclass(frozen=True)
class RatingParser:
    """Turns a column of cells into numbers, and refuses a cell that is neither a number nor missing."""

    missing_words: list[str]
    missing_numbers: list[float]
    decimal: str | None
    """The decimal separator that the user stated."""
    usual_decimal: str | None
    """The decimal separator that the format suggests."""
    words: WordReader

    @classmethod
    def of(cls, options: ReadingOptions, usual_decimal: str | None, *, is_whole: bool = False) -> "RatingParser":
        """Make a parser. Give `is_whole` if it will see every rating, and may so infer a scale from words."""
        words = [word.strip().lower() for word in options.missing_marks]
        numbers = [as_number(word) for word in words if is_number(word)]
        labels = {word_of(label): float(number) for label, number in (options.labels or {}).items()}
        require("labels", options.labels, not any(map(is_number, labels)), "for words, as a number stands for itself")
        numbers += [rounded for number in numbers if (rounded := in_single_precision(number)) != number]
        return cls(words, numbers, options.decimal, usual_decimal, WordReader(labels, is_whole))

    def __call__(self, cells: pl.Series, locate: Callable[[int], str], criterion: int = 0) -> Floats:
        """Give the ratings, with NaN for none. `locate` names the cell at a position, for an error."""
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum) or (cells.dtype == pl.Boolean and self.words.labels):
            cells = self._parse(cells.cast(pl.String), locate, criterion)
        elif not holds_numbers(cells):
            raise DataError(
                "not_a_number",
                "{place}: {cell} is not a number. Name the marks with {--rating}.",
                place=locate(0),
                cell=Quoted(cells[0]),
            )
        elif not cells.dtype.is_integer() and cells.dtype != pl.Float32:
            cells = cells.cast(pl.Float64)
        ratings: Floats = cells.to_numpy()
        if self.missing_numbers:
            ratings = np.where(np.isin(ratings, self.missing_numbers), np.nan, ratings)
        if (
            ratings.dtype.kind == "f"
            and len(ratings)
            and float(max(np.fmax.reduce(ratings), -np.fmin.reduce(ratings))) > LARGEST_RATING
        ):
            row = int(np.nanargmax(abs(ratings)))
            raise DataError(
                "rating_too_large",
                "{place}: {rating} is infinite or too large to be a rating. Correct or clear it.",
                place=locate(row),
                rating=str(ratings[row]),
            )
        return ratings

    def _parse(self, cells: pl.Series, locate: Callable[[int], str], criterion: int) -> pl.Series:
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count() and self.decimal != "," and not self.missing_words:
            return numbers
        text = cells.str.strip_chars().str.to_lowercase()
        blanks = [word for word in BLANKS if word not in self.words.labels]
        text = text.set(text.is_in(blanks + self.missing_words).fill_null(False), None)
        text = text.str.replace_many(_OTHER_FORMS)
        numbers = self.with_decimal_points(text, locate).cast(pl.Float64, strict=False)
        if (unread := numbers.is_null() & text.is_not_null()).any():
            return self.words(cells, unread, numbers, locate, criterion)
        return numbers

    def with_decimal_points(self, text: pl.Series, locate: Callable[[int], str]) -> pl.Series:
        """Rewrite numbers with a decimal point. `1,234` is refused unless other cells show what its comma is."""
        has_thousands = {
            separator: text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(\{separator}\d{{3}})+(\D\d+)?$") for separator in ".,"
        }
        if self.decimal:
            other = "," if self.decimal == "." else "."
            text = text.str.replace_all(other, "", literal=True).zip_with(has_thousands[other].fill_null(False), text)
            return text.str.replace(self.decimal, ".", literal=True)
        has_fraction = {
            separator: (text.str.contains(rf"^[-+]?\d*\{separator}\d+$") & ~has_thousands[separator]).any()
            for separator in ".,"
        }
        uses_commas = has_fraction[","] or (self.usual_decimal == "," and not has_fraction["."])
        doubtful = has_thousands["," if not uses_commas else "."]
        if doubtful.any() and not (
            uses_commas and (has_fraction["."] or not text.str.contains(",", literal=True).any())
        ):
            row = doubtful.arg_true()[0]
            raise DataError(
                "ambiguous_decimal",
                "{place}: {cell} could be a fraction or in the thousands. "
                "Give the decimal mark, '.' or ',', with {--decimal}.",
                place=locate(row),
                cell=Quoted(text[row]),
            )
        return text.str.replace(",", ".", literal=True)

"""Reads marks from cells, as people write them."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.formatting import flag, printable, quoted
from commonscale.reading.options import ReadingOptions

BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "\\n", "-", "\u2013", "\u2014"]
# The true minus sign, and what East Asian keyboards type.
_OTHER_FORMS = {"\u2212": "-"} | {chr(ord(plain) + 0xFEE0): plain for plain in "0123456789.,-"}
LARGEST = 1e100  # squares must stay finite


def is_number(cell: str) -> bool:
    try:
        return bool(np.isfinite(float(cell.replace(",", ".").replace("\u2212", "-")))) and "_" not in cell
    except ValueError:
        return False


def is_blank(cell: str | None) -> bool:
    return cell is None or cell.strip().lower() in BLANKS


def holds_numbers(cells: pl.Series) -> bool:
    """Whether a column could hold marks: some cell is a number, or all are blank."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return True
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    return any(is_number(cell) for cell in cells if cell) or all(map(is_blank, cells))


@dataclass(frozen=True)
class RatingParser:
    missing_words: list[str]
    missing_numbers: list[float]
    decimal: str | None
    usual_decimal: str | None

    @classmethod
    def of(cls, options: ReadingOptions, usual_decimal: str | None) -> "RatingParser":
        given = [] if options.missing is None else np.atleast_1d(np.array(options.missing, object)).tolist()
        words = [str(value).strip().lower() for value in given]
        numbers = [float(word.replace(",", ".").replace("\u2212", "-")) for word in words if is_number(word)]
        return cls(words, numbers, options.decimal, usual_decimal)

    def __call__(self, cells: pl.Series, place: Callable[[int], str]) -> Floats:
        """The marks, with NaN for none. `place` names a cell for an error."""
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            cells = self._parse(cells.cast(pl.String), place)
        elif not holds_numbers(cells):
            raise DataError(f"{place(0)}: {quoted(cells[0])} is not a number. Name the marks with {flag('rating')}.")
        elif not cells.dtype.is_integer() and cells.dtype != pl.Float32:
            cells = cells.cast(pl.Float64)
        marks: Floats = cells.to_numpy()
        if self.missing_numbers:
            marks = np.where(np.isin(marks, self.missing_numbers), np.nan, marks)
        if (
            marks.dtype.kind == "f"
            and len(marks)
            and float(max(np.fmax.reduce(marks), -np.fmin.reduce(marks))) > LARGEST
        ):
            row = int(np.nanargmax(abs(marks)))
            raise DataError(f"{place(row)}: {marks[row]} is infinite or too large to be a rating. Correct or clear it.")
        return marks

    def _parse(self, cells: pl.Series, place: Callable[[int], str]) -> pl.Series:
        numbers = cells.cast(pl.Float64, strict=False)
        if numbers.null_count() == cells.null_count() and self.decimal != "," and not self.missing_words:
            return numbers
        text = cells.str.strip_chars().str.to_lowercase()
        text = text.set(text.is_in(BLANKS + self.missing_words).fill_null(False), None)
        text = text.str.replace_many(_OTHER_FORMS)
        numbers = self._with_points(text, place).cast(pl.Float64, strict=False)
        if len(bad := (numbers.is_null() & text.is_not_null()).arg_true()):
            cell = cells[bad[0]].strip()
            advice = flag("missing", printable(cell) if cell.isalnum() and len(cell) < 30 else "")
            raise DataError(
                f"{place(bad[0])}: {quoted(cell)} is not a number. "
                f"Correct it, or if it means 'not rated' give {advice}."
            )
        return numbers

    def _with_points(self, text: pl.Series, place: Callable[[int], str]) -> pl.Series:
        """With a point as the decimal mark. `1,234` alone could be either of two numbers."""
        grouped = {mark: text.str.contains(rf"^[-+]?[1-9]\d{{0,2}}(\{mark}\d{{3}})+(\D\d+)?$") for mark in ".,"}
        if self.decimal:
            other = "," if self.decimal == "." else "."
            text = text.str.replace_all(other, "", literal=True).zip_with(grouped[other].fill_null(False), text)
            return text.str.replace(self.decimal, ".", literal=True)
        plain = {mark: (text.str.contains(rf"^[-+]?\d*\{mark}\d+$") & ~grouped[mark]).any() for mark in ".,"}
        commas = plain[","] or (self.usual_decimal == "," and not plain["."])
        doubtful = grouped["," if not commas else "."]
        if doubtful.any() and not (commas and (plain["."] or not text.str.contains(",", literal=True).any())):
            row = doubtful.arg_true()[0]
            raise DataError(
                f"{place(row)}: {quoted(text[row])} could be a fraction or in the thousands. "
                f"Give the decimal mark, '.' or ',', with {flag('decimal')}."
            )
        return text.str.replace(",", ".", literal=True)

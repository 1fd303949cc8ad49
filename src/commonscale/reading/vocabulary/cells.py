"""Tells numbers and blanks from other text."""

import numpy as np
import polars as pl

BLANKS = ["", "nan", "na", "n/a", "#n/a", "null", "none", "\\n", "-", "\u2013", "\u2014"]


def is_number(cell: str) -> bool:
    """Say whether a cell holds a finite number, with either decimal separator."""
    try:
        return bool(np.isfinite(as_number(cell))) and "_" not in cell
    except ValueError:
        return False


def is_blank(cell: str | None) -> bool:
    """Say whether a cell is empty, or holds a usual word for 'no value'."""
    return cell is None or cell.strip().lower() in BLANKS


def holds_numbers(cells: pl.Series) -> bool:
    """Say whether a column could hold ratings: some cell is a number, or all are blank."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return True
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return False
    return any(is_number(cell) for cell in cells if cell) or all(map(is_blank, cells))


def as_number(cell: str) -> float:
    """Read one number, which may have a decimal comma or the true minus sign."""
    return float(cell.replace(",", ".").replace("\u2212", "-"))

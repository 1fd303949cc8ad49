"""Finds the totals and averages in the margins of a wide table, which show only while it is still a grid."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.reading.vocabulary.headers import (
    STATISTIC_LABEL,
    is_labelled_total,
)

ROUNDING_TOLERANCE = 0.0501
"""How far an average can be from the true one when it is shown to one decimal."""
_FEWEST_MATCHES = 3
_ENOUGH_CELLS = 200  # so many matches are no chance


def total_rows(labels: pl.Series, grid: Floats) -> Ints:
    """Find the rows that sum up the others: by their label, or as the last row by their arithmetic.

    Transpose the grid to find such columns.
    """
    found = is_labelled_total(labels)
    rest = np.flatnonzero(~found & np.isfinite(grid).any(axis=1))
    # Beside a plain total, `Max` and `Count` are statistics too, and no people.
    is_statistic = is_labelled_total(labels, STATISTIC_LABEL)
    while len(rest) > 1 and is_statistic[rest[-1]] and found[: rest[-1]].any():
        found[rest[-1]], rest = True, rest[:-1]
    if len(rest) > 2:
        cells = grid[:, np.flatnonzero(np.isfinite(grid[rest[-1]]))[:_ENOUGH_CELLS]]
        found[rest[-1]] = _sums_up(cells[rest[-1]], cells[rest[:-1]], is_suspect=bool(is_statistic[rest[-1]]))
    return np.flatnonzero(found)


def _sums_up(row: Floats, others: Floats, *, is_suspect: bool) -> bool:
    """Say whether a row is the sum or the mean of the others. A suspect label lowers the evidence needed."""
    n = np.isfinite(others).sum(axis=0)
    shared = np.isfinite(row) & (n > 0)
    if (shared & (n > 1)).sum() < _FEWEST_MATCHES - is_suspect:
        return False
    row, others, n = row[shared], others[:, shared], n[shared]
    total = np.nansum(others, axis=0)
    if np.allclose(row, total):
        return bool(row.max() > np.nanmax(others))
    # A rater may by chance be midway between the others, but will not give ratings that no one else has.
    is_finer = not np.isin(row % 1, others % 1).all()
    return (is_suspect or is_finer) and bool((abs(row - total / n) <= ROUNDING_TOLERANCE).all())

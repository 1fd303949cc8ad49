"""Finds the totals and averages in the margins of a wide table, which show only while it is still a grid."""

import re

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints
from commonscale.reading.vocabulary.headers import (
    MAXIMUM_LABEL,
    STATISTIC_LABEL,
    is_labelled_total,
)

ROUNDING_TOLERANCE = 0.0501
"""How far an average can be from the true one when it is shown to one decimal."""
_FEWEST_MATCHES, _MATCHES_OF_TWO = 3, 5
_SCALE_TOPS = (10, 20, 100)
# These come from a formula that cannot be checked, or from a judgement of the whole.
_UNCHECKABLE_LABEL = r"(?i)sub|grand|weighted|overall|final|std|dev"
_ENOUGH_CELLS = 200  # so many matches are no chance


def total_rows(labels: pl.Series, grid: Floats) -> Ints:
    """Find the rows that sum up the others: by their label and their cells, or as the last row by arithmetic.

    Transpose the grid to find such columns.
    """
    found, is_maximum = is_labelled_total(labels), is_labelled_total(labels, MAXIMUM_LABEL)
    if (found | is_maximum).any():
        ordinary = grid[~found & ~is_maximum]
        suspects = np.flatnonzero(found)
        for at in np.flatnonzero(is_maximum):
            found[at] = _is_maximum(str(labels[int(at)]), grid[at], ordinary)
        others = grid[~found]
        for at in suspects:
            found[at] = not _could_be_marks(str(labels[int(at)]), grid[at], others)
    rest = np.flatnonzero(~found & np.isfinite(grid).any(axis=1))
    # Beside a plain total, `Max` and `Count` are statistics too, and no people.
    is_statistic = is_labelled_total(labels, STATISTIC_LABEL)
    while len(rest) > 1 and is_statistic[rest[-1]] and found[: rest[-1]].any():
        found[rest[-1]], rest = True, rest[:-1]
    if len(rest) > 2:
        cells = grid[:, np.flatnonzero(np.isfinite(grid[rest[-1]]))[:_ENOUGH_CELLS]]
        found[rest[-1]] = _sums_up(cells[rest[-1]], cells[rest[:-1]], is_suspect=bool(is_statistic[rest[-1]]))
    return np.flatnonzero(found)


def scale_top(highest: float) -> float:
    """Give the top of the smallest usual scale that holds a mark."""
    return next((top for top in _SCALE_TOPS if highest <= top), highest)


def _is_maximum(label: str, row: Floats, others: Floats) -> bool:
    """Say whether a row holds the most points that can be given. A person called Max gives marks that vary."""
    marks = row[np.isfinite(row)]
    if not len(marks) or not len(others):
        return False
    return label.casefold() != "max" or (
        np.ptp(marks) == 0 and not (others > row).any() and (len(marks) > 2 or not (others == row).any())
    )


def _could_be_marks(label: str, row: Floats, others: Floats) -> bool:
    """Say whether a row that is labelled as a total holds marks like the others', which are no summary of them."""
    shared = np.flatnonzero(np.isfinite(row) & np.isfinite(others).any(axis=0))[:_ENOUGH_CELLS]
    if len(shared) < 2 or re.search(_UNCHECKABLE_LABEL, label):
        return False
    row, others = row[shared], others[:, shared]
    if row.max() > scale_top(np.nanmax(others)) or not np.isin(row % 1, others % 1).all():
        return False
    if "rank" in label.casefold():
        return bool(row.min() > 1)
    if "median" in label.casefold():
        return not np.allclose(row, np.nanmedian(others, axis=0))
    # A mean may be rounded to a whole mark, and a total may be out of date in a few cells.
    matches = (abs(row - np.nanmean(others, axis=0)) <= 0.5) | np.isclose(row, np.nansum(others, axis=0))
    return bool(matches.mean() <= 0.5)


def _sums_up(row: Floats, others: Floats, *, is_suspect: bool) -> bool:
    """Say whether a row is the sum or the mean of the others. A suspect label lowers the evidence needed."""
    n = np.isfinite(others).sum(axis=0)
    shared = np.isfinite(row) & (n > 0)
    if (shared & (n > 1)).sum() < _FEWEST_MATCHES - is_suspect:
        return False
    row, others, n = row[shared], others[:, shared], n[shared]
    total = np.nansum(others, axis=0)
    if np.allclose(row, total):
        # A few small marks are easily the sum of two others, and the last of three places always is.
        could_be_marks = row.max() <= scale_top(np.nanmax(others)) and n.max() == 2 and not is_suspect
        is_chance = could_be_marks and (len(row) < _MATCHES_OF_TWO or np.ptp(row) == 0)
        return bool(row.max() > np.nanmax(others) and not is_chance)
    # A rater may by chance be midway between the others, but will not give ratings that no one else has.
    is_finer = not np.isin(row % 1, others % 1).all()
    return (is_suspect or is_finer) and bool((abs(row - total / n) <= ROUNDING_TOLERANCE).all())

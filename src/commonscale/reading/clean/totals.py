"""Finds the totals and averages that people add to their sheets."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Ints, Mask
from commonscale.reading.layout.names import STATISTIC, SUMMARY

_LONGEST_LABEL = 40
_ENOUGH_CELLS = 200  # so many matches are no chance


def named_as_summary(ids: pl.Series, pattern: str = SUMMARY) -> Mask:
    found = np.zeros(len(ids), bool)
    for part in ids.struct.unnest() if ids.dtype == pl.Struct else [ids]:
        if part.dtype == pl.String:
            found |= part.str.head(_LONGEST_LABEL).str.contains(pattern).fill_null(False).to_numpy()
    return found


def summary_lines(labels: pl.Series, grid: Floats) -> Ints:
    """The rows of a wide table that sum up the others: by their label, or as the last row by their arithmetic."""
    found = named_as_summary(labels)
    rest = np.flatnonzero(~found & np.isfinite(grid).any(axis=1))
    # Beside a plain total, `Max` and `Count` are statistics too, and no people.
    is_statistic = named_as_summary(labels, STATISTIC)
    while len(rest) > 1 and is_statistic[rest[-1]] and found[: rest[-1]].any():
        found[rest[-1]], rest = True, rest[:-1]
    if len(rest) > 2:
        marks = grid[:, np.flatnonzero(np.isfinite(grid[rest[-1]]))[:_ENOUGH_CELLS]]
        found[rest[-1]] = _sums_up(marks[rest[-1]], marks[rest[:-1]], suspect=bool(is_statistic[rest[-1]]))
    return np.flatnonzero(found)


def _sums_up(line: Floats, others: Floats, *, suspect: bool) -> bool:
    n = np.isfinite(others).sum(axis=0)
    shared = np.isfinite(line) & (n > 0)
    if (shared & (n > 1)).sum() < (2 if suspect else 3):
        return False
    line, others, n = line[shared], others[:, shared], n[shared]
    total = np.nansum(others, axis=0)
    if np.allclose(line, total):
        return bool(line.max() > np.nanmax(others))
    # A rater may by chance be midway between the others, but will not use marks that no one else has.
    is_finer = not np.isin(line % 1, others % 1).all()
    return (suspect or is_finer) and bool((abs(line - total / n) <= 0.0501).all())


def summarises(marks: pl.DataFrame) -> bool:
    """Whether a suspect's marks, in a long table, are for the most part the sum, mean or median of the others'.

    The columns are `suspect`, `other` (the item of a suspect rater, or the reverse) and `mark`.
    """
    mark = pl.col("mark")
    rest = (
        marks.filter(~pl.col("suspect")).group_by("other").agg(sum=mark.sum(), mean=mark.mean(), median=mark.median())
    )
    both = marks.filter("suspect").join(rest, on="other", how="left")
    matches = pl.any_horizontal((mark - pl.col(name)).abs() <= 0.0501 for name in ("sum", "mean", "median"))
    return bool(both.select(matches.fill_null(True).mean()).item() >= 0.9)

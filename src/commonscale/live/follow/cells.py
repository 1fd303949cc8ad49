"""Reads the numbers in a source's rows. Unlike the reading of a file, it raises no error for a bad cell."""

from collections.abc import Callable

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.durations import HalfLife
from commonscale.core.errors import DataError
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.parse.times import plain_numbers, seconds
from commonscale.reading.parse.weights import weights_in


class CellParser:
    """Turns ratings, weights and times into numbers, with NaN for a blank and infinity for a cell that is unusable."""

    def __init__(self, options: ReadingOptions, latest_time: Callable[[], float]) -> None:
        self._parser, self._latest_time = RatingParser.of(options, None), latest_time
        self._is_in_seconds = options.half_life is not None and HalfLife.of(options.half_life).is_in_seconds

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Replace the column `rating`, and `weight` and `time` where there are such.

        The further column `cell` keeps the rating as it was written.
        """
        parsers = {"rating": self._ratings, "weight": self._weights, "time": self._times}
        return rows.with_columns(cell="rating").with_columns(
            pl.Series(name, _leniently(parse, rows[name]) if len(rows) else [], pl.Float64)
            for name, parse in parsers.items()
            if name in rows
        )

    def _ratings(self, cells: pl.Series) -> Floats:
        return self._parser(cells, str)

    def _weights(self, cells: pl.Series) -> Floats:
        weights = weights_in(cells, self._parser, str)
        return np.where(weights >= 0, weights, np.inf)

    def _times(self, cells: pl.Series) -> Floats:
        if not self._is_in_seconds:
            return np.where(np.isnan(numbers := plain_numbers(cells)), np.inf, numbers)
        day_first, month_first = seconds(cells)
        earlier, later = np.fmin(day_first, month_first), np.fmax(day_first, month_first)
        # Ages count from the newest rating, so one mistyped year would make all the others ancient.
        return np.where((earlier == later) & (later <= self._latest_time()), later, np.inf)


def _leniently(parse: Callable[[pl.Series], Floats], cells: pl.Series) -> Floats:
    """Parse cells, with infinity for each one that raises an error. Bisection finds the few bad among many."""
    try:
        return parse(cells).astype(np.float64)
    except DataError:
        if cells.n_unique() == 1:
            return np.full(len(cells), np.inf)
    distinct = cells.unique(maintain_order=True)
    halves = distinct[: len(distinct) // 2], distinct[len(distinct) // 2 :]
    known = pl.DataFrame({"cell": distinct, "number": np.concatenate([_leniently(parse, half) for half in halves])})
    joined = cells.to_frame("cell").join(known, on="cell", how="left", nulls_equal=True, maintain_order="left")
    return joined["number"].to_numpy()

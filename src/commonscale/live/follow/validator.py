"""Keeps the rows that can be scored, and reports the others."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.formatting import count, quoted
from commonscale.core.messages import Message
from commonscale.live.follow.announce import announce
from commonscale.reading.clean.outliers import reach, usual_range, with_rounding
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedChunk
from commonscale.reading.parse.numbers import RatingParser

MOST_ROWS_SHOWN = 5
MOST_ROWS_REMEMBERED = 100_000

_NO_RATER = Message("missing_id", "without a rater")
_NO_ID = Message("missing_id", "without a rater or an item")
_NO_NUMBER = Message("bad_rating", "whose rating is no usable number")
_OFF_SCALE = Message("off_scale", "outside the scale")
_OUTLIER = Message("outlier", "far outside the other raters' marks, which {--scale} would allow")


class RowValidator:
    """Skips the rows for which `score` would refuse a table, as one bad row must not stop a follower."""

    def __init__(self, options: ReadingOptions) -> None:
        self.scale, self._parse = options.scale, RatingParser.of(options, None)
        self._reported: set[tuple[object, ...]] = set()

    def valid_of_all(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the valid rows of the whole table. Without a scale, the ratings themselves say what is an outlier."""
        rows = self._readable(rows)
        if self.scale is not None:
            return self._within(rows, self.scale)
        while len(rows):
            raters = Factoriser().code(Hashed.of(rows["rater"]))
            if (
                usual := usual_range(CodedChunk({"rater": raters}, [rows["rating"].to_numpy()], range(len(rows))), 0)
            ) is None:
                break
            rows = self._within(rows, reach(*usual))
        return rows

    def valid_of_some(self, rows: pl.DataFrame, allowed: tuple[float, float]) -> pl.DataFrame | None:
        """Keep the valid rows of some raters. Give None if it takes all rows to tell whether a mark is an outlier."""
        rows = self._readable(rows)
        outliers = _cells(rows.filter(~pl.col("rating").is_between(*allowed)))
        if self.scale is None and not self._reported.issuperset(outliers):
            return None
        return self._within(rows, allowed)

    def report_missing_rater(self) -> None:
        """Report a logged change to a row that has no rater, by which it could be fetched."""
        self._report([(None, None, None)], _NO_RATER)

    def _report(self, rows: Iterable[tuple[object, ...]], cause: Message) -> None:
        """Announce those of the skipped rows that have not been reported before."""
        new = [row for row in rows if row not in self._reported]
        if len(self._reported) > MOST_ROWS_REMEMBERED:
            self._reported.clear()
        self._reported.update(new)
        if new:
            announce(
                Message(
                    cause.kind,
                    "Skipped {number} {cause} (rater, item, rating): {rows}",
                    number=count(len(new), "row"),
                    cause=cause,
                    rows="; ".join(", ".join(map(_shown, row)) for row in new[:MOST_ROWS_SHOWN]),
                )
            )

    def _readable(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the rows that have both ids and a number, with that number as their rating."""
        marks = pl.Series(self._numbers(rows["rating"]), dtype=pl.Float64)
        is_bad, is_rated = marks.is_infinite(), marks.is_finite()
        is_named = rows.select(pl.all_horizontal(pl.col("rater", "item") != "").fill_null(False)).to_series()
        self._report(_cells(rows.filter(is_bad)), _NO_NUMBER)
        self._report(_cells(rows.filter(is_rated & ~is_named)), _NO_ID)
        return rows.with_columns(rating=marks).filter(is_rated & is_named)

    def _numbers(self, cells: pl.Series) -> Floats:
        """Parse ratings, with NaN for none and infinity for a bad one. Bisection finds the few bad among many."""
        try:
            return self._parse(cells, str).astype(np.float64)
        except DataError:
            if cells.n_unique() == 1:
                return np.full(len(cells), np.inf)
        distinct = cells.unique(maintain_order=True)
        marks = np.concatenate(
            [self._numbers(half) for half in (distinct[: len(distinct) // 2], distinct[len(distinct) // 2 :])]
        )
        known = pl.DataFrame({"cell": distinct, "mark": marks})
        return (
            cells.to_frame("cell")
            .join(known, on="cell", how="left", nulls_equal=True, maintain_order="left")["mark"]
            .to_numpy()
        )

    def _within(self, rows: pl.DataFrame, ends: tuple[float, float]) -> pl.DataFrame:
        is_inside = pl.col("rating").is_between(*with_rounding(ends))
        self._report(_cells(rows.filter(~is_inside)), _OFF_SCALE if self.scale else _OUTLIER)
        return rows.filter(is_inside)


def _cells(rows: pl.DataFrame) -> Iterable[tuple[object, ...]]:
    return rows.select("rater", "item", "rating").iter_rows()


def _shown(cell: object) -> str:
    # SQLite's spelling of a text has quotes of its own.
    return "blank" if cell in (None, "") else quoted(cell).replace("''", "'")

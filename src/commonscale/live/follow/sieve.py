"""Keeps the rows that can be scored, and reports the others."""

import logging
from collections.abc import Iterable

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.core.errors import DataError
from commonscale.core.factorise import Factoriser, Keyed
from commonscale.core.formatting import count, quoted
from commonscale.reading.clean.outliers import reach, usual_range
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import Part
from commonscale.reading.parse.numbers import RatingParser

SHOWN, REMEMBERED = 5, 100_000


class Sieve:
    def __init__(self, options: ReadingOptions) -> None:
        self.scale, self.read_marks = options.scale, RatingParser.of(options, None)
        self.reported: set[tuple[object, ...]] = set()

    def whole(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Of all rows. Without a scale, the slips are those for which `score` would refuse the table."""
        rows = self._readable(rows)
        if self.scale is not None:
            return self._within(rows, self.scale)
        while len(rows):
            raters = {"rater": Factoriser().code(Keyed.of(rows["rater"]))}
            if (usual := usual_range(Part(raters, [rows["rating"].to_numpy()], range(len(rows))), 0)) is None:
                break
            rows = self._within(rows, reach(*usual))
        return rows

    def part(self, rows: pl.DataFrame, allowed: tuple[float, float]) -> pl.DataFrame | None:
        """Of some raters' rows. None if it takes all rows to tell whether a new mark is a slip."""
        rows = self._readable(rows)
        if self.scale is None and not self.reported.issuperset(
            rows.filter(~pl.col("rating").is_between(*allowed)).iter_rows()
        ):
            return None
        return self._within(rows, allowed)

    def report(self, rows: Iterable[tuple[object, ...]], cause: str) -> None:
        """Each row once."""
        new = [row for row in rows if row not in self.reported]
        if len(self.reported) > REMEMBERED:
            self.reported.clear()
        self.reported.update(new)
        if new:
            shown = "; ".join(
                ", ".join("blank" if cell is None else quoted(cell).replace("''", "'") for cell in row)
                for row in new[:SHOWN]
            )
            logging.getLogger("commonscale").warning(
                f"Skipped {count(len(new), 'row')} {cause} (rater, item, rating): {shown}"
            )

    def _readable(self, rows: pl.DataFrame) -> pl.DataFrame:
        marks = pl.Series(self._marks(rows["rating"]), dtype=pl.Float64)
        is_bad, is_rated = marks.is_infinite(), marks.is_finite()
        is_named = rows.select(pl.all_horizontal(pl.col("rater", "item") != "").fill_null(False)).to_series()
        self.report(rows.filter(is_bad).iter_rows(), "whose rating is no usable number")
        self.report(rows.filter(is_rated & ~is_named).iter_rows(), "without a rater or an item")
        return rows.with_columns(rating=marks).filter(is_rated & is_named)

    def _marks(self, cells: pl.Series) -> Floats:
        """With NaN for no rating, and infinity for a bad one. Halving finds the few bad cells among many."""
        try:
            return self.read_marks(cells, str).astype(np.float64)
        except DataError:
            if cells.n_unique() == 1:
                return np.full(len(cells), np.inf)
        distinct = cells.unique(maintain_order=True)
        marks = np.concatenate(
            [self._marks(half) for half in (distinct[: len(distinct) // 2], distinct[len(distinct) // 2 :])]
        )
        known = pl.DataFrame({"cell": distinct, "mark": marks})
        return (
            cells.to_frame("cell")
            .join(known, on="cell", how="left", nulls_equal=True, maintain_order="left")["mark"]
            .to_numpy()
        )

    def _within(self, rows: pl.DataFrame, ends: tuple[float, float]) -> pl.DataFrame:
        is_inside = pl.col("rating").is_between(*ends)
        cause = "outside the scale" if self.scale else "far outside the other raters' marks, which --scale would allow"
        self.report(rows.filter(~is_inside).iter_rows(), cause)
        return rows.filter(is_inside)

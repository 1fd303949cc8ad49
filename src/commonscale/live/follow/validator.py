"""Keeps the rows that can be scored, and reports the others."""

from collections.abc import Iterable

import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.factorise import Factoriser, Hashed
from commonscale.core.formatting import count, quoted
from commonscale.core.messages import Message
from commonscale.live.follow.announce import announce
from commonscale.reading.clean.outliers import reach, usual_range, with_rounding
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedChunk

FEWEST_TO_REFUSE = 20  # a new site's first few rows may all be bad by chance
MOST_ROWS_SHOWN = 5
MOST_ROWS_REMEMBERED = 100_000

_NO_RATER = Message("missing_id", "without a rater")
_NO_ID = Message("missing_id", "without a rater or an item")
_UNUSABLE = {
    "rating": Message("bad_rating", "whose rating is no usable number"),
    "weight": Message("not_a_weight", "whose weight is no number from 0 up"),
    "time": Message("not_a_time", "whose time is blank, unclear or in the future"),
}
_ADVICE = {
    "rating": Message("advice", "Check {--rating}. Words need {--labels}."),
    "weight": Message("advice", "Check {--weight}. Words need {--labels}."),
    "time": Message("advice", "Check {--time}. For dates, {--half-life} needs a unit, as in 90d."),
}
_OFF_SCALE = Message("off_scale", "outside the scale")
_OUTLIER = Message("outlier", "far outside the other raters' marks, which {--scale} would allow")


class RowValidator:
    """Skips the rows for which `score` would refuse a table, as one bad row must not stop a follower.

    It takes the rows as `CellParser` gives them.
    """

    def __init__(self, options: ReadingOptions) -> None:
        self.scale = options.scale
        self._reported: set[tuple[object, ...]] = set()

    def valid_of_all(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Keep the valid rows of the whole table. Without a scale, the ratings themselves say what is an outlier."""
        _require_some_usable(rows)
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
        """Keep the rows that have both ids and usable numbers. A blank rating or a weight of 0 is no rating."""
        is_kept = rows["rating"].is_not_nan()
        if "weight" in rows:
            is_kept &= rows["weight"] != 0
        for name, cause in _UNUSABLE.items():
            if name in rows and (is_bad := is_kept & rows[name].is_infinite()).any():
                self._report(_cells(rows.filter(is_bad), "cell"), cause)
                is_kept &= ~is_bad
        is_named = rows.select(pl.all_horizontal(pl.col("rater", "item") != "").fill_null(False)).to_series()
        self._report(_cells(rows.filter(is_kept & ~is_named), "cell"), _NO_ID)
        return rows.drop("cell").filter(is_kept & is_named)

    def _within(self, rows: pl.DataFrame, ends: tuple[float, float]) -> pl.DataFrame:
        is_inside = pl.col("rating").is_between(*with_rounding(ends))
        self._report(_cells(rows.filter(~is_inside)), _OFF_SCALE if self.scale else _OUTLIER)
        return rows.filter(is_inside)


def _require_some_usable(rows: pl.DataFrame) -> None:
    """Refuse a column in which no cell is usable. Then an option is wrong, and skipping would empty the scores."""
    is_rated = rows["rating"].is_not_nan()
    if (n_rated := int(is_rated.sum())) < FEWEST_TO_REFUSE:
        return
    for name, cause in _UNUSABLE.items():
        if name in rows and rows[name].filter(is_rated).is_infinite().all():
            raise DataError(
                cause.kind,
                "All {rows} are rows {cause}, so the scores were left as they were. {advice}",
                rows=count(n_rated, "rating"),
                cause=cause,
                advice=_ADVICE[name],
            )


def _cells(rows: pl.DataFrame, rating: str = "rating") -> Iterable[tuple[object, ...]]:
    return rows.select("rater", "item", rating).iter_rows()


def _shown(cell: object) -> str:
    # SQLite's spelling of a text has quotes of its own.
    return "blank" if cell in (None, "") else quoted(cell).replace("''", "'")

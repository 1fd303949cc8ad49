"""Sets each judge's marks beside those that the others gave the same entries."""

from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from commonscale.analysis.findings import Findings
from commonscale.analysis.reasons import NEGLIGIBLE, shown_digits
from commonscale.analysis.tables import adjusted_table, raters_table
from commonscale.core.ids import key_of, keys_of

FEWEST_FOR_AGREEMENT = 5  # a correlation of fewer marks says next to nothing


class Mark(NamedTuple):
    item: str
    rating: float
    others: float | None
    """The mean of the other judges' marks for the item."""
    converted: float


class Record(NamedTuple):
    """How one judge marked in one group."""

    marks: list[Mark]
    digits: int
    mean: float | None
    """Their mean on the items that others marked too."""
    others: float | None
    gap: float | None
    """How much higher they mark than the others, where the method measures it. A negligible gap is 0."""
    agreement: float | None


def records(found: Findings) -> Iterator[tuple[str, Record]]:
    """Give the key and the record of each judge."""
    fitted, rating = found.fitted, pl.col("rating")
    if fitted.ratings.rater_ids is None:
        return
    table = adjusted_table(fitted)
    if fitted.ratings.contexts is not None:  # an entry has one row, with the mean of the judge's marks
        table = table.group_by("rater", "item").agg(pl.mean("rating", "converted"))
    others = ((rating.sum() - rating) / (pl.len() - 1)).over("item")
    table = table.with_columns(
        keys_of(table["rater"]), keys_of(table["item"]), others=pl.when(pl.len().over("item") > 1).then(others)
    ).sort("rating", "item", descending=[fitted.ratings.sign > 0, False])
    by_rater, digits = table.partition_by("rater", as_dict=True), shown_digits(fitted)
    for rater in raters_table(fitted).iter_rows(named=True):
        own = by_rater[(key := key_of(rater["rater"]),)]
        shared = own.drop_nulls("others")
        if (gap := rater.get("leniency")) is not None:
            gap *= fitted.ratings.sign * (abs(gap) > NEGLIGIBLE * fitted.ratings.summary.range.width)
        marks = list(map(Mark._make, own.select(Mark._fields).iter_rows()))
        agreement = rater["agreement"] if len(shared) >= FEWEST_FOR_AGREEMENT else None
        yield key, Record(marks, digits, shared["rating"].mean(), shared["others"].mean(), gap, agreement)

"""Prepares for `duplicates="last"`: repeats are put in order of time, and a later blank withdraws a rating."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from commonscale.core.arrays import Ints
from commonscale.core.errors import DataError
from commonscale.core.formatting import count
from commonscale.core.messages import Ids, Message, Option
from commonscale.reading.layout.times import require_one_time
from commonscale.reading.options import ReadingOptions
from commonscale.reading.parse.coded import CodedChunk, CodedRatings, repeated_rows
from commonscale.reading.parse.times import instants
from commonscale.reading.sources.table import Table

_SAMPLE_ROWS = 2000


@dataclass(frozen=True)
class Revisions:
    """What was done about repeated ratings. Those of different raters can be added."""

    time_header: str | None = None
    """The column by which they were put in order, if any were."""
    n_withdrawn: int = 0
    withdrawn_items: tuple[str, ...] = ()

    def __add__(self, other: "Revisions") -> "Revisions":
        items = tuple(dict.fromkeys(self.withdrawn_items + other.withdrawn_items))
        return Revisions(self.time_header or other.time_header, self.n_withdrawn + other.n_withdrawn, items)

    def notes(self) -> Iterator[Message]:
        if self.time_header is not None:
            yield Message(
                "time_order",
                "Repeated ratings were put in order of {column}. At equal times, the later row counts as later.",
                column=Ids.of("column", [self.time_header]),
            )
        if self.n_withdrawn:
            yield Message(
                "withdrawn_ratings",
                "Left out {ratings} that a later blank withdrew, for {items}.",
                ratings=count(self.n_withdrawn, "rating"),
                items=Ids.of("item", self.withdrawn_items),
            )


def resolve_latest(coded: CodedRatings, table: Table, options: ReadingOptions, *, is_ordered: bool = True) -> Revisions:
    """Make the latest rating of each pair its last row, and drop the blank rows that parsing kept for this.

    Give `is_ordered=False` where the order of the rows means nothing, and so cannot decide between equal times.
    """
    if options.duplicates != "last" or not coded.chunks:
        return Revisions()
    if not coded.raw.times and not any(np.isnan(chunk.ratings[0]).any() for chunk in coded.chunks):
        return Revisions()
    whole, revisions = coded.whole(), Revisions()
    is_blank = np.logical_and.reduce([np.isnan(column) for column in whole.ratings])
    keys = coded.row_keys()
    repeated = repeated_rows(keys if "rater" in whole.codes else keys[:0])
    order, is_dropped = np.arange(len(is_blank)), is_blank.copy()
    if len(repeated):
        pair = np.unique(keys[repeated], return_inverse=True)[1]
        by_time = np.arange(len(repeated))
        time_header = None
        if coded.raw.times:
            time_header = table.headers[coded.raw.times[0]]
            by_time = _by_time(coded, whole.take(repeated), pair, table, is_ordered=is_ordered)
        order[repeated] = repeated[by_time]
        is_withdrawn = is_blank[repeated[_last_of_each(pair, by_time)]][pair] & ~is_blank[repeated]
        is_dropped[repeated[is_withdrawn]] = True
        items = coded.names("item", np.unique(whole.codes["item"][repeated[is_withdrawn]]))
        revisions = Revisions(time_header, int(is_withdrawn.sum()), tuple(items))
    if len(repeated) or is_dropped.any():
        coded.replace_rows([whole.take(order[~is_dropped[order]])])
    return revisions


def _last_of_each(pair: Ints, order: Ints) -> Ints:
    """Give the row of each pair that comes last in an order."""
    backwards = order[::-1]
    return backwards[np.unique(pair[backwards], return_index=True)[1]]


def _by_time(coded: CodedRatings, rows: CodedChunk, pair: Ints, table: Table, *, is_ordered: bool) -> Ints:
    """Sort the rows of repeated pairs by time, and ask where that order is in doubt."""
    require_one_time(table, coded.raw.times)
    (at,) = coded.raw.times
    # A sample of the other rows helps to tell whether the day or the month comes first.
    cells = pl.concat([rows.cells[at], coded.cells(at).gather_every(1 + coded.n_rows // _SAMPLE_ROWS)])
    readings = [reading[: len(pair)] for reading in instants(cells)]
    if len(unread := np.flatnonzero(np.isnan(readings[0]))):
        raise DataError(
            "not_a_time",
            "{place}: {cell} is not a time, so the last rating is not known. Write it as in 2026-03-01 14:30, name "
            "another column with {--time}, or to go by the order of the rows leave this one out with {--ignore}.",
            place=table.locate(rows.row_numbers[unread[0]], table.headers[at]),
            cell=rows.quoted(at, int(unread[0])),
        )
    orders = [np.argsort(reading, kind="stable") for reading in readings]
    if (_last_of_each(pair, orders[0]) != _last_of_each(pair, orders[-1])).any():
        raise DataError(
            "ambiguous_date",
            "{source}: the dates in {column} could have the day or the month first, which changes the last rating. "
            "Write them as in 2026-03-01, or to go by the order of the rows leave the column out with {--ignore}.",
            source=table.name,
            column=Ids.of("column", [table.headers[at]]),
        )
    if not is_ordered:
        marks = np.array(rows.ratings, np.float64)
        ranked = np.lexsort(marks).argsort()
        one, other = (marks[:, _last_of_each(pair, np.lexsort((sign * ranked, readings[0])))] for sign in (1, -1))
        if not np.array_equal(one, other, equal_nan=True):
            raise DataError(
                "equal_times",
                "{source}: a rater gave an item different marks at the same {column}, so the last is not known. "
                "Name a finer column with {--time}, or give {mean}.",
                source=table.name,
                column=Ids.of("column", [table.headers[at]]),
                mean=Option("duplicates", "mean"),
            )
    return orders[0]

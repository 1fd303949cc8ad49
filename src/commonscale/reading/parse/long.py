"""Parses a chunk of a table that has a row for each rating."""

from functools import partial

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.reading.layout.roles import Layout
from commonscale.reading.parse.entries import Entries, RowCounts, id_columns
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.sources.table import Chunk, Table, row_numbers_at


def long_entries(
    table: Table, layout: Layout, parser: RatingParser, chunk: Chunk, *, keep_blanks: bool = False
) -> Entries:
    """Give the rows that have a rating and all their ids, and count the others by what they lack.

    With `keep_blanks` a row needs only its ids, as its blank may withdraw an earlier rating.
    """
    ids, row_numbers = id_columns(table, layout, chunk), chunk.row_numbers

    def locate(header: str, row: int) -> str:
        return table.locate(row_numbers[row], header)

    ratings: list[Floats] = []
    is_repeated_header = np.zeros(len(row_numbers), bool)
    for at, cells in zip(layout.rating_columns, chunk.columns[-len(layout.rating_columns) :], strict=True):
        header = table.headers[at]
        if cells.dtype == pl.String and not table.is_typed and (is_header := cells == header).any():
            is_repeated_header |= is_header.fill_null(False).to_numpy()  # files that were joined end to end
            cells = cells.set(is_header.fill_null(False), None)
        ratings.append(parser(cells, partial(locate, header), len(ratings)))

    blanks = [np.isnan(column) for column in ratings if column.dtype.kind == "f"]
    if not any(column.null_count() for column in ids.values()) and not any(blank.any() for blank in blanks):
        return Entries(ids, ratings, row_numbers, RowCounts())
    n_blank = sum(blanks, np.zeros(len(row_numbers), np.int64))
    is_unrated = n_blank == len(ratings)
    lacks_id = np.array([column.is_null().to_numpy() for column in ids.values()])
    kept = np.flatnonzero((~is_unrated | (keep_blanks & ~is_repeated_header)) & ~lacks_id.any(axis=0))
    n_headers = int(is_repeated_header.sum())
    n_empty = int((is_unrated & lacks_id.all(axis=0)).sum())
    counts = RowCounts(
        unrated=int(is_unrated.sum()) - n_empty - n_headers,
        blank_id=int((~is_unrated & lacks_id.any(axis=0)).sum()),
        repeated_header=n_headers,
        empty=n_empty,
        partly_rated=int(((n_blank > 0) & ~is_unrated)[kept].sum()),
    )
    unrated = np.flatnonzero(is_unrated & ~is_repeated_header)
    unrated_ids = {role: column.gather(unrated).unique(maintain_order=True) for role, column in ids.items()}
    ids = {role: column.gather(kept) for role, column in ids.items()}
    return Entries(
        ids, [column[kept] for column in ratings], row_numbers_at(row_numbers, kept), counts, unrated_ids=unrated_ids
    )

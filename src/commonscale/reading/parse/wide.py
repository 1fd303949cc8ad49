"""Parses a chunk of a wide table, and unpivots it."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats
from commonscale.reading.layout.roles import Layout
from commonscale.reading.parse.entries import Entries, RowCounts, id_columns
from commonscale.reading.parse.margins import total_rows
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.sources.table import Chunk, Table, row_numbers_at


def wide_entries(table: Table, layout: Layout, parser: RatingParser, chunk: Chunk) -> Entries:
    """Give an entry for each cell that holds a rating, but for those in totals and in rows without an id."""
    assert layout.across
    ids, n_rows = id_columns(table, layout, chunk), len(chunk.row_numbers)
    labels = pl.Series([(table.labels or table.headers)[at] for at in layout.rating_columns])
    grid = _grid(table, parser, chunk, labels)
    is_kept, total_labels = ~np.isnan(grid), []
    if table.has_header:
        for names, cells, kept in ((ids.get(layout.along), grid, is_kept), (labels, grid.T, is_kept.T)):
            if names is not None and len(totals := total_rows(names, cells)):
                kept[totals] = False
                total_labels += names.gather(totals).to_list()
    has_ids = np.ones(n_rows, bool)
    for names in ids.values():
        has_ids &= names.is_not_null().to_numpy()
    counts = RowCounts(
        unrated=int((~np.isfinite(grid).any(axis=1) & has_ids).sum()),
        blank_id=int(is_kept[~has_ids].any(axis=1).sum()),
        wide_rows=n_rows,
    )
    is_kept[~has_ids] = False

    per_row, is_column_used = is_kept.sum(axis=1), is_kept.any(axis=0)
    rows = np.flatnonzero(per_row)
    row_numbers = row_numbers_at(chunk.row_numbers, rows)
    ids = {role: names.gather(rows) for role, names in ids.items()}
    ids.setdefault(layout.along, pl.Series(row_numbers - table.first_number))
    positions = dict.fromkeys(ids, np.repeat(np.arange(len(rows), dtype=np.uint32), per_row[rows]))
    ids[layout.across] = labels.gather(np.flatnonzero(is_column_used))
    positions[layout.across] = np.broadcast_to((np.cumsum(is_column_used) - 1).astype(np.uint32), grid.shape)[is_kept]
    return Entries(ids, [grid[is_kept]], np.repeat(row_numbers, per_row[rows]), counts, total_labels, positions)


def _grid(table: Table, parser: RatingParser, chunk: Chunk, labels: pl.Series) -> Floats:
    """Give the ratings as a matrix. All columns are parsed as one, so that they agree on the decimal separator."""
    columns, n_rows = chunk.columns[-len(labels) :], len(chunk.row_numbers)
    if len({column.dtype for column in columns}) > 1:
        common = pl.Float64 if all(column.dtype.is_numeric() for column in columns) else pl.String
        columns = [column.cast(common) for column in columns]

    def locate(cell: int) -> str:
        return table.locate(chunk.row_numbers[cell % n_rows], labels[cell // n_rows])

    return np.ascontiguousarray(parser(pl.concat(columns), locate).reshape(len(columns), n_rows).T)

"""Parses a chunk of a wide table, and unpivots it."""

import numpy as np
import polars as pl

from commonscale.core.arrays import Floats, Mask
from commonscale.reading.layout.margins import total_rows
from commonscale.reading.layout.roles import Layout
from commonscale.reading.parse.entries import Entries, RowCounts, id_columns
from commonscale.reading.parse.numbers import RatingParser
from commonscale.reading.sources.table import Chunk, Table, row_numbers_at
from commonscale.reading.vocabulary.headers import IdRole, is_labelled_total


def wide_entries(
    table: Table, layout: Layout, parser: RatingParser, chunk: Chunk, *, keep_blanks: bool = False
) -> Entries:
    """Give an entry for each cell that holds a rating, but for those in totals and in rows without an id.

    With `keep_blanks` a blank cell of a named row has one too, as it may withdraw a rating in an earlier row.
    """
    assert layout.across
    ids, n_rows = id_columns(table, layout, chunk), len(chunk.row_numbers)
    grids = [_grid(table, parser, chunk, layout, criterion) for criterion in range(len(layout.weights) or 1)]
    cube, labels = _aligned(grids, layout)
    grid = cube[0] if len(cube) == 1 else np.fmax.reduce(cube)
    is_rated = ~np.isnan(grid)
    unrated_ids = _unrated_ids(layout, ids, labels, is_rated)
    is_total, total_labels = _totals(table, layout, ids, labels, grid)
    is_kept = is_rated & ~is_total
    has_ids = np.ones(n_rows, bool)
    for names in ids.values():
        has_ids &= names.is_not_null().to_numpy()
    counts = RowCounts(
        unrated=int((~np.isfinite(grid).any(axis=1) & has_ids).sum()),
        blank_id=int(is_kept[~has_ids].any(axis=1).sum()),
        wide_rows=n_rows,
    )
    # Where most cells are blank, a rater may have sent a form for each item, and a blank says nothing.
    if keep_blanks and layout.along in ids and 2 * is_kept.sum() > (~is_total[is_kept.any(axis=1)]).sum():
        is_kept = ~is_total
    is_kept[~has_ids] = False
    raters = _raters_beside(layout, chunk)
    if raters is not None:
        is_named = raters.is_not_null().to_numpy().reshape(-1, n_rows).T
        counts.blank_id += int((is_kept & is_rated & ~is_named).any(axis=1).sum())
        is_kept &= is_named
    if len(cube) > 1:
        counts.partly_rated = int((is_kept & is_rated & np.isnan(cube).any(axis=0)).any(axis=1).sum())

    per_row, is_column_used = is_kept.sum(axis=1), is_kept.any(axis=0)
    rows = np.flatnonzero(per_row)
    row_numbers = row_numbers_at(chunk.row_numbers, rows)
    ids = {role: names.gather(rows) for role, names in ids.items()}
    ids.setdefault(layout.along, table.row_ids(row_numbers))
    positions = dict.fromkeys(ids, np.repeat(np.arange(len(rows), dtype=np.uint32), per_row[rows]))
    if raters is None:
        ids[layout.across] = labels.gather(np.flatnonzero(is_column_used))
        places = (np.cumsum(is_column_used) - 1).astype(np.uint32)
        positions[layout.across] = np.broadcast_to(places, grid.shape)[is_kept]
    else:
        row, slot = np.nonzero(is_kept)
        ids["rater"] = raters.gather(slot * n_rows + row)
    ratings = [criterion[is_kept] for criterion in cube]
    return Entries(ids, ratings, np.repeat(row_numbers, per_row[rows]), counts, total_labels, positions, unrated_ids)


def _totals(
    table: Table, layout: Layout, ids: dict[IdRole, pl.Series], labels: pl.Series, grid: Floats
) -> tuple[Mask, list[object]]:
    """Find the cells in rows and columns of totals, and give the labels of those."""
    is_total, found = np.zeros(grid.shape, bool), []
    if table.has_header and not layout.rater_columns:
        for names, cells, mask in ((ids.get(layout.along), grid, is_total), (labels, grid.T, is_total.T)):
            if names is not None and len(totals := total_rows(names, cells)):
                mask[totals] = True
                found += names.gather(totals).to_list()
    return is_total, found


def _unrated_ids(
    layout: Layout, ids: dict[IdRole, pl.Series], labels: pl.Series, is_rated: Mask
) -> dict[IdRole, pl.Series]:
    """Give the ids of the rows and the columns that have no rating, other than those meant for totals."""
    assert layout.across
    found = {} if layout.rater_columns else {layout.across: labels.gather(np.flatnonzero(~is_rated.any(axis=0)))}
    if layout.along in ids:
        found[layout.along] = ids[layout.along].gather(np.flatnonzero(~is_rated.any(axis=1))).drop_nulls()
    return {role: names.filter(~is_labelled_total(names)) for role, names in found.items() if len(names)}


def _aligned(grids: list[Floats], layout: Layout) -> tuple[Floats, pl.Series]:
    """Give the criteria's matrices the same columns, and give the ids of those."""
    if not layout.criteria:
        return grids[0][None], pl.Series(layout.column_ids)
    places = {label: place for place, label in enumerate(dict.fromkeys(layout.column_ids))}
    cube = np.full((len(grids), len(grids[0]), len(places)), np.nan)
    for criterion, grid in enumerate(grids):
        cube[criterion][:, [places[layout.column_ids[at]] for at in _columns_of(layout, criterion)]] = grid
    return cube, pl.Series(list(places))


def _raters_beside(layout: Layout, chunk: Chunk) -> pl.Series | None:
    """Give the cells of the columns that name raters, one column after another."""
    if not layout.rater_columns:
        return None
    columns = chunk.columns[: -len(layout.rating_columns)][-len(layout.rater_columns) :]
    if all(column.dtype.is_numeric() for column in columns):  # a frame holds whole numbers with gaps as floats
        return (
            pl.concat([column.cast(pl.Float64).fill_nan(None) for column in columns])
            .cast(pl.String)
            .str.strip_suffix(".0")
        )
    return pl.concat([column.cast(pl.String) for column in columns])


def _grid(table: Table, parser: RatingParser, chunk: Chunk, layout: Layout, criterion: int) -> Floats:
    """Give one criterion's columns as a matrix. They are parsed as one, so as to agree on the decimal separator."""
    first, n_rows = len(chunk.columns) - len(layout.rating_columns), len(chunk.row_numbers)
    positions = _columns_of(layout, criterion)
    columns = [chunk.columns[first + at] for at in positions]
    if len({column.dtype for column in columns}) > 1:
        common = pl.Float64 if all(column.dtype.is_numeric() for column in columns) else pl.String
        columns = [column.cast(common) for column in columns]

    def locate(cell: int) -> str:
        header = (table.labels or table.headers)[layout.rating_columns[positions[cell // n_rows]]]
        return table.locate(chunk.row_numbers[cell % n_rows], header)

    return np.ascontiguousarray(parser(pl.concat(columns), locate, criterion).reshape(len(columns), n_rows).T)


def _columns_of(layout: Layout, criterion: int) -> list[int]:
    """Give the positions of a criterion's columns among the columns of ratings."""
    return [at for at in range(len(layout.rating_columns)) if not layout.criteria or layout.criteria[at] == criterion]

"""NumPy arrays and SciPy sparse matrices, in memory or in a file. Neither is ever made dense."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.id_lists import load_ids
from commonscale.reading.sources.streams import check_packing
from commonscale.reading.sources.table import BATCH_ROWS, Batch, Table, Task


def is_matrix(source: Any) -> bool:
    return isinstance(source, np.ndarray) or hasattr(source, "tocoo")


def load(path: Path) -> Any:
    name = printable(path)
    try:
        if not zipfile.is_zipfile(path):
            return np.load(path, mmap_mode="r", allow_pickle=False)
        with zipfile.ZipFile(path) as archive:
            check_packing(archive, name)
        with np.load(path, allow_pickle=False) as arrays:
            if len(arrays.files) == 1:
                return arrays[arrays.files[0]]
        from scipy.sparse import load_npz

        matrix = load_npz(path)
        if hasattr(matrix, "check_format"):
            matrix.check_format()  # SciPy trusts the indexes from here on
    except DataError:
        raise
    except Exception as error:  # these loaders have no common type of error
        raise DataError(
            f"{name} is neither one array of numbers nor a sparse matrix from scipy.sparse.save_npz. "
            "Pickled objects are never loaded."
        ) from error
    return matrix


def open_matrix(matrix: Any, name: str, options: ReadingOptions) -> tuple[Table, ReadingOptions]:
    """As a long table of the cells that hold a rating."""
    options.refuse("rater", "item", "rating", "by", "decimal", because="to a matrix")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise DataError(f"{name} must be a two-dimensional array of numbers, with NaN for 'not rated'.")
    roles = ["item", "rater"] if options.rows == "items" else ["rater", "item"]
    given = [getattr(options, f"{role}_ids") for role in roles]
    id_lists = [
        None if ids is None else load_ids(ids, role, size)
        for ids, role, size in zip(given, roles, matrix.shape, strict=True)
    ]

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        for cells in _dense_cells(matrix) if isinstance(matrix, np.ndarray) else _sparse_cells(matrix):
            yield lambda cells=cells: Batch([pl.Series(cells[at]) for at in wanted], cells[0])  # type: ignore[misc]

    def final_ids(at: int, positions: pl.Series) -> pl.Series:
        ids = id_lists[at]
        return positions.cast(pl.Int64) if ids is None else ids.gather(positions)

    notes = [
        f"The {role}s are named by {printable(ids)}."
        for role, ids in zip(roles, given, strict=True)
        if isinstance(ids, Path)
    ]
    table = Table(name, [*roles, "rating"], lambda _: pl.Series([0, 0]), read, final_ids=final_ids, notes=notes)
    return table, replace(options, rows=None, item_ids=None, rater_ids=None)


def _dense_cells(matrix: Any) -> Iterator[tuple[Any, Any, Any]]:
    step = max(1, BATCH_ROWS // max(matrix.shape[1], 1))
    for start in range(0, len(matrix), step):
        block = np.asarray(np.ma.filled(matrix[start : start + step].astype(np.float64), np.nan))
        row, column = np.nonzero(~np.isnan(block))
        yield row + start, column, block[row, column]


def _sparse_cells(matrix: Any) -> Iterator[tuple[Any, Any, Any]]:
    cells = matrix.tocoo(copy=False)  # keeps stored zeros, and repeats apart
    for start in range(0, cells.nnz, BATCH_ROWS):
        yield (
            cells.row[start : start + BATCH_ROWS],
            cells.col[start : start + BATCH_ROWS],
            cells.data[start : start + BATCH_ROWS],
        )

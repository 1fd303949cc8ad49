"""NumPy arrays and SciPy sparse matrices, in memory or in a file. Neither is ever made dense."""

import zipfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from commonscale.core.errors import DataError
from commonscale.core.formatting import printable
from commonscale.core.messages import Message, Quoted
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.compression import check_compression
from commonscale.reading.sources.id_lists import load_ids
from commonscale.reading.sources.table import CHUNK_ROWS, Chunk, Table, Task
from commonscale.reading.vocabulary.headers import IdRole


class _Cells(NamedTuple):
    """Some cells that hold a rating. The fields are in the order of the table's columns."""

    row: Any
    column: Any
    rating: Any


def is_matrix(source: Any) -> bool:
    return isinstance(source, np.ndarray) or hasattr(source, "tocoo")


def load(path: Path) -> Any:
    """Load the one array or sparse matrix in a `.npy` or `.npz` file."""
    name = printable(path)
    try:
        if not zipfile.is_zipfile(path):
            return np.load(path, mmap_mode="r", allow_pickle=False)
        with zipfile.ZipFile(path) as archive:
            check_compression(archive, name)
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
            "not_a_matrix",
            "{source} is neither one array of numbers nor a sparse matrix from scipy.sparse.save_npz. "
            "Pickled objects are never loaded.",
            source=name,
        ) from error
    return matrix


def open_matrix(matrix: Any, name: str, options: ReadingOptions) -> tuple[Table, ReadingOptions]:
    """Open a matrix as a long table of the cells that hold a rating, and give the options that are left to apply."""
    options.refuse("rater", "item", "rating", "by", "decimal", because="to a matrix")
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        raise DataError(
            "not_a_matrix",
            "{source} must be a two-dimensional array of numbers, with NaN for 'not rated'.",
            source=name,
        )
    roles: list[IdRole] = ["item", "rater"] if options.rows == "items" else ["rater", "item"]
    given = [getattr(options, f"{role}_ids") for role in roles]
    id_lists = [
        None if ids is None else load_ids(ids, role, size)
        for ids, role, size in zip(given, roles, matrix.shape, strict=True)
    ]

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        for cells in _dense_cells(matrix) if isinstance(matrix, np.ndarray) else _sparse_cells(matrix):
            yield lambda cells=cells: Chunk([pl.Series(cells[at]) for at in wanted], cells.row)  # type: ignore[misc]

    def final_ids(at: int, positions: pl.Series) -> pl.Series:
        ids = id_lists[at]
        return positions.cast(pl.Int64) if ids is None else ids.gather(positions)

    notes = tuple(
        Message("ids_from_file", "The {role}s are named by {file}.", role=role, file=Quoted(ids.name))
        for role, ids in zip(roles, given, strict=True)
        if isinstance(ids, Path)
    )
    if _is_padded(matrix):
        template = (
            "A {format} matrix is padded with zeros, so its zeros were taken as 'not rated'. "
            "If some are ratings, build it in the COO or CSR format."
        )
        notes += (Message("padding_left_out", template, format=matrix.format.upper()),)
    table = Table(name, [*roles, "rating"], lambda _: pl.Series([0, 0]), read, final_ids=final_ids, notes=notes)
    return table, replace(options, rows=None, item_ids=None, rater_ids=None)


def _dense_cells(matrix: Any) -> Iterator[_Cells]:
    step = max(1, CHUNK_ROWS // max(matrix.shape[1], 1))
    for start in range(0, len(matrix), step):
        chunk = np.asarray(np.ma.filled(matrix[start : start + step].astype(np.float64), np.nan))
        row, column = np.nonzero(~np.isnan(chunk))
        yield _Cells(row + start, column, chunk[row, column])


def _is_padded(matrix: Any) -> bool:
    """Say whether a matrix stores zeros to fill whole blocks or diagonals, which cannot be told from ratings."""
    kind = getattr(matrix, "format", None)
    return (kind == "dia" or (kind == "bsr" and matrix.blocksize != (1, 1))) and not matrix.data.all()


def _sparse_cells(matrix: Any) -> Iterator[_Cells]:
    cells = matrix.tocoo(copy=False)  # keeps stored zeros, and repeats apart
    if _is_padded(matrix):
        cells = cells.copy()
        cells.eliminate_zeros()
    for start in range(0, cells.nnz, CHUNK_ROWS):
        chunk = slice(start, start + CHUNK_ROWS)
        yield _Cells(cells.row[chunk], cells.col[chunk], cells.data[chunk])

"""pandas frames, which may keep ids in the index and any Python object in a cell."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from typing import Any

import polars as pl

from commonscale.core.frames import pandas_column
from commonscale.core.ids import key_of, spelling_of
from commonscale.core.messages import Message, Option
from commonscale.reading.sources.table import CHUNK_ROWS, SAMPLE_ROWS, Chunk, Table, Task


def open_pandas(frame: Any, name: str) -> Table:
    """Open a frame, of which only the columns that are asked for will be converted."""

    def parse(start: int, wanted: Sequence[int], rows: int = CHUNK_ROWS) -> Chunk:
        chunk = frame.iloc[start : start + rows]
        return Chunk([_from_pandas(pandas_column(chunk, at)) for at in wanted], range(start, start + len(chunk)))

    def read(wanted: Sequence[int], _numeric: Collection[int]) -> Iterator[Task]:
        return (partial(parse, start, wanted) for start in range(0, len(frame), CHUNK_ROWS))

    # An index without a name gets a blank header, as in a file.
    levels = ["" if level is None or level in frame.columns else level for level in frame.index.names]
    labels = [*levels, *frame.columns]
    return Table(
        name,
        list(map(str, labels)),
        lambda at: parse(0, [at], SAMPLE_ROWS).columns[0],
        read,
        first_number=0,
        labels=labels,
        notes=_sparse_notes(frame),
    )


def _sparse_notes(frame: Any) -> tuple[Message, ...]:
    """Give a note if sparse columns are filled with zeros, which in a sparse matrix would be no ratings."""
    if not any(key_of(getattr(dtype, "fill_value", None)) == "0" for dtype in frame.dtypes):
        return ()
    template = "The sparse columns are filled with 0, which counts as a value. If it means 'not rated', give {option}."
    return (Message("sparse_zeros", template, option=Option("missing", 0)),)


def _from_pandas(column: Any) -> pl.Series:
    """Convert a column. Python objects become text, which `writing.frames` turns back into the objects."""
    if column.dtype.name.startswith("Sparse"):
        column = column.sparse.to_dense()
    if (
        column.dtype == "category" and column.cat.categories.inferred_type != "string"
    ):  # Polars has only text categories
        categories = _from_pandas(column.cat.categories.to_series())
        return categories.extend_constant(None, 1).gather(column.cat.codes.to_numpy().astype("int64"))
    if column.dtype != "object":
        return pl.from_pandas(column.rename(""))  # type: ignore[return-value]
    try:
        codes, objects = column.factorize()
    except TypeError:  # a list or a dict cannot be hashed
        codes, objects = column.map(str, na_action="ignore").factorize()
    texts = pl.Series([spelling_of(value) for value in objects.tolist()], dtype=pl.String)
    return texts.extend_constant(None, 1).gather(codes)  # a missing value has the code -1

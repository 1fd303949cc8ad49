"""The ids of a matrix's rows or columns, from a list or a CSV file."""

import os
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import polars as pl

from commonscale.core.errors import DataError, OptionError
from commonscale.core.formatting import flag, quoted
from commonscale.reading.layout.columns import Layout
from commonscale.reading.layout.names import is_row_number, role_of
from commonscale.reading.options import ReadingOptions
from commonscale.reading.sources.delimited import open_delimited
from commonscale.reading.sources.streams import Stream
from commonscale.reading.sources.table import Table


def load_ids(source: Any, role: str, size: int, least: int | None = None) -> pl.Series:
    option = flag(f"{role}_ids")
    ids = (
        _from_file(Path(source), role, size)
        if isinstance(source, str | os.PathLike)
        else pl.Series(list(source), strict=False)
    )
    if not (least or size) <= len(ids) <= size:
        raise DataError(f"{option} gives {len(ids):,} ids, and the matrix has {size:,} {role}s.")
    if ids.has_nulls():
        raise DataError(f"{option} has a blank id, at position {ids.is_null().arg_true()[0]}.")
    if len(twice := ids.filter(ids.is_duplicated())):
        raise DataError(f"{option} gives {quoted(twice[0])} twice. Each {role} needs an id of its own.")
    return ids


def named_by_list(positions: pl.Series, source: Any, role: str, table: Table, layout: Layout, n_rows: int) -> pl.Series:
    """Ids for a wide table's rows or columns, where it has none of its own."""
    if role in layout.ids or (role == layout.across and table.has_header):
        raise OptionError(f"{flag(f'{role}_ids')} does not apply, as {table.name} names its {role}s.")
    if role == layout.across:
        return load_ids(source, role, len(layout.marks)).gather(positions - layout.marks[0])
    last_rated = int(positions.to_numpy().max())  # empty lines may follow
    return load_ids(source, role, n_rows, last_rated + 1).gather(positions)


def _from_file(path: Path, role: str, size: int) -> pl.Series:
    """One id a line, or `index,id` in any order. A header is optional."""
    with ExitStack() as resources:
        table = open_delimited(Stream(path, resources), ReadingOptions(columns=["first"]), may_be_one_column=True)
        batches = [task().columns for task in table.read(range(min(len(table.headers), 2)), ())]
    frame = pl.DataFrame({str(at): pl.concat(column) for at, column in enumerate(zip(*batches, strict=True))})
    frame = frame.filter(pl.any_horizontal(pl.all().is_not_null())).select(pl.all().str.strip_chars())
    top = [cell or "" for cell in frame.row(0)]
    if role_of(top[-1]) == role or is_row_number(top[0]) or is_row_number(top[-1]):
        frame = frame[1:]
    if frame.width == 1:
        return frame.to_series()
    for index, ids in (frame.get_columns(), frame.get_columns()[::-1]):
        position = index.cast(pl.Int64, strict=False)
        if position.sort().equals(pl.int_range(len(frame), eager=True)):
            return ids.gather(position.arg_sort())
    raise DataError(f"{table.name} must hold one id a line, or index,id with each index from 0 to {size - 1:,} once.")

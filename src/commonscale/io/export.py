"""Hands tables back in the caller's library, with the ids in the type that they came in."""

from collections.abc import Callable
from functools import partial
from typing import Any

import polars as pl

from commonscale.io.layout import Layout
from commonscale.io.sources.frames import library_of, with_index
from commonscale.io.table import Table

Export = Callable[[pl.DataFrame], Any]


def exporter(source: Any, table: Table, layout: Layout) -> Export:
    positions = {role: columns[0] for role, columns in layout.ids.items() if len(columns) == 1}
    if library_of(source) == "pandas":
        frame = with_index(source)
        return partial(_to_pandas, {role: _pandas_restorer(frame.iloc[:, at]) for role, at in positions.items()})
    if library_of(source) == "pyarrow":
        return partial(_to_arrow, {role: source.schema.types[at] for role, at in positions.items()})
    return lambda frame: frame


def _pandas_restorer(ids: Any) -> Callable[[Any], Any]:
    dtype = ids.dtype
    if dtype != "object":
        return lambda column: column.astype(dtype)
    objects = {str(value): value for value in ids.dropna().unique()}  # they were read as their text
    return lambda column: column.astype(object).map(objects).astype(object)


def _to_pandas(restorers: dict[str, Callable[[Any], Any]], frame: pl.DataFrame) -> Any:
    table = frame.to_pandas()
    for role, restore in restorers.items():
        if role in table and not frame[role].has_nulls():
            table[role] = restore(table[role])
    return table


def _to_arrow(types: dict[str, Any], frame: pl.DataFrame) -> Any:
    table = frame.to_arrow()
    for role, dtype in types.items():
        if role in frame.columns:
            table = table.set_column(frame.columns.index(role), role, table[role].cast(dtype))
    return table

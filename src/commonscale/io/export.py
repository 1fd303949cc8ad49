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


def plain_exporter(source: Any) -> Export:
    """For tables whose ids may have outgrown the types that they had in the source."""
    exports: dict[str, Export] = {"pandas": pl.DataFrame.to_pandas, "pyarrow": pl.DataFrame.to_arrow}
    return exports.get(library_of(source), lambda frame: frame)


def joined_ids(ids: pl.Series) -> pl.Series:
    """One text for each id that several columns make up."""
    joined = ids.struct.unnest().select(pl.concat_str(pl.all(), separator=" / ", ignore_nulls=True)).to_series()
    return ids.struct.json_encode() if joined.is_duplicated().any() else joined


def with_id_parts(export: Export, joined: pl.Series, ids: pl.Series) -> Export:
    """Also puts the columns that make up each item's id at the end of a table."""

    def add_parts(frame: pl.DataFrame) -> Any:
        if isinstance(frame, pl.DataFrame) and "item" in frame.columns:
            parts = ids.struct.unnest().rename(lambda name: f"item_{name}" if name in frame.columns else name)
            frame = frame.join(parts.with_columns(item=joined), on="item", how="left", maintain_order="left")
        return export(frame)

    return add_parts


def _pandas_restorer(ids: Any) -> Callable[[Any], Any]:
    dtype = ids.dtype
    if dtype != "object":
        return lambda column: column.astype(dtype)
    objects = {str(value): value for value in ids.dropna().unique()}  # they were read as their text
    return lambda column: column.astype(object).map(objects).astype(object)


def _to_pandas(restorers: dict[str, Callable[[Any], Any]], frame: pl.DataFrame) -> Any:
    table = frame.to_pandas()
    for role, restore in restorers.items():
        if role in table:
            ids = restore(frame[role].drop_nulls().to_pandas())
            if frame[role].has_nulls():  # as objects, or integers would become floats
                ids = ids.astype(object).set_axis(frame[role].is_not_null().arg_true().to_numpy().astype(int))
            table[role] = ids
    return table


def _to_arrow(types: dict[str, Any], frame: pl.DataFrame) -> Any:
    table = frame.to_arrow()
    for role, dtype in types.items():
        if role in frame.columns:
            table = table.set_column(frame.columns.index(role), role, table[role].cast(dtype))
    return table
